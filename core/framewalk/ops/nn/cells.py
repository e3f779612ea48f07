"""The fused LSTM and GRU cells, and their gradients."""

from collections.abc import Sequence

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.linalg.blocked import product
from framewalk.ops.maths.precision import widen
from framewalk.ops.maths.unary import sigmoid
from framewalk.ops.registry import Category, op

_LSTM_OUTPUTS = 7  # i, cs, f, o, ci, co and h


def _gate_order(op: str) -> tuple[int, ...]:
    """Where the input, candidate, forget and output gates lie among the weights' columns."""
    return (0, 2, 1, 3) if op.endswith("V2") else (0, 1, 2, 3)


def _state_dims(x: Shape, states: Sequence[Fact]) -> tuple[Dim, Dim, Dim]:
    """The batch, the size of the input and the size of the cell."""
    batch, inputs = shapes.with_rank(x, 2)
    shape: Shape = (batch, None)
    for state in states:
        shape = shapes.merge(shape, state.shape, "The shapes of the cell's states")
    batch, cells = shapes.with_rank(shape, 2)
    return batch, inputs, cells


def _check_layer(weights: Fact, bias: Fact, inputs: Dim, cells: Dim, gates: int) -> Shape:
    columns = shapes.product((gates, cells))
    (columns,) = shapes.merge(bias.shape, (columns,), "The bias's shape and the gates'") or (None,)
    needed = shapes.add_dims(inputs, cells), columns
    return shapes.merge(weights.shape, needed, "The shapes of the weights given and those needed")


def _lstm_dims(x: Shape, facts: Sequence[Fact]) -> tuple[Dim, Dim, Dim]:
    """`facts` starts at cs_prev. Any after the bias are shaped like it."""
    weights, *peepholes, bias = facts[2:7]
    batch, inputs, cells = _state_dims(x, [*facts[:2], *facts[7:]])
    if isinstance(columns := weights.dim(-1), int):
        cells = shapes.merge_dim(cells, columns // 4, "The cell's size and the weights' gates'")
    _check_layer(weights, bias, inputs, cells, 4)
    for peephole in peepholes:
        shapes.with_rank(peephole.shape, 1, "Each vector of peephole weights")
    return batch, inputs, cells


def _check_peepholes(peepholes: Sequence[Array], cells: int) -> None:
    if any(len(peephole) != cells for peephole in peepholes):
        raise OpError(f"Each vector of peephole weights must have the cell's size, {cells}.")


def _lstm_type(x: Fact, *others: Fact) -> list[Shape]:
    batch, _, cells = _lstm_dims(x.shape, others)
    return [(batch, cells)] * _LSTM_OUTPUTS


@op("LSTMBlockCell", Category.NN, rule=_lstm_type)
def lstm_cell(
    *inputs: Array, op: str, forget_bias: float, cell_clip: float, use_peephole: bool
) -> tuple[Array, ...]:
    x, cs_prev, h_prev, weights, wci, wcf, wco, bias = map(widen, inputs)
    check_cancelled()
    gates = np.split(product(np.concatenate([x, h_prev], 1), weights) + bias, 4, 1)
    i, ci, f, o = (gates[place] for place in _gate_order(op))
    if use_peephole:
        _check_peepholes((wci, wcf, wco), cs_prev.shape[1])
        i, f = i + cs_prev * wci, f + cs_prev * wcf
    i, ci, f = sigmoid(i), np.tanh(ci), sigmoid(f + forget_bias)
    cs = ci * i + cs_prev * f
    if cell_clip > 0:
        cs = cs.clip(-cell_clip, cell_clip)
    o, co = sigmoid(o + cs * wco if use_peephole else o), np.tanh(cs)
    return i, cs, f, o, ci, co, co * o


def _lstm_gradient_type(x: Fact, *others: Fact) -> list[Shape]:
    batch, _, cells = _lstm_dims(x.shape, others)
    return [(batch, cells), (batch, shapes.product((4, cells))), *[p.shape for p in others[3:6]]]


@op("LSTMBlockCellGrad", Category.NN, rule=_lstm_gradient_type)
def lstm_cell_gradient(*inputs: Array, op: str, use_peephole: bool) -> tuple[Array, ...]:
    _, cs_prev, _, _, wci, wcf, wco, _, i, cs, f, o, ci, co, to_cs, to_h = map(widen, inputs)
    to_o = o * (1 - o) * to_h * co
    to_cs = to_cs + (1 - co * co) * to_h * o
    if use_peephole:
        _check_peepholes((wci, wcf, wco), cs_prev.shape[1])
        to_cs += to_o * wco
    to_i, to_f = i * (1 - i) * to_cs * ci, f * (1 - f) * to_cs * cs_prev
    to_gates = to_i, (1 - ci * ci) * to_cs * i, to_f, to_o
    to_previous = to_cs * f
    to_peepholes = [np.zeros_like(peephole) for peephole in (wci, wcf, wco)]
    if use_peephole:
        to_previous += to_i * wci + to_f * wcf
        to_peepholes = [(to_i * cs_prev).sum(0), (to_f * cs_prev).sum(0), (to_o * cs).sum(0)]
    return to_previous, np.concatenate([to_gates[k] for k in _gate_order(op)], 1), *to_peepholes


def _sequence_dims(length: Fact, x: Fact, others: Sequence[Fact]) -> tuple[Dim, Dim, Dim]:
    """The steps, the batch and the size of the cell."""
    shapes.with_rank(length.shape, 0, "seq_len_max")
    steps, *step = shapes.with_rank(x.shape, 3)
    batch, _, cells = _lstm_dims(tuple(step), others[:7])
    for sequence in others[7:]:
        shapes.merge(sequence.shape, (steps, batch, cells), "The shapes of the cell's sequences")
    return steps, batch, cells


def _steps(length: Array, x: Array) -> range:
    if not 0 <= length <= len(x):
        raise OpError(f"seq_len_max is {length}, but must be from 0 to the input's {len(x)} steps.")
    return range(int(length))


def _block_type(length: Fact, x: Fact, *others: Fact) -> list[Shape]:
    return [_sequence_dims(length, x, others)] * _LSTM_OUTPUTS


@op("BlockLSTM BlockLSTMV2", Category.NN, rule=_block_type)
def block_lstm(
    length: Array,
    x: Array,
    cs: Array,
    h: Array,
    *parameters: Array,
    op: str,
    cell_clip: float,
    use_peephole: bool,
    forget_bias: float = 0,
) -> list[Array]:
    outputs = [np.zeros((len(x), *cs.shape), x.dtype) for _ in range(_LSTM_OUTPUTS)]
    for step in _steps(length, x):
        results = lstm_cell(
            *(x[step], cs, h, *parameters),
            op=op,
            forget_bias=forget_bias,
            cell_clip=cell_clip,
            use_peephole=use_peephole,
        )
        for output, result in zip(outputs, results, strict=True):
            output[step] = result
        cs, h = results[1], results[-1]
    return outputs


def _block_gradient_type(length: Fact, x: Fact, *others: Fact) -> list[Shape]:
    _, batch, cells = _sequence_dims(length, x, others)
    weights, *vectors = others[2:7]
    return [
        shapes.with_rank(x.shape, 3),
        *[(batch, cells)] * 2,
        shapes.with_rank(weights.shape, 2),
        *[shapes.with_rank(vector.shape, 1) for vector in vectors],
    ]


@op("BlockLSTMGrad BlockLSTMGradV2", Category.NN, rule=_block_gradient_type)
def block_lstm_gradient(length: Array, *inputs: Array, op: str, use_peephole: bool) -> list[Array]:
    x, cs_first, h_first, *parameters = map(widen, inputs[:8])
    *saved, h, from_cs, from_h = map(widen, inputs[8:])
    to_x, to_cs, to_h = (np.zeros_like(tensor) for tensor in (x, cs_first, h_first))
    to_parameters = [np.zeros_like(parameter) for parameter in parameters]
    for step in reversed(_steps(length, x)):
        check_cancelled()
        cs_prev, h_prev = (saved[1][step - 1], h[step - 1]) if step else (cs_first, h_first)
        to_cs, to_gates, *to_peepholes = lstm_cell_gradient(
            *(x[step], cs_prev, h_prev, *parameters),
            *[sequence[step] for sequence in saved],
            *(to_cs + from_cs[step], to_h + from_h[step]),
            op=op,
            use_peephole=use_peephole,
        )
        to_x[step], to_h = np.split(product(to_gates, parameters[0].T), [x.shape[2]], 1)
        to_weights = product(np.concatenate([x[step], h_prev], 1).T, to_gates)
        shares = to_weights, *to_peepholes, to_gates.sum(0)
        for total, share in zip(to_parameters, shares, strict=True):
            total += share
    return [to_x, to_cs, to_h, *to_parameters]


def _gru_dims(x: Fact, facts: Sequence[Fact]) -> tuple[Dim, Dim, Dim]:
    h_prev, w_ru, w_c, b_ru, b_c, *saved = facts
    batch, inputs, cells = _state_dims(x.shape, [h_prev, *saved])
    cells = shapes.merge_dim(cells, w_c.dim(-1), "The cell's size and the weights' columns")
    _check_layer(w_ru, b_ru, inputs, cells, 2)
    _check_layer(w_c, b_c, inputs, cells, 1)
    return batch, inputs, cells


def _gru_type(x: Fact, *others: Fact) -> list[Shape]:
    batch, _, cells = _gru_dims(x, others)
    return [(batch, cells)] * 4


@op("GRUBlockCell", Category.NN, rule=_gru_type)
def gru_cell(
    x: Array, h_prev: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array
) -> tuple[Array, ...]:
    reset, update = np.split(sigmoid(product(np.concatenate([x, h_prev], 1), w_ru) + b_ru), 2, 1)
    candidate = np.tanh(product(np.concatenate([x, h_prev * reset], 1), w_c) + b_c)
    return reset, update, candidate, update * (h_prev - candidate) + candidate


def _gru_gradient_type(x: Fact, *others: Fact) -> list[Shape]:
    batch, inputs, cells = _gru_dims(x, others)
    return [(batch, inputs), (batch, cells), (batch, cells), (batch, shapes.product((2, cells)))]


@op("GRUBlockCellGrad", Category.NN, rule=_gru_gradient_type)
def gru_cell_gradient(*inputs: Array) -> tuple[Array, ...]:
    x, h_prev, w_ru, w_c, _, _, reset, update, candidate, to_h = inputs
    to_candidate = to_h * (1 - update) * (1 - candidate * candidate)
    to_x, to_reset_h = np.split(product(to_candidate, w_c.T), [x.shape[1]], 1)
    to_reset = to_reset_h * h_prev * reset * (1 - reset)
    to_gates = np.concatenate([to_reset, to_h * (h_prev - candidate) * update * (1 - update)], 1)
    gates_to_x, gates_to_h = np.split(product(to_gates, w_ru.T), [x.shape[1]], 1)
    to_previous = gates_to_h + to_reset_h * reset + to_h * update
    return to_x + gates_to_x, to_previous, to_candidate, to_gates
