"""Which ops flush subnormal numbers and which keep them, at sizes that use the pool."""

import numpy as np
import pytest

from framewalk import GraphBuilder, dtypes
from framewalk_app.cli import main
from tests.ops.harness import OpGraph, model_of
from tests.oracle.harness import run_tensorflow

TINY = {"float16": 1e-6, "bfloat16": 1e-39, "float32": 1e-40, "float64": 1e-310}


def assert_same_numbers(op, *inputs, **attrs):
    built = OpGraph(op, inputs, attrs)
    graph = built.graph_def({0: inputs[0].shape})
    feeds = {"in0:0": inputs[0]}
    (want,) = run_tensorflow(graph, built.outputs, feeds)
    (got,) = model_of(graph).run(built.outputs, feeds)
    np.testing.assert_array_equal(got.astype(np.float64), want.astype(np.float64), op)


@pytest.mark.parametrize("side", [8, 1024])
@pytest.mark.parametrize("dtype", TINY)
def test_subnormal_inputs(dtype, side):
    x = np.full((side, side), TINY[dtype], dtypes.to_numpy(dtype))
    for op in ("Identity", "Neg", "Abs", "Ceil", "Relu", "Square"):
        assert_same_numbers(op, x)
    for op in ("AddV2", "Mul", "Greater", "RealDiv"):
        assert_same_numbers(op, x, x)
    assert_same_numbers("GatherV2", x, [1], 0)
    assert_same_numbers("MatMul", x, np.eye(side, dtype=x.dtype))
    for target in TINY:
        assert_same_numbers("Cast", x, DstT=target)


@pytest.mark.parametrize("size", [1, 2**20])
@pytest.mark.parametrize(("dtype", "power"), [("float32", -95), ("float64", -720)])
def test_subnormal_results(dtype, power, size):
    assert_same_numbers("Exp", np.full(size, power, dtype))
    assert_same_numbers("Square", np.full(size, TINY[dtype] ** 0.5, dtype))
    assert_same_numbers("Cast", np.full(size, 1e-40, np.float64), DstT=dtype)


def test_verify_agrees_on_the_nan_that_an_underflow_leads_to(tmp_path, capsys):
    graph = GraphBuilder()
    p = graph.op("Exp", graph.placeholder("float32", (), name="x"))
    out = graph.op("Mul", p, graph.op("Log", p))
    graph.write(tmp_path / "entropy.pb")
    status = main(
        ["run", str(tmp_path / "entropy.pb"), "--fetch", out.name, "--feed", "x=-95", "--verify"]
    )
    printed = "".join(capsys.readouterr()).lower()
    assert status == 0 and "nan" in printed and "agrees" in printed, printed
