"""Image files held in strings, read and written through Pillow."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError, UnsupportedError
from framewalk.formats.image_bytes import bmp_pixels, without_png_metadata
from framewalk.graph.attrs import as_bytes
from framewalk.graph.types import Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.images.jpeg import decode_jpeg
from framewalk.ops.registry import Category, op

_PICTURES = ("JPEG", "PNG", "GIF", "WEBP")  # most decoding ops take any, whatever their name
_FORMATS = {
    "DecodeBmp": ("BMP",),
    "DecodeImage": (*_PICTURES, "BMP"),
    "DecodeWebP": ("WEBP", "JPEG", "PNG"),
    "DecodeAndCropJpeg": ("JPEG",),
    "ExtractJpegShape": ("JPEG",),
}
_PNG_BIT_DEPTH = 24  # the offset of that byte in the file
_PNG_GREY_WEIGHTS = (9797, 19234, 3737)  # libpng's, out of 2**15
_SRGB_GAMMA = 0.45455
_WORKING_BYTES = 16  # per pixel, while an image is converted


@contextmanager
def _opened(contents: Array, op: str) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    formats = _FORMATS.get(op, _PICTURES)
    try:
        file = io.BytesIO(without_png_metadata(contents.item()))
        with Image.open(file, formats=formats) as image:
            yield image
    except UnidentifiedImageError:
        raise OpError(
            f"The input is not a {' or '.join(formats)} image. Feed the bytes of such a file."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise OpError(f"The image cannot be decoded: {error}") from error


def _decode_png(image: Any, channels: int, deep: bool, dtype: str) -> Array:
    if deep and image.mode != "I;16" and (dtype != "uint8" or channels in (1, 2)):
        raise UnsupportedError("Framewalk reads only 8 bits of a 16-bit PNG with colour or alpha.")
    if image.mode == "I;16":
        grey = np.asarray(image, np.uint16)
        alpha = np.where(grey == image.info.get("transparency"), 0, 2**16 - 1).astype(np.uint16)
        rgba = np.dstack([grey, grey, grey, alpha])
    else:
        rgba = np.asarray(image.convert("RGBA"))
    if not channels:
        paletted = image.mode == "P"
        channels = 3 + ("transparency" in image.info) if paletted else len(image.getbands())
    if channels > 2:
        return rgba[..., :channels]
    gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma") or 1
    return np.dstack([_to_grey(rgba[..., :3], gamma), rgba[..., 3]])[..., :channels]


def _to_grey(rgb: Array, gamma: float) -> Array:
    """As libpng does it: in linear light, if the file states a gamma that is not nearly 1."""
    weights = np.array(_PNG_GREY_WEIGHTS, np.uint32)
    if abs(gamma - 1) <= 0.05 or rgb.dtype != np.uint8:
        return (rgb @ weights >> 15).astype(rgb.dtype)
    levels = np.arange(256) / 255
    to_linear, from_linear = np.rint(255 * levels ** [[1 / gamma], [gamma]]).astype(np.uint8)
    grey = from_linear[(to_linear[rgb] @ weights + 2**14) >> 15]
    return np.where(np.ptp(rgb, -1) == 0, rgb[..., 0], grey)


def _decode_frames(image: Any, count: int) -> Array:
    check_tensor_size((count, image.height, image.width), _WORKING_BYTES)
    frames = np.empty((count, image.height, image.width, 3), np.uint8)
    for number in range(count):
        image.seek(number)
        rgba = np.asarray(image.convert("RGBA"))
        frames[number] = rgba[..., :3] * (rgba[..., 3:] > 0)
        image.dispose = None  # TensorFlow draws each frame over the last, whatever the file says
    return frames


def _decode_gif(image: Any, channels: int, op: str, animated: bool) -> Array:
    if channels not in (0, 3):
        raise OpError(f"A GIF image has 3 channels, and cannot be decoded to {channels}.")
    if animated:
        return _decode_frames(image, image.n_frames)
    if op != "DecodeImage" and image.n_frames > 1:
        raise OpError(f"The GIF has {image.n_frames} frames, but {op} gives one. Use DecodeGif.")
    return _decode_frames(image, 1)[0]


def _decode_webp(image: Any, channels: int, dtype: str, animated: bool) -> Array:
    held = len(image.getbands())
    if channels not in (0, held) or (channels == 3 and image.is_animated) or dtype != "uint8":
        raise OpError("A WebP image decodes only to uint8 and to its own channels. Set channels=0.")
    count, mode = image.n_frames if animated else 1, "RGBA" if image.is_animated else image.mode
    check_tensor_size((count, image.height, image.width), _WORKING_BYTES)
    frames = np.empty((count, image.height, image.width, len(mode)), np.uint8)
    for number in range(count):
        image.seek(number)
        frames[number] = image.convert(mode)
    return frames if animated else frames[0]


def _decode_bmp(data: bytes, channels: int) -> Array:
    """TensorFlow ignores a palette, and takes any fourth byte for alpha."""
    pixels = bmp_pixels(data)
    if channels in (0, pixels.shape[-1]):
        return pixels
    if channels < 3:
        raise OpError(f"This BMP image cannot be decoded to {channels} channels. Use 0, 3 or 4.")
    rgba = np.full((*pixels.shape[:2], 4), 255, np.uint8)
    rgba[..., :3] = pixels[..., :3]
    return rgba[..., :channels]


def _rescale(pixels: Array, dtype: str, is_png: bool) -> Array:
    if dtype == "float32":
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    if pixels.dtype == dtype:
        return pixels
    return pixels >> 8 if dtype == "uint8" else pixels * np.uint16(257 if is_png else 256)


def _decoded_type(
    contents: Fact, *, op: str, channels: int = 0, expand_animations: bool = False
) -> Shape:
    shapes.with_rank(contents.shape, 0, "The file's contents")
    if channels not in (0, 1, 2, 3, 4):
        raise ShapeError(f"channels must be from 0 to 4, but is {channels}.")
    if op == "DecodeGif":
        return (None, None, None, 3)
    if op == "DecodeWebP":
        return (None, None, None, channels or None)
    return None if expand_animations else (None, None, channels or None)


_RECOVERY = ("try_recover_truncated", "acceptable_fraction")  # a damaged file is always an error


@op(
    "DecodeJpeg DecodePng DecodeGif DecodeBmp DecodeWebP DecodeImage",
    Category.IMAGE,
    rule=_decoded_type,
    ignores=_RECOVERY,
)
def decode(
    contents: Array,
    *,
    op: str,
    channels: int = 3,
    dtype: str = "uint8",
    expand_animations: bool = False,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    dct_method: str = "",
) -> Array:
    with _opened(contents, op) as image:
        check_tensor_size(image.size, _WORKING_BYTES)
        if image.format == "PNG":
            deep = contents.item()[_PNG_BIT_DEPTH] == 16
            pixels = _decode_png(image, channels, deep, dtype)
        elif image.format == "GIF":
            pixels = _decode_gif(image, channels, op, expand_animations or op == "DecodeGif")
        elif image.format == "BMP":
            pixels = _decode_bmp(contents.item(), channels)
        elif image.format == "WEBP":
            pixels = _decode_webp(image, channels, dtype, expand_animations or op != "DecodeImage")
        else:
            pixels = decode_jpeg(image, channels, ratio, fancy_upscaling, dct_method)
        pixels = _rescale(pixels, dtype, image.format == "PNG")
    return pixels[None] if op == "DecodeGif" and pixels.ndim == 3 else pixels


def _cropped_type(contents: Fact, window: Fact, *, op: str, channels: int) -> Shape:
    shapes.merge(window.shape, (4,), "The shapes of the window and of [y, x, height, width]")
    size = (window.as_shape() or (None,) * 4)[2:]
    return shapes.merge(_decoded_type(contents, op=op, channels=channels), (*size, None))


@op("DecodeAndCropJpeg", Category.IMAGE, rule=_cropped_type, ignores=_RECOVERY)
def decode_and_crop(
    contents: Array,
    window: Array,
    *,
    op: str,
    channels: int,
    ratio: int,
    fancy_upscaling: bool,
    dct_method: str,
) -> Array:
    top, left, height, width = window.tolist()
    with _opened(contents, op) as image:
        check_tensor_size(image.size, _WORKING_BYTES)
        columns = range(left, left + width)
        pixels = decode_jpeg(image, channels, ratio, fancy_upscaling, dct_method, columns)
    crop = pixels[top : top + height, left : left + width]
    if crop.shape[:2] != (height, width) or not crop.size:
        raise OpError(f"The window {window.tolist()} is not inside the image, {[*pixels.shape]}.")
    return crop


def _jpeg_shape_type(contents: Fact) -> Shape:
    shapes.with_rank(contents.shape, 0, "The file's contents")
    return (3,)


@op("ExtractJpegShape", Category.IMAGE, rule=_jpeg_shape_type)
def jpeg_shape(contents: Array, *, op: str) -> Array:
    with _opened(contents, op) as image:
        return np.array([image.height, image.width, len(image.getbands())])


def _encode(pixels: Array, file_format: str, **options: Any) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    plain = pixels[..., 0] if pixels.shape[-1] == 1 else pixels
    try:
        Image.fromarray(plain).save(file, file_format, **options)
    except (OSError, ValueError) as error:
        raise OpError(f"The image cannot be encoded: {error}") from error
    return file.getvalue()


def _check_encodable(shape: Shape, channels: tuple[int, ...]) -> None:
    if shape and (0 in shape[-3:] or (isinstance(shape[-1], int) and shape[-1] not in channels)):
        raise ShapeError(
            f"An image of shape {format_shape(shape)} cannot be encoded. "
            f"It needs pixels, and {' or '.join(map(str, channels))} channels."
        )


def _png_type(images: Fact) -> Shape:
    shape = shapes.with_min_rank(images.shape, 3, "The image")
    _check_encodable(shape, (1, 2, 3, 4))
    return None if shape is None else shape[:-3]


@op("EncodePng", Category.IMAGE, rule=_png_type)
def encode_png(images: Array, *, compression: int) -> Array:
    if not -1 <= compression <= 9:
        raise OpError(f"compression must be from -1 to 9, but is {compression}.")
    if images.dtype == np.uint16 and images.shape[-1] > 1:
        raise UnsupportedError("Framewalk writes 16-bit PNG images only in grey.")
    files = np.empty(images.shape[:-3], object)
    for index in np.ndindex(files.shape):
        files[index] = _encode(images[index], "PNG", compress_level=compression)
    return files


def _jpeg_type(image: Fact, quality: Fact | None = None, *, format: str = "") -> Shape:
    channels = {"grayscale": (1,), "rgb": (3,)}.get(format, (1, 3))
    _check_encodable(shapes.with_rank(image.shape, 3, "The image"), channels)
    if quality is not None:
        shapes.with_rank(quality.shape, 0, "The quality")
    return ()


@op("EncodeJpeg", Category.IMAGE, rule=_jpeg_type, ignores=("format",))
def encode_jpeg(
    image: Array,
    *,
    quality: int,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
) -> Array:
    if not 0 <= quality <= 100:
        raise OpError(f"The quality must be from 0 to 100, but is {quality}.")
    file = _encode(
        image,
        "JPEG",
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling and image.shape[-1] == 3 else "4:4:4",
        dpi=(x_density, y_density),
        xmp=as_bytes(xmp_metadata),
    )
    return np.array(file, object)


@op("EncodeJpegVariableQuality", Category.IMAGE, rule=_jpeg_type)
def encode_jpeg_at(image: Array, quality: Array) -> Array:
    return encode_jpeg(image, quality=int(quality))
