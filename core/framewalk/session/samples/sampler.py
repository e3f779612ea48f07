"""Gives each sample's request and the state that it starts from, and runs it."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from framewalk.cancellation import check_cancelled
from framewalk.debug.run import Run
from framewalk.debug.runner import RunSpec
from framewalk.dtypes import Array
from framewalk.engine.feeding import as_tensor
from framewalk.engine.machine import Machine
from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.errors import FileError, FramewalkError, LimitError, UsageError
from framewalk.formats.feeds import filled
from framewalk.formats.series import Reader, Series
from framewalk.limits import MAX_SAMPLES, RECORDING_BUDGET, STREAM_STATES_KEPT
from framewalk.loaded_model import LoadedModel
from framewalk.wording import counted


class _Carried(NamedTuple):
    state: State
    fed_back: Mapping[str, Any]


@dataclass
class SampleTurn:
    """One sample, about to be run. Whoever runs it sets `outputs`, and may replace `state`."""

    number: int
    request: Request | FramewalkError  # or why its values are of no use
    state: State  # the run's to change
    outputs: Sequence[Array] = ()


class Sampler:
    """A stream keeps the state before a few of its samples, and replays from the nearest one."""

    def __init__(
        self,
        model: LoadedModel,
        series: Mapping[str, Series],
        make_request: Callable[[dict[str, Any]], Request],
        state: State,
        carries: bool = False,
        feedback: Mapping[str, str] | None = None,
        first_values: Mapping[str, Any] | None = None,
    ) -> None:
        """`make_request` adds the other feeds. A fed-back input starts as given, or as zeros."""
        self.model, self.series, self._make_request = model, series, make_request
        self.carries, self.feedback = carries, feedback or {}
        self.count = self._common_count()
        self.clipped: dict[str, str] = {}  # what quantising did to the first sample that it clipped
        self._requests = model.requests
        self._places = {it: model.requests.find(it, True) for it in (*series, *self.feedback)}
        self._template: Request | None = None
        self._spacing = math.ceil(self.count / STREAM_STATES_KEPT)
        given = first_values or {}
        fed_back = {it: given[it] if it in given else self._zeros(it) for it in self.feedback}
        self._kept = {0: _Carried(state, fed_back)}

    @property
    def is_stream(self) -> bool:
        return self.carries or bool(self.feedback)

    def name(self, number: int) -> str:
        """A file's name, or a block's time. Empty for a row."""
        return next(filter(None, (it.name(number) for it in self.series.values())), "")

    def title(self, number: int) -> str:
        return f"sample {number}" + (f" ({name})" if (name := self.name(number)) else "")

    def _common_count(self) -> int:
        counts = {self._input(tensor): it.count for tensor, it in self.series.items()}
        if len(set(counts.values())) > 1:
            each = ", ".join(f"{name} has {count:,}" for name, count in counts.items())
            raise UsageError(f"The inputs differ in their samples: {each}. Give each as many.")
        if not (count := max(counts.values(), default=0)):
            raise UsageError("There are no samples. Check that it is the right file or folder.")
        if count > MAX_SAMPLES:
            raise LimitError(f"There are more than {MAX_SAMPLES:,} samples. Run them in parts.")
        return count

    def _input(self, tensor: str) -> str:
        return self.model.public_name(tensor, is_input=True)

    def _zeros(self, tensor: str) -> Array:
        wanted = self.model.declared_type(tensor)
        if wanted.shape is None:
            raise UsageError("Its shape is unknown. Give it a first value.", self._input(tensor))
        sizes = [dim if isinstance(dim, int) else 1 for dim in wanted.shape]
        is_quantised = self.model.root.quantised_type(tensor) is not None
        return filled("zeros", replace(wanted, dtype="float32") if is_quantised else wanted, sizes)

    def turns(self, start: int = 0) -> Generator[SampleTurn]:
        """From that sample on. Each must have been run before the next is asked for."""
        if start >= self.count:
            raise UsageError(
                f"There is no sample {start} among {counted(self.count, 'sample')}. "
                "They count from 0."
            )
        first = max(it for it in self._kept if it <= start) if self.is_stream else start
        state, fed_back = self._kept[first if self.is_stream else 0]
        state = state.copy()
        with ExitStack() as files:
            readers = {
                tensor: files.enter_context(closing(it.readers(first)))
                for tensor, it in self.series.items()
            }
            for number in range(first, self.count):
                check_cancelled()
                if self.is_stream and (number % self._spacing == 0 or number == start):
                    self._keep(number, _Carried(state.copy(), fed_back))
                request = self._request({it: _next(readers[it]) for it in readers}, fed_back)
                turn = SampleTurn(number, request, state if self.carries else state.copy())
                if number >= start:
                    yield turn
                else:
                    self.compute(turn, is_replay=True)
                if self.carries:
                    state = turn.state
                    state.runs += 1
                if self.feedback and turn.outputs:
                    fed_back = self._fed_back(turn)

    def _keep(self, number: int, carried: _Carried) -> None:
        """Beside the regular ones, the last that was asked for, which the next is often near."""
        if number % self._spacing:
            self._kept = {at: it for at, it in self._kept.items() if at % self._spacing == 0}
        self._kept[number] = carried

    def _request(
        self, readers: Mapping[str, Reader], fed_back: Mapping[str, Any]
    ) -> Request | FramewalkError:
        values = {}
        for tensor, read in readers.items():
            try:
                values[tensor] = self._fitted(tensor, read())
            except FramewalkError as error:
                return UsageError(error.message, self._input(tensor))
        values |= {tensor: self._fitted(tensor, it) for tensor, it in fed_back.items()}
        if self._template is None:
            self._template = self._make_request(values)
            self.clipped |= self._template.notes
            self._fed = list(map(str, self._template.fed))
        pairs = zip(self._fed, self._template.feeds, strict=True)
        return replace(self._template, feeds=[values.get(it, fixed) for it, fixed in pairs])

    def _fitted(self, tensor: str, value: Any) -> Array:
        site, port = self._places[tensor]
        return as_tensor(value, site, port, lambda it: it and self.clipped.setdefault(tensor, it))

    def _fed_back(self, turn: SampleTurn) -> dict[str, Array]:
        assert isinstance(turn.request, Request)
        outputs = dict(zip(map(str, turn.request.fetches), turn.outputs, strict=True))
        values = {}
        for tensor, output in self.feedback.items():
            ours, theirs = map(self.model.root.quantised_type, (output, tensor))
            is_rescaled = ours and not (theirs and theirs.quantisation == ours.quantisation)
            values[tensor] = (
                ours.quantisation.real(outputs[output]) if ours and is_rescaled else outputs[output]
            )
        return values

    def compute(self, turn: SampleTurn, *, is_replay: bool = False) -> FramewalkError | None:
        """Run it without recording. Returns its fault."""
        if not isinstance(request := turn.request, Request):
            return request
        machine = Machine(request, turn.state, self.model.sandbox)
        machine.replaying = is_replay
        machine.advance()
        try:
            turn.outputs = request.arrays(machine.results())
        except FramewalkError as error:
            return error
        return None

    def record(self, turn: SampleTurn) -> Run:
        """Its run, at the start."""
        if not isinstance(turn.request, Request):
            error = turn.request
            raise UsageError(f"In {self.title(turn.number)}: {error.message}", error.node)
        spec = RunSpec(turn.request, turn.state, self.model.sandbox, RECORDING_BUDGET)
        return Run(spec, self._requests)

    def debug(self, number: int) -> Run:
        with closing(self.turns(number)) as turns:
            return self.record(next(turns))


def _next(readers: Generator[Reader]) -> Reader:
    if (read := next(readers, None)) is None:
        raise FileError("The file of samples has become shorter. Run them again from the first.")
    return read
