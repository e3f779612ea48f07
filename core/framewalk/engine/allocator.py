"""Keeps the memory of large tensors from going back to the system between one op and the next."""

from functools import cache

import numpy as np


@cache
def tune_allocator() -> None:
    """The first run calls this, so scripts are as quick as the app, and an import changes nothing.

    glibc hands large blocks back when they are freed, so each layer would fault its pages in
    afresh, at a seventh of ResNet50's time. It raises its idea of large to the biggest block that
    it has seen freed, up to 32 MiB. This one is never touched, and so costs no memory.
    """
    np.empty(31 * 2**20, np.uint8)
