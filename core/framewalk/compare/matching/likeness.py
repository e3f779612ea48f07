"""How alike two tensors' numbers are, when one may have its axes in another order."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import permutations
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from framewalk.compare.matching.traces import Computed
from framewalk.dtypes import Array

Layout = tuple[int, ...]  # an order of the axes that are longer than 1

_SAMPLE = 128
_MAX_AXES_PERMUTED = 4  # of more, only one at a time is moved
_FEW = 8  # elements, of which the spread says little
_PEAK = 16  # one element this many times further out than is allowed on average is too far
_MASKED, _UNMASKED = 1e8, 1e4


def long_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([size for size in shape if size != 1])


@lru_cache(64)
def layouts(rank: int) -> list[Layout]:
    """The first leaves the axes as they are."""
    if rank <= _MAX_AXES_PERMUTED:
        return list(permutations(range(rank)))
    return list(dict.fromkeys(_with_one_moved(rank)))


def _with_one_moved(rank: int) -> Iterator[Layout]:
    for axis in range(rank):
        rest = [it for it in range(rank) if it != axis]
        yield from ((*rest[:place], axis, *rest[place:]) for place in range(rank))


def laid_out(values: Array, layout: Layout) -> Array:
    return values.reshape(long_axes(values.shape)).transpose(layout)


@lru_cache(1024)
def _places(size: int) -> Array:
    if size <= _SAMPLE:
        return np.arange(size)
    return np.sort(np.random.default_rng(size).choice(size, _SAMPLE, replace=False))


def sample(values: Array) -> Array:
    """The same places in any tensor of this size."""
    return _tame(values.flat[_places(values.size)])


def _tame(values: Array) -> Array:
    wide = (values.real + values.imag if values.dtype.kind == "c" else values).astype(np.float64)
    return np.where(np.abs(wide) < 1e100, wide, 0)


def standardised(samples: Array) -> Array:
    """So that the product of two is their correlation."""
    centred = samples - samples.mean(-1, keepdims=True)
    return np.asarray(centred / np.linalg.norm(centred, axis=-1, keepdims=True).clip(1e-300))


def peak(values: Array) -> float:
    """The largest magnitude, which is infinite if there is a NaN."""
    if not values.size:
        return 0.0
    found = np.abs(values).max() if values.dtype.kind == "c" else max(values.max(), -values.min())
    return float(found) if found == found else inf


def root_mean_square(values: Array, largest: float | None = None) -> float:
    largest = peak(values) if largest is None else largest
    if largest in (0, inf):
        return largest
    flat = values.ravel(order="K")
    if not 1e-12 < largest < 1e12:  # the squares would leave a float's range
        flat = flat.astype(np.result_type(flat, np.float64)) / largest
        return largest * sqrt(np.vdot(flat, flat).real / flat.size)
    return sqrt(np.vdot(flat, flat).real / flat.size)


class Distance(NamedTuple):
    """Between what an op gave and what it should have given, as root mean squares."""

    whole: float
    within_range: float  # after the expected values are clipped to the tensor's quantised range
    clipped: float  # what that clipping loses


class Observed:
    """The real values of one tensor, to hold against others."""

    def __init__(self, tensor: Computed) -> None:
        self.tensor, self.values = tensor, tensor.real()
        quantisation = tensor.quantisation
        self.range = quantisation.range(tensor.dtype) if quantisation else None
        self.layouts = layouts(len(long_axes(tensor.shape)))
        ordinary, largest = self.values, peak(self.values)
        self._limit = None  # from which an element is a mask or not finite, and sets no scale
        if largest >= _MASKED:
            sizes = np.abs(ordinary)
            has_mask = (sizes < _UNMASKED).any() and not np.any(
                (sizes >= _UNMASKED) & (sizes < _MASKED)
            )
            self._limit = _MASKED if has_mask else inf
            ordinary = ordinary[sizes < self._limit]
            largest = peak(ordinary)
        self.peak, self.magnitude = largest, root_mean_square(ordinary, largest)
        is_few = ordinary.size < _FEW
        self.spread = self.magnitude if is_few else root_mean_square(ordinary - ordinary.mean())

    @cached_property
    def samples(self) -> Array:
        """One for each layout."""
        places = _places(self.values.size)
        return _tame(np.stack([laid_out(self.values, it).flat[places] for it in self.layouts]))

    def fitting(self, shape: tuple[int, ...]) -> list[Layout]:
        """The layouts that give this shape."""
        own, wanted = long_axes(self.tensor.shape), long_axes(shape)
        return [it for it in self.layouts if tuple([own[axis] for axis in it]) == wanted]

    def nearest_layout(self, expected: Array) -> tuple[Layout, float]:
        """With the distance that a sample suggests, which leaves clipping out."""
        theirs = sample(expected)
        if self.range:
            theirs = theirs.clip(*self.range)
        gaps = self.samples - theirs
        if self._limit:
            gaps[:, np.abs(theirs) >= self._limit] = 0
        errors = np.sqrt(np.einsum("ij,ij->i", gaps, gaps) / theirs.size)
        best = int(errors.argmin())
        for layout in self.fitting(expected.shape):  # a sample of few values may suit several
            if errors[place := self.layouts.index(layout)] <= errors[best] * 1.01:
                return layout, float(errors[place])
        return self.layouts[best], float(errors[best])

    def correlations(self, expected: Array) -> tuple[Layout, float]:
        """Like `nearest_layout`, whatever the scale and the offset."""
        found = standardised(self.samples) @ standardised(sample(expected))
        return self.layouts[int(found.argmax())], float(found.max())

    def beside(self, expected: Array, layout: Layout) -> Array:
        return laid_out(self.values, layout).reshape(expected.shape)

    def distance(self, expected: Array, layout: Layout) -> Distance:
        ours = laid_out(self.values, layout)
        expected = expected.reshape(ours.shape)
        whole, largest = self._sizes(ours, expected)
        if self.range is None or (
            self.range[0] <= expected.min() and expected.max() <= self.range[1]
        ):
            return Distance(whole, max(whole, largest / _PEAK), 0.0)
        inside = expected.clip(*self.range)
        rest, largest = self._sizes(ours, inside)
        return Distance(whole, max(rest, largest / _PEAK), root_mean_square(expected - inside))

    def _sizes(self, ours: Array, expected: Array) -> tuple[float, float]:
        gaps = np.asarray(ours - expected)
        if self._limit:
            is_same = (ours == expected) | (np.isnan(ours) & np.isnan(expected))
            is_masked = np.minimum(np.abs(ours), np.abs(expected)) >= self._limit
            gaps[is_same | (is_masked & (np.sign(ours) == np.sign(expected)))] = 0
        largest = peak(gaps)
        return root_mean_square(gaps, largest), largest
