"""Where the debugger stands, in words and as the canvas's overlay."""

from dataclasses import replace

from framewalk.debug.debugger import Debugger
from framewalk.debug.moment import Moment
from framewalk.debug.steps import latest
from framewalk.debug.visits import Iteration, Visit
from framewalk.graph.nodes import TensorRef
from framewalk_app.gui.canvas.overlay import RunOverlay
from framewalk_app.gui.document import Document
from framewalk_app.gui.text import counted, shortened


def frame_name(visit: Visit) -> str:
    return visit.name.removesuffix("/while_context").rstrip("/")


def loop_name(visit: Visit) -> str:
    """Such as "lstm/while", without the long call path of a SavedModel."""
    scopes = [scope for scope in frame_name(visit).split("/") if "PartitionedCall" not in scope]
    return "/".join(scopes[-2:])


def describe_loops(iteration: Iteration) -> str:
    """Such as "iteration 3 of lstm/while"."""
    loops = (it for it in iteration.outwards() if it.visit.is_loop)
    return ", in ".join(f"iteration {number:,} of {loop_name(visit)}" for visit, number in loops)


def is_final_test(iteration: Iteration) -> bool:
    """Whether this is the pass in which a loop finds its condition false."""
    return iteration.visit.end is not None and iteration.number == len(iteration.visit.starts) - 1


def telling_moment(now: Moment, path: str) -> Moment:
    """When to look at a node. That is now, unless its loop has been left: the final test of a
    TF1 loop leaves the whole body dead, so the iteration before has more to tell."""
    moment = now
    while (step := moment.last_step(path)) and step.is_dead:
        left = (it for it in step.iteration.outwards() if not it.visit.contains(now.position - 1))
        test = next((it for it in left if it.number and is_final_test(it)), None)
        if test is None:
            break
        moment = replace(moment, position=test.start)
    return moment


def extent(visit: Visit) -> str:
    if visit.end is None:
        return f"{counted(len(visit.starts), 'iteration')} so far"
    return counted(len(visit.starts) - 1, "iteration")


def describe_state(document: Document) -> str:
    """For the status bar."""
    debugger = document.debugger
    if debugger is None:
        return "Press F5 to run, or F11 to take one step."
    if document.runs.is_stale:
        return "The inputs or outputs have changed. F5 starts a new run with them."
    step = debugger.now.step
    if step is None:
        return "At the start of the run."
    frames = describe_loops(step.iteration)
    place = f"{shortened(step.path)}, in {frames}" if frames else shortened(step.path)
    if debugger.fault is not None:
        return f"Failed at {place if step.has_failed else shortened(debugger.fault.node or '')}"
    if debugger.at_end:
        return "Finished. Step back to look around, or press F5 to run again."
    return f"{'Breakpoint' if debugger.hit in document.breakpoints else 'Paused'} at {place}"


def describe_position(debugger: Debugger) -> str:
    total = f" of {len(debugger.recording):,}" if debugger.runner.is_over else ""
    return f"Step {debugger.position:,}{total}"


def overlay(document: Document) -> RunOverlay | None:
    """Its callables answer only while this debugger is on show, and not with the worker."""
    debugger = document.debugger
    if debugger is None:
        return None
    now, fault = debugger.now, debugger.fault

    def status(path: str) -> str:
        return telling_moment(now, path).status(path) if document.debugger is debugger else ""

    def shape_of(tensor: str) -> tuple[int, ...] | None:
        path, port = TensorRef.parse(tensor)
        if status(path) != "done":  # a shape from the iteration before would mislead
            return None
        output = latest(now.recording, path, port, telling_moment(now, path).position)
        value = output and output.value_at(now.position, with_elements=False)
        return getattr(value, "shape", None)

    return RunOverlay(
        current=now.step.path if now.step else None,
        failed=fault.node if fault else None,
        is_dead=lambda path: status(path) == "dead",
        is_pending=lambda path: status(path) == "waiting",
        iterations=_iterations(now),
        shape_of=shape_of,
    )


def _iterations(now: Moment) -> dict[str, str]:
    """Each open loop's iteration, and the length of those that have just been left."""
    around = list(now.iteration.outwards())
    labels = {
        visit.name: extent(visit)
        for iteration in (Iteration(now.recording.top, 0), *around)
        for visit in iteration.children
        if visit.is_loop and visit.end is not None and visit.end < now.position
    }
    for visit, number in around:
        if visit.is_loop and is_final_test(Iteration(visit, number)):
            labels[visit.name] = f"leaving after {extent(visit)}"
        elif visit.is_loop:
            total = "" if visit.end is None else f" of {len(visit.starts) - 1:,}"
            labels[visit.name] = f"iteration {number:,}{total}"
    return labels
