"""What differs between two tensors, tables or assets that models hold."""

import filecmp
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.compare.gaps import gap_between, pieces
from framewalk.errors import FramewalkError
from framewalk.graph.nodes import TensorRef
from framewalk.loaded_model import LoadedModel
from framewalk.ops.values import Value
from framewalk.presentation.text import cell_text, describe_value

_ASSETS = "assets"


def tensor_change(first: Value, second: Value) -> str:
    """Each is an array, None, or what a file states where that cannot be decoded."""
    if first is None or second is None:
        return "" if first is second else f"only {'B' if first is None else 'A'} has a value"
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
        is_same = type(first) is type(second) and first == second
        return "" if is_same else "differs, in a form that cannot be read"
    text = gap_between(first, second).text
    if text or first.dtype != second.dtype or first.dtype.hasobject:
        return text
    if any(old.tobytes() != new.tobytes() for _, old, new in pieces(first, second)):
        return "differs in the sign of a zero, or in the bits of a NaN"
    return ""


def table_change(first: dict[Any, Any] | None, second: dict[Any, Any] | None) -> str:
    old, new = first or {}, second or {}
    keys = [key for key in {**old, **new} if _in_full(old.get(key)) != _in_full(new.get(key))]
    if not keys:
        return ""
    pair = [_entry_text(side.get(keys[0], "absent")) for side in (old, new)]
    return f"{len(keys):,} of its keys differ; {cell_text(keys[0])} is {' against '.join(pair)}"


def _entry_text(entry: Any) -> str:
    return describe_value(entry) if np.ndim(entry) else cell_text(entry)


def _in_full(entry: Any) -> str:
    """An array's own repr rounds it, and leaves out its middle."""
    return repr(entry.tolist() if isinstance(entry, np.ndarray) else entry)


def portable(value: Value, folder: Path | None) -> Value:
    """An asset's path without the model's folder, since a copy elsewhere is the same model."""
    if folder and isinstance(value, np.ndarray) and value.dtype.hasobject and value.size == 1:
        path, start = value.item(), os.fsencode(folder / _ASSETS) + os.fsencode(os.sep)
        if isinstance(path, bytes) and path.startswith(start):
            return np.full(value.shape, path.removeprefix(start), object)
    return value


def shared_assets(
    first: LoadedModel, second: LoadedModel
) -> Iterator[tuple[str, str, bool | None]]:
    """For each asset that both have: its node, its file's name, and whether the files are alike.

    That is None if either cannot be read.
    """
    old, new = _assets(first), _assets(second)
    for node in filter(new.__contains__, old):
        try:
            files = first.sandbox.readable(old[node]), second.sandbox.readable(new[node])
            filecmp.clear_cache()
            are_alike = (
                filecmp.cmp(*files, shallow=False) if all(map(Path.is_file, files)) else None
            )
        except (FramewalkError, OSError):
            are_alike = None
        yield node, Path(os.fsdecode(old[node])).name, are_alike


def _assets(model: LoadedModel) -> dict[str, bytes]:
    folder = model.sandbox.model_folder
    return {
        TensorRef.parse(tensor).node: path
        for run in model.file.initialisers
        for tensor, path in run.feeds.items()
        if folder and folder / _ASSETS in Path(os.fsdecode(path)).parents
    }
