"""A graph under construction: its nodes, their names, and the loops and branches that hold them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from framewalk.builder.checks import make_node, typed_outputs
from framewalk.builder.literals import as_array
from framewalk.errors import UsageError
from framewalk.graph.nodes import Node, TensorRef
from framewalk.ops.facts import Fact

_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.>-]*(/[A-Za-z0-9_.>-]+)*")


@dataclass(eq=False)
class Region:
    """The top level, a loop, or one branch of a cond."""

    name: str = ""
    parent: "Region | None" = None
    pivot: str = ""  # a node that is live just when the region runs

    def lineage(self) -> "Iterator[Region]":
        region: Region | None = self
        while region is not None:
            yield region
            region = region.parent


@dataclass(eq=False)
class LoopRegion(Region):
    """The inside of a loop that is being built."""

    waits_for: tuple[str, ...] = ()
    # Nodes that are live whatever the pivot is, so that they cannot stop what uses only them.
    ungated: set[str] = field(default_factory=set)


@dataclass(eq=False, kw_only=True)
class BranchRegion(Region):
    """One arm of a conditional that is being built."""

    predicate: "DraftOutput"
    port: int  # of its Switches


@dataclass(frozen=True, eq=False)
class DraftOutput:
    """A tensor of a graph that is being built, with its type and its region."""

    ref: TensorRef
    fact: Fact
    region: Region
    is_ref: bool = False


@dataclass(frozen=True)
class Place:
    """Where new nodes go, and what they wait for."""

    region: Region
    scope: str = ""  # "" or, for example, "rnn/cell/"
    waits_for: tuple[str, ...] = ()


class GraphDraft:
    """The nodes built so far, and the place where the next one goes."""

    def __init__(self) -> None:
        self.top = Region()
        self.place = Place(self.top)
        self.nodes: dict[str, Node] = {}
        self.regions: dict[str, Region] = {}  # by node
        self.initialisers: dict[str, str] = {}  # by variable
        self._next_suffix: dict[str, int] = {}  # by each name that is taken
        self._crossings: dict[tuple[TensorRef, object], list[DraftOutput]] = {}

    @contextmanager
    def at(self, **changes: Any) -> Iterator[None]:
        before, self.place = self.place, replace(self.place, **changes)
        try:
            yield
        finally:
            self.place = before

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A mistake leaves the graph as it was, so that an interactive user can try again."""
        tables: list[dict[Any, Any]] = [self.nodes, self.regions, self.initialisers]
        tables += [self._next_suffix, self._crossings]
        sizes = [len(table) for table in tables]
        try:
            yield
        except BaseException:
            for table, size in zip(tables, sizes, strict=True):
                while len(table) > size:
                    table.popitem()
            raise

    def scoped(self, name: str) -> str:
        if not isinstance(name, str) or not _NAME.fullmatch(self.place.scope + name):
            raise UsageError(
                f"{name!r} cannot be a name in a graph. "
                "Start with a letter or digit, and go on with those or _ . - /"
            )
        return self.place.scope + name

    def reserve(self, name: str) -> str:
        """A full name that nothing else has: `name` in the current scope, numbered if need be."""
        stem = path = self.scoped(name)
        while path in self._next_suffix:
            path = f"{stem}_{self._next_suffix[stem]}"
            if path in self._next_suffix:
                self._next_suffix[stem] += 1
        self._next_suffix[path] = 1
        return path

    def add(
        self, op: str, path: str, inputs: Sequence[DraftOutput], attrs: Mapping[str, Any]
    ) -> list[DraftOutput]:
        """Add a node to the current region, bringing in what it needs from outside."""
        region = self.place.region
        inputs = [self.brought_in(output, region) for output in inputs]
        controls = [self._awaitable(name) for name in self.place.waits_for]
        ungated = region.ungated if isinstance(region, LoopRegion) else set()
        if region.pivot and all(output.ref.node in ungated for output in inputs):
            controls.append(region.pivot)
        return self.add_as_is(op, path, inputs, attrs, controls)

    def add_as_is(
        self,
        op: str,
        path: str,
        inputs: Sequence[DraftOutput],
        attrs: Mapping[str, Any],
        controls: Iterable[str] = (),
    ) -> list[DraftOutput]:
        node = make_node(op, path, [output.ref for output in inputs], controls, attrs)
        facts = typed_outputs(node, [(output.fact, output.is_ref) for output in inputs])
        self.nodes[path] = node
        region = self.regions[path] = self.place.region
        return [
            DraftOutput(TensorRef(path, port), fact, region, is_ref)
            for port, (fact, is_ref) in enumerate(facts)
        ]

    def constant(self, value: Any, dtype: str | None, path: str) -> DraftOutput:
        array, dtype = as_array(value, dtype, path)
        return self.add("Const", path, [], {"dtype": dtype, "value": array})[0]

    def pass_on(
        self, op: str, name: str, value: DraftOutput, *others: DraftOutput
    ) -> list[DraftOutput]:
        """Add an op, such as Identity or Switch, whose one attribute is the dtype of `value`."""
        return self.add(op, self.reserve(name), [value, *others], {"T": value.fact.dtype})

    def enter(
        self, value: DraftOutput, loop: LoopRegion, name: str, is_constant: bool
    ) -> DraftOutput:
        """Call this from the loop's parent."""
        op = "RefEnter" if value.is_ref and is_constant else "Enter"
        attrs = {"T": value.fact.dtype, "frame_name": loop.name, "is_constant": is_constant}
        (entered,) = self.add(op, self.reserve(name), [value], attrs)
        self.regions[entered.ref.node] = loop
        return replace(entered, region=loop)

    def brought_in(self, value: DraftOutput, region: Region) -> DraftOutput:
        """`value` as `region` sees it: through an Enter or a Switch for each level between."""
        if value.region is region:
            return value
        if region.parent is None:
            raise _out_of_reach(value.ref.node, value.region)
        outer = self.brought_in(value, region.parent)
        key = (outer.ref, region.predicate if isinstance(region, BranchRegion) else region)
        if key not in self._crossings:
            stem = value.ref.node.rpartition("/")[2]
            with self.at(region=region.parent, scope=f"{region.name}/", waits_for=()):
                self._crossings[key] = self._cross(outer, region, stem)
        port = region.port if isinstance(region, BranchRegion) else 0
        return replace(self._crossings[key][port], region=region)

    def _cross(self, outer: DraftOutput, region: Region, stem: str) -> list[DraftOutput]:
        if isinstance(region, BranchRegion):
            op = "RefSwitch" if outer.is_ref else "Switch"
            return self.pass_on(op, f"{stem}_switch", outer, region.predicate)
        assert isinstance(region, LoopRegion)
        # A ref must be initialised before it enters, which may be what the loop waits for.
        with self.at(waits_for=region.waits_for if outer.is_ref else ()):
            entered = self.enter(outer, region, f"{stem}_enter", is_constant=True)
        region.ungated.add(entered.ref.node)
        return [entered]

    def _awaitable(self, name: str) -> str:
        """A control edge cannot enter a loop, so a constant that waits for it goes in instead."""
        home = self.regions[name]
        lineage = list(self.place.region.lineage())
        if home not in lineage:
            raise _out_of_reach(name, home)
        loop = next((r for r in lineage[: lineage.index(home)] if isinstance(r, LoopRegion)), None)
        if loop is None:
            return name
        key = (TensorRef(name), "done")
        if key not in self._crossings:
            with self.at(region=home, scope="", waits_for=(name,)):
                self._crossings[key] = [self.constant(True, None, self.reserve(f"{name}/done"))]
        return self.brought_in(self._crossings[key][0], loop).ref.node


def _out_of_reach(node: str, region: Region) -> UsageError:
    kind = "loop" if isinstance(region, LoopRegion) else "a branch of"
    return UsageError(
        f"It was made inside {kind} {region.name}, and cannot be used outside. "
        "Return it from there, and use the result.",
        node,
    )
