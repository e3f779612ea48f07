"""What a session's log says of its runs."""

import weakref

import numpy as np

from framewalk.debug.run import Run
from framewalk.dtypes import Array
from framewalk.errors import AccessRefused
from framewalk.presentation.text import with_type
from framewalk.session.events import Event, Events, Message, RunResult
from framewalk.session.variables import CarriedVariables
from framewalk.wording import counted, listed

KEPT_RESULT_BYTES = 2**25  # of earlier runs' outputs, all together
_RESULT_ELEMENTS = 16
_PRINTED_LINES_KEPT = 200  # of one move


def report_printed(events: Events, lines: list[tuple[int, str]]) -> None:
    if left_out := len(lines[:-_PRINTED_LINES_KEPT]):
        events.log(Message(f"{counted(left_out, 'printed line')} left out."))
    for _, text in lines[-_PRINTED_LINES_KEPT:]:
        events.log(Message(text, "result"))


def report_end(events: Events, run: Run, title: str) -> None:
    if (fault := run.fault) is not None:
        frames = run.now.iteration.description
        text = f"failed in {frames}. {fault.message}" if frames else f"failed. {fault.message}"
        events.log(Message(text, "error", fault.node or "", RunResult(weakref.ref(run), title)))
        if isinstance(fault, AccessRefused):
            events.emit(Event.FOLDER_NEEDED, fault)
        return
    events.log(Message(f"Finished after {counted(run.position, 'step')}."))
    if run.requests.runtime and not run.requests.runtime.is_own:
        for runtime, steps in run.recording.delegated_steps.items():
            events.log(Message(f"{runtime} computed {len(steps):,} of them."))
    for tensor, value in zip(run.spec.request.fetches, run.results(), strict=True):
        fits = isinstance(value, np.ndarray) and _bytes_of(value) <= KEPT_RESULT_BYTES
        result = RunResult(weakref.ref(run), title, value.copy() if fits else None)
        events.log(Message(with_type(value, _RESULT_ELEMENTS), "result", str(tensor), result))
    _forget_old_values(events.messages)


def _forget_old_values(messages: list[Message]) -> None:
    room = KEPT_RESULT_BYTES
    for result in (it.result for it in reversed(messages)):
        if result and result.value is not None:
            room -= _bytes_of(result.value)
            if room < 0:
                result.value = None


def _bytes_of(value: Array) -> int:
    return value.nbytes + (sum(map(len, value.flat)) if value.dtype.hasobject else 0)


def report_variables(events: Events, variables: CarriedVariables, are_carried: bool) -> None:
    if changed := variables.changed:
        events.log(Message(f"It changed {counted(len(changed), 'variable')}: {listed(changed)}."))
    if spoilt := variables.changed_to_nan():
        text = f"It left NaN in {listed(spoilt)}."
        if are_carried:
            text += " The next run starts from that, unless you reset the variables."
        events.alert(Message(text, "warning"))
