"""Which order and units make sense of coordinates on an image, for boxes and points alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.results.choices import RESULT_OPTIONS, ResultChoices
from framewalk.presentation.text import number_text

MAX_POINTS = 2000
POINT_WORDS = "landmark|point|kpt|kps|joint|pose"

_USUAL_MIN_SCORE = 0.5
_LARGEST_FRACTION = 2  # a box may reach some way beyond the image


class Assumptions:
    """Takes each setting from the user's choices, or else notes what was suggested."""

    def __init__(self, choices: ResultChoices, item: int) -> None:
        self._choices = choices
        self.settings: dict[str, Any] = {"item": item}
        self.notes: list[str] = []

    def take(self, field: str, suggested: str) -> str:
        chosen = getattr(self._choices, field)
        self.settings[field] = used = str(chosen or suggested)
        if chosen is None:
            self.notes.append(
                f"Suggested {field.replace('_', ' ')}: {RESULT_OPTIONS[field][used]}."
            )
        return used

    def scale(self, numbers: Array, size: tuple[int, int]) -> Array:
        """What x and y are multiplied by, to give pixels."""
        finite = np.abs(numbers[np.isfinite(numbers)])
        are_small = finite.max(initial=0) <= _LARGEST_FRACTION
        units = self.take("units", "fractions" if are_small else "pixels")
        return np.array(size[::-1] if units == "fractions" else (1, 1))

    def passing(self, scores: Array) -> Array:
        """Which scores are high enough. A NaN is never hidden."""
        least = self._choices.min_score
        self.settings["min_score"] = least = _USUAL_MIN_SCORE if least is None else least
        is_low = scores < least
        if is_low.any():
            best = number_text(scores[is_low].max(), 3)
            self.notes.append(
                f"Left out: {is_low.sum():,} with scores below {least:g}, up to {best}."
            )
        return ~is_low


def most_plausible(options: dict[str, Array], are_good: Callable[[Array], Array]) -> str:
    """The first of those that make sense of most rows, give or take a few."""
    shares = {name: are_good(it).mean() if it.size else 1 for name, it in options.items()}
    return next(name for name, share in shares.items() if share >= max(shares.values()) - 0.1)


def are_near(points: Array, low: Array, high: Array) -> Array:
    margin = (high - low) / 10
    return np.asarray(((points >= low - margin) & (points <= high + margin)).all(axis=-1))


def numbers_per_point(value: Array) -> int:
    last = value.shape[-1] if value.ndim else 0
    return next((count for count in (2, 3) if last and last % count == 0), 0)


def arrangements(groups: Array, is_y_first: bool) -> dict[str, Array]:
    """For each order, the usual ones first: x and y, by group and point."""
    width = numbers_per_point(groups)
    pairs = groups.reshape(len(groups), -1, width)[..., :2]
    apart = groups.reshape(len(groups), width, -1).transpose(0, 2, 1)[..., :2]
    points = {"xy": pairs, "xxyy": apart, "yx": pairs[..., ::-1], "yyxx": apart[..., ::-1]}
    return {it: points[it] for it in sorted(points, key=lambda it: (it[0] == "y") != is_y_first)}


def pixel_text(number: float) -> str:
    return f"{number:.1f}" if abs(number) < 1e6 else number_text(number, 3)
