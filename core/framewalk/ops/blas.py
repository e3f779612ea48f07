"""Holds BLAS to one thread while kernels run.

Its own threads cannot be stopped, spin when a core is busy, and round differently by their number.
The count belongs to the process, so the first run to start lowers it and the last restores it.
"""

import os
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from framewalk.ops.subnormals import keeping_subnormals

_T = TypeVar("_T")

_lock = threading.RLock()
_holders: set[int] = set()  # the threads that are running kernels
_counts: dict[str, tuple[Any, int]] = {}  # by path, each lowered library and what it had


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def uses_openblas() -> bool:
    return any(library.internal_api == "openblas" for library in _libraries())


def _settle() -> None:
    with _lock:
        if _holders:
            for library in _libraries():
                if library.filepath not in _counts:
                    _counts[library.filepath] = library, library.get_num_threads()
                    library.set_num_threads(1)
        else:
            for library, count in _counts.values():
                library.set_num_threads(count)
            _counts.clear()


def with_one_blas_thread(work: Callable[[], _T]) -> _T:
    thread = threading.get_ident()
    if thread in _holders:
        return work()
    try:
        _holders.add(thread)
        _settle()
        return work()
    finally:
        _holders.discard(thread)
        _settle()


@cache
def scipy_module(name: str) -> ModuleType:
    """Import part of SciPy from a kernel.

    SciPy brings a second BLAS, whose threads would keep the float mode that they start in.
    """
    module = keeping_subnormals(lambda: import_module(f"scipy.{name}"))
    _libraries.cache_clear()
    _settle()
    return module


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.RLock()
    _holders.intersection_update({threading.get_ident()})
    _settle()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
