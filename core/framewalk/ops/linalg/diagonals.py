"""Diagonals and bands of matrices.

Diagonal 0 is the main one, and positive ones lie above it. A band from `low` to `high` is packed
highest first, one diagonal to a row, and a band of one diagonal is packed as a vector.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops.facts import Fact
from framewalk.ops.linalg.matrices import split_matrix
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import concat, merge, merge_dim, with_min_rank, with_rank

_MAIN = np.zeros((), np.int32)
_UNSET = np.full((), -1, np.int32)
_MAIN_FACT, _UNSET_FACT = Fact.of(_MAIN), Fact.of(_UNSET)
_SOME_SCALAR = Fact(())


class Band(NamedTuple):
    """A range of a matrix's diagonals."""

    low: int
    high: int

    @classmethod
    def of(cls, k: Array) -> "Band":
        if k.ndim > 1 or k.size not in (1, 2) or k.flat[0] > k.flat[-1]:
            raise ShapeError(f"k must be one diagonal, or the lowest and the highest, but is {k}.")
        return cls(int(k.flat[0]), int(k.flat[-1]))

    @property
    def stacked(self) -> tuple[int, ...]:
        """The axis that lists the diagonals, if there is one."""
        return (self.high - self.low + 1,) if self.high > self.low else ()

    def longest(self, rows: int, columns: int) -> int:
        return min(rows + min(self.high, 0), columns - max(self.low, 0))

    def packed_dims(self, rows: Dim, columns: Dim) -> tuple[Dim, ...]:
        if not (isinstance(rows, int) and isinstance(columns, int)):
            return (*self.stacked, rows if rows == columns and self.low <= 0 <= self.high else None)
        for diagonal in self:
            if diagonal != 0 and not -rows < diagonal < columns:
                raise ShapeError(
                    f"A matrix of shape [{rows},{columns}] has no diagonal {diagonal}."
                )
        return (*self.stacked, self.longest(rows, columns))

    def matrix_dims(self, length: int, rows: int, columns: int) -> tuple[int, int]:
        """The shape of the matrix to unpack into. A size of -1 is worked out."""
        least = length - min(self.high, 0), length + max(self.low, 0)
        if rows == columns == -1:
            return max(least), max(least)
        dims = least[0] if rows == -1 else rows, least[1] if columns == -1 else columns
        if self.longest(*dims) != length:
            raise ShapeError(
                f"Diagonals {self.low} to {self.high}, the longest of length {length}, "
                f"do not fit a matrix of shape {format_shape(dims)}."
            )
        return dims

    def places(self, rows: int, columns: int, align: str) -> Iterator[tuple[Array, Array, Array]]:
        """For each diagonal: its rows and columns, and its positions in the flattened packing."""
        longest = self.longest(rows, columns)
        above, below = align.split("_")
        for index, diagonal in enumerate(range(self.high, self.low - 1, -1)):
            steps = np.arange(Band(diagonal, diagonal).longest(rows, columns))
            padding = longest - len(steps) if (above if diagonal > 0 else below) == "RIGHT" else 0
            start = index * longest + padding
            yield steps + max(-diagonal, 0), steps + max(diagonal, 0), steps + start


def _unpack_into(matrices: Array, packed: Array, band: Band, align: str) -> Array:
    if packed.size:
        flat = packed.reshape(*matrices.shape[:-2], -1)
        for rows, columns, positions in band.places(matrices.shape[-2], matrices.shape[-1], align):
            matrices[..., rows, columns] = flat[..., positions]
    return matrices


def _zero_like(x: Array) -> Array:
    return dtypes.zeros((), dtypes.name_of(x.dtype))


def matrix_diag_type(
    packed: Fact,
    k: Fact = _MAIN_FACT,
    rows: Fact = _UNSET_FACT,
    columns: Fact = _UNSET_FACT,
    padding: Fact = _SOME_SCALAR,
) -> Shape:
    for scalar in (rows, columns, padding):
        with_rank(scalar.shape, 0, "Each of num_rows, num_cols and padding_value")
    if k.value is None or packed.shape is None:
        return None
    band = Band.of(k.value)
    with_min_rank(packed.shape, len(band.stacked) + 1, "The diagonals")
    batch, length = packed.shape[: -len(band.stacked) - 1], packed.shape[-1]
    if band.stacked:
        merge_dim(packed.shape[-2], band.stacked[0], "The numbers of diagonals given and named")
    height, width = rows.as_int(), columns.as_int()
    if isinstance(length, int) and height is not None and width is not None:
        return (*batch, *band.matrix_dims(length, height, width))
    if height == width == -1 and band.low <= 0 <= band.high:
        return (*batch, length, length)
    return (*batch, *[None if size is None or size < 0 else size for size in (height, width)])


@op("MatrixDiag MatrixDiagV2 MatrixDiagV3", Category.LINALG, rule=matrix_diag_type)
def matrix_diag(
    packed: Array,
    k: Array = _MAIN,
    rows: Array = _UNSET,
    columns: Array = _UNSET,
    padding: Array | None = None,
    *,
    align: str = "LEFT_LEFT",
) -> Array:
    band = Band.of(k)
    dims = band.matrix_dims(packed.shape[-1], int(rows), int(columns))
    shape = packed.shape[: -len(band.stacked) - 1] + dims
    matrices = np.full(shape, _zero_like(packed) if padding is None else padding, packed.dtype)
    return _unpack_into(matrices, packed, band, align)


def matrix_diag_part_type(x: Fact, k: Fact = _MAIN_FACT, padding: Fact = _SOME_SCALAR) -> Shape:
    with_rank(padding.shape, 0, "The padding value")
    batch, rows, columns = split_matrix(x)
    return None if k.value is None else concat(batch, Band.of(k.value).packed_dims(rows, columns))


@op("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", Category.LINALG, rule=matrix_diag_part_type)
def matrix_diag_part(
    x: Array, k: Array = _MAIN, padding: Array | None = None, *, align: str = "LEFT_LEFT"
) -> Array:
    band = Band.of(k)
    *batch, height, width = x.shape
    dims = (*band.stacked, band.longest(height, width))
    flat = np.full(
        (*batch, math.prod(dims)), _zero_like(x) if padding is None else padding, x.dtype
    )
    if flat.size:
        for rows, columns, positions in band.places(height, width, align):
            flat[..., positions] = x[..., rows, columns]
    return flat.reshape((*batch, *dims))


def matrix_set_diag_type(x: Fact, packed: Fact, k: Fact = _MAIN_FACT) -> Shape:
    what = "The shapes of the old and the new diagonals"
    shape = merge(matrix_diag_part_type(x, k), with_min_rank(packed.shape, 1), what)
    if shape is None or k.value is None:
        return x.shape
    return (*shape[: -len(Band.of(k.value).stacked) - 1], x.dim(-2), x.dim(-1))


@op("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", Category.LINALG, rule=matrix_set_diag_type)
def matrix_set_diag(
    x: Array, packed: Array, k: Array = _MAIN, *, align: str = "LEFT_LEFT"
) -> Array:
    return _unpack_into(x.copy(), packed, Band.of(k), align)


def band_part_type(x: Fact, below: Fact, above: Fact) -> Shape:
    for count in (below, above):
        with_rank(count.shape, 0, "Each of num_lower and num_upper")
    return with_min_rank(x.shape, 2)


@op("MatrixBandPart", Category.LINALG, rule=band_part_type)
def band_part(x: Array, below: Array, above: Array) -> Array:
    """A negative count keeps the whole triangle."""
    rows, columns = x.shape[-2:]
    if below > rows or above > columns:
        raise OpError(
            f"A matrix of shape [{rows},{columns}] does not have {below} diagonals below "
            f"the main one and {above} above."
        )
    if x.size == 0:
        return x
    kept = np.tri(rows, columns, columns if above < 0 else int(above), bool)
    if below >= 0:
        kept &= ~np.tri(rows, columns, -int(below) - 1, bool)
    return np.where(kept, x, _zero_like(x))


def diag_type(diagonal: Fact) -> Shape:
    return concat(with_min_rank(diagonal.shape, 1), diagonal.shape)


@op("Diag", Category.LINALG, rule=diag_type)
def diag(diagonal: Array) -> Array:
    return np.diagflat(diagonal).reshape(diagonal.shape * 2)


def diag_part_type(x: Fact) -> Shape:
    shape = with_min_rank(x.shape, 2)
    if shape is None:
        return None
    half = len(shape) // 2
    return merge(shape[:half], shape[half:], "The two halves of the input's shape")


@op("DiagPart", Category.LINALG, rule=diag_part_type)
def diag_part(x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    return x.reshape(math.prod(half), math.prod(half)).diagonal().reshape(half)
