"""Samplers that use as many random numbers as they need, in the order that TensorFlow does.

Each result reads its own stretch of the stream, so all of them can be drawn side by side. Gamma
is by Marsaglia and Tsang's method, and Poisson and binomial by Hörmann's, or by counting where
the mean is small. A shape ends with that of the parameters.
"""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.limits import check_tensor_size
from framewalk.ops.blas import scipy_module
from framewalk.ops.maths.precision import finite_range
from framewalk.ops.random.philox import RESERVED_PER_NUMBER, Stream, box_muller, fractions

_SMALL_MEAN = 10
_RESERVED_PER_SMALL_BINOMIAL = 42
_LARGEST_MEAN = 1e18
_WORKING_BYTES = 128  # for each result


class _Stretches:
    """A reader for each result. A block gives two numbers, of which the second is used first."""

    def __init__(self, stream: Stream, starts: Array) -> None:
        self._stream = stream
        self._places = starts
        self._spare: dict[object, Array] = defaultdict(lambda: np.full(len(starts), np.nan))

    def read(self, rows: Array, kind: Callable[[Array, str], Array] = fractions) -> Array:
        spare = self._spare[kind]
        numbers = spare[rows]
        lacking = np.isnan(numbers)
        refilled = rows[lacking]
        pairs = kind(self._stream.blocks(self._places[refilled]).ravel(), "float64")
        self._places[refilled] += 1
        spare[rows] = np.nan
        spare[refilled], numbers[lacking] = pairs[::2], pairs[1::2]
        return numbers


def _repeat(attempt: Callable[[Array], tuple[Array, Array]], wanted: Array, into: Array) -> None:
    """`attempt` takes the rows that are still waiting, and gives values and which to accept."""
    rows = np.flatnonzero(wanted)
    while rows.size:
        check_cancelled()
        values, accepted = attempt(rows)
        into[rows[accepted]] = values[accepted]
        rows = rows[~accepted]


def _for_each_result(parameter: Array, shape: tuple[int, ...]) -> Array:
    """All the samples of one parameter are drawn before those of the next."""
    check_tensor_size(shape, _WORKING_BYTES)
    return np.repeat(parameter.ravel(), math.prod(shape[: len(shape) - parameter.ndim]))


def _arranged(results: Array, parameter: Array, shape: tuple[int, ...]) -> Array:
    return results.reshape(parameter.size or 1, -1).T.reshape(shape)


def gamma(stream: Stream, shape: tuple[int, ...], concentration: Array) -> Array:
    alpha = _for_each_result(concentration, shape).astype(np.float64)
    source = _Stretches(stream, np.arange(len(alpha)) * RESERVED_PER_NUMBER)
    level = alpha + np.where(alpha < 1, 2 / 3, -1 / 3)

    def attempt(rows: Array) -> tuple[Array, Array]:
        normal = source.read(rows, box_muller)
        cube = (1 + 1 / 3 / np.sqrt(level[rows]) * normal) ** 3
        usable = ~(cube <= 0)
        uniform = np.ones(len(rows))
        uniform[usable] = source.read(rows[usable])
        bound = normal**2 / 2 + level[rows] * (1 - cube + np.log(cube))
        accepted = (uniform < 1 - 0.0331 * normal**4) | (np.log(uniform) < bound)
        return level[rows] * cube, usable & accepted

    results = np.empty(len(alpha))
    _repeat(attempt, alpha != 1, results)
    exponential, boosted = np.flatnonzero(alpha == 1), np.flatnonzero(alpha < 1)
    results[exponential] = -np.log1p(-source.read(exponential))
    results[boosted] *= source.read(boosted) ** (1 / alpha[boosted])
    return _arranged(results, concentration, shape)


def poisson(stream: Stream, shape: tuple[int, ...], rates: Array, dtype: str) -> Array:
    gammaln = scipy_module("special").gammaln
    rate = _for_each_result(rates, shape).astype(np.float64)
    highest = finite_range(dtypes.zeros((), dtype))[1]
    if not np.all(rate <= (most := min(highest, _LARGEST_MEAN))):
        raise OpError(f"A rate must be at most {most:g}, not {rate.max():g}.")
    source = _Stretches(stream, np.arange(len(rate)) * RESERVED_PER_NUMBER)
    product, events = np.ones(len(rate)), np.full(len(rate), -1.0)

    def count(rows: Array) -> tuple[Array, Array]:
        product[rows] *= source.read(rows)
        events[rows] += 1
        return events[rows], product[rows] <= np.exp(-rate[rows])

    def attempt(rows: Array) -> tuple[Array, Array]:
        mean, across, height = rate[rows], source.read(rows) - 0.5, source.read(rows)
        margin, width = 0.5 - np.abs(across), 0.931 + 2.53 * np.sqrt(mean)
        tail = 0.02483 * width - 0.059
        drawn = np.floor((2 * tail / margin + width) * across + mean + 0.43)
        is_central = (margin >= 0.07) & (height <= 0.9277 - 3.6224 / (width - 2))
        is_outside = (drawn < 0) | ((margin < 0.013) & (height > margin))
        hat = height * (1.1239 + 1.1328 / (width - 3.4)) / (tail / margin**2 + width)
        is_under = np.log(hat) <= drawn * np.log(mean) - mean - gammaln(drawn + 1)
        return drawn, (drawn <= highest) & (is_central | (is_under & ~is_outside))

    results = np.empty(len(rate))
    _repeat(count, rate < _SMALL_MEAN, results)
    _repeat(attempt, rate >= _SMALL_MEAN, results)
    return _arranged(results, rates, shape)


def binomial(stream: Stream, shape: tuple[int, ...], counts: Array, chances: Array) -> Array:
    gammaln = scipy_module("special").gammaln
    counts, chances = np.broadcast_arrays(counts, chances)
    trials, chance = _for_each_result(counts, shape), _for_each_result(chances, shape)
    is_flipped = chance > 0.5  # then failures are drawn
    chance = np.where(is_flipped, 1 - chance, chance)
    is_small = trials * chance < _SMALL_MEAN  # rounded as the inputs are
    trials, chance = np.maximum(trials.astype(np.float64), 0), chance.astype(np.float64)
    if not np.all(trials <= _LARGEST_MEAN):
        raise OpError(f"A count must be at most {_LARGEST_MEAN:g}, not {trials.max():g}.")
    reserved = np.where(is_small, _RESERVED_PER_SMALL_BINOMIAL, RESERVED_PER_NUMBER)
    source = _Stretches(stream, np.arange(len(trials)) * reserved)
    waited, events = np.zeros(len(trials)), np.full(len(trials), -1.0)

    def count(rows: Array) -> tuple[Array, Array]:
        waited[rows] += np.ceil(np.log(source.read(rows)) / np.log1p(-chance[rows]))
        events[rows] += 1
        return events[rows], waited[rows] > trials[rows]

    def attempt(rows: Array) -> tuple[Array, Array]:
        n, p, across, height = trials[rows], chance[rows], source.read(rows), source.read(rows)
        across -= 0.5
        deviation, margin = np.sqrt(n * p * (1 - p)), 0.5 - np.abs(across)
        width = 1.15 + 2.53 * deviation
        tail = 0.0248 * width + 0.01 * p - 0.0873
        drawn = np.floor((2 * tail / margin + width) * across + n * p + 0.5)
        is_central = (margin >= 0.07) & (height <= 0.92 - 4.2 / width)
        hat = height * (2.83 + 5.1 / width) * deviation / (tail / margin**2 + width)
        here, at_mode = (
            k * np.log(p / (1 - p)) - gammaln(k + 1) - gammaln(n - k + 1)
            for k in (drawn, np.floor((n + 1) * p))
        )
        return drawn, is_central | ((drawn >= 0) & (drawn <= n) & (np.log(hat) <= here - at_mode))

    results = np.where(np.isnan(chance) & (trials > 0), np.nan, 0)
    is_open = (trials > 0) & (chance > 0)
    _repeat(count, is_open & is_small, results)
    _repeat(attempt, is_open & ~is_small, results)
    return _arranged(np.where(is_flipped, trials - results, results), counts, shape)


def multinomial(stream: Stream, logits: Array, samples: int) -> Array:
    """A class whose logit is not finite is never drawn. A row of them gives the class count.

    These are the draws of TensorFlow on one thread. With more, later rows depend on how many.
    """
    logits = logits.astype(np.float64)
    possible = np.isfinite(logits)
    peaks = logits.max(axis=1, keepdims=True, where=possible, initial=-np.inf)
    totals = np.cumsum(np.where(possible, np.exp(logits - peaks), 0), axis=1)
    uniform = stream.uniform(len(logits) * samples, "float64").reshape(len(logits), samples)
    targets = uniform * totals[:, -1:]
    drawn = [np.searchsorted(*row, side="right") for row in zip(totals, targets, strict=True)]
    return np.array(drawn, np.int64).reshape(targets.shape)
