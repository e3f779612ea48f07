"""One question of the form "what drives this element?", and the sweeps that answer it."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.gradients import Backpropagation
from framewalk.debug.provenance import maker
from framewalk.debug.run import Run
from framewalk.debug.runner import Replacement
from framewalk.debug.steps import Output, Step
from framewalk.dtypes import Array
from framewalk.engine.feeding import as_tensor, ignore
from framewalk.errors import UnsupportedError, UsageError
from framewalk.explain.answers import Link
from framewalk.explain.findings import Finding
from framewalk.explain.gradient import why_gradient
from framewalk.explain.influence.drivers import Driver, driver_for, outline_of, stacked
from framewalk.formats.images import ImageOptions
from framewalk.graph.types import format_shape
from framewalk.limits import MAX_INTEGRATION_STEPS
from framewalk.presentation.saliency.reading import METHODS, Saliency, read_saliency
from framewalk.presentation.text import describe_when, index_text, number_text

USUAL_STEPS = 32
_CLOSE_ENOUGH, _ROUNDING = 0.05, 1e-6


class Measurement(NamedTuple):
    """The gradient at one place in a run."""

    gradient: Array
    size: float
    why: list[Link]

    @property
    def finding(self) -> Finding:
        return Finding(f"Why is this gradient {self.oddity or 'as it is'}?", self.why)

    @property
    def oddity(self) -> str:
        """What would make anybody ask why; empty if nothing would."""
        if math.isfinite(self.size):
            return "" if self.size else "zero"
        return "NaN" if math.isnan(self.size) else "infinite"


class Influence:
    """What drives `of[index]`, or its sum. Each method needs the run to itself."""

    def __init__(self, run: Run, of: Output, index: int | Sequence[int] | None = None) -> None:
        self.run, self.of = run, of
        self._asked_at = copy(run)  # the same recording, at a position that stays put
        self.index = Backpropagation(run, of, [], index).index
        self.wrt: Output | None = None  # what the driver stands for
        self.driver: Driver | None = None
        self.measurement: Measurement | None = None  # at the driver
        self.sizes: dict[str, float] = {}  # of the gradient at each node from the driver on
        self._sweep: Backpropagation | None = None
        self._points = 0, 1  # of an integral: how many are done, and of how many
        shape = self._value(of).shape
        part = self.name_of(of) + (index_text(self.index) if self.index else "")
        is_sum = math.prod(shape[len(self.index or ()) :]) != 1
        self.subject = f"{'the sum of ' * is_sum}{part}{describe_when(of.step)}"

    @property
    def share_done(self) -> float:
        """Of the work in hand. Any thread may read it."""
        (done, count), sweep = self._points, self._sweep
        return (done + (sweep.share_done if sweep else 0)) / count

    def name_of(self, output: Output) -> str:
        return self.run.requests.naming.name(output.name if output.port else output.step.path)

    def inputs(self) -> list[Output]:
        """Those that were fed before it, the largest first."""
        moment = self.run.at(self.of.position)
        fed = (moment.last_output(str(tensor)) for tensor in self.run.spec.request.fed)
        arrays = [it for it in fed if it and isinstance(outline_of(it), np.ndarray)]
        return sorted(arrays, key=lambda it: -_bulk(it))

    def measure(self, output: Output) -> Measurement:
        return _measured(self._swept([output]), [output])

    def sizes_at(self, outputs: Sequence[Output]) -> list[float]:
        sweep = self._swept(outputs)
        return [_size(sweep, it) for it in outputs]

    def _swept(
        self, outputs: Sequence[Output], run: Run | None = None, of: Output | None = None
    ) -> Backpropagation:
        self._sweep = Backpropagation(run or self._asked_at, of or self.of, outputs, self.index)
        try:
            return self._sweep.run()
        finally:
            self._sweep = None

    def _value(self, output: Output) -> Array:
        position = self._asked_at.position if output.step.recording is self.run.recording else 0
        return output.contents_at(max(position, output.position))

    # Back to an input

    def trace(self, wrt: Output | None = None) -> None:
        """Find the driver. By default it stands for the largest input that a gradient reaches."""
        first = None
        for each in self.inputs() if wrt is None else [wrt]:
            if (driver := driver_for(each, self.of.position)) is None:
                continue
            driver, sweep = self._as_far_as_known(driver)
            if first is None or sweep.found:
                first = each, driver, sweep
            if sweep.found:
                break
        if first is None:
            what = "any input" if wrt is None else self.name_of(wrt)
            raise UsageError(
                f"No floats are made from {what} before {self.subject}, so there is no saliency "
                "to show. Choose an earlier tensor of floats."
            )
        wrt, driver, sweep = first
        measurement, sizes = _measured(sweep, driver.outputs), sweep.sizes_by_node()
        self.wrt, self.driver, self.measurement, self.sizes = wrt, driver, measurement, sizes

    def _as_far_as_known(self, driver: Driver) -> tuple[Driver, Backpropagation]:
        """From the output of the last op that has no rule, unless that leaves nothing to see."""
        try:
            return driver, self._swept(driver.outputs)
        except UnsupportedError as error:
            node, runtime = error.node, self.run.requests.runtime
            reason = error.message.partition(". ")[0]
            if runtime and runtime.is_own:
                advice = "Ask the TensorFlow model that this was converted from."
                raise UnsupportedError(f"{reason}. {advice}", node) from None
            if node is None or node == maker(self.of).step.path:
                raise
            after = tuple(self.run.at(self.of.position).history(f"{node}:0"))
            if not after or not isinstance(outline_of(after[0]), np.ndarray):
                raise
            if after[0].position <= driver.outputs[0].position:
                raise
            note = f"{reason}. So this is from the output of {node} on, and nothing before it "
            return self._as_far_as_known(Driver(after, f"{note}is measured."))

    def saliency(
        self,
        method: str = "gradient",
        steps: int = USUAL_STEPS,
        baseline: Any = 0,
        image: ImageOptions | None = None,
    ) -> Saliency:
        """After `trace`. `image` tells how the driver was read from a picture, if it was."""
        assert self.driver and self.measurement
        if method not in METHODS:
            raise UsageError(f"{method!r} is not a method. Choose from {', '.join(METHODS)}.")
        driver, naming = self.driver, self.run.requests.naming
        is_variable = driver.outputs[0].resource is not None
        value = self._value(driver.outputs[0]) if is_variable else driver.value
        if value.dtype.kind == "c" or not value.size:
            message = "Saliency needs real numbers, and at least one. Choose another tensor."
            raise UsageError(message, driver.outputs[0].step.path)
        values, change = self.measurement.gradient.astype(np.float64), None
        notes = [driver.note]
        with np.errstate(all="ignore"):
            if method == "gradient_times_input":
                values = values * value.astype(np.float64)
            elif method == "integrated":
                values, start, end = self._integrated(value, steps, baseline)
                change = end - start
                notes.insert(0, _completeness(float(values.sum()), start, end, steps))
            if driver.repeats:
                values, value = values.sum(0), value[0]
        name = self.name_of(driver.outputs[0])
        if (count := len(driver.outputs)) > 1:
            fate = "are added up" if driver.repeats else "lie along the first axis"
            notes.append(f"It is made {count:,} times, and those {fate}.")
        found = read_saliency(values, value, method, driver.tokens, image, self.index)
        notes = [*(naming.in_text(it) for it in notes if it), *found.notes]
        return replace(found, notes=notes, output=self.subject, wrt=name, change=change)

    # Integrated gradients

    def _integrated(self, value: Array, steps: int, baseline: Any) -> tuple[Array, float, float]:
        """By the midpoint rule. Also what the element is at the baseline and at the value."""
        assert self.driver
        if not isinstance(steps, Integral) or not 1 <= steps <= MAX_INTEGRATION_STEPS:
            raise UsageError(f"Choose from 1 to {MAX_INTEGRATION_STEPS:,} steps, not {steps!r}.")
        wrt = self.driver.outputs[0]
        if len(self.driver.outputs) > 1 or wrt.resource:
            raise UsageError(
                "Integrated gradients vary one tensor, and this is a variable or is made in each "
                "iteration. Use gradient × input.",
                wrt.step.path,
            )
        if any(it.step > wrt.step.index for it in self.run.spec.changes):
            raise UsageError(
                "This what-if changes a later value, which other inputs might never reach. "
                "Use gradient × input, or switch to the original run."
            )
        if wrt.position > self.of.position:
            raise UsageError(f"It was made after {self.subject}. Choose another.", wrt.step.path)
        start = _baseline(baseline, value, wrt)
        way, total = value.astype(np.float64) - start, np.zeros(value.shape)
        try:
            self._points = 0, steps + 1
            at_start = self._element(self._rerun(wrt, start.astype(value.dtype), 0)[1])
            for number in range(steps):
                self._points, share = (number + 1, steps + 1), (number + 0.5) / steps
                branch, of = self._rerun(wrt, (start + share * way).astype(value.dtype), share)
                varied = Output(Step(branch.recording, wrt.step.index), wrt.port)
                total += self._swept([varied], branch, of).gradient().astype(np.float64)
                del branch, of, varied  # so that only one more recording is ever held
        finally:
            self._points = 0, 1
        return way * total / steps, at_start, self._element(self.of)

    def _element(self, output: Output) -> float:
        return float(self._value(output)[self.index or ...].real.astype(np.float64).sum())

    def _rerun(self, wrt: Output, point: Array, share: float) -> tuple[Run, Output]:
        """A run with another value, as far as the tensor in question."""
        change = Replacement(wrt.step.index, wrt.port, np.asarray(point))
        spec = replace(self.run.spec.with_change(change), writes_files=False)
        branch, wanted = Run(spec, self.run.requests), self.of
        branch.seek(wrt.position)
        where = f"{share:.0%} of the way from the baseline" if share else "the baseline"
        advice = "so the gradients cannot be added up. Use gradient × input."
        while True:
            check_cancelled()
            of = branch.now.last_output(wanted.name)
            if of and of.is_live and of.frames == wanted.frames:
                break
            if fault := branch.fault:
                reason = f"the run fails ({fault.message.rstrip('.')})"
                raise UsageError(f"At {where} {reason}, {advice}", fault.node)
            if branch.at_end:
                raise UsageError(f"At {where} there is no {self.subject}, {advice}")
            branch.run_to(wanted.step.path)
        shape, usual = self._value(of).shape, self._value(wanted).shape
        if shape != usual:
            shapes = f"{format_shape(shape)} and not {format_shape(usual)}"
            raise UsageError(f"At {where} its shape is {shapes}, {advice}", wanted.step.path)
        return branch, of


def _bulk(output: Output) -> int:
    """A string may hold a whole picture or sound."""
    like = outline_of(output)
    return sum(map(len, output.value.flat)) if like.dtype.hasobject else like.size


def _size(sweep: Backpropagation, output: Output) -> float:
    found = sweep.found.get(output)
    return float(found.size or 0) if found else 0.0


def _measured(sweep: Backpropagation, outputs: Sequence[Output]) -> Measurement:
    sizes = [_size(sweep, it) for it in outputs]
    gradient = stacked([sweep.gradient(it) for it in outputs], outputs[0])
    worst = int(np.argmax(sizes))  # which is the first NaN, if there is one
    return Measurement(gradient, sizes[worst], why_gradient(sweep, outputs[worst]))


def _baseline(given: Any, value: Array, wrt: Output) -> Array:
    try:
        spread = np.broadcast_to(given, value.shape)
    except ValueError:
        message = f"A baseline is a number, or an array that fits {format_shape(value.shape)}."
        raise UsageError(message, wrt.step.path) from None
    return as_tensor(spread, wrt.step.site, wrt.port, ignore).astype(np.float64)


def _completeness(total: float, start: float, end: float, steps: int) -> str:
    """Exact integrated gradients add up to the change that they explain."""
    change = end - start
    ends = f"from {number_text(start, 4)} at the baseline to {number_text(end, 4)}"
    text = (
        f"Over {steps:,} steps they add up to {number_text(total, 4)}. "
        f"The element changes by {number_text(change, 4)}, {ends}"
    )
    if abs(total - change) <= _ROUNDING * max(abs(start), abs(end)):
        return f"{text}, which is the same but for rounding."
    miss = abs(total - change) / abs(change) if change else math.inf
    gap = f", so they are {miss:.1%} off" if math.isfinite(miss) else ""
    doubt = " Do not trust them: take more steps. If that does not help, the model has a jump."
    return f"{text}{gap}.{'' if miss <= _CLOSE_ENOUGH else doubt}"
