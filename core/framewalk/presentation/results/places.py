"""Coordinates as boxes and points on the input image."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.results.choices import RESULT_OPTIONS, ResultChoices
from framewalk.presentation.results.drawing import Overlay, colour_of
from framewalk.presentation.results.labelling import ClassNames, class_names
from framewalk.presentation.results.reading import ResultReading, item_of
from framewalk.presentation.results.run_values import (
    InputImages,
    RunValues,
    are_probabilities,
    is_float,
    is_named,
)
from framewalk.presentation.text import number_text
from framewalk.wording import counted

BOXES_NEED = "an image among the inputs, and an output whose last axis has 4, 5 or 6 numbers"
POINTS_NEED = "an image among the inputs, and an output with 2 or 3 numbers for each point"
MAX_BOXES = 100
MAX_POINTS = 2000

_POINT_WORDS = "landmark|point|kpt|kps|joint|pose"
_SCORE_WORDS = "score|prob|conf"
_CLASS_WORDS = "class|label|categor"
_USUAL_MIN_SCORE = 0.5
_LARGEST_FRACTION = 2  # a box may reach some way beyond the image


class _Assumptions:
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


# Boxes


def box_likelihood(name: str, values: RunValues) -> int:
    value = values.numbers[name]
    if values.images is None or not 1 <= value.ndim <= 3 or value.shape[-1] not in (4, 5, 6):
        return 0
    if is_named(name, "box|rect"):
        return 8 if is_named(name, "raw|anchor|encod") else 10
    if is_named(name, f"{_SCORE_WORDS}|{_CLASS_WORDS}|logit") or are_probabilities(value):
        return 1
    if value.shape[-1] == 4 and _companions(name, values, value.shape[:-1]):
        return 6 + value.ndim
    return 5 if value.ndim == 3 and is_float(value) else 1


def _companions(name: str, values: RunValues, shape: tuple[int, ...]) -> dict[str, Array]:
    return {
        other: it for other, it in values.numbers.items() if it.shape == shape and other != name
    }


class _Detections(NamedTuple):
    """Of one item of the batch, with a row for each box."""

    boxes: Array
    scores: Array | None
    classes: Array | None
    class_count: int | None
    points: Array | None
    sources: dict[str, str]  # where each of those is from


def _detections(name: str, values: RunValues, item: int, items: int) -> _Detections:
    value = values.numbers[name]
    lead, each = value.shape[:-1], math.prod(value.shape[:-1]) // items
    sources: dict[str, str] = {}
    count = each
    for other, it in values.numbers.items():  # the rows after this many are padding
        is_count = is_named(other, "num|count|valid") or (value.ndim == 3 and each > 1)
        if it.shape == (items,) and is_count and it[item] in range(each + 1) and value.ndim == 3:
            count, sources["the count"] = int(it[item]), other

    def rows(array: Array) -> Array:
        return array.reshape(items, each, *array.shape[len(lead) :])[item, :count].astype(float)

    def pick(what: str, among: dict[str, Array], *tests: Callable[[str], object]) -> Array | None:
        free = [it for it in among if it not in sources.values()]
        if found := next((it for test in tests for it in free if test(it)), None):
            sources[what] = found
        return rows(among[found]) if found else None

    flat = _companions(name, values, lead)
    wide = {
        other: it
        for other, it in values.numbers.items()
        if other != name and it.ndim > len(lead) and it.shape[: len(lead)] == lead
    }
    whole = {other for other, it in flat.items() if _are_whole(rows(it))}
    scores = pick("scores", flat, lambda it: is_named(it, _SCORE_WORDS), lambda it: it not in whole)
    classes = pick(
        "classes",
        {other: flat[other] for other in flat if other in whole},
        lambda it: is_named(it, _CLASS_WORDS),
        lambda it: not is_named(it, "ind|anchor|num|count"),
    )
    points = pick(
        "points", wide, lambda it: is_named(it, _POINT_WORDS) and _numbers_a_point(wide[it])
    )
    table, class_count = rows(value), None
    if table.shape[1] > 4:
        scores, sources["scores"] = table[:, 4], "the fifth number"
        if table.shape[1] > 5 and _are_whole(table[:, 5]):
            classes, sources["classes"] = table[:, 5], "the sixth"
    elif scores is None:
        by_class = {other: it for other, it in wide.items() if it.ndim == value.ndim and it.size}
        each_class = pick("scores", by_class, lambda it: is_named(it, _SCORE_WORDS))
        if each_class is not None:
            scores = each_class.max(axis=1)
            if each_class.shape[1] > 1:
                classes, class_count = each_class.argmax(axis=1), each_class.shape[1]
    return _Detections(table[:, :4], scores, classes, class_count, points, sources)


def _are_whole(numbers: Array) -> bool:
    return bool(np.isfinite(numbers).all() and (numbers == numbers.round()).all())


def read_boxes(name: str, values: RunValues, choices: ResultChoices) -> ResultReading:
    value, images = values.numbers[name], values.images
    assert images is not None
    is_batch = value.ndim == 3 or (value.ndim == 2 and len(value) == len(images.pixels))
    items = max(len(value), 1) if is_batch else 1
    assumed = _Assumptions(choices, item := item_of(items, choices.item))
    found, size = _detections(name, values, item, items), images.size(item)
    kept = np.arange(len(found.boxes))
    if found.scores is not None:
        kept = kept[assumed.passing(found.scores)]
        kept = kept[np.argsort(-found.scores[kept], kind="stable")]
    total, kept = len(kept), kept[:MAX_BOXES]
    numbers = found.boxes[kept]
    scale = np.tile(assumed.scale(numbers if total else found.boxes, size), 2)
    usual = ("xyxy", "yxyx") if images.has_channels_first else ("yxyx", "xyxy")
    orders = {it: _corners(numbers, it) * scale for it in (*usual, "cxcywh", "xywh")}
    order = assumed.take("box_order", _best(orders, lambda it: _sound_boxes(it, size)))
    corners, points = orders[order], None
    if found.points is not None and total:
        points = _points_in_boxes(found.points[kept], corners, order, scale[:2], assumed)

    columns: dict[str, Iterable[str]] = {"Box": map(str, kept)}
    names, captions, colours = (
        ClassNames({}),
        list(map(str, kept)),
        list(map(colour_of, kept.tolist())),
    )
    if found.classes is not None:
        names = class_names(values, choices, found.class_count)
        assumed.settings["labels"] = choices.labels
        ids = [int(it) for it in found.classes[kept]]
        columns["Class"], colours = map(str, ids), list(map(colour_of, ids))
        if names.names:
            columns["Label"] = map(names.label, ids)
            captions = [f"{at} {names.label(it)}" for at, it in zip(kept, ids, strict=True)]
    if found.scores is not None:
        columns["Score"] = (number_text(it, 3) for it in found.scores[kept])
    for title, edges in zip(("Left", "Top", "Right", "Bottom"), corners.T, strict=True):
        columns[title] = map(_pixel_text, edges)
    notes = [*assumed.notes, names.note, *_doubts(corners, size, total)]
    if found.sources:
        taken = ", ".join(f"{what} from {source}" for what, source in found.sources.items())
        notes.append(f"Suggested: {taken}.")
    return ResultReading(
        "boxes",
        "1 box" if total == 1 else f"{total:,} boxes" if total else "No boxes",
        list(columns),
        list(zip(*columns.values(), strict=True)),
        notes,
        assumed.settings,
        bool(names.names),
        Overlay(images, item, colours, corners, captions, points).draw,
        colours,
        items=items,
    )


def _corners(numbers: Array, order: str) -> Array:
    """Left, top, right and bottom."""
    first, second = numbers[:, :2], numbers[:, 2:]
    match order:
        case "yxyx":
            return numbers[:, [1, 0, 3, 2]]
        case "xywh":
            return np.hstack([first, first + second])
        case "cxcywh":
            return np.hstack([first - second / 2, first + second / 2])
    return numbers


def _best(options: dict[str, Array], are_good: Callable[[Array], Array]) -> str:
    """The first of those that make sense of most rows, give or take a few."""
    shares = {name: are_good(it).mean() if it.size else 1 for name, it in options.items()}
    return next(name for name, share in shares.items() if share >= max(shares.values()) - 0.1)


def _are_near(points: Array, low: Array, high: Array) -> Array:
    margin = (high - low) / 10
    return np.asarray(((points >= low - margin) & (points <= high + margin)).all(axis=-1))


def _sound_boxes(corners: Array, size: tuple[int, int]) -> Array:
    are_upright = (corners[:, 2:] >= corners[:, :2]).all(axis=1)
    are_near = _are_near(corners.reshape(-1, 2, 2), np.zeros(2), np.array(size[::-1]))
    return np.asarray(are_upright & are_near.all(axis=1))


def _doubts(corners: Array, size: tuple[int, int], total: int) -> Iterable[str]:
    is_finite = np.isfinite(corners).all(axis=1)
    if total > len(corners):
        yield f"Only the first {len(corners):,} are shown."
    if broken := (~is_finite).sum():
        yield f"Not drawn: {broken:,} with NaN or infinity."
    if odd := (is_finite & ~_sound_boxes(corners, size)).sum():
        yield f"Inside out or beyond the image: {odd:,}. Check the box order and the units."


def _pixel_text(number: float) -> str:
    return f"{number:.1f}" if abs(number) < 1e6 else number_text(number, 3)


# Points


def point_likelihood(name: str, values: RunValues) -> int:
    value = values.numbers[name]
    if values.images is None or not value.size or not _numbers_a_point(value):
        return 0
    if value.size > 3 * MAX_POINTS * len(values.images.pixels) or not is_float(value):
        return 1
    if is_named(name, _POINT_WORDS):
        return 7
    is_list = value.ndim > 2 and value.shape[-1] in (2, 3) and value.squeeze().ndim == 2
    return 5 if is_list and not are_probabilities(value) else 1


def _numbers_a_point(value: Array) -> int:
    last = value.shape[-1] if value.ndim else 0
    return next((count for count in (2, 3) if last and last % count == 0), 0)


def _arrangements(groups: Array, is_y_first: bool) -> dict[str, Array]:
    """For each order, the usual ones first: x and y, by group and point."""
    width = _numbers_a_point(groups)
    pairs = groups.reshape(len(groups), -1, width)[..., :2]
    apart = groups.reshape(len(groups), width, -1).transpose(0, 2, 1)[..., :2]
    points = {"xy": pairs, "xxyy": apart, "yx": pairs[..., ::-1], "yyxx": apart[..., ::-1]}
    return {it: points[it] for it in sorted(points, key=lambda it: (it[0] == "y") != is_y_first)}


def _points_in_boxes(
    groups: Array, corners: Array, box_order: str, scale: Array, assumed: _Assumptions
) -> Array:
    orders = {name: it * scale for name, it in _arrangements(groups, box_order == "yxyx").items()}
    low, high = corners[:, None, :2], corners[:, None, 2:]
    order = assumed.take("point_order", _best(orders, lambda it: _are_near(it, low, high)))
    return orders[order][:, : MAX_POINTS // len(groups)]


def read_points(name: str, values: RunValues, choices: ResultChoices) -> ResultReading:
    value, images = values.numbers[name], values.images
    assert images is not None
    items = len(value) if value.ndim > 1 and len(value) == len(images.pixels) else 1
    assumed = _Assumptions(choices, item := item_of(items, choices.item))
    numbers = (value[item] if items > 1 else value).astype(float)
    is_flat = numbers.shape[-1] > 3
    groups = numbers.reshape((-1, numbers.shape[-1]) if is_flat else (1, -1, numbers.shape[-1]))
    points = _placed(groups, images, item, assumed).reshape(-1, 2)
    columns: dict[str, Iterable[str]] = {}
    kept = np.arange(len(points))
    third = groups.reshape(-1, 3)[:, 2] if groups.shape[-1] == 3 else None
    if third is not None and 0 <= third.min() <= third.max() <= 1:
        kept = kept[assumed.passing(third)]
        assumed.notes.append("Suggested: the third number is a score.")
        columns["Score"] = (number_text(it, 3) for it in third[kept[:MAX_POINTS]])
    total, kept = len(kept), kept[:MAX_POINTS]
    if total > len(kept):
        assumed.notes.append(f"Only the first {len(kept):,} are shown.")
    size = np.array(images.size(item)[::-1])
    if lost := (~_are_near(points[kept], np.zeros(2), size)).sum():
        assumed.notes.append(f"NaN or beyond the image: {lost:,}. Check the order and the units.")
    x, y = (map(_pixel_text, it) for it in points[kept].T)
    columns = {"Point": map(str, kept), "X": x, "Y": y, **columns}
    return ResultReading(
        "points",
        counted(total, "point"),
        list(columns),
        list(zip(*columns.values(), strict=True)),
        assumed.notes,
        assumed.settings,
        draw=Overlay(images, item, [colour_of(0)], points=points[None, kept]).draw,
        items=items,
    )


def _placed(groups: Array, images: InputImages, item: int, assumed: _Assumptions) -> Array:
    size = images.size(item)
    orders = _arrangements(groups, is_y_first=not images.has_channels_first)
    scale = assumed.scale(orders["xy"], size)
    orders = {name: it * scale for name, it in orders.items()}
    best = _best(orders, lambda it: _are_near(it, np.zeros(2), np.array(size[::-1])))
    return orders[assumed.take("point_order", best)]
