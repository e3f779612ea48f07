"""Resizing, one axis at a time. Coordinates are float32, since rounding picks the pixel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op

_CUBIC_STEPS = 1024  # TensorFlow looks its cubic weights up in a table with this many steps


class Scaling(NamedTuple):
    """How one axis is resized."""

    old: int
    new: int
    align_corners: bool
    half_pixel: bool

    @property
    def ratio(self) -> np.float32:
        ends = int(self.align_corners and self.new > 1)
        return np.float32(self.old - ends) / np.float32(self.new - ends)

    def sources(self) -> Array:
        """Where each new pixel lies among the old ones."""
        pixels = np.arange(self.new, dtype=np.float32)
        return (pixels + 0.5) * self.ratio - 0.5 if self.half_pixel else pixels * self.ratio

    def inside(self, pixels: Array) -> Array:
        return pixels.astype(np.intp).clip(0, self.old - 1)


# The old pixels that each new one reads, and their weights. Both have shape [taps, new].
Taps = tuple[Array, Array]
Method = Callable[[Scaling], Taps]


def round_half_away(x: Array) -> Array:
    return np.trunc(x.astype(np.float64) + np.copysign(0.5, x))


def _nearest(scaling: Scaling) -> Taps:
    pixels = np.arange(scaling.new, dtype=np.float32)
    sources = (pixels + 0.5 * scaling.half_pixel) * scaling.ratio
    nearest = round_half_away(sources) if scaling.align_corners else np.floor(sources)
    return scaling.inside(nearest)[None], np.ones((1, scaling.new), np.float32)


def _linear(scaling: Scaling) -> Taps:
    sources = scaling.sources()
    below = np.floor(sources)
    beyond = sources - below
    return scaling.inside(np.stack([below, np.ceil(sources)])), np.stack([1 - beyond, beyond])


def _cubic(scaling: Scaling) -> Taps:
    sources = scaling.sources()
    below = np.floor(sources)
    offsets = np.arange(-1, 3, dtype=np.float32)[:, None]
    distance = np.abs(np.rint((sources - below) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    a = -0.5 if scaling.half_pixel else -0.75
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    weights = np.where(distance <= 1, near, far)
    pixels = scaling.inside(below + offsets)
    if scaling.half_pixel:  # pixels beyond the edge are left out, not repeated
        weights *= pixels == below + offsets
        weights /= weights.sum(0)
    return pixels, weights


def _area(scaling: Scaling) -> Taps:
    edges = np.arange(scaling.new + 1, dtype=np.float32) * scaling.ratio
    first, last = np.floor(edges[:-1]), np.ceil(edges[1:]) - 1
    pixels = first + np.arange(max(int((last - first).max()), 0) + 1, dtype=np.float32)[:, None]
    covered = np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1])
    return scaling.inside(pixels), np.maximum(covered, 0) / scaling.ratio


def _scalings(
    old: tuple[int, ...], new: Array | tuple[int, ...], align_corners: bool, half_pixel: bool
) -> dict[int, Scaling]:
    """By axis, the width first."""
    if align_corners and half_pixel:
        raise OpError("align_corners and half_pixel_centers cannot both be true.")
    return {
        axis: Scaling(old[axis], int(new[axis - 1]), align_corners, half_pixel) for axis in (2, 1)
    }


def _along(weights: Array, axis: int) -> Array:
    return weights.reshape(-1, *[1] * (3 - axis))


def _take(images: Array, pixels: Array, axis: int) -> Array:
    check_tensor_size((*images.shape[:axis], len(pixels), *images.shape[axis + 1 :]), 4)
    return images.take(pixels, axis)


def resample(
    images: Array, method: Method, scalings: dict[int, Scaling], skip_unweighted: bool = False
) -> Array:
    """A pixel whose weight is zero still spreads its NaN or infinity, unless it is skipped."""

    def term(images: Array, axis: int, pixels: Array, weights: Array) -> Array:
        taken = _take(images, pixels, axis).astype(np.float32, copy=False)
        if skip_unweighted:
            taken.swapaxes(0, axis)[weights == 0] = 0
        return taken * _along(weights, axis)

    for axis, scaling in scalings.items():
        terms = (term(images, axis, *tap) for tap in zip(*method(scaling), strict=True))
        images = sum(terms, next(terms))
    return images


def spread(gradient: Array, method: Method, scalings: dict[int, Scaling]) -> Array:
    """The transpose of `resample`."""
    for axis, scaling in scalings.items():
        shape = (*gradient.shape[:axis], scaling.old, *gradient.shape[axis + 1 :])
        check_tensor_size(shape, gradient.itemsize)
        result = np.zeros(shape, gradient.dtype)
        if result.size and gradient.size:
            for pixels, weights in zip(*method(scaling), strict=True):
                shares = gradient * _along(weights, axis).astype(gradient.dtype)
                np.add.at(result.swapaxes(0, axis), pixels, shares.swapaxes(0, axis))
        gradient = result
    return gradient


def image_dims(images: Fact) -> tuple[Dim, ...]:
    dims = shapes.with_rank(images.shape, 4, "The batch of images")
    if 0 in dims[1:3]:
        raise ShapeError(f"The images have no pixels: their shape is {format_shape(dims)}.")
    return dims


def height_and_width(size: Fact) -> tuple[Dim, ...]:
    shapes.merge(size.shape, (2,), "The shapes of the size and of [height, width]")
    dims = size.as_dims() or (None, None)
    if any(isinstance(dim, int) and dim <= 0 for dim in dims):
        raise ShapeError(f"The new size must be positive, but is {format_shape(dims)}.")
    return dims


def resize_type(images: Fact, size: Fact) -> Shape:
    batch, _, _, channels = image_dims(images)
    return (batch, *height_and_width(size), channels)


@op("ResizeNearestNeighbor", Category.IMAGE, rule=resize_type)
def resize_nearest(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    for axis, scaling in _scalings(images.shape, size, align_corners, half_pixel_centers).items():
        images = _take(images, _nearest(scaling)[0][0], axis)
    return images


@op("ResizeBilinear", Category.IMAGE, rule=resize_type)
def resize_linear(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    scalings = _scalings(images.shape, size, align_corners, half_pixel_centers)
    if images.shape[1:3] == tuple(size):
        return images.astype(np.float32, copy=False)
    # Stepping from one pixel towards the next keeps a flat area exact, where weights would not.
    for axis, scaling in scalings.items():
        pixels, weights = _linear(scaling)
        start, step = (_take(images, tap, axis).astype(np.float32, copy=False) for tap in pixels)
        step -= start
        step *= _along(weights[1], axis)
        images = np.add(start, step, out=step)
    return images


@op("ResizeBicubic", Category.IMAGE, rule=resize_type)
def resize_cubic(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    scalings = _scalings(images.shape, size, align_corners, half_pixel_centers)
    return resample(images, _cubic, scalings)


@op("ResizeArea", Category.IMAGE, rule=resize_type)
def resize_area(images: Array, size: Array, *, align_corners: bool) -> Array:
    scalings = _scalings(images.shape, size, align_corners, False)
    return resample(images, _area, scalings, skip_unweighted=True)


@op("ResizeNearestNeighborGrad", Category.IMAGE, rule=resize_type)
def nearest_gradient(
    gradient: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    old = (len(gradient), *size.tolist())
    scalings = _scalings(old, gradient.shape[1:3], align_corners, half_pixel_centers)
    return spread(widen(gradient), _nearest, scalings)


def gradient_type(gradient: Fact, images: Fact, *_: Fact) -> Shape:
    batch, channels = shapes.with_rank(gradient.shape, 4, "The gradient")[::3]
    what = "The batch and channels of the images and the gradient"
    return shapes.merge(images.shape, (batch, None, None, channels), what)


@op("ResizeBilinearGrad ResizeBicubicGrad", Category.IMAGE, rule=gradient_type)
def resize_gradient(
    gradient: Array, images: Array, *, op: str, align_corners: bool, half_pixel_centers: bool
) -> Array:
    scalings = _scalings(images.shape, gradient.shape[1:3], align_corners, half_pixel_centers)
    return spread(gradient, _linear if op == "ResizeBilinearGrad" else _cubic, scalings)
