"""Large element-wise ops, done a strip at a time."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.ops.nn.windows import is_channels_first
from framewalk.ops.pool import Block, block_count, cut, in_blocks

Writer = Callable[..., object]  # takes a kernel's inputs, and `out`

_ROW = 2**13  # NumPy copies a broadcast operand through a buffer if its rows are much shorter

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


def widest(operands: Sequence[Array]) -> Array | None:
    """The operand with the result's shape, if each of the others only repeats along it."""
    whole = max(operands, key=lambda x: (x.size, x.ndim))
    for x in operands:
        dims = x.shape
        while dims[:1] == (1,):
            dims = dims[1:]
        repeats = x.ndim <= whole.ndim and whole.shape[whole.ndim - len(dims) :] == dims
        if not (repeats and x.flags.c_contiguous):
            return None
    return whole


def in_strips(write: Writer, operands: Sequence[Array], out: Array, cost: int) -> None:
    """For operands that have a `widest`. `cost` is that of one element."""
    period = max([x.size for x in operands if x.size < out.size], default=1)
    repeats = math.ceil(_ROW / period)
    row = period * repeats
    rows = out.size // row
    # A short operand, such as a bias, is repeated to the length of a row.
    flat = [
        x.reshape(1, -1).repeat(repeats, 0).ravel() if 1 < x.size < out.size else x.ravel()
        for x in operands
    ]

    def fill(start: int, count: int, width: int) -> None:
        end = start + count * width
        parts = [
            x[start:end].reshape(count, width) if given.size == out.size else x[:width]
            for x, given in zip(flat, operands, strict=True)
        ]
        write(*parts, out=out.ravel()[start:end].reshape(count, width))

    def fill_rows(block: Block) -> None:
        fill(block[0].start * row, block[0].stop - block[0].start, row)

    in_blocks(fill_rows, cut((rows,), block_count(out.size * cost)))
    if rows * row < out.size:
        fill(rows * row, 1, out.size - rows * row)
