"""Ops that Keras 3, cuDNN and eight-bit exports need, against values known to be right."""

import numpy as np
import pytest

from framewalk.errors import FramewalkError, LimitError, UnsupportedError
from tests.ops.harness import OpGraph, add_node, model_of, run_op
from tests.ops.tables import TableGraph

EIGHT_BITS = {"T1": "quint8", "T2": "quint8"}


def lists(results):
    return [result.tolist() for result in results]


def test_a_dynamic_slice_is_moved_until_it_fits():
    assert run_op("XlaDynamicUpdateSlice", [1, 2, 3, 4], [8, 9], [3]).tolist() == [1, 2, 8, 9]
    assert run_op("XlaDynamicSlice", [1, 2, 3, 4], [-1], [2]).tolist() == [1, 2]


def test_empty_ragged_rows_are_filled():
    filled = run_op("RaggedFillEmptyRows", np.int64([2, 0]), [5, 6], np.int64(3), -1)
    assert lists(filled) == [[0, 1, 2], [6, -1, 5], [False, True, False], [2, 0]]


@pytest.mark.parametrize(("index", "port"), [(0, 0), (1, 1), (5, 2), (-1, 2)])
def test_a_lowered_case_sends_its_value_one_way(index, port):
    graph_def = OpGraph("_SwitchN", [4.0, index], {"num_outs": 3}).graph_def()
    add_node(graph_def, "merge", "Merge", "op:0", "op:1", "op:2", T="float32", N=3)
    assert lists(model_of(graph_def).run(["merge:0", "merge:1"])) == [4, port]


def test_an_anonymous_table_does_not_outlive_its_run():
    table = TableGraph("AnonymousMutableHashTable", "int32", "int32")
    insert, size = table.add("LookupTableInsertV2", [1], [2]), table.add("LookupTableSizeV2")
    add_node(table.graph_def, "then", "LookupTableSizeV2", "table", f"^{insert}")
    model = model_of(table.graph_def)
    assert [model.run([name])[0] for name in ("then", size)] == [1, 0]


def test_scripts():
    latin, greek, han, invalid = run_op("UnicodeScript", [*map(ord, "aλ字"), -1])
    assert (latin, greek, han, invalid) == (25, 14, 17, -1)


def test_a_glimpse_overhangs_into_zeros():
    image = np.arange(1, 5, dtype=np.float32).reshape(1, 2, 2, 1)
    plain = {"centered": False, "normalized": False, "uniform_noise": False, "noise": "zero"}
    glimpse = run_op("ExtractGlimpseV2", image, [2, 2], [[1.0, -1.0]], **plain)
    assert glimpse.ravel().tolist() == [0, 3, 0, 0]


def test_stateless_samplers():
    gamma = run_op("StatelessRandomGammaV2", [3], [1, 2], [0.5, 1.0, 7.0])
    np.testing.assert_allclose(gamma, [0.06695361, 1.719309, 9.622605], 1e-6)
    poisson = run_op("StatelessRandomPoisson", [2, 2], [1, 2], [3.0, 50.0], dtype="int32")
    assert poisson.tolist() == [[5, 60], [5, 58]]
    binomial = run_op("StatelessRandomBinomial", [2, 2], [1, 2], [9.0, 200.0], 0.7)
    assert binomial.tolist() == [[5, 130], [5, 123]]
    drawn = run_op("StatelessMultinomial", [[0.0, 1.0, 0.5]], 6, [1, 2])
    assert drawn.tolist() == [[2, 2, 0, 2, 1, 1]]


def test_samplers_refuse_what_would_never_end():
    with pytest.raises(FramewalkError, match="rate must be at most"):
        run_op("StatelessRandomPoisson", [1], [1, 2], np.nan, dtype="float32")
    with pytest.raises(FramewalkError, match="count must be at most"):
        run_op("StatelessRandomBinomial", [1], [1, 2], np.nan, 0.5)
    with pytest.raises(LimitError):
        run_op("StatelessRandomGammaV2", [2**20, 2**20], [1, 2], 2.0)


def test_an_eight_bit_product_and_the_way_back():
    a, b = np.uint8([[0, 255], [128, 7]]), np.uint8([[10], [200]])
    wide = run_op("QuantizedMatMul", a, b, -1.0, 1.0, 0.0, 2.0, **EIGHT_BITS)
    assert wide[0].tolist() == [[24120], [-24200]]
    narrow = run_op("QuantizeDownAndShrinkRange", *wide, Tinput="qint32", out_type="quint8")
    assert narrow[0].tolist() == [[255], [0]]
    np.testing.assert_allclose(narrow[1:], [-1.488628, 1.483768], 1e-6)


def test_a_capped_relu_clips_levels():
    types = {"Tinput": "quint8", "out_type": "quint8"}
    capped = run_op("QuantizedReluX", np.uint8([0, 60, 250]), 100.0, -55.0, 200.0, **types)
    assert lists(capped) == [[55, 60, 155], -55, 200]


def test_signed_filters_are_refused():
    x, ends = np.ones((1, 1, 1, 1), np.uint8), (0.0, 1.0, -1.0, 1.0)
    attrs = {"Tinput": "quint8", "Tfilter": "qint8", "strides": [1] * 4, "padding": "SAME"}
    with pytest.raises(UnsupportedError, match=r"not on \(quint8, qint8"):
        run_op("QuantizedConv2D", x, np.int8(x), *ends, **attrs)


def summing_rnn(op, x, h, *lengths, **attrs):
    """Each pass gives relu(input + state + 1)."""
    passes = 2 if attrs.get("direction") else 1
    parameters = np.float32([1, 1] * passes + [0.5, 0.5] * passes)
    return run_op(op, x, np.float32(h), 0.0, parameters, *lengths, rnn_mode="rnn_relu", **attrs)


@pytest.mark.parametrize("op", ["CudnnRNN", "CudnnRNNV2"])
def test_a_cudnn_layer_carries_its_state(op):
    y, h, *_ = summing_rnn(op, [[[1.0]], [[2.0]], [[-9.0]]], [[[10]]])
    assert (y.ravel().tolist(), h.item()) == ([12, 15, 7], 7)


def test_the_backward_pass_starts_at_the_end_of_each_sequence():
    x = [[[1.0]], [[2.0]], [[50.0]]]
    y, h, *_ = summing_rnn("CudnnRNNV3", x, [[[0]], [[0]]], [2], direction="bidirectional")
    assert lists([y[:, 0], h.ravel()]) == [[[2, 5], [5, 3], [0, 0]], [5, 5]]


@pytest.mark.parametrize("shape", [(1, 2, 1), (2, 1, 1)])
def test_the_state_of_one_batch_major_pass_may_lie_either_way(shape):
    h = np.reshape([10, 20], shape)
    _, h, *_ = summing_rnn("CudnnRNNV3", [[[1.0]], [[2.0]]], h, [1, 1], time_major=False)
    assert (h.shape, h.ravel().tolist()) == (shape, [12, 23])


def test_cudnn_parameters_are_counted_cut_and_joined():
    sizes, attrs = (2, 3, 5), {"rnn_mode": "gru"}
    count = run_op("CudnnRNNParamsSize", *sizes, T="float32", S="int32", **attrs).item()
    assert count == 3 * 3 * (5 + 3 + 3 + 3) + 12 * 3
    packed = np.arange(count, dtype=np.float32)
    parts = run_op("CudnnRNNParamsToCanonical", *sizes, packed, num_params=12, **attrs)
    assert [part.shape for part in parts] == [(3, 5)] * 3 + [(3, 3)] * 9 + [(3,)] * 12
    joined = run_op("CudnnRNNCanonicalToParams", *sizes, parts[:12], parts[12:], **attrs)
    np.testing.assert_array_equal(joined, packed)


@pytest.mark.parametrize(
    ("h", "lengths", "attrs", "message"),
    [
        ([[[0]]], [2], {}, "sequence lengths from 0 to 1"),
        ([[[0, 0]]], [1], {}, "a vector of 10 parameters"),
        ([[[0], [0]]], [1], {}, "the states must be"),
        ([[[0]]], [1], {"input_mode": "skip_input"}, "skip"),
        ([[[0]], [[0]]], [1], {"dropout": 0.5}, "dropout"),
    ],
)
def test_a_cudnn_layer_refuses(h, lengths, attrs, message):
    with pytest.raises(FramewalkError, match=message):
        summing_rnn("CudnnRNNV3", [[[1.0]]], h, lengths, **attrs)
