"""Tensors in .npy and .npz files, with nothing pickled or unpickled."""

import io
import math
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from lzma import LZMAError
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, UsageError
from framewalk.formats.columns import match_names
from framewalk.formats.fitting import choose_name, fit_dtype
from framewalk.limits import check_tensor_size

NPY_MAGIC = b"\x93NUMPY"
NPZ_MAGIC = b"PK"

_PAGE_BYTES = 2**16
# NumPy's own bytes dtype drops trailing zeros, so strings that have them are stored with a length.
_SIZED_STRING_FIELDS = ("bytes", "length")
# NumPy reads the header as Python source, and lets most of the parser's errors through.
_NPY_ERRORS = (ValueError, TypeError, SyntaxError, TokenError, RecursionError, OverflowError)
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
    OSError,
)


def read_npy(file: IO[bytes], dtype: str | None) -> Array:
    with _damage():
        _check_size(_header(file))
        file.seek(0)
        stored = _checked_text(npy.read_array(file, allow_pickle=False))
    return fit_dtype(_unpacked(stored, dtype), dtype)


def read_shape(file: IO[bytes], name: str) -> tuple[int, ...]:
    """Of the array in a .npy file, or of the named one in a .npz file."""
    with _array_in(file, name) as member, _damage():
        return _header(member).shape


def read_rows(file: IO[bytes], name: str, dtype: str | None, start: int) -> Iterator[Array]:
    """Of that array, a few at a time, so it may be larger than memory. They are as stored."""
    with _array_in(file, name) as member:
        with _damage():
            shape, is_fortran, held = header = _header(member)
            _check_size(header._replace(shape=shape[1:]))
        if is_fortran:  # no row is in one piece
            member.seek(0)
            whole = read_npy(member, None)
            yield from (whole[at, ...] for at in range(start, len(whole)))
            return
        size = math.prod(shape[1:]) * held.itemsize
        member.seek(start * size, io.SEEK_CUR)
        for first in range(start, shape[0], step := max(_PAGE_BYTES // max(size, 1), 1)):
            count = min(step, shape[0] - first)
            with _damage():
                page = np.frombuffer(member.read(count * size), held).reshape(count, *shape[1:])
                page = _unpacked(_checked_text(page), dtype)
            yield from (page[at, ...] for at in range(count))


def npz_names(file: IO[bytes]) -> list[str]:
    with _archive(file) as (_, names):
        return names


@contextmanager
def _array_in(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    head = file.read(len(NPY_MAGIC))
    file.seek(0)
    if head == NPY_MAGIC:
        yield file
    elif head.startswith(NPZ_MAGIC):
        with _archive(file) as (archive, names):
            alike = [names[at] for at in match_names(names, [name]).values()]
            with archive.open(
                f"{next(iter(alike), None) or choose_name(names, name)}.npy"
            ) as member:
                yield member
    else:
        raise FileError("This is not a NumPy file. Save it with numpy.save or numpy.savez.")


@contextmanager
def _damage() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except _NPY_ERRORS as error:
        raise FileError("The NumPy array is damaged or cut short. Save it again.") from error


def _checked_text(stored: Array) -> Array:
    if stored.dtype.kind == "U":  # NumPy would fail badly on a number that is no character
        str(stored.astype(stored.dtype.newbyteorder("<")).tobytes(), "utf-32-le")
    return stored


def read_npz(file: IO[bytes], name: str, dtype: str | None) -> Array:
    with _archive(file) as (archive, names):
        return _member(archive, choose_name(names, name), dtype)


def names_in_npz(file: IO[bytes]) -> list[str]:
    with _archive(file) as (_, names):
        return names


def read_whole_npz(file: IO[bytes]) -> dict[str, Array]:
    with _archive(file) as (archive, names):
        check_tensor_size([sum(it.file_size for it in archive.infolist())], 1)
        return {name: _member(archive, name, None) for name in names}


@contextmanager
def _archive(file: IO[bytes]) -> Iterator[tuple[zipfile.ZipFile, list[str]]]:
    try:
        with zipfile.ZipFile(file) as archive:
            names = [n.removesuffix(".npy") for n in archive.namelist() if n.endswith(".npy")]
            if not names:
                raise FileError(
                    "This is a zip archive with no NumPy array. Save a spreadsheet as CSV, "
                    "or arrays with numpy.savez."
                )
            yield archive, names
    except _ZIP_ERRORS as error:
        raise FileError("The archive is damaged or cut short. Save it again.") from error


def _member(archive: zipfile.ZipFile, name: str, dtype: str | None) -> Array:
    check_cancelled()
    with archive.open(f"{name}.npy") as member:
        return read_npy(member, dtype)


def write_npy(file: IO[bytes], array: Array) -> None:
    npy.write_array(file, _packed(array), allow_pickle=False)


def write_npz(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    # Not np.savez, which would take a tensor named "file" for its own argument.
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_npy(member, array)


class _ArrayHeader(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    held: np.dtype[Any]


def _header(file: IO[bytes]) -> _ArrayHeader:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    header = _ArrayHeader(*read_header(file))
    if min(header.shape, default=0) < 0:
        raise ValueError("a size below zero")
    if header.held.hasobject:
        raise FileError(
            "The array holds pickled objects, which are not safe to load. "
            "Save it with a numeric dtype, or with dtype=bytes for strings."
        )
    return header


def _check_size(header: _ArrayHeader) -> None:
    shape, _, held = header
    # A string takes a pointer once read, however short it is in the file.
    itemsize = held.itemsize if held.kind in "biufc" else max(held.itemsize, 8)
    check_tensor_size(filter(None, shape), itemsize)
    if held.itemsize == 0:
        raise ValueError("elements without bytes")


def _packed(array: Any) -> Array:
    if not isinstance(array, np.ndarray | np.generic):
        raise UsageError(f"{array} is not a tensor of numbers or strings, so it cannot be saved.")
    array = np.asarray(array)
    if array.dtype == object:
        return _packed_strings(array)
    return widened(array)


def widened(array: Array) -> Array:
    """The same values in a dtype that plain NumPy has: bfloat16 and float8 become float32."""
    if array.dtype.type.__module__ == "numpy":
        return array
    return array.astype(np.int8 if "int" in array.dtype.name else np.float32)


def _packed_strings(array: Array) -> Array:
    strings = array.ravel().tolist()
    if not all(isinstance(string, bytes) for string in strings):
        raise UsageError("A resource or variant cannot be saved. Choose a tensor read from it.")
    width = max([1, *map(len, strings)])
    check_tensor_size(array.shape, width)
    if not any(string.endswith(b"\0") for string in strings):
        return array.astype(f"S{width}")
    fields = list(zip(_SIZED_STRING_FIELDS, (f"S{width}", "<u4"), strict=True))
    return np.array([(string, len(string)) for string in strings], fields).reshape(array.shape)


def _unpacked(stored: Array, dtype: str | None) -> Array:
    held = stored.dtype
    if held.names == _SIZED_STRING_FIELDS and (held[0].kind, held[1].kind) == ("S", "u"):
        pairs = stored.ravel().tolist()
        strings = [string.ljust(min(length, held[0].itemsize), b"\0") for string, length in pairs]
        return np.array(strings, object).reshape(stored.shape)
    if dtype == "bfloat16" and held == "V2":  # as np.save writes it
        return stored.view(dtypes.to_numpy(dtype))
    return stored
