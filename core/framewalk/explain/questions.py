"""The questions that can be asked of a run, and when each can be."""

from collections.abc import Callable
from dataclasses import dataclass

from framewalk.debug.run import Run
from framewalk.explain.answers import Link
from framewalk.explain.dead import why_dead
from framewalk.explain.empty import why_empty
from framewalk.explain.endless import why_endless
from framewalk.explain.fault import why_failed
from framewalk.explain.nan import nan_origin
from framewalk.explain.origin import value_origin


@dataclass(frozen=True)
class Question:
    """One way to ask "why?". Its functions take the run, and a tensor or node or else ""."""

    title: str
    needs: str  # what to do if it does not apply
    applies: Callable[[Run, str], bool]
    answer: Callable[[Run, str], list[Link]]


def _has_run(run: Run, name: str) -> bool:
    output = run.now.last_output(name)
    return output is not None and bool(output.step.outputs())


QUESTIONS = {
    "fault": Question(
        "Why did it fail?",
        "The run has not failed",
        lambda run, _: run.final_fault is not None,
        lambda run, _: why_failed(run),
    ),
    "nan": Question(
        "Where did this NaN start?",
        "Select a node that has run",
        _has_run,
        nan_origin,
    ),
    "origin": Question(
        "Where did this value come from?",
        "Select a node that has run",
        _has_run,
        lambda run, name: value_origin(run.now, name),
    ),
    "dead": Question(
        "Why is this dead?",
        "Select a node",
        lambda _, name: bool(name),
        lambda run, name: why_dead(run.now, name),
    ),
    "endless": Question(
        "Why won't this loop end?",
        "Pause or stop inside a loop",
        lambda run, _: run.now.iteration.loop is not None,
        lambda run, _: why_endless(run.now),
    ),
    "empty": Question(
        "Why is this empty?",
        "Select a node that has run",
        _has_run,
        lambda run, name: why_empty(run.now, name),
    ),
}
