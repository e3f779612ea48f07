"""Says how a wrong tensor departs from the right one, where the values show it."""

from math import inf

import numpy as np

from framewalk.compare.matching.likeness import (
    peak,
    root_mean_square,
)
from framewalk.dtypes import Array
from framewalk.presentation.text import number_text
from framewalk.wording import counted

_LEFT_OVER = 0.1  # of the error, which a relation may leave unexplained
_LEFT_BY_SHIFT = 0.45  # part of a pixel is only roughly a blend of two
_LEAST_SHIFT = 0.15
_PERMUTED = "is permuted: it holds A's values in another order"
_MAX_ELEMENTS = 2**18  # in a fit


def relation(expected: Array, found: Array, allowed: float, weights: str = "") -> str:
    """Such as "is scaled by 2". `weights` is what `other_weights` says. Empty if nothing fits."""
    if peak(found) == inf or peak(expected) == inf:
        count = np.count_nonzero(np.isfinite(found) != np.isfinite(expected))
        return f"is finite on one side only, in {counted(int(count), 'element')}" * bool(count)
    if np.iscomplexobj(found) or np.iscomplexobj(expected):
        return weights
    error = root_mean_square(found - expected)
    left = min(max(allowed, _LEFT_OVER * error), error / 2, root_mean_square(expected) / 3)
    return (
        _clipped(expected, found, left, min(left, allowed))
        or _scaled(expected, found, left)
        or weights
        or _shifted(expected, found)
        or _PERMUTED * _is_permuted(expected, found, min(allowed / 2, _LEFT_OVER * error))
    )


def _span(values: Array) -> str:
    return " to ".join(number_text(float(it) + 0.0, 3) for it in (values.min(), values.max()))


def _clipped(expected: Array, found: Array, left: float, margin: float) -> str:
    if (
        found.min() < found.max()
        and root_mean_square(expected.clip(found.min(), found.max()) - found) <= left
    ):
        count = np.count_nonzero(
            np.abs(expected - expected.clip(found.min(), found.max())) > margin
        )
        share = f"{count:,} of {found.size:,} values"
        return f"is clipped to {_span(found)}, where A's spans {_span(expected)} ({share})"
    if (
        expected.min() < expected.max()
        and root_mean_square(found.clip(expected.min(), expected.max()) - expected) <= left
    ):
        return f"spans {_span(found)}, where A's is clipped to {_span(expected)}"
    return ""


def _scaled(expected: Array, found: Array, left: float) -> str:
    stride = expected.size // _MAX_ELEMENTS | 1
    x, y = (it.flat[::stride].astype(np.float64) for it in (expected, found))
    if x.size < 3 or not x.std():
        return ""
    factor = float(x @ y / (x @ x))
    if root_mean_square(y - factor * x) <= left and root_mean_square(factor * x) > 2 * left:
        return f"is scaled by {number_text(factor, 3)}"
    if (y - x).std() <= left:
        return f"is offset by {number_text(float((y - x).mean()), 3)}"
    factor, offset = map(float, np.polyfit(x, y, 1))
    if root_mean_square(y - factor * x - offset) <= left < y.std() / 2:
        return f"is scaled by {number_text(factor, 3)} and offset by {number_text(offset, 3)}"
    return ""


def _shifted(expected: Array, found: Array) -> str:
    """Fits the error to the steps from each element to its neighbours."""
    axes = [axis for axis, size in enumerate(expected.shape) if size > 3]
    if expected.ndim < 3 or not axes or len(axes) > 4:
        return ""
    inner = [slice(1, min(size - 1, 49)) if size > 3 else slice(2) for size in expected.shape]

    def moved(*moves: tuple[int, int]) -> Array:
        window = list(inner)
        for axis, by in moves:
            window[axis] = slice(inner[axis].start - by, inner[axis].stop - by)
        return expected[tuple(window)].ravel().astype(np.float64)

    still = moved()
    error = found[tuple(inner)].ravel() - still
    ways = [[(axis, by)] for axis in axes for by in (1, -1)]
    ways += [[(a, by), (b, by)] for a in axes for b in axes if a < b for by in (1, -1)]
    if error.size < 4 * len(ways) or not error.any():
        return ""
    steps = np.stack([moved(*way) - still for way in ways], 1)
    shares = np.linalg.lstsq(steps, error, rcond=None)[0]
    if root_mean_square(error - steps @ shares) > _LEFT_BY_SHIFT * root_mean_square(error):
        return ""
    shifts = {
        axis: abs(
            sum(share * dict(way).get(axis, 0) for share, way in zip(shares, ways, strict=True))
        )
        for axis in axes
    }
    along = [str(axis) for axis, shift in shifts.items() if shift >= _LEAST_SHIFT]
    if not along:
        return ""
    amount = "a pixel" if max(shifts.values()) > 0.9 else "part of a pixel"
    return (
        f"is shifted by {amount} along {'axes' if len(along) > 1 else 'axis'} {' and '.join(along)}"
    )


def _is_permuted(expected: Array, found: Array, left: float) -> bool:
    return root_mean_square(np.sort(expected, axis=None) - np.sort(found, axis=None)) <= left
