"""How much error an op's own precision explains. All sizes are root mean squares."""

from collections.abc import Callable
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.compare.matching.likeness import Observed, long_axes, root_mean_square
from framewalk.compare.matching.traces import Computed, TensorTrace
from framewalk.debug.provenance import Origin, maker, sources, value_of
from framewalk.debug.steps import Output
from framewalk.dtypes import Array
from framewalk.graph.quantisation import STORED_AS_ATTRIBUTE
from framewalk.graph.traits import Trait
from framewalk.ops.maths.precision import float_info

_UNIFORM = 1 / sqrt(12)  # the error of rounding to steps of 1
_MAX_CANCELLATION = 8  # how much smaller a sum is taken to be, at most, than its terms suggest
_HOPS_TO_STORED_WEIGHTS = 4
_SAMPLE = 4096
_FLOAT32 = 2**-23
_SUMMING = frozenset({Trait.REDUCES, Trait.ADDS, Trait.SUBTRACTS})
_LEVELS = {"uint8": 2**8, "uint16": 2**16, "float16": 2**16}
_PACKED_SPAN = 6  # of weights that are packed into bytes, over their magnitude
_MIN_UNSCALED = 16  # elements; fewer 8-bit integers without a scale are zero points or indices


class _Weights(NamedTuple):
    """A constant input that the file holds in few bits."""

    error: float  # relative to its magnitude
    magnitude: float
    shape: tuple[int, ...]
    is_integer: bool  # the op is given its integers


class Noise:
    """The errors that the ops of one run are bound to make."""

    def __init__(self, trace: TensorTrace, observe: Callable[[Computed], Observed]) -> None:
        self._trace, self._observe = trace, observe
        self._weights: dict[str, list[_Weights]] = {}  # by the path of the op that reads them

    def is_coarse(self, tensor: Computed) -> bool:
        """Whether it or its weights have fewer bits than a float32."""
        is_narrow = tensor.quantisation is not None or _rounding(tensor.dtype) > 0
        is_narrow |= self._trace.unseen_error(tensor) > 0
        return is_narrow or bool(self._coarse_weights(tensor))

    def own(self, seen: Observed) -> float:
        """What its op adds to exact inputs, by the few bits that it works in."""
        tensor = seen.tensor
        given = self._largest_source(tensor) if self._coarse_weights(tensor) else None
        total = _rounding(tensor.dtype) * seen.magnitude
        if tensor.quantisation is not None:
            total = _UNIFORM * float(tensor.quantisation.scales.max())
        elif _is_quantised_as_it_runs(tensor):
            total = _UNIFORM
        for weights in self._coarse_weights(tensor):
            error, scale = weights.error, seen.magnitude
            if given and (tensor.is_heavy or Trait.MULTIPLIES in tensor.traits):
                terms = _terms(weights.shape, tensor.shape) if tensor.is_heavy else 1
                unsigned = sqrt(terms) * weights.magnitude * given.magnitude
                scale = float(np.clip(unsigned, scale, _MAX_CANCELLATION * scale))
            elif tensor.traits & {Trait.ADDS, Trait.SUBTRACTS}:
                scale = weights.magnitude
            if given and given.magnitude and weights.is_integer and not given.range:
                error = hypot(error, _UNIFORM * given.peak / 127 / given.magnitude)  # hybrid
            total = hypot(total, error * scale)
        return hypot(total, self._trace.unseen_error(tensor) * seen.magnitude)

    def lost_in_sum(self, seen: Observed) -> float:
        """A sum that should come to nothing holds only the errors of its terms.

        That is much of the sum itself, but nothing beside whatever it is later used with.
        """
        tensor = seen.tensor
        pools = any(it.size > tensor.size for it in tensor.sources)
        is_sum = tensor.traits & _SUMMING or (pools and not (tensor.is_heavy or tensor.only_moves))
        if (
            not is_sum
            or not (pools or tensor.quantisation)
            or not (given := self._largest_source(tensor))
        ):
            return 0.0
        if quantisation := given.tensor.quantisation:
            step = float(quantisation.scales.max())
            return step if seen.range and seen.range[1] - seen.range[0] < 4 * step else 0.0
        return _FLOAT32 * given.magnitude * sqrt(given.tensor.size / tensor.size)

    def _largest_source(self, tensor: Computed) -> Observed | None:
        largest = max(tensor.sources, key=lambda it: it.size, default=None)
        return self._observe(largest) if largest and largest.size else None

    def _coarse_weights(self, tensor: Computed) -> list[_Weights]:
        if tensor.path not in self._weights:
            found = list(filter(None, map(_as_stored, self._trace.fixed_inputs(tensor))))
            if found and tensor.step and (bits := tensor.step.site.node.attrs.get("bits")):
                found = [_Weights(_PACKED_SPAN * _UNIFORM / 2**bits, 0.0, found[0].shape, False)]
            self._weights[tensor.path] = found
        return self._weights[tensor.path]


def _rounding(dtype: str) -> float:
    """Relative to the value, for floats that are narrower than a float32."""
    if dtypes.is_float(dtype) and (held := dtypes.to_numpy(dtype)).itemsize < 4:
        return float(float_info(held).eps)
    return 0.0


def _is_quantised_as_it_runs(tensor: Computed) -> bool:
    is_byte = tensor.dtype in ("int8", "uint8") and not tensor.only_moves
    return is_byte and any(dtypes.is_float(it.dtype) for it in tensor.sources)


def _terms(weights: tuple[int, ...], result: tuple[int, ...]) -> float:
    """In each sum of a product or a convolution, whose weights have the channels at one end."""
    sizes = long_axes(weights) or (1,)
    channels = [it for it in (sizes[0], sizes[-1]) if it in result]
    return float(np.prod(sizes)) / max(channels or sizes)


def _as_stored(origin: Origin) -> _Weights | None:
    """Goes back through whatever widens a constant."""
    for hops in range(_HOPS_TO_STORED_WEIGHTS):
        origin = maker(origin)
        value = value_of(origin)
        if not isinstance(value, np.ndarray) or not value.size:
            return None
        if found := _precision(origin, value):
            return _Weights(*found, value.shape, not hops and value.dtype.kind in "iu")
        if not (earlier := sources(origin)):
            return None
        origin = earlier[0]
    return None


def _precision(origin: Origin, value: Array) -> tuple[float, float] | None:
    """Its relative error and its magnitude, unless it is as good as a float32."""
    dtype = dtypes.name_of(value.dtype)
    node = origin.step.site.node
    quantisation = node.quantisation(origin.port) if isinstance(origin, Output) else None
    if (stored := str(node.attrs.get(STORED_AS_ATTRIBUTE))) in _LEVELS and dtypes.is_float(dtype):
        magnitude, step = root_mean_square(value), float(np.ptp(value)) / _LEVELS[stored]
        return _rounding(stored) / 2 or _UNIFORM * step / (magnitude or 1), magnitude
    if value.dtype.itemsize >= 4 or dtype == "bool":
        return None
    some = value.flat[:: value.size // _SAMPLE | 1].astype(np.float64)
    if quantisation and quantisation.applies_to(value):
        step = root_mean_square(quantisation.scales)
        magnitude = step * root_mean_square(some - quantisation.zero_points.mean())
    else:
        if dtypes.is_float(dtype):
            return _rounding(dtype) / 2, root_mean_square(some[np.isfinite(some)])
        if value.size < _MIN_UNSCALED:
            return None
        magnitude, step = float(some.std()), 1.0
    return (_UNIFORM * step / magnitude, magnitude) if magnitude else None
