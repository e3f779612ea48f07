"""How the user wants a run's outputs to be read. These fields are a part of a workspace."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from framewalk.errors import UsageError
from framewalk.limits import MAX_SAMPLE_RATE

# The words for each value of each choice.
RESULT_OPTIONS = {
    "view": {
        "classes": "Classes",
        "boxes": "Boxes",
        "points": "Points",
        "mask": "Mask",
        "waveform": "Waveform",
        "values": "Values",
    },
    "box_order": {
        "yxyx": "top, left, bottom, right",
        "xyxy": "left, top, right, bottom",
        "xywh": "left, top, width, height",
        "cxcywh": "centre x, centre y, width, height",
    },
    "point_order": {
        "xy": "x, y",
        "yx": "y, x",
        "xxyy": "every x, then every y",
        "yyxx": "every y, then every x",
    },
    "units": {"pixels": "pixels", "fractions": "fractions of the image"},
}


@dataclass(frozen=True)
class ResultChoices:
    """Whatever is left as None is suggested from the shapes, names and values."""

    view: str | None = None
    output: str | None = None  # by the name that it is shown under
    item: int = 0  # of a batch
    labels: Path | None = None
    box_order: str | None = None
    point_order: str | None = None
    units: str | None = None
    min_score: float | None = None  # of a box or a point that is drawn
    rate: int | None = None

    @classmethod
    def of(cls, labels: str | os.PathLike[str] | None = None, **others: Any) -> Self:
        return cls(labels=None if labels is None else Path(labels), **others)

    def __post_init__(self) -> None:
        for field, options in RESULT_OPTIONS.items():
            if (chosen := getattr(self, field)) not in (None, *options):
                kind = field.replace("_", " ")
                raise UsageError(f"The {kind} cannot be {chosen}. Choose {', '.join(options)}.")
        if self.item < 0:
            raise UsageError("The items of a batch count from 0. Correct the item.")
        if self.min_score is not None and not math.isfinite(self.min_score):
            raise UsageError("The least score must be a finite number. Correct it.")
        if self.rate is not None and not 1 <= self.rate <= MAX_SAMPLE_RATE:
            raise UsageError(f"A sample rate must be from 1 to {MAX_SAMPLE_RATE:,} Hz. Correct it.")
