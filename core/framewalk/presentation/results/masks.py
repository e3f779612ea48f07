"""A class for each pixel, as a mask over the input image."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.quantisation import percentage
from framewalk.presentation.results.choices import ResultChoices
from framewalk.presentation.results.drawing import Overlay, colour_of
from framewalk.presentation.results.labelling import class_names
from framewalk.presentation.results.reading import ResultReading, item_of
from framewalk.presentation.results.run_values import (
    InputImages,
    RunValues,
    are_probabilities,
    is_float,
    is_named,
)

NEEDS = "an image among the inputs, and an output with rows and columns"
_MAX_CLASSES = 256  # more channels than this are features
_MAX_ROWS = 100


def likelihood(name: str, values: RunValues) -> int:
    value, images = values.numbers[name], values.images
    if images is None or (planes := _planes(value, images)) is None:
        return 0
    _, height, width, channels = planes.shape
    rows, columns = images.size(0)
    is_alike = abs(math.log(height * columns / width / rows)) < 0.1 and 8 * height >= rows
    if not is_alike or min(height, width) < 8 or channels > _MAX_CLASSES:
        return 1
    if is_named(name, "mask|seg"):
        return 8
    if not is_float(value):
        return 8 if channels == 1 else 1
    # Other values in one or three channels are more likely to be depths or a picture.
    if channels == 1:
        return 5 if planes.min() >= 0 and planes.max() <= 1 else 1
    return 8 if are_probabilities(planes[0]) else 1 if channels == 3 else 5


def _planes(value: Array, images: InputImages) -> Array | None:
    """By item, row, column and channel."""
    if not value.size or not 2 <= value.ndim <= 4:
        return None
    if value.ndim == 2 or (value.ndim == 3 and len(value) == len(images.pixels)):
        planes = value.reshape(-1, *value.shape[-2:], 1)
    else:
        planes = value.reshape(-1, *value.shape[-3:])
        planes = planes.transpose(0, 2, 3, 1) if images.has_channels_first else planes
    return planes if min(planes.shape[1:3]) > 1 else None


def read(name: str, values: RunValues, choices: ResultChoices) -> ResultReading:
    images = values.images
    assert images is not None
    planes = _planes(values.numbers[name], images)
    assert planes is not None
    item = item_of(len(planes), choices.item)
    plane, channels = planes[item].astype(np.float32), planes.shape[3]
    is_broken = np.isnan(plane).any(axis=2)
    settings: dict[str, object] = {"item": item, "labels": choices.labels}
    if channels > 1:
        mask, names = plane.argmax(axis=2), class_names(values, choices, channels)
        note = f"Suggested: each pixel has the class with the highest of its {channels:,} scores."
    elif not is_float(planes) or (np.isfinite(plane).all() and _are_ids(plane)):
        mask, names = plane[..., 0].astype(np.int64), class_names(values, choices, None)
        note = "Suggested: each pixel holds the number of its class."
    else:
        usual = 0.0 if ((plane < 0) | (plane > 1)).any() else 0.5  # logits, or probabilities
        least = settings["min_score"] = usual if choices.min_score is None else choices.min_score
        mask, names = (plane[..., 0] >= least).astype(np.int64), class_names(values, choices, 2)
        note = f"A pixel with a score of {least:g} or more is in class 1."
    found, counts = np.unique(mask[~is_broken], return_counts=True)
    largest = np.argsort(-counts, kind="stable")[:_MAX_ROWS]
    rows = [
        (str(it), names.label(int(it)), percentage(count, mask.size))
        for it, count in zip(found[largest], counts[largest], strict=True)
    ]
    notes = [note, "Class 0 is left clear.", names.note]
    if is_broken.any():
        notes.append(f"Left clear for NaN: {percentage(is_broken.sum(), mask.size)} of the pixels.")
    return ResultReading(
        "mask",
        "1 class" if len(found) == 1 else f"{len(found):,} classes",
        ("Class", "Label", "Area") if names.names else ("Class", "Area"),
        [row if names.names else row[::2] for row in rows],
        notes,
        settings,
        bool(names.names),
        Overlay(images, item, mask=np.where(is_broken, 0, mask)).draw,
        [colour_of(it) if it else "" for it in found[largest]],
        items=len(planes),
    )


def _are_ids(plane: Array) -> bool:
    return bool(plane.min() >= 0 and 1 < plane.max() < 2**24 and (plane == plane.round()).all())
