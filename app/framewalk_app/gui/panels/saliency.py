"""The Saliency panel: what drives one element, over the image, along the signal or by token."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtWidgets import QComboBox, QProgressBar

from framewalk.errors import FramewalkError
from framewalk.limits import MAX_INTEGRATION_STEPS
from framewalk.presentation import METHODS, Saliency, colour_of_strength
from framewalk.session import Job
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import (
    ElidedLabel,
    ErrorLine,
    FlowLayout,
    Pane,
    button,
    named,
    row,
    set_text_colour,
    side_by_side,
    spin_box,
)
from framewalk_app.gui.widgets.page import Markup, Page, joined, muted
from framewalk_app.gui.widgets.picture import FittedPicture
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table

_PROGRESS_MS = 100
_STRONGEST_TINT = 0.75  # so that the word can still be read


class SaliencyPanel(Panel):
    """Shows the session's `Saliency`, or how far it has got, or why there is none."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        gradients = self._gradients = self.session.gradients
        self.saliency: Saliency | None = None
        self.method = named(QComboBox(), "Method", "How the gradient becomes saliency")
        for key, title in METHODS.items():
            self.method.addItem(title, key)
        self.method.activated.connect(lambda _: gradients.choose(self.method.currentData()))
        self.steps = spin_box("Steps of the integral")
        self.steps.setRange(1, MAX_INTEGRATION_STEPS)
        self.steps.setSuffix(" steps")
        self.steps.valueChanged.connect(lambda steps: gradients.choose(steps=steps))
        self.input = named(QComboBox(), "Input to show it on")
        self.input.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.input.activated.connect(self._choose_input)
        self.progress = named(QProgressBar(maximum=100), "Progress of the gradient")
        self.stopper = button("Stop", gradients.stop, "The run stays as it is")
        self.again = button("Try again", gradients.choose)
        self.why = button("", self._ask_why)
        self.saver = button("Save as PNG…", self._save)
        self.closer = button("Forget", gradients.forget, "End this question, and its colours")
        self.headline, self.title = ElidedLabel("strong"), ElidedLabel("muted")
        self.trouble = ErrorLine()
        self.picture, self.words = FittedPicture("Picture of the saliency"), Page("Tokens")
        self.table, self.notes = Table("Strongest places"), Page("Notes on the saliency")
        self._answer = side_by_side(
            (Pane(self.words, self.picture), 5), (self.table, 3), (self.notes, 3)
        )
        self.body.addLayout(row(self.headline, self.title, self.closer, stretch=self.title))
        self.body.addWidget(self.trouble)
        self.body.addWidget(self._answer, 1000)
        self.body.addStretch(1)
        controls = self.method, self.steps, self.input, self.why, self.saver, self.again
        self.body.addLayout(FlowLayout(*controls, self.progress, self.stopper))
        self._ticks = QTimer(self, interval=_PROGRESS_MS)
        self._ticks.timeout.connect(self._show_progress)
        self.follow(document.gradients_changed, document.position_changed, document.busy_changed)
        self._drawn: object = None

    def refresh(self) -> None:
        gradients, theme = self._gradients, current_theme()
        question = gradients.question
        self.saliency = saliency = gradients.saliency if question else None
        self._show_progress()
        if question is None:
            self.picture.show_png(None)
            self.table.clear()
            self._drawn = None
            self.show_hint(
                'Right-click an element in the Tensor panel, and ask "What drives this?"'
            )
            return
        self.headline.say(saliency.headline if saliency else f"What drives {question.subject}?")
        self.title.say(saliency.title if saliency else "")
        trouble = gradients.trouble
        self.trouble.say(self.naming.in_text(str(trouble)) if trouble else "")
        self.again.setVisible(gradients.was_stopped)
        self.saver.setVisible(saliency is not None)
        self._answer.setVisible(saliency is not None)
        if saliency is not None and self._drawn != (id(saliency), theme):
            self._show(saliency)
        self._drawn = id(saliency), theme
        oddity = gradients.measurement.oddity if gradients.measurement else ""
        self.why.setText(f"Why is this gradient {oddity}?")
        self.why.setVisible(bool(oddity))
        set_text_colour(self.why, theme.accent)
        self._show_choices()

    def _show_progress(self) -> None:
        share = self._gradients.share_done
        for widget in (self.progress, self.stopper):
            widget.setVisible(share is not None)
        self.progress.setValue(round(100 * (share or 0)))
        (self._ticks.stop if share is None else self._ticks.start)()

    def _show_choices(self) -> None:
        gradients = self._gradients
        self.method.setCurrentIndex(self.method.findData(gradients.method))
        self.steps.setVisible(gradients.method == "integrated")
        with QSignalBlocker(self.steps):
            self.steps.setValue(gradients.steps)
        names = [f"On {name}" for name in gradients.places]
        if names != [self.input.itemText(index) for index in range(self.input.count())]:
            self.input.clear()
            self.input.addItems(names)
        self.input.setCurrentIndex(gradients.place)
        self.input.setVisible(len(names) > 1 and gradients.share_done is None)

    def _choose_input(self, index: int) -> None:
        self._gradients.show_on([*self._gradients.places.values()][index])

    def _show(self, saliency: Saliency) -> None:
        self.picture.show_png(saliency.png)
        place, *numbers = saliency.columns
        columns = [Column(place, 104), *(Column(it, 76, is_numeric=True) for it in numbers)]
        rows = saliency.rows
        self.table.show_cells(columns, len(rows), lambda line, column: Cell(rows[line][column]))
        self.words.setVisible(bool(saliency.tokens))
        self.words.begin()
        self.words.paragraph(*_tinted(saliency.tokens))
        self.words.end()
        self.notes.begin()
        if (measurement := self._gradients.measurement) and measurement.oddity:
            self.notes.notice(
                self.naming.in_text(measurement.why[-1].text), current_theme().warning
            )
        for note in (*saliency.notes, Saliency.CAVEAT):
            self.notes.paragraph(muted(note))
        self.notes.end()

    def _ask_why(self) -> None:
        if measurement := self._gradients.measurement:
            self.document.explain(measurement.finding)

    def _save(self) -> None:
        if (saliency := self.saliency) is None:
            return
        if path := dialogs.choose_destination(
            self, "Save the picture", Path("saliency.png"), "*.png"
        ):

            def fail(error: FramewalkError) -> None:
                dialogs.tell(self, "Saving failed", str(error))

            job = Job("Saving", partial(saliency.save, path), lambda _: None, fail)
            self.session.scheduler.submit(job)


def _tinted(tokens: Sequence[tuple[str, float]]) -> list[Markup]:
    words = []
    for word, strength in tokens:
        colour, opacity = colour_of_strength(strength)
        tint = current_theme().tint(colour, opacity * _STRONGEST_TINT).name()
        words.append(Markup(f"<span style='background:{tint}'>&nbsp;{joined(word)}&nbsp;</span>"))
    return words
