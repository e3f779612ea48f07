"""Whether two layers have the same weights, whatever a converter folded into them."""

from collections.abc import Iterable, Iterator

import numpy as np

from framewalk.compare.matching.likeness import laid_out, layouts, long_axes
from framewalk.compare.matching.traces import Computed, TensorTrace
from framewalk.debug.provenance import maker, value_of
from framewalk.debug.steps import Output
from framewalk.dtypes import Array

OTHER_WEIGHTS = "has other weights"
_SAME = 0.98  # the cosine between a channel's weights


def weights_of(trace: TensorTrace, tensors: Iterable[Computed]) -> Iterator[Array]:
    """The matrices and filters of the layers among them."""
    fixed = (it for tensor in tensors if tensor.is_heavy for it in trace.fixed_inputs(tensor))
    for origin in map(maker, fixed):
        value = value_of(origin)
        is_numbers = isinstance(value, np.ndarray) and value.dtype.kind != "O"
        if is_numbers and isinstance(origin, Output) and len(long_axes(value.shape)) > 1:
            quantisation = origin.step.site.node.quantisation(origin.port)
            yield quantisation.real(value) if quantisation else value.real.astype(np.float32)


def other_weights(first: Iterable[Array], second: Iterable[Array]) -> str:
    """Of the weights on the two sides that have one size. Empty unless some plainly differ."""
    theirs = list(first)
    for ours in second:
        alike = [it for it in theirs if it.size == ours.size]
        if alike and all(cosine < _SAME for it in alike for cosine in _cosines(it, ours)):
            numbers = np.sort(ours, axis=None)
            if any(np.array_equal(numbers, np.sort(it, axis=None)) for it in alike):
                return "has A's weights in another order"
            return OTHER_WEIGHTS
    return ""


def _cosines(first: Array, second: Array) -> Iterator[float]:
    """For each way to lay the second over the first, that of a poorly matched channel."""
    first = first.reshape(long_axes(first.shape))
    for layout in layouts(len(long_axes(second.shape))):
        turned = laid_out(second, layout).reshape(first.shape)
        for axis in (0, -1):
            x, y = (
                np.moveaxis(it, axis, 0).reshape(first.shape[axis], -1) for it in (first, turned)
            )
            lengths = np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1)
            cosines = np.abs(np.einsum("ij,ij->i", x, y))[lengths > 0] / lengths[lengths > 0]
            yield float(np.quantile(cosines, 0.1)) if cosines.size else 0.0
