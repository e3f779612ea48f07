"""One tensor as HTML: its type and figures, a few of its elements, and a picture of the rest."""

import io
from collections.abc import Iterable
from itertools import takewhile
from operator import eq

import numpy as np

from framewalk.dtypes import Array
from framewalk.explain.answers import Spot
from framewalk.graph.types import TensorType
from framewalk.ops.values import Value
from framewalk.presentation.elements import Viewed
from framewalk.presentation.pictures import colour_range, finite_range, rgb, scale_text, thinned
from framewalk.presentation.statistics import Statistics
from framewalk.presentation.text import cell_text, elements_text, figures, full_text, number_text
from framewalk.session.pages.markup import Html, muted, picture, tag

Index = tuple[int, ...]

_SIDE = 8  # of the elements that are written out
_PIXELS = 192
_LEAST_PICTURED = 256
_LEAST_IMAGE_SIDE = 16
_NOT_FINITE = (255, 0, 255)  # rare in a photograph


def first_offender(value: Value) -> Spot | None:
    """Its first NaN, or else infinity."""
    flat = Statistics.measure(Viewed(value)).first_offender if _is_tensor(value) else None
    return None if flat is None else Spot.at(value.shape, flat)


def _nearest(spot: Spot | None, shape: Index) -> Index:
    """A tensor of another shape follows it along the leading axes that are alike, as a batch."""
    if spot is None:
        return (0,) * len(shape)
    alike = len(list(takewhile(bool, map(eq, spot.shape, shape))))
    return spot.place[:alike] + (0,) * (len(shape) - alike)


def _is_tensor(value: Value) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return not (value.dtype.hasobject and value.size) or isinstance(value.flat[0], bytes)


def cards(each: Iterable[Html]) -> Html:
    return tag("div.tensors", *each)


def tensor_card(name: str, value: Value, remark: str = "", spot: Spot | None = None) -> Html:
    """The elements on show are those around `spot`, or else around its first NaN."""
    if not _is_tensor(value):
        held = "no value" if value is None else str(value)
        return tag("div.tensor", tag("p", tag("b", name), f"  {held}"), muted(remark))
    found = Statistics.measure(Viewed(value))
    heading = tag(
        "p.written",
        tag("b", name),
        f"  {TensorType.of(value).label}  ",
        tag("span.bad", found.offenders),
    )
    if value.size <= 1:
        text = full_text(value.flat[0]) if value.size else elements_text(value)
        return tag("div.tensor", heading, muted(remark), tag("p.written", text))
    if found.first_offender is not None and not (spot and spot.shape == value.shape):
        spot = Spot.at(value.shape, found.first_offender)
    place = _nearest(spot, value.shape)
    is_uniform = found.low == found.high and not found.offenders
    has_figures = value.size > _SIDE and value.dtype.kind not in "Ocb"
    return tag(
        "div.tensor",
        heading,
        muted(remark),
        muted(", ".join(figures(found)) * has_figures),
        tag(
            "div.tensors",
            _grid(value, place, is_marked=spot is not None and spot.shape == value.shape),
            _picture(value, place) if has_figures and not is_uniform else "",
        ),
    )


def _plane_axes(shape: Index) -> list[int]:
    """The last two that are longer than 1."""
    return [axis for axis, size in enumerate(shape) if size > 1][-2:]


def _slice_text(place: Index, spans: dict[int, str]) -> str:
    return f"[{', '.join(spans.get(axis, str(it)) for axis, it in enumerate(place))}]"


def _grid(value: Array, place: Index, *, is_marked: bool) -> Html:
    axes = _plane_axes(value.shape)
    starts = {it: max(min(place[it] - _SIDE // 2, value.shape[it] - _SIDE), 0) for it in axes}
    spans = {it: range(low, min(low + _SIDE, value.shape[it])) for it, low in starts.items()}
    is_column = len(axes) == 1 and value.dtype.hasobject
    down = axes[0] if len(axes) == 2 or is_column else None
    across = None if is_column else axes[-1]
    rows, columns = (range(1) if it is None else spans[it] for it in (down, across))

    def cell(row: int, column: int) -> Html:
        at = tuple({down: row, across: column}.get(axis, it) for axis, it in enumerate(place))
        text = cell_text(value[at])
        looks = ".bad" * (text in ("NaN", "+Inf", "-Inf")) + ".focus" * (is_marked and at == place)
        return tag(f"td{looks}", text)

    def label(row: object) -> str:
        return "" if down is None else tag("th", str(row))

    lines = [] if is_column else [tag("tr", label(""), *(tag("th", str(it)) for it in columns))]
    lines += [tag("tr", label(row), *(cell(row, it) for it in columns)) for row in rows]
    shown = _slice_text(place, {axis: f"{it.start}:{it.stop}" for axis, it in spans.items()})
    is_whole = len(rows) * len(columns) == value.size
    return tag("div.scrolls", tag("table", *lines), muted("" if is_whole else f"Elements {shown}"))


def _picture(value: Array, place: Index) -> Html:
    """An image in its colours, or else the plane through a place in shades of grey."""
    from PIL import Image

    if value.size < _LEAST_PICTURED:
        return Html()
    axes = _plane_axes(value.shape)
    is_image = value.ndim in (3, 4) and value.shape[-1] == 3
    is_image = is_image and min(value.shape[-3:-1]) >= _LEAST_IMAGE_SIDE
    axes = list(range(value.ndim))[-3:] if is_image else axes
    plane = value[tuple(slice(None) if axis in axes else it for axis, it in enumerate(place))]
    if plane.size <= _SIDE**2:
        return Html()
    plane = plane if is_image else np.atleast_2d(plane)[..., None]
    pixels, kept = thinned(Viewed(plane), tuple(map(range, plane.shape[:2])), _PIXELS)
    numbers = pixels.numbers()
    low, high = (colour_range if is_image else finite_range)(numbers)
    colours = rgb(numbers, low, high)
    is_bad = ~np.isfinite(plane).all(axis=-1)
    for axis, places in enumerate(kept):  # so that thinning loses no NaN
        is_bad = np.logical_or.reduceat(is_bad, list(places), axis)
    colours[is_bad] = _NOT_FINITE
    Image.fromarray(colours).save(png := io.BytesIO(), "PNG")
    scale = f"black is {number_text(low, 4)}, white is {number_text(high, 4)}"
    scale = f"as RGB. {scale_text(low, high).capitalize()}" if is_image else scale
    legend = [scale] * (not is_bad.all()) + ["magenta is not finite"] * bool(is_bad.any())
    text = f"{_slice_text(place, dict.fromkeys(axes, ':'))} {', '.join(legend)}"
    zoom = _PIXELS / max(plane.shape[:2])
    height, width = (max(round(size * zoom), 32) for size in plane.shape[:2])
    size = f"width: {width}px; height: {height}px"
    return tag("div", picture(png.getvalue(), text, style=size), muted(text))
