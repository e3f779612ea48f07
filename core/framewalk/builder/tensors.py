"""What the builder hands out: tensors, with Python's operators, and nodes without outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from framewalk import dtypes
from framewalk.builder.draft import DraftOutput
from framewalk.errors import UsageError
from framewalk.graph.types import Shape, TensorType

if TYPE_CHECKING:
    from framewalk.builder.graph_builder import GraphBuilder

_Operator = Callable[["Operand", Any], "Tensor"]


@dataclass(frozen=True, eq=False)
class Operation:
    """A node that has no outputs. It can be a target or a control dependency."""

    _graph: "GraphBuilder"
    name: str

    def __repr__(self) -> str:
        return f"<Operation {self.name}>"


def _operator(op: str, by_dtype: Mapping[str, str] | None = None) -> tuple[_Operator, _Operator]:
    """The methods for `x ? y` and for `y ? x`."""

    def apply(x: "Operand", *operands: Any) -> "Tensor":
        if op == "RealDiv" and dtypes.is_integer(x.dtype):
            raise UsageError(f"/ needs floats, but it is {x.dtype}. Cast it, or use //.", x.node)
        return x._graph.op((by_dtype or {}).get(x.dtype, op), *operands)

    return lambda x, y: apply(x, x, y), lambda x, y: apply(x, y, x)


class Operand:
    """A tensor, or a variable that is read where it is used. `==` is identity, as for any key."""

    __array_ufunc__ = None  # so that `array + tensor` comes here

    def __init__(self, graph: "GraphBuilder", node: str, dtype: str, shape: Shape) -> None:
        self._graph = graph
        self.node = node
        self.dtype = dtype
        self.shape = shape

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.node} {TensorType(self.dtype, self.shape)}>"

    def _read(self) -> "Tensor":
        raise NotImplementedError

    def named(self, name: str) -> "Tensor":
        """The same value, from an Identity of this name."""
        return self._graph.op("Identity", self, name=name)

    __add__, __radd__ = _operator("AddV2", {"string": "Add"})
    __sub__, __rsub__ = _operator("Sub")
    __mul__, __rmul__ = _operator("Mul")
    __truediv__, __rtruediv__ = _operator("RealDiv")
    __floordiv__, __rfloordiv__ = _operator("FloorDiv")
    __mod__, __rmod__ = _operator("FloorMod")
    __pow__, __rpow__ = _operator("Pow")
    __and__, __rand__ = _operator("BitwiseAnd", {"bool": "LogicalAnd"})
    __or__, __ror__ = _operator("BitwiseOr", {"bool": "LogicalOr"})
    __xor__, __rxor__ = _operator("BitwiseXor", {"bool": "NotEqual"})
    __lshift__, __rlshift__ = _operator("LeftShift")
    __rshift__, __rrshift__ = _operator("RightShift")
    __lt__ = _operator("Less")[0]
    __le__ = _operator("LessEqual")[0]
    __gt__ = _operator("Greater")[0]
    __ge__ = _operator("GreaterEqual")[0]

    def __matmul__(self, other: Any) -> "Tensor":
        return self._product(self, other)

    def __rmatmul__(self, other: Any) -> "Tensor":
        return self._product(other, self)

    def _product(self, *factors: Any) -> "Tensor":
        found = [getattr(factor, "shape", ()) for factor in factors]
        are_matrices = all(shape is not None and len(shape) <= 2 for shape in found)
        return self._graph.op("MatMul" if are_matrices else "BatchMatMulV2", *factors)

    def __neg__(self) -> "Tensor":
        return self._graph.op("Neg", self)

    def __abs__(self) -> "Tensor":
        return self._graph.op("Abs", self)

    def __invert__(self) -> "Tensor":
        return self._graph.op("LogicalNot" if self.dtype == "bool" else "Invert", self)

    def __getitem__(self, key: Any) -> "Tensor":
        """NumPy's basic indexing. An index or a slice's bound may be a scalar tensor."""
        parts = key if isinstance(key, tuple) else (key,)
        bounds = [_bounds(part) for part in parts]
        masks = {
            mask: sum(1 << axis for axis, part in enumerate(parts) if applies(part))
            for mask, applies in _MASKS.items()
        }
        vectors = [[bound[column] for bound in bounds] for column in range(3)]
        stated: dict[str, Any] = {mask: bits for mask, bits in masks.items() if bits}
        return self._graph.op("StridedSlice", self, *vectors, **stated)

    def __bool__(self) -> NoReturn:
        message = "It has no value until it runs. Use cond for `if`, and & | ~ for and, or, not."
        raise UsageError(message, self.node)

    def __iter__(self) -> NoReturn:
        raise UsageError("It cannot be iterated over. Use while_loop, or an Unpack op.", self.node)


class Tensor(Operand):
    """One output of a node."""

    def __init__(self, graph: "GraphBuilder", output: DraftOutput) -> None:
        super().__init__(graph, output.ref.node, output.fact.dtype or "", output.fact.shape)
        self._output = output
        self.name = str(output.ref)

    def _read(self) -> "Tensor":
        return self


def _is_index(part: Any) -> bool:
    return not (part is None or part is Ellipsis or isinstance(part, slice))


_MASKS: dict[str, Callable[[Any], bool]] = {
    "begin_mask": lambda part: isinstance(part, slice) and part.start is None,
    "end_mask": lambda part: isinstance(part, slice) and part.stop is None,
    "ellipsis_mask": lambda part: part is Ellipsis,
    "new_axis_mask": lambda part: part is None,
    "shrink_axis_mask": _is_index,
}


def _bounds(part: Any) -> list[Any]:
    """The begin, end and stride that StridedSlice takes for one part of a key."""
    given = [part.start, part.stop, part.step] if isinstance(part, slice) else [part]
    for bound in filter(_is_index, given):
        is_tensor = isinstance(bound, Operand) and dtypes.is_integer(bound.dtype)
        is_number = hasattr(bound, "__index__") and not isinstance(bound, bool)
        if not (is_tensor or is_number) or getattr(bound, "shape", None):
            raise UsageError(f"{bound!r} is not an index. Give one integer, or use a GatherV2 op.")
    if isinstance(part, slice):
        return [usual if b is None else b for b, usual in zip(given, (0, 0, 1), strict=True)]
    return [part, part + 1, 1] if _is_index(part) else [0, 0, 1]
