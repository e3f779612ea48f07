"""Colour spaces, adjustments of colour, and boxes drawn on images."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
_BOX_COLOURS = (
    (1, 1, 0, 1),
    (0, 0, 1, 1),
    (1, 0, 0, 1),
    (0, 1, 0, 1),
    (0.5, 0, 0.5, 1),
    (0.5, 0.5, 0, 1),
    (0.5, 0, 0, 1),
    (0, 0, 0.5, 1),
    (0, 1, 1, 1),
    (1, 0, 1, 1),
)


def _hue_and_range(rgb: Array) -> tuple[Array, Array, Array]:
    """The hue in turns, the brightest channel, and how far the darkest is below it."""
    red, green, blue = np.moveaxis(widen(rgb), -1, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    sixths = np.select(
        [~(chroma > 0), red == value, green == value],
        [np.zeros_like(value), (green - blue) / chroma, (blue - red) / chroma + 2],
        (red - green) / chroma + 4,
    )
    return sixths / 6 + (sixths < 0), value, chroma


def _saturation(value: Array, chroma: Array) -> Array:
    return np.where(value > 0, chroma / value, 0)


def _to_rgb(hue: Array, value: Array, chroma: Array) -> Array:
    sixths = hue * 6
    ramps = np.stack([abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)], -1)
    return value[..., None] - chroma[..., None] * (1 - ramps.clip(0, 1))


def _colour_type(images: Fact) -> Shape:
    shape = shapes.with_min_rank(images.shape, 1)
    shapes.merge_dim(images.dim(-1), 3, "The channels given and those needed")
    return None if shape is None else (*shape[:-1], 3)


@op("RGBToHSV", Category.IMAGE, rule=_colour_type)
def rgb_to_hsv(images: Array) -> Array:
    hue, value, chroma = _hue_and_range(images)
    return np.stack([hue, _saturation(value, chroma), value], -1)


@op("HSVToRGB", Category.IMAGE, rule=_colour_type)
def hsv_to_rgb(images: Array) -> Array:
    hue, saturation, value = np.moveaxis(widen(images), -1, 0)
    return _to_rgb(hue, value, value * saturation)


def _contrast_type(images: Fact, amount: Fact) -> Shape:
    shapes.with_rank(amount.shape, 0, "The amount of the adjustment")
    return shapes.with_min_rank(images.shape, 3)


def _adjustment_type(images: Fact, amount: Fact) -> Shape:
    return _colour_type(Fact(_contrast_type(images, amount)))


@op("AdjustContrastv2", Category.IMAGE, rule=_contrast_type)
def adjust_contrast(images: Array, factor: Array) -> Array:
    sums = images.sum((-3, -2), np.float64, keepdims=True)
    mean = (sums / (images.shape[-3] * images.shape[-2])).astype(np.float32)
    return (images - mean) * factor + mean


@op("AdjustHue", Category.IMAGE, rule=_adjustment_type)
def adjust_hue(images: Array, delta: Array) -> Array:
    hue, value, chroma = _hue_and_range(images)
    return _to_rgb((hue + delta) % 1, value, chroma)


@op("AdjustSaturation", Category.IMAGE, rule=_adjustment_type)
def adjust_saturation(images: Array, scale: Array) -> Array:
    hue, value, chroma = _hue_and_range(images)
    return _to_rgb(hue, value, value * (_saturation(value, chroma) * scale).clip(0, 1))


def _drawing_type(images: Fact, boxes: Fact, colours: Fact | None = None) -> Shape:
    batch, height, width, channels = shapes.with_rank(images.shape, 4, "The batch of images")
    count, _, columns = shapes.with_rank(boxes.shape, 3, "The tensor of boxes")
    shapes.merge_dim(columns, 4, "The columns given and those needed")
    if isinstance(batch, int) and isinstance(count, int) and count < batch:
        raise ShapeError(f"There are {batch} images, but boxes for only {count}.")
    if isinstance(channels, int) and channels not in (1, 3, 4):
        raise ShapeError(f"The images must have 1, 3 or 4 channels, but have {channels}.")
    if colours is not None:
        _, depth = shapes.with_rank(colours.shape, 2, "The tensor of colours")
        if isinstance(depth, int) and isinstance(channels, int) and depth < channels:
            raise ShapeError(f"The colours have {depth} channels, but the images have {channels}.")
    return batch, height, width, channels


def _outline(image: Array, box: Array, colour: Array) -> None:
    height, width = image.shape[:2]
    last = np.array([height - 1, width - 1] * 2, np.float32)
    top, left, bottom, right = (box * last).astype(np.int64).tolist()
    if top > bottom or left > right or bottom < 0 or right < 0:
        return
    rows, columns = slice(max(top, 0), bottom + 1), slice(max(left, 0), right + 1)
    image[[row for row in (top, bottom) if 0 <= row < height], columns] = colour
    image[rows, [column for column in (left, right) if 0 <= column < width]] = colour


@op("DrawBoundingBoxes DrawBoundingBoxesV2", Category.IMAGE, rule=_drawing_type)
def draw_boxes(images: Array, boxes: Array, colours: Array | None = None) -> Array:
    channels = images.shape[3]
    if colours is None or not colours.size:
        colours = np.ones((1, 1)) if channels == 1 else np.array(_BOX_COLOURS)
    canvas = images.copy()
    for image, its_boxes in zip(canvas, boxes, strict=False):
        for number, box in enumerate(its_boxes):
            _outline(image, box, colours[number % len(colours), :channels])
    return canvas
