"""The words in each box, and the room that they need. Neither depends on inferred types."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from framewalk import dtypes
from framewalk.errors import FramewalkError
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.traits import Role, Trait
from framewalk.graph.types import TensorType
from framewalk.layout.hierarchy import Hierarchy
from framewalk.layout.items import ALWAYS_OPEN, ROWS, Item, Kind, Literal
from framewalk.layout.metrics import (
    DETAIL_SIZE,
    GLYPH_WIDTH,
    LINE_HEIGHT,
    MARGIN,
    TITLE_HEIGHT,
    TITLE_SIZE,
)
from framewalk.wording import counted, shortened, split_name

_MIN_WIDTH = 104.0
_MAX_WIDTH = 250.0  # that small text may ask for
_MAX_TITLE_WIDTH = 480.0
_MAX_END = 28  # letters of each name in "first → last"
_MAX_LINES = 4
_MAX_LISTED = 4  # elements of a constant that is written out
_MASKS = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
_READ_SUFFIX = re.compile(r"(/(Cast(_\d+)?|ReadVariableOp(_\d+)?|resource))+$")


class Line(NamedTuple):
    """One line of small text in a box."""

    text: str
    path: str = ""  # the folded node that it shows


class Caption(NamedTuple):
    """The words in one box."""

    title: str
    detail: str = ""
    lines: tuple[Line, ...] = ()

    @property
    def lines_top(self) -> float:
        return TITLE_HEIGHT + (LINE_HEIGHT - 2 if self.detail else 0)

    @property
    def height(self) -> float:
        return self.lines_top + (len(self.lines) * LINE_HEIGHT + 4 if self.lines else 0)

    def width(self, has_glyph: bool) -> float:
        title = text_width(self.title, TITLE_SIZE) * 1.13 + has_glyph * GLYPH_WIDTH  # bold
        small = (self.detail, *(line.text for line in self.lines))
        widest = max(text_width(text, DETAIL_SIZE) for text in small)
        edges = 2 * MARGIN + 2
        wanted = min(title + edges, _MAX_TITLE_WIDTH), min(widest + edges, _MAX_WIDTH)
        return max(*wanted, _MIN_WIDTH) // 2 * 2


@lru_cache(maxsize=8192)
def text_width(text: str, size: int) -> float:
    """An estimate for a wide sans-serif font. The painter shortens what still does not fit."""
    return size * sum(map(_letter_width, text[:80]))


def _letter_width(letter: str) -> float:
    if letter in "iljI.,:' ":
        return 0.31
    if letter in "ftr/[]()-":
        return 0.4
    if letter in "mwMW=…" or not letter.isascii():
        return 0.95
    return 0.7 if letter.isupper() else 0.62


def open_caption(group: Item, hierarchy: Hierarchy) -> Caption:
    return Caption(group_title(group, hierarchy), _group_detail(group, hierarchy))


def closed_caption(item: Item, hierarchy: Hierarchy) -> Caption:
    if hierarchy.layer(item):
        return open_caption(item, hierarchy)
    if item.is_group:
        loops, layers = hierarchy.contents(item)
        held = [counted(loops, "loop")] * (loops > 0)
        held += [f"{count:,} × {op}" if count > 1 else op for op, count in layers.most_common(1)]
        summary = (Line(" · ".join(held)),) if held else ()
        return open_caption(item, hierarchy)._replace(lines=summary)
    lines = [_literal_line(item, literal) for literal in item.literals[: _MAX_LINES + 1]]
    if subscript := _subscript(item):
        lines[-3:] = [Line(subscript)]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [Line(f"and {len(item.literals) - _MAX_LINES + 1:,} more")]
    if item.kind is not Kind.OP:  # a row's detail is its type, which the painter fills in
        return Caption(item.title, " " * 34 if item.kind in ROWS else "", tuple(lines))
    assert item.site is not None
    node = item.site.node
    if item.title:  # a signature's key
        return Caption(item.title, "output" if item.key else node.label, tuple(lines))
    if node.role is Role.CONSTANT:
        lines.append(Line(describe_literal(node)))
    title = "Parameter" if node.role is Role.PARAMETER else node.label
    if item.name == title:
        return Caption(title, "", tuple(lines))
    if _goes_by_name(item.site):
        return Caption(item.name, title, tuple(lines))
    return Caption(title, item.name, tuple(lines))


def _goes_by_name(site: Site) -> bool:
    """A model's inputs and outputs, whose names say more than their ops."""
    body, node = site
    is_output = (
        node.role is Role.IDENTITY and not body.prefix and not body.graph.consumers[node.name]
    )
    return node.role is Role.INPUT or (is_output and "/" not in node.name)


def group_title(group: Item, hierarchy: Hierarchy) -> str:
    if group.kind is not Kind.PART or group.title:
        return group.title or group.name
    ends = []
    for end in (0, -1):
        item = group
        while item.kind is Kind.PART:
            item = hierarchy.children(item)[end]
        name = (item.title or item.name).partition("/")[0]
        ends.append(name if len(name) <= _MAX_END else f"{name[: _MAX_END - 1]}…")
    return " → ".join(ends)


def _group_detail(group: Item, hierarchy: Hierarchy) -> str:
    if group.kind in ALWAYS_OPEN:
        return ""
    count = _layer_detail(group, hierarchy) or counted(group.size, "node")
    if group.kind is not Kind.PART and group.parent is not None:
        siblings = hierarchy.children(group.parent)
        pieces = [each for each in siblings if (each.kind, each.path) == (group.kind, group.path)]
        if len(pieces) > 1 and group.kind is not Kind.LOOP:
            count += f" · part {pieces.index(group) + 1} of {len(pieces)}"
    if group.kind is Kind.CALL and group.site is not None:
        function = group.site.node.attrs.get("f")
        name = function.name if isinstance(function, FunctionRef) else group.site.node.op
        return f"{re.sub(r'^__inference_+|_[0-9]+$', '', name)} · {count}"
    words = {Kind.LOOP: "loop", Kind.CONDITIONAL: "conditional", Kind.CALL: "function"}
    return f"{words[group.kind]} · {count}" if group.kind in words else count


def _layer_detail(group: Item, hierarchy: Hierarchy) -> str:
    """Its class, or else the op that does its work, then its parameters and its loops."""
    if (layer := hierarchy.layer(group)) is None:
        return ""
    loops, heavy = hierarchy.contents(group)
    first, *others = hierarchy.children(group)
    sole = first.site.node.op if first.site and not first.is_group and not others else ""
    words = [layer.kind or sole or next((op for op, _ in heavy.most_common(1)), "")]
    words += [counted(count, "parameter")] if (count := layer.parameter_count) else []
    return " · ".join(filter(None, [*words, counted(loops, "loop") if loops else ""]))


def _literal_line(reader: Item, literal: Literal) -> Line:
    node = literal.site.node
    value = describe_literal(node)
    name = split_name(_READ_SUFFIX.sub("", node.name))[1].partition(";")[0]
    if reader.kind is Kind.VARIABLE:
        name = "start"
    elif node.role is Role.CONSTANT and reader.kind is Kind.OP and reader.site is not None:
        is_generic = name.startswith("Const") or node.name.endswith("/resource")
        with suppress(FramewalkError, IndexError):
            use = reader.site.node.input_args()[literal.place].name
            if node.stated_outputs:  # a converter names a constant after whatever it folded
                name = name if use.startswith("input ") else use
            elif is_generic or node.name.startswith(f"{reader.site.node.name}/"):
                name = use
    return Line(f"{shortened(name, 24)} {value}", literal.site.path)


def _subscript(item: Item) -> str:
    """A StridedSlice with constant bounds, as Python would write it."""
    if item.site is None or item.key or Trait.SUBSCRIPTS not in item.site.node.traits:
        return ""
    values = [each.site.node.attrs.get("value") for each in item.literals if each.place > 0]
    bounds = [v for v in values if isinstance(v, StoredTensor) and len(v.shape) == 1]
    masks = [item.site.node.attrs[f"{name}_mask"] for name in _MASKS]
    if len(bounds) != 3 or bounds[0].size > 8 or not all(isinstance(m, int) for m in masks):
        return ""
    with suppress(FramewalkError, ValueError):
        axes = zip(*(bound.array.tolist() for bound in bounds), strict=True)
        parts = [_axis(*axis, *(mask >> i & 1 for mask in masks)) for i, axis in enumerate(axes)]
        return f"x[{', '.join(parts)}]"
    return ""


def _axis(begin: int, end: int, stride: int, *flags: int) -> str:
    from_start, to_end, is_ellipsis, is_new, shrinks = flags
    if is_ellipsis or is_new:
        return "..." if is_ellipsis else "None"
    span = f"{'' if from_start else begin}:{'' if to_end else end}"
    return str(begin) if shrinks else span if stride == 1 else f"{span}:{stride}"


def describe_literal(node: Node) -> str:
    """A small constant's value, or else the type of a constant or a variable."""
    value = node.attrs.get("value")
    if not isinstance(value, StoredTensor):
        dtype, shape = node.attrs.get("dtype"), node.attrs.get("shape")
        shape = shape if isinstance(shape, tuple) else None
        return TensorType(dtype if isinstance(dtype, str) else None, shape).label
    if len(value.shape) <= 1 and 0 <= value.size <= _MAX_LISTED:
        with suppress(FramewalkError):
            listed = ", ".join(_element(element, value.dtype) for element in value.array.flat)
            return f"= [{listed}]" if value.shape else f"= {listed}"
    return TensorType(value.dtype, value.shape).label


def _element(element: object, dtype: str) -> str:
    if isinstance(element, bytes):
        return repr(element[:20])[1:] + "…" * (len(element) > 20)
    return f"{float(str(element)):.4g}" if dtypes.is_float(dtype) else str(element)
