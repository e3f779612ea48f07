"""A gradient on its way back, with a note of where it went bad."""

import math
from typing import NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.gradients.backward import Gradient, Pieces, Slots

_SAFE_SQUARES = 1e-30, 1e30  # between these, float32 has lost nothing that matters


class Mishap(NamedTuple):
    """The step at which a gradient became NaN or infinite, or else zero throughout."""

    step: int
    input: int | None  # whose gradient it spoiled; None if that happened in adding several up
    element: int = 0  # the first bad one, in that input
    is_nan: bool = False
    masked_by: int | None = None  # a Select, if the NaN arose where that had sent back a zero
    size_before: float | None = None


class Adjoint(NamedTuple):
    """The gradient of one value, as far as it has been added up."""

    value: Gradient
    size: float | None  # its Euclidean norm; None for one in pieces or slots
    spoiled: Mishap | None = None
    zeroed: Mishap | None = None
    selected_at: int | None = None  # the last Select that it came back through

    @property
    def whole(self) -> Array | Slots:
        return self.value.dense() if isinstance(self.value, Pieces) else self.value

    def plus(self, other: "Adjoint", step: int) -> "Adjoint":
        """Uses up both."""
        value = _sum(self.value, other.value)
        spoiled, zeroed = _first(self.spoiled, other.spoiled), self.zeroed and other.zeroed
        selected_at = other.selected_at if self.selected_at is None else self.selected_at
        return judged(Adjoint(value, None, spoiled, zeroed, selected_at), step, None)


def _first(a: Mishap | None, b: Mishap | None) -> Mishap | None:
    return b if a is None or (b is not None and b.is_nan and not a.is_nan) else a


def judged(adjoint: Adjoint, step: int, place: int | None) -> Adjoint:
    """With its size, and blamed on this step if it has gone bad and no later one is blamed."""
    value, _, spoiled, zeroed, selected_at = adjoint
    if not isinstance(value, np.ndarray):
        return adjoint
    size = norm(value)
    if math.isfinite(size):
        spoiled = None
    elif spoiled is None:
        is_nan = math.isnan(size)
        element = int(np.argmax(np.isnan(value) if is_nan else ~np.isfinite(value)))
        spoiled = Mishap(step, place, element, is_nan)
    zeroed = (zeroed or Mishap(step, place)) if size == 0 else None
    return Adjoint(value, size, spoiled, zeroed, selected_at)


def norm(x: Array) -> float:
    flat = x.ravel("K")
    squares = float(np.vdot(flat, flat).real)
    if _SAFE_SQUARES[0] < squares < _SAFE_SQUARES[1]:
        return math.sqrt(squares)
    largest = float(abs(flat).max(initial=0))
    if not 0 < largest < math.inf:
        return largest
    return min(largest * float(np.linalg.norm(flat / largest)), np.finfo(float).max)


def _sum(a: Gradient, b: Gradient) -> Gradient:
    if isinstance(a, dict) or isinstance(b, dict):
        assert isinstance(a, dict) and isinstance(b, dict)
        more, fewer = (a, b) if len(a) >= len(b) else (b, a)
        for slot, item in fewer.items():
            more[slot] = _sum(more[slot], item) if slot in more else item
        return more
    if isinstance(a, Pieces) and isinstance(b, Pieces):
        return a.absorb(b)
    first, second = (it.dense() if isinstance(it, Pieces) else it for it in (a, b))
    return np.asarray(first + second)


def fitted(gradient: Array, like: Array) -> Array:
    """Summed over the axes that `like` was broadcast along, and of its kind and precision."""
    gradient = np.asarray(gradient)
    if gradient.shape != like.shape:
        gradient = np.broadcast_to(gradient, np.broadcast_shapes(gradient.shape, like.shape))
        extra = gradient.ndim - like.ndim
        axes = (*range(extra), *[extra + axis for axis, dim in enumerate(like.shape) if dim == 1])
        gradient = np.asarray(gradient.sum(axes)).reshape(like.shape)
    if gradient.dtype == like.dtype and like.itemsize >= 4:
        return gradient
    if like.dtype.kind != "c":
        gradient = gradient.real
    return gradient.astype(like.dtype if like.itemsize >= 4 else np.float32, copy=False)
