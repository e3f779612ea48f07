"""The features of tf.Example messages, as dense, sparse and ragged tensors."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.attrs import as_text
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.sparse.rows import lengths_of, positions, sparse_layout, splits_from
from framewalk.ops.strings.elements import quoted, vector
from framewalk.schemas import Proto, message_class

Row: TypeAlias = Sequence[Any]  # the values of one Feature message

_KINDS = {"float_list": "float32", "int64_list": "int64", "bytes_list": "string"}


def parse_messages(serialized: Array, name: str) -> list[Proto]:
    messages = []
    for index, text in enumerate(serialized.flat):
        try:
            messages.append(message_class(name).FromString(text))
        except DecodeError:
            raise OpError(
                f"Input {index}, {quoted(text)}, is not a serialised tf.train.{name}."
            ) from None
    return messages


def feature_keys(tensors: Sequence[Array]) -> list[str]:
    return [as_text(key) for tensor in tensors for key in tensor.flat]


def _flat(rows: Sequence[Row], dtype: str) -> Array:
    return vector(chain.from_iterable(rows), dtypes.to_numpy(dtype))


def _row(feature: Proto | None, key: str, dtype: str, untyped: Row | None = None) -> Row | None:
    if feature is None:
        return None
    kind = feature.WhichOneof("kind")
    if kind is None:
        return untyped
    if _KINDS[kind] != dtype:
        raise OpError(f"Feature {key!r} holds {_KINDS[kind]}, but the graph expects {dtype}.")
    return getattr(feature, kind).value


def _check_keys(keys: Sequence[str], declared: Sequence[object]) -> None:
    if len(keys) != len(declared):
        raise OpError(f"The keys {list(keys)} do not match the {len(declared)} features declared.")


def _regroup(results: Sequence[Sequence[Array]]) -> list[Array]:
    """An op lists the first tensor of every feature, then every second tensor, and so on."""
    return list(chain.from_iterable(zip(*results, strict=True)))


def _sparse(count: int, nested: list[Array], values: Array, batched: bool) -> list[Array]:
    indices, shape = sparse_layout(count, nested)
    return [indices, values, shape] if batched else [indices[:, 1:], values, shape[1:]]


def _element_shape(key: str, shape: Shape) -> tuple[int, ...]:
    known = shapes.known(shape)
    if known is None:
        raise OpError(f"Feature {key!r} needs a known shape, not {format_shape(shape)}.")
    return known


def _padded(rows: Sequence[Row], element: tuple[int, ...], padding: Array) -> Array:
    """Rows of whole elements, padded to the longest."""
    lengths = lengths_of(rows)
    longest = int(lengths.max(initial=0))
    check_tensor_size((len(rows), longest), padding.itemsize)
    dense = np.full((len(rows), longest), padding.reshape(()), padding.dtype)
    dense[positions(lengths)] = _flat(rows, dtypes.name_of(padding.dtype))
    return dense.reshape(len(rows), longest // max(math.prod(element), 1), *element)


class Features(NamedTuple):
    """The `Features` of each example. Without a batch, there is one and it gets no axis."""

    examples: list[Proto]
    batched: bool
    untyped: Row | None = None  # what a feature without a list counts as: missing, or empty

    def _rows(self, key: str, dtype: str) -> list[Row | None]:
        found = [example.feature.get(key) for example in self.examples]
        return [_row(feature, key, dtype, self.untyped) for feature in found]

    def sparse(self, keys: Sequence[str], types: Sequence[str]) -> list[Array]:
        _check_keys(keys, types)
        results = []
        for key, dtype in zip(keys, types, strict=True):
            rows = [row or () for row in self._rows(key, dtype)]
            results.append(_sparse(len(rows), [lengths_of(rows)], _flat(rows, dtype), self.batched))
        return _regroup(results)

    def ragged(self, keys: Sequence[str], types: Sequence[str]) -> list[Array]:
        _check_keys(keys, types)
        results = []
        for key, dtype in zip(keys, types, strict=True):
            rows = [row or () for row in self._rows(key, dtype)]
            splits = splits_from(lengths_of(rows)) if self.batched else np.empty(0, np.int64)
            results.append((_flat(rows, dtype), splits))
        return _regroup(results)

    def dense(
        self, keys: Sequence[str], defaults: Sequence[Array], declared: Sequence[Shape]
    ) -> list[Array]:
        _check_keys(keys, defaults)
        results = [
            self._varying(key, default, shape[1:])
            if shape and shape[0] is None
            else self._fixed(key, default, shape)
            for key, default, shape in zip(keys, defaults, declared, strict=True)
        ]
        return results if self.batched else [result[0, ...] for result in results]

    def _fixed(self, key: str, default: Array, declared: Shape) -> Array:
        shape, dtype = _element_shape(key, declared), dtypes.name_of(default.dtype)
        if default.size:
            shapes.merge(default.shape, shape, f"The shapes of feature {key!r} and its default")
        rows = self._rows(key, dtype)
        for index, row in enumerate(rows):
            if row is None and not default.size:
                raise OpError(f"Example {index} lacks the feature {key!r}, which has no default.")
            if row is not None and len(row) != math.prod(shape):
                raise OpError(
                    f"In example {index}, feature {key!r} has {len(row)} values, "
                    f"but its shape is {list(shape)}."
                )
        filled = [default.ravel().tolist() if row is None else row for row in rows]
        return _flat(filled, dtype).reshape(len(rows), *shape)

    def _varying(self, key: str, padding: Array, declared: Shape) -> Array:
        element = _element_shape(key, declared)
        if padding.size != 1:
            raise OpError(f"Feature {key!r} needs one value to pad with, not {padding.size}.")
        rows = [row or () for row in self._rows(key, dtypes.name_of(padding.dtype))]
        for index, row in enumerate(rows):
            if row and (0 in element or len(row) % math.prod(element)):
                raise OpError(
                    f"In example {index}, the {len(row)} values of feature {key!r} "
                    f"are not whole elements of shape {list(element)}."
                )
        return _padded(rows, element, padding)


class FeatureLists(NamedTuple):
    """The `FeatureLists` of each sequence example: a row of values for each step."""

    examples: list[Proto]
    batched: bool

    def _steps(self, key: str, dtype: str) -> list[list[Row]]:
        found = [example.feature_list.get(key) for example in self.examples]
        return [
            [] if steps is None else [_row(step, key, dtype) or () for step in steps.feature]
            for steps in found
        ]

    def _nested(
        self, keys: Sequence[str], types: Sequence[str]
    ) -> list[tuple[Array, Array, Array]]:
        """For each feature: its values, the steps in each example and the values in each step."""
        _check_keys(keys, types)
        results = []
        for key, dtype in zip(keys, types, strict=True):
            examples = self._steps(key, dtype)
            steps = list(chain.from_iterable(examples))
            results.append((_flat(steps, dtype), lengths_of(examples), lengths_of(steps)))
        return results

    def sparse(self, keys: Sequence[str], types: Sequence[str]) -> list[Array]:
        nested = self._nested(keys, types)
        return _regroup([_sparse(len(a), [a, b], values, self.batched) for values, a, b in nested])

    def ragged(self, keys: Sequence[str], types: Sequence[str]) -> list[Array]:
        nested = self._nested(keys, types)
        return _regroup([(values, splits_from(a), splits_from(b)) for values, a, b in nested])

    def dense(
        self,
        keys: Sequence[str],
        types: Sequence[str],
        declared: Sequence[Shape],
        optional: Sequence[str],
    ) -> list[Array]:
        """Each feature padded with zeros, and then the number of steps in each."""
        _check_keys(keys, types)
        results = []
        for key, dtype, shape in zip(keys, types, declared, strict=True):
            element, examples = _element_shape(key, shape), self._steps(key, dtype)
            for index, steps in enumerate(examples):
                if key not in optional and key not in self.examples[index].feature_list:
                    raise OpError(f"Example {index} lacks the feature list {key!r}.")
                if any(len(step) != math.prod(element) for step in steps):
                    raise OpError(
                        f"In example {index}, a step of {key!r} does not have the "
                        f"{math.prod(element)} values of its shape {list(element)}."
                    )
            rows = [list(chain.from_iterable(steps)) for steps in examples]
            results.append((_padded(rows, element, dtypes.zeros((), dtype)), lengths_of(examples)))
        return [result if self.batched else result[0, ...] for result in _regroup(results)]


def sparse_shapes(count: int, batch: Shape, depth: int) -> list[Shape]:
    """The shapes of the indices, values and dense shapes of features with `depth` axes each."""
    rank: Dim = None if batch is None else len(batch) + depth
    parts: list[Shape] = [(None, rank), (None,), (rank,)]
    return [shape for shape in parts for _ in range(count)]


def dense_shapes_of(count: int, outer: Shape, declared: Sequence[Shape]) -> list[Shape]:
    if len(declared) != count:
        raise ShapeError(f"It has {count} dense features, but {len(declared)} shapes for them.")
    return [shapes.concat(outer, shape) for shape in declared]


def ragged_shapes(count: int, batch: Shape, depth: int) -> list[Shape]:
    outer = shapes.add_dims(batch[0], 1) if batch else None
    parts: list[Shape] = [(None,), (outer,), (None,)]
    return [shape for shape in parts[: depth + 1] for _ in range(count)]
