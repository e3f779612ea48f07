"""How much Framewalk accepts. docs/limits.md states these figures for users."""

import ctypes
import math
import os
import re
import sys
from collections.abc import Iterable
from functools import cache

from framewalk.errors import LimitError, UsageError

MAX_FILE_BYTES = 2**31 - 1  # protobuf's own ceiling
MAX_TEXT_FEED_BYTES = 2**27  # a CSV or JSON file, which takes many times its size to parse
MAX_TABLE_LINE_LETTERS = 2**24  # of a table with named columns, which is read a row at a time
MAX_TITLE_ROWS = 20  # above its header
MAX_BATCH_OF_RECORDS_BYTES = 2**28
MAX_FORM_FEATURES = 200  # of a tf.Example; more are given as JSON or in a file
MAX_SAMPLE_RATE = 768_000
MAX_JSON_MODEL_BYTES = 2**27  # a model.json, without its shards
MAX_LABEL_BYTES = 2**22
MAX_LABEL_FILES = 16  # that are tried, among a model's own
MAX_NODES = 2_000_000
MAX_OUTPUTS = 100_000  # of one node
MAX_FRAME_DEPTH = 64  # loops within loops
MAX_CALL_DEPTH = 100  # functions within functions
# Calls can multiply, so a function is followed along a second call path only within these.
MAX_REPEATED_CALLS = 5_000
MAX_REPEATED_NODES = 200_000
MAX_RUN_CALLS = 100_000  # further call paths that runs may enter, each with a plan of its own
TENSOR_LIMIT_SETTING = "FRAMEWALK_TENSOR_LIMIT"  # the environment variable behind `tensor_limit`
MAX_UNMAPPED_BYTES = 2**28  # a larger tensor of a checkpoint is mapped, and has no limit
MAX_RANK = 64  # NumPy's own ceiling
MAX_SLOTS = 10_000_000  # of one TensorArray or TensorList
MAX_RESTORING_STEPS = 2_000_000  # to restore the variables and fill the tables
MAX_UNFOLDED_NODES = 300_000  # of functions that the canvas opens in place
MAX_PICTURE_PIXELS = 40_000_000  # of a PNG; a larger picture is reduced
MAX_PICTURE_SIDE = 32_000
MAX_PROBLEMS_OF_A_KIND = 25  # the last one listed counts the rest
RECORDING_BUDGET = 2**30  # bytes of values in memory; older ones move to a file
MAX_SAMPLES = 1_000_000  # of a data set
SAMPLE_OUTPUT_BUDGET = 2**29  # bytes of a data set's outputs that the window keeps
STREAM_STATES_KEPT = 32  # from the nearest of which a sample's state is worked out again
MAX_RECORDED_STEPS = 20_000_000
MAX_INTEGRATION_STEPS = 4096  # of integrated gradients, each of which is a run
MAX_TRIAL_STEPS = 200_000  # when a reproducer is tried out
MAX_SOURCE_BYTES = 2**23  # of a Python file in the source view
MAX_QUICK_ELEMENTS = 2**20  # of a tensor in an expression that a view waits for
MAX_COPIED_ELEMENTS = 250_000  # to the clipboard
MAX_STACKED_SLOTS = 10_000  # of an array that is shown as one picture
MAX_STACKED_BYTES = 2**26
MAX_PAGE_BOXES = 3_000  # of the graph in a report or a notebook
MAX_NOTE_LETTERS = 10_000
MAX_WORKSPACE_BYTES = 2**24
MAX_HANDOVER_BYTES = 2**16  # of the paths that a second launch sends to the running window


_chosen_tensor_limit: int | None = None


def tensor_limit() -> int:
    """The most bytes that one tensor may take."""
    return _chosen_tensor_limit or default_tensor_limit()


def set_tensor_limit(size: int | None) -> None:
    """For the whole process, in bytes. None goes back to the default."""
    global _chosen_tensor_limit
    if size is not None and size < 1:
        raise UsageError("The limit on a tensor must be above zero. Give a size in bytes.")
    _chosen_tensor_limit = size


@cache
def default_tensor_limit() -> int:
    """What the environment says, or else a quarter of the memory: an op holds several tensors."""
    text = os.environ.get(TENSOR_LIMIT_SETTING, "").strip()
    if not text:
        return max(_physical_memory() // 4, 2**30)
    parts = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([KMGT])(?:I?B)?", text.upper())
    if parts and (size := int(float(parts[1]) * 1024 ** " KMGT".index(parts[2]))):
        return size
    raise UsageError(f"{TENSOR_LIMIT_SETTING} is {text!r}. Set it to a size such as 8GiB.")


def _physical_memory() -> int:
    if sys.platform == "win32":
        kibibytes = ctypes.c_ulonglong()
        ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes))
        return kibibytes.value * 1024
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_tensor_size(shape: Iterable[int], itemsize: int) -> None:
    """Refuse a tensor that is too large, before its memory is taken."""
    dims = [int(dim) for dim in shape]
    if len(dims) > MAX_RANK:
        raise LimitError(f"A tensor of rank {len(dims)} is beyond the limit of {MAX_RANK} axes.")
    size = math.prod(dims) * itemsize
    if size > tensor_limit():
        raise LimitError(
            f"A tensor of shape {dims} would take {format_bytes(size)}, and the limit is "
            f"{format_bytes(tensor_limit())}. Check the inputs that set this shape, or raise the "
            f"limit in the Tools menu or with {TENSOR_LIMIT_SETTING}."
        )


def format_bytes(count: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB")
    power = min(max(count.bit_length() - 1, 0) // 10, len(units) - 1)
    if count >= 1024 ** len(units):
        return "over 1,024 TiB"
    return f"{count} B" if power == 0 else f"{count / 1024**power:.1f} {units[power]}"
