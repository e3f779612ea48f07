"""For TensorFlow only: the edits that cure a problem, or the reason why none can."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from framewalk.analysis import hazards
from framewalk.analysis.hazards import Deployment
from framewalk.analysis.problems import Problem
from framewalk.edit import kinds
from framewalk.edit.applying import EditedModel, edited, edits_of
from framewalk.edit.copies import Copies
from framewalk.edit.describing import describe
from framewalk.edit.kinds import Edit, EditValue
from framewalk.edit.nodes import table_filler, updates_from
from framewalk.edit.noted_shapes import sizes
from framewalk.edit.signatures import same_inputs
from framewalk.edit.training import NO_STATISTICS, seed_updates
from framewalk.edit.variables import skipped_variables
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats.graph_defs import TensorFlowNode
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node
from framewalk.graph.traits import INPUTS
from framewalk.loaded_model import LoadedModel
from framewalk.wording import counted, listed


@dataclass(frozen=True)
class Cure:
    """Either `edits` with a `text` that says what they change, or `why_not`."""

    edits: tuple[Edit, ...] = ()
    text: str = ""
    why_not: str = ""


def cure_for(model: LoadedModel, problem: Problem) -> Cure | None:
    """None if no cure is known for its kind."""
    site = model.site(problem.node)
    if problem.kind not in _CURES or site is None or not isinstance(site.node, TensorFlowNode):
        return None
    try:
        return _CURES[problem.kind](model, site)
    except FramewalkError as error:
        return Cure(why_not=error.message)


def repaired(
    model: LoadedModel, wanted: Collection[str]
) -> tuple[EditedModel, list[tuple[Problem, str]]]:
    """With the problems of these kinds cured, or of "all". Also each that is left, and why."""
    for kind in (it for it in wanted if it not in (*CURABLE, "all")):
        raise UsageError(f"There is no repair for {kind}. Choose all, or {', '.join(CURABLE)}.")
    current = model if isinstance(model, EditedModel) else edited(model, ())
    shaped = {it.path for it in edits_of(model) if isinstance(it, kinds.SetInputShape)}
    tried: set[Problem] = set()
    left: dict[Problem, str] = {}
    while pending := [
        problem
        for problem in (current.check() if wanted else ())
        if problem not in tried and ("all" in wanted or problem.kind in wanted)
        if problem.kind != "fixed-batch" or not shaped  # then it is the size that was asked for
    ]:
        for problem in pending:  # until one is cured, since that may cure others too
            tried.add(problem)
            cure = cure_for(current, problem) or Cure()
            try:
                if cure.edits:
                    current = edited(current, cure.edits)
                    break
                left[problem] = cure.why_not
            except FramewalkError as error:
                left[problem] = str(error)
    remaining = current.check() if left else ()
    return current, [(it, why) for it, why in left.items() if it in remaining]


def _by(model: LoadedModel, *edits: Edit) -> Cure:
    return Cure(edits, " ".join(describe(edit, model) for edit in edits))


def _restore(model: LoadedModel, site: Site) -> Cure:
    if site.path not in (skipped := skipped_variables(model)):
        return Cure(why_not="The checkpoint holds no value for it. Export the model again.")
    text = f"Make the restore op fill {counted(len(skipped), 'variable')}: {listed([*skipped])}."
    return Cure((kinds.RestoreVariables(site.path),), text)


def _unpin(model: LoadedModel, site: Site) -> Cure:
    return _by(model, kinds.DropPins(site.path))


def _thaw(model: LoadedModel, site: Site) -> Cure:
    updates_from(site)
    return _by(model, kinds.DropUpdate(site.path))


def _fill_table(model: LoadedModel, site: Site) -> Cure:
    table_filler(site)
    return _by(model, kinds.InitialiseFirst(site.path))


def _fix_flag(model: LoadedModel, site: Site) -> Cure:
    if site.node.output_dtypes == ("bool",):
        return _by(model, kinds.FixInput(site.path, EditValue("false")))
    if words := re.findall("keep|rate", site.node.name.lower()):
        return _by(model, kinds.FixInput(site.path, EditValue("1" if "keep" in words else "0")))
    return Cure(why_not="Its name does not say if it is the share to keep or to drop. Set it.")


def _deployment(model: LoadedModel) -> Deployment:
    return Deployment(model.file, model.root, model.infer())


def _stop_training(model: LoadedModel, site: Site) -> Cure:
    norms = hazards.training_norms(_deployment(model))
    if not any(it.site == site and it.moving_statistics for it in norms):
        return Cure(why_not=NO_STATISTICS)
    return _by(model, kinds.UseMovingStatistics(site.path))


def _drop_dropout(model: LoadedModel, site: Site) -> Cure:
    draws = hazards.random_draws(_deployment(model))
    if not any(it.site == site and it.dropout for it in draws):
        return Cure(why_not="It is not dropout, so no tensor can take its place. Give it a value.")
    copies, others = Copies(model.file), [it for it in draws if not it.dropout]
    bypasses, seeds = [], []
    done: set[Node] = set()
    for draw in sorted(draws, key=lambda it: not model.naming.holds(it.site)):
        if draw.dropout and draw.site.node not in done:
            done.update(it.node for it in copies.of_site(draw.site))
            source, output, _ = draw.dropout
            prefix = draw.site.body.prefix
            bypasses.append(kinds.Bypass(prefix + output.node, prefix + str(source)))
            seeds += [kinds.Bypass(it.path) for it in seed_updates(draw, others)]
    names = listed([model.naming.name(it.path) for it in bypasses])
    return Cure((*bypasses, *dict.fromkeys(seeds)), f"Take dropout out, by bypassing {names}.")


def _free_batch(model: LoadedModel, site: Site) -> Cure:
    batches = hazards.fixed_batches(_deployment(model))
    holders = next((it.holders for it in batches if any(h.site == site for h in it.holders)), [])
    inputs = [it.site for it in holders if it.site.node.role in INPUTS]
    if not inputs:  # they leave it open, and only later nodes hold it
        names = model.graph.ancestors(it.reader.top_level.node.name for it in holders if it.reader)
        nodes = (
            it for name, it in model.graph.nodes.items() if name in names and it.role in INPUTS
        )
        inputs = [Site(model.root, it) for it in nodes if (it.declared_shape or ())[:1] == (None,)]
    edits: dict[Site, Edit] = {}
    for each in sorted(inputs, key=lambda it: not model.naming.holds(it)):
        if edits.keys().isdisjoint(same_inputs(model, each)):
            rest = (sizes(each.node.declared_shape) or ())[1:]
            edits[each] = kinds.SetInputShape(each.path, (None, *rest))
    return _by(model, *edits.values()) if edits else Cure(why_not="No input has this batch axis.")


def _unsupported(model: LoadedModel, site: Site) -> Cure | None:
    """An attribute from a newer TensorFlow, or an iterator that nothing starts."""
    body, node = site
    if names := node.unknown_attributes:
        return _by(model, *(kinds.SetAttribute(site.path, name, None) for name in names))
    if node.op.startswith("IteratorGetNext") and not body.function:
        ports = sorted(
            {
                t.port
                for it in body.graph.consumers[node.name]
                for t in it.inputs
                if t.node == node.name
            }
        )
        return _by(model, *(kinds.MakeInput(f"{site.path}:{port}") for port in reversed(ports)))
    return None


_CURES: dict[str, Callable[[LoadedModel, Site], Cure | None]] = {
    "unrestored-variable": _restore,
    "random-output": _drop_dropout,
    "training-mode": _stop_training,
    "fixed-batch": _free_batch,
    "training-flag": _fix_flag,
    "device-pin": _unpin,
    "frozen-ref": _thaw,
    "uninitialised-table": _fill_table,
    "unsupported": _unsupported,
}
CURABLE = tuple(_CURES)
