"""What a reading is made from: a run's outputs, and what its inputs and its model tell of them."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.formats.images import ImageOptions
from framewalk.formats.labels import Labels
from framewalk.graph.types import TensorType
from framewalk.limits import check_tensor_size
from framewalk.presentation.pictures import colour_range, rgb
from framewalk.presentation.slicing import COLOUR_COUNTS

_MIN_SIDE = 8
_ENCODED = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"BM")


@dataclass(frozen=True)
class InputImages:
    """A batch of pictures, as the model was given them."""

    pixels: Sequence[Array] | Array  # of each: rows, columns and channels
    has_channels_first: bool = False  # as in PyTorch, whose conventions differ from TensorFlow's

    def size(self, item: int) -> tuple[int, int]:
        """Its height and width."""
        height, width = self.pixels[min(item, len(self.pixels) - 1)].shape[:2]
        return height, width

    def colours(self, item: int, step: int) -> Array:
        """Of every so many rows and columns."""
        numbers = self.pixels[min(item, len(self.pixels) - 1)][::step, ::step].astype(np.float64)
        return rgb(numbers, *colour_range(numbers))


@dataclass(frozen=True)
class RunValues:
    """Tensors go by the names that they are shown under, and quantised ones are real numbers."""

    outputs: Mapping[str, object]
    inputs: Mapping[str, Array] = field(default_factory=dict)
    image_options: Mapping[str, ImageOptions] = field(default_factory=dict)  # by input, if known
    rate: int | None = None  # of a sound that was fed
    labels: Sequence[Labels] = ()  # those that the model carries
    made_up: Sequence[str] = ()  # the inputs that are noise, and not the user's data

    @cached_property
    def numbers(self) -> dict[str, Array]:
        """The outputs that are real numbers or truth values."""
        arrays = ((name, it) for name, it in self.outputs.items() if isinstance(it, np.ndarray))
        return {name: it for name, it in arrays if is_real(it)}

    @cached_property
    def images(self) -> InputImages | None:
        """Of the first input that was read from a picture, or else that looks like one."""
        names = sorted(self.inputs, key=lambda name: name not in self.image_options)
        found = (_images(self.inputs[name], self.image_options.get(name)) for name in names)
        return next(filter(None, found), None)


def is_real(value: Array) -> bool:
    name = dtypes.name_of(value.dtype)
    return dtypes.is_float(name) or dtypes.is_integer(name) or name == "bool"


def is_float(value: Array) -> bool:
    return dtypes.is_float(dtypes.name_of(value.dtype))


def is_named(name: str, words: str) -> bool:
    """Whether its last two parts hold one of the words, which are separated by bars."""
    return re.search(words, "/".join(name.split("/")[-2:]), re.IGNORECASE) is not None


def are_probabilities(scores: Array, axis: int = -1) -> bool:
    numbers = scores.astype(np.float32, copy=False)
    if numbers.shape[axis] < 2 or not numbers.size or not 0 <= numbers.min() <= numbers.max() <= 1:
        return False
    return bool((np.abs(numbers.sum(axis) - 1) < 0.02).all())


def _images(value: Array, options: ImageOptions | None) -> InputImages | None:
    if value.dtype.hasobject:
        return _decoded(value)
    if not is_real(value) or not value.size:
        return None
    if options is None:
        options = ImageOptions.suggested(TensorType.of(value))
        if value.ndim not in (3, 4) or options.layout not in ("HWC", "CHW"):
            return None
    if options.layout in ("HW", "flat"):
        size = options.size or value.shape[-2:]
        if len(size) != 2 or value.size % (size[0] * size[1]):
            return None
        pixels = value.reshape(1, *size, -1)
    elif value.ndim >= 3:
        pixels = value.reshape(-1, *value.shape[-3:])
        pixels = pixels.transpose(0, 2, 3, 1) if options.layout == "CHW" else pixels
    else:
        return None
    if min(pixels.shape[1:3]) < _MIN_SIDE or pixels.shape[3] not in COLOUR_COUNTS:
        return None
    is_reversed = options.channel_order == "BGR"
    return InputImages(pixels[..., ::-1] if is_reversed else pixels, options.layout == "CHW")


def _decoded(value: Array) -> InputImages | None:
    """Not turned upright, since a graph's own decoder does not turn it."""
    if not value.size or not all(it.startswith(_ENCODED) for it in value.flat):
        return None
    from PIL import Image

    damaged = (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError)
    with suppress(FramewalkError, *damaged), warnings.catch_warnings(action="ignore"):
        pixels = []
        for data in value.flat:
            with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "BMP")) as image:
                check_tensor_size((value.size, image.height, image.width, 3), 4)
                pixels.append(np.asarray(image.convert("RGB")))
        return InputImages(pixels)
    return None
