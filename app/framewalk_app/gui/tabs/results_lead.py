"""Brings the Results panel forward after a run, unless the user is busy with something else."""

from itertools import takewhile

from PySide6.QtCore import QObject

from framewalk_app.gui.document import Document
from framewalk_app.gui.tabs.docks import PanelDocks

_ID = "results"


class ResultsLead(QObject):
    """It leads once, and again only after a fault or a warning has taken its place."""

    def __init__(self, document: Document, areas: PanelDocks) -> None:
        super().__init__(document)
        self._session, self._areas = document.session, areas
        self._results = document.session.results
        self._is_offered = False
        self._may_lead, self._stream_leads = True, False
        self._is_straight = True  # this run has not stopped on its way
        document.position_changed.connect(self._follow_run)
        document.stream_changed.connect(self._follow_stream)
        document.results_changed.connect(self._offer)
        document.run_dropped.connect(self._begin_again)
        document.panel_wanted.connect(self._note_wanted)

    def _begin_again(self) -> None:
        self._is_straight = True

    def _note_wanted(self, id: str) -> None:
        if id in ("output", "explain"):
            self._may_lead = True

    def _follow_run(self) -> None:
        if (run := self._session.run) is not None and run.position and not run.at_end:
            self._is_straight = False
        if not self._is_offered or (self._may_lead and self._is_straight):
            self._results.shown()

    def _follow_stream(self) -> None:
        """A sound stream's answer is its sound, unless the Samples table has a fault to show."""
        if self._results.is_of_stream and (table := self._session.samples.results):
            self._stream_leads = not any(row.trouble for row in table.rows)
            self._results.shown()

    def _offer(self) -> None:
        shown, areas = self._results.shown(), self._areas
        if shown is None or (shown.reading.view == "values" and not shown.trouble):
            return
        focused = areas.focused
        is_in_use = focused is not None and areas.group_of(focused) is areas.group_of(_ID)
        is_in_use = is_in_use or bool(self._session.inputs.setup.sampled)  # by the Samples table
        if not self._is_offered:
            self._is_offered = True
            areas.add_tab(_ID)
        if self._results.is_of_stream:
            if self._stream_leads:
                areas.turn_to(_ID)
            self._stream_leads = False
        elif self._may_lead and self._is_straight and not is_in_use and not self._has_warned():
            self._may_lead = False
            areas.turn_to(_ID)

    def _has_warned(self) -> bool:
        """Whether this run's part of the log has something that must stay in sight."""
        lines = takewhile(lambda it: it.kind != "heading", reversed(self._session.events.messages))
        return any(line.kind in ("warning", "error") for line in lines)
