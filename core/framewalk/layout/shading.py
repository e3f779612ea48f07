"""Sorts the boxes into classes to colour by. Each also gets a word, so colour is never alone."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from math import ceil, inf, isnan, log10, prod
from typing import NamedTuple

from framewalk import dtypes
from framewalk.graph.types import TensorType
from framewalk.layout.diagram import Diagram
from framewalk.layout.hierarchy import Hierarchy
from framewalk.layout.items import Item, Kind
from framewalk.limits import format_bytes
from framewalk.ops.registry import Category, declaration_of


class ColourBy(Enum):
    """What the colours of the boxes show."""

    FAMILY = "Op family"
    DTYPE = "Dtype"
    DEVICE = "Device"
    MEMORY = "Memory"
    TIME = "Time"
    ERROR = "Error"  # against the other side of a comparison
    INFLUENCE = "Influence"  # on the element that "What drives this?" was asked of


OTHER = 7  # the last of the classes without an order
_HEAT_LEVELS = 5
_HEAT_RATIO = 4  # from one level to the next
_WIDEST_POWERS = 10  # or one vanishing gradient would give all the others one colour
_ERROR_CEILINGS = (1e-4, 1e-3, 0.01, 0.1, 1)

_FAMILIES = {
    "Neural networks": (Category.NN, Category.LINALG, Category.QUANTISATION),
    "Inputs and state": (Category.SOURCE, Category.VARIABLE, Category.RANDOM, Category.TRAINING),
    "Maths": (Category.MATH, Category.REDUCTION),
    "Arrays": (Category.ARRAY, Category.SPARSE),
    "TensorArrays and lists": (Category.CONTAINER,),
    "Control flow": (Category.CONTROL,),
    "Images, audio and text": (Category.IMAGE, Category.SIGNAL, Category.STRING),
}
_FAMILY_OF = {category: name for name, members in _FAMILIES.items() for category in members}


class NodeCosts(NamedTuple):
    """The time and memory of each node in a run, by path."""

    seconds: Mapping[str, float]
    bytes: Mapping[str, int]


@dataclass
class Shading:
    """The colour and the word of each box, and their legend."""

    colour_by: ColourBy
    levels: dict[Item, int] = field(default_factory=dict)  # an index into the theme's colours
    tags: dict[Item, str] = field(default_factory=dict)
    legend: dict[int, str] = field(default_factory=dict)

    @property
    def is_heat(self) -> bool:
        return self.colour_by in (
            ColourBy.MEMORY,
            ColourBy.TIME,
            ColourBy.ERROR,
            ColourBy.INFLUENCE,
        )


def shade(
    hierarchy: Hierarchy,
    diagram: Diagram,
    colour_by: ColourBy,
    types: Mapping[str, TensorType],
    costs: NodeCosts,
    errors: Mapping[str, float],
    influences: Mapping[str, float],
) -> Shading:
    closed = [item for item, box in diagram.boxes.items() if not box.is_open]
    if colour_by is ColourBy.FAMILY:
        families = {item: _family(item) for item in closed if item.kind is Kind.OP}
        scopes = (item for item in closed if item.kind in (Kind.SCOPE, Kind.PART, Kind.CALL))
        networks = (item for item in scopes if hierarchy.contents(item).layers)
        families.update(dict.fromkeys(networks, _FAMILY_OF[Category.NN]))
        return _by_class(colour_by, families, list(_FAMILIES), tagged=False)
    if colour_by is ColourBy.ERROR:
        return _by_error(hierarchy, closed, errors)
    if colour_by is ColourBy.INFLUENCE:
        return _by_influence(hierarchy, closed, influences)
    if colour_by is ColourBy.TIME:
        return _by_amount(colour_by, hierarchy, closed, costs.seconds, _format_seconds)
    if colour_by is ColourBy.MEMORY:
        sizes = costs.bytes or _static_sizes(hierarchy, types)
        return _by_amount(colour_by, hierarchy, closed, sizes, lambda n: format_bytes(int(n)))
    classes = {}
    for item in closed:
        inside = (each for each in hierarchy.walk(item) if not each.is_group)
        names = Counter(
            _dtype(i, types) if colour_by is ColourBy.DTYPE else _device(i) for i in inside
        )
        del names[""]
        if names:
            classes[item] = names.most_common(1)[0][0]
    commonest = [name for name, _ in Counter(classes.values()).most_common(OTHER)]
    return _by_class(colour_by, classes, sorted(commonest), tagged=True)


def _family(item: Item) -> str:
    if item.key:  # a signature's output, whose node may be only a wrapper
        return ""
    declared = declaration_of(item.site.node) if item.site else None
    return _FAMILY_OF.get(declared.category, "") if declared else ""


def _dtype(item: Item, types: Mapping[str, TensorType]) -> str:
    known = types.get(item.tensor or f"{item.path}:0")
    return (known and known.dtype) or ""


def _device(item: Item) -> str:
    return item.site.node.device.replace("device:", "").strip("/") if item.site else ""


def _by_class(
    colour_by: ColourBy, classes: Mapping[Item, str], names: list[str], tagged: bool
) -> Shading:
    level_of = {name: level for level, name in enumerate(names)}
    levels = {item: level_of.get(name, OTHER) for item, name in classes.items()}
    legend = {i: "Other" if i == OTHER else names[i] for i in sorted(set(levels.values()))}
    return Shading(colour_by, levels, dict(classes) if tagged else {}, legend)


def _by_amount(
    colour_by: ColourBy,
    hierarchy: Hierarchy,
    items: Iterable[Item],
    amounts: Mapping[str, float],
    written: Callable[[float], str],
) -> Shading:
    totals = {i: sum(amounts.get(path, 0) for path in hierarchy.paths_in([i])) for i in items}
    totals = {item: total for item, total in totals.items() if total > 0}
    if not totals:
        return Shading(colour_by)
    ceilings = [max(totals.values()) / _HEAT_RATIO**power for power in range(_HEAT_LEVELS)][::-1]
    levels = {item: sum(total > ceiling for ceiling in ceilings) for item, total in totals.items()}
    legend = {i: f"up to {written(ceilings[i])}" for i in sorted(set(levels.values()))}
    return Shading(colour_by, levels, {item: written(n) for item, n in totals.items()}, legend)


def _by_error(hierarchy: Hierarchy, items: Iterable[Item], errors: Mapping[str, float]) -> Shading:
    """The scale is fixed, so that a colour means the same in both graphs."""
    return _by_largest(ColourBy.ERROR, hierarchy, items, errors, _ERROR_CEILINGS)


def _by_influence(
    hierarchy: Hierarchy, items: Iterable[Item], sizes: Mapping[str, float]
) -> Shading:
    """By whole powers of ten, spread over those that the gradient's size goes through."""
    powers = [log10(size) for size in sizes.values() if 0 < size < inf] or [0]
    top = min(ceil(max(powers)), 308)
    stride = max(ceil((top - max(min(powers), top - _WIDEST_POWERS)) / _HEAT_LEVELS), 1)
    ceilings = [10.0 ** (top - stride * level) for level in reversed(range(_HEAT_LEVELS))]
    return _by_largest(ColourBy.INFLUENCE, hierarchy, items, sizes, ceilings)


def _by_largest(
    colour_by: ColourBy,
    hierarchy: Hierarchy,
    items: Iterable[Item],
    amounts: Mapping[str, float],
    ceilings: Sequence[float],
) -> Shading:
    """NaN counts as the largest."""
    shading = Shading(colour_by)
    for item in items:
        if known := [amounts[path] for path in hierarchy.paths_in([item]) if path in amounts]:
            is_nan = any(map(isnan, known))
            shading.levels[item] = bisect_left(ceilings[:-1], inf if is_nan else max(known))
            shading.tags[item] = "NaN" if is_nan else f"{max(known):.2g}"
    if amounts:
        shading.legend = {i: f"{ceiling:g}" for i, ceiling in enumerate(ceilings)}
    return shading


def _static_sizes(hierarchy: Hierarchy, types: Mapping[str, TensorType]) -> dict[str, int]:
    """Before a run: the bytes of each output whose shape is known. A read is not a copy."""
    sizes: Counter[str] = Counter()
    for name, known in types.items():
        path = name.rpartition(":")[0]
        home = hierarchy.home(path)
        if home is None or known.shape is None or known.dtype not in dtypes.NUMPY:
            continue
        dims = [dim for dim in known.shape if isinstance(dim, int)]
        is_own = home.path == path or any(path == literal.site.path for literal in home.literals)
        if is_own and len(dims) == len(known.shape):
            sizes[path] += prod(dims) * dtypes.NUMPY[known.dtype].itemsize
    return sizes


def _format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds * 1e6:.0f} µs"
