"""The fusions that Grappler writes only when oneDNN is on, as it is by default on x86 Linux."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, UnsupportedError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.linalg.products import batch_matmul, batch_matmul_type
from framewalk.ops.maths.precision import widen
from framewalk.ops.maths.unary import sigmoid
from framewalk.ops.nn import activations
from framewalk.ops.nn.normalisation import batch_norm, batch_norm_type
from framewalk.ops.registry import Category, op

_AFTER_PRODUCT = {"Mul": np.multiply, "Add": np.add}


@op("_MklSwish", Category.NN, rule=shapes.same_shape)
def swish(x: Array) -> Array:
    return widen(x) * sigmoid(widen(x))


@op("_MklFusedMish", Category.NN, rule=shapes.same_shape)
def mish(x: Array) -> Array:
    return widen(x) * np.tanh(activations.softplus(widen(x)))


def _scaled_product_type(
    x: Fact, y: Fact, others: list[Fact], *, adj_x: bool, adj_y: bool
) -> Shape:
    shape = batch_matmul_type(x, y, op="BatchMatMulV2", adj_x=adj_x, adj_y=adj_y)
    for other in others:
        shape = shapes.broadcast(shape, other.shape)
    return shape


@op(
    "_MklFusedBatchMatMulV2",
    Category.NN,
    rule=_scaled_product_type,
    ignores=("epsilon", "leakyrelu_alpha"),
)
def scaled_product(
    x: Array, y: Array, others: list[Array], *, adj_x: bool, adj_y: bool, fused_ops: tuple[str, ...]
) -> Array:
    if len(others) != len(fused_ops) or not set(fused_ops) <= set(_AFTER_PRODUCT):
        raise UnsupportedError(f"Framewalk cannot run the fusion {[*fused_ops]}.")
    result = batch_matmul(widen(x), widen(y), adj_x=adj_x, adj_y=adj_y)
    for step, other in zip(fused_ops, others, strict=True):
        result = _AFTER_PRODUCT[step](result, widen(other))
    return result


def _standardise(
    x: Array, scale: Array, offset: Array, axes: tuple[int, ...], channels: int, epsilon: float
) -> Array:
    if scale.size != x.shape[channels] or offset.size != scale.size:
        raise OpError(f"The scale and the offset must each have {x.shape[channels]} elements.")
    scale, offset = (
        widen(it).reshape(-1, *[1] * (x.ndim - 1 - channels)) for it in (scale, offset)
    )
    centred = widen(x) - widen(x).mean(axes, keepdims=True)
    return (
        centred / np.sqrt(np.square(centred).mean(axes, keepdims=True) + epsilon) * scale + offset
    )


def _norm_type(x: Fact, *_: Fact) -> Shape:
    return shapes.with_min_rank(x.shape, 2)


@op("_MklLayerNorm", Category.NN, rule=_norm_type)
def layer_norm(x: Array, scale: Array, offset: Array, *, epsilon: float) -> Array:
    return _standardise(x, scale, offset, (-1,), x.ndim - 1, epsilon)


@op("_MklFusedInstanceNorm", Category.NN, rule=_norm_type)
def instance_norm(
    x: Array,
    scale: Array,
    offset: Array,
    *,
    reduction_axes: tuple[int, ...],
    epsilon: float,
    fused_ops: tuple[str, ...],
    leakyrelu_alpha: float,
) -> Array:
    kept = [axis for axis in range(x.ndim) if axis not in reduction_axes]
    if kept not in ([0, 1], [0, x.ndim - 1]) or len(reduction_axes) != x.ndim - 2:
        raise OpError(f"It must reduce all but batch and channels, not axes {[*reduction_axes]}.")
    if fused_ops not in ((), ("Relu",), ("LeakyRelu",)):
        raise UnsupportedError(f"Framewalk cannot run the fusion {[*fused_ops]}.")
    y = _standardise(x, scale, offset, reduction_axes, kept[1], epsilon)
    if fused_ops == ("LeakyRelu",):
        return activations.leaky_relu(y, alpha=leakyrelu_alpha)
    return activations.relu(y) if fused_ops else y


def _activated_type(
    *facts: Fact, data_format: str, is_training: bool, exponential_avg_factor: float
) -> list[Shape]:
    return batch_norm_type(
        *facts[:5],
        op="FusedBatchNormV3",
        data_format=data_format,
        is_training=is_training,
        exponential_avg_factor=exponential_avg_factor,
    )


@op("_FusedBatchNormEx", Category.NN, rule=_activated_type)
def activated_batch_norm(
    *inputs: Array,
    activation_mode: str,
    num_side_inputs: int,
    epsilon: float,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
) -> list[Array]:
    if num_side_inputs or activation_mode not in ("Identity", "Relu"):
        raise UnsupportedError("Framewalk runs it with Relu or Identity, and with no side input.")
    y, *statistics = batch_norm(
        *inputs[:5],
        op="FusedBatchNormV3",
        epsilon=epsilon,
        data_format=data_format,
        is_training=is_training,
        exponential_avg_factor=exponential_avg_factor,
    )
    return [activations.relu(y) if activation_mode == "Relu" else y, *statistics]
