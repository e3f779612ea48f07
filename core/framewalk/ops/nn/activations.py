"""Activation functions and their gradients."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.maths.unary import sigmoid
from framewalk.ops.registry import Category, op

_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768  # the scale times alpha


@op("Relu", Category.NN, rule=shapes.same_shape)
def relu(x: Array) -> Array:
    # NumPy's clip has a fast loop for scalar bounds, which its maximum lacks.
    return widen(x).clip(0, None if x.dtype.kind in "iu" else np.inf)


@op("Relu6", Category.NN, rule=shapes.same_shape)
def relu6(x: Array) -> Array:
    return widen(x).clip(0, 6)


@op("LeakyRelu", Category.NN, rule=shapes.same_shape)
def leaky_relu(x: Array, *, alpha: float) -> Array:
    scaled = x * x.dtype.type(alpha)
    return np.maximum(x, scaled) if 0 < alpha <= 1 else np.where(x > 0, x, scaled)


@op("Prelu", Category.NN, rule=shapes.broadcast_shape)
def prelu(x: Array, alpha: Array) -> Array:
    """TensorFlow.js's own."""
    return np.where(x < 0, x * alpha, x)


@op("Elu", Category.NN, rule=shapes.same_shape)
def elu(x: Array) -> Array:
    x = widen(x)
    return np.where(x < 0, np.expm1(x), x)


@op("Selu", Category.NN, rule=shapes.same_shape)
def selu(x: Array) -> Array:
    x = widen(x)
    return np.where(x < 0, _SELU_FLOOR * np.expm1(x), _SELU_SCALE * x)


@op("Softplus", Category.NN, rule=shapes.same_shape)
def softplus(x: Array) -> Array:
    x = widen(x)
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@op("Softsign", Category.NN, rule=shapes.same_shape)
def softsign(x: Array) -> Array:
    x = widen(x)
    return x / (1 + np.abs(x))


def _gradient_type(gradient: Fact, x: Fact) -> Shape:
    return shapes.merge(gradient.shape, x.shape, "The shapes of the gradient and the features")


@op("ReluGrad", Category.NN, rule=_gradient_type)
def relu_gradient(gradient: Array, x: Array) -> Array:
    return gradient * (x > 0)


@op("Relu6Grad", Category.NN, rule=_gradient_type)
def relu6_gradient(gradient: Array, x: Array) -> Array:
    return gradient * ((x > 0) & (x < 6))


@op("LeakyReluGrad", Category.NN, rule=_gradient_type)
def leaky_relu_gradient(gradient: Array, x: Array, *, alpha: float) -> Array:
    return np.where(x > 0, gradient, gradient * gradient.dtype.type(alpha))


@op("EluGrad", Category.NN, rule=_gradient_type)
def elu_gradient(gradient: Array, y: Array) -> Array:
    return np.where(y < 0, (widen(y) + 1) * widen(gradient), widen(gradient))


@op("SeluGrad", Category.NN, rule=_gradient_type)
def selu_gradient(gradient: Array, y: Array) -> Array:
    return widen(gradient) * np.where(y >= 0, _SELU_SCALE, widen(y) + _SELU_FLOOR)


@op("SoftplusGrad", Category.NN, rule=_gradient_type)
def softplus_gradient(gradient: Array, x: Array) -> Array:
    return widen(gradient) * sigmoid(x)


@op("SoftsignGrad", Category.NN, rule=_gradient_type)
def softsign_gradient(gradient: Array, x: Array) -> Array:
    return widen(gradient) / np.square(1 + np.abs(widen(x)))
