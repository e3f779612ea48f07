"""Where a run stands, in words."""

from dataclasses import replace

from framewalk.debug.moment import Moment
from framewalk.debug.run import Run
from framewalk.debug.visits import Iteration, Visit
from framewalk.wording import counted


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


def describe_position(run: Run) -> str:
    total = f" of {len(run.recording):,}" if run.is_over else ""
    return f"Step {run.position:,}{total}"
