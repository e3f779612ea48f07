"""A question with its answer, as it is kept, copied and reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.numerics import offending
from framewalk.debug.run import Run
from framewalk.errors import UsageError
from framewalk.explain.answers import Link
from framewalk.explain.questions import QUESTIONS
from framewalk.graph.naming import Naming
from framewalk.ops.values import Value

_ABOUT_THE_RUN = ("fault", "endless")


@dataclass(frozen=True)
class Inquiry:
    """All that is needed to ask a question again of the same run."""

    question: str  # a key of `QUESTIONS`
    subject: str
    position: Annotated[int, msgspec.Meta(ge=0)]

    def __post_init__(self) -> None:
        if self.question not in QUESTIONS:
            raise UsageError(
                f"{self.question!r} is not a question. Ask one of {', '.join(QUESTIONS)}."
            )

    @classmethod
    def obvious(cls, run: Run) -> Self | None:
        """What a fault or a NaN in an output makes anybody ask."""
        if run.fault is not None:
            return cls("fault", "", run.position)
        output = output_in_question(run, "nan")
        return cls("nan", output, run.position) if output else None

    @property
    def needs_subject(self) -> bool:
        return self.question not in _ABOUT_THE_RUN

    def answered(self, run: Run) -> "Finding":
        """The run is wound to where this was asked, and then back."""
        question, position, hit = QUESTIONS[self.question], run.position, run.hit
        about = f" ({run.requests.naming.name(self.subject)})" * self.needs_subject
        try:
            run.seek(self.position)
            check_cancelled()  # or it may have stopped short
            return Finding(question.title + about, question.answer(run, self.subject), self)
        finally:
            run.seek(position)
            run.hit = hit


@dataclass(frozen=True)
class Finding:
    """A question, and the chain of links that answers it."""

    title: str
    links: Sequence[Link]
    inquiry: Inquiry | None = None  # unless it is not one of `QUESTIONS`

    def text(self, naming: Naming) -> str:
        """The whole of it, to paste."""
        lines = (f"{n}. {naming.in_text(link.text)}" for n, link in enumerate(self.links, 1))
        return "\n".join([self.title, *lines])


def output_in_question(run: Run, question: str) -> str | None:
    """The first output that has a NaN or is empty, if that is the question."""

    def fits(value: Value) -> bool:
        if question == "empty":
            return isinstance(value, np.ndarray) and not value.size
        return question == "nan" and offending(value, np.isnan) is not None

    outputs = (run.now.live_output(str(it)) for it in run.spec.request.fetches)
    return next((it.name for it in outputs if it and fits(it.value)), None)
