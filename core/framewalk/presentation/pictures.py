"""Tensors arranged as pictures and plots."""

import math
from typing import NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.elements import Viewed
from framewalk.presentation.statistics import sample
from framewalk.presentation.text import number_text

_BINS = 60
_PIXEL_SCALES = ((0, 1), (-1, 1), (0, 255))
MAX_TILES = 1024
_MOSAIC_SIDE = 700


def finite_range(numbers: Array) -> tuple[float, float]:
    """Never empty, and never too wide to subtract, so that it can be divided by."""
    finite = numbers[np.isfinite(numbers)].clip(-1e300, 1e300)
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    margin = max(abs(low) * 1e-9, 1e-300)
    if high - low < margin:
        margin = max(abs(low) / 2, 0.5)
        return low - margin, high + margin
    return low, high


def histogram(viewed: Viewed) -> tuple[Array, Array]:
    """Counts and bin edges, of a `sample`. Few whole numbers get a bin each."""
    numbers = sample(viewed).numbers()
    finite = numbers[np.isfinite(numbers)].clip(-1e300, 1e300)
    low, high = finite_range(finite)
    is_whole = finite.size and np.abs(finite).max() < 2**50 and (finite == finite.round()).all()
    if is_whole and np.ptp(finite) <= _BINS:
        return np.histogram(finite, np.arange(finite.min() - 0.5, finite.max() + 1))
    return np.histogram(finite, _BINS, (low, high))


def colour_range(numbers: Array) -> tuple[float, float]:
    """The usual scale of pixels that holds them all, or else their own range."""
    low, high = finite_range(numbers)
    for bottom, top in _PIXEL_SCALES:
        if bottom <= low and high <= top and high - low > (top - bottom) / 8:
            return bottom, top
    return low, high


def scale_text(low: float, high: float) -> str:
    """Says what a `colour_range` does to a picture."""
    ends = f"black is {number_text(low, 4)}, white is {number_text(high, 4)}"
    return ends if (low, high) in _PIXEL_SCALES else f"Contrast stretched: {ends}"


def rgb(numbers: Array, low: float, high: float) -> Array:
    """Rows, columns and channels to bytes of red, green and blue."""
    shades = np.nan_to_num((numbers[..., :3].clip(low, high) - low) / (high - low))
    colours = np.zeros((*numbers.shape[:2], 3), np.uint8)
    colours[..., : 3 if shades.shape[2] == 1 else shades.shape[2]] = (shades * 255).round()
    return colours


class Mosaic(NamedTuple):
    """The channels of a tensor side by side, with a gutter between them."""

    numbers: Array
    is_gutter: Array
    rows: range  # those of the tensor that each tile shows
    columns: range
    channels: int
    across: int

    def place_at(self, y: int, x: int) -> tuple[int, int, int] | None:
        """The row, column and channel under a pixel."""
        height, width = self.numbers.shape
        if not (0 <= y < height and 0 <= x < width) or self.is_gutter[y, x]:
            return None
        (down, row), (along, column) = (
            divmod(y, len(self.rows) + 1),
            divmod(x, len(self.columns) + 1),
        )
        return self.rows[row], self.columns[column], down * self.across + along


def mosaic(cube: Viewed, aspect: float) -> Mosaic:
    """`cube` has rows, columns and channels. `aspect` is the width over the height to fill."""
    channels = min(cube.shape[2], MAX_TILES)
    side = max(_MOSAIC_SIDE // math.isqrt(channels), 1)
    tiles, (rows, columns) = thinned(cube[..., :channels], tuple(map(range, cube.shape[:2])), side)
    height, width = len(rows) + 1, len(columns) + 1
    down = min(max(round(math.sqrt(channels * width / height / aspect)), 1), channels)
    across = math.ceil(channels / down)
    down = math.ceil(channels / across)

    def arranged(content: Array | bool, gutter: float | bool) -> Array:
        padded = np.full((height, width, down * across), gutter)
        padded[:-1, :-1, :channels] = content
        grid = padded.reshape(height, width, down, across).transpose(2, 0, 3, 1)
        return grid.reshape(down * height, across * width)[:-1, :-1]

    numbers, is_gutter = arranged(tiles.numbers(), math.nan), arranged(False, True)
    return Mosaic(numbers, is_gutter, rows, columns, channels, across)


def thinned(
    viewed: Viewed, window: tuple[range, ...], most: int
) -> tuple[Viewed, tuple[range, ...]]:
    """At most `most` places along each leading axis, within a window. Also says which."""
    kept = []
    for wanted, size in zip(window, viewed.shape, strict=False):
        start = min(max(wanted.start, 0), size - 1)
        stop = max(min(wanted.stop, size), start + 1)
        kept.append(range(start, stop, math.ceil((stop - start) / most)))
    return viewed[tuple(slice(r.start, r.stop, r.step) for r in kept)], tuple(kept)
