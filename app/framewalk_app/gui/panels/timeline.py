"""The strip under the canvas: the whole run, and which run it is."""

from functools import partial

from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy

from framewalk.presentation import TimelineMarks
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import go_to
from framewalk_app.gui.widgets.controls import ElidedLabel, row
from framewalk_app.gui.widgets.sliced_work import SlicedWork
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.timeline_bar import Mark, TimelineBar


class TimelinePanel(Panel):
    """The timeline, with its marks and the switch between a what-if and its original."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Maximum)
        self.hint.setWordWrap(False)
        self.bar = TimelineBar()
        self.bar.valueChanged.connect(partial(go_to, document))
        self.which_run = ElidedLabel("strong")
        self.switch, self.discard = QPushButton(), QPushButton("Discard the what-if")
        self.switch.clicked.connect(document.session.what_if.switch)
        self.discard.clicked.connect(document.session.what_if.discard)
        self.banner = QFrame()
        self.banner.setObjectName("whichRun")
        self.banner.hide()
        self.banner.setLayout(
            row(self.which_run, self.switch, self.discard, stretch=self.which_run)
        )
        self.body.addWidget(self.banner)
        self.body.addWidget(self.bar)
        self._marks: TimelineMarks | None = None
        self._searched: object = None
        self.search = SlicedWork(
            self, lambda: self._marks is not None and self._marks.run is document.session.run
        )
        self.search.progressed.connect(self._show_marks)
        self.follow(document.position_changed, document.breakpoints_changed)
        document.position_changed.connect(self.search.give_way)
        document.busy_changed.connect(self._note_busy)

    def _note_busy(self) -> None:
        """The search for marks stops while the worker has the debugger, and must be resumed."""
        if not self.session.runs.is_busy and not self.search.is_active:
            self._searched = None
            self.invalidate()

    def refresh(self) -> None:
        run = self.session.run
        self._show_banner()
        if run is None:
            self._marks = None
            self.show_hint("The timeline of a run appears here. Press F5 to run, or F11 to step.")
            return
        recording = run.recording
        self.bar.show_run(recording.top, len(recording), run.position)
        if self._marks is None or self._marks.run is not run:
            self._marks, self._searched = TimelineMarks(run), None
        wanted = len(recording), self.session.runs.breakpoints
        if wanted != self._searched:
            self._searched, run.breakpoints = wanted, list(self.session.runs.breakpoints)
            self.search.start(self._marks.search())

    def _show_marks(self) -> None:
        if self._marks is None:
            return
        run, nan = self._marks.run, self._marks.first_nan
        marks = [Mark(position, "Breakpoint") for position in self._marks.hits]
        marks += [Mark(change.step + 1, "What-if") for change in run.spec.changes]
        marks += [] if nan is None else [Mark(nan, "First NaN")]
        marks += [] if run.final_fault is None else [Mark(len(run.recording), "Fault")]
        if marks != self.bar.marks:
            self.bar.show_marks(marks)

    def _show_banner(self) -> None:
        branches, theme = self.session.what_if, current_theme()
        self.banner.setVisible(branches.altered is not None)
        if branches.altered is None:
            return
        changes = ", and ".join(branches.descriptions)
        self.which_run.say(f"What-if run: {changes}" if branches.is_on_show else "Original run")
        self.switch.setText("Show the original" if branches.is_on_show else "Show the what-if")
        colour = theme.branch if branches.is_on_show else theme.muted
        wash = theme.tint(colour, 0.25).name()
        sheet = f"#whichRun {{ background: {wash}; border-left: 4px solid {colour}; }}"
        if sheet != self.banner.styleSheet():
            self.banner.setStyleSheet(sheet)
