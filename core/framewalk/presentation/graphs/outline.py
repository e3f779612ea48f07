"""Every node of a model as a tree of names, unfolded on demand."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, uncalled_functions
from framewalk.graph.nodes import Node

_MAX_ROWS = 250


@dataclass(eq=False)
class OutlineEntry:
    """A name scope, a node, or both at once."""

    title: str
    path: str
    body: Body
    parent: "OutlineEntry | None" = None
    row: int = 0
    node: Node | None = None
    inside: list[Node] = field(default_factory=list)  # the nodes in its scope, at any depth
    start: int = 0  # where the names of its children begin, within the names of those nodes

    @property
    def has_children(self) -> bool:
        return bool(self.inside or self._callees() or not self.path)

    def _callees(self) -> tuple[Body, ...]:
        with suppress(FramewalkError):
            callees = self.body.callees(self.node) if self.node else ()
            return tuple(callee for callee in callees if not callee.is_recursive)
        return ()

    @cached_property
    def children(self) -> "list[OutlineEntry]":
        children = self._in_scope()
        for callee in self._callees():
            entry = _body_entry(callee, callee.role)
            children += [entry] if callee.role else entry.children
        return self.adopt(children)

    def find(self, path: str) -> "OutlineEntry | None":
        """The entry at or below this one for a node or a scope."""
        for child in self.children:
            if child.path == path:
                return child
            may_hold = not child.path or path.startswith(f"{child.path}/")
            if may_hold and (found := child.find(path)):
                return found
        return None

    def adopt(self, children: "list[OutlineEntry]") -> "list[OutlineEntry]":
        """Very many children go into ranges, since a tree view asks about every open row."""
        while len(children) > _MAX_ROWS:
            starts = range(0, len(children), _MAX_ROWS)
            children = [self._range(children[start : start + _MAX_ROWS]) for start in starts]
        for row, child in enumerate(children):
            child.parent, child.row = self, row
        return children

    def _range(self, members: "list[OutlineEntry]") -> "OutlineEntry":
        first, last = members[0].title.partition(" … ")[0], members[-1].title.rpartition(" … ")[2]
        return _heading(f"{first} … {last}", self.body, members)

    def _in_scope(self) -> "list[OutlineEntry]":
        entries: dict[str, OutlineEntry] = {}
        for node in self.inside:
            title, slash, _ = node.name[self.start :].partition("/")
            if title not in entries:
                end = self.start + len(title)
                path = self.body.prefix + node.name[:end]
                entries[title] = OutlineEntry(title, path, self.body, start=end + 1)
            if slash:
                entries[title].inside.append(node)
            else:
                entries[title].node = node
        return list(entries.values())


def outline_of(root: Body) -> OutlineEntry:
    """The top level, followed by the functions that nothing calls."""
    top = _body_entry(root, "")
    children = top.children
    if functions := uncalled_functions(root):
        entries = [_body_entry(function, function.prefix[:-1]) for function in functions]
        library = _heading("Uncalled functions", root, entries)
        top.children = top.adopt([*children, library])
    return top


def _heading(title: str, body: Body, members: list[OutlineEntry]) -> OutlineEntry:
    heading = OutlineEntry(title, "", body)
    heading.children = heading.adopt(members)
    return heading


def _body_entry(body: Body, title: str) -> OutlineEntry:
    return OutlineEntry(title, body.prefix[:-1], body, inside=list(body.graph.nodes.values()))
