"""What the canvas shows of the run on show."""

from collections.abc import Callable

from framewalk.debug import Iteration, Moment, Run
from framewalk.graph import TensorRef
from framewalk_app.gui.canvas.overlay import RunOverlay


def overlay(on_show: Callable[[], Run | None]) -> RunOverlay | None:
    """Its callables answer only while this debugger is on show, and not with the worker."""
    run = on_show()
    if run is None:
        return None
    now, fault = run.now, run.fault

    def status(path: str) -> str:
        return now.telling(path).status(path) if on_show() is run else ""

    def shape_of(tensor: str) -> tuple[int, ...] | None:
        path = TensorRef.parse(tensor).node
        if status(path) != "done":  # a shape from the iteration before would mislead
            return None
        output = now.telling(path).last_output(tensor)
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
        visit.name: visit.extent
        for iteration in (Iteration(now.recording.top, 0), *around)
        for visit in iteration.children
        if visit.is_loop and visit.end is not None and visit.end < now.position
    }
    for visit, number in around:
        if visit.is_loop and Iteration(visit, number).is_final_test:
            labels[visit.name] = f"leaving after {visit.extent}"
        elif visit.is_loop:
            total = "" if visit.end is None else f" of {len(visit.starts) - 1:,}"
            labels[visit.name] = f"iteration {number:,}{total}"
    return labels
