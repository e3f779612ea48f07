"""TF1 summaries. Each gives a serialised Summary message, and writes nothing."""

import sys
from collections import Counter
from functools import cache

import numpy as np
from google.protobuf.message import DecodeError

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op, type_only
from framewalk.ops.shapes import scalar_shape
from framewalk.ops.strings.elements import quoted
from framewalk.schemas import Proto, message_class


def _serialised(summary: Proto) -> Array:
    return np.array(summary.SerializeToString(), object)


def scalars_type(tags: Fact, values: Fact) -> Shape:
    shapes.merge(tags.shape, values.shape, "The shapes of the tags and the values")
    return ()


@op("ScalarSummary", Category.IO, rule=scalars_type)
def scalars(tags: Array, values: Array) -> Array:
    summary = message_class("Summary")()
    for tag, value in zip(tags.flat, values.astype(np.float32).flat, strict=True):
        summary.value.add(tag=tag.decode(errors="replace"), simple_value=value)
    return _serialised(summary)


@cache
def _bucket_limits() -> Array:
    """Each is a tenth more than the last, on both sides of zero."""
    limits = [1e-12]
    while limits[-1] * 1.1 < 1e20:
        limits.append(limits[-1] * 1.1)
    positive = np.array([*limits, sys.float_info.max])
    return np.concatenate([-positive[::-1], [0], positive])


def histogram_type(tag: Fact, _values: Fact) -> Shape:
    return shapes.with_rank(tag.shape, 0, "The tag")


@op("HistogramSummary", Category.IO, rule=histogram_type)
def histogram(tag: Array, values: Array) -> Array:
    numbers = values.astype(np.float64).ravel()
    if not np.isfinite(numbers).all():
        raise OpError(f"The values for the histogram {quoted(tag.item())} hold NaN or infinity.")
    limits = _bucket_limits()
    counts = np.bincount(np.searchsorted(limits[:-1], numbers, "right"), minlength=len(limits))
    listed = (counts > 0) | np.append(counts[1:] > 0, True)  # a run of empty buckets becomes one
    histo = message_class("HistogramProto")(
        min=numbers.min(initial=limits[-1]),
        max=numbers.max(initial=limits[0]),
        num=len(numbers),
        sum=numbers.sum(),
        sum_squares=numbers @ numbers,
        bucket_limit=limits[listed].tolist(),
        bucket=counts[listed].tolist(),
    )
    summary = message_class("Summary")()
    summary.value.add(tag=tag.item().decode(errors="replace"), histo=histo)
    return _serialised(summary)


@op("MergeSummary", Category.IO, rule=scalar_shape)
def merge(inputs: list[Array]) -> Array:
    merged = message_class("Summary")()
    for text in (text for tensor in inputs for text in tensor.flat):
        try:
            merged.MergeFromString(text)
        except DecodeError:
            raise OpError(f"{quoted(text)} is not a serialised Summary.") from None
    for tag, count in Counter(value.tag for value in merged.value).items():
        if tag and count > 1:
            raise OpError(f"{count} summaries have the tag {tag!r}. Give each its own.")
    return _serialised(merged)


type_only(
    "ImageSummary AudioSummary AudioSummaryV2 TensorSummary TensorSummaryV2",
    Category.IO,
    rule=scalar_shape,
)
