"""What travels along an edge: an array, or one of the things here."""

import sys
import weakref
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape

Value: TypeAlias = Any  # Array | Resource | Ref | Variant | Dead
Index: TypeAlias = tuple[Any, ...]  # NumPy's, which names no element twice


class Dead:
    """The value in an untaken branch. It also stands for all the outputs of a node in one."""

    def __repr__(self) -> str:
        return "dead"

    def __getitem__(self, _port: int) -> "Dead":
        return self


DEAD = Dead()


class Access(IntEnum):
    """What a step did to a resource."""

    CREATE = 0  # the logged slot is the starting size
    WRITE = 1
    READ = 2
    CLEAR = 3  # a read that also empties the slot
    CLOSE = 4


class Resource:
    """A mutable thing. The handle that travels along an edge is the object itself."""

    kind = "resource"
    handle_shape: tuple[int, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"{self.kind} {self.name}"

    def copy(self) -> Self:
        """An independent resource with the same contents. Arrays are immutable, so are shared."""
        other = object.__new__(type(self))  # copy.copy takes four times as long
        vars(other).update(vars(self))
        return other


class Patch(NamedTuple):
    """A write to part of a variable."""

    where: Index
    before: Array
    after: Array


class Overwritable:
    """Holds a value whose parts can be replaced, though an array that anyone holds never changes.

    As in TensorFlow, the array is written in place if nothing else refers to it, and is otherwise
    copied first. Only such a copy is ever written. Each version is a new read-only view of it, so
    what is noted about an array by its identity stays true.
    """

    def __init__(self, value: Value = None) -> None:
        self.value = value
        self._made: Callable[[], Value] | None = None  # the last version that `overwrite` made

    def _is_sole_holder(self) -> bool:
        if self._made is None or self._made() is not self.value:
            return False
        # One reference is ours, and one is the argument. Any view of a view refers to the base.
        return sys.getrefcount(self.value) == 2 and sys.getrefcount(self.value.base) == 2

    def overwrite(self, where: Index, items: Array) -> None:
        """A caller that still has the value in a local name pays for a copy."""
        buffer = self.value.base if self._is_sole_holder() else np.array(self.value, order="C")
        buffer[where] = items
        version = buffer.view()
        version.flags.writeable = False
        self.value, self._made = version, weakref.ref(version)


class Variable(Resource, Overwritable):
    kind = "variable"

    def __init__(self, name: str, dtype: str, shape: Shape, value: Value = None) -> None:
        Resource.__init__(self, name)
        Overwritable.__init__(self, value)  # None until it is initialised
        self.dtype = dtype
        self.shape = shape  # as declared
        self.why_missing = ""  # set on loading, when a checkpoint should have supplied it

    def read(self) -> Array:
        if self.value is None:
            reason = self.why_missing or "Run its initialiser first, or feed its value."
            raise OpError(f"Variable {self.name} has no value. {reason}")
        return self.value


class Ref:
    """A TF1 ref edge: the resource itself, to be read when an op computes with it.

    Only an input that the op's signature marks as a ref reaches a kernel in this form, and
    then as the bare resource. A kernel returns the bare resource for a ref output, too.
    """

    __slots__ = ("resource",)

    def __init__(self, resource: Resource) -> None:
        self.resource = resource

    def __repr__(self) -> str:
        return f"ref to {self.resource}"

    def read(self) -> Value:
        """A variable's value. Any other resource is its own handle."""
        return self.resource.read() if isinstance(self.resource, Variable) else self.resource


class Variant:
    """An immutable value in a scalar variant tensor, such as a TensorList."""

    shape: tuple[int, ...] = ()  # of the tensor; only `Variants` has axes

    def zeros_like(self) -> "Variant":
        raise OpError(f"{self} has no zero.")

    def add(self, other: "Variant") -> "Variant":
        raise OpError(f"{self} cannot be added to {other}.")


def shape_of(value: Value) -> tuple[int, ...]:
    if isinstance(value, np.ndarray | Variant):
        return value.shape
    return value.handle_shape if isinstance(value, Resource) else ()


def is_inexact(value: Value) -> bool:
    """Whether it is a tensor of floats or complex numbers."""
    name = dtypes.name_of(value.dtype) if isinstance(value, np.ndarray) else None
    return dtypes.is_float(name) or dtypes.is_complex(name)
