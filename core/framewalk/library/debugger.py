"""A recorded run, as Python programs see it."""

import signal
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.debug.breakpoints import Breakpoint, BreakpointKind
from framewalk.debug.expressions import watched
from framewalk.debug.gradients import Backpropagation
from framewalk.debug.layer_steps import step_over_layer
from framewalk.debug.range_ends import saturation
from framewalk.debug.run import Run
from framewalk.debug.steps import Output
from framewalk.debug.targets import resolved
from framewalk.debug.visits import Frames
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.explain.findings import Finding, Inquiry, output_in_question
from framewalk.explain.gradient import why_gradient
from framewalk.explain.influence.question import USUAL_STEPS, Influence
from framewalk.graph.quantisation import RangeEnds
from framewalk.library.explanation import Explanation
from framewalk.library.window import Exporter
from framewalk.loaded_model import PathLike
from framewalk.presentation import ResultChoices, ResultReading, Saliency, read_results
from framewalk.session import run_values
from framewalk.session.notes import Note
from framewalk.session.workspaces.exporting import check_repeatable, setup_of
from framewalk.session.workspaces.file import save_workspace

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

    def __init__(self, run: Run, exporter: Exporter, stand_ins: Mapping[str, Array]) -> None:
        self._run, self._exporter, self._stand_ins = run, exporter, stand_ins
        self._model = exporter.session.model
        self._notes: list[Note] = []
        self._finding: Finding | None = None
        self._token = CancellationToken()  # of the move in progress, or else of the next

    def __repr__(self) -> str:
        run, step = self._run, self._run.now.step
        if step is None:
            return "<Debugger at the start>"
        state = "failed at" if run.fault else "finished with" if run.at_end else "after"
        return (
            f"<Debugger at position {run.position}, {state} {step.path}{_place(Output(step, 0))}>"
        )

    def _repr_html_(self) -> str:
        from framewalk.session.pages.cells import debugger_cell

        return debugger_cell(self._model, self._run, self._notes)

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

    def explain(self, question: str, name: str | None = None) -> Explanation:
        """A chain of links, each with `node`, `position` and `text`. The cause is last.

        `question` is "nan", "origin", "dead" or "empty", about the tensor `name`; or "fault" or
        "endless". Without a name it is about an output that has a NaN or is empty, if that is the
        question, or else about the current node.
        """
        subject = name or output_in_question(self._run, question) or self._current_subject()
        inquiry = Inquiry(question, subject or "", self.position)
        if subject is None and inquiry.needs_subject:
            raise UsageError("No node has run yet. Step or resume first.")
        return self._explained(inquiry.answered(self._run))

    def gradient(self, of: str, wrt: str, index: int | Sequence[int] | None = None) -> Array:
        """How `of[index]`, or the sum of `of`, changes with each element of `wrt`.

        Each name means its latest value at this position. The result is shaped like `wrt`.
        """
        return self._swept(of, wrt, index).gradient()

    def explain_gradient(
        self, of: str, wrt: str, index: int | Sequence[int] | None = None
    ) -> Explanation:
        """Why that gradient is NaN, infinite or zero, as a chain of links. The cause is last."""
        title = f"What became of the gradient of {of} with respect to {wrt}?"
        return self._explained(Finding(title, why_gradient(self._swept(of, wrt, index))))

    def saliency(
        self,
        of: str,
        wrt: str | None = None,
        index: int | Sequence[int] | None = None,
        method: str = "gradient",
        *,
        steps: int = USUAL_STEPS,
        baseline: Any = 0,
    ) -> Saliency:
        """What drives `of[index]`: on `wrt`, or else on the largest input that a gradient reaches.

        `method` is "gradient", "gradient_times_input", or "integrated" in `steps` from `baseline`.
        Print the result, `save` its picture, or read its `values`.
        """

        def work() -> Saliency:
            return self._traced(of, wrt, index).saliency(method, steps, baseline)

        return self._to_the_end(work)

    def gradient_sizes(
        self, of: str, name: str, index: int | Sequence[int] | None = None
    ) -> list[float]:
        """The norm of the gradient of `of[index]` at each value in the `history` of `name`."""
        now = self._run.now
        question = Influence(self._run, now.required_output(of), index)
        return self._to_the_end(lambda: question.sizes_at(now.history(name)))

    def influence(
        self, of: str, wrt: str | None = None, index: int | Sequence[int] | None = None
    ) -> dict[str, float]:
        """By path, the largest norm of that gradient at each node from `wrt`, or the input, on."""
        return self._to_the_end(lambda: self._traced(of, wrt, index).sizes)

    def _traced(self, of: str, wrt: str | None, index: int | Sequence[int] | None) -> Influence:
        now = self._run.now
        question = Influence(self._run, now.required_output(of), index)
        question.trace(None if wrt is None else now.required_output(wrt))
        return question

    def _swept(self, of: str, wrt: str, index: int | Sequence[int] | None) -> Backpropagation:
        return self._to_the_end(Backpropagation(self._run, of, [wrt], index).run)

    def _to_the_end(self, work: Callable[[], _T]) -> _T:
        try:
            return self._pausably(work)
        except Cancelled:
            raise UsageError("The gradient was paused. Ask for it again.") from None

    def _explained(self, finding: Finding) -> Explanation:
        self._finding = finding
        positions = (link.position for link in reversed(finding.links))
        save = partial(
            self._save, finding=finding, position=next(filter(None, positions), self.position)
        )
        return Explanation(self._run, finding, partial(self._exporter.open_window, save))

    def _current_subject(self) -> str | None:
        """With its port, where a node's name may also be that of another's tensor."""
        step = self._run.now.step
        return f"{step.path}:0" if step and step.site.node.stated_outputs else self.node

    # Handing on

    @property
    def notes(self) -> list[Note]:
        """Each has `text`, `node` and `position`, which is None for a note on a node."""
        return list(self._notes)

    def add_note(self, text: str, node: str | None = None) -> None:
        """A note on a node, or else on the current step, for workspaces and reports."""
        if node is not None:
            self._notes.append(Note(text, self._run.requests.find_node(node).path))
        elif step := self._run.now.step:
            self._notes.append(Note.on_step(text, step))
        else:
            raise UsageError("No node has run yet. Step first, or name a node.")

    def write_report(self, path: PathLike) -> None:
        """One HTML page with the graph, the inputs, the notes and the last explanation."""
        from framewalk.session.pages.report import Report

        model = copy(self._model)
        model.requests = self._run.requests  # of the signature that is being run
        Report(model, self._run, self._finding, self._notes).write(Path(path))

    def save_workspace(self, path: PathLike) -> None:
        """With the position, breakpoints, notes and last question. Large inputs go beside it."""
        self._save(Path(path), self._finding, self.position)

    def open_window(self) -> None:
        """Open the window at this position. It is another process, and repeats the run."""
        self._exporter.open_window(self.save_workspace)

    def _save(self, path: Path, finding: Finding | None, position: int) -> None:
        check_repeatable(self._model, self._run)
        workspace = replace(
            self._exporter.workspace(path),
            setup=setup_of(self._model, self._run, self._stand_ins, path),
            breakpoints=tuple(self._run.breakpoints),
            position=position,
            notes=tuple(self._notes),
            inquiry=finding.inquiry if finding else None,
        )
        save_workspace(path, workspace)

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
        other = Debugger(branch, self._exporter, self._stand_ins)
        other._notes = [it for it in self._notes if (it.position or 0) < branch.position]
        return other

    def _pausably(self, move: Callable[[], _T]) -> _T:
        try:
            return _interruptibly(self._token, move)
        finally:
            if self._token.is_cancelled:
                self._token = CancellationToken()
