"""A network's layers, which a graph knows only as name scopes."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from framewalk import dtypes
from framewalk.graph.calls import Site
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import TensorRef
from framewalk.graph.origins import SiteOutput, origin_of
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.traits import CALLING, LITERALS, PASSING_ON, Role, Trait
from framewalk.graph.types import Shape
from framewalk.wording import is_wrapper_name

_HANDLING = frozenset({Trait.READS_VARIABLE, Trait.CHANGES_VARIABLE, Trait.INITIALISES})
_BOOKKEEPING = frozenset({Trait.SAVES, Trait.APPLIES_GRADIENT, Trait.SUMMARY})
_TRAINING_SCOPES = ("gradients/", "gradient_tape/")


class Weight(NamedTuple):
    """A variable, or a constant that was one before the graph was frozen."""

    site: Site
    dtype: str
    shape: Shape
    is_state: bool  # the layer changes it as it runs, so it is no parameter

    @property
    def size(self) -> int:
        return math.prod(size for size in self.shape or () if isinstance(size, int))


class Layer:
    """The nodes of one signature under one name scope."""

    def __init__(self, path: str, kind: str, sites: list[Site], naming: Naming) -> None:
        self.path, self.sites, self._naming = path, sites, naming
        self.kind = kind  # its class, where the file says

    def holds(self, path: str) -> bool:
        return path.startswith(f"{self.path}/")

    @cached_property
    def inputs(self) -> list[str]:
        """The tensors that it reads from outside, but for weights and constants."""
        found = []
        for body, node in self.sites:
            for tensor in node.inputs:
                source = None if self.holds(body.prefix + tensor.node) else origin_of(body, tensor)
                if source is not None and source.site.node.role not in LITERALS:
                    found.append(str(source))
        return list(dict.fromkeys(found))

    @cached_property
    def outputs(self) -> list[str]:
        """The tensors that leave it, in the file's order; if none does, those that nobody reads."""
        outer = [it for it in self.sites if not self.holds(it.body.prefix)]
        leaving = [it for site in outer for it in self._leaving(site)]
        ends = (it for it in outer if not it.body.graph.consumers[it.node.name])
        found = []
        for result in leaving or [SiteOutput(it, 0) for it in ends if _computes(it)]:
            source = origin_of(result.site.body, TensorRef(result.site.node.name, result.port))
            if source is not None and source.site.node.role not in LITERALS:
                found.append(str(source if self.holds(source.site.path) else result))
        return list(dict.fromkeys(found))

    def _leaving(self, site: Site) -> Iterator[SiteOutput]:
        body, node = site
        readers = (Site(body, it) for it in body.graph.consumers[node.name])
        outside = (it for it in readers if not self.holds(it.path) and self._naming.holds(it))
        public = map(TensorRef.parse, self._naming.signature.outputs.values())
        returned = body.function.returns if body.function else tuple(public)
        for tensor in (*(tensor for it in outside for tensor in it.node.inputs), *returned):
            if tensor.node == node.name:
                yield SiteOutput(site, tensor.port)

    @cached_property
    def weights(self) -> list[Weight]:
        changed = {
            origin_of(body, node.inputs[0])
            for body, node in self.sites
            # At the top level, an assignment is TF1's initialiser.
            if body.caller and node.inputs and Trait.CHANGES_VARIABLE in node.traits
        }
        read = dict.fromkeys(it for site in self.sites for it in _weights_read_by(site))
        return [Weight(it.site, *_type_of(it.site), it in changed) for it in read]

    @property
    def parameter_count(self) -> int:
        return sum(weight.size for weight in self.weights if not weight.is_state)


class Layers:
    """Every layer of one signature."""

    def __init__(self, naming: Naming, classes: Mapping[str, str]) -> None:
        """`classes` has the class of each layer that the file describes, by the layer's name."""
        self._naming, self._classes = naming, classes
        self._made: dict[str, Layer | None] = {}

    @cached_property
    def _sites(self) -> list[Site]:
        return list(self._naming.sites())

    @cached_property
    def _by_path(self) -> list[tuple[str, int]]:
        return sorted((site.path, number) for number, site in enumerate(self._sites))

    def at(self, scope: str) -> Layer | None:
        """The layer with this path, if any node lies under it."""
        if scope not in self._made:
            # "0" is the letter that follows "/".
            start, end = (bisect_left(self._by_path, (scope + it, 0)) for it in "/0")
            sites = [self._sites[n] for n in sorted(n for _, n in self._by_path[start:end])]
            layer = Layer(scope, self.kind_of(scope), sites, self._naming)
            self._made[scope] = layer if sites else None
        return self._made[scope]

    def named(self, name: str) -> Layer | None:
        """By its path, or by the only name that ends so."""
        scopes = {scope for site in self._sites for scope in _scopes_of(site.path)}
        shown = {scope: f"/{self._naming.name(scope)}" for scope in scopes}
        exact = [scope for scope, it in shown.items() if name == scope or it == f"/{name}"]
        matches = exact or [scope for scope, it in shown.items() if it.endswith(f"/{name}")]
        outermost = min(matches, key=len, default="")
        is_one = all(f"{scope}/".startswith(f"{outermost}/") for scope in matches)
        return self.at(outermost) if matches and is_one else None

    def kind_of(self, scope: str) -> str:
        return self._classes.get(scope.rpartition("/")[2], "")

    def around(self, path: str) -> Layer | None:
        """The main layer that a node is in: its outermost scope that is not the whole network."""
        scope = self._main_scope(path)
        return self.at(scope) if scope else None

    @cached_property
    def main(self) -> list[Layer]:
        """In the file's order. A graph with no weights is no network, and has none."""
        working = (it for it in self._sites if _computes(it) and it.body.role != "cond")
        scopes = dict.fromkeys(self._main_scope(it.path) for it in working if self._readers)
        weighted = set(map(self._main_scope, self._readers))
        kept = (it for it in scopes if it and (weighted == {it} or not self._is_whole(it)))
        return [layer for layer in map(self.at, kept) if layer]

    @property
    def parameter_count(self) -> int:
        return Layer("", "", self._sites, self._naming).parameter_count

    @cached_property
    def _readers(self) -> list[str]:
        return [site.path for site in self._sites if any(_weights_read_by(site))]

    @cached_property
    def _weighted(self) -> Counter[str]:
        """How many nodes under each scope read a weight."""
        return Counter(scope for path in self._readers for scope in _scopes_of(path))

    def _is_whole(self, scope: str) -> bool:
        return self._weighted[scope] == self._placed_readers > 0

    @cached_property
    def _placed_readers(self) -> int:
        """A converter takes some ops out of their scopes, such as the one that gives an output."""
        if not self._naming.root.stated_names:
            return len(self._readers)
        return sum(any(_scopes_of(path)) for path in self._readers)

    def _main_scope(self, path: str) -> str:
        scopes = [it for it in _scopes_of(path) if not is_wrapper_name(it.rpartition("/")[2])]
        whole = [scope for scope in scopes if self._is_whole(scope)]
        inner = (it for it in scopes[len(whole) :] if not self._is_one_op(it))
        return next(inner, whole[-1] if whole else "")

    def _is_one_op(self, scope: str) -> bool:
        """An op's constants are named after it, and a loop's functions are no layers."""
        parent = self._naming.root.site_at(scope.rpartition("/")[0])
        site = self._naming.root.site_at(scope)
        is_function = parent is not None and parent.node.role in CALLING - {Role.CALL}
        return is_function or (site is not None and site.node.role not in CALLING)


def _scopes_of(path: str) -> Iterator[str]:
    """Outermost first."""
    first = path.partition(";")[0]  # of the names that a converter fused
    ends = (end for end, letter in enumerate(first) if letter == "/")
    return (path[:end] for end in ends if end and path[end - 1] != "/")


def _computes(site: Site) -> bool:
    node = site.node
    if node.name.startswith(_TRAINING_SCOPES):
        return False
    is_plumbing = node.role in PASSING_ON or node.role in LITERALS or node.role is Role.NO_OP
    return not is_plumbing and bool(node.inputs) and node.traits.isdisjoint(_HANDLING)


def _weights_read_by(site: Site) -> Iterator[SiteOutput]:
    body, node = site
    if not _computes(site) or node.role in CALLING or not node.traits.isdisjoint(_BOOKKEEPING):
        return
    for source in filter(None, (origin_of(body, tensor) for tensor in node.inputs)):
        role = source.site.node.role
        dtype, shape = _type_of(source.site) if role in LITERALS else ("", None)
        is_real = dtypes.is_float(dtype) or dtype in ("int8", "qint8", "quint8")
        is_real |= source.site.node.quantisation(0) is not None
        if is_real and (role is Role.VARIABLE or shape):
            yield source


def _type_of(site: Site) -> tuple[str, Shape]:
    attrs = site.node.attrs
    if isinstance(literal := attrs.get("value"), StoredTensor):
        return literal.dtype, literal.shape
    shape = attrs.get("shape")
    return str(attrs.get("dtype", "")), shape if isinstance(shape, tuple) else None
