"""The questions that the Explain panel answers, and when each can be asked."""

from collections.abc import Callable
from dataclasses import dataclass

from framewalk.debug import explain
from framewalk.debug.debugger import Debugger
from framewalk.debug.explain import Link
from framewalk.debug.viewing.lookup import last_output
from framewalk_app.gui.document import Document


@dataclass(frozen=True)
class Question:
    id: str
    title: str
    needs: str  # what to do if it does not apply
    applies: Callable[[Debugger, str], bool]  # given the selected tensor or node, or ""
    answer: Callable[[Debugger, str], list[Link]]

    def can_ask(self, document: Document) -> bool:
        debugger = document.debugger
        return debugger is not None and self.applies(debugger, subject_of(document))


def subject_of(document: Document) -> str:
    """Nothing in a function that is never called takes part in a run."""
    is_in_run = document.node is not None and document.model.root.site_at(document.node)
    return (document.tensor or document.node or "") if is_in_run else ""


def _has_run(debugger: Debugger, name: str) -> bool:
    output = last_output(debugger.now, name)
    return output is not None and bool(output.step.outputs())


QUESTIONS = {
    question.id: question
    for question in (
        Question(
            "failed",
            "Why did it fail?",
            "The run has not failed",
            lambda debugger, _: debugger.runner.fault is not None,
            lambda debugger, _: explain.why_failed(debugger),
        ),
        Question(
            "nan",
            "Where did this NaN start?",
            "Select a node that has run",
            _has_run,
            lambda debugger, name: explain.nan_origin(debugger.now, name),
        ),
        Question(
            "origin",
            "Where did this value come from?",
            "Select a node that has run",
            _has_run,
            lambda debugger, name: explain.value_origin(debugger.now, name),
        ),
        Question(
            "dead",
            "Why is this dead?",
            "Select a node",
            lambda _, name: bool(name),
            lambda debugger, name: explain.why_dead(debugger.now, name),
        ),
        Question(
            "endless",
            "Why won't this loop end?",
            "Pause or stop inside a loop",
            lambda debugger, _: debugger.now.iteration.loop is not None,
            lambda debugger, _: explain.why_endless(debugger.now),
        ),
    )
}
