"""What every panel shares: it belongs to one document, and redraws only when it can be seen."""

from PySide6.QtCore import QEvent, Qt, QTimer, SignalInstance
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedLayout, QVBoxLayout, QWidget

from framewalk.graph import Naming
from framewalk_app.gui.document import Document
from framewalk_app.gui.widgets.text import muted_label


class Panel(QWidget):
    """A view of one document. It is made when first shown, and always after the model loads.

    A subclass adds its widgets to `self.body`, names the signals that it depends on with
    `follow`, and draws itself in `refresh`. That is called once for any burst of signals,
    and never while the worker has the debugger. A hidden panel is refreshed only when a run is
    dropped, and must then let go of it.
    """

    reads_run = True  # one that does not may be refreshed during a run, too

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.document, self.session = document, document.session
        content = QWidget()
        self.body = QVBoxLayout(content)
        self.body.setContentsMargins(0, 0, 0, 0)
        self.body.setSpacing(0)
        self.hint = muted_label()
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.hint.setMargin(12)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(content)
        self._pages.addWidget(self.hint)
        self._is_stale = True
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._refresh_if_stale)
        document.busy_changed.connect(self._timer.start)
        document.signature_changed.connect(self.invalidate)
        document.run_dropped.connect(self._let_go)

    @property
    def naming(self) -> Naming:
        return self.session.model.naming

    def follow(self, *signals: SignalInstance) -> None:
        for signal in signals:
            signal.connect(self.invalidate)

    def refresh(self) -> None:
        """Show the document as it stands."""

    def invalidate(self) -> None:
        self._is_stale = True
        self._timer.start()

    def show_hint(self, text: str) -> None:
        """In place of the body, say what would fill it. Lasts until the next `refresh`."""
        self.hint.setText(text)
        self._pages.setCurrentWidget(self.hint)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh_if_stale()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.invalidate()

    def _let_go(self) -> None:
        """A hidden panel would keep the old recording, and all its memory, until next shown."""
        if self.reads_run:
            self.refresh()
            self.invalidate()

    def _refresh_if_stale(self) -> None:
        if not self._is_stale or not self.isVisible():
            return
        if self.reads_run and self.session.runs.is_busy:
            self.show_hint("Running. Press F6 to pause and look around.")
        else:
            self._is_stale = False
            self._pages.setCurrentIndex(0)
            self.refresh()
