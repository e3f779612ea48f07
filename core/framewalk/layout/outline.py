"""Every node of a model as a tree of names, unfolded on demand."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, uncalled_functions
from framewalk.graph.nodes import Node


@dataclass(eq=False)
class Entry:
    """A name scope, a node, or both at once."""

    title: str
    path: str
    body: Body
    parent: "Entry | None" = None
    row: int = 0
    node: Node | None = None
    inside: list[Node] = field(default_factory=list)  # the nodes in its scope, at any depth
    start: int = 0  # where the names of its children begin, within the names of those nodes

    @property
    def has_children(self) -> bool:
        return bool(self.inside or self._callees())

    def _callees(self) -> tuple[Body, ...]:
        with suppress(FramewalkError):
            callees = self.body.callees(self.node) if self.node else ()
            return tuple(callee for callee in callees if not callee.is_recursive)
        return ()

    @cached_property
    def children(self) -> "list[Entry]":
        children = self._in_scope()
        for callee in self._callees():
            entry = _body_entry(callee, callee.role)
            children += [entry] if callee.role else entry.children
        return self.adopt(children)

    def adopt(self, children: "list[Entry]") -> "list[Entry]":
        for row, child in enumerate(children):
            child.parent, child.row = self, row
        return children

    def _in_scope(self) -> "list[Entry]":
        entries: dict[str, Entry] = {}
        for node in self.inside:
            title, slash, _ = node.name[self.start :].partition("/")
            if title not in entries:
                end = self.start + len(title)
                path = self.body.prefix + node.name[:end]
                entries[title] = Entry(title, path, self.body, start=end + 1)
            if slash:
                entries[title].inside.append(node)
            else:
                entries[title].node = node
        return list(entries.values())


def outline_of(root: Body) -> Entry:
    """The top level, followed by the functions that nothing calls."""
    top = _body_entry(root, "")
    children = top.children
    if functions := uncalled_functions(root):
        library = Entry("Uncalled functions", "", root, inside=[*functions[0].graph.nodes.values()])
        library.children = library.adopt([_body_entry(f, f.prefix[:-1]) for f in functions])
        top.children = top.adopt([*children, library])
    return top


def _body_entry(body: Body, title: str) -> Entry:
    return Entry(title, body.prefix[:-1], body, inside=list(body.graph.nodes.values()))
