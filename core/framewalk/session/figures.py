"""The actual shape, range and NaN count of every tensor, measured only when a view asks."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.moment import Moment
from framewalk.debug.range_ends import ends_of
from framewalk.debug.recording import Recording
from framewalk.debug.steps import Output, live_outputs
from framewalk.graph.nodes import TensorRef
from framewalk.graph.quantisation import RangeEnds
from framewalk.presentation.elements import Viewed
from framewalk.presentation.statistics import Statistics
from framewalk.session.events import Event, Events
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs


class Measured(NamedTuple):
    """One value of a tensor."""

    shape: tuple[int, ...]
    statistics: Statistics | None  # None for text and complex numbers, which have no range
    ends: RangeEnds | None  # of a quantised tensor that the run computed or was fed


_Known = dict[tuple[int, int], Measured | None]  # by step and port


class TensorFigures:
    """Of each tensor's latest value, at the position on show."""

    def __init__(self, events: Events, scheduler: Scheduler, runs: Runs) -> None:
        self._events, self._scheduler, self._runs = events, scheduler, runs
        self._known: WeakKeyDictionary[Recording, _Known] = WeakKeyDictionary()
        self._figures: dict[str, Measured] = {}
        self._place: tuple[ref[Recording], int] | None = None

    @property
    def current(self) -> dict[str, Measured] | None:
        """None until `measure` has caught up with the run."""
        run = self._runs.current
        return self._figures if run and self._place == (ref(run.recording), run.position) else None

    def measure(self, tensors: Iterable[str]) -> None:
        run = self._runs.current
        if run is None or self.current is not None:
            return
        moment, known = run.now, self._known.setdefault(run.recording, {})

        def show(figures: dict[str, Measured]) -> None:
            self._figures, self._place = figures, (ref(moment.recording), moment.position)
            self._events.emit(Event.FIGURES)

        def work() -> dict[str, Measured]:
            found = ((tensor, _latest(moment, tensor, known)) for tensor in tensors)
            return {tensor: measured for tensor, measured in found if measured}

        self._scheduler.submit(Job("Measuring the tensors", work, show, uses_run=True))


def _latest(moment: Moment, tensor: str, known: _Known) -> Measured | None:
    check_cancelled()
    outputs = live_outputs(moment.recording, *TensorRef.parse(tensor), moment.position)
    if (output := next(outputs, None)) is None:
        return None
    key = output.step.index, output.port
    if key not in known:
        known[key] = _measured(output)
    return known[key]


def _measured(output: Output) -> Measured | None:
    value = output.value
    if not isinstance(value, np.ndarray):
        return None
    has_range = value.dtype.kind not in "Oc"
    statistics = Statistics.measure(Viewed(value)) if has_range else None
    return Measured(value.shape, statistics, ends_of(output))
