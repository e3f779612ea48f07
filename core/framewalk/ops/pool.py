"""Shares a large kernel's blocks between the cores, and stops between one block and the next.

How work is cut depends only on shapes, so neither the number of threads nor their timing can
change a result.
"""

import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.ops.blas import with_one_blas_thread
from framewalk.ops.subnormals import flushing_subnormals

_T = TypeVar("_T")
Block: TypeAlias = tuple[slice, ...]

# A cost counts float32 multiply-adds in BLAS, of which a core does about 40,000 in a microsecond.
MIN_SHARED_COST = 2**22  # below this, waking a thread takes longer than it saves
_MAX_BLOCK_COST = 2**30
_MAX_THREADS = 8  # more would only queue for the GIL


@np.errstate(all="ignore")
def computing(work: Callable[[], _T]) -> _T:
    """Do `work` as kernels need: with no warnings, no subnormals, and one BLAS thread."""
    return with_one_blas_thread(lambda: flushing_subnormals(work))


def block_count(cost: int) -> int:
    """A power of two. Each block has a price of its own, so larger work gets larger blocks."""
    if cost < MIN_SHARED_COST:
        return 1
    count = max(2, math.isqrt(cost // (2 * MIN_SHARED_COST)), cost // _MAX_BLOCK_COST)
    return 1 << (count - 1).bit_length()


@lru_cache(maxsize=1024)
def cut(shape: tuple[int, ...], count: int, evenly: int = 0) -> tuple[Block, ...]:
    """At least `count` blocks of an array, if it has that many elements.

    Earlier axes are used up first, so that blocks are contiguous, except that the last `evenly`
    axes are cut in turn, so that blocks are square in them.
    """
    parts, leading = [1] * len(shape), len(shape) - evenly
    while math.prod(parts) < count:
        divisible = [axis for axis, size in enumerate(shape) if parts[axis] < size]
        if not divisible:
            break
        axis = divisible[0]
        if axis >= leading:
            axis = max(divisible, key=lambda axis: shape[axis] / parts[axis])
        parts[axis] = min(2 * parts[axis], shape[axis])
    slices = [
        [slice(size * part // total, size * (part + 1) // total) for part in range(total)]
        for size, total in zip(shape, parts, strict=True)
    ]
    return tuple(itertools.product(*slices))


class _SharedWork:
    """The blocks of one kernel, which each thread takes one at a time."""

    def __init__(self, work: Callable[[Any], object], blocks: Iterable[Any]) -> None:
        self.waiting = deque(blocks)
        self.failure: BaseException | None = None
        self._work = work
        self._helpers: list[threading.Lock] = []  # each is held while its thread helps

    def take(self) -> Any:
        try:
            return self.waiting.popleft()
        except IndexError:
            return None

    def help(self) -> None:
        helping = threading.Lock()
        with helping:
            self._helpers.append(helping)
            while (block := self.take()) is not None:
                try:
                    self._work(block)
                except BaseException as error:
                    self.failure = error
                    self.waiting.clear()

    def close(self) -> None:
        """Drop the blocks that nobody has begun, and wait for the others."""
        self.waiting.clear()
        for helping in self._helpers:
            with helping:
                pass
        del self._work  # or a thread that has yet to wake would hold on to the tensors


def in_blocks(work: Callable[[_T], object], blocks: Sequence[_T]) -> None:
    """Call `work` on each block, in any order. Each call writes its own part of a result.

    This thread works too, and never waits for another to start, so a busy core costs little.
    """
    if len(blocks) == 1:
        check_cancelled()
        work(blocks[0])
        return
    shared = _SharedWork(work, blocks)
    try:
        for _ in range(min(len(shared.waiting), thread_count()) - 1):
            _requests().put(shared)
        while (block := shared.take()) is not None:
            check_cancelled()
            work(block)
    finally:
        shared.close()
    if shared.failure is not None:
        raise shared.failure


@cache
def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_THREADS)


@cache
def _requests() -> SimpleQueue[_SharedWork]:
    requests: SimpleQueue[_SharedWork] = SimpleQueue()

    def serve() -> None:
        with np.errstate(all="ignore"):
            while True:
                requests.get().help()

    for _ in range(thread_count() - 1):
        name = "framewalk pool"
        threading.Thread(None, flushing_subnormals, name, [serve], daemon=True).start()
    return requests


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_requests.cache_clear)
