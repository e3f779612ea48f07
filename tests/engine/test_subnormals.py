"""Runs flush subnormal numbers as TensorFlow does, and leave the caller's arithmetic alone."""

import numpy as np
import pytest

import framewalk
from framewalk.engine import machine
from framewalk.ops.subnormals import NOT_FLUSHED_NOTE
from tests.ops.harness import run_op

TINY = np.float32(1e-40)


def entropy(shape=()):
    graph = framewalk.GraphBuilder()
    p = graph.op("Exp", graph.placeholder("float32", shape, name="x"))
    graph.op("Mul", p, graph.op("Log", p), name="out")
    return graph.model()


@pytest.mark.parametrize("shape", [(), (2**20,)])
def test_an_underflow_leads_to_nan_on_every_thread(shape):
    (out,) = entropy(shape).run(["out"], {"x": np.full(shape, -95, np.float32)})
    assert np.isnan(out).all()


def test_halving_reaches_zero_when_tensorflow_does():
    graph = framewalk.GraphBuilder()
    start = graph.placeholder("float32", (), name="x")
    count, _ = graph.while_loop(lambda i, x: x > 0.0, lambda i, x: (i + 1, x * 0.5), (0, start))
    assert graph.model().run([count.name], {"x": 1}) == [127]


def test_the_callers_arithmetic_is_as_it_was_even_after_a_fault():
    entropy().run(["out"], {"x": -95})
    with pytest.raises(framewalk.FramewalkError):
        run_op("Div", 1, 0)
    assert (TINY * np.float32(2)).tobytes() != bytes(4)


def test_a_move_keeps_a_subnormal_and_half_precision_has_its_own():
    assert run_op("GatherV2", np.array([TINY]), 0, 0) == TINY
    assert run_op("Neg", TINY) == -TINY
    assert run_op("Mul", np.float16(1e-6), np.float16(1)) == np.float16(1e-6)
    assert run_op("Mul", np.float64(1e-310), np.float64(1)) == 0


def test_a_product_and_a_kernel_set_aside_flush_too():
    small = np.full((256, 256), 1e-21, np.float32)
    assert not run_op("MatMul", small, small).any()
    assert not run_op("Prod", np.full((2**20, 2), 1e-20, np.float32), 1).any()


def test_a_dropped_value_is_worked_out_again_the_same():
    graph = framewalk.GraphBuilder()
    x = graph.placeholder("float32", (2**13,), name="x")
    graph.op("Exp", graph.op("Mul", x, x, name="square"), name="out")
    debugger = graph.model().debug(["out"], {"x": np.full(2**13, 1e-20, np.float32)})
    debugger.resume()
    assert not debugger.value("square").any()


def test_inference_folds_as_a_run_does():
    graph = framewalk.GraphBuilder()
    tiny = graph.op("Exp", np.float32(-95))
    size = graph.op("Cast", tiny > 0.0, DstT="int32")
    graph.op("Range", 0, size, 1, name="out")
    assert graph.model().infer()["out:0"].shape == (0,)


def test_a_computer_that_cannot_flush_says_so(monkeypatch, capsys):
    model = entropy()
    model.run(["out"], {"x": 0})
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(machine, "can_flush_subnormals", lambda: False)
    model.run(["out"], {"x": 0})
    assert capsys.readouterr().err == NOT_FLUSHED_NOTE + "\n"
