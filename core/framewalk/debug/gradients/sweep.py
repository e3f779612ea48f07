"""The gradient of one recorded value, by going back through the steps that made it."""

import math
import operator
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Self, TypeAlias

import numpy as np

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.debug.gradients.adjoints import Adjoint, fitted, judged
from framewalk.debug.gradients.dependence import SMOOTH, Dependence
from framewalk.debug.gradients.tape import (
    Conduct,
    Holder,
    RecordedBackward,
    changed_by,
    handed_on,
    holder_of,
    places_in,
)
from framewalk.debug.logs import ResourceLog
from framewalk.debug.run import Run
from framewalk.debug.spill import reading_back
from framewalk.debug.steps import Output, Step, live_outputs
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UnsupportedError, UsageError
from framewalk.graph.traits import Role, Trait
from framewalk.graph.types import format_shape
from framewalk.ops.gradients.backward import Gradient
from framewalk.ops.pool import computing
from framewalk.ops.registry import declaration_of
from framewalk.ops.values import is_inexact

End: TypeAlias = str | Output  # a name means its latest value
_FORWARD_SHARE = 0.3  # of the time, for showing progress


class Backpropagation:
    """The gradient of `of[index]`, or of its sum, with respect to each of `wrt`.

    Names mean their latest values at the run's position when this is made. `run` does the work,
    and needs the run to itself.
    """

    def __init__(
        self, run: Run, of: End, wrt: Sequence[End], index: int | Sequence[int] | None = None
    ) -> None:
        self.moment = run.now
        self.of = self._output(of)
        self.wrt = {name: self._output(name) for name in wrt}
        self.index = _checked_index(index, self._like(self.of).shape, self.of.step.path)
        self.share_done = 0.0  # any thread may read it
        self._recording = run.recording
        self._replaced = {(change.step, change.port) for change in run.spec.changes}
        self._ends: dict[int, list[tuple[End, Holder]]] = {}  # by the step that made each
        for name, output in self.wrt.items():
            for made_at, holder in self._origins(output):
                self._ends.setdefault(made_at, []).append((name, holder))
        self._last = self._origins(self.of)[-1][0]
        self.steps = range(max(min(self._ends, default=0), 0), self._last + 1)
        self.sizes = np.zeros(0)  # for each of `steps`; -1 where no gradient came by
        self.found: dict[End, Adjoint] = {}  # for those of `wrt` that a gradient reached
        self.flat_at: Step | None = None  # what kept `of` from having a gradient at all
        self._pending: dict[int, dict[int, Adjoint]] = {}  # by step and port
        self._held: dict[ResourceLog, Adjoint] = {}

    # Results

    def gradient(self, name: End | None = None) -> Array:
        """Of the first of `wrt`, by default. It has that tensor's shape and dtype."""
        name = next(iter(self.wrt)) if name is None else name
        like = self._like(self.wrt[name])
        if name not in self.found:
            return np.zeros(like.shape, like.dtype)
        with np.errstate(all="ignore"):
            return np.array(self.found[name].whole, like.dtype)

    def sizes_of(self, path: str) -> list[tuple[Step, float]]:
        """The norm of the gradient of a node's outputs, at each of its steps that one reached."""
        steps = (index for index in self._recording.steps_of(path) if index in self.steps)
        sized = ((index, float(self.sizes[index - self.steps.start])) for index in steps)
        return [(Step(self._recording, index), size) for index, size in sized if size != -1]

    def sizes_by_node(self) -> dict[str, float]:
        """The largest that each node had, which is NaN if any was."""
        found: dict[str, float] = {}
        for path in self._recording.paths():
            steps = np.array(self._recording.steps_of(path), np.int64) - self.steps.start
            largest = self.sizes[steps[(steps >= 0) & (steps < len(self.sizes))]].max(initial=-1)
            if largest != -1:
                found[path] = float(largest)
        return found

    # The two ends

    def _output(self, name: End) -> Output:
        output = name if isinstance(name, Output) else self.moment.required_output(name)
        like = self._like(output)
        if not is_inexact(like):
            what = dtypes.name_of(like.dtype) if isinstance(like, np.ndarray) else "not a tensor"
            message = f"It is {what}, so it has no gradient. Choose a tensor of floats."
            raise UsageError(message, output.step.path)
        return output

    def _like(self, output: Output) -> Array:
        """Something of its shape and dtype."""
        log, position = output.resource, self.moment.position
        if log is not None and log.is_variable:
            return log.value(position, 0, with_elements=False)
        return output.value_at(position, with_elements=False)

    def _origins(self, output: Output) -> list[tuple[int, Holder]]:
        """The step that made a value, or -1. A constant in a loop is one value, made many times."""
        step, holder = output.step, holder_of(output)
        if isinstance(holder, ResourceLog):
            written_at = holder.last_write(self.moment.position)
            return [(-1 if written_at is None else written_at, holder)]
        if step.role is not Role.CONSTANT:
            return [(step.index, holder)]
        history = live_outputs(step.recording, step.path, 0, self.moment.position)
        return [(it.step.index, holder_of(it)) for it in history][::-1]

    # The work

    def run(self) -> Self:
        """Raises UnsupportedError, with the node, if an op on the way has no known gradient."""
        self.sizes, self.found = np.full(len(self.steps), -1.0), {}
        with reading_back():
            dependence = self._followed()
            store, size = self._recording.store, dependence.size + self.sizes.nbytes
            store.reserve(size)  # so that recorded values make way for these
            try:
                self._recording.make_room()
                computing(lambda: self._sweep(dependence))
            finally:
                store.reserve(-size)
                self._pending, self._held = {}, {}
        self.share_done = 1.0
        return self

    def _sweep(self, dependence: Dependence) -> None:
        is_after = self._last >= min(self._ends, default=0)
        of_result = dependence.of(holder_of(self.of) if is_after else None)
        if of_result > SMOOTH:
            raise _unknown_gradient(dependence.step_of(of_result))
        if of_result < SMOOTH:
            self.flat_at = dependence.step_of(of_result) if of_result else None
            return
        like = self._like(self.of)
        seed = np.zeros(like.shape, like.dtype if like.itemsize >= 4 else np.float32)
        seed[self.index or ...] = 1
        self._add(holder_of(self.of), judged(Adjoint(seed, None), self._last, None), self._last)
        for index in self._counted(reversed(self.steps), _FORWARD_SHARE, 1):
            if index in self._ends:
                self._collect(index)
            if index in self._pending or (self._held and self._recording.touched_by(index)):
                self._go_back(Step(self._recording, index), dependence)
        self._collect(-1)

    def _followed(self) -> Dependence:
        dependence = Dependence(self._recording, self.steps, self._replaced)
        for _, holder in self._ends.get(-1, ()):
            dependence.choose(holder)
        for index in self._counted(iter(self.steps), 0, _FORWARD_SHARE):
            dependence.note(index)
            for _, holder in self._ends.get(index, ()):
                dependence.choose(holder)
        return dependence

    def _counted(self, steps: Iterator[int], start: float, end: float) -> Iterator[int]:
        share = (end - start) / max(len(self.steps), 1)
        for count, index in enumerate(steps):
            check_cancelled()
            self.share_done = start + count * share
            yield index

    def _collect(self, index: int) -> None:
        for name, holder in self._ends.get(index, ()):
            if isinstance(holder, ResourceLog):
                adjoint = self._held.get(holder)
            else:
                adjoint = self._pending.get(index, {}).get(holder[1])
            if adjoint is not None:
                made_at = max(index, 0)
                adjoint = judged(adjoint._replace(value=deepcopy(adjoint.whole)), made_at, None)
                so_far = self.found.get(name)
                self.found[name] = so_far.plus(adjoint, made_at) if so_far else adjoint

    def _add(self, holder: Holder, adjoint: Adjoint, step: int) -> None:
        if isinstance(holder, ResourceLog):
            before = self._held.get(holder)
            self._held[holder] = before.plus(adjoint, step) if before else adjoint
        else:
            ports = self._pending.setdefault(holder[0], {})
            before = ports.get(holder[1])
            ports[holder[1]] = before.plus(adjoint, step) if before else adjoint

    def _go_back(self, step: Step, dependence: Dependence) -> None:
        index = step.index
        ports = self._pending.pop(index, {})
        conduct = dependence.conduct(self._recording.instructions[index])
        if not conduct.hands_on:  # a rule takes whole tensors
            ports = {port: _whole(adjoint, index) for port, adjoint in ports.items()}
        if sizes := [it.size for it in ports.values() if it.size is not None]:
            self.sizes[index - self.steps.start] = math.hypot(*sizes)
        if self._replaced:
            ports = {port: it for port, it in ports.items() if (index, port) not in self._replaced}
        wanted = dependence.wanted(index)
        if conduct.is_bundle:
            for port, adjoint in ports.items():
                source = handed_on(step, port)
                holder = holder_of(source) if source else None
                if isinstance(holder, ResourceLog) or (holder and dependence.of(holder) >= SMOOTH):
                    self._add(holder, adjoint, index)
        elif conduct.hands_on:
            for adjoint in ports.values() if wanted else ():
                self._add(wanted[0], adjoint, index)
        else:
            changed = changed_by(step) if self._held else None
            held = self._held.pop(changed, None) if changed else None
            if (ports or held) and wanted:
                self._apply(step, conduct, wanted, ports, held and _whole(held, index))

    def _apply(
        self,
        step: Step,
        conduct: Conduct,
        wanted: dict[int, Holder],
        ports: dict[int, Adjoint],
        held: Adjoint | None,
    ) -> None:
        count = len(step.site.node.output_dtypes)
        dys = [ports[port].value if port in ports else None for port in range(count)]
        backward = RecordedBackward(step, conduct.spans, wanted, dys, held and held.value)
        arriving = [*ports.values(), *([held] if held else [])]
        # The last first, as the rules of lists need.
        for span, derivative in [*zip(conduct.spans, conduct.rule or (), strict=False)][::-1]:
            places = places_in(span)
            if derivative is None or wanted.keys().isdisjoint(places):
                continue
            try:
                results = derivative(backward)
            except FramewalkError as error:
                message = f"Its gradient could not be computed. {error.message}"
                raise UnsupportedError(message, step.path) from error
            for place, result in zip(
                places, results if type(span) is slice else [results], strict=True
            ):
                if result is not None and place in wanted:
                    if isinstance(result, np.ndarray | np.generic):
                        result = fitted(np.asarray(result), backward.input(place, False))
                    self._add(wanted[place], _sent(result, arriving, step, place), step.index)


def _whole(adjoint: Adjoint, step: int) -> Adjoint:
    if adjoint.size is not None:
        return adjoint
    return judged(adjoint._replace(value=adjoint.whole), step, None)


def _sent(gradient: Gradient, arriving: list[Adjoint], step: Step, place: int) -> Adjoint:
    """What a rule gave, with the history of what it was given."""
    first = arriving[0]
    if gradient is first.value and len(arriving) == 1:
        return first
    spoiled = next((it.spoiled for it in arriving if it.spoiled), None)
    zeroed = first.zeroed if all(it.zeroed for it in arriving) else None
    selected_at = step.index if Trait.SELECTS in step.traits else first.selected_at
    sent = judged(Adjoint(gradient, None, spoiled, zeroed, selected_at), step.index, place)
    if sent.zeroed and not zeroed:
        return sent._replace(zeroed=sent.zeroed._replace(size_before=first.size))
    if sent.spoiled is None or spoiled:
        return sent
    given = np.asarray(first.value)
    if given.shape != np.asarray(gradient).shape or given.flat[sent.spoiled.element] != 0:
        return sent
    return sent._replace(spoiled=sent.spoiled._replace(masked_by=first.selected_at))


def _checked_index(
    index: int | Sequence[int] | None, shape: tuple[int, ...], name: str
) -> tuple[int, ...] | None:
    if index is None:
        return None
    try:
        items = tuple(map(operator.index, index if np.ndim(index) else [index]))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        message = f"An index is whole numbers, such as (0, 3), and not {index!r}."
        raise UsageError(message) from None
    if len(items) > len(shape) or any(
        not -dim <= at < dim for at, dim in zip(items, shape, strict=False)
    ):
        raise UsageError(
            f"Index {list(items)} is outside {name}, whose shape is {format_shape(shape)}."
        )
    return items


def _unknown_gradient(step: Step) -> UnsupportedError:
    declared = declaration_of(step.site.node)
    runtime = step.runtime or (declared and declared.is_remote and declared.dialect.name)
    if runtime:
        reason = f"{runtime} computed this {step.op}, so Framewalk does not know its gradient."
    else:
        reason = f"Framewalk has no gradient rule for {step.op}."
    advice = "Take the gradient with respect to its output, or to a tensor after it."
    return UnsupportedError(f"{reason} {advice}", step.path)
