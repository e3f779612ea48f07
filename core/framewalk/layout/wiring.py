"""Keeps track of what became of each node, and joins the items by links."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from framewalk.graph.batches import checked
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.layout.items import ROWS, Connection, Descent, Flow, Item, Kind, Literal
from framewalk.wording import split_name, unfused

Route: TypeAlias = tuple[Descent, ...]
Member: TypeAlias = tuple[Item, Route]

_MAX_HOPS = 1000  # a broken graph may lead from Switch to Switch in a circle
_MAX_HOPS_TO_LITERAL = 24  # so that a long chain of identities stays in the picture


class BodyTensor(NamedTuple):
    """A tensor at one call path."""

    body: Body
    ref: TensorRef


class _Origin(NamedTuple):
    """What a tensor comes from, once folded nodes are looked through."""

    source: Item | Site | None  # a site for a literal, None for what is missing or set aside
    tensor: str
    passed: list[str]  # the folded nodes on the way


def _captured_title(source: Item) -> str:
    """A variable gains an "outer" for each loop that it is handed into."""
    if source.kind is Kind.VARIABLE or source.title.startswith("outer "):
        return f"outer {source.title}"
    own = unfused(split_name(source.site.node.name if source.site else source.path)[1])
    return (source.kind in (Kind.CAPTURE, Kind.OP) and source.title) or own


class Wiring:
    """A node is shown by an item, passes its inputs on unseen, is a literal, or is left out."""

    def __init__(self) -> None:
        self.members: defaultdict[Item, list[Member]] = defaultdict(list)
        self.homes: dict[str, Item] = {}
        self.outputs: dict[str, Item] = {}  # by tensor
        self._items: dict[tuple[Body, str], Item] = {}
        self._outputs: dict[tuple[Body, str], Sequence[BodyTensor | Item]] = {}
        self._literals: dict[tuple[Body, str], Site] = {}
        self._reads: list[tuple[Body, TensorRef, Item, int]] = []
        self._waits: list[tuple[Body, str, Item]] = []
        self._guards: list[Connection] = []
        self._fallbacks: dict[str, Item] = {}

    def add(self, item: Item, container: Item, route: Route = ()) -> Item:
        item.parent = container
        item.position = len(self.members[container])
        self.members[container].append((item, route))
        if item.site is not None:
            self.homes.setdefault(item.path, item)
            self._items.setdefault((item.site.body, item.site.node.name), item)
        return item

    def add_output(self, item: Item, top: Item) -> Item:
        """A box for a signature's output. It stands for its node only if that has no box."""
        item.parent, item.position = top, len(self.members[top])
        self.members[top].append((item, ()))
        self.outputs.setdefault(item.key, item)
        if item.site and self.is_opened(item.site.body, item.path):
            self.homes.setdefault(item.path, item)
        return item

    def fold(self, site: Site, item: Item) -> None:
        """Let `item` stand for this node too."""
        self._items[site.body, site.node.name] = item
        self._house(site.path, item)

    def pass_on(self, site: Site, outputs: Sequence[BodyTensor | Item], fallback: Item) -> None:
        """Lead whatever reads this node to `outputs`. Without a reader, it lives in `fallback`."""
        self._outputs[site.body, site.node.name] = outputs
        self._fallbacks[site.path] = fallback

    def make_literal(self, site: Site, fallback: Item) -> None:
        self._literals[site.body, site.node.name] = site
        self._fallbacks[site.path] = fallback

    def rehouse(self, body: Body, container: Item, home: Item) -> None:
        """What nothing reads in this body lives in `home`, since `container` is not its own."""
        for path in (body.prefix + name for name in body.graph.nodes):
            if self._fallbacks.get(path) is container:
                self._fallbacks[path] = home

    def is_literal(self, body: Body, tensor: TensorRef) -> bool:
        origin = self._trace(body, tensor)
        return isinstance(origin.source, Site) and len(origin.passed) < _MAX_HOPS_TO_LITERAL

    def is_opened(self, body: Body, name: str) -> bool:
        return (body, name) in self._outputs

    def source_of(self, body: Body, tensor: TensorRef) -> Item | None:
        source = self._trace(body, tensor).source
        return source if isinstance(source, Item) else None

    def is_pivot(self, body: Body, name: str) -> bool:
        """Whether a control edge from here only ties a node to its loop or branch."""
        item = self._items.get((body, name))
        return item is not None and item.kind in ROWS

    def read(self, body: Body, tensor: TensorRef, reader: Item, place: int = 0) -> None:
        self._reads.append((body, tensor, reader, place))

    def wait(self, body: Body, node: Node, waiter: Item) -> None:
        self._waits += [(body, name, waiter) for name in node.control_inputs]

    def connect(self, body: Body, node: Node, item: Item) -> None:
        for place, tensor in enumerate(node.inputs):
            self._reads.append((body, tensor, item, place))
        if node.control_inputs:
            self.wait(body, node, item)

    def guard(self, body: Body, name: str, decided: Sequence[Item]) -> None:
        if condition := self._items.get((body, name)):
            self.guard_by(condition, decided)

    def guard_by(self, condition: Item, decided: Sequence[Item]) -> None:
        self._guards += [Connection(condition, item, Flow.GUARD) for item in decided]

    def finish(self) -> list[Connection]:
        """Make the links, and give every folded node a home."""
        links = []
        for body, tensor, reader, place in checked(self._reads):
            source, name, passed = self._trace(body, tensor)
            for path in passed:
                # What hands a value out of a row belongs to that row, and not to its readers.
                is_rows = isinstance(source, Item) and self._fallbacks.get(path) is source
                if not is_rows:
                    self._house(path, reader)
            if isinstance(source, Item):
                links.append(Connection(source, reader, Flow.DATA, source.tensor or name))
                if reader.kind is Kind.CAPTURE:
                    reader.title = _captured_title(source)
            elif source is not None:
                reader.literals += (Literal(source, place),)
                self.wait(*source, reader)
        for body, name, waiter in self._waits:
            awaited = self._items.get((body, name)) or self._trace(body, TensorRef(name)).source
            if isinstance(awaited, Item) and awaited.kind not in ROWS:
                links.append(Connection(awaited, waiter, Flow.CONTROL))
        for path, item in self._fallbacks.items():
            if path not in self.homes:
                self._house(path, item)
        return links + self._guards

    def _house(self, path: str, item: Item) -> None:
        is_new = self.homes.setdefault(path, item) is item and path != item.path
        is_shared = self.homes[path].kind in (Kind.OP, Kind.RESULT) and path != item.path
        if (is_new or is_shared) and path not in item.folded[-8:]:
            item.folded += (path,)

    def _trace(self, body: Body, tensor: TensorRef) -> _Origin:
        passed: list[str] = []
        while len(passed) < _MAX_HOPS:
            key = (body, tensor.node)
            path = body.prefix + tensor.node
            if key in self._literals:
                return _Origin(self._literals[key], "", [path, *passed])
            if key not in self._outputs:
                return _Origin(self._items.get(key), f"{path}:{tensor.port}", passed)
            outputs = self._outputs[key]
            if tensor.port >= len(outputs):
                break
            passed.append(path)
            onward = outputs[tensor.port]
            if isinstance(onward, Item):
                return _Origin(onward, f"{path}:{tensor.port}", passed)
            body, tensor = onward
        return _Origin(None, "", passed)
