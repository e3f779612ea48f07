"""Tensors that another runtime or a device wrote out, put in the order of the run that they copy.

A dump has no edges. Each tensor borrows those of the tensor of A that it is named after or looks
like, and one with neither follows the tensor before it in the file.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import sqrt

import numpy as np

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.compare.matching.candidates import Lookalikes, layers_in, made_from, since
from framewalk.compare.matching.likeness import Observed, laid_out
from framewalk.compare.matching.traces import Computed, TensorTrace
from framewalk.dtypes import Array
from framewalk.graph.quantisation import Quantisation

_MIN_TELLING = 64  # elements, in which a coarse precision is no accident
_SAMPLE = 2**16
_HALF_ERROR, _BYTE_ERROR = 2**-10, 0.015  # of one layer, whose weights the dump does not show


class DumpTrace(TensorTrace):
    """`named` gives A's tensor for the keys that are names in A."""

    def __init__(
        self, arrays: Mapping[str, Array], first: TensorTrace, named: Mapping[str, Computed]
    ) -> None:
        super().__init__()
        self._lookalikes = Lookalikes(first)
        self._layer_error = 0.0
        self._layers: dict[Computed, int] = {}  # that lie between it and its sources
        self.anchors: dict[Computed, Computed] = {}  # the tensor of A's that each seems to be
        sizes = {it.size for it in first.tensors if it.size}
        placed, place = [], 0
        for key, array in arrays.items():
            check_cancelled()
            tensor = Computed(0, key, array, array.shape, dtypes.name_of(array.dtype))
            if tensor.size in sizes:
                tensor, anchor = self._anchored(tensor, named.get(key))
                place = anchor.index if anchor else place
                placed.append((place, tensor, anchor))
        self._link([it[1:] for it in sorted(placed, key=lambda it: it[0])])

    def unseen_error(self, tensor: Computed) -> float:
        return self._layer_error * sqrt(self._layers.get(tensor, 1))

    def _anchored(
        self, tensor: Computed, anchor: Computed | None
    ) -> tuple[Computed, Computed | None]:
        seen = Observed(tensor)
        if anchor and anchor.size != tensor.size:
            anchor = None
        is_narrow = dtypes.is_integer(tensor.dtype) and tensor.recorded().itemsize <= 2
        if is_narrow and (like := anchor or self._lookalikes.correlated(seen)) and like.is_inexact:
            self._layer_error = _BYTE_ERROR
            return replace(tensor, quantisation=like.quantisation or _fitted(seen, like)), like
        anchor = anchor or next(iter(self._lookalikes.of(seen)), None)
        if anchor and not anchor.is_feed and tensor.is_inexact:
            error = _precision(seen.values)
            if error > _precision(anchor.real()):
                self._layer_error = max(self._layer_error, error)
        return tensor, anchor

    def _link(self, tensors: list[tuple[Computed, Computed | None]]) -> None:
        holders: dict[Computed, Computed] = {}
        for tensor, anchor in tensors:
            before = made_from(anchor, holders.__contains__) if anchor else None
            sources = self.tensors[-1:] if before is None else [holders[it] for it in before]
            tensor.index, tensor.sources = len(self.tensors), tuple(sources)
            self.add(tensor)
            if anchor:
                self._layers[tensor] = layers_in(since(anchor, holders.__contains__)) or 1
                self.anchors[tensor], holders[anchor] = anchor, tensor


def _precision(values: Array) -> float:
    """The error of a layer, if these floats were computed in fewer bits than they are held in."""
    some = values.flat[:: values.size // _SAMPLE | 1]
    levels = np.unique(some[np.isfinite(some)])
    if some.size < _MIN_TELLING or levels.size < 8 or some.dtype.kind == "c":
        return 0.0
    steps = (levels - levels[0]) / np.diff(levels).min()
    if steps[-1] < 257 and np.abs(steps - np.rint(steps)).max() < 0.05:
        return _BYTE_ERROR
    with np.errstate(over="ignore"):
        return _HALF_ERROR * np.array_equal(levels, levels.astype(np.float16))


def _fitted(seen: Observed, like: Computed) -> Quantisation:
    """The scale and zero point that bring some integers nearest to A's numbers."""
    expected = like.real()
    found = laid_out(seen.values, seen.correlations(expected)[0]).ravel()
    inside = (found > found.min()) & (found < found.max())  # the ends may be clipped
    inside |= np.count_nonzero(inside) < 3
    integers, real = found[inside].astype(np.float64), expected.ravel()[inside].astype(np.float64)
    scale = real.std() / integers.std() if integers.std() and real.std() else 1.0
    return Quantisation(np.array([scale]), np.array([integers.mean() - real.mean() / scale]))
