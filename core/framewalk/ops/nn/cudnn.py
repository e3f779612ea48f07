"""cuDNN's recurrent layers, which TensorFlow itself runs only on a GPU.

The parameters are one vector: the matrices of each layer and direction in turn, and then their
biases. Each has a matrix and a bias per gate for the input, the same for the state, and lastly
any projection. An LSTM's gates are input, forget, cell and output; a GRU's reset, update and new.
"""

import math
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError, UnsupportedError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.maths.unary import sigmoid
from framewalk.ops.registry import Category, op, type_only

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}
_DIRECTIONS = {"unidirectional": 1, "bidirectional": 2}
_DROPOUT = ("dropout", "seed", "seed2")
_MOST_LAYERS = 4096


class _Stack(NamedTuple):
    """The sizes of a node's layers. A *pass* is one direction of one layer."""

    mode: str
    directions: int
    layers: int
    units: int
    inputs: int
    projected: int  # 0 for no projection

    def matrix_shapes(self) -> list[tuple[int, ...]]:
        gates, width = _GATES[self.mode], self.projected or self.units
        listed: list[tuple[int, ...]] = []
        for index in range(self.layers * self.directions):
            inputs = self.inputs if index < self.directions else width * self.directions
            listed += [(self.units, inputs)] * gates + [(self.units, width)] * gates
            listed += [(self.projected, self.units)] * bool(self.projected)
        return listed

    def part_shapes(self) -> list[tuple[int, ...]]:
        biases = 2 * _GATES[self.mode] * self.layers * self.directions
        return [*self.matrix_shapes(), *[(self.units,)] * biases]

    def cut(self, parameters: Array) -> list[Array]:
        parts = self.part_shapes()
        ends = np.cumsum([math.prod(shape) for shape in parts])
        if parameters.shape != (ends[-1],):
            raise OpError(
                f"{self.layers} {self.mode} layers of {self.units} units on {self.inputs} inputs "
                f"take a vector of {ends[-1]} parameters, not shape {list(parameters.shape)}."
            )
        return list(map(np.reshape, np.split(parameters, ends[:-1]), parts))


def _stack(
    sizes: tuple[Array | int, ...], mode: str, input_mode: str, direction: str, projected: int
) -> _Stack:
    layers, units, inputs = map(int, sizes)
    if input_mode == "skip_input" or (input_mode == "auto_select" and inputs == units):
        raise UnsupportedError("Framewalk cannot run cuDNN layers that skip their input's matrix.")
    if not 0 < layers <= _MOST_LAYERS or min(units, inputs) < 1 or projected < 0:
        raise OpError(
            f"It needs 1 to {_MOST_LAYERS} layers, and positive sizes, but has {layers} layers, "
            f"{units} units, {inputs} inputs and a projection to {projected}."
        )
    if projected and mode != "lstm":
        raise OpError(f"Only an LSTM can have a projection, but the mode is {mode}.")
    return _Stack(mode, _DIRECTIONS[direction], layers, units, inputs, projected)


def _advance(mode: str, given: Array, fed_back: Array, h: Array, c: Array) -> tuple[Array, Array]:
    """One step, from what the input and the state each add to the gates."""
    if mode == "gru":
        units = h.shape[1]
        reset, update = np.split(sigmoid(given[:, :-units] + fed_back[:, :-units]), 2, axis=1)
        new = np.tanh(given[:, -units:] + reset * fed_back[:, -units:])
        return new + update * (h - new), c
    gates = given + fed_back
    if mode != "lstm":
        return np.tanh(gates) if mode == "rnn_tanh" else np.maximum(gates, 0), c
    admit, keep, new, show = np.split(gates, 4, axis=1)
    c = sigmoid(keep) * c + sigmoid(admit) * np.tanh(new)
    return sigmoid(show) * np.tanh(c), c


def _run_pass(
    mode: str, x: Array, active: Array, h: Array, c: Array, matrices: list[Array], biases: Array
) -> tuple[Array, Array, Array]:
    """Beyond a sequence's end the state stands still, and the output is zero."""
    gates = _GATES[mode]
    check_tensor_size((*x.shape[:2], biases.shape[1]), x.itemsize)
    given = x @ np.concatenate(matrices[:gates]).T + biases[0]
    recurrent = np.concatenate(matrices[gates : 2 * gates]).T
    outputs = np.empty((len(x), *h.shape), x.dtype)
    for step, is_active in enumerate(active):
        check_cancelled()
        new_h, new_c = _advance(mode, given[step], h @ recurrent + biases[1], h, c)
        if len(matrices) > 2 * gates:
            new_h = new_h @ matrices[-1].T
        h, c = np.where(is_active, new_h, h), np.where(is_active, new_c, c)
        outputs[step] = np.where(is_active, new_h, 0)
    return outputs, h, c


def _run_stack(
    stack: _Stack, x: Array, lengths: Array, h: Array, c: Array, parameters: Array
) -> tuple[Array, Array, Array]:
    parts, count = stack.cut(parameters), len(stack.matrix_shapes())
    each, biases = count // len(h), np.reshape(parts[count:], (len(h), 2, -1))
    active = (np.arange(len(x))[:, None] < lengths)[..., None]
    h, c = h.copy(), c.copy()
    for layer in range(stack.layers):
        outputs = []
        for side, way in enumerate((1, -1)[: stack.directions]):
            i = layer * stack.directions + side
            matrices = parts[i * each : (i + 1) * each]
            output, h[i], c[i] = _run_pass(
                stack.mode, x[::way], active[::way], h[i], c[i], matrices, biases[i]
            )
            outputs.append(output[::way])
        x = np.concatenate(outputs, axis=2)
    return x, h, c


def _forward_type(
    x: Fact, h: Fact, c: Fact, *_: Fact, op: str, rnn_mode: str, direction: str
) -> list[Shape]:
    sequence = shapes.with_rank(x.shape, 3)[:2]
    state = shapes.with_rank(h.shape, 3, "The state")
    width = shapes.product((state[2], 2 if direction == "bidirectional" else 1))
    cell = None
    if rnn_mode == "lstm":  # only V3 can project h to a size other than the cell's
        cell = shapes.with_rank(c.shape, 3, "The cell's state") if op.endswith("V3") else state
    return [(*sequence, width), state, cell, *[None] * (1 if op == "CudnnRNN" else 2)]


@op("CudnnRNN CudnnRNNV2 CudnnRNNV3", Category.NN, rule=_forward_type, ignores=_DROPOUT)
def recur(
    x: Array,
    h: Array,
    c: Array,
    parameters: Array,
    lengths: Array | None = None,
    *,
    op: str,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    dropout: float,
    is_training: bool,
    num_proj: int = 0,
    time_major: bool = True,
) -> list[Array]:
    """What cuDNN reserves for the gradient is left empty."""
    x = x if time_major else x.swapaxes(0, 1)
    steps, batch, inputs = x.shape
    c = c if rnn_mode == "lstm" else h
    is_turned = not time_major and h.shape[:2] != (1, batch)  # one pass is the same either way
    h, c = (widen(state.swapaxes(0, 1) if is_turned else state) for state in (h, c))
    layers = len(h) // _DIRECTIONS[direction]
    stack = _stack((layers, c.shape[-1], inputs), rnn_mode, input_mode, direction, num_proj)
    leading = (layers * stack.directions, batch)
    needed = [(*leading, num_proj or stack.units), (*leading, stack.units)]
    if [h.shape, c.shape] != needed:
        raise ShapeError(f"With passes first, the states must be {needed}, not {h.shape, c.shape}.")
    if is_training and dropout and layers > 1:
        raise UnsupportedError("Framewalk cannot draw cuDNN's dropout. Export it for inference.")
    lengths = np.full(batch, steps) if lengths is None else lengths
    if lengths.shape != (batch,) or ((lengths < 0) | (lengths > steps)).any():
        raise OpError(f"It needs {batch} sequence lengths from 0 to {steps}, but has {lengths}.")
    y, h, c = _run_stack(stack, widen(x), lengths, h, c, widen(parameters))
    h, c = (state.swapaxes(0, 1) if is_turned else state for state in (h, c))
    results = [y if time_major else y.swapaxes(0, 1), h, c if rnn_mode == "lstm" else np.zeros(())]
    return [*results, *[np.zeros(0)] * (1 if op == "CudnnRNN" else 2)]


def _check_sizes(facts: tuple[Fact, ...]) -> None:
    for size in facts[:3]:
        shapes.with_rank(size.shape, 0, "Each of num_layers, num_units and input_size")


def _size_type(*facts: Fact) -> Shape:
    _check_sizes(facts)
    return (1,)


@op("CudnnRNNParamsSize", Category.NN, rule=_size_type, ignores=_DROPOUT)
def count_parameters(
    *sizes: Array, rnn_mode: str, input_mode: str, direction: str, num_proj: int
) -> Array:
    parts = _stack(sizes, rnn_mode, input_mode, direction, num_proj).part_shapes()
    return np.array([sum(map(math.prod, parts))])


def _packed_type(*facts: Fact) -> Shape:
    _check_sizes(facts)
    return (None,)


@op(
    "CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2",
    Category.NN,
    rule=_packed_type,
    ignores=_DROPOUT,
)
def pack_parameters(
    layers: Array,
    units: Array,
    inputs: Array,
    matrices: list[Array],
    biases: list[Array],
    *,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    num_proj: int = 0,
) -> Array:
    stack = _stack((layers, units, inputs), rnn_mode, input_mode, direction, num_proj)
    parts, needed = [*matrices, *biases], list(map(math.prod, stack.part_shapes()))
    if (given := [part.size for part in parts]) != needed:
        raise OpError(f"The weights and biases must have sizes {needed}, but have {given}.")
    return np.concatenate(parts, axis=None)


def _canonical_type(
    *facts: Fact, num_params: int = 0, num_params_weights: int = 0, num_params_biases: int = 0
) -> list[Shape]:
    _check_sizes(facts)
    weights: list[Shape] = [(None, None)] * (num_params or num_params_weights)
    return [*weights, *[(None,)] * (num_params or num_params_biases)]


@op(
    "CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2",
    Category.NN,
    rule=_canonical_type,
    ignores=_DROPOUT,
)
def unpack_parameters(
    *inputs: Array,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    num_proj: int = 0,
    num_params: int = 0,
    num_params_weights: int = 0,
    num_params_biases: int = 0,
) -> list[Array]:
    parts = _stack(inputs[:3], rnn_mode, input_mode, direction, num_proj).cut(inputs[3])
    counts = [sum(part.ndim == rank for part in parts) for rank in (2, 1)]
    if counts != [num_params or num_params_weights, num_params or num_params_biases]:
        raise OpError(f"It needs outputs for {counts[0]} weights and {counts[1]} biases.")
    return parts


def _backward_type(*inputs: Fact) -> list[Shape]:
    return [fact.shape for fact in inputs[:4]]


type_only(
    "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", Category.NN, rule=_backward_type
)
