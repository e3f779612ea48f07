"""Keeps text from a file as text. Qt reads markup in labels and tooltips unless told not to."""

from html import escape

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

_LONG_TOOLTIP = 80


def plain_label(text: str = "", *, wrap: bool = False) -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    label.setText(text)
    return label


def muted_label(text: str = "", *, wrap: bool = True) -> QLabel:
    label = plain_label(text, wrap=wrap)
    label.setObjectName("muted")
    return label


def heading_label(text: str) -> QLabel:
    label = plain_label(text.upper())
    label.setObjectName("heading")
    return scaled(label, 0.85)


def scaled(label: QLabel, factor: float, *, bold: bool = False) -> QLabel:
    font = label.font()
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setBold(bold)
    label.setFont(font)
    return label


def tooltip(text: str) -> str:
    is_short = all(len(line) <= _LONG_TOOLTIP for line in text.splitlines())
    return f"<p style='white-space:{'pre' if is_short else 'pre-wrap'}'>{escape(text)}</p>"


def caption(text: str) -> str:
    """For a menu, tab or button, where & marks a shortcut and a tab character begins one."""
    return " ".join(text.split()).replace("&", "&&")
