"""A short formatted page with links, as the Inspector shows. Every plain string is escaped."""

from collections.abc import Callable, Iterable
from html import escape

from PySide6.QtCore import QUrl
from PySide6.QtGui import QFontDatabase, QTextOption
from PySide6.QtWidgets import QFrame, QTextBrowser, QToolTip

from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.text import tooltip


class Markup(str):
    """Text that is already HTML."""

    __slots__ = ()


def joined(*parts: str, separator: str = " ") -> Markup:
    escaped = (p if isinstance(p, Markup) else escape(p).replace("\n", "<br>") for p in parts if p)
    return Markup(separator.join(escaped))


def lines(*parts: str) -> Markup:
    return joined(*parts, separator="<br>")


def coloured(text: str, colour: str) -> Markup:
    return Markup(f"<span style='color:{colour}'>{joined(text)}</span>")


def muted(text: str) -> Markup:
    return coloured(text, current_theme().muted) if text else Markup()


def unbroken(*parts: str) -> Markup:
    return joined(*parts, separator="&nbsp;")


def bold(text: str) -> Markup:
    return Markup(f"<b>{joined(text)}</b>")


def code(text: str) -> Markup:
    family = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
    style = f"font-family:'{escape(family)}',monospace; white-space:pre-wrap"
    return Markup(f'<span style="{style}">{joined(text)}</span>') if text else Markup()


class Page(QTextBrowser):
    """Call `begin`, add the parts from top to bottom, and call `end`."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setOpenLinks(False)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(10)
        self.anchorClicked.connect(self._follow)
        self.highlighted.connect(self._describe)
        self._parts: list[str] = []
        self._links: list[tuple[Callable[[], object], str]] = []

    def begin(self) -> None:
        self._parts, self._links = [], []

    def end(self, *, keep_place: bool = False) -> None:
        place = self.verticalScrollBar().value() if keep_place else 0
        self.setHtml("".join(self._parts))
        self.verticalScrollBar().setValue(place)

    def link(self, text: str, follow: Callable[[], object], tip: str = "") -> Markup:
        self._links.append((follow, tip))
        style = f"text-decoration:none; color:{current_theme().accent}"
        return Markup(f"<a href='#{len(self._links) - 1}' style='{style}'>{joined(text)}</a>")

    def title(self, text: str) -> None:
        self._parts.append(f"<p style='margin:0; font-size:large'>{bold(text)}</p>")

    def heading(self, text: str) -> None:
        self._parts.append(
            f"<p style='margin:14px 0 0 0; font-size:small'>{bold(muted(text.upper()))}</p>"
        )

    def paragraph(self, *parts: str) -> None:
        self._parts.append(f"<p style='margin:2px 0 2px 0'>{joined(*parts)}</p>")

    def entry(self, title: str, *details: str) -> None:
        """A line, with others indented below it."""
        self._parts.append(f"<p style='margin:7px 0 1px 0'>{joined(title)}</p>")
        if any(details):
            self._parts.append(f"<p style='margin:0 0 0 12px'>{lines(*details)}</p>")

    def notice(self, text: str, colour: str) -> None:
        """A tinted block, for what needs attention."""
        self._parts.append(
            "<table width='100%' cellspacing='0' style='margin:6px 0 4px 0'><tr>"
            f"<td width='3' bgcolor='{colour}'></td>"
            f"<td style='padding:6px' bgcolor='{current_theme().tint(colour).name()}'>"
            f"{joined(text)}</td></tr></table>"
        )

    def table(self, rows: Iterable[tuple[str, str]]) -> None:
        """Quiet labels on the left, and what they label on the right."""
        cells = "".join(
            f"<tr><td style='padding:2px 8px 2px 0; white-space:pre'>{muted(label)}</td>"
            f"<td width='100%' style='padding:2px 0 2px 0'>{joined(content)}</td></tr>"
            for label, content in rows
        )
        self._parts.append(f"<table cellspacing='0'>{cells}</table>")

    def _follow(self, url: QUrl) -> None:
        self._links[int(url.fragment())][0]()

    def _describe(self, url: QUrl) -> None:
        tip = self._links[int(url.fragment())][1] if url.hasFragment() else ""
        QToolTip.showText(self.cursor().pos(), tooltip(tip) if tip else "", self)
