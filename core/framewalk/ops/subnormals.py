"""TensorFlow's kernels read a subnormal number as zero, and give zero in place of one.

That is a mode of the processor, which each thread has for itself. It is set through the C library.
Ops that only move elements keep their bits, here as there.
"""

import ctypes
import platform
import sys
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import numpy as np

_T = TypeVar("_T")

_SMALLEST = 5e-324
_X86, _ARM = 0x8040, 1 << 24  # FTZ and DAZ in MXCSR; FZ in FPCR
# Which 32-bit word of C's fenv_t holds the mode, and its bits.
_PLACES = {
    ("linux", "x86_64"): (7, _X86),
    ("linux", "aarch64"): (0, _ARM),
    ("darwin", "x86_64"): (1, _X86),
    ("darwin", "arm64"): (2, _ARM),
}
_IS_WINDOWS = sys.platform == "win32"
_PLACE = None if _IS_WINDOWS else _PLACES.get((sys.platform, platform.machine()))
# Python itself is linked with libm. PyDLL keeps the GIL, which another thread would else take.
_LIBRARY = ctypes.PyDLL("ucrtbase" if _IS_WINDOWS else None)
_Environment = ctypes.c_uint32 * 16
_WINDOWS_FLUSH, _WINDOWS_MASK = 0x01000000, 0x03000000  # _DN_FLUSH and _MCW_DN

# NumPy 2.0 works out a dtype's limits on first use, and warns if that is in the flushing mode.
np.finfo(np.float32), np.finfo(np.float64)

NOT_FLUSHED_NOTE = (
    "Note: on this kind of computer Framewalk keeps subnormal numbers, which TensorFlow turns "
    "into zero. Results that depend on float32 values below 1.2e-38 may differ."
)


def _with_control_word(flushes: bool, work: Callable[[], _T]) -> _T:
    before = _LIBRARY._controlfp(0, 0)
    try:
        _LIBRARY._controlfp(_WINDOWS_FLUSH if flushes else 0, _WINDOWS_MASK)
        return work()
    finally:
        _LIBRARY._controlfp(before, _WINDOWS_MASK)


def _with_environment(flushes: bool, work: Callable[[], _T]) -> _T:
    if _PLACE is None:
        return work()
    (word, bits), environment = _PLACE, _Environment()
    _LIBRARY.fegetenv(environment)
    before = environment[word]
    try:
        environment[word] = before | bits if flushes else before & ~bits
        _LIBRARY.fesetenv(environment)
        return work()
    finally:
        environment[word] = before
        _LIBRARY.fesetenv(environment)


_in_mode = _with_control_word if _IS_WINDOWS else _with_environment


def flushing_subnormals(work: Callable[[], _T]) -> _T:
    """Do `work` with TensorFlow's arithmetic. Afterwards this thread's is as it was."""
    return _in_mode(True, work)


def keeping_subnormals(work: Callable[[], _T]) -> _T:
    """For what happens during a run but outlives it, such as an import or reading a constant."""
    return _in_mode(False, work)


@cache
def can_flush_subnormals() -> bool:
    return flushing_subnormals(lambda: _SMALLEST + _SMALLEST == 0)
