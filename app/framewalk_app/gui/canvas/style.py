"""The fonts, pens and brushes of the canvas, made once for each theme."""

from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPen

from framewalk.layout import Flow, Kind
from framewalk_app.gui.theme import Theme, blend

DETAIL_SCALE = 0.5  # below this zoom a box shows only its title
TITLE_SCALE = 0.2  # and below this, no text

_DASHES = {Flow.CONTROL: [1.5, 2.5], Flow.BACK: [6.0, 2.5]}
DEAD_DASHES = [4.0, 4.0]


class Look(NamedTuple):
    """How one kind of box is drawn."""

    fill: QBrush
    outline: QPen
    solid: QBrush  # for a box too small for an outline
    title: QColor


class Lettering:
    """A font that scales smoothly, and its texts cut to width."""

    def __init__(self, size: int, bold: bool) -> None:
        self.font = QFont()
        self.font.setPixelSize(size)
        self.font.setBold(bold)
        self.font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        self._metrics = QFontMetricsF(self.font)
        self.rise = self._metrics.capHeight() / 2  # from the middle of a line to its baseline
        self.fit = lru_cache(maxsize=32768)(self._fit)

    def _fit(self, text: str, width: float, keeps_end: bool = False) -> tuple[str, float]:
        """The text, cut at one end if need be, and its width."""
        if not text.isprintable():
            text = "".join(letter if letter.isprintable() else "\ufffd" for letter in text)
        advance = self._metrics.horizontalAdvance(text)
        if advance > width:
            mode = Qt.TextElideMode.ElideLeft if keeps_end else Qt.TextElideMode.ElideRight
            text = self._metrics.elidedText(text, mode, width)
            advance = self._metrics.horizontalAdvance(text)
        return text, advance


@lru_cache
def lettering(size: int, bold: bool = False) -> Lettering:
    return Lettering(size, bold)


def level_colour(theme: Theme, level: int, is_heat: bool) -> str:
    return (theme.heat if is_heat else theme.series)[level]


def kind_colour(theme: Theme, kind: Kind) -> str:
    if kind in (Kind.LOOP, Kind.VARIABLE, Kind.CAPTURE, Kind.SECTION):
        return theme.loop
    if kind in (Kind.CONDITIONAL, Kind.PREDICATE, Kind.RESULT, Kind.BRANCH):
        return theme.branch
    return theme.edge


@lru_cache(maxsize=512)
def closed_look(theme: Theme, kind: Kind, colour: str | None, is_heat: bool) -> Look:
    """`colour` is that of the box's class, if it has one."""
    own = kind_colour(theme, kind)
    strength = 0.42 if is_heat and colour else 0.04 if kind is Kind.CAPTURE else 0.15
    outline = QPen(theme.tint(colour or own, 0.8), 1)
    if kind in (Kind.LOOP, Kind.CONDITIONAL):
        outline = QPen(QColor(own), 1.6)
    title = theme.text if own == theme.edge or is_heat else own
    solid = QBrush(theme.tint(colour or own, 0.75))
    return Look(QBrush(theme.tint(colour or own, strength)), outline, solid, QColor(title))


@lru_cache(maxsize=512)
def open_look(theme: Theme, kind: Kind) -> Look:
    colour = kind_colour(theme, kind)
    if kind in (Kind.LOOP, Kind.CONDITIONAL):
        fill, outline = blend(theme.canvas, colour, 0.08), QPen(QColor(colour), 1.4)
    elif kind in (Kind.SECTION, Kind.BRANCH):
        fill, outline = QColor(theme.canvas), QPen(blend(theme.canvas, colour, 0.35), 1)
    else:
        fill = blend(theme.canvas, colour, 0.0 if kind is Kind.PART else 0.06)
        outline = QPen(blend(theme.canvas, colour, 0.3 if kind is Kind.PART else 0.55), 1)
    title = theme.muted if colour == theme.edge else colour
    return Look(QBrush(fill), outline, QBrush(fill), QColor(title))


def edge_pen(theme: Theme, flow: Flow, width: float) -> QPen:
    """A width of 0 is one pixel at any zoom, which Qt draws fastest."""
    pen = QPen(QColor(theme.loop if flow is Flow.BACK else theme.edge), width)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    if flow in _DASHES:
        pen.setDashPattern(_DASHES[flow])
    return pen
