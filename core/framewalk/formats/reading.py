"""Reading the user's files, with errors that say what to do."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from framewalk.errors import FileError, LimitError
from framewalk.limits import MAX_FILE_BYTES, format_bytes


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


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    with opened(path) as file:
        if (size := size_of(file)) > limit:
            raise LimitError(
                f"{path} takes {format_bytes(size)}, and the limit for such a file is "
                f"{format_bytes(limit)}. Choose a smaller one."
            )
        return file.read()


def decode_text(data: bytes, path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
