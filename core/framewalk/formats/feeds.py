"""Values for a model's inputs: typed, generated, or read from a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FileError, FramewalkError, UsageError
from framewalk.formats import audio, fitting, numpy_files, records
from framewalk.formats.images import IMAGE_SUFFIXES, ImageOptions, read_image
from framewalk.formats.literals import parse_json, parse_literal, parse_nested
from framewalk.formats.reading import decode_text, opened, read_as_tensor, read_bytes
from framewalk.formats.spreadsheets import parse_table
from framewalk.formats.wrong_files import LFS_POINTER
from framewalk.graph.types import TensorType, format_shape
from framewalk.limits import MAX_TEXT_FEED_BYTES, check_tensor_size

__all__ = ["FILLS", "ImageOptions", "filled", "generated_wav", "parse_literal", "read_feed"]

FILLS = ("zeros", "ones", "random")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_HEAD_BYTES = 64
_IMAGE_MAGICS = (b"\x89PNG", b"\xff\xd8\xff")
_RANDOM_INTEGERS = 8  # small, since integers are often indices; int4 holds them too
_RANDOM_LETTERS = 8
_SWEEP_HERTZ = (200, 3000)


def filled(kind: str, wanted: TensorType, shape: Sequence[int], seed: int = 0) -> Array:
    """Zeros, ones, or random values: floats in [0, 1), any uint8, other integers in 0..7."""
    dtype, shape = wanted.dtype or "float32", tuple(shape)
    if kind not in FILLS:
        raise UsageError(f"{kind} is not a way to fill a tensor. Choose from {', '.join(FILLS)}.")
    if min(shape, default=0) < 0 or not fitting.matches(shape, wanted.shape):
        raise UsageError(
            f"The shape {format_shape(shape)} does not fit the input, which takes "
            f"{format_shape(wanted.shape)}. Correct the sizes."
        )
    check_tensor_size(filter(None, shape), dtypes.to_numpy(dtype).itemsize)
    check_tensor_size(shape, 0)
    if kind == "zeros":
        return dtypes.zeros(shape, dtype)
    if kind == "ones":
        return np.full(shape, b"1" if dtype == "string" else 1, dtypes.to_numpy(dtype))
    return np.asarray(_random(np.random.default_rng(seed % 2**64), shape, dtype))


def _random(generator: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    held = dtypes.to_numpy(dtype)
    if dtype == "string":
        count = int(np.prod(shape)) * _RANDOM_LETTERS
        letters = generator.integers(ord("a"), ord("z"), count, np.uint8, endpoint=True)
        return letters.view(f"S{_RANDOM_LETTERS}").astype(object).reshape(shape)
    if dtypes.is_complex(dtype):
        return np.array(generator.random(shape) + 1j * generator.random(shape), held)
    if dtypes.is_float(dtype):
        return generator.random(shape, np.float32).astype(held, copy=False)
    end = {"bool": 2, "uint8": 256}.get(dtype, _RANDOM_INTEGERS)
    return generator.integers(0, end, shape, np.uint8).astype(held, copy=False)


def generated_wav(sample_rate: int = 16000, seconds: float = 1.0) -> bytes:
    """A rising tone in 16-bit mono, so that each frame of a spectrogram differs from the last."""
    if not (0 < sample_rate < 2**31 and 0 < seconds < float("inf")):
        raise UsageError("A sound needs a sample rate and a length above zero. Correct them.")
    count = round(sample_rate * seconds)
    check_tensor_size((count,), 8)
    phase = 2 * np.pi * np.cumsum(np.linspace(*_SWEEP_HERTZ, count)) / sample_rate
    return audio.wav_bytes(audio.Sound(np.sin(phase)[:, None] / 2, sample_rate))


def read_feed(
    path: Path,
    wanted: TensorType,
    name: str = "",
    image: ImageOptions | None = None,
    sound: audio.AudioOptions | None = None,
) -> Array:
    """The tensor in a file. `name` picks it from an .npz file or a JSON object."""
    with opened(path) as file:
        head = file.read(_HEAD_BYTES)
    with naming(path):
        if head.startswith(LFS_POINTER):
            raise FileError("This is a Git LFS pointer. Run `git lfs pull` in its repository.")
        if wanted.dtype != "string" and audio.is_sound(path, head):
            fitted = audio.fitted(
                audio.read_sound(path), sound or audio.AudioOptions(), wanted.shape
            )
            return fitting.check_shape(audio.as_tensor(fitted, wanted), wanted)
        return fitting.fit_shape(_read(path, head, wanted, name, image), wanted)


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path, MAX_TEXT_FEED_BYTES), path)


def read_json(path: Path) -> Any:
    with naming(path):
        return parse_json(read_text(path))


def read_nested(path: Path, name: str) -> Any:
    with naming(path):
        return named_in(read_json(path), name)


def read_arrays(path: Path) -> dict[str, Array]:
    """All of an .npz file, in its order."""
    with naming(path), opened(path) as file:
        return numpy_files.read_whole_npz(file)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FramewalkError as error:
        if error.message.startswith(str(path)):
            raise
        raise type(error)(f"{path}: {error.message}") from error


def _read(
    path: Path, head: bytes, wanted: TensorType, name: str, image: ImageOptions | None
) -> Array:
    suffix = path.suffix.lower()
    takes_string = wanted.dtype == "string"
    with opened(path) as file:
        if head.startswith(numpy_files.NPY_MAGIC):
            return numpy_files.read_npy(file, wanted.dtype)
        if head.startswith(numpy_files.NPZ_MAGIC) and (suffix == ".npz" or not takes_string):
            return numpy_files.read_npz(file, name, wanted.dtype)
        if suffix in (".npy", ".npz"):
            raise FileError("This is not a NumPy file. Save it with numpy.save or numpy.savez.")
        if records.holds_records(path):
            if not takes_string:
                raise UsageError("It holds records, which only a string input takes. Use .npy.")
            return records.as_batch(records.read_records(path), wanted)
        if takes_string:
            return _read_strings(path, wanted)
        if suffix in IMAGE_SUFFIXES or head.startswith(_IMAGE_MAGICS):
            pixels = read_image(file, image or ImageOptions.suggested(wanted), wanted.dtype)
            return fitting.check_shape(fitting.fit_dtype(pixels, wanted.dtype), wanted)
    if b"\0" in head:
        raise FileError(
            "This is not UTF-8 text, a NumPy file, an image or a sound. Save it as one."
        )
    text = read_text(path)
    if suffix == ".json" or text.lstrip().startswith("{"):
        return fitting.from_nested(named_in(parse_json(text), name), wanted.dtype)
    if text.lstrip().startswith("["):
        return fitting.from_nested(parse_nested(text, wanted.dtype), wanted.dtype)
    return parse_table(text, wanted)


def _read_strings(path: Path, wanted: TensorType) -> Array:
    """The whole file as one string, unless it is a JSON list and the input takes several."""
    data = read_as_tensor(path)
    if path.suffix.lower() == ".json" and wanted.shape != ():
        nested = parse_json(decode_text(data, path))
        if isinstance(nested, list):
            return fitting.from_nested(nested, "string")
    return fitting.with_leading_axes(np.array(data, object), wanted.shape)


def named_in(nested: Any, name: str) -> Any:
    if not isinstance(nested, dict):
        return nested
    return nested[fitting.choose_name(list(nested), name)]
