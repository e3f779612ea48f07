"""Large element-wise ops, done a strip at a time."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import dropwhile

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.ops.nn.windows import Ints, is_channels_first
from framewalk.ops.pool import cut, in_blocks

Writer = Callable[..., object]  # takes a kernel's inputs, and `out`
Pass = tuple[Writer, Sequence[Array]]  # an op and its operands

WRITER_COST = 8  # of an element, as `ops/pool.py` counts
_ROW = 6000  # NumPy copies a broadcast operand through a buffer if its rows are much shorter

_WRITERS: dict[str, Writer] = {
    "Add": np.add,
    "AddV2": np.add,
    "BiasAdd": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Relu": lambda x, out: x.clip(0, np.inf, out=out),
    "Relu6": lambda x, out: x.clip(0, 6, out=out),
}
_PRODUCTS = frozenset({"Conv2D", "Conv3D", "DepthwiseConv2dNative", "MatMul"})


def writer_of(node: Node) -> Writer | None:
    """The node's kernel in a form that fills a given array, which may be one of its inputs."""
    writer = _WRITERS.get(node.op) if node.dialect is TENSORFLOW else None
    if writer is None or node.output_dtypes[0] not in ("float32", "float64"):
        return None
    return None if is_channels_first(node.attrs.get("data_format", "")) else writer


def gives_new_array(node: Node) -> bool:
    """Whether its kernel's result shares memory with nothing else."""
    return node.dialect is TENSORFLOW and (node.op in _WRITERS or node.op in _PRODUCTS)


def fits_strips(operands: Sequence[Array]) -> Ints | None:
    """The result's shape, if an operand has it and each of the others repeats whole along it."""
    for x in operands:
        if not x.flags.c_contiguous:
            return None
    return _widest(tuple([x.shape for x in operands]))


@lru_cache(maxsize=1024)
def _widest(shapes: tuple[Ints, ...]) -> Ints | None:
    shape = max(shapes, key=lambda it: (math.prod(it), len(it)))
    for other in shapes:
        dims = tuple(dropwhile(lambda dim: dim == 1, other))
        if len(other) > len(shape) or shape[len(shape) - len(dims) :] != dims:
            return None
    return shape


def in_strips(passes: Sequence[Pass], out: Array, count: int) -> None:
    """Make each pass over about `count` strips of `out`. Its operands must fit strips."""
    size, flat_out = out.size, out.ravel()
    period = max([x.size for _, xs in passes for x in xs if x.size < size], default=1)
    widest, strips = _strips(size, period, count)
    # A short operand, such as a bias, is repeated to fill a row.
    prepared = [
        (write, [_repeated(x, widest) if 1 < x.size < size else x for x in operands])
        for write, operands in passes
    ]

    def fill(strip: tuple[slice, int]) -> None:
        span, width = strip
        target = flat_out[span].reshape(-1, width)
        for write, operands in prepared:
            parts = [
                target if x is out
                else x.ravel()[span].reshape(-1, width) if x.size == size
                else x.ravel()[:width]
                for x in operands
            ]  # fmt: skip
            write(*parts, out=target)

    in_blocks(fill, strips)


def _repeated(x: Array, size: int) -> Array:
    return x.reshape(1, -1).repeat(size // x.size, 0)


@lru_cache(maxsize=1024)
def _strips(size: int, period: int, count: int) -> tuple[int, list[tuple[slice, int]]]:
    """The width of a row, and each strip with that of its own rows: the last may be shorter."""
    least = period * math.ceil(_ROW / period)
    width = next((it for it in range(least, 2 * least, period) if size % it == 0), least)
    rows, left_over = divmod(size, width)
    strips = [(slice(it.start * width, it.stop * width), width) for (it,) in cut((rows,), count)]
    if left_over:
        strips.append((slice(rows * width, size), left_over))
    return width, strips
