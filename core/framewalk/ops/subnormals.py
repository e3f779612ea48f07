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
_Environment = ctypes.c_uint32 * 16
_WINDOWS_FLUSH, _WINDOWS_MASK = 0x01000000, 0x03000000  # _DN_FLUSH and _MCW_DN

NOT_FLUSHED_NOTE = (
    "Note: on this kind of computer Framewalk keeps subnormal numbers, which TensorFlow turns "
    "into zero. Results that depend on float32 values below 1.2e-38 may differ."
)


class _FloatMode:
    """One platform's switch. `swap` sets the mode's bits, and returns what they were."""

    def __init__(self) -> None:
        self.flushing = 0
        self.swap: Callable[[int], int] = lambda bits: bits
        # PyDLL keeps the GIL, which another thread would otherwise take at each call.
        if sys.platform == "win32":
            self._library = ctypes.PyDLL("ucrtbase")
            self.flushing, self.swap = _WINDOWS_FLUSH, self._swap_control_word
        elif place := _PLACES.get((sys.platform, platform.machine())):
            self._library = ctypes.PyDLL(None)  # Python itself is linked with libm
            (self._word, self.flushing), self.swap = place, self._swap_environment

    def _swap_control_word(self, bits: int) -> int:
        before = self._library._controlfp(0, 0) & _WINDOWS_MASK
        self._library._controlfp(bits, _WINDOWS_MASK)
        return before

    def _swap_environment(self, bits: int) -> int:
        environment = _Environment()
        self._library.fegetenv(environment)
        before = environment[self._word] & self.flushing
        if before != bits:
            environment[self._word] ^= before ^ bits
            self._library.fesetenv(environment)
        return before


_MODE = _FloatMode()


def _in_mode(bits: int, work: Callable[[], _T]) -> _T:
    before = _MODE.swap(bits)
    try:
        return work()
    finally:
        _MODE.swap(before)


def flushing_subnormals(work: Callable[[], _T]) -> _T:
    """Do `work` with TensorFlow's arithmetic. Afterwards this thread's is as it was."""
    return _in_mode(_MODE.flushing, work)


def keeping_subnormals(work: Callable[[], _T]) -> _T:
    """For what happens during a run but outlives it, such as an import or reading a constant."""
    return _in_mode(0, work)


@cache
def can_flush_subnormals() -> bool:
    return flushing_subnormals(lambda: _SMALLEST + _SMALLEST == 0)
