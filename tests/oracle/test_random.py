import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import ks_2samp

from tests.ops.harness import OpGraph, model_of
from tests.oracle.harness import assert_same, check_op, check_op_fails, draw, import_graph, seeded

FLOATS = ["float16", "bfloat16", "float32", "float64"]
SHAPES = [np.int32([]), [0, 2], [7], np.int64([3, 11])]


def sources(op, rng):
    if op.endswith(("V2", "Shuffle")):
        counter = np.array([2**64 - 2, rng.integers(2**63)], np.uint64)  # the low half carries
        return rng.integers(2**64, size=1, dtype=np.uint64), counter, int(rng.choice([1, 3]))
    return (draw(rng, 2, str(rng.choice(["int32", "int64"])), -999, 999, edges=True),)


@pytest.mark.parametrize("version", ["", "V2"])
@pytest.mark.parametrize("kind", ["RandomUniform", "RandomNormal", "TruncatedNormal"])
def test_stateless_floats(kind, version):
    op = f"Stateless{kind}{version}"
    rng = seeded(op)
    for dtype in FLOATS:
        for shape in SHAPES:
            (got,), (want,) = check_op(op, shape, *sources(op, rng), dtype=dtype)
            assert kind != "RandomUniform" or got.tobytes() == want.tobytes()
    check_op_fails(op, [-1], *sources(op, rng))


@pytest.mark.parametrize("version", ["", "V2"])
def test_stateless_integers(version):
    rng, op = seeded(version), f"StatelessRandomUniformInt{version}"
    for kind in (np.int32, np.int64):
        for low, high in [(-3, 9), (np.iinfo(kind).min, np.iinfo(kind).max)]:
            check_op(op, [9], *sources(op, rng), kind(low), kind(high))
    check_op_fails(op, [2], *sources(op, rng), 3, 3)
    for dtype in ("int32", "int64", "uint32", "uint64"):
        check_op(f"StatelessRandomUniformFullInt{version}", [5], *sources(op, rng), dtype=dtype)


def test_keys_and_counters():
    for seed in ([1, -2], np.int64([-(2**40), 7])):
        check_op("StatelessRandomGetKeyCounter", seed)
        check_op("StatelessRandomGetKeyCounterAlg", seed)
    check_op("StatelessRandomGetAlg")
    check_op_fails("StatelessRandomGetKeyCounter", [1, 2, 3])
    check_op_fails("StatelessRandomUniformV2", [2], np.uint64([1]), np.uint64([1, 2]), 2)


@pytest.mark.parametrize("shape", [(), (0,), (1, 3), (11,), (6, 2)])
def test_stateless_shuffle(shape):
    rng = seeded(shape)
    check_op("StatelessShuffle", draw(rng, shape), *sources("StatelessShuffle", rng))


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        *[
            (op, [[3, 5]], {"dtype": dtype})
            for op in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
            for dtype in FLOATS
        ],
        ("RandomUniformInt", [[7], -5, 100], {}),
        ("RandomUniformInt", [[7], np.int64(0), np.int64(2**50)], {}),
        ("RandomGamma", [[20], [0.3, 1.0, 9.0]], {}),
        ("RandomPoisson", [[20], [0.0, 0.5, 40.0]], {}),
        ("RandomPoissonV2", [[20], [0, 3, 400]], {}),
        ("Multinomial", [[[0.0, 1.0, -np.inf], [9.0, np.nan, 9.0], [-np.inf] * 3], 5], {}),
        ("RandomShuffle", [np.arange(10)], {}),
        ("RandomShuffle", [[[b"a", b"b"], [b"c", b"d"], [b"e", b"f"]]], {}),
    ],
)
def test_seeded_ops_follow_tensorflow_from_run_to_run(op, inputs, attrs):
    attrs = {**attrs, "seed": -87654321, "seed2": 3}
    check_op(op, *inputs, **attrs)
    graph_def = OpGraph(op, inputs, attrs).graph_def()
    model = model_of(graph_def)
    with tf.compat.v1.Session(graph=import_graph(graph_def)) as session:
        for _ in range(3):
            assert_same(model.run(["op:0"])[0], session.run("op:0"))


def test_parameterised_truncated_normal_has_the_right_distribution():
    inputs = [2, 2000], [0.0, 5.0], 2.0, [-1.0, 9.0], [1.0, 50.0]
    (got,), (want,) = check_op("ParameterizedTruncatedNormal", *inputs, values=False, seed=1)
    assert (ks_2samp(got, want, axis=1, method="asymp").statistic < 0.06).all()


def test_generator_state():
    for state in ([5, 6, 7], [-3, -1, 2]):
        check_op("RngReadAndSkip", np.int64(state), 1, np.uint64(10))
    check_op_fails("RngReadAndSkip", np.int64([1, 2]), 1, np.uint64(10))


def test_invalid_parameters():
    check_op_fails("RandomUniformInt", [2], 4, 4)
    check_op_fails("RandomUniform", [[2]], dtype="float32")
    check_op_fails("Multinomial", np.ones((2, 0), np.float32), 1)
    check_op_fails("Multinomial", [[1.0]], -1)
    check_op_fails("ParameterizedTruncatedNormal", [1, 2], 0.0, -1.0, -1.0, 1.0)
    check_op("Multinomial", np.ones((0, 3), np.float32), 2, output_dtype="int32")
    check_op("RandomGamma", [0, 2], [1.0])


@pytest.mark.parametrize("op", ["StatelessRandomGammaV2", "StatelessRandomGammaV3"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_stateless_gamma(op, dtype):
    rng = seeded(op, dtype)
    source = sources("V2" if op.endswith("V3") else "", rng)
    alpha = np.array([[0.05, 0.7, 1.0], [1.01, 4.0, 300.0]]).astype(dtype)
    (got,), (want,) = check_op(op, [200, 2, 3], *source, alpha)
    np.testing.assert_allclose(got.astype(float), want.astype(float), 1e-2, 1e-30)
    check_op(op, np.int32([]), *source, alpha[0, 0])
    check_op(op, [0, 3], *source, alpha[0])
    check_op(op, [2, 3], *source, np.array([np.nan, -5, 0], alpha.dtype))
    check_op_fails(op, [3, 2], *source, alpha[0])
    check_op_fails(op, [3], *source, alpha)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "int64"])
def test_stateless_poisson_and_binomial(dtype):
    rates = np.array([-1, 0, 0.5, 9.5, 10, 37, 2000]).astype(dtype)
    (got,), (want,) = check_op("StatelessRandomPoisson", [300, 7], [1, 2], rates, dtype=dtype)
    np.testing.assert_array_equal(got, want)
    held = dtype if dtype.startswith("float") else "float32"
    counts = np.array([[0], [1], [25], [900]], held)
    chances = np.array([0, 0.01, 0.4, 0.5, 0.6, 0.97, 1], held)
    (got,), (want,) = check_op(
        "StatelessRandomBinomial", [100, 4, 7], [3, -4], counts, chances, dtype=dtype
    )
    np.testing.assert_array_equal(got, want)
    check_op_fails("StatelessRandomBinomial", [7, 4], [3, -4], counts, chances)


@pytest.mark.parametrize("dtype", FLOATS)
def test_stateless_multinomial(dtype):
    logits = draw(seeded(dtype), (5, 9), dtype, edges=True)
    for samples, kind in [(0, "int32"), (1, "int64"), (7, "int32")]:
        check_op("StatelessMultinomial", logits, samples, [5, 6], output_dtype=kind)
    check_op_fails("StatelessMultinomial", logits, 1, [5, 6, 7])
