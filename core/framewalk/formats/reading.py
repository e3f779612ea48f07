"""Reading the user's files, with errors that say what to do."""

import io
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from framewalk.cancellation import check_cancelled
from framewalk.errors import FileError, LimitError
from framewalk.limits import MAX_FILE_BYTES, TENSOR_LIMIT_SETTING, format_bytes, tensor_limit

_BLOCK_BYTES = 2**22


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise FileError(f"{path} does not exist. Check the name and the folder.") from error
    except OSError as error:
        raise FileError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    with file_errors(path):
        if "\0" in str(path):
            raise FileNotFoundError
        # Opening a pipe could block for ever.
        if path.exists() and not path.is_file():
            raise FileError(f"{path} is a folder, a pipe or a device. Choose an ordinary file.")
        with path.open("rb") as file:
            yield file


def size_of(file: BinaryIO) -> int:
    position = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(position)
    return size


def blocks(file: BinaryIO | io.BufferedIOBase, size: int) -> Iterator[bytes]:
    """The next `size` bytes, or as many as there are, with a chance to stop before each block."""
    while size > 0:
        check_cancelled()
        if not (block := file.read(min(size, _BLOCK_BYTES))):
            return
        size -= len(block)
        yield block


def read_next(file: BinaryIO, size: int) -> bytes:
    """As `blocks`, joined. They are read into place, since copying would double the time."""
    if size <= _BLOCK_BYTES:
        return b"".join(blocks(file, size))
    assert isinstance(file, io.BufferedIOBase)
    data, done = io.BytesIO(bytes(min(size, max(size_of(file) - file.tell(), 0)))), 0
    with data.getbuffer() as view:
        while count := file.readinto(view[done : done + _BLOCK_BYTES]):
            check_cancelled()
            done += count
    data.truncate(done)
    return data.getvalue()


def read_as_tensor(path: Path) -> bytes:
    return read_bytes(path, tensor_limit(), f", or raise the limit with {TENSOR_LIMIT_SETTING}")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES, other_remedy: str = "") -> bytes:
    with opened(path) as file:
        if (size := size_of(file)) > limit:
            raise LimitError(
                f"{path} takes {format_bytes(size)}, and the limit for such a file is "
                f"{format_bytes(limit)}. Choose a smaller one{other_remedy}."
            )
        return read_next(file, size)


def decode_text(data: bytes, path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def mapped(path: Path) -> bytes | mmap.mmap:
    """A file of any size. One that is not huge is read, since a converter may soon overwrite it."""
    with opened(path) as file:
        if (size := size_of(file)) <= MAX_FILE_BYTES:
            return read_next(file, size)
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
