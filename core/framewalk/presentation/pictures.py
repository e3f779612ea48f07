"""Tensors arranged as pictures."""

import math
from typing import NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.elements import Viewed
from framewalk.presentation.slicing import thinned
from framewalk.presentation.statistics import finite_range

MAX_TILES = 1024
_MOSAIC_SIDE = 700


def colour_range(numbers: Array) -> tuple[float, float]:
    """The usual scale of pixels that holds them all, or else their own range."""
    low, high = finite_range(numbers)
    for bottom, top in ((0, 1), (-1, 1), (0, 255)):
        if bottom <= low and high <= top and high - low > (top - bottom) / 8:
            return bottom, top
    return low, high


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
