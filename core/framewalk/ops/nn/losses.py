"""Softmax, and the losses that training graphs end in."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op


def _softmax_type(logits: Fact) -> Shape:
    return shapes.with_min_rank(logits.shape, 1, "The tensor of logits")


def _shifted(logits: Array) -> Array:
    """The logits less their maximum, so that no exponential overflows."""
    logits = widen(logits)
    return logits - logits.max(-1, keepdims=True, initial=-np.inf)


@op("Softmax", Category.NN, rule=_softmax_type)
def softmax(logits: Array) -> Array:
    result = _shifted(logits)
    np.exp(result, out=result)
    result /= result.sum(-1, keepdims=True)
    return result


@op("LogSoftmax", Category.NN, rule=_softmax_type)
def log_softmax(logits: Array) -> Array:
    result = _shifted(logits)
    result -= np.log(np.exp(result).sum(-1, keepdims=True))
    return result


def _cross_entropy_type(logits: Fact, labels: Fact) -> list[Shape]:
    shape = shapes.broadcast(logits.shape, labels.shape)
    dims = shapes.with_rank(shape, 2, "The broadcast of the logits and the labels")
    return [dims[:1], dims]


@op("SoftmaxCrossEntropyWithLogits", Category.NN, rule=_cross_entropy_type)
def cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    logits, labels = np.broadcast_arrays(logits, widen(labels))
    return (labels * -log_softmax(logits)).sum(-1), softmax(logits) - labels


def _sparse_cross_entropy_type(logits: Fact, labels: Fact) -> list[Shape]:
    rows, classes = shapes.with_rank(logits.shape, 2, "The tensor of logits")
    (count,) = shapes.with_rank(labels.shape, 1, "The tensor of labels")
    if classes == 0:
        raise ShapeError("The logits must have at least one class.")
    rows = shapes.merge_dim(rows, count, "The batch sizes of the logits and the labels")
    return [(rows,), (rows, classes)]


@op("SparseSoftmaxCrossEntropyWithLogits", Category.NN, rule=_sparse_cross_entropy_type)
def sparse_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    classes = logits.shape[1]
    outside = labels[(labels < 0) | (labels >= classes)]
    if outside.size:
        raise OpError(f"Label {outside[0]} is outside the {classes} classes, which count from 0.")
    chosen = np.arange(len(labels)), labels
    gradient = softmax(logits)
    gradient[chosen] -= 1
    return -log_softmax(logits)[chosen], gradient


@op("L2Loss", Category.NN, rule=shapes.scalar_shape)
def l2_loss(x: Array) -> Array:
    return np.square(widen(x)).sum() / 2
