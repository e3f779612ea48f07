"""Landmarks as points on the input image."""

from collections.abc import Iterable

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

NEEDS = "an image among the inputs, and an output with 2 or 3 numbers for each point"


def likelihood(name: str, values: RunValues) -> int:
    value = values.numbers[name]
    if values.images is None or not value.size or not numbers_per_point(value):
        return 0
    if value.size > 3 * MAX_POINTS * len(values.images.pixels) or not is_float(value):
        return 1
    if is_named(name, POINT_WORDS):
        return 7
    is_list = value.ndim > 2 and value.shape[-1] in (2, 3) and value.squeeze().ndim == 2
    return 5 if is_list and not are_probabilities(value) else 1


def read(name: str, values: RunValues, choices: ResultChoices) -> ResultReading:
    value, images = values.numbers[name], values.images
    assert images is not None
    items = len(value) if value.ndim > 1 and len(value) == len(images.pixels) else 1
    assumed = Assumptions(choices, item := item_of(items, choices.item))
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
    if lost := (~are_near(points[kept], np.zeros(2), size)).sum():
        assumed.notes.append(f"NaN or beyond the image: {lost:,}. Check the order and the units.")
    x, y = (map(pixel_text, it) for it in points[kept].T)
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


def _placed(groups: Array, images: InputImages, item: int, assumed: Assumptions) -> Array:
    size = images.size(item)
    orders = arrangements(groups, is_y_first=not images.has_channels_first)
    scale = assumed.scale(orders["xy"], size)
    orders = {name: it * scale for name, it in orders.items()}
    best = most_plausible(orders, lambda it: are_near(it, np.zeros(2), np.array(size[::-1])))
    return orders[assumed.take("point_order", best)]
