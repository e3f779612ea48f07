"""Checks a run of a converted model against its own runtime's run of the whole file."""

from collections.abc import Mapping

import numpy as np

from framewalk.compare.gaps import Gap, error_text, gap_between
from framewalk.dtypes import Array
from framewalk.engine.binding import Outputs
from framewalk.engine.code import Instruction
from framewalk.engine.request import Request
from framewalk.errors import FramewalkError, UsageError
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import INPUTS, LITERALS, Trait
from framewalk.loaded_model import LoadedModel
from framewalk.verify.nondeterminism import is_nondeterministic
from framewalk.verify.shadow import QuietRun
from framewalk.verify.verdict import Verdict
from framewalk.wording import counted, listed


class _Collector(QuietRun):
    """A run that keeps the top-level tensors which the file names."""

    def __init__(self, request: Request, model: LoadedModel) -> None:
        super().__init__(request, model.loaded_state)
        self.values: dict[TensorRef, Array] = {}
        self.random: set[str] = set()  # the top-level nodes that draw, or that hold one that does
        self.foreign: set[str] = set()  # likewise, those that only Framewalk's kernels compute
        self.has_frames = False
        self._format = model.file.converted

    def open_frame(self, name: str, is_loop: bool) -> None:
        self.has_frames = True

    def step(self, instruction: Instruction, outputs: Outputs | None) -> bool:
        body, node = site = instruction.site
        if Trait.RANDOM in node.traits or is_nondeterministic(node):
            self.random.add(site.top_level.path)
        if self._format and node.dialect is not self._format.dialect:
            self.foreign.add(site.top_level.path)
        is_computed = not instruction.is_feed and node.role not in LITERALS
        if is_computed and body.caller is None and isinstance(outputs, tuple):
            for port, (stated, value) in enumerate(zip(node.stated_outputs, outputs, strict=False)):
                if isinstance(value, np.ndarray) and (stated.name or node.number is not None):
                    self.values[TensorRef(node.name, port)] = value
        return False


def verify_converted(model: LoadedModel, request: Request, tolerance: float) -> Verdict:
    """Both start from the state that the file gives, since a runtime can be given no other."""
    runtime = model.own_runtime
    assert runtime is not None
    name, graph = runtime.name, model.graph
    inner = (it.node for it in request.fed if model.root.find(it.node).node.role not in INPUTS)
    for path in (*request.stand_ins, *inner):
        raise UsageError(f"{name} takes values only for the model's inputs. Leave it out.", path)
    for tensor, value in zip(request.fed, request.feeds, strict=True):
        if not isinstance(value, np.ndarray):
            message = "A run that is fed a sequence or an optional cannot be verified."
            raise UsageError(f"{message} Extract a part that takes tensors.", tensor.node)
    ours = _Collector(request, model)
    ours.finish()
    random = graph.descendants(ours.random)
    left_out = random | graph.descendants(ours.foreign)
    wanted = [tensor for tensor in ours.values if tensor.node not in left_out]
    feeds = dict(zip(request.fed, request.feeds, strict=True))
    if fault := ours.fault:  # the runtime has to get past the fault, too
        wanted = _ends(model, request, fault)
    try:
        theirs = runtime.run_whole(model.file, feeds, wanted) if wanted else []
    except FramewalkError as error:
        return _of_fault(name, error, fault)
    if fault:
        return Verdict(False, f"{name} finishes, but Framewalk fails at {fault}", fault.node)
    pairs = zip(wanted, theirs, strict=True)
    gaps = {tensor: gap_between(ours.values[tensor], value, tolerance) for tensor, value in pairs}
    if any(gap.text for gap in gaps.values()):
        return _of_disagreement(name, model, gaps)
    parts = ["the inside of loops, branches and calls, which are judged by their results"]
    parts = parts * ours.has_frames + ["what follows from random ops"] * bool(random)
    parts += [f"what follows from TensorFlow's ops, which {name} lacks"] * bool(ours.foreign)
    parts += ["any run but the first after loading"] * bool(ours.machine.state.variables)
    notes = (f"Not compared: {'; '.join(parts)}.",) if parts else ()
    if not gaps:
        return Verdict(True, f"No tensor could be compared with {name}'s.", None, notes, True)
    largest = max(gap.error for gap in gaps.values())
    margin = f"with errors of up to {error_text(largest)}" if largest else "exactly"
    text = f"{name}'s whole run agrees on {counted(len(gaps), 'top-level tensor')}, {margin}."
    if missed := [it for it in request.fetches if it not in gaps and it not in feeds]:
        text += f" That leaves out {listed([model.public_name(str(it)) for it in missed])}."
    return Verdict(True, text, None, notes)


def _ends(model: LoadedModel, request: Request, fault: FramewalkError) -> list[TensorRef]:
    """The top-level tensors that a failed run was to give, and those of the node that failed."""
    nodes = model.graph.nodes
    site = model.root.site_at(fault.node) if fault.node else None
    failed = [site.top_level.node] if site else []
    ends = [TensorRef(it.name, port) for it in failed for port in range(len(it.stated_outputs))]
    ends += [it for it in request.fetches if it.node in nodes]
    dtypes = {it: nodes[it.node].stated_outputs[it.port].dtype for it in ends}
    return [it for it, dtype in dtypes.items() if dtype not in ("resource", "variant")]


def _of_fault(name: str, theirs: FramewalkError, ours: FramewalkError | None) -> Verdict:
    if ours is not None:
        return Verdict(True, f"{name} cannot run the whole file either.", ours.node, (str(theirs),))
    text = f"{name} cannot run the whole file, though its ops run one at a time."
    return Verdict(False, text, None, (str(theirs),))


def _of_disagreement(name: str, model: LoadedModel, gaps: Mapping[TensorRef, Gap]) -> Verdict:
    first, *others = (tensor for tensor, gap in gaps.items() if gap.text)
    site = Site(model.root, model.graph.nodes[first.node])
    text = (
        f"{name}'s whole run first disagrees at {model.public_name(str(first))} ({site.node.op})."
    )
    notes = [f"One op at a time against the whole run: {gaps[first].text}."]
    if site.node.stated_outputs[first.port].dtype == "float16":
        notes.append(
            "This may be rounding alone: a whole run can keep float32 between float16 ops, "
            "while one op at a time rounds each result."
        )
    if others:
        notes.append(f"Of {len(gaps):,} tensors, {len(others) + 1:,} disagree.")
    return Verdict(False, text, site.path, tuple(notes))
