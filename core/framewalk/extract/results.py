"""Tries a reproducer, and adds nodes that show what it leaves in lists, arrays and variables."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.logs import ResourceLog, SlotState
from framewalk.debug.run import Run
from framewalk.errors import AccessRefused, FramewalkError
from framewalk.extract.containers import Remaker, array_version
from framewalk.extract.draft import PartDraft
from framewalk.extract.state import stacked
from framewalk.formats.model_file import from_graph_def
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.limits import MAX_TRIAL_STEPS
from framewalk.loaded_model import LoadedModel
from framewalk.ops.state.tensor_list import TensorList
from framewalk.ops.values import Access, Value
from framewalk.schemas import message_class


def add_results(draft: PartDraft, last: Sequence[Site], remaker: Remaker) -> tuple[list[str], str]:
    """What to fetch so that the `last` nodes run and show their effects, and how a trial ended."""
    paths = [site.path for site in last]
    outputs = {
        f"{site.path}:{port}": dtype
        for site in last
        for port, dtype in enumerate(site.body.graph.output_dtypes(site.node))
    }
    fetches = [name for name, dtype in outputs.items() if dtype not in ("resource", "variant")]
    try:
        trial = _tried(draft, list(outputs), paths, remaker)
    except AccessRefused:
        outcome = "It uses files, so it was not tried."
    except FramewalkError as error:
        outcome = f"It fails: {error}"
        for name in remaker.feeds:  # or TensorFlow would refuse the graph before it could run
            draft.nodes[TensorRef.parse(name).node].attr["shape"].shape.CopyFrom(
                message_class("TensorShapeProto")(unknown_rank=True)
            )
    else:
        outcome = f"It was still running after {trial.position:,} steps."
        if trial.at_end:
            outcome = "It runs to its end."
            fetches = _results(draft, trial, outputs, paths, remaker)
    if not {TensorRef.parse(name).node for name in fetches}.issuperset(paths):
        fetches.append(f"{draft.constant('after/done', True, 'bool', paths)}:0")
    return fetches, outcome


def _tried(
    draft: PartDraft,
    fetches: list[str],
    targets: list[str],
    remaker: Remaker,
) -> Run:
    """Raises the run's fault. The run has no folders, so it touches no file."""
    model = LoadedModel(from_graph_def(draft.graph_def()))
    trial = model.debug(fetches, remaker.feeds, targets)
    trial.seek(MAX_TRIAL_STEPS)
    check_cancelled()
    if trial.fault and trial.now.step and trial.now.step.has_failed:  # and not a dead output
        raise trial.fault
    return trial


def _results(
    draft: PartDraft, trial: Run, outputs: Iterable[str], after: list[str], remaker: Remaker
) -> list[str]:
    values = {name: it.value for name in outputs if (it := trial.now.live_output(name))}
    fetches = [name for name, value in values.items() if isinstance(value, np.ndarray)]
    for name, value in values.items():
        if isinstance(value, TensorList):
            fetches += _list_items(draft, name, value)
    for handle in remaker.handles.values():
        output = trial.now.live_output(handle)
        if output and output.resource and _is_written_after(output.resource, output.position):
            fetches += _contents(draft, handle, output.resource, trial, after)
    return fetches


def _is_written_after(log: ResourceLog, position: int) -> bool:
    pairs = zip(log.steps, log.accesses, strict=True)
    return any(step >= position and access == Access.WRITE for step, access in pairs)


def _reads(name: str, items: Mapping[int, Value]) -> dict[str, int | list[int]]:
    """The slots to gather at once or, if their shapes differ, to read one by one."""
    if stacked(list(items.values())) is not None:
        return {name: list(items)}
    return {f"{name}_{slot}": slot for slot, it in items.items() if isinstance(it, np.ndarray)}


def _list_items(draft: PartDraft, tensor: str, value: TensorList) -> list[str]:
    items = {slot: item for slot, item in enumerate(value) if item is not None}
    fetches = []
    for name, slots in _reads(f"after/{tensor.replace(':', '_')}", items).items():
        op = "TensorListGather" if isinstance(slots, list) else "TensorListGetItem"
        where = draft.constant(f"{name}/slots", slots, "int32")
        shape = draft.constant(f"{name}/element_shape", -1, "int32")
        fetches.append(f"{draft.add(op, name, tensor, where, shape, element_dtype=value.dtype)}:0")
    return fetches


def _contents(
    draft: PartDraft, handle: str, log: ResourceLog, trial: Run, after: list[str]
) -> list[str]:
    name = "after/" + handle.removeprefix("before/").removesuffix("/ready")
    if log.kind == "variable" and isinstance(log.value(trial.position), np.ndarray):
        if draft.nodes[handle].op == "RefIdentity":
            return [f"{draft.add('Identity', name, handle, after=after, T=log.dtype)}:0"]
        return [f"{draft.add('ReadVariableOp', name, handle, after=after, dtype=log.dtype)}:0"]
    if log.kind != "TensorArray":
        return []
    slots_now = enumerate(zip(log.states(trial.position), log.values(trial.position), strict=True))
    held = (SlotState.WRITTEN, SlotState.READ)
    fetches = []
    for read, slots in _reads(name, {i: it for i, (s, it) in slots_now if s in held}).items():
        op = "TensorArrayGather" if isinstance(slots, list) else "TensorArrayRead"
        where = draft.constant(f"{read}/slots", slots, "int32")
        flow = draft.constant(f"{read}/flow", 0, "float32", after)
        op += array_version(log, trial.recording)
        fetches.append(f"{draft.add(op, read, handle, where, flow, dtype=log.dtype)}:0")
    return fetches
