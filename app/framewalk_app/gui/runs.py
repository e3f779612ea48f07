"""Starts a document's runs and moves their debugger, on the worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, QTimer

from framewalk.analysis.problems.reading import listed
from framewalk.debug.debugger import Debugger
from framewalk.debug.numerics import offending
from framewalk.debug.visits import describe_frames
from framewalk.dtypes import Array
from framewalk.engine.state import AccessRefused, State
from framewalk.errors import FramewalkError, UsageError
from framewalk.graph.graph import Graph
from framewalk.graph.types import TensorType
from framewalk.ops.values import Value
from framewalk.tools.run_setup import InputSource, RunSetup
from framewalk_app.gui import value_text
from framewalk_app.gui.messages import Message
from framewalk_app.gui.text import counted
from framewalk_app.gui.worker import Job

if TYPE_CHECKING:
    from framewalk_app.gui.document import Document

Move = Callable[[Debugger], object]
_RESULT_ELEMENTS = 16
_PRINTED_LINES_KEPT = 200  # of one move
_LONG_MOVE_MS = 500


@dataclass(frozen=True)
class _Recipe:
    source: InputSource
    wanted: TensorType
    name: str


class Runs(QObject):
    def __init__(self, document: "Document") -> None:
        super().__init__(document)
        self._document = document
        self._debugger: Debugger | None = None
        self._started_with: RunSetup | None = None
        self._is_pausing = False
        self._move: Move | None = None  # the latest
        self._has_new_breakpoints = False  # since that began
        self._has_reported_end = False
        self._printed = 0
        self._count = 0
        self._last_state: State | None = None  # as the last run that finished left it
        self._last_finished = 0  # that run's number
        self._began_afresh = True
        self.changed_variables: list[str] = []
        # The old position stays on show through a short move, so that stepping does not flicker.
        self._long_move = QTimer(self, singleShot=True, interval=_LONG_MOVE_MS)
        self._long_move.timeout.connect(self._leave_position)
        document.worker.progressed.connect(self._insist_on_pause)
        document.breakpoints_changed.connect(self._note_breakpoints)

    @property
    def debugger(self) -> Debugger | None:
        return None if self._document.is_running else self._debugger

    @property
    def is_stale(self) -> bool:
        """Whether the inputs or outputs have been changed since this run began."""
        return self._debugger is not None and self._started_with != self._document.setup

    @property
    def is_repeatable(self) -> bool:
        """Whether a first run with the present inputs would go the same way as this one."""
        debugger = self.debugger
        is_original = debugger is not None and not debugger.setup.changes
        return is_original and self._began_afresh and not self.is_stale

    @property
    def has_carried_variables(self) -> bool:
        return self._document.setup.carry_variables and self._last_state is not None

    def reset_variables(self) -> None:
        self._last_state, self.changed_variables = None, []
        self._document.variables_changed.emit()

    # Starting and stopping

    def advance(self, move: Move) -> None:
        """Move forwards, in a new run if there is none or its inputs have been changed."""
        if self._debugger is None or self.is_stale:
            self.start(move)
        else:
            self.move(move)

    def resume(self) -> None:
        if self.debugger is not None and self.debugger.at_end:
            self.start(Debugger.resume)
        else:
            self.advance(Debugger.resume)

    def start(self, move: Move) -> None:
        """Begin a new run with the inputs as they stand, and make a first move in it."""
        self._begin(lambda _: self.move(move))

    def with_run(self, use: Callable[[Debugger], None]) -> None:
        """Call `use` with the run of the present inputs, which is begun if there is none."""
        if self._debugger is None or self.is_stale:
            self._begin(use)
        else:
            use(self._debugger)

    def _begin(self, use: Callable[[Debugger], None]) -> None:
        document, setup = self._document, self._document.setup
        feeds = {
            name: self._recipe(name, document.source_of(name)) for name in setup.fed(document.graph)
        }
        stand_ins = {name: self._recipe(name, source) for name, source in setup.stand_ins.items()}
        if not self._is_complete(setup, feeds | stand_ins):
            return
        self.stop()
        model = document.model
        carried = self._last_state if setup.carry_variables else None

        def work() -> Debugger:
            model.state = carried or model.loaded_state  # which the debugger copies
            values, replaced = (
                _values(model.file.graph, feeds),
                _values(model.file.graph, stand_ins),
            )
            return model.debug(setup.outputs, values, targets=setup.targets, stand_ins=replaced)

        def begin(debugger: Debugger) -> None:
            self._started_with, self._began_afresh = setup, carried is None
            self._count += 1
            origin = f", with the variables of run {self._last_finished}" if carried else ""
            document.log(Message(f"Run {self._count}{origin}", "heading"))
            self.adopt(debugger)
            if not self._is_pausing:
                use(debugger)

        document.worker.submit(
            Job("Preparing the run", work, begin, self._refuse, uses_debugger=True)
        )

    def adopt(self, debugger: Debugger) -> None:
        """Show this run in place of the present one, as for a what-if."""
        self._debugger = debugger
        self._has_reported_end = debugger.runner.is_over
        self._printed = len(debugger.recording.printed_lines)
        self._document.position_changed.emit()

    def pause(self) -> None:
        self._is_pausing = True
        self._insist_on_pause()

    def stop(self) -> None:
        dropped, self._debugger, self._is_pausing = self._debugger, None, False
        self._move, self._has_new_breakpoints = None, False
        self._document.worker.cancel(lambda job: job.uses_debugger)
        self._document.position_changed.emit()
        if dropped is not None:
            self._document.run_dropped.emit(dropped.recording.store.resident_bytes)

    def _leave_position(self) -> None:
        if self._document.is_running:
            self._document.position_changed.emit()

    def _insist_on_pause(self) -> None:
        """Again and again, since a move that is only just beginning forgets an earlier request."""
        is_wanted = self._is_pausing or self._has_new_breakpoints
        if is_wanted and self._debugger is not None and self._document.is_running:
            self._debugger.pause()

    def _note_breakpoints(self) -> None:
        """A run in progress takes them up by pausing unseen, and going on."""
        self._has_new_breakpoints = self._document.is_running and self._move is Debugger.resume

    def _recipe(self, tensor: str, source: InputSource) -> _Recipe:
        document = self._document
        return _Recipe(
            source, document.declared_type(tensor), document.public_name(tensor, is_input=True)
        )

    def _is_complete(self, setup: RunSetup, recipes: Mapping[str, _Recipe]) -> bool:
        document = self._document
        blank = [tensor for tensor, recipe in recipes.items() if recipe.source.is_blank]
        if not setup.outputs + setup.targets:
            document.report(
                Message("There is nothing to run. Tick an output in the Inputs form.", "warning")
            )
            document.panel_wanted.emit("inputs")
        elif blank:
            names = listed([recipes[tensor].name for tensor in blank])
            document.report(
                Message(f"Give a value to {names} in the Inputs form, and run again.", "warning")
            )
            document.input_wanted.emit(blank[0])
        return bool(setup.outputs + setup.targets) and not blank

    def _refuse(self, error: FramewalkError) -> None:
        document = self._document
        document.report(Message(error.message, "error", error.node or ""))
        if error.node in (*document.setup.fed(document.graph), *document.setup.stand_ins):
            document.input_wanted.emit(str(error.node))
        elif error.node:
            document.select(error.node)

    # Moving

    def move(self, move: Move, title: str = "Running") -> None:
        """Call `move` with the debugger on the worker, and then show where it has arrived."""
        debugger = self.debugger
        if debugger is None:
            return
        self._move, self._is_pausing, self._has_new_breakpoints = move, False, False
        debugger.breakpoints = list(self._document.breakpoints)

        def end(_: object) -> None:
            has_reason = self._is_pausing or debugger.hit or debugger.at_end
            if self._has_new_breakpoints and not has_reason:
                self.move(move, title)
            else:
                self._arrive(debugger)

        def fail(error: FramewalkError) -> None:
            self._arrive(debugger)
            self._document.report(Message(error.message, "error", error.node or ""))

        self._long_move.start()
        self._document.worker.submit(
            Job(
                title,
                lambda: move(debugger),
                end,
                fail,
                interrupt=debugger.pause,
                progress=lambda: counted(len(debugger.recording), "step"),
                uses_debugger=True,
            )
        )

    def seek(self, position: int) -> None:
        """At once if the position is recorded, so that it suits a slider."""
        debugger = self.debugger
        if debugger is not None and position <= len(debugger.recording):
            debugger.seek(position)
            self._arrive(debugger, inspect=False)
        else:
            self.move(lambda debugger: debugger.seek(position))

    def _arrive(self, debugger: Debugger, *, inspect: bool = True) -> None:
        document, step, fault = self._document, debugger.now.step, debugger.fault
        was_paused, self._is_pausing = self._is_pausing, False
        self._move, self._has_new_breakpoints = None, False
        self._long_move.stop()
        self._report_printed(debugger)
        if debugger.at_end and not self._has_reported_end:
            self._has_reported_end = True
            self._report_end(debugger)
        document.position_changed.emit()
        if place := (fault and fault.node) or (step and step.path):
            # A SavedModel's run ends on one great call, which is no use to look at.
            is_call = step is not None and step.site.body.calls_functions(step.site.node)
            document.select(place, reveal=bool(fault) or not (is_call and debugger.at_end))
        if inspect and (fault or not debugger.at_end):
            document.panel_wanted.emit("inspector")
        if inspect and (fault or (was_paused and debugger.now.iteration.loop)):
            document.ask("failed" if fault else "endless")

    def _report_printed(self, debugger: Debugger) -> None:
        lines = debugger.recording.printed_lines[self._printed :]
        self._printed += len(lines)
        if left_out := len(lines[:-_PRINTED_LINES_KEPT]):
            self._document.log(Message(f"{counted(left_out, 'printed line')} left out."))
        for _, text in lines[-_PRINTED_LINES_KEPT:]:
            self._document.log(Message(text, "result"))

    def _report_end(self, debugger: Debugger) -> None:
        document, fault = self._document, debugger.fault
        if fault is not None:
            frames = describe_frames(debugger.now.iteration)
            text = f"failed in {frames}. {fault.message}" if frames else f"failed. {fault.message}"
            document.log(Message(text, "error", fault.node or ""))
            if isinstance(fault, AccessRefused):
                document.folder_wanted.emit(fault)
            return
        machine = debugger.runner.machine
        document.log(Message(f"Finished after {counted(debugger.position, 'step')}."))
        for tensor, value in zip(machine.request.fetches, machine.results(), strict=True):
            document.log(
                Message(value_text.summary(value, _RESULT_ELEMENTS), "result", str(tensor))
            )
        if not debugger.setup.changes:  # a what-if is not carried on
            self._keep_variables(debugger.setup.state, machine.state)

    def _keep_variables(self, before: State, after: State) -> None:
        document = self._document
        self._last_state, self._last_finished = after.copy(), self._count
        self._last_state.runs += 1
        changed = self.changed_variables = _changed(before, after)
        if changed:
            text = f"It changed {counted(len(changed), 'variable')}: {listed(changed)}."
            document.log(Message(text))
        values = {name: variable.value for name, variable in after.variables.items()}
        if spoilt := [name for name in changed if offending(values[name], np.isnan) is not None]:
            text = f"It left NaN in {listed(spoilt)}."
            if document.setup.carry_variables:
                text += " The next run starts from that, unless you reset the variables."
            document.report(Message(text, "warning"))
        document.variables_changed.emit()


def _values(graph: Graph, recipes: Mapping[str, _Recipe]) -> dict[str, Array]:
    values = {}
    for tensor, recipe in recipes.items():
        try:
            values[tensor] = recipe.source.value(graph, tensor, recipe.wanted, recipe.name)
        except FramewalkError as error:
            raise UsageError(error.message, tensor) from error
    return values


def _changed(before: State, after: State) -> list[str]:
    old: dict[str, Value] = {name: variable.value for name, variable in before.variables.items()}
    pairs = ((name, it.value, old.get(name, ())) for name, it in after.variables.items())
    return [name for name, new, was in pairs if new is not was and not np.array_equal(new, was)]
