"""What a gradient rule is given, and what it may give back.

As in TensorFlow, the gradient of a complex tensor is the conjugate of the derivative.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UnsupportedError
from framewalk.graph.nodes import Node, Span
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import all_ops, keywords_of
from framewalk.ops.values import Index, Value

_T = TypeVar("_T")
_PIECE_ELEMENTS = 64  # what holding a piece costs, beside its elements


class Pieces:
    """A gradient that is zero but for some parts, so that a loop which takes one row of a tensor
    in each iteration does not pay for all of the tensor each time. Parts may overlap."""

    def __init__(self, shape: tuple[int, ...], where: Index, values: Array) -> None:
        self.shape, self.dtype = shape, values.dtype
        self.parts = [(where, values)]
        self._size = values.size + _PIECE_ELEMENTS
        self._total: Array | None = None

    def absorb(self, other: "Pieces") -> "Pieces":
        """The sum, which uses up both."""
        if other._total is not None:
            return other.absorb(self) if self._total is None else self._plus(other.dense())
        self.parts += other.parts
        self._size += other._size
        if self._total is not None or self._size > np.prod(self.shape):
            self.dense()
        return self

    def _plus(self, values: Array) -> "Pieces":
        self.dense()[...] += values
        return self

    def dense(self) -> Array:
        if self._total is None:
            self._total = np.zeros(self.shape, self.dtype)
        for where, values in self.parts:
            if any(isinstance(item, np.ndarray) for item in where):
                np.add.at(self._total, where, values)
            else:
                self._total[where] += values
        self.parts = []
        return self._total


# That of a list, a TensorArray or a stack has an entry for each slot that has a gradient. It
# belongs to whoever it is handed to, so a rule changes it in place and hands it on.
Slots: TypeAlias = dict[int, Any]
Gradient: TypeAlias = Array | Pieces | Slots


class Backward(ABC):
    """One step, as the sweep goes back through it. Values are fetched when first asked for.

    `step[n]` is input argument n, or a list of values for a list, and a variable stands for its
    value before the step. Half precision is widened to float32.
    """

    def __init__(
        self, node: Node, spans: list[Span], wanted: Container[int], dys: list[Any], held: Any
    ) -> None:
        self.node = node
        self.wanted = wanted  # the places of the inputs whose gradients will be used
        self.dys = dys  # the gradient of each output; None where it has none
        self.held = held  # that of the variable or array that the step changed, after the change
        self._spans = spans
        self._kept: dict[Any, Any] = {}

    @abstractmethod
    def input(self, place: int, with_elements: bool = True) -> Value: ...

    @abstractmethod
    def output(self, port: int, with_elements: bool = True) -> Value: ...

    @property
    @abstractmethod
    def slots(self) -> list[int]:
        """Those of a TensorArray or stack that the step read or wrote, in order."""

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, argument: int) -> Any:
        if argument not in self._kept:
            self._kept[argument] = self.each(argument, lambda place: _wide(self.input(place)))
        return self._kept[argument]

    def each(self, argument: int, work: Callable[[int], Any]) -> Any:
        """Apply `work` to an argument's place among the inputs, or to each place of a list."""
        span = self._spans[argument]
        assert span is not None
        return work(span) if isinstance(span, int) else [*map(work, range(span.start, span.stop))]

    def shape(self, argument: int = 0) -> Any:
        return self.each(argument, lambda place: self.input(place, with_elements=False).shape)

    @property
    def x(self) -> Any:
        return self[0]

    @property
    def y(self) -> Any:
        return self.once(_first_output)

    @property
    def dy(self) -> Any:
        return self.filled(0) if self.dys[0] is None else self.dys[0]

    def filled(self, port: int) -> Array:
        """An output's gradient, with zeros if it has none."""
        if self.dys[port] is not None:
            return self.dys[port]
        like = self.output(port, with_elements=False)
        return widen(np.zeros(like.shape, like.dtype))

    def all_filled(self) -> list[Array]:
        return [self.filled(port) for port in range(len(self.dys))]

    @property
    def attrs(self) -> Mapping[str, Any]:
        return self.node.attrs

    def once(self, work: Callable[["Backward"], _T]) -> _T:
        """For work that several arguments share."""
        if work not in self._kept:
            self._kept[work] = work(self)
        return self._kept[work]

    def run(self, op: str, *inputs: Any, **attrs: Any) -> Any:
        """Call an op's kernel. It gets this node's attributes, unless others are given."""
        kernel = all_ops()[op].kernel
        assert kernel is not None
        given, own = {"op": op, **attrs}, self.node.attrs
        wanted = (name for name in keywords_of(kernel) if name in given or name in own)
        return kernel(*inputs, **{it: given[it] if it in given else own[it] for it in wanted})


def _wide(value: Value) -> Value:
    return widen(value) if isinstance(value, np.ndarray) else value


def _first_output(step: Backward) -> Value:
    return _wide(step.output(0))


def unchanged(step: Backward) -> Any:
    return step.dy


def kept(step: Backward) -> Any:
    return step.held


def shared(work: Callable[[Backward], Any], *places: int | None) -> list[Any]:
    """Rules that each take one of the results of `work`, which is done once."""
    return [
        None if place is None else lambda step, place=place: step.once(work)[place]
        for place in places
    ]


def sizes(shape: tuple[int, ...]) -> Array:
    """A shape, as kernels take it."""
    return np.array(shape, np.int64)


def conj(x: Any) -> Any:
    return np.conj(x) if np.iscomplexobj(x) else x


def no_rule(step: Backward) -> NoReturn:
    """For an argument that has a gradient, which is not known."""
    raise UnsupportedError(f"Framewalk has a rule for only some of the inputs of {step.node.op}.")
