"""Ops that read an image at computed coordinates: crops of boxes, and projective transforms."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.images.resizing import height_and_width, image_dims, round_half_away
from framewalk.ops.registry import Category, op


def _crop_type(images: Fact, boxes: Fact, owners: Fact, size: Fact) -> Shape:
    channels = image_dims(images)[3]
    if boxes.size == 0 and owners.size == 0:  # TensorFlow then asks nothing of their shapes
        return (0, *height_and_width(size), channels)
    count, columns = shapes.with_rank(boxes.shape, 2, "The tensor of boxes")
    (indexed,) = shapes.with_rank(owners.shape, 1, "The tensor of box indices")
    shapes.merge_dim(columns, 4, "The columns of the boxes and the corners' 4 coordinates")
    count = shapes.merge_dim(count, indexed, "The numbers of boxes and of box indices")
    return (count, *height_and_width(size), channels)


def _crop_coordinates(start: Array, end: Array, extent: int, count: int) -> tuple[Array, Array]:
    """Where each box's pixels lie along one axis, and which are inside; the rest are set to 0."""
    if count == 1:
        places = (0.5 * (start + end) * (extent - 1))[:, None]
    else:
        step = (end - start) * (extent - 1) / (count - 1)
        places = (start * (extent - 1))[:, None] + np.arange(count, dtype=np.float32) * step[
            :, None
        ]
    inside = (places >= 0) & (places <= extent - 1)
    return np.where(inside, places, 0), inside


def _crop_grid(
    shape: Sequence[int], boxes: Array, owners: Array, size: Sequence[int]
) -> tuple[Array, Array, Array]:
    """The row and column that each pixel of each crop reads, and whether that is in the image."""
    outside = owners[(owners < 0) | (owners >= shape[0])]
    if outside.size:
        raise OpError(f"Box index {outside[0]} is outside the batch of {shape[0]} images.")
    if not np.isfinite(boxes).all():
        raise OpError("A box has a coordinate that is NaN or infinite.")
    top, left, bottom, right = boxes.reshape(-1, 4).T
    ys, rows_inside = _crop_coordinates(top, bottom, shape[1], size[0])
    xs, columns_inside = _crop_coordinates(left, right, shape[2], size[1])
    return ys[:, :, None], xs[:, None, :], rows_inside[:, :, None] & columns_inside[:, None, :]


def _neighbours(places: Array) -> list[tuple[Array, Array]]:
    """The pixel before each place and the one after, with their shares of it."""
    beyond = places - np.floor(places)
    return [
        (np.floor(places).astype(np.intp), 1 - beyond),
        (np.ceil(places).astype(np.intp), beyond),
    ]


def _lerp(start: Array, end: Array, place: Array) -> Array:
    return start + (end - start) * (place - np.floor(place))[..., None]


@op("CropAndResize", Category.IMAGE, rule=_crop_type)
def crop_and_resize(
    images: Array,
    boxes: Array,
    owners: Array,
    size: Array,
    *,
    method: str,
    extrapolation_value: float,
) -> Array:
    ys, xs, inside = _crop_grid(images.shape, boxes, owners, size.tolist())
    _, height, width, channels = images.shape
    pixels = images.reshape(len(images) * height * width, channels)
    first_rows = owners.reshape(-1, 1, 1).astype(np.intp) * height

    def read(y: Array, x: Array) -> Array:
        flat = (first_rows + y.astype(np.intp)) * width + x.astype(np.intp)
        return pixels.take(flat, 0).astype(np.float32, copy=False)

    def read_row(y: Array) -> Array:
        return _lerp(read(y, np.floor(xs)), read(y, np.ceil(xs)), xs)

    if method == "nearest":
        crops = read(round_half_away(ys), round_half_away(xs))
    else:
        crops = _lerp(read_row(np.floor(ys)), read_row(np.ceil(ys)), ys)
    crops[~inside] = extrapolation_value
    return crops


def _image_gradient_type(gradient: Fact, boxes: Fact, owners: Fact, shape: Fact) -> Shape:
    images = shapes.with_rank(shape.as_shape(), 4, "The batch of images")
    crops = _crop_type(Fact(images), boxes, owners, Fact())
    shapes.merge(gradient.shape, crops, "The shapes of the gradient and the crops")
    return images


@op("CropAndResizeGradImage", Category.IMAGE, rule=_image_gradient_type)
def image_gradient(
    gradient: Array, boxes: Array, owners: Array, shape: Array, *, method: str
) -> Array:
    ys, xs, inside = _crop_grid(shape.tolist(), boxes, owners, gradient.shape[1:3])
    if method == "nearest":
        ys, xs = round_half_away(ys), round_half_away(xs)
    gradient = np.where(inside[..., None], gradient, 0)
    result = np.zeros(shape, np.float32)
    for (y, y_share), (x, x_share) in product(_neighbours(ys), _neighbours(xs)):
        shares = gradient * (y_share * x_share)[..., None]
        np.add.at(result, (owners.reshape(-1, 1, 1), y, x), shares)
    return result


def _box_gradient_type(gradient: Fact, images: Fact, boxes: Fact, owners: Fact) -> Shape:
    crops = _crop_type(images, boxes, owners, Fact())
    shapes.merge(gradient.shape, crops, "The shapes of the gradient and the crops")
    return crops and (crops[0], 4)


@op("CropAndResizeGradBoxes", Category.IMAGE, rule=_box_gradient_type)
def box_gradient(gradient: Array, images: Array, boxes: Array, owners: Array) -> Array:
    ys, xs, inside = _crop_grid(images.shape, boxes, owners, gradient.shape[1:3])
    slopes = np.zeros((2, *inside.shape), np.float32)  # of the loss, down and across
    for (down, (y, y_share)), (across, (x, x_share)) in product(
        zip((-1, 1), _neighbours(ys), strict=True), zip((-1, 1), _neighbours(xs), strict=True)
    ):
        pull = np.where(inside, (gradient * images[owners.reshape(-1, 1, 1), y, x]).sum(-1), 0)
        slopes += [pull * down * x_share, pull * across * y_share]
    starts, ends = [], []
    for axis, slope in enumerate((slopes[0].sum(2), slopes[1].sum(1)), 1):
        count, extent = gradient.shape[axis], images.shape[axis] - 1
        along = np.linspace(0, 1, count) if count > 1 else np.full(count, 0.5)
        starts.append(slope @ (1 - along) * extent)
        ends.append(slope @ along * extent)
    return np.stack([*starts, *ends], axis=1)


def _transform_type(images: Fact, transforms: Fact, size: Fact, fill: Fact | None = None) -> Shape:
    batch, _, _, channels = shapes.with_rank(images.shape, 4, "The batch of images")
    count, columns = shapes.with_rank(transforms.shape, 2, "The tensor of transforms")
    shapes.merge_dim(columns, 8, "The columns of the transforms and their 8 parameters")
    if isinstance(count, int) and count != 1:
        batch = shapes.merge_dim(batch, count, "The numbers of images and of transforms")
    if fill is not None:
        shapes.with_rank(fill.shape, 0, "The fill value")
    return (batch, *height_and_width(size), channels)


def _fold(places: Array, extent: int, fill_mode: str) -> Array:
    """Bring coordinates that are beyond the edge back into the image."""
    if fill_mode == "CONSTANT":
        return places
    below, above = places < 0, places > extent - 1
    if fill_mode == "REFLECT":
        period = 2 * extent
        rest = places - period * np.trunc(places / period)
        from_below = np.where(rest < -extent, rest + period, -rest - 1)
        from_above = np.where(rest >= extent, period - rest - 1, rest)
        places = np.where(below, from_below, np.where(above, from_above, places))
    elif fill_mode == "WRAP":
        turns = np.trunc(places / max(extent - 1, 1)) - below
        places = np.where(below | above, places - extent * turns, places)
    elif fill_mode != "NEAREST":
        raise OpError(f"fill_mode is {fill_mode}, but must be CONSTANT, REFLECT, WRAP or NEAREST.")
    return places.clip(0, extent - 1)


def _sources(
    shape: Sequence[int], transforms: Array, size: Sequence[int], fill_mode: str
) -> tuple[Array, Array, Array]:
    """The row and column that each pixel reads, and their divisor."""
    row, column = np.indices(size, np.float32, sparse=True)
    a0, a1, a2, b0, b1, b2, c0, c1 = transforms.T[:, :, None, None]
    depth = c0 * column + c1 * row + 1
    xs = _fold((a0 * column + a1 * row + a2) / depth, shape[2], fill_mode)
    ys = _fold((b0 * column + b1 * row + b2) / depth, shape[1], fill_mode)
    return ys, xs, depth


def _framed_index(shape: Sequence[int], y: Array, x: Array) -> tuple[Array, Array, Array]:
    batch, height, width, _ = shape
    y = np.where((y >= 0) & (y < height), y, height).astype(np.intp)
    x = np.where((x >= 0) & (x < width), x, width).astype(np.intp)
    return np.arange(batch)[:, None, None], y, x


@op("ImageProjectiveTransformV2 ImageProjectiveTransformV3", Category.IMAGE, rule=_transform_type)
def transform(
    images: Array,
    transforms: Array,
    size: Array,
    fill: Array | float = 0,
    *,
    interpolation: str,
    fill_mode: str,
) -> Array:
    check_tensor_size((len(images), *size), np.dtype(np.intp).itemsize)
    ys, xs, depth = _sources(images.shape, transforms, size.tolist(), fill_mode)
    # Every place outside the image reads the one extra row and column.
    background = np.asarray(fill).astype(images.dtype)
    framed = np.pad(images, ((0, 0), (0, 1), (0, 1), (0, 0)))
    framed[:, -1] = framed[:, :, -1] = background

    def read(y: Array, x: Array) -> Array:
        return framed[_framed_index(images.shape, y, x)]

    def read_row(y: Array) -> Array:
        left = np.floor(xs)
        result = (left + 1 - xs)[..., None] * read(y, left).astype(np.float32)
        return result + (xs - left)[..., None] * read(y, left + 1).astype(np.float32)

    if interpolation == "NEAREST":
        result = read(round_half_away(ys), round_half_away(xs))
    elif interpolation == "BILINEAR":
        top = np.floor(ys)
        result = (top + 1 - ys)[..., None] * read_row(top)
        result += (ys - top)[..., None] * read_row(top + 1)
    else:
        raise OpError(f"interpolation is {interpolation}, but must be NEAREST or BILINEAR.")
    return np.where((depth == 0)[..., None], background, result.astype(images.dtype))


def transform_gradient(
    gradient: Array, shape: Sequence[int], transforms: Array, *, interpolation: str, fill_mode: str
) -> tuple[Array, Array]:
    """Of the images and the fill. TensorFlow's only estimates it, by the inverse transform."""
    *places, depth = _sources(shape, transforms, gradient.shape[1:3], fill_mode)
    ys, xs = (np.where(depth == 0, -1, it) for it in places)
    if interpolation == "NEAREST":
        ys, xs = round_half_away(ys), round_half_away(xs)
    framed = np.zeros(np.add(shape, (0, 1, 1, 0)), gradient.dtype)
    for (y, y_share), (x, x_share) in product(_neighbours(ys), _neighbours(xs)):
        np.add.at(framed, _framed_index(shape, y, x), gradient * (y_share * x_share)[..., None])
    return framed[:, :-1, :-1], framed[:, -1].sum() + framed[:, :-1, -1].sum()
