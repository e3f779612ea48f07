"""A picture as a tensor. A wrong choice here is silent, so each one is an option."""

import io
import math
import warnings
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING, Self

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FileError, LimitError, UsageError
from framewalk.formats.image_bytes import bmp_pixels, without_png_metadata
from framewalk.graph.quantisation import QuantisedType
from framewalk.graph.types import Dim, TensorType
from framewalk.limits import check_tensor_size

if TYPE_CHECKING:
    from PIL.Image import Image

CHANNEL_ORDERS = ("RGB", "BGR", "RGBA", "grey")
SCALES = {"0..255": (0, 255), "0..1": (0, 1), "-1..1": (-1, 1)}
LAYOUTS = ("HWC", "CHW", "HW", "flat")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # none starts another program
_MODES = {"RGB": "RGB", "BGR": "RGB", "RGBA": "RGBA", "grey": "L"}
_ORDER_BY_COUNT: dict[Dim, str] = {1: "grey", 3: "RGB", 4: "RGBA"}


@dataclass(frozen=True)
class ImageOptions:
    """How a picture becomes a tensor."""

    size: tuple[int, int] | None = None  # height and width; None keeps the picture's own
    channel_order: str = "RGB"  # one of CHANNEL_ORDERS
    scale: str = "0..255"  # one of SCALES
    batch_axis: bool = False
    layout: str = "HWC"  # one of LAYOUTS

    @classmethod
    def suggested(cls, wanted: TensorType) -> Self:
        """What the type implies. Only a quantised one tells the scale, and none RGB from BGR."""
        options = cls._for_shape(wanted)
        if not isinstance(wanted, QuantisedType) or wanted.dtype == "uint8":  # which takes pixels
            return options
        ends = wanted.quantisation.range(wanted.dtype)
        return replace(options, scale=min(SCALES, key=lambda it: math.dist(SCALES[it], ends)))

    @classmethod
    def _for_shape(cls, wanted: TensorType) -> Self:
        dims = wanted.shape or ()
        match dims:
            case (None | str() | 1, int(count)) if count > 4 and math.isqrt(count) ** 2 == count:
                side = math.isqrt(count)
                return cls((side, side), "grey", batch_axis=True, layout="flat")
            case (height, width):
                return cls(_size(height, width), "grey", layout="HW")
            case (None | str(), int(height), int(width)) if width not in _ORDER_BY_COUNT:
                return cls((height, width), "grey", batch_axis=True, layout="HW")
            case (*batch, first, middle, last):
                if first in _ORDER_BY_COUNT and last not in _ORDER_BY_COUNT:
                    order, size, layout = _ORDER_BY_COUNT[first], _size(middle, last), "CHW"
                else:
                    order, size = _ORDER_BY_COUNT.get(last, "RGB"), _size(first, middle)
                    layout = "HWC"
                return cls(size, order, batch_axis=bool(batch), layout=layout)
        return cls(batch_axis=wanted.shape is None)


def _size(height: Dim, width: Dim) -> tuple[int, int] | None:
    return (height, width) if isinstance(height, int) and isinstance(width, int) else None


def read_image(file: IO[bytes], options: ImageOptions, dtype: str | None) -> Array:
    _check_options(options, dtype)
    pixels = np.atleast_3d(_decode(file, options))
    if options.channel_order == "BGR":
        pixels = pixels[..., ::-1]
    match options.layout:
        case "CHW":
            pixels = pixels.transpose(2, 0, 1)
        case "HW":
            pixels = pixels[..., 0]
        case "flat":
            pixels = pixels.ravel()
    check_tensor_size(pixels.shape, max(4, dtypes.to_numpy(dtype or "float32").itemsize))
    low, high = SCALES[options.scale]
    levels = np.linspace(low, high, 256, dtype=np.float64 if dtype == "float64" else np.float32)
    return np.ascontiguousarray(levels[pixels[None] if options.batch_axis else pixels])


def _check_options(options: ImageOptions, dtype: str | None) -> None:
    choices = (options.channel_order, CHANNEL_ORDERS), (options.scale, SCALES)
    for chosen, allowed in (*choices, (options.layout, LAYOUTS)):
        if chosen not in allowed:
            raise UsageError(f"{chosen} is not an image option. Choose from {', '.join(allowed)}.")
    if options.layout == "HW" and options.channel_order != "grey":
        raise UsageError("The layout HW has no axis for colours. Choose grey, or another layout.")
    if options.scale != "0..255" and dtypes.is_integer(dtype):
        raise UsageError(f"{dtype} cannot hold pixels scaled to {options.scale}. Choose 0..255.")
    if options.size is not None:
        if min(options.size) < 1:
            raise UsageError("An image needs a height and a width of 1 or more. Correct the size.")
        check_tensor_size((*options.size, 4), 4)


def _decode(file: IO[bytes], options: ImageOptions) -> Array:
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            converted = _upright(file, options).convert(_MODES[options.channel_order])
            if options.size is not None:
                converted = converted.resize(options.size[::-1], Image.Resampling.BILINEAR)
            return np.asarray(converted)
    except Image.DecompressionBombError as error:
        raise LimitError("The image has too many pixels. Make it smaller.") from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, OverflowError) as error:
        raise FileError(
            "The image is damaged, or of a kind that cannot be read. Save it as PNG or JPEG."
        ) from error


def _upright(file: IO[bytes], options: ImageOptions) -> "Image":
    from PIL import Image, ImageOps

    def read(data: bytes) -> "Image.Image":
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            check_tensor_size((image.height, image.width, 4), 4)
            has_spare_byte = image.format == "BMP" and "BGRX" in (image.tile[0].args or ())
            if has_spare_byte and options.channel_order == "RGBA":  # which is TensorFlow's alpha
                return Image.fromarray(bmp_pixels(data))
            return _eight_bits(ImageOps.exif_transpose(image))

    data = file.read()
    try:
        return read(data)  # whole, since its text may say which way is up
    except (OSError, ValueError, SyntaxError):
        return read(without_png_metadata(data))


def _eight_bits(image: "Image") -> "Image":
    """Pillow's own conversion would clip deeper greys to white."""
    from PIL.Image import fromarray

    if image.mode == "F":
        raise UsageError("The image holds floats, whose range is unknown. Save it as .npy.")
    if not image.mode.startswith("I"):
        return image
    return fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
