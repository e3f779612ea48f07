"""Ranks a quantised model's layers by the error that each adds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import ml_dtypes
import numpy as np

from framewalk.compare.gaps import error_text
from framewalk.compare.matching.ledger import Fit, Ledger
from framewalk.compare.matching.noise import Noise

NOTABLE = 0.05  # of a tensor's spread
_LITTLE_USED = 0.25


@dataclass(frozen=True)
class LayerError:
    """What quantising costs at one of B's ops, in its worst iteration."""

    node: str
    name: str
    added: float  # on B's own inputs, relative to the tensor's spread
    clipped: float | None  # the share of its elements at an end of the range that is not zero
    used: float | None  # the share of its range that its values span
    advice: str

    HEADINGS: ClassVar = ("layer", "error added", "clipped", "range used", "advice")

    @property
    def cells(self) -> tuple[str, ...]:
        shares = ("" if it is None else f"{100 * it:.3g}%" for it in (self.clipped, self.used))
        return self.name, error_text(self.added), *shares, self.advice


def rank_layers(ledger: Ledger, noise: Noise, name: Callable[[str], str]) -> list[LayerError]:
    """The worst first. Empty unless something has fewer bits than a float32."""
    worst: dict[str, Fit] = {}
    for tensor, fit in {**ledger.matches, **ledger.faults}.items():
        if fit.distance.whole and (fit.spread or fit.is_swamped) and noise.is_coarse(tensor):
            worst[tensor.path] = max(worst.get(tensor.path, fit), fit, key=lambda it: it.added)
    ranked = sorted(worst.values(), key=lambda it: -it.added)
    return [_layer(fit, name(fit.second.path), fit.second in ledger.faults) for fit in ranked]


def _layer(fit: Fit, name: str, is_fault: bool) -> LayerError:
    tensor, clipped, used, advice = fit.second, None, None, ""
    if tensor.quantisation is not None:
        integers = tensor.recorded()
        limits = ml_dtypes.iinfo(integers.dtype)  # type: ignore[no-untyped-call]
        clipped = tensor.quantisation.ends(integers).share
        used = float(np.ptp(integers.astype(np.int64))) / (limits.max - limits.min)
    if fit.added >= NOTABLE:
        if fit.is_swamped:
            advice = "leave it in float, or mask with a smaller number"
        elif fit.distance.clipped > 0.7 * fit.distance.whole:
            # A sum that should be zero has a tiny range, which clips only its rounding errors.
            advice = "calibrate again: its range is too narrow" * (fit.distance.whole > fit.allowed)
        elif is_fault:
            advice = "check it: quantising does not explain this"
        elif used is not None and used < _LITTLE_USED and tensor.size > 32:
            advice = "calibrate again: its range is too wide"
        else:
            advice = "leave it in float"
    return LayerError(tensor.path, name, fit.added, clipped, used, advice)
