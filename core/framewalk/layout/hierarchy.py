"""A whole model as nested groups of items, with the links between them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from framewalk.graph.calls import Body
from framewalk.graph.layers import Layer, Layers
from framewalk.graph.naming import Naming
from framewalk.graph.traits import Trait
from framewalk.layout.aside import DEFAULT_ASIDE, Aside
from framewalk.layout.folding import Folder
from framewalk.layout.grouping import group_members
from framewalk.layout.items import ALWAYS_OPEN, Item, Kind

FIRST_VIEW_BOXES = 40
_FIRST_VIEW_LAYERS = 200
_MAX_LAYERED_NODES = 30_000  # beyond this, finding the layers would hold up the first view


class Contents(NamedTuple):
    """What is worth knowing of a group without opening it."""

    loops: int
    layers: Counter[str]  # the ops that do a network's heavy work


class Hierarchy:
    """Items know only their parent, so that a dropped hierarchy needs no garbage collection."""

    def __init__(
        self,
        root: Body,
        raw: bool = False,
        aside: frozenset[Aside] = DEFAULT_ASIDE,
        naming: Naming | None = None,
        layers: Layers | None = None,
    ) -> None:
        self.root = root
        self.naming = naming or Naming(root)
        self.raw = raw
        self.aside = aside
        self.top = Item(Kind.SECTION, "")
        folder = Folder(self.naming, raw, aside)
        folder.add_model(self.top)
        self.links = folder.wiring.finish()
        self.set_aside = folder.set_aside
        self.aside_counts = Counter(self.set_aside.values())
        self.wrappers = frozenset(f"call:{path}" for path in folder.unwrapped)  # as groups' keys
        self._homes = folder.wiring.homes
        self._outputs = folder.wiring.outputs
        has_layers = self.naming.is_wrapped and len(self._homes) <= _MAX_LAYERED_NODES and not raw
        self._layers = {it.path: it for it in layers.main} if layers and has_layers else {}
        self._children = group_members(folder.wiring.members, self.links, self._layers.keys())
        self.groups: dict[str, Item] = {}  # by key, outermost first
        self._scopes: dict[str, Item] = {}
        self._contents: dict[Item, Contents] = {}
        self._name_groups()
        self._count_nodes()

    def children(self, group: Item) -> list[Item]:
        return self._children.get(group, [])

    def walk(self, item: Item) -> Iterator[Item]:
        """The item and all that it holds, in order."""
        pending = [item]
        while pending:
            item = pending.pop()
            yield item
            if item.is_group:
                pending += reversed(self.children(item))

    def contents(self, group: Item) -> Contents:
        if group not in self._contents:
            inside = list(islice(self.walk(group), 1, None))
            nodes = (i.site.node for i in inside if i.kind is Kind.OP and i.site)
            self._contents[group] = Contents(
                sum(item.kind is Kind.LOOP for item in inside),
                Counter(node.op for node in nodes if Trait.LAYER in node.traits),
            )
        return self._contents[group]

    def layer(self, item: Item) -> Layer | None:
        return self._layers.get(item.path) if item.kind is Kind.SCOPE else None

    def edge_leaf(self, item: Item, end: int) -> Item:
        """The first (0) or last (-1) item inside a group."""
        while children := self.children(item):
            item = children[end]
        return item

    def paths_in(self, items: Iterable[Item]) -> list[str]:
        inside = (each for item in items for each in self.walk(item))
        return list(dict.fromkeys(path for each in inside for path in each.paths))

    def home(self, path: str) -> Item | None:
        """The item that shows this node. For a node in a call that cannot open, that call's."""
        if path in self._outputs:
            return self._outputs[path]
        caller = path
        while caller and caller not in self._homes:
            caller = caller.rpartition("/")[0]
        item = self._homes.get(caller)
        if item is None or caller == path:
            return item
        is_shut = item.kind is Kind.OP and item.path == caller
        return (
            item
            if is_shut and item.site and item.site.body.calls_functions(item.site.node)
            else None
        )

    def find(self, name: str) -> Item | None:
        """The item for a node's path, a group's key or a name scope."""
        if item := self.groups.get(name) or self.home(name) or self._scopes.get(name):
            return item
        inside = (item for path, item in self._homes.items() if path.startswith(f"{name}/"))
        return next(inside, None)

    def role_of(self, name: str) -> Aside | None:
        """Why a node or a scope is not in the picture."""
        for path, role in self.set_aside.items():
            if f"{path}/".startswith(f"{name}/") or name.startswith(f"{path}/"):
                return role
        is_function = name.partition("/")[0] in self.root.graph.library
        return Aside.UNCALLED if is_function and Aside.UNCALLED in self.aside else None

    @cached_property
    def first_view(self) -> frozenset[str]:
        """The groups to open at first: the way to the layers, and to the loops that matter."""
        layers = [group for group in self.groups.values() if self.layer(group)]
        if not 1 < len(layers) <= _FIRST_VIEW_LAYERS:
            return self._largest_groups()
        loops = (it for it in self.groups.values() if it.kind is Kind.LOOP)
        main = (it for it in loops if it.size * 5 > self.top.size)
        ways = [it.lineage() for it in main if not any(map(self.layer, it.ancestors()))]
        ways += [it.lineage()[:-1] for it in layers]
        return frozenset(group.key for way in ways for group in way[1:] if not self.layer(group))

    def _largest_groups(self) -> frozenset[str]:
        """What holds most of the graph, and its main loops."""
        leaves = (item for item in self.walk(self.top) if not item.is_group)
        if next(islice(leaves, FIRST_VIEW_BOXES, None), None) is None:
            return frozenset(self.groups)
        loops = (group for group in self.groups.values() if group.kind is Kind.LOOP)
        looping = {group for loop in loops for group in loop.lineage()}
        opened: list[str] = []
        candidates: list[tuple[int, str]] = []

        def offer(items: list[Item]) -> None:
            sizes = Counter(item.size for item in items)
            for item in items:
                if item.is_group and sizes[item.size] < 3:  # repeated layers stay closed alike
                    heappush(candidates, (-item.size, item.key))

        shown = self._shown_by(self.top)
        boxes = len(shown)
        offer(shown)
        while candidates:
            group = self.groups[heappop(candidates)[1]]
            shown = self._shown_by(group)
            is_most = group.size * 2 > self.top.size and boxes < FIRST_VIEW_BOXES // 2
            is_main_loop = group in looping and group.size * 5 > self.top.size
            if is_most or (is_main_loop and boxes + len(shown) <= FIRST_VIEW_BOXES):
                opened.append(group.key)
                boxes += len(shown)
                offer(shown)
        return frozenset(opened)

    def is_open(self, item: Item, opened: Set[str]) -> bool:
        return item.is_group and (item.key in opened or item.kind in ALWAYS_OPEN)

    def _shown_by(self, group: Item) -> list[Item]:
        return [
            shown
            for child in self.children(group)
            for shown in (self._shown_by(child) if child.kind in ALWAYS_OPEN else [child])
        ]

    def _name_groups(self) -> None:
        repeats: Counter[str] = Counter()
        for item in self.walk(self.top):
            if item.is_group and item is not self.top:
                stem = f"{item.kind.name.lower()}:{item.path}"
                repeats[stem] += 1
                item.key = stem if repeats[stem] == 1 else f"{stem}:{repeats[stem]}"
                self.groups[item.key] = item
                if item.kind is not Kind.PART:
                    self._scopes.setdefault(item.path, item)

    def _count_nodes(self) -> None:
        for item in self._homes.values():
            item.size += 1
        for group in (*reversed(self.groups.values()), self.top):
            group.size += sum(child.size for child in self.children(group))
