"""Type rules for cuDNN's recurrent layers, which TensorFlow itself runs only on a GPU."""

from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, type_only


def _forward_type(
    x: Fact,
    h: Fact,
    c: Fact,
    *_: Fact,
    op: str,
    rnn_mode: str,
    direction: str,
) -> list[Shape]:
    sequence = shapes.with_rank(x.shape, 3)[:2]
    state = shapes.with_rank(h.shape, 3, "The state")
    width = shapes.product((state[2], 2 if direction == "bidirectional" else 1))
    cell = None
    if rnn_mode == "lstm":  # only V3 can project h to a size other than the cell's
        cell = shapes.with_rank(c.shape, 3, "The cell's state") if op.endswith("V3") else state
    return [(*sequence, width), state, cell, *[None] * (1 if op == "CudnnRNN" else 2)]


def _backward_type(*inputs: Fact) -> list[Shape]:
    return [fact.shape for fact in inputs[:4]]


def _canonical_type(
    *_: Fact, num_params: int = 0, num_params_weights: int = 0, num_params_biases: int = 0
) -> list[Shape]:
    weights: list[Shape] = [(None, None)] * (num_params or num_params_weights)
    return [*weights, *[(None,)] * (num_params or num_params_biases)]


type_only("CudnnRNN CudnnRNNV2 CudnnRNNV3", Category.NN, rule=_forward_type)
type_only(
    "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", Category.NN, rule=_backward_type
)
type_only("CudnnRNNParamsSize", Category.NN, rule=lambda *_: (1,))
type_only(
    "CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2", Category.NN, rule=lambda *_: (None,)
)
type_only(
    "CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2", Category.NN, rule=_canonical_type
)
