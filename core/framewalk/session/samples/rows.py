"""What came of one sample, as a row of a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from framewalk.compare.agreement import SampleGap
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.ops.values import Value
from framewalk.presentation.text import in_brief
from framewalk.session.samples.expected import Judgement

_ELEMENTS_IN_CELL = 8


class Digest(NamedTuple):
    """A value as one cell of a table."""

    text: str
    number: float  # its largest element, or NaN
    is_odd: bool = False

    @classmethod
    def of(cls, value: Value) -> "Digest":
        if not isinstance(value, np.ndarray):
            return cls(str(value), -math.inf)
        text, is_odd = in_brief(value.squeeze(), _ELEMENTS_IN_CELL)
        has_number = value.size and value.dtype.kind not in "Oc"
        return cls(text, float(value.max()) if has_number else -math.inf, is_odd)


@dataclass(slots=True)
class SampleResult:
    """One sample's run."""

    number: int
    name: str  # its file's, or a block's time
    outputs: Sequence[Array] = field(repr=False)  # empty if it failed, or they were not kept
    fault: FramewalkError | None = None
    non_finite: Mapping[str, str] | None = None  # by output, such as "2 NaN"
    judgement: Judgement | None = None
    gap: SampleGap | None = None  # from the model that this one is compared with
    watches: Sequence[Digest] = field(default=(), repr=False)
    digests: Sequence[Digest] = field(default=(), repr=False)

    @property
    def is_right(self) -> bool | None:
        """None if nothing was expected of it, or it failed."""
        return self.judgement.is_right if self.judgement else None

    @property
    def trouble(self) -> str:
        """Its fault, its NaN or its wrong answer. Empty if it has none."""
        if self.fault:
            return f"failed: {self.fault}"
        if self.non_finite:
            return "; ".join(f"{name} has {it}" for name, it in self.non_finite.items())
        return f"wrong: {self.judgement.text}" if self.judgement and self.is_right is False else ""

    def digest(self, place: int) -> Digest:
        self.digests = self.digests or list(map(Digest.of, self.outputs))
        return self.digests[place] if self.digests else Digest("", -math.inf)
