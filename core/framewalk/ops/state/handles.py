"""What inference knows of the resource behind a handle.

A resource is mutable, so what it holds is not a property of one edge. Each resource has a
cell, which collects everything that any node may write to it.
"""

from dataclasses import dataclass
from functools import reduce

from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.context import RuleContext
from framewalk.ops.facts import Fact
from framewalk.ops.joins import Content, join_facts


@dataclass(frozen=True)
class Handle(Content):
    """What inference knows of the resource that a handle refers to."""

    cells: frozenset[str] = frozenset()  # several, where a Merge may give either resource
    dtype: str | None = None
    element_shape: Shape = None  # as declared
    size: Dim = None  # of a TensorArray that cannot grow
    inherited: frozenset[str] = frozenset()  # a gradient array also has its forward array's shapes

    def join(self, other: "Handle") -> "Handle":
        return Handle(
            self.cells | other.cells,
            self.dtype if self.dtype == other.dtype else None,
            shapes.join(self.element_shape, other.element_shape),
            self.size if self.size == other.size else None,
            self.inherited | other.inherited,
        )


def handle_of(fact: Fact) -> Handle:
    return fact.content if isinstance(fact.content, Handle) else Handle()


def store(context: RuleContext, handle: Fact, item: Fact, kind: str) -> None:
    """Through a handle of unknown origin, any resource of that `kind` may be written."""
    for cell in handle_of(handle).cells or (f"any {kind}",):
        context.store(cell, item)


def load(context: RuleContext, handle: Fact, kind: str) -> Fact:
    known = handle_of(handle)
    if not known.cells:
        return Fact()
    cells = sorted({*known.cells, *known.inherited, f"any {kind}"})
    if items := [item for cell in cells if (item := context.load(cell)) is not None]:
        return reduce(join_facts, items)
    context.wait()
    return Fact()
