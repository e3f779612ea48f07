"""Detections as boxes on the input image."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.results.choices import ResultChoices
from framewalk.presentation.results.coordinates import (
    MAX_POINTS,
    POINT_WORDS,
    Assumptions,
    are_near,
    arrangements,
    most_plausible,
    numbers_per_point,
    pixel_text,
)
from framewalk.presentation.results.drawing import Overlay, colour_of
from framewalk.presentation.results.labelling import ClassNames, class_names
from framewalk.presentation.results.reading import ResultReading, item_of
from framewalk.presentation.results.run_values import (
    RunValues,
    are_probabilities,
    is_float,
    is_named,
)
from framewalk.presentation.text import number_text

NEEDS = "an image among the inputs, and an output whose last axis has 4, 5 or 6 numbers"
_MAX_BOXES = 100
_SCORE_WORDS = "score|prob|conf"
_CLASS_WORDS = "class|label|categor"


def likelihood(name: str, values: RunValues) -> int:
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
        "points", wide, lambda it: is_named(it, POINT_WORDS) and numbers_per_point(wide[it])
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


def read(name: str, values: RunValues, choices: ResultChoices) -> ResultReading:
    value, images = values.numbers[name], values.images
    assert images is not None
    is_batch = value.ndim == 3 or (value.ndim == 2 and len(value) == len(images.pixels))
    items = max(len(value), 1) if is_batch else 1
    assumed = Assumptions(choices, item := item_of(items, choices.item))
    found, size = _detections(name, values, item, items), images.size(item)
    kept = np.arange(len(found.boxes))
    if found.scores is not None:
        kept = kept[assumed.passing(found.scores)]
        kept = kept[np.argsort(-found.scores[kept], kind="stable")]
    total, kept = len(kept), kept[:_MAX_BOXES]
    numbers = found.boxes[kept]
    scale = np.tile(assumed.scale(numbers if total else found.boxes, size), 2)
    usual = ("xyxy", "yxyx") if images.has_channels_first else ("yxyx", "xyxy")
    orders = {it: _corners(numbers, it) * scale for it in (*usual, "cxcywh", "xywh")}
    order = assumed.take("box_order", most_plausible(orders, lambda it: _are_plausible(it, size)))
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
        columns[title] = map(pixel_text, edges)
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


def _are_plausible(corners: Array, size: tuple[int, int]) -> Array:
    are_upright = (corners[:, 2:] >= corners[:, :2]).all(axis=1)
    are_inside = are_near(corners.reshape(-1, 2, 2), np.zeros(2), np.array(size[::-1]))
    return np.asarray(are_upright & are_inside.all(axis=1))


def _doubts(corners: Array, size: tuple[int, int], total: int) -> Iterable[str]:
    is_finite = np.isfinite(corners).all(axis=1)
    if total > len(corners):
        yield f"Only the first {len(corners):,} are shown."
    if broken := (~is_finite).sum():
        yield f"Not drawn: {broken:,} with NaN or infinity."
    if odd := (is_finite & ~_are_plausible(corners, size)).sum():
        yield f"Inside out or beyond the image: {odd:,}. Check the box order and the units."


def _points_in_boxes(
    groups: Array, corners: Array, box_order: str, scale: Array, assumed: Assumptions
) -> Array:
    orders = {name: it * scale for name, it in arrangements(groups, box_order == "yxyx").items()}
    low, high = corners[:, None, :2], corners[:, None, 2:]
    order = assumed.take("point_order", most_plausible(orders, lambda it: are_near(it, low, high)))
    return orders[order][:, : MAX_POINTS // len(groups)]
