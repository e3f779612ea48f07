"""Finds nodes by name, op, dtype, shape or attribute."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, count, takewhile
from typing import Any, NamedTuple, TypeAlias

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.calls import Body, Site, uncalled_functions
from framewalk.graph.tensors import TensorLiteral
from framewalk.graph.types import TensorType, format_shape

Matcher: TypeAlias = Callable[[str], bool]
Types: TypeAlias = Mapping[str, TensorType]


class Hit(NamedTuple):
    """A node that a search found."""

    path: str
    op: str


def containing(word: str) -> Matcher:
    folded = word.casefold()
    return lambda text: folded in text.casefold()


def search(
    root: Body,
    types: Types,
    query: str,
    matcher_for: Callable[[str], Matcher] = containing,
) -> list[Hit]:
    """Every node that matches all words. A word such as `op:Conv` looks at one field only."""
    terms = [_term(word, matcher_for) for word in query.split()]
    if not terms:
        return []
    unused = (Site(b, node) for b in uncalled_functions(root) for node in b.graph.nodes.values())
    hits = []
    for site in chain(root.sites(), unused):
        check_cancelled()
        if all(
            any(matches(text) for field in fields for text in field(site, types))
            for fields, matches in terms
        ):
            hits.append(Hit(site.path, site.node.op))
    wanted = query.strip().casefold()
    return sorted(hits, key=lambda hit: _closeness(hit, wanted))


def _closeness(hit: Hit, wanted: str) -> int:
    path = hit.path.casefold()
    is_named = path.endswith(f"/{wanted}") or hit.op.casefold() == wanted
    return (path == wanted, is_named, wanted in path.rpartition("/")[2], True).index(True)


def _output_types(site: Site, types: Types) -> Iterator[TensorType]:
    names = takewhile(types.__contains__, (f"{site.path}:{port}" for port in count()))
    return (types[name] for name in names)


def _dtypes(site: Site, types: Types) -> Iterator[str]:
    for known in _output_types(site, types):
        yield from (known.dtype or "?", dtypes.short_name(known.dtype))


def _shapes(site: Site, types: Types) -> Iterator[str]:
    return (format_shape(known.shape) for known in _output_types(site, types))


def _labels(site: Site, types: Types) -> Iterator[str]:
    for known in _output_types(site, types):
        yield from (str(known), known.label)


def _attributes(site: Site, _: Types) -> Iterator[str]:
    return (f"{name}={_written(value)}" for name, value in site.node.attrs.items())


def _written(value: Any) -> str:
    if isinstance(value, FunctionRef):
        return value.name
    if isinstance(value, TensorLiteral):
        return TensorType(value.dtype, value.shape).label
    if isinstance(value, tuple):
        return f"[{','.join(map(_written, value))}]"
    return "?" if value is None else str(value)


_Field: TypeAlias = Callable[[Site, Types], Iterator[str]]
_FIELDS: dict[str, _Field] = {
    "name": lambda site, _: iter((site.path,)),
    "op": lambda site, _: iter((site.node.op,)),
    "dtype": _dtypes,
    "shape": _shapes,
    "attr": _attributes,
    "device": lambda site, _: iter((site.node.device,)),
}


def _term(word: str, matcher_for: Callable[[str], Matcher]) -> tuple[list[_Field], Matcher]:
    field, colon, rest = word.partition(":")
    if colon and field in _FIELDS:
        return [_FIELDS[field]], matcher_for(rest)
    if "=" in word:
        return [_attributes], matcher_for(word)
    node = field if field and rest.isdecimal() else word  # a tensor's name finds its node
    return [_FIELDS["name"], _FIELDS["op"], _labels], matcher_for(node)
