"""Gradients of the ops that move elements about."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.arrays.slicing import index_of, with_masks
from framewalk.ops.arrays.variables import both_forms
from framewalk.ops.gradients.backward import Backward, Pieces, conj, kept, shared, unchanged
from framewalk.ops.registry import attributes_for, gradient

_strided_index = with_masks(index_of)


def _followed(step: Backward, moved: tuple[int, ...], op: str, dys: list[Any]) -> dict[int, Any]:
    """For any op that only copies elements: run it on their numbers, to see where each went.

    Number 0 is an element that came from nowhere, such as padding.
    """
    count = 1

    def numbered(place: int) -> Array:
        nonlocal count
        shape = step.input(place, with_elements=False).shape
        start, count = count, count + math.prod(shape)
        return np.arange(start, count).reshape(shape)

    given = [step.each(at, numbered) if at in moved else step[at] for at in range(len(step))]
    went = step.run(op, *given)
    totals = np.zeros(count, next(dy for dy in dys if dy is not None).dtype)
    for numbers, dy in zip(went if isinstance(went, list | tuple) else [went], dys, strict=True):
        if dy is not None:
            np.add.at(totals, np.ravel(numbers), dy.ravel())
    return {
        at: [totals[it] for it in given[at]] if isinstance(given[at], list) else totals[given[at]]
        for at in moved
    }


def copies(names: str, *moved: int) -> None:
    """Declare ops that only copy the elements of some arguments."""
    places = [at if at in moved else None for at in range(max(moved) + 1)]
    gradient(names, *shared(lambda s: _followed(s, moved, s.node.op, s.dys), *places))


copies(
    """Reverse ReverseV2 ReverseSequence Roll ParallelConcat DynamicPartition XlaDynamicSlice
    SpaceToBatch SpaceToBatchND BatchToSpace BatchToSpaceND SpaceToDepth DepthToSpace
    ExtractImagePatches ExtractVolumePatches MatrixBandPart Diag DiagPart MatrixDiag MatrixDiagPart
    """,
    0,
)
copies("DynamicStitch ParallelDynamicStitch", 1)
copies("XlaDynamicUpdateSlice MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", 0, 1)
copies("MatrixDiagPartV2 MatrixDiagPartV3 PadV2 TensorScatterUpdate InplaceUpdate", 0, 2)
copies("MatrixDiagV2 MatrixDiagV3 TensorStridedSliceUpdate", 0, 4)
copies("OneHot", 2, 3)

gradient("Reshape ExpandDims Squeeze", lambda s: s.dy.reshape(s.shape()))
gradient("BroadcastTo", unchanged)
gradient("Fill", None, unchanged)
gradient("Transpose", lambda s: s.dy.transpose(np.argsort(s[1] % max(s.dy.ndim, 1))))
gradient("ConjugateTranspose", lambda s: conj(s.dy).transpose(np.argsort(s[1] % max(s.dy.ndim, 1))))
gradient("MirrorPad", lambda s: s.run("MirrorPadGrad", s.dy, s[1]))


def _tile(step: Backward) -> Array:
    pairs = zip(step[1].tolist(), step.shape(), strict=True)
    tiles = step.dy.reshape([size for pair in pairs for size in pair])
    return tiles.sum(tuple(range(0, tiles.ndim, 2)))


def _box(starts: Array, shape: tuple[int, ...]) -> tuple[Any, ...]:
    return (*[slice(at, at + size) for at, size in zip(starts.tolist(), shape, strict=True)], ...)


def _slice_index(step: Backward) -> Any:
    return _strided_index(step[1], step[2], step[3], **attributes_for(_strided_index, step.node))


gradient("Tile", _tile)
gradient("Pad", lambda s: s.dy[_box(s[1][:, 0], s.shape())])
gradient("Slice", lambda s: Pieces(s.shape(), _box(s[1], s.dy.shape), s.dy))
gradient("StridedSlice", lambda s: Pieces(s.shape(), _slice_index(s), s.dy))
gradient("StridedSliceGrad", None, None, None, None, lambda s: s.dy[_slice_index(s)])


def _concatenated(values: int, axis_at: int) -> Callable[[Backward], list[Array]]:
    def rule(step: Backward) -> list[Array]:
        axis = step[axis_at].item()
        ends = list(accumulate(shape[axis] for shape in step.shape(values)))
        return np.split(step.dy, ends[:-1], axis)

    return rule


gradient("ConcatV2", _concatenated(0, 1))
gradient("Concat", None, _concatenated(1, 0))
gradient("Split", None, lambda s: np.concatenate(s.all_filled(), s.x.item()))
gradient("SplitV", lambda s: np.concatenate(s.all_filled(), s[2].item()))
gradient("Pack", lambda s: list(np.moveaxis(s.dy, s.attrs["axis"], 0)))
gradient("Unpack", lambda s: np.stack(s.all_filled(), s.attrs["axis"]))


def _gather(step: Backward) -> Any:
    shape, indices, batch_dims = step.shape(), step[1], step.attrs.get("batch_dims", 0)
    axis = step[2].item() % len(shape) if len(step) > 2 else batch_dims
    if not batch_dims:
        return Pieces(shape, (*[slice(None)] * axis, indices), step.dy)
    numbers = np.arange(math.prod(shape)).reshape(shape)
    went = step.run("GatherV2", numbers, indices, np.array(axis))
    return Pieces(shape, np.unravel_index(went, shape), step.dy)


def _gather_nd(step: Backward) -> Any:
    shape, indices = step.shape(), step[1]
    if not indices.shape[-1]:
        return step.dy  # each index takes the whole tensor
    valid = ((indices >= 0) & (indices < shape[: indices.shape[-1]])).all(-1)
    return Pieces(shape, tuple(indices[valid].T), step.dy[valid])


def _scattered(step: Backward, indices: int = 1) -> Array:
    return step.run("GatherNd", step.dy, step[indices])


gradient("Gather GatherV2 ResourceGather", _gather)
gradient("GatherNd ResourceGatherNd", _gather_nd)
gradient("ScatterNd", None, lambda s: _scattered(s, 0))
gradient("TensorScatterAdd ScatterNdNonAliasingAdd", unchanged, None, _scattered)
gradient("TensorScatterSub", unchanged, None, lambda s: -_scattered(s))


def _overwrites(names: str, twin: str, updates: int) -> None:
    """Declare ops that do to a variable what `twin` does to a tensor."""
    places = [0, *[None] * (updates - 1), updates]
    gradient(
        both_forms(names), *shared(lambda s: _followed(s, (0, updates), twin, [s.held]), *places)
    )


_overwrites("ScatterNdUpdate", "TensorScatterUpdate", 2)
_overwrites("StridedSliceAssign", "TensorStridedSliceUpdate", 4)


def _rows_kept(step: Backward) -> Array:
    result = np.array(step.held)
    result[step[1]] = 0
    return result


def _rows_written(step: Backward) -> Array:
    """Of two updates to one row, the later stays."""
    rows, order = step[1], np.arange(step[1].size).reshape(step.shape(1))
    latest = np.full(len(step.held), -1)
    np.maximum.at(latest, rows, order)
    result = np.array(step.held[rows])
    result[latest[rows] != order] = 0
    return result


gradient(both_forms("ScatterUpdate"), _rows_kept, None, _rows_written)
gradient(both_forms("ScatterAdd"), kept, None, lambda s: s.held[s[1]])
gradient(both_forms("ScatterSub"), kept, None, lambda s: -s.held[s[1]])
gradient(both_forms("ScatterNdAdd"), kept, None, lambda s: s.run("GatherNd", s.held, s[1]))
gradient(both_forms("ScatterNdSub"), kept, None, lambda s: -s.run("GatherNd", s.held, s[1]))


def _top(step: Backward) -> Array:
    result = np.zeros(step.shape(), step.dy.dtype)
    np.put_along_axis(result, step.output(1).astype(np.intp), step.dy, -1)
    return result


gradient("TopK TopKV2", _top)
