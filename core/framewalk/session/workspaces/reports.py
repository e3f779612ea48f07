"""Writes the report of a saved workspace."""

import sys
from dataclasses import replace
from pathlib import Path

from framewalk.errors import UsageError
from framewalk.presentation import ResultChoices
from framewalk.session.session import Session
from framewalk.session.workspaces.opening import Opened


def write_report(opened: Opened, path: Path) -> list[str]:
    """The run goes to the saved position, or else to its end. Returns what the user should know."""
    from framewalk.session.pages.report import Report

    assert opened.saved is not None
    Report.check_name(path)
    saved, warnings = opened.fitted(replace(opened.saved, breakpoints=()))
    session = Session(opened.model, saved.setup)
    session.kernels.restore(saved.kernel_set)
    session.notes.set(saved.notes)
    session.results.set_choices(saved.results or ResultChoices())
    if saved.position is not None:
        session.repeat(saved.position, saved.inquiry)
    elif opened.saved.position is None:
        session.repeat(sys.maxsize, None)
    if run := session.run:
        position = run.position
        run.seek(max([position, *(note.position or 0 for note in saved.notes)]))
        run.seek(position)
    for message in session.events.messages:
        is_trouble = message.kind in ("warning", "error") and message.result is None
        if is_trouble and message.kind == "error" and run is None:
            subject = opened.model.public_name(message.subject, is_input=True)
            raise UsageError(message.text, subject or None)
        if is_trouble:  # a run's own fault is what the page is about
            warnings.append(message.text)
    replace(session.report(saved.open_groups), warnings=warnings).write(path)
    return warnings
