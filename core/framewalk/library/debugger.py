"""A recorded run, as Python programs see it."""

import signal
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.debug.breakpoints import Breakpoint, BreakpointKind
from framewalk.debug.expressions import watched
from framewalk.debug.gradients import Backpropagation
from framewalk.debug.layer_steps import step_over_layer
from framewalk.debug.numerics import offending
from framewalk.debug.range_ends import saturation
from framewalk.debug.run import Run
from framewalk.debug.steps import Output
from framewalk.debug.targets import resolved
from framewalk.debug.visits import Frames
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.explain.answers import Link
from framewalk.explain.gradient import why_gradient
from framewalk.explain.questions import QUESTIONS
from framewalk.graph.quantisation import RangeEnds
from framewalk.loaded_model import LoadedModel
from framewalk.presentation import ResultChoices, ResultReading, read_results
from framewalk.session import run_values

_T = TypeVar("_T")


class RecordedValue:
    """One value that a tensor has had. It is fetched when asked for, so it takes no memory."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def __repr__(self) -> str:
        node, port = self._output.step.site.node, self._output.port
        name = node.stated_outputs[port].name if node.stated_outputs else self._output.name
        return f"<{name} at position {self.position}{_place(self._output)}>"

    @property
    def position(self) -> int:
        """The position just after it was made."""
        return self._output.position

    @property
    def frames(self) -> Frames:
        """The loops and calls around it as ((name, iteration), ...), outermost first."""
        return self._output.frames

    @property
    def computed_by(self) -> str:
        """Either "Framewalk", or another runtime such as "TensorFlow 2.22.0"."""
        return self._output.step.runtime or "Framewalk"

    @property
    def value(self) -> Any:
        """The value itself, read-only."""
        return self._output.contents_at(self.position)


def _place(output: Output) -> str:
    frames = output.step.iteration.description
    return f", in {frames}" if frames else ""


def _interruptibly(token: CancellationToken, move: Callable[[], _T]) -> _T:
    """Ctrl+C pauses the move, and is raised only then, when no step is half recorded."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return token.run(move)
    is_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        token.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second does not wait

    signal.signal(signal.SIGINT, interrupt)
    try:
        return token.run(move)
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if is_interrupted:
            raise KeyboardInterrupt from None


class Debugger:
    """A position in a run. Moving forwards runs the graph as far as needed, and records it.

    A fault is not raised: the debugger stops on the failing step, and `fault` tells why.
    After Ctrl+C it stands where it had got to, and can go on.
    """

    def __init__(self, run: Run, model: LoadedModel) -> None:
        self._run, self._model = run, model
        self._token = CancellationToken()  # of the move in progress, or else of the next

    def __repr__(self) -> str:
        run, step = self._run, self._run.now.step
        if step is None:
            return "<Debugger at the start>"
        state = "failed at" if run.fault else "finished with" if run.at_end else "after"
        return (
            f"<Debugger at position {run.position}, {state} {step.path}{_place(Output(step, 0))}>"
        )

    # Looking

    @property
    def position(self) -> int:
        """The number of steps done. A step is one node, alive or dead."""
        return self._run.position

    @property
    def node(self) -> str | None:
        """The path of the node that has just run; None at the start."""
        step = self._run.now.step
        return step.path if step else None

    @property
    def at_end(self) -> bool:
        """Whether the run has finished or failed here."""
        return self._run.at_end

    @property
    def fault(self) -> FramewalkError | None:
        """Why the run failed, if this is where it did."""
        return self._run.fault

    def value(self, name: str) -> Any:
        """A tensor's latest live value, read-only. For a variable, it is what that holds now."""
        return self._run.now.value(name)

    def history(self, name: str) -> list[RecordedValue]:
        """A tensor's live values so far, oldest first."""
        return list(map(RecordedValue, self._run.now.history(name)))

    def array(self, name: str) -> list[Any]:
        """The slots of a TensorArray, list or stack: an array each, or None if unwritten."""
        return self._run.now.array(name)

    def evaluate(self, expression: str) -> Any:
        """The value here of an expression in the language of conditions and watches."""
        return watched(expression, self._run.now)

    def results(self) -> list[Array]:
        """The fetched values of a run that has finished. Raises its fault, if it has failed."""
        return self._run.spec.request.arrays(self._run.results())

    def interpret(self, **choices: Any) -> ResultReading:
        """Its `results` as classes, boxes, points, a mask or a waveform; see `Model.interpret`."""
        values = run_values(self._model, self._run.spec.request, self._run.results())
        return read_results(values, ResultChoices.of(**choices))

    def saturation(self) -> dict[str, RangeEnds]:
        """For each quantised tensor so far, how many elements sit at the ends of its range.

        Each has `low`, `high`, `saturated`, `size` and `share`. The most saturated come first.
        """
        return saturation(self._run.now)

    def explain(self, question: str, name: str | None = None) -> list[Link]:
        """A chain of links, each with `node`, `position` and `text`. The cause is last.

        `question` is "nan", "origin", "dead" or "empty", about the tensor `name`; or "fault" or
        "endless". Without a name it is about an output that has a NaN or is empty, if that is the
        question, or else about the current node.
        """
        if question not in QUESTIONS:
            raise UsageError(f"{question!r} is not a question. Ask one of {', '.join(QUESTIONS)}.")
        subject = name or self._output_for(question) or self._current_subject()
        if subject is None and question not in ("fault", "endless"):
            raise UsageError("No node has run yet. Step or resume first.")
        return self._in_names(QUESTIONS[question].answer(self._run, subject or ""))

    def gradient(self, of: str, wrt: str, index: int | Sequence[int] | None = None) -> Array:
        """How `of[index]`, or the sum of `of`, changes with each element of `wrt`.

        Each name means its latest value at this position. The result is shaped like `wrt`.
        """
        return self._swept(of, wrt, index).gradient()

    def explain_gradient(
        self, of: str, wrt: str, index: int | Sequence[int] | None = None
    ) -> list[Link]:
        """Why that gradient is NaN, infinite or zero, as a chain of links. The cause is last."""
        return self._in_names(why_gradient(self._swept(of, wrt, index)))

    def _swept(self, of: str, wrt: str, index: int | Sequence[int] | None) -> Backpropagation:
        sweep = Backpropagation(self._run, of, [wrt], index)
        try:
            return self._pausably(sweep.run)
        except Cancelled:
            raise UsageError("The gradient was paused. Ask for it again.") from None

    def _in_names(self, links: list[Link]) -> list[Link]:
        in_names = self._run.requests.naming.in_text
        return [replace(link, text=in_names(link.text)) for link in links]

    def _current_subject(self) -> str | None:
        """With its port, where a node's name may also be that of another's tensor."""
        step = self._run.now.step
        return f"{step.path}:0" if step and step.site.node.stated_outputs else self.node

    def _output_for(self, question: str) -> str | None:
        def fits(value: Any) -> bool:
            if question == "empty":
                return isinstance(value, np.ndarray) and not value.size
            return question == "nan" and offending(value, np.isnan) is not None

        outputs = (self._run.now.live_output(str(it)) for it in self._run.spec.request.fetches)
        return next((it.name for it in outputs if it and fits(it.value)), None)

    # Breakpoints

    def add_breakpoint(
        self,
        node: str | None = None,
        *,
        op: str | None = None,
        nan: bool = False,
        condition: str | None = None,
    ) -> Breakpoint:
        """Stop after a node, after any node of an op, or at a new NaN or infinity.

        A `condition` such as "iteration == 17" must then hold too.
        """
        if (node is not None) + (op is not None) + bool(nan) != 1:
            raise UsageError(
                "A breakpoint is on one of a node, op=… or nan=True. To narrow it, add a "
                'condition such as "isnan(value)".'
            )
        kind: BreakpointKind = "nan" if nan else "node" if op is None else "op"
        target = resolved(self._run.requests, kind, node or op or "")
        point = Breakpoint(kind, target, condition=condition or "")
        self._run.breakpoints.append(point)
        if reason := self._run.reach.why_never_hit(point, self._run.requests.naming):
            warnings.warn(f"This run cannot reach {point}. {reason}", stacklevel=2)
        return point

    def remove_breakpoint(self, breakpoint: Breakpoint) -> None:
        """Remove one that `add_breakpoint` gave."""
        self._run.breakpoints = [it for it in self._run.breakpoints if it != breakpoint]

    # Moving

    def step(self) -> None:
        """Go one step on, unless the run has ended."""
        if self._token.is_cancelled:  # that pause is for a longer move
            self._run.step()
        else:
            self._pausably(self._run.step)

    def step_back(self) -> None:
        """Go one step back, unless this is the start."""
        self._run.step_back()

    def seek(self, position: int) -> None:
        """Go to a position, past any breakpoint, or to the end if the run is shorter."""
        self._pausably(lambda: self._run.seek(position))

    def resume(self) -> None:
        """Run to a breakpoint, a fault or the end."""
        self._pausably(self._run.resume)

    def resume_back(self) -> None:
        """Go back to a breakpoint or the start."""
        self._pausably(self._run.resume_back)

    def step_over(self) -> None:
        """Go to the next live step of this frame, through any loop or call that comes first."""
        self._pausably(self._run.step_over)

    def step_over_layer(self, name: str | None = None) -> None:
        """Go to where a layer next gives its result: by default, the one that runs next."""
        layers = self._model.layers_of(self._run.requests.naming)
        layer = None if name is None else layers.named(name)
        if name is not None and layer is None:
            raise UsageError(f"No one layer is named {name}. `model.layers()` lists them.")
        self._pausably(lambda: step_over_layer(self._run, layers, layer))

    def step_out(self) -> None:
        """Go to the first step after this loop or call."""
        self._pausably(self._run.step_out)

    def go_to_iteration(self, number: int) -> None:
        """Go to the current node in another iteration of the innermost loop."""
        self._pausably(lambda: self._run.go_to_iteration(number))

    def pause(self) -> None:
        """End the move in progress, or else the next but for a single step. For any thread."""
        self._token.cancel()

    def what_if(self, name: str, value: Any) -> "Debugger":
        """Another run, the same up to a tensor's latest value, which is replaced.

        The new debugger stands just after that step. This one is left as it is.
        """
        notes: list[str] = []
        try:
            branch = self._pausably(lambda: self._run.what_if(name, value, notes.append))
        except Cancelled:
            raise UsageError(
                "The what-if was paused before its change. Ask for it again."
            ) from None
        for note in filter(None, notes):
            warnings.warn(f"{name}: {note}", stacklevel=2)
        return Debugger(branch, self._model)

    def _pausably(self, move: Callable[[], _T]) -> _T:
        try:
            return _interruptibly(self._token, move)
        finally:
            if self._token.is_cancelled:
                self._token = CancellationToken()
