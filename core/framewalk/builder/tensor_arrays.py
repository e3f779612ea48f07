"""TensorArrays. Each write returns the array with a new flow, which orders what comes after it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from framewalk.builder.arguments import as_output
from framewalk.builder.tensors import Tensor
from framewalk.errors import ShapeError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact

_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass
class Elements:
    """What is known of an array's elements, which all of its flows share."""

    dtype: str
    shape: Shape
    are_identical: bool


def _all_or_nothing(
    method: "Callable[Concatenate[TensorArrayHandle, _P], _R]",
) -> "Callable[Concatenate[TensorArrayHandle, _P], _R]":
    @wraps(method)
    def guarded(self: "TensorArrayHandle", /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        with self.handle._graph._draft.all_or_nothing():
            return method(self, *args, **kwargs)

    return guarded


@dataclass(frozen=True, eq=False)
class TensorArrayHandle:
    """A TensorArray of a graph that is being built, as of one flow."""

    handle: Tensor
    flow: Tensor
    _elements: Elements

    def __repr__(self) -> str:
        return f"<TensorArray {self.handle.node} of {self._elements.dtype}>"

    def size(self, name: str = "size") -> Tensor:
        return self._op("Size", name=name)

    def read(self, index: Any, name: str = "read") -> Tensor:
        value = self._op("Read", index, dtype=self._elements.dtype, name=name)
        return _narrowed(value, self._elements.shape)

    def gather(self, indices: Any, name: str = "gather") -> Tensor:
        dtype, shape = self._elements.dtype, self._elements.shape
        return self._op("Gather", indices, dtype=dtype, element_shape=shape, name=name)

    @_all_or_nothing
    def stack(self, name: str = "stack") -> Tensor:
        """All the elements, along a new first axis."""
        return self.gather(self._up_to(self.size(f"{name}/size"), name), name)

    def concat(self, name: str = "concat") -> Tensor:
        """All the elements, end to end along their first axis."""
        dtype, shape = self._elements.dtype, self._elements.shape
        rows = shapes.with_min_rank(shape, 1, "Each element") and shape and shape[1:]
        return self._op("Concat", dtype=dtype, element_shape_except0=rows, name=name)[0]

    @_all_or_nothing
    def write(self, index: Any, value: Any, name: str = "write") -> "TensorArrayHandle":
        value = self._tensor(value, name)
        return self._written("Write", index, value, shape=value.shape, name=name)

    @_all_or_nothing
    def scatter(self, indices: Any, value: Any, name: str = "scatter") -> "TensorArrayHandle":
        value = self._tensor(value, name)
        row = value.shape and value.shape[1:]
        return self._written("Scatter", indices, value, shape=row, name=name)

    @_all_or_nothing
    def unstack(self, value: Any, name: str = "unstack") -> "TensorArrayHandle":
        """Write row 0 of `value` to slot 0, row 1 to slot 1, and so on."""
        graph, value = self.handle._graph, self._tensor(value, name)
        count: Any = shapes.with_min_rank(value.shape, 1, "The value") and value._output.fact.dim(0)
        if count is None:
            with graph.scope(name):
                count = graph.op("Shape", value)[0]
        return self.scatter(self._up_to(count, name), value, name)

    @_all_or_nothing
    def split(self, value: Any, lengths: Any, name: str = "split") -> "TensorArrayHandle":
        """Cut `value` along its first axis, into pieces of these lengths."""
        graph, value = self.handle._graph, self._tensor(value, name)
        counts = as_output(graph._draft, lengths, "int64", f"{name}/lengths")
        sizes = set(counts.fact.as_ints() or (None,))
        if len(sizes) > 1 and self._elements.are_identical:
            message = "The lengths differ. Make the array with identical_element_shapes=False."
            raise ShapeError(message, self.handle.node)
        lengths = Tensor(graph, counts)
        if lengths.dtype == "int32":
            lengths = graph.cast(lengths, "int64", f"{name}/lengths")
        piece = value.shape and (sizes.pop() if len(sizes) == 1 else None, *value.shape[1:])
        return self._written("Split", value, lengths, shape=piece, name=name)

    def _op(self, verb: str, *inputs: Any, **attrs: Any) -> Any:
        op = f"TensorArray{verb}V3"
        return self.handle._graph.op(op, self.handle, *inputs, self.flow, **attrs)

    def _written(self, verb: str, *inputs: Any, shape: Shape, name: str) -> "TensorArrayHandle":
        elements = self._elements
        flow = self._op(verb, *inputs, T=elements.dtype, name=name)
        if elements.are_identical:
            what = f"The shapes written to {self.handle.node}, before and now,"
            try:
                elements.shape = shapes.merge(elements.shape, shape, what)
            except ShapeError as error:
                advice = "Make the array with identical_element_shapes=False to allow that."
                raise ShapeError(f"{error.message} {advice}", flow.node) from None
        return replace(self, flow=flow)

    def _tensor(self, value: Any, name: str) -> Tensor:
        graph = self.handle._graph
        return Tensor(graph, as_output(graph._draft, value, self._elements.dtype, f"{name}/value"))

    def _up_to(self, count: Any, name: str) -> Tensor:
        return self.handle._graph.op("Range", 0, count, 1, name=f"{name}/indices")


def _narrowed(tensor: Tensor, shape: Shape) -> Tensor:
    fact = Fact(shapes.merge(tensor.shape, shape), tensor.dtype)
    return Tensor(tensor._graph, replace(tensor._output, fact=fact))
