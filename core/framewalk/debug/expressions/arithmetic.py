"""The operators and functions of an expression. They mean what a person means, whatever the dtype.

So integers do not wrap, narrow floats do not overflow, and text equals the bytes that spell it.
"""

import ast
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.limits import check_tensor_size

_REDUCTIONS = ("min", "max", "sum", "mean", "std", "any", "all", "argmin", "argmax")
_MAY_WRAP = (np.add, np.subtract, np.multiply, np.power, np.sum)
_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_BITWISE = {ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or, ast.BitXor: np.bitwise_xor}
_COMPARISONS = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


class TooSlow(Exception):
    """An expression needs more elements than its caller has time for."""


class Arithmetic:
    """The operators and functions, for tensors of at most `most` elements."""

    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self.operators: dict[type, Callable[..., Any]] = {
            **{kind: partial(self._compute, it) for kind, it in _ARITHMETIC.items()},
            **{kind: partial(self.combine, it) for kind, it in _BITWISE.items()},
            **{kind: partial(self._compare, it) for kind, it in _COMPARISONS.items()},
            ast.In: self._is_in,
            ast.NotIn: lambda x, items: np.logical_not(self._is_in(x, items)),
            ast.Not: lambda x: self.combine(np.logical_not, x),
            ast.Invert: lambda x: self.combine(np.invert, x),
        }
        self.functions: dict[str, Callable[..., Any]] = {
            **{name: self._unary(getattr(np, name)) for name in ("abs", "sqrt", "exp", "log")},
            **{name: self._unary(getattr(np, name)) for name in ("isnan", "isinf", "isfinite")},
            **{name: partial(self._reduce, name) for name in _REDUCTIONS},
            "len": lambda x: len(_as_bytes(x).item() if _is_one_string(x) else x),
            "shape": lambda x: np.shape(x),
            "size": lambda x: np.size(x),
            "norm": self._unary(lambda x: np.sqrt(np.sum(np.abs(x) ** 2.0))),
        }

    def index(self, x: Any, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        picks = [np.asarray(it) for it in parts if isinstance(it, np.ndarray | list)]
        if isinstance(x, np.ndarray) and picks:
            # One element of each list of indices shows how much each of them brings along.
            counts = [pick.shape for pick in picks if pick.dtype != bool]
            self._allow(*[pick.shape for pick in picks if pick.dtype == bool][:1])
            outline = np.broadcast_to(False, x.shape)
            firsts = [0 if _lists_indices(part) else part for part in parts]
            brought = np.shape(outline[tuple(firsts)]) if outline.size else ()
            self._allow((*np.broadcast_shapes(*counts), *brought))
        return x[key]

    def combine(self, function: np.ufunc, *operands: Any) -> Any:
        """Element by element, in the operands' own dtypes."""
        self._allow(*map(np.shape, operands))
        return function(*map(_numbers, operands))

    def _allow(self, *shapes: tuple[int, ...]) -> None:
        check_cancelled()
        shape = np.broadcast_shapes(*shapes)
        if shape not in shapes or len(shapes) == 1:
            check_tensor_size(shape, np.dtype(np.float32).itemsize)
        if math.prod(shape) > self._most:
            raise TooSlow

    def _unary(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        # One argument only, since a further one to NumPy's own would be an array to overwrite.
        return lambda x: self._compute(function, x)

    def _compute(self, function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        self._allow(*map(np.shape, operands))
        values = [_widened(operand) for operand in operands]
        if function is np.power and np.any(np.less(values[1], 0)):
            values[0] = values[0] * 1.0
        with suppress(FloatingPointError, OverflowError), np.errstate(over="raise", under="raise"):
            result = function(*values, **options)
            if function not in _MAY_WRAP or np.asarray(result).dtype.kind not in "iu":
                return result
            if np.all(np.abs(function(*map(_widest, values), **options)) < 2**63):
                return result
        return function(*map(_widest, values), **options)

    def _reduce(self, name: str, x: Any, axis: Any = None) -> Any:
        is_axis = axis is None or type(axis) in (int, tuple)
        if name in ("min", "max") and not is_axis:
            return self._compute(np.minimum if name == "min" else np.maximum, x, axis)
        if name in ("min", "max") and _dtype_of(x):
            return self._compute(getattr(np, name), x, axis=axis).astype(x.dtype)
        return self._compute(getattr(np, name), x, axis=axis)

    def _compare(self, function: np.ufunc, x: Any, y: Any) -> Any:
        if type(x) is type(y) is tuple and function in (np.equal, np.not_equal):  # shapes
            return (x == y) is (function is np.equal)
        self._allow(np.shape(x), np.shape(y))
        if _is_text(x) and _is_text(y):
            return np.asarray(function(_as_bytes(x), _as_bytes(y)), bool)[()]
        return function(_beside(x, y), _beside(y, x))

    def _is_in(self, x: Any, items: Any) -> Any:
        if _is_one_string(items) and _is_one_string(x):
            return _as_bytes(x).item() in _as_bytes(items).item()
        if not isinstance(items, list | tuple | set):
            return np.any(self._compare(np.equal, x, items))
        return np.any([self._compare(np.equal, x, item) for item in items], axis=0)


def _lists_indices(part: Any) -> bool:
    return isinstance(part, np.ndarray | list) and np.asarray(part).dtype != bool


def _is_text(x: Any) -> bool:
    array = np.asarray(x)
    return array.dtype.kind in "SU" or (
        array.dtype.hasobject and all(isinstance(it, bytes) for it in array.flat[:1])
    )


def _is_one_string(x: Any) -> bool:
    return isinstance(x, np.ndarray | str | bytes) and np.ndim(x) == 0 and _is_text(x)


def _as_bytes(x: Any) -> Array:
    encode = np.frompyfunc(lambda it: it.encode() if isinstance(it, str) else it, 1, 1)
    return x if isinstance(x, np.ndarray) else np.asarray(encode(np.array(x, object)), object)


def _dtype_of(x: Any) -> str | None:
    """None for what the user typed."""
    return dtypes.name_of(x.dtype) if isinstance(x, np.ndarray | np.generic) else None


def _numbers(x: Any) -> Any:
    if isinstance(x, int | float | complex):
        return x
    if (array := np.asarray(x)).dtype.kind in "OSU":
        raise TypeError("text and numbers cannot be mixed, and text can only be compared")
    return array


def _widened(x: Any) -> Any:
    """A typed number is left alone, so that it takes on the dtype of the tensor beside it."""
    name = _dtype_of(x := _numbers(x))
    if dtypes.is_float(name):
        return x if x.itemsize >= 4 else x.astype(np.float32)
    if name == "bool" or dtypes.is_integer(name):
        return x.astype(np.float64 if name == "uint64" and np.any(x >= 2**63) else np.int64)
    return int(x) if isinstance(x, bool) else x


def _widest(x: Any) -> Array:
    return np.asarray(x, np.complex128 if np.iscomplexobj(x) else np.float64)


def _beside(x: Any, other: Any) -> Any:
    """`x` for an exact comparison. A typed 0.1 means the element of `other` that shows as 0.1."""
    x = _numbers(x)
    if _dtype_of(x):
        return x if x.dtype.kind in "biu" else _widened(x)
    if not dtypes.is_float(_dtype_of(other)) or isinstance(x, complex):
        return x
    nearest = np.asarray(float(x)).astype(other.dtype)[()]
    return np.float64(nearest if float(str(nearest)) == x else x)
