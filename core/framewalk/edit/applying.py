"""A model with edits made to it."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

from framewalk.analysis.problems.wiring import wiring_faults
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.edit import branches, kinds, nodes, signatures, sizes, training, values, variables
from framewalk.edit.kinds import Edit
from framewalk.edit.noted_shapes import renew_noted_shapes
from framewalk.edit.workbench import Workbench
from framewalk.engine.state import State
from framewalk.errors import UnsupportedError, UsageError
from framewalk.inference import Types
from framewalk.loaded_model import LoadedModel
from framewalk.ops.state.variables import name_at
from framewalk.ops.values import Variable

_MAKERS: dict[type, Callable[[Workbench, Any], None]] = {
    kinds.SetConstant: values.set_constant,
    kinds.SetWeight: values.set_weight,
    kinds.KeepValue: values.keep_value,
    kinds.SetAttribute: nodes.set_attribute,
    kinds.Bypass: nodes.bypass,
    kinds.MakeInput: nodes.make_input,
    kinds.DropPins: nodes.drop_pins,
    kinds.DropUpdate: nodes.drop_update,
    kinds.InitialiseFirst: nodes.initialise_first,
    kinds.UseMovingStatistics: training.use_moving_statistics,
    kinds.FixInput: branches.fix_input,
    kinds.RenameOutput: signatures.rename_output,
    kinds.RestoreVariables: variables.restore_variables,
}
_KEEP_TYPES = (kinds.SetWeight, kinds.DropPins, kinds.RestoreVariables, kinds.InitialiseFirst)


class EditedModel(LoadedModel):
    """A model with edits, which still reads its checkpoint and assets where its source does."""

    def __init__(self, bench: Workbench, edits: tuple[Edit, ...]) -> None:
        base = bench.source
        super().__init__(bench.file, base.writable)
        self.source: LoadedModel = base.source if isinstance(base, EditedModel) else base
        self.edits: tuple[Edit, ...] = (*edits_of(base), *edits)
        self.weights: Mapping[str, Array] = bench.weights
        self.choose_signature(base.naming.key)

    @cached_property
    def loaded_state(self) -> State:
        state = super().loaded_state
        for path, value in self.weights.items():
            site = self.root.find(path)
            key, attrs = name_at(site), site.node.attrs
            state.resources[key] = Variable(key, attrs["dtype"], attrs["shape"], value)
        return state


def edits_of(model: LoadedModel) -> tuple[Edit, ...]:
    return model.edits if isinstance(model, EditedModel) else ()


def edited(model: LoadedModel, edits: Iterable[Edit]) -> EditedModel:
    """A new model. Raises if an edit does not fit, or if together they make a node fail."""
    model.refuse_converted("An edit or a repair")
    edits = tuple(edits)
    for other in (it for it in edits if not isinstance(it, Edit)):
        raise UsageError(f"{other!r} is not an edit. Take one from framewalk.edit.")
    bench = Workbench(model, model.weights if isinstance(model, EditedModel) else {})
    for kind, group in groupby(edits, type):
        if kind is kinds.SetInputShape:
            sizes.set_input_shapes(
                bench, [it for it in group if isinstance(it, kinds.SetInputShape)]
            )
            continue
        for edit in group:
            check_cancelled()
            _MAKERS[kind](bench, edit)
            bench.commit()
    if not all(isinstance(edit, _KEEP_TYPES) for edit in edits):
        before, after = model.infer(), bench.model.infer()
        _refuse_new_faults(model, bench.model, before, after)
        renew_noted_shapes(bench, before, after)
        bench.commit()
    return EditedModel(bench, edits)


def _refuse_new_faults(
    source: LoadedModel, model: LoadedModel, before: Types, after: Types
) -> None:
    """But for those that an older fault may have hidden."""
    faults = _miswired(model)
    known = {*before.errors, *(_miswired(source) if faults else ())}
    for path, error in after.errors.items():
        is_hidden = before.errors and any(it.shape is None for it in before.facts.get(path, ()))
        if not is_hidden and not isinstance(error, UnsupportedError):
            faults[path] = error.message
    for path in (it for it in faults if it not in known):
        reason = model.naming.in_text(faults[path])
        raise UsageError(f"The edit does not fit, since this node would fail. {reason}", path)


def _miswired(model: LoadedModel) -> dict[str, str]:
    bodies = {body.graph: body for body in model.root.walk()}.values()
    problems = (problem for body in bodies for problem in wiring_faults(body))
    return {it.node: it.message for it in problems if it.severity == "error"}
