"""The TensorList itself, a value that every change copies, and what inference knows of one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeAlias

import numpy as np

from framewalk.errors import OpError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.joins import Content, join_facts
from framewalk.ops.state.tensor_array import check_slot_count
from framewalk.ops.values import Access, Resource, Value, Variant

# Versions of a list share the chunks that they did not change, so that a loop which fills n
# slots does not copy n² pointers.
CHUNK = 128
Chunks: TypeAlias = tuple[tuple[Value, ...], ...]


class Lineage(Resource):
    """A list and the versions that follow from it in a line, which the debugger shows as one."""

    kind = "TensorList"

    def __init__(self, name: str, dtype: str) -> None:
        super().__init__(name)
        self.dtype = dtype
        self.version = 0


@dataclass(frozen=True, eq=False, repr=False)
class TensorList(Variant):
    dtype: str
    element_shape: Shape
    chunks: Chunks = ()  # None marks an unset item
    max_length: int = -1
    lineage: Lineage | None = None
    version: int = 0

    def __repr__(self) -> str:
        return f"TensorList of {len(self)} {self.dtype}"

    def __len__(self) -> int:
        return (len(self.chunks) - 1) * CHUNK + len(self.chunks[-1]) if self.chunks else 0

    def __iter__(self) -> Iterator[Value]:
        return chain.from_iterable(self.chunks)

    def __getitem__(self, index: int) -> Value:
        self._check_index(index)
        return self.chunks[index // CHUNK][index % CHUNK]

    def _check_index(self, index: int) -> None:
        if not 0 <= index < len(self):
            raise OpError(f"Index {index} is outside a list of {len(self)} items. Check the index.")

    def logged_as_new(self, context: RunContext) -> "TensorList":
        lineage = Lineage(context.node, self.dtype)
        context.log(lineage, Access.CREATE, len(self))
        for index, item in enumerate(self):
            if item is not None:
                context.log(lineage, Access.WRITE, index, item)
        return replace(self, lineage=lineage, version=0)

    def logged_change(
        self, context: RunContext, access: Access, indices: Iterable[int]
    ) -> "TensorList":
        """Call on the changed list. A second change to one version starts a line of its own."""
        lineage = self.lineage
        if lineage is None or lineage.version != self.version:
            return self.logged_as_new(context)
        for index in indices:
            context.log(lineage, access, index, self[index] if access is Access.WRITE else None)
        lineage.version += 1
        return replace(self, version=lineage.version)

    def log_reads(self, context: RunContext, indices: Iterable[int]) -> None:
        if self.lineage is not None and self.lineage.version == self.version:
            for index in indices:
                context.log(self.lineage, Access.READ, index)

    def with_items(self, items: Iterable[Value]) -> "TensorList":
        rest = iter(items)
        return replace(self, chunks=tuple(iter(lambda: tuple(islice(rest, CHUNK)), ())))

    def with_item(self, index: int, item: Value) -> "TensorList":
        self._check_index(index)
        number, offset = divmod(index, CHUNK)
        chunk = self.chunks[number]
        changed = (*chunk[:offset], item, *chunk[offset + 1 :])
        return replace(self, chunks=(*self.chunks[:number], changed, *self.chunks[number + 1 :]))

    def resized(self, length: int) -> "TensorList":
        check_slot_count(length)
        kept = min(length, len(self)) // CHUNK
        tail = chain(*self.chunks[kept : kept + 1], [None] * (length - len(self)))
        rest = self.with_items(islice(tail, length - kept * CHUNK))
        return replace(self, chunks=self.chunks[:kept] + rest.chunks)

    def zeros_like(self) -> "TensorList":
        zeros = (None if item is None else _zeros_like(item) for item in self)
        return replace(self, lineage=None).with_items(zeros)

    def add(self, other: Variant) -> "TensorList":
        if not isinstance(other, TensorList) or (other.dtype, len(other)) != (
            self.dtype,
            len(self),
        ):
            raise OpError(f"Cannot add {self} and {other}.")
        shape = shapes.merge(self.element_shape, other.element_shape, "The element shapes")
        return replace(self, element_shape=shape, lineage=None).with_items(
            map(add_items, self, other)
        )


def _zeros_like(item: Value) -> Value:
    return item.zeros_like() if isinstance(item, Variant) else np.zeros_like(item)


def add_items(a: Value, b: Value) -> Value:
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, Variant):
        return a.add(b)
    shapes.merge(a.shape, b.shape, "The shapes of the items to add")
    return np.asarray(a + b)


@dataclass(frozen=True)
class Optional(Variant):
    """How a TF2 branch hands its intermediate values to its gradient."""

    values: tuple[Value, ...] | None

    def __repr__(self) -> str:
        return "empty optional" if self.values is None else f"optional of {len(self.values)}"

    def zeros_like(self) -> "Optional":
        return Optional(self.values and tuple(map(_zeros_like, self.values)))

    def add(self, other: Variant) -> "Optional":
        if not isinstance(other, Optional) or len(self.values or ()) != len(other.values or ()):
            raise OpError(f"Cannot add {self} and {other}.")
        return Optional(self.values and tuple(map(add_items, self.values, other.values or ())))


@dataclass(frozen=True)
class ListContent(Content):
    """What inference knows of a TensorList."""

    element_shape: Shape = None  # as declared
    length: Dim = None
    item: Fact | None = None  # true of every item that is set; None while none is

    def join(self, other: "ListContent") -> "ListContent":
        length = self.length if self.length == other.length else None
        joined = ListContent(
            shapes.join(self.element_shape, other.element_shape), length, self.item
        )
        return joined if other.item is None else joined.holding(other.item)

    def holding(self, item: Fact) -> "ListContent":
        return replace(self, item=item if self.item is None else join_facts(self.item, item))


@dataclass(frozen=True)
class OptionalContent(Content):
    """What inference knows of an Optional."""

    values: tuple[Fact, ...] | None

    def join(self, other: "OptionalContent") -> "OptionalContent | None":
        if self.values is None or other.values is None:
            return other if self.values is None else self
        if len(self.values) != len(other.values):
            return None
        return OptionalContent(tuple(map(join_facts, self.values, other.values)))
