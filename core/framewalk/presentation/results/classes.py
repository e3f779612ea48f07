"""Scores as the top classes."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.results import drawing
from framewalk.presentation.results.choices import ResultChoices
from framewalk.presentation.results.labelling import ClassNames, class_names
from framewalk.presentation.results.reading import ResultReading, item_of
from framewalk.presentation.results.run_values import (
    RunValues,
    are_probabilities,
    is_float,
    is_named,
)
from framewalk.presentation.text import number_text
from framewalk.wording import listed

NEEDS = "a score for each class, or the number of a class"
_TOP = 5
_MAX_SUGGESTED_ITEMS = 1024


def likelihood(name: str, values: RunValues) -> int:
    value = values.numbers[name]
    if not value.size:
        return 0
    if _holds_ids(value):
        return 2 if is_named(name, "class|label|argmax") else 1
    scores = _scores(value)
    if scores.shape[1] < 2:
        return 0
    if not is_float(value) or len(scores) > _MAX_SUGGESTED_ITEMS or value.squeeze().ndim > 2:
        return 1
    has_names = _beside(name, values, is_text=True) is not None
    follows_input = _follows_an_input(value, values)
    if are_probabilities(scores) and not (follows_input and value.ndim == 1):
        return 6 + has_names
    if follows_input:
        return 1
    if is_named(name, "softmax|logit|score|prob|class|predict"):
        return 4 + has_names
    is_one_for_each = values.images is not None and len(scores) == len(values.images.pixels)
    return 3 if is_one_for_each else 1


def read(name: str, values: RunValues, choices: ResultChoices) -> ResultReading:
    value = values.numbers[name]
    batch = value.reshape(-1, 1) if _holds_ids(value) else _scores(value)
    item = item_of(len(batch), choices.item)
    rows: list[tuple[str, ...]]
    elements = []
    if _holds_ids(value):
        names = class_names(values, choices, None)
        headline, rows, notes = names.name(int(batch[item, 0])), [], [names.note]
    else:
        numbers, names = _classes(name, values, choices, item)
        scores = batch[item].astype(np.float64)
        headline, rows, notes = _ranked(scores, numbers, names)
        places = item * len(scores) + _top(scores) if is_float(value) else ()
        elements = [tuple(map(int, np.unravel_index(at, value.shape))) for at in places]
    images = values.images
    has_image = images is not None and len(images.pixels) == len(batch)
    return ResultReading(
        "classes",
        headline,
        ("Class", "Label", "Score") if names.names else ("Class", "Score"),
        [row if names.names else row[::2] for row in rows],
        notes,
        {"item": item, "labels": choices.labels},
        bool(names.names),
        drawing.Overlay(images, item).draw if images and has_image else None,
        elements=elements,
        items=len(batch),
    )


def _follows_an_input(value: Array, values: RunValues) -> bool:
    """Whether it has a number for each item of a batch, or each token, and so not each class."""
    return any(
        it.shape[: value.ndim] == value.shape and (it.ndim > value.ndim or not is_float(it))
        for it in values.inputs.values()
    )


def _top(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")[:_TOP]  # which puts NaN last


def _holds_ids(value: Array) -> bool:
    return value.dtype.kind in "iu" and (value.ndim < 2 or value.shape[-1] == 1)


def _scores(value: Array) -> Array:
    """A row for each item. A convolutional head leaves axes of size 1 after the classes."""
    shape = list(value.shape or (1,))
    while len(shape) > 2 and shape[-1] == 1:
        shape.pop()
    return value.reshape(math.prod(shape[:-1]), shape[-1])


def _beside(name: str, values: RunValues, *, is_text: bool) -> str | None:
    """Another output that has a label, or the number of a class, for each score."""
    shape = values.numbers[name].shape
    for other, it in values.outputs.items():
        if other != name and isinstance(it, np.ndarray) and it.shape in (shape, shape[-1:]):
            is_ids = it.dtype.kind in "iu" and is_named(other, "class|ind|label|top_?k")
            if it.dtype.hasobject if is_text else is_ids:
                return other
    return None


def _classes(
    name: str, values: RunValues, choices: ResultChoices, item: int
) -> tuple[Array, ClassNames]:
    """The class that each score belongs to, and the labels of those."""
    count = _scores(values.numbers[name]).shape[1]

    def row_of(other: str) -> Array:
        rows = _scores(np.asarray(values.outputs[other]))
        return rows[item_of(len(rows), item)]

    numbers = np.arange(count)
    if (ids := _beside(name, values, is_text=False)) and (row_of(ids) != numbers).any():
        numbers = row_of(ids)
    is_whole = bool((np.sort(numbers) == np.arange(count)).all())
    if choices.labels is None and (texts := _beside(name, values, is_text=True)):
        words = (it.decode("utf-8", "backslashreplace") for it in row_of(texts))
        note = f"Labels are suggested, from the output {texts}."
        return numbers, ClassNames(dict(zip(numbers.tolist(), words, strict=True)), note)
    return numbers, class_names(values, choices, count if is_whole else None)


def _ranked(
    scores: Array, numbers: Array, names: ClassNames
) -> tuple[str, list[tuple[str, ...]], list[str]]:
    are_shares = are_probabilities(scores)
    rows: list[tuple[str, ...]] = [
        (
            str(numbers[at]),
            names.label(int(numbers[at])),
            _share_text(scores[at]) if are_shares else number_text(scores[at], 4),
        )
        for at in _top(scores)
    ]
    if broken := int(np.isnan(scores).sum()):
        return f"No answer: {broken:,} of {len(scores):,} scores are NaN", rows, [names.note]
    best = [names.name(int(it)) for it in numbers[scores == scores.max()]]
    headline = best[0] if len(best) == 1 else f"A tie between {listed(best)}"
    if not are_shares:
        return headline, rows, [names.note, "The scores are not shares of 1, so they are as given."]
    return headline, rows, [names.note, "The model is unsure." * bool(scores.max() < 0.5)]


def _share_text(share: float) -> str:
    """Rounding must not make a score look certain, or impossible."""
    if 0 < share < 0.0001:
        return "<0.01%"
    return ">99.99%" if 0.9999 < share < 1 else f"{share:.2%}"
