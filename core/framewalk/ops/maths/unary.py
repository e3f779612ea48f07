"""Elementwise functions of one tensor, and their gradients."""

from collections.abc import Callable

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.types import Shape
from framewalk.ops.facts import Fact
from framewalk.ops.maths.arithmetic import divide
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import merge, same_shape

_UFUNCS: dict[str, Callable[[Array], Array]] = {
    "Abs ComplexAbs": np.absolute,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Conj": np.conjugate,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Invert": np.invert,
    "IsFinite": np.isfinite,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "Log1p": np.log1p,
    "LogicalNot": np.logical_not,
    "Neg": np.negative,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
for _names, _ufunc in _UFUNCS.items():
    op(_names, Category.MATH, rule=same_shape)(_ufunc)


@op("Log Sign", Category.MATH, rule=same_shape)
def log_or_sign(x: Array, *, op: str) -> Array:
    """In bfloat16 itself, a subnormal would not count as zero."""
    return (np.log if op == "Log" else np.sign)(widen(x))


@op("Round Rint", Category.MATH, rule=same_shape)
def round_half_to_even(x: Array) -> Array:
    return x if x.dtype.kind == "i" else np.rint(x)


@op("Reciprocal Inv", Category.MATH, rule=same_shape)
def reciprocal(x: Array) -> Array:
    return divide(np.ones((), x.dtype), x)


@op("Rsqrt", Category.MATH, rule=same_shape)
def rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(widen(x))


@op("Sigmoid", Category.MATH, rule=same_shape)
def sigmoid(x: Array) -> Array:
    result = np.asarray(-widen(x))  # one buffer serves every step
    np.exp(result, out=result)
    result += 1
    return np.divide(1, result, out=result)


@op("PopulationCount", Category.MATH, rule=same_shape)
def population_count(x: Array) -> Array:
    return np.bitwise_count(x.view(f"u{x.itemsize}"))  # NumPy would count the bits of |x|


@op("Real", Category.MATH, rule=same_shape)
def real(x: Array) -> Array:
    return x.real


@op("Imag", Category.MATH, rule=same_shape)
def imag(x: Array) -> Array:
    return x.imag


@op("Angle", Category.MATH, rule=same_shape)
def angle(x: Array) -> Array:
    return np.arctan2(x.imag, x.real)


def gradient_type(y: Fact, dy: Fact) -> Shape:
    return merge(y.shape, dy.shape, "The shapes of the result and its gradient")


# Each keeps TensorFlow's dtype and order of products, which decide where it overflows.


@op("SigmoidGrad", Category.MATH, rule=gradient_type)
def sigmoid_grad(y: Array, dy: Array) -> Array:
    return dy * (y * (np.ones((), y.dtype) - y))


@op("TanhGrad", Category.MATH, rule=gradient_type)
def tanh_grad(y: Array, dy: Array) -> Array:
    return dy * (np.ones((), y.dtype) - y * y)


# These three have poles, where a gradient of zero must stay zero.


@op("SqrtGrad", Category.MATH, rule=gradient_type)
def sqrt_grad(y: Array, dy: Array) -> Array:
    return np.where(dy == 0, 0, dy * (np.array(0.5, y.dtype) / y.conj()))


@op("RsqrtGrad", Category.MATH, rule=gradient_type)
def rsqrt_grad(y: Array, dy: Array) -> Array:
    y = y.conj()
    return np.where(dy == 0, 0, np.array(-0.5, y.dtype) * (y * y) * (y * dy))


@op("ReciprocalGrad InvGrad", Category.MATH, rule=gradient_type)
def reciprocal_grad(y: Array, dy: Array) -> Array:
    y = y.conj()
    return np.where(dy == 0, 0, -dy * (y * y))
