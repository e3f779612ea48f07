"""Cuts one window out of each image, and fills what overhangs with zeros or noise."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def glimpse_type(images: Fact, size: Fact, offsets: Fact) -> Shape:
    batch, _, _, channels = shapes.with_rank(images.shape, 4, "The images")
    shapes.merge(size.shape, (2,), "The shape of the size and [2]")
    placed = shapes.merge(offsets.shape, (batch, 2), "The shape of the offsets and [batch, 2]")
    return shapes.concat(placed and placed[:1], size.as_shape() or (None, None), (channels,))


def _noise(kind: str, image: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    if kind == "zero" or not image.size:
        return np.zeros(shape)
    if kind == "uniform":
        return image.min() + rng.random(shape) * np.ptp(image)
    drawn = image.mean((0, 1)) + rng.standard_normal(shape) * image.std((0, 1))
    return drawn.clip(image.min((0, 1)), image.max((0, 1)))


@op("ExtractGlimpse ExtractGlimpseV2", Category.IMAGE, rule=glimpse_type)
def glimpse(
    images: Array,
    size: Array,
    offsets: Array,
    *,
    op: str,
    centered: bool,
    normalized: bool,
    uniform_noise: bool,
    noise: str,
    context: RunContext,
) -> Array:
    noise = noise or ("uniform" if uniform_noise else "gaussian")
    if noise not in (allowed := ["uniform"] + ["gaussian", "zero"] * (not uniform_noise)):
        raise OpError(f"With uniform_noise={uniform_noise}, noise must be one of {allowed}.")
    extent, is_old = np.array(images.shape[1:3], np.float32), op == "ExtractGlimpse"
    corners = offsets * extent if normalized else offsets
    if centered:
        corners = (corners / 2 if is_old or normalized else corners) + extent / 2
    if is_old or (centered and normalized):
        corners = corners - size.astype(np.float32) / 2
    result = np.empty((len(images), *size, images.shape[3]), images.dtype)
    rng = context.random()
    for image, window, corner in zip(images, result, np.trunc(corners), strict=True):
        rows, columns = (corner[axis] + np.arange(size[axis]) for axis in (0, 1))
        down, across = (rows >= 0) & (rows < extent[0]), (columns >= 0) & (columns < extent[1])
        window[:] = _noise(noise, image, window.shape, rng)
        window[np.ix_(down, across)] = image[rows[down].astype(int)][:, columns[across].astype(int)]
    return result
