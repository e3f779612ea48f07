"""Joining and splitting strings."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.attrs import as_bytes
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import check_indices
from framewalk.ops.facts import Fact
from framewalk.ops.maths.reductions import reduction_type
from framewalk.ops.maths.segments import unsorted_segment_type
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.rows import lengths_of, sparse_layout, split_rows, splits_from
from framewalk.ops.strings.elements import check_text_size, total_length, vector


def _join_last_axis(parts: Array, separator: str) -> Array:
    check_text_size(total_length(parts) + parts.size * len(separator))
    rows = parts.reshape(math.prod(parts.shape[:-1]), parts.shape[-1]).tolist()
    return vector(map(as_bytes(separator).join, rows)).reshape(parts.shape[:-1])


def join_type(inputs: list[Fact]) -> Shape:
    """Scalars go with any shape, and the other inputs must agree."""
    shape: Shape = None
    for part in inputs:
        shape = shapes.merge(shape, part.shape or None)
    return () if all(part.shape == () for part in inputs) else shape


@op("StringJoin", Category.STRING, rule=join_type)
def join(inputs: list[Array], *, separator: str) -> Array:
    if not inputs:
        return np.array(b"", object)
    return _join_last_axis(np.stack(np.broadcast_arrays(*inputs), axis=-1), separator)


@op("ReduceJoin", Category.STRING, rule=reduction_type)
def reduce_join(x: Array, axes: Array, *, keep_dims: bool, separator: str) -> Array:
    joined = [axis % x.ndim for axis in axes.ravel().tolist()]
    kept = [axis for axis in range(x.ndim) if axis not in joined]
    length = math.prod(x.shape[axis] for axis in joined)
    # The first axis in the list varies fastest.
    parts = x.transpose(kept + joined[::-1]).reshape([*[x.shape[axis] for axis in kept], length])
    result = _join_last_axis(parts, separator)
    return np.expand_dims(result, joined) if keep_dims else result


@op("UnsortedSegmentJoin", Category.STRING, rule=unsorted_segment_type)
def segment_join(x: Array, ids: Array, count: Array, *, separator: str) -> Array:
    check_indices(ids, count.item(), "segment_ids")
    rows = x.reshape(ids.size, *x.shape[ids.ndim :])
    joined = np.empty((count.item(), *rows.shape[1:]), object)
    for segment in range(len(joined)):
        members = np.moveaxis(rows[ids.ravel() == segment], 0, -1)
        joined[segment, ...] = _join_last_axis(members, separator)
    return joined


def split_type(x: Fact, separator: Fact) -> list[Shape | Fact]:
    (count,) = shapes.with_rank(x.shape, 1)
    shapes.with_rank(separator.shape, 0, "The separator")
    return [(None, 2), (None,), Fact.of_elements([count, None])]


def _as_sparse(rows: list[list[bytes]]) -> tuple[Array, Array, Array]:
    indices, shape = sparse_layout(len(rows), [lengths_of(rows)])
    return indices, vector(chain.from_iterable(rows)), shape


@op("StringSplit", Category.STRING, rule=split_type)
def split_at_any(x: Array, delimiter: Array, *, skip_empty: bool) -> tuple[Array, Array, Array]:
    """Every byte of the delimiter separates. An empty delimiter splits into bytes."""
    marks: bytes = delimiter.item()
    if not marks:
        return _as_sparse([[text[i : i + 1] for i in range(len(text))] for text in x])
    to_first_mark = bytes.maketrans(marks, marks[:1] * len(marks))
    rows: list[list[bytes]] = [
        text.translate(to_first_mark).split(marks[:1]) if text else [] for text in x
    ]
    return _as_sparse([[part for part in row if part] for row in rows] if skip_empty else rows)


@op("StringSplitV2", Category.STRING, rule=split_type)
def split(x: Array, separator: Array, *, maxsplit: int) -> tuple[Array, Array, Array]:
    if maxsplit == 0:
        return _as_sparse([[text] for text in x])
    mark = separator.item() or None
    rows = [text.split(mark, maxsplit) for text in x]
    if mark is None and maxsplit > 0:  # unlike Python, TensorFlow keeps an empty remainder
        rows = [[*row, b""] if len(row) == maxsplit else row for row in rows]
    return _as_sparse(rows)


def ngrams_type(tokens: Fact, splits: Fact) -> list[Shape]:
    shapes.with_rank(tokens.shape, 1, "The tokens")
    return [(None,), shapes.with_rank(splits.shape, 1, "The row splits")]


@op("StringNGrams", Category.STRING, rule=ngrams_type)
def ngrams(
    tokens: Array,
    splits: Array,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Array]:
    if min(ngram_widths, default=1) < 1:
        raise OpError(f"The n-gram widths must be positive, but are {list(ngram_widths)}.")
    rows = split_rows(tokens, splits) if splits.size else []
    if not (tokens.size and rows):
        return np.full(tokens.shape, b"", object), np.zeros_like(splits)
    left, right, between = map(as_bytes, (left_pad, right_pad, separator))

    def padding_for(width: int) -> int:
        return width - 1 if pad_width < 0 else min(pad_width, width - 1)

    def windows(row: list[bytes], width: int) -> Iterator[bytes]:
        padded = [left] * padding_for(width) + row + [right] * padding_for(width)
        return (between.join(padded[i : i + width]) for i in range(len(padded) - width + 1))

    def ngrams_of(row: list[bytes]) -> list[bytes]:
        found = [ngram for width in ngram_widths for ngram in windows(row, width)]
        if found or not (row and preserve_short_sequences):
            return found
        if pad_width < 0:
            raise OpError("To preserve short sequences without n-gram widths, set pad_width.")
        return list(windows(row, len(row) + 2 * pad_width))

    longest, text = int(np.diff(splits).max()), total_length(tokens) + tokens.size * len(between)
    padding_size = len(rows) * (len(left + right) + 2 * len(between) + 16)
    for width in ngram_widths or (2 * pad_width + 1,):
        copies = max(min(width, longest + 2 * padding_for(width) - width + 1), 1)
        check_text_size(copies * (text + padding_for(width) * padding_size))
    results = list(map(ngrams_of, rows))
    return vector(chain.from_iterable(results)), splits_from(lengths_of(results))
