"""One word's bytes, with the input's reading of them above and the output's below."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from framewalk.presentation import BitField, BitReading, Word
from framewalk.presentation.text import index_text
from framewalk_app.gui.widgets.style import current_theme

_NARROWEST_BIT, _WIDEST_BIT = 10, 24
_LINES = 7
_MARGIN = 8


class BitStrip(QWidget):
    """Paints a `Word`."""

    def __init__(self) -> None:
        super().__init__(accessibleName="Bits")
        self.word: Word | None = None
        self._dtypes = ("", "")

    def show_word(self, word: Word, dtypes: tuple[str, str]) -> None:
        self.word, self._dtypes = word, dtypes
        width = self._left + len(word.data) * 8 * _NARROWEST_BIT + _MARGIN
        self.setMinimumSize(width, _LINES * self._line + _MARGIN)
        self.update()

    @property
    def _line(self) -> int:
        return self.fontMetrics().height() + 3

    @property
    def _left(self) -> int:
        return (
            max(map(self.fontMetrics().horizontalAdvance, (*self._dtypes, "Output"))) + 2 * _MARGIN
        )

    def _box(self, word: Word, line: int, first_bit: int, bits: int) -> QRectF:
        width = min((self.width() - self._left - _MARGIN) / (8 * len(word.data)), _WIDEST_BIT)
        return QRectF(
            self._left + first_bit * width,
            _MARGIN / 2 + line * self._line,
            bits * width,
            self._line,
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        if (word := self.word) is None:
            return
        theme = current_theme()
        with QPainter(self) as painter:
            labels = ("Input", self._dtypes[0], "", "Bytes", "", self._dtypes[1], "Output")
            for line, label in enumerate(labels):
                place = QRectF(_MARGIN, _MARGIN / 2 + line * self._line, self._left, self._line)
                painter.setPen(QColor(theme.muted))
                painter.drawText(place, Qt.AlignmentFlag.AlignVCenter, label)
            for number, byte in enumerate(word.data):
                box = self._box(word, 3, number * 8, 8)
                painter.setPen(QColor(theme.border))
                painter.drawRect(box.adjusted(0, 1, -1, -2))
                offset = word.offset + len(word.data) - 1 - number
                _write(painter, box, theme.text, f"{offset:,}: 0x{byte:02X}", f"0x{byte:02X}")
            self._paint_side(painter, word, word.source, (0, 1, 2))
            self._paint_side(painter, word, word.result, (6, 5, 4))

    def _paint_side(
        self, painter: QPainter, word: Word, readings: list[BitReading], lines: tuple[int, int, int]
    ) -> None:
        """`lines` are those of the values, the fields' names and the bits."""
        theme, bit = current_theme(), 0
        for reading in readings:
            box = self._box(word, lines[0], bit, len(word.data) * 8 // len(readings))
            name = f"{index_text(reading.place) if reading.place else ''} {reading.part}".strip()
            _write(
                painter,
                box,
                theme.text,
                f"{name} = {reading.text}" if name else reading.text,
                reading.text,
            )
            for field in reading.fields:
                self._paint_field(painter, word, field, bit, lines)
                bit += len(field.bits)

    def _paint_field(
        self,
        painter: QPainter,
        word: Word,
        field: BitField,
        first_bit: int,
        lines: tuple[int, int, int],
    ) -> None:
        theme = current_theme()
        colour = theme.series[{"sign": 4, "exponent": 1, "mantissa": 0}.get(field.name, -1)]
        named = self._box(word, lines[1], first_bit, len(field.bits))
        if field.meaning:
            _write(painter, named, theme.muted, f"{field.name} {field.meaning}", field.meaning)
        whole = self._box(word, lines[2], first_bit, len(field.bits))
        painter.fillRect(whole.adjusted(0, 0, -2, 0), theme.tint(colour, 0.28))
        for number, digit in enumerate(field.bits, first_bit):
            _write(
                painter,
                self._box(word, lines[2], number, 1),
                theme.text if digit == "1" else theme.muted,
                digit,
            )


def _write(painter: QPainter, box: QRectF, colour: str, *texts: str) -> None:
    """The first of the texts that fits, or else the last."""
    fitting = (
        text for text in texts if painter.fontMetrics().horizontalAdvance(text) <= box.width() - 2
    )
    painter.setPen(QColor(colour))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, next(fitting, texts[-1]))
