"""How the integers of a quantised tensor stand for real numbers."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array


@dataclass(frozen=True, eq=False)
class Quantisation:
    """real = scale × (integer − zero point), with one pair for a tensor or one for each channel."""

    scales: Array
    zero_points: Array
    axis: int = 0  # of the channels

    def fits(self, shape: tuple[int, ...]) -> bool:
        count = self.scales.size
        return count == 1 or (0 <= self.axis < len(shape) and shape[self.axis] == count)

    def _spread(self, values: Array, rank: int) -> Array:
        return values.reshape(() if values.size == 1 else (-1,) + (1,) * (rank - self.axis - 1))

    def real(self, integers: Array) -> Array:
        offsets = integers.astype(np.float64) - self._spread(self.zero_points, integers.ndim)
        return np.asarray(offsets * self._spread(self.scales, integers.ndim), np.float32)

    def integers(self, real: Array, dtype: str) -> Array:
        """The nearest levels. What lies beyond the range goes to its ends."""
        held = dtypes.to_numpy(dtype)
        limits = ml_dtypes.iinfo(held)  # type: ignore[no-untyped-call]
        levels = np.rint(real / self._spread(self.scales.astype(np.float64), real.ndim))
        levels = levels + self._spread(self.zero_points, real.ndim)
        return np.asarray(np.clip(levels, limits.min, limits.max)).astype(held)
