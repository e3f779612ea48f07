"""ScaleAndTranslate, behind tf.image.resize with antialiasing or a Lanczos or Gaussian filter."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops.facts import Fact
from framewalk.ops.images import resizing
from framewalk.ops.images.resizing import Method, Scaling, Taps
from framewalk.ops.registry import Category, op

_NEGLIGIBLE_WEIGHT = 1000 * np.finfo(np.float32).tiny


def _lanczos(radius: int) -> tuple[float, Callable[[Array], Array]]:
    return radius, lambda x: np.sinc(x) * np.sinc(x / radius)


def _cubic(near: list[float], far: list[float]) -> tuple[float, Callable[[Array], Array]]:
    return 2, lambda x: np.where(x < 1, np.polyval(near, x), np.polyval(far, x))


# Each filter's radius, and its weight at a distance within that.
_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x)),
    "box": (1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": (1, lambda x: 1 - x),
    "keyscubic": _cubic([1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2]),
    "mitchellcubic": _cubic([7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9]),
}


def _taps(kind: str, antialias: bool, scale: Array, shift: Array, scaling: Scaling) -> Taps:
    radius, weigh = _FILTERS[kind]
    step = 1 / scale
    stretch = np.maximum(step, 1) if antialias else np.float32(1)
    centres = (np.arange(scaling.new, dtype=np.float32) + 0.5) * step - step * shift
    first = scaling.inside(np.ceil(centres - radius * stretch - 0.5))
    last = scaling.inside(np.floor(centres + radius * stretch - 0.5))
    count = int((last - first).max()) + 1
    check_tensor_size((count, scaling.new), 8)
    pixels = first + np.arange(count)[:, None]
    distance = np.abs((pixels.astype(np.float32) + 0.5 - centres) * (1 / stretch))
    is_read = (pixels <= last) & (distance < radius) & (centres >= 0) & (centres <= scaling.old)
    weights = np.where(is_read, weigh(distance), 0)
    total = weights.sum(0)
    weights = np.where(np.abs(total) < _NEGLIGIBLE_WEIGHT, 0, weights / total)
    return np.minimum(pixels, last), weights.astype(np.float32)


def _passes(
    old: tuple[int, ...], new: tuple[int, ...], scale: Array, shift: Array, kind: str, smooth: bool
) -> Iterator[tuple[Method, dict[int, Scaling]]]:
    """One for the height and one for the width."""
    if kind.lower() not in _FILTERS:
        raise OpError(f"kernel_type is {kind}, but must be one of {', '.join(_FILTERS)}.")
    if scale.shape != (2,) or shift.shape != (2,) or not all(0 < s < math.inf for s in scale):
        raise OpError("It needs two positive scales and two translations: height, then width.")
    for axis in (0, 1):
        method = partial(_taps, kind.lower(), smooth, scale[axis], shift[axis])
        yield method, {axis + 1: Scaling(old[axis], new[axis], False, True)}


def _scaled_type(images: Fact, size: Fact, *_: Fact) -> Shape:
    return resizing.resize_type(images, size)


@op("ScaleAndTranslate", Category.IMAGE, rule=_scaled_type)
def scale_and_translate(
    images: Array, size: Array, scale: Array, shift: Array, *, kernel_type: str, antialias: bool
) -> Array:
    for one in _passes(images.shape[1:], tuple(size), scale, shift, kernel_type, antialias):
        images = resizing.resample(images, *one)
    return images


@op("ScaleAndTranslateGrad", Category.IMAGE, rule=resizing.gradient_type)
def scale_gradient(
    gradient: Array, images: Array, scale: Array, shift: Array, *, kernel_type: str, antialias: bool
) -> Array:
    for one in _passes(images.shape[1:], gradient.shape[1:], scale, shift, kernel_type, antialias):
        gradient = resizing.spread(gradient, *one)
    return gradient
