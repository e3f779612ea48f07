"""Saving tensors for other programs. Each file is written whole or not at all."""

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.files import atomic_write
from framewalk.formats import numpy_files

_FORMULA_STARTS = ("=", "+", "-", "@")


def save_array(path: Path, array: Array) -> None:
    (save_csv if path.suffix.lower() == ".csv" else save_npy)(path, array)


def save_npy(path: Path, array: Array) -> None:
    with atomic_write(path) as file:
        numpy_files.write_npy(file, array)


def save_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    with atomic_write(path) as file:
        numpy_files.write_npz(file, arrays)


def save_csv(path: Path, array: Array) -> None:
    """A vector is a column. Above that, the last axis runs along each row."""
    values = numpy_files.widened(np.asarray(array))
    width = values.shape[-1] if values.ndim > 1 else 1
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        rows = values.reshape(-1, width) if values.size else ()
        # Quotes keep a string in one cell, whichever separator the spreadsheet expects.
        writer = csv.writer(
            text, quoting=csv.QUOTE_ALL if values.dtype == object else csv.QUOTE_MINIMAL
        )
        writer.writerows(map(csv_cell, row) for row in rows)
        text.detach()


def csv_cell(value: Any) -> str:
    """A number as the shortest text that reads back exactly, and other text as no formula."""
    if isinstance(value, np.complexfloating):
        return f"({value.real}{'' if str(value.imag).startswith('-') else '+'}{value.imag}j)"
    if isinstance(value, np.number | int | float) and math.isfinite(value):
        return str(value)
    text = value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)
    text = text.replace("\0", "\\x00")
    is_risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_risky else text
