"""The canvas's picture as SVG, drawn without Qt."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from framewalk.graph.types import TensorType
from framewalk.layout import ROWS, Box, Edge, Flow, Item, Picture, PictureRequest, compose
from framewalk.layout.captions import text_width
from framewalk.layout.metrics import DETAIL_SIZE, LINE_HEIGHT, MARGIN, TITLE_SIZE, TURN_RADIUS
from framewalk.limits import MAX_PAGE_BOXES
from framewalk.loaded_model import LoadedModel
from framewalk.session.pages.markup import Html, muted, tag

_BORDER = 16
_LEAST_SCALE = 0.55  # a wider picture scrolls
_BOLD = 1.13


class GraphFigure:
    """The first view or the `opened` groups, opened further to the nodes that have `badges`."""

    def __init__(
        self,
        model: LoadedModel,
        types: Mapping[str, TensorType],
        badges: Sequence[tuple[str, str]] = (),  # a node's path, and a word
        cause: str = "",
        opened: Iterable[str] = (),
    ) -> None:
        self._model, self._types = model, types
        self._picture = _composed(model, frozenset(opened) or None, [path for path, _ in badges])
        self._numbers = {item: number for number, item in enumerate(self._picture.diagram.boxes)}
        self._cause = self._item_of(cause) if cause else None
        self._badges: defaultdict[Item | None, list[str]] = defaultdict(list)
        for path, word in badges:
            self._badges[self._item_of(path)].append(word)

    def _item_of(self, path: str) -> Item | None:
        box = self._picture.diagram.box_for(self._picture.hierarchy.find(path))
        return box.item if box else None

    def address(self, path: str) -> str:
        """Of the box for a node that has a badge; empty if the picture has none."""
        item = self._item_of(path)
        return f"#box{self._numbers[item]}" if item in self._badges and item else ""

    def html(self) -> Html:
        diagram = self._picture.diagram
        if len(diagram.boxes) > MAX_PAGE_BOXES:
            return muted(f"It has {len(diagram.boxes):,} boxes. `framewalk render` draws them.")
        width, height = diagram.width + 2 * _BORDER, diagram.height + 2 * _BORDER
        edges = (it for it in diagram.edges if it.is_routed and len(it.points) > 1)
        labels = (
            _text(".label", self._label(it.net.tensors), it.x + it.width / 2, it.y + 10, it.width)
            for it in diagram.labels
        )
        drawing = tag(
            "svg",
            *map(_edge, edges),
            *map(self._box, diagram.boxes.values()),
            *labels,
            viewBox=f"{-_BORDER} {-_BORDER} {width:.0f} {height:.0f}",
            width=width,
            style=f"min-width: {width * _LEAST_SCALE:.0f}px",
            role="img",
            aria_label="The graph",
        )
        return tag("div.graph.scrolls", drawing)

    def _label(self, tensors: Sequence[str]) -> str:
        if len(tensors) > 1:
            return f"{len(tensors):,} tensors"
        known = self._types.get(tensors[0]) if tensors else None
        return known.label if known else ""

    def _box(self, box: Box) -> Html:
        item, caption, x, room = box.item, box.caption, box.x + MARGIN, box.width - 2 * MARGIN
        badge = ", ".join(dict.fromkeys(self._badges.get(item, ())))
        family = self._picture.shading.levels.get(item)
        looks = item.kind.name.lower() if family is None else f"family{family}"
        looks += ".open" * box.is_open + ".marked" * bool(badge) + ".cause" * (item is self._cause)
        if box.is_open:
            after = min(text_width(caption.title, TITLE_SIZE) * _BOLD + MARGIN, room)
            detail = _text(".muted", caption.detail, x + after, box.y + 16, room - after)
        else:
            words = self._label([item.tensor]) if item.kind in ROWS else caption.detail
            detail = _text(".muted", words, x, box.y + 29, room)
        lines = (
            _text("", line.text, x, box.y + caption.lines_top + number * LINE_HEIGHT + 10, room)
            for number, line in enumerate(caption.lines)
        )
        return tag(
            f"g.{looks}",
            tag("title", self._model.naming.name(item.path)),
            tag("rect", x=box.x, y=box.y, width=box.width, height=box.height, rx=5),
            _text(".title", caption.title, x, box.y + 16, room / _BOLD, TITLE_SIZE),
            detail,
            *lines,
            _text(".badge", badge, box.x + box.width, box.y - 4, box.width),
            id=f"box{self._numbers[item]}" * bool(badge),
        )


def _composed(model: LoadedModel, opened: frozenset[str] | None, reveal: list[str]) -> Picture:
    """With less opened, if it would be too large for a page."""
    request = PictureRequest(
        model.root, opened=opened, reveal=tuple(reveal), naming=model.naming, layers=model.layers
    )
    picture = compose(request)
    for simpler in (replace(request, opened=None), replace(request, opened=None, reveal=())):
        if len(picture.diagram.boxes) > MAX_PAGE_BOXES:
            picture = compose(simpler, picture)
    return picture


def _text(looks: str, text: str, x: float, y: float, room: float, size: int = DETAIL_SIZE) -> Html:
    shown = text[:80]
    while shown and text_width(shown, size) > room:
        shown = shown[:-1]
    shown = shown if shown == text else f"{shown[:-1]}…" * bool(shown)
    return tag(f"text{looks}", " ".join(shown.splitlines()), x=x, y=y) if shown else Html()


def _edge(edge: Edge) -> Html:
    moves = ["M{:.1f} {:.1f}".format(*edge.points[0])]
    for (x0, y0), (x1, y1) in pairwise(edge.points):
        bend = y0 + TURN_RADIUS * 4 / 3 if y0 == y1 else (y0 + y1) / 2
        curve = f"C{x0:.1f} {bend:.1f} {x1:.1f} {bend:.1f} " if abs(x0 - x1) > 0.01 else "L"
        moves.append(f"{curve}{x1:.1f} {y1:.1f}")
    back = -5 if edge.points[-2][1] < edge.points[-1][1] else 5
    moves.append(f"m-3 {back}l3 {-back}l3 {back}")
    looks = "" if edge.flow is Flow.DATA else edge.flow.name.lower()
    return tag(f"path.{looks}", d="".join(moves))
