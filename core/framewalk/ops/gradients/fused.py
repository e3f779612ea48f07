"""Gradients of the ops that do the work of several: fused layers and recurrent cells."""

from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UnsupportedError
from framewalk.ops.gradients.backward import Backward, shared, sizes
from framewalk.ops.gradients.linalg import left_factor, right_factor
from framewalk.ops.linalg.blocked import product
from framewalk.ops.nn.normalisation import other_axes, per_channel
from framewalk.ops.registry import gradient

_BY_RESULT = {"Relu", "Relu6", "Elu"}


def _finishing(layer: str) -> Callable[[Backward], tuple[Array, list[Array]]]:
    """Goes back through a bias, a sum and an activation, to the layer and to those arguments."""

    def rule(step: Backward) -> tuple[Array, list[Array]]:
        fused, layout = step.attrs["fused_ops"], step.attrs.get("data_format", "NHWC")
        dy, to_arguments = step.dy, []
        for name in reversed(fused):
            is_last = name == fused[-1]
            if name in _BY_RESULT and is_last:
                dy = step.run(f"{name}Grad", dy, step.y)
            elif name in ("Tanh", "Sigmoid") and is_last:
                dy = step.run(f"{name}Grad", step.y, dy)
            elif name == "LeakyRelu" and is_last and (alpha := step.attrs["leakyrelu_alpha"]) >= 0:
                dy = step.run("LeakyReluGrad", dy, step.y, alpha=alpha)
            elif fused[:2] == ("BiasAdd", name) == ("BiasAdd", "Prelu") and layout == "NHWC":
                x = step.run(layer, step.x, step[1]) + per_channel(step[2][0], dy, layout)
                to_arguments.append(np.where(x < 0, dy * x, 0))
                dy = np.where(x < 0, dy * step[2][1], dy)
            elif name in ("Add", "BiasAdd"):
                to_arguments.append(dy if name == "Add" else dy.sum(other_axes(dy, layout)))
            elif name != "NoOp":
                raise UnsupportedError(f"Framewalk has no rule for the fusion {[*fused]}.")
        if step.attrs.get("padding_list"):
            raise UnsupportedError("Framewalk has no rule for a fusion with a padding_list.")
        return dy, to_arguments[::-1]

    return rule


def _layer(names: str, layer: str, *derivatives: Callable[[Backward, Array], Array]) -> None:
    finishing = _finishing(layer)
    gradient(
        names,
        *[lambda s, it=it: it(s, s.once(finishing)[0]) for it in derivatives],
        *shared(finishing, 1),
    )


def _convolution(names: str, layer: str, version: str = "") -> None:
    _layer(
        names,
        layer,
        lambda s, dy: s.run(f"{layer}BackpropInput{version}", sizes(s.shape()), s[1], dy),
        lambda s, dy: s.run(f"{layer}BackpropFilter{version}", s.x, sizes(s.shape(1)), dy),
    )


_layer("_FusedMatMul", "MatMul", left_factor, right_factor)
_convolution("_FusedConv2D", "Conv2D")
_convolution("_FusedDepthwiseConv2dNative FusedDepthwiseConv2dNative", "DepthwiseConv2dNative")


def _everything(step: Backward, *results: int) -> list[Array]:
    """A cell's inputs and outputs, and then the gradients of the outputs that are its results."""
    ports = range(len(step.dys))
    if any(step.dys[port] is not None for port in ports if port not in results):
        raise UnsupportedError("Framewalk has a rule for the cell's state, but not for its gates.")
    given = [step[argument] for argument in range(len(step))]
    return [*given, *map(step.output, ports), *map(step.filled, results)]


def _check_unclipped(step: Backward) -> None:
    """TensorFlow's gradient kernels take no notice of the clip."""
    if 0 < step.attrs["cell_clip"] <= abs(step.output(1)).max(initial=0):
        raise UnsupportedError("Framewalk has no rule for a cell whose state has been clipped.")


def _lstm_cell(step: Backward) -> list[Array]:
    _check_unclipped(step)
    *known, _, to_cs, to_h = _everything(step, 1, 6)
    to_state, to_gates, *to_peepholes = step.run("LSTMBlockCellGrad", *known, to_cs, to_h)
    to_x, to_previous = np.split(product(to_gates, step[3].T), [step.x.shape[1]], 1)
    to_weights = product(np.concatenate([step.x, step[2]], 1).T, to_gates)
    return [to_x, to_state, to_previous, to_weights, *to_peepholes, to_gates.sum(0)]


def _lstm(step: Backward) -> Any:
    _check_unclipped(step)
    return step.run(step.node.op.replace("LSTM", "LSTMGrad"), *_everything(step, 1, 6))


def _gru_cell(step: Backward) -> list[Array]:
    *known, _, to_h = _everything(step, 3)
    to_x, to_previous, to_candidate, to_gates = step.run("GRUBlockCellGrad", *known, to_h)
    gates_read = np.concatenate([step.x, step[1]], 1)
    candidate_read = np.concatenate([step.x, step[1] * step.output(0)], 1)
    to_weights = product(gates_read.T, to_gates), product(candidate_read.T, to_candidate)
    return [to_x, to_previous, *to_weights, to_gates.sum(0), to_candidate.sum(0)]


gradient("LSTMBlockCell", *shared(_lstm_cell, *range(8)))
gradient("BlockLSTM BlockLSTMV2", *shared(_lstm, None, *range(8)))
gradient("GRUBlockCell", *shared(_gru_cell, *range(6)))
