"""Finds nodes by name, op, dtype, shape or attribute."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, count, takewhile
from typing import Any, NamedTuple, TypeAlias

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.calls import Body, Site, uncalled_functions
from framewalk.graph.naming import Naming, is_wrapping
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.types import TensorType, format_shape
from framewalk.wording import is_wrapper_name

Matcher: TypeAlias = Callable[[str], bool]
Types: TypeAlias = Mapping[str, TensorType]


class Hit(NamedTuple):
    """A node that a search found."""

    path: str  # of a tensor, for a signature's output
    op: str
    name: str


class _Findable(NamedTuple):
    site: Site
    name: str
    op: str
    tensor: str = ""  # for a signature's output


def containing(word: str) -> Matcher:
    folded = word.casefold()
    return lambda text: folded in text.casefold()


def search(
    root: Body,
    types: Types,
    query: str,
    matcher_for: Callable[[str], Matcher] = containing,
    naming: Naming | None = None,
) -> list[Hit]:
    """Every node that matches all words. A word such as `op:Conv` looks at one field only.

    With a `naming`, only its signature is searched, and wrappers are passed over.
    """
    terms = [_term(word, matcher_for) for word in query.split()]
    if not terms:
        return []
    by_path = any(map(is_wrapper_name, re.split(r"[\s/:]", query)))
    hits = []
    for found in _candidates(root, naming, by_path):
        check_cancelled()
        if all(
            any(matches(text) for field in fields for text in field(found, types))
            for fields, matches in terms
        ):
            hits.append(Hit(found.tensor or found.site.path, found.op, found.name))
    wanted = query.strip().casefold()
    return sorted(hits, key=lambda hit: _closeness(hit, wanted))


def _candidates(root: Body, naming: Naming | None, by_path: bool) -> Iterator[_Findable]:
    sites = naming.sites() if naming else root.sites()
    if naming is None or not naming.key:
        unused = uncalled_functions(root)
        sites = chain(sites, (Site(it, node) for it in unused for node in it.graph.nodes.values()))
    for site in sites:
        if naming is None or by_path:
            yield _Findable(site, site.path, site.node.label)
        elif not is_wrapping(site):
            yield _Findable(site, naming.name(site.path), site.node.label)
    if naming is None or by_path:
        return
    for key, tensor in naming.signature.outputs.items():
        end = root.site_at(TensorRef.parse(tensor).node)
        if end and (is_wrapping(end) or naming.name(end.path) != key):
            yield _Findable(end, key, "output", canonical(tensor))


def _closeness(hit: Hit, wanted: str) -> int:
    path = hit.name.casefold()
    is_named = path.endswith(f"/{wanted}") or hit.op.partition(" #")[0].casefold() == wanted
    return (path == wanted, is_named, wanted in path.rpartition("/")[2], True).index(True)


def _output_types(found: _Findable, types: Types) -> Iterator[TensorType]:
    tensors = [found.tensor] if found.tensor else (f"{found.site.path}:{port}" for port in count())
    return (types[name] for name in takewhile(types.__contains__, tensors))


def _names(found: _Findable, _: Types) -> Iterator[str]:
    yield found.name
    yield from (found.site.body.prefix + it.name for it in found.site.node.stated_outputs)


def _number(found: _Findable, _: Types) -> Iterator[str]:
    return iter(() if found.tensor else (f"#{found.site.node.number}",))


def _dtypes(found: _Findable, types: Types) -> Iterator[str]:
    for known in _output_types(found, types):
        yield from (known.dtype or "?", dtypes.short_name(known.dtype))


def _shapes(found: _Findable, types: Types) -> Iterator[str]:
    return (format_shape(known.shape) for known in _output_types(found, types))


def _labels(found: _Findable, types: Types) -> Iterator[str]:
    for known in _output_types(found, types):
        yield from (str(known), known.label)


def _attributes(found: _Findable, _: Types) -> Iterator[str]:
    return (f"{name}={_written(value)}" for name, value in found.site.node.attrs.items())


def _written(value: Any) -> str:
    if isinstance(value, FunctionRef):
        return value.name
    if isinstance(value, StoredTensor):
        return TensorType(value.dtype, value.shape).label
    if isinstance(value, tuple):
        return f"[{','.join(map(_written, value))}]"
    return "?" if value is None else str(value)


_Field: TypeAlias = Callable[[_Findable, Types], Iterator[str]]
_FIELDS: dict[str, _Field] = {
    "name": _names,
    "op": lambda found, _: iter((found.op.partition(" #")[0],)),
    "dtype": _dtypes,
    "shape": _shapes,
    "attr": _attributes,
    "device": lambda found, _: iter((found.site.node.device,)),
}


def _term(word: str, matcher_for: Callable[[str], Matcher]) -> tuple[list[_Field], Matcher]:
    field, colon, rest = word.partition(":")
    if colon and field in _FIELDS:
        return [_FIELDS[field]], matcher_for(rest)
    if re.fullmatch(r"#\d+", word):
        return [_number], word.__eq__
    if "=" in word:
        return [_attributes], matcher_for(word)
    node = field if field and rest.isdecimal() else word  # a tensor's name finds its node
    return [_FIELDS["name"], _FIELDS["op"], _labels], matcher_for(node)
