"""Heat maps, pictures, lines and histograms. Importing this loads pyqtgraph, which is slow."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from framewalk.dtypes import Array
from framewalk.presentation import Viewed, pictures
from framewalk.presentation.pictures import thinned
from framewalk_app.gui.widgets.style import current_theme

_PICTURE_SIDE = 600
_LINE_POINTS = 4000
_DOTTED_POINTS = 120
_MAX_MARKS = 1500
_ZOOM_PAUSE_MS = 60
_WIDEST = 1e300  # a range beyond this overflows when it is subtracted

Locator = Callable[[float, float], tuple[int, ...] | None]


class _Axis(pg.AxisItem):  # type: ignore[misc]
    """One that counts elements or iterations has no ticks between whole numbers."""

    counts = False
    foot: float | None = None  # if it shows powers of ten, the one that stands for zero

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if self.foot is None:
            return list(super().tickStrings(values, scale, spacing))
        return [f"{10.0**it:g}" if it > self.foot else "0" * int(it == self.foot) for it in values]

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        levels = super().tickSpacing(low, high, size)
        return [(max(spacing, 1) if self.counts else spacing, start) for spacing, start in levels]


class Plot(QWidget):
    """Each `show_` method replaces what is drawn. Zooming into a thinned one brings back detail."""

    pointed = Signal(object)  # the place under the pointer in what was given, or None
    picked = Signal(object)  # the place that was clicked
    menu_wanted = Signal(object, QPoint)  # the place that was right-clicked or None, and where
    noted = Signal(str)  # what the picture leaves out or assumes

    def __init__(self, name: str) -> None:
        super().__init__()
        self._left, self._bottom = _Axis("left", maxTickLength=3), _Axis("bottom", maxTickLength=3)
        axes = {"left": self._left, "bottom": self._bottom}
        self.widget = pg.PlotWidget(enableMenu=False, axisItems=axes)
        self.widget.setAccessibleName(name)
        self.widget.setMinimumSize(80, 40)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.widget)
        self._plot = self.widget.getPlotItem()
        self._plot.layout.setContentsMargins(2, 8, 8, 2)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.curve = pg.PlotDataItem()
        self.marks = pg.ScatterPlotItem(size=9)
        self.marker = pg.InfiniteLine()
        self._reach = pg.PlotCurveItem(pen=None)  # unseen, it keeps the twin's values in range
        for item in (self.image, self.curve, self.marks, self.marker, self._reach):
            self._plot.addItem(item, ignoreBounds=item is self.marker)
        self._scale = pg.ColorBarItem(width=10, interactive=False, colorMapMenu=False)
        self._scale.setImageItem(self.image, insert_in=self._plot)
        self._colours = pg.colormap.get("viridis")
        self.laid_out_as: Plot | None = None  # whose grid of channels this one's must match
        self.twin: Plot | None = None  # which has the same scale of colours, or of height
        self._own_range: tuple[float, ...] = ()
        self._subject: object = None
        self._locate: Locator = lambda x, y: None
        self._redraw: Callable[[], None] = lambda: None
        self._timer = QTimer(self, singleShot=True, interval=_ZOOM_PAUSE_MS)
        self._timer.timeout.connect(lambda: self.isVisible() and self._redraw())
        self._plot.vb.sigRangeChangedManually.connect(lambda _: self._timer.start())
        self._plot.autoBtn.clicked.connect(lambda _: self._timer.start())
        self.widget.scene().sigMouseMoved.connect(self._point)
        self.widget.scene().sigMouseClicked.connect(self._pick)
        for dots in (self.curve.scatter, self.marks):  # which would keep a click to themselves
            dots.sigClicked.connect(lambda _dots, _points, event: event.ignore())

    def show_heat_map(self, plane: Viewed, is_blank: Array | None = None) -> None:
        self._begin(
            ("heat", plane.shape), lambda: self.show_heat_map(plane, is_blank), is_picture=True
        )
        shown, kept = self._visible_part(plane)
        numbers = shown.numbers()
        if is_blank is not None:
            is_blank = is_blank[np.ix_(*kept)]
        self._paint(numbers, is_blank, _rectangle(kept), is_signed=plane.as_change)
        self.noted.emit(_thinning(kept))

    def show_image(self, cube: Viewed) -> None:
        self._begin(
            ("image", cube.shape), lambda: self.show_image(cube), is_picture=True, square=True
        )
        shown, kept = self._visible_part(cube[..., :3])
        numbers = shown.numbers()
        low, high = pictures.colour_range(self._shared_range(numbers))
        self.image.setLookupTable(None)
        self.image.setImage(pictures.rgb(numbers, low, high), rect=_rectangle(kept))
        self.image.setLevels((0, 255))  # afterwards, or the colour bar's levels would win
        self._mark_pixels(numbers.sum(axis=2), _rectangle(kept))
        self._locate = lambda x, y: _inside((y, x, 0), cube.shape)
        scale = pictures.scale_text(low, high)
        first = f"first 3 of {cube.shape[2]} channels" if cube.shape[2] > 3 else ""
        self.noted.emit("; ".join(filter(None, (scale, first, _thinning(kept)))))

    def show_channels(self, cube: Viewed) -> None:
        self._begin(
            ("channels", cube.shape), lambda: self.show_channels(cube), is_picture=True, square=True
        )
        room = self.laid_out_as or self
        grid = pictures.mosaic(cube, max(room.width(), 1) / max(room.height(), 1))
        self._paint(
            grid.numbers, grid.is_gutter, QRectF(0, 0, *grid.numbers.shape[::-1]), cube.as_change
        )
        self._locate = lambda x, y: grid.place_at(math.floor(y), math.floor(x))
        first = f"first {grid.channels:,} channels" if grid.channels < cube.shape[2] else ""
        self.noted.emit("; ".join(filter(None, (first, _thinning((grid.rows, grid.columns))))))

    def show_line(self, line: Viewed) -> None:
        self._begin(("line", line.shape), lambda: self.show_line(line))
        shown, kept = thinned(line, self._window(line.shape)[-1:], _LINE_POINTS)
        self._draw_line(np.array(kept[0]), shown.numbers())
        self._locate = lambda x, y: _inside((x,), line.shape)
        self.noted.emit(_thinning(kept))

    def show_series(self, subject: object, places: Array, numbers: Array) -> None:
        """A line through chosen places."""
        self._begin(subject, lambda: None)
        self._draw_line(places, numbers)
        self._locate = lambda x, y: _inside((x,), (int(places.max(initial=-1)) + 1,))

    def show_powers(self, subject: object, places: Array, sizes: Array) -> Array:
        """By powers of ten, which it returns, with zero at the foot."""
        foot = np.floor(np.log10(sizes[sizes > 0].min(initial=1))) - 1
        with np.errstate(divide="ignore"):
            powers = np.maximum(np.log10(sizes), foot)
        is_new = subject != self._subject
        self.show_series(subject, places, powers)
        self._left.counts, self._left.foot = True, foot
        known = powers[np.isfinite(powers)]
        if is_new and known.size:  # so that at least two whole powers are in sight
            self._plot.setYRange(np.floor(known.min()), np.floor(known.max()) + 1)
        return np.asarray(powers)

    def show_errors(self, subject: object, places: Array, errors: Array, wrong: Array) -> None:
        """With a cross at each `wrong` place."""
        is_new = subject != self._subject
        powers = self.show_powers(subject, places, errors)
        if is_new:  # up to the largest that an error can be, so that rounding looks small
            self._plot.setYRange(self._left.foot, 0)
        if len(places):
            self._mark(wrong, np.interp(wrong, places, powers), np.full(len(wrong), np.nan))

    def mark_place(self, current: int | None) -> None:
        self.marker.setVisible(current is not None)
        self.marker.setPen(pg.mkPen(current_theme().current, width=2))
        self.marker.setValue(current or 0)

    def show_histogram(self, viewed: Viewed) -> None:
        self._begin(("histogram", viewed.shape), lambda: None, is_histogram=True)
        counts, edges = pictures.histogram(viewed)
        theme = current_theme()
        fill = theme.tint(theme.accent, 0.4)
        self.curve.setData(
            edges,
            counts,
            stepMode="center",
            fillLevel=0,
            brush=fill,
            pen=theme.accent,
            symbol=None,
            connect="all",
        )
        is_sampled = viewed.is_large
        self.noted.emit(f"histogram of a sample of {counts.sum():,}" if is_sampled else "")

    def _begin(
        self,
        subject: object,
        redraw: Callable[[], None],
        *,
        is_picture: bool = False,
        is_histogram: bool = False,
        square: bool = False,
    ) -> None:
        theme = current_theme()
        self.widget.setBackground(theme.surface)
        for side in ("left", "bottom"):
            self._plot.showAxis(side, not square)
        self._left.foot = None
        self._left.counts, self._bottom.counts = is_picture or is_histogram, not is_histogram
        for axis in (self._left, self._bottom, self._scale.axis):
            axis.setStyle(maxTickLevel=0)
            axis.setPen(theme.border)
            axis.setTextPen(theme.muted)
        self._redraw, self._locate = redraw, lambda x, y: None
        self.image.setVisible(is_picture)
        self.curve.setVisible(not is_picture)
        self.marks.clear()
        self._reach.setData([], [])
        self.marker.hide()
        self._scale.hide()
        if subject != self._subject:
            self._subject = subject
            self._plot.invertY(is_picture)
            self._plot.setAspectLocked(square)
            self._plot.vb.setDefaultPadding(0 if is_picture else 0.03)
            self._plot.enableAutoRange()

    def clear_range(self) -> None:
        """It is out of sight, so its twin's scale need not hold its values."""
        self._redraw = lambda: None
        self._shared_range(np.empty(0))

    def _shared_range(self, numbers: Array) -> Array:
        """The least and greatest of these, and of what the twin shows."""
        finite = numbers[np.isfinite(numbers)]
        before = self._own_range
        self._own_range = (float(finite.min()), float(finite.max())) if finite.size else ()
        if self.twin and self._own_range != before:
            self.twin._redraw()
        return np.array(self._own_range + (self.twin._own_range if self.twin else ()))

    def _window(self, shape: tuple[int, ...]) -> tuple[range, ...]:
        """The rows and columns in view."""
        if all(self._plot.vb.autoRangeEnabled()):
            return tuple(map(range, shape[:2]))
        return tuple(
            range(math.floor(low), math.ceil(high) + 1)
            for low, high in self._plot.viewRange()[::-1]
        )

    def _visible_part(self, viewed: Viewed) -> tuple[Viewed, tuple[range, ...]]:
        is_small = max(viewed.shape[:2]) <= _PICTURE_SIDE
        window = tuple(map(range, viewed.shape[:2])) if is_small else self._window(viewed.shape)
        self._locate = lambda x, y: _inside((y, x), viewed.shape)
        return thinned(viewed, window, _PICTURE_SIDE)

    def _paint(
        self, numbers: Array, is_blank: Array | None, rectangle: QRectF, is_signed: bool
    ) -> None:
        self._mark_pixels(
            numbers if is_blank is None else np.where(is_blank, 0, numbers), rectangle
        )
        is_shown = np.isfinite(numbers) if is_blank is None else np.isfinite(numbers) & ~is_blank
        low, high = pictures.finite_range(self._shared_range(numbers[is_shown]))
        colours = self._colours
        if is_signed:
            theme, high = current_theme(), max(-low, high)
            low, colours = -high, pg.ColorMap(None, [theme.accent, theme.canvas, theme.warning])
        self._scale.setColorMap(colours)
        self._scale.setLevels((low, high))
        self._scale.show()
        shades = np.where(is_shown, numbers.clip(low, high), np.nan)
        self.image.setImage(shades, levels=(low, high), rect=rectangle)

    def _mark_pixels(self, numbers: Array, rectangle: QRectF) -> None:
        rows, columns = np.nonzero(~np.isfinite(numbers))
        x = rectangle.left() + (columns + 0.5) * rectangle.width() / numbers.shape[1]
        y = rectangle.top() + (rows + 0.5) * rectangle.height() / numbers.shape[0]
        self._mark(x, y, numbers[rows, columns])

    def _draw_line(self, places: Array, numbers: Array) -> None:
        is_finite, colour = np.isfinite(numbers), current_theme().accent
        some = slice(None if is_finite.any() else 0)  # pyqtgraph cannot find the range of NaN alone
        self.curve.setData(
            places[some],
            np.where(is_finite, numbers.clip(-_WIDEST, _WIDEST), np.nan)[some],
            connect="finite",
            antialias=len(places) <= _DOTTED_POINTS,
            pen=pg.mkPen(colour),
            stepMode=None,
            fillLevel=None,
            symbol="o" if len(places) <= _DOTTED_POINTS else None,
            symbolSize=5,
            symbolBrush=colour,
            symbolPen=None,
        )
        low, high = pictures.finite_range(self._shared_range(numbers))
        if self.twin and len(places):
            self._reach.setData([places[0]] * 2, [low, high])
        offenders = numbers[~is_finite]
        self._mark(places[~is_finite], np.where(offenders < 0, low, high), offenders)

    def _mark(self, x: Array, y: Array, offenders: Array) -> None:
        """A cross for NaN and a triangle for infinity, so that colour is not the only sign."""
        if len(offenders):
            some, theme = np.s_[:: math.ceil(len(offenders) / _MAX_MARKS)], current_theme()
            symbols = np.where(np.isnan(offenders), "x", np.where(offenders > 0, "t1", "t"))
            pen = pg.mkPen(theme.surface, width=0.5)
            self.marks.setData(
                x[some],
                y[some],
                symbol=symbols[some].tolist(),
                brush=pg.mkBrush(theme.error),
                pen=pen,
            )

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.image.isVisible():  # a grid of channels is laid out for the room that it has
            self._timer.start()

    def _place_at(self, point: QPointF) -> tuple[int, ...] | None:
        inside = self._plot.vb.mapSceneToView(point)
        return self._locate(inside.x(), inside.y())

    def _point(self, point: QPointF) -> None:
        self.pointed.emit(self._place_at(point))

    def _pick(self, event: Any) -> None:
        place, pressed = self._place_at(event.scenePos()), event.button()
        if pressed == Qt.MouseButton.RightButton:
            point = self.widget.mapToGlobal(self.widget.mapFromScene(event.scenePos()))
            self.menu_wanted.emit(place, point)
        elif place is not None and pressed == Qt.MouseButton.LeftButton and not event.isAccepted():
            self.picked.emit(place)


def _rectangle(kept: tuple[range, ...]) -> QRectF:
    """Each element is centred on its index."""
    rows, columns = kept
    return QRectF(
        columns.start - 0.5, rows.start - 0.5, len(columns) * columns.step, len(rows) * rows.step
    )


def _inside(point: tuple[float, ...], shape: tuple[int, ...]) -> tuple[int, ...] | None:
    is_inside = all(-0.5 < at < size - 0.5 for at, size in zip(point, shape, strict=True))
    return tuple(map(round, point)) if is_inside else None


def _thinning(kept: tuple[range, ...]) -> str:
    share = math.prod(places.step for places in kept)
    return f"sampled: 1 element in {share:,} is drawn" if share > 1 else ""
