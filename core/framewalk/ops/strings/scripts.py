"""The writing system of each code point, as ICU numbers them."""

from functools import cache
from importlib.resources import files

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape


@cache
def _runs() -> Array:
    """The first code point of each run, and its script. The last run is of invalid ones."""
    with (files("framewalk_resources") / "scripts.npy").open("rb") as file:
        return np.load(file)


@op("UnicodeScript", Category.STRING, rule=same_shape)
def script(code_points: Array) -> Array:
    starts, scripts = _runs()
    return scripts[np.searchsorted(starts, code_points, side="right") - 1]
