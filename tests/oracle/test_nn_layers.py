"""Activations, normalisation, losses, ranking, recurrent cells and CTC against TensorFlow."""

import numpy as np
import pytest

from tests.ops.harness import run_op
from tests.oracle.harness import assert_same, check_op, check_op_fails, draw, seeded

FLOATS = ("float32", "float64", "float16", "bfloat16")
ACTIVATIONS = ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign")


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ACTIVATIONS)
def test_activations(op, dtype):
    rng = seeded(op, dtype)
    for shape in (), (0, 2), (4, 16):
        x = draw(rng, shape, dtype, -8, 8, edges=True)
        check_op(op, x)
        check_op(f"{op}Grad", draw(rng, shape, dtype, edges=True), x)
    check_op_fails(f"{op}Grad", draw(rng, (2, 3), dtype), draw(rng, (2,), dtype))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("op", ["Relu", "Relu6"])
def test_integer_activations(op, dtype):
    x = draw(seeded(op, dtype), (40,), dtype, -8, 8, edges=True)
    check_op(op, x)
    check_op(f"{op}Grad", x[::-1], x)


@pytest.mark.parametrize("alpha", [-1.5, 0.0, 1.0, 3.0])
def test_leaky_slopes(alpha):
    check_op("LeakyRelu", draw(seeded(alpha), (64,), edges=True), alpha=alpha)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "L2Loss"])
def test_softmax_and_l2(op, dtype):
    rng = seeded(op, dtype)
    for shape in (5,), (2, 3, 4), (0, 3), (3, 0):
        check_op(op, draw(rng, shape, dtype))
    check_op(op, draw(rng, (30, 3), dtype, edges=True))


@pytest.mark.parametrize("dtype", FLOATS)
def test_cross_entropies(dtype):
    rng = seeded("entropy", dtype)
    logits = draw(rng, (4, 5), dtype)
    for shape in (4, 5), (1, 5), (4, 1), (5,):
        check_op("SoftmaxCrossEntropyWithLogits", logits, draw(rng, shape, dtype, 0, 1))
    check_op("SoftmaxCrossEntropyWithLogits", logits[:0], logits[:0])
    check_op_fails("SoftmaxCrossEntropyWithLogits", logits[0], logits[0])
    check_op("SparseSoftmaxCrossEntropyWithLogits", logits, [0, 4, 2, 2])
    check_op("SparseSoftmaxCrossEntropyWithLogits", logits[:0], np.zeros(0, np.int64))
    for labels in [0, 5, 2, 2], [0, -1, 2, 2], [0, 1]:
        check_op_fails("SparseSoftmaxCrossEntropyWithLogits", logits, labels)


@pytest.mark.parametrize("dtype", [*FLOATS, "int32", "complex64"])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4), (2, 3, 1, 2), (1, 2, 3, 2, 2), (0, 3)])
def test_biases(shape, dtype):
    rng = seeded(shape, dtype)
    x = draw(rng, shape, dtype)
    check_op("BiasAddV1", x, draw(rng, shape[-1:], dtype))
    for data_format, axis in [("NHWC", -1), ("NCHW", 1)][: len(shape) - 1]:
        check_op("BiasAdd", x, draw(rng, (shape[axis],), dtype), data_format=data_format)
        check_op("BiasAddGrad", x, data_format=data_format)
    check_op_fails("BiasAdd", x, draw(rng, (1,), dtype))


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize(
    ("version", "dtype", "data_format"),
    [
        ("", "float32", "NHWC"),
        ("", "float32", "NCHW"),
        ("V2", "float16", "NHWC"),
        ("V3", "bfloat16", "NCHW"),
        ("V3", "float32", "NDHWC"),
        ("V3", "float32", "NCDHW"),
    ],
)
def test_batch_normalisation(version, dtype, data_format, is_training):
    rng = seeded(version, dtype, data_format)
    shape = (2, 3, 4, 2, 5)[: len(data_format)]
    x = draw(rng, shape, dtype)
    scale, *others = (draw(rng, (shape[data_format.index("C")],), low=0.5) for _ in range(4))
    attrs = {"data_format": data_format, "is_training": is_training, "epsilon": 0.01}
    forward = f"FusedBatchNorm{version}"
    for factor in 0.3, 1.0:
        moving = attrs | {"exponential_avg_factor": factor}
        got, want = check_op(forward, x, scale, *others, values=is_training, **moving)
        for ours, theirs in zip(got[:3], want, strict=False):  # the rest are set only in training
            assert_same(ours, theirs)
    saved = got[3:]
    if is_training or data_format.endswith("C"):  # TensorFlow's CPU kernel goes no further
        check_op(f"FusedBatchNormGrad{version}", draw(rng, shape, dtype), x, scale, *saved, **attrs)
    check_op_fails(forward, x, scale[1:], *others, **attrs)


def test_batch_normalisation_without_running_statistics():
    rng = seeded("fresh")
    scale, offset, nothing = draw(rng, (3,)), draw(rng, (3,)), np.zeros(0, np.float32)
    for shape in (2, 2, 2, 3), (1, 1, 1, 3):
        check_op("FusedBatchNorm", draw(rng, shape), scale, offset, nothing, nothing)


@pytest.mark.parametrize("scaled", [False, True])
def test_global_normalisation(scaled):
    rng = seeded("global")
    x, vectors = draw(rng, (2, 3, 2, 4)), [draw(rng, (4,), low=0.5) for _ in range(4)]
    attrs = {"variance_epsilon": 0.01, "scale_after_normalization": scaled}
    check_op("BatchNormWithGlobalNormalization", x, *vectors, **attrs)


@pytest.mark.parametrize("radius", [0, 2, 9])
@pytest.mark.parametrize("beta", [0.5, 0.75])
def test_local_response(radius, beta):
    rng = seeded(radius, beta)
    x, attrs = draw(rng, (2, 2, 3, 6)), {"depth_radius": radius, "beta": beta, "alpha": 0.3}
    (y,) = check_op("LRN", x, bias=2.0, **attrs)[1]
    check_op("LRNGrad", draw(rng, x.shape), x, y, bias=2.0, **attrs)


@pytest.mark.parametrize("dtype", [*FLOATS, "int64", "uint8"])
def test_ranking(dtype):
    x = draw(seeded("rank", dtype), (3, 2, 9), "int32", 0, 5).astype(
        draw(seeded(), (), dtype).dtype
    )
    for k in 0, 1, 4, 9:
        _, (_, indices) = check_op("TopKV2", x, k)
        assert_same(run_op("TopK", x, k=k)[1], indices)  # TensorFlow has lost this kernel
        check_op("TopKV2", x[0, 0], k, index_type="int64")
    check_op("TopKV2", x[:0], 2)
    for n in 0, 3, 8:
        check_op("NthElement", x, n, reverse=n > 0)
    for bad in -1, 10:
        check_op_fails("TopKV2", x, bad)
        check_op_fails("NthElement", x, bad)


@pytest.mark.parametrize("k", [0, 1, 3])
def test_in_top_k(k):
    rng = seeded("in top", k)
    predictions = draw(rng, (40, 4)).round()
    predictions[:15] = draw(rng, (15, 4), edges=True)
    targets = draw(rng, (40,), "int32", -1, 4)
    check_op("InTopK", predictions, targets, k=k)
    check_op("InTopKV2", predictions, targets, k)


def lstm_inputs(rng, *steps):
    shapes = [(*steps, 2, 3), (2, 4), (2, 4), (7, 16), (4,), (4,), (4,), (16,)]
    return [draw(rng, shape, low=-1, high=1) for shape in shapes]


@pytest.mark.parametrize("clip", [-1.0, 0.4])
@pytest.mark.parametrize("peephole", [False, True])
def test_lstm_cell(peephole, clip):
    rng = seeded("cell", peephole, clip)
    inputs = lstm_inputs(rng)
    attrs = {"use_peephole": peephole}
    saved = check_op("LSTMBlockCell", *inputs, cell_clip=clip, forget_bias=0.7, **attrs)[1]
    check_op("LSTMBlockCellGrad", *inputs, *saved[:6], *draw(rng, (2, 2, 4)), **attrs)
    check_op_fails("LSTMBlockCell", inputs[0][:, :2], *inputs[1:])


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("peephole", [False, True])
def test_block_lstm(peephole, version):
    rng = seeded("block", peephole, version)
    inputs = lstm_inputs(rng, 3)
    attrs = {"use_peephole": peephole}
    saved = check_op(f"BlockLSTM{version}", np.int64(3), *inputs, cell_clip=0.9, **attrs)[1]
    gradients = draw(rng, (2, 3, 2, 4))
    check_op(f"BlockLSTMGrad{version}", np.int64(3), *inputs, *saved, *gradients, **attrs)
    # Past seq_len_max, TensorFlow sets only cs and h.
    got, want = check_op(f"BlockLSTM{version}", np.int64(2), *inputs, values=False)
    np.testing.assert_allclose([got[1], got[6]], [want[1], want[6]], atol=1e-5)


def test_gru_cell():
    rng = seeded("gru")
    inputs = [draw(rng, s, low=-1, high=1) for s in [(2, 3), (2, 4), (7, 8), (7, 4), (8,), (4,)]]
    saved = check_op("GRUBlockCell", *inputs)[1]
    check_op("GRUBlockCellGrad", *inputs, *saved[:3], draw(rng, (2, 4)))
    check_op_fails("GRUBlockCell", *inputs[:5], inputs[4])


@pytest.mark.parametrize("seed", range(8))
def test_ctc_decoders(seed):
    rng = seeded("decode", seed)
    logits, lengths = draw(rng, (12, 3, 4), FLOATS[seed % 2], -2, 2), [12, 4, 7]
    attrs = {"merge_repeated": seed % 4 > 1}
    check_op("CTCGreedyDecoder", logits, [12, 0, 7], blank_index=seed - 4, **attrs)
    paths = {"beam_width": 2 + 2 * seed, "top_paths": 2}
    check_op("CTCBeamSearchDecoder", logits, lengths, tolerance=1e-6, **paths, **attrs)
    check_op_fails("CTCGreedyDecoder", logits, [13, 4, 7])


@pytest.mark.parametrize("seed", range(8))
def test_ctc_loss(seed):
    rng = seeded("loss", seed)
    indices = np.argwhere(np.arange(4) < np.array([[3], [4], [1], [1], [3]]))
    inputs = draw(rng, (8, 5, 4)), indices, draw(rng, (12,), "int32", 0, 2), [8, 4, 3, 0, 2]
    attrs = {"ctc_merge_repeated": seed % 2 == 0, "preprocess_collapse_repeated": seed > 5}
    check_op("CTCLoss", *inputs, ignore_longer_outputs_than_inputs=True, **attrs)
    check_op_fails("CTCLoss", *inputs)
