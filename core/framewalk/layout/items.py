"""The things that the canvas draws, before they have a place."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from framewalk.graph.calls import Site
from framewalk.wording import short_path, unfused


class Kind(Enum):
    """What an item of the picture stands for."""

    OP = auto()
    VARIABLE = auto()  # a loop variable
    CAPTURE = auto()  # a value that a loop reads and never changes
    PREDICATE = auto()  # what chooses a conditional's branch
    RESULT = auto()  # an output of a conditional
    SCOPE = auto()
    PART = auto()  # a stretch of a group that is too large to take in
    CALL = auto()
    LOOP = auto()
    CONDITIONAL = auto()
    SECTION = auto()  # a loop's condition or body
    BRANCH = auto()


ROWS = (Kind.VARIABLE, Kind.CAPTURE, Kind.PREDICATE)  # these head their group
ALWAYS_OPEN = (Kind.SECTION, Kind.BRANCH)
_LEAVES = (Kind.OP, Kind.RESULT, *ROWS)


class Literal(NamedTuple):
    """A constant or a variable, shown inside the item that reads it."""

    site: Site
    place: int  # which input it is


@dataclass(eq=False, slots=True, repr=False)
class Item:
    """A node, several nodes folded into one, or a group."""

    kind: Kind
    path: str  # of its node, or the scope of a group that is no node
    site: Site | None = None
    title: str = ""  # where neither the op nor the path says it
    tensor: str = ""  # the value that a row holds
    frame: str = ""  # what a run calls this loop
    key: str = ""  # names a group or a signature's output for good, even if others share its path
    repeats: str = ""  # a scope that the names inside a function begin with, as in "while/"
    parent: "Item | None" = None
    position: int = 0  # among its siblings; forward edges lead to higher positions
    size: int = 0  # the number of nodes that it stands for
    folded: tuple[str, ...] = ()  # paths of the nodes that are folded into it
    literals: tuple[Literal, ...] = ()
    is_group: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_group = self.kind not in _LEAVES

    def __repr__(self) -> str:
        return f"<{self.kind.name} {self.path}>"

    @property
    def name(self) -> str:
        """Its path without the part that the groups around it show."""
        for group in self.ancestors():
            if self.path.startswith(f"{group.path}/"):
                inner = self.path[len(group.path) + 1 :].removeprefix(group.repeats)
                return short_path(unfused(inner.removeprefix("/")))
        shares_path = self.parent is not None and self.parent.path == self.path
        return self.path.rpartition("/")[2] if shares_path else short_path(unfused(self.path))

    @property
    def paths(self) -> tuple[str, ...]:
        """The nodes that it stands for, without those of its children."""
        return (self.path, *self.folded) if self.site else self.folded

    def ancestors(self) -> "Iterator[Item]":
        group = self.parent
        while group is not None:
            yield group
            group = group.parent

    def lineage(self) -> "list[Item]":
        """From the root down to this item."""
        return [self, *self.ancestors()][::-1]


class Flow(Enum):
    """What a connection carries."""

    DATA = auto()
    CONTROL = auto()
    BACK = auto()  # data that runs against the order, as in a loop
    GUARD = auto()  # from a condition to what it decides: traced, and never drawn


class Connection(NamedTuple):
    """One item's dependence on another."""

    source: Item
    target: Item
    flow: Flow
    tensor: str = ""


class Descent(NamedTuple):
    """One group on the way from a container down to an item."""

    kind: Kind
    path: str
    title: str = ""


def fork(first: list[Item], second: list[Item]) -> int:
    """The depth at which two lineages part. Past the shorter one, if it holds the other."""
    for depth, (one, other) in enumerate(zip(first, second, strict=False)):
        if one is not other:
            return depth
    return min(len(first), len(second))
