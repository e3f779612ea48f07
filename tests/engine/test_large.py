"""Large kernels: the same results however they are shared out, and they can be stopped."""

import _thread
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import framewalk
from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.ops import pool
from framewalk.ops.linalg import blocked
from tests.ops.harness import run_op

PATIENCE = 60  # seconds, which only a failing test waits
SWEEP = {"strides": [1, 1, 1, 1], "padding": "SAME"}


def draw(*shape, dtype=np.float32):
    return np.asarray(np.random.default_rng(shape).normal(0, 3, shape), dtype)


CASES = [
    ("MatMul", [draw(301, 500), draw(203, 500)], {"transpose_b": True}),
    ("MatMul", [draw(90, 70, dtype=np.int32), draw(70, 110, dtype=np.int32)], {}),
    ("BatchMatMulV2", [draw(3, 1, 130, 150), draw(5, 150, 90)], {}),
    ("Einsum", [[draw(3, 70, 5, 60), draw(3, 80, 5, 60)]], {"equation": "...qhd,...khd->...hqk"}),
    ("Conv2D", [draw(3, 37, 41, 16), draw(3, 3, 16, 24)], SWEEP),
    ("Conv2D", [draw(1, 7, 7, 128), draw(3, 3, 128, 200)], SWEEP),
    ("DepthwiseConv2dNative", [draw(3, 57, 59, 24), draw(3, 3, 24, 2)], SWEEP),
    ("MaxPool", [draw(3, 97, 99, 24)], {"ksize": [1, 3, 3, 1], **SWEEP}),
    ("AvgPool", [draw(1, 197, 99, 24)], {"ksize": [1, 3, 3, 1], **SWEEP}),
    ("Tanh", [draw(701, 997)], {}),
]


@pytest.mark.parametrize(("op", "inputs", "attrs"), CASES)
def test_blocks_give_the_whole_result_whatever_the_threads(op, inputs, attrs, monkeypatch):
    shared = run_op(op, *inputs, **attrs)
    monkeypatch.setattr(pool, "thread_count", lambda: 1)
    np.testing.assert_array_equal(run_op(op, *inputs, **attrs), shared, strict=True)
    monkeypatch.setattr(pool, "MIN_SHARED_COST", sys.maxsize)
    np.testing.assert_allclose(run_op(op, *inputs, **attrs), shared, 1e-4, 1e-3, strict=True)


@pytest.mark.parametrize(
    ("equation", "first", "second"),
    [
        ("ab,bc->ca", (40, 50), (50, 60)),
        ("aab,cbd->ca", (20, 20, 9), (11, 9, 7)),
        ("a...b,...bc->c...a", (9, 4, 1, 30), (5, 30, 8)),
        ("ab,cd->adbc", (20, 21), (22, 23)),
        ("ab,ab->", (40, 50), (40, 50)),
        ("ab,ab->ba", (40, 50), (40, 50)),
    ],
)
def test_einsum_as_a_product(equation, first, second):
    a, b = draw(*first, dtype=np.float64), draw(*second, dtype=np.float64)
    got = run_op("Einsum", [a, b], equation=equation)
    np.testing.assert_allclose(got, np.einsum(equation, a, b), atol=1e-9, strict=True)


@pytest.mark.parametrize(
    "shape", [(), (1,), (1, 1, 37), (211, 37), (39, 211, 37), (39, 1, 37), (211, 1), (1, 1, 1, 37)]
)
def test_strips_broadcast_as_numpy_does(shape):
    x, y = draw(39, 211, 37), draw(*shape)
    np.testing.assert_array_equal(run_op("Sub", x, y), x - y, strict=True)
    np.testing.assert_array_equal(run_op("RealDiv", y, x), y / x, strict=True)


def test_a_plain_run_overwrites_only_what_nobody_else_holds():
    graph = framewalk.GraphBuilder()
    x = graph.placeholder("float32", (500, 300), name="x")
    fetched = graph.op("Mul", x, np.float32(2), name="fetched")
    viewed = fetched + 1.0
    graph.op("Reshape", viewed, [-1], name="view")
    private = graph.op("Relu6", graph.op("Relu", graph.op("BiasAdd", viewed * 3.0, draw(300))))
    graph.op("Sub", x, private, name="out")
    model, names, fed = graph.model(), ["fetched", "view", "out"], draw(500, 300)
    fed[0, :3] = np.nan, np.inf, -0.0
    before = fed.copy()
    out = fed - ((fed * 2 + 1) * 3 + draw(300)).clip(0, 6)
    debugger = model.debug(names, {"x": fed})
    debugger.resume()
    for results in (model.run(names, {"x": fed}), debugger.results()):
        for got, want in zip(results, (fed * 2, (fed * 2 + 1).ravel(), out), strict=True):
            np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(fed, before)


@pytest.mark.parametrize("seed", range(40))
def test_any_chain_of_cheap_ops_gives_the_bits_of_a_recording(seed):
    rng, graph = np.random.default_rng(seed), framewalk.GraphBuilder()
    shape = (1, 31, 173, 53)
    made = [graph.placeholder("float32", shape, name="x")]
    others = [(), (53,), (173, 53), (31, 1, 53), (173, 1), shape, (2, 1, 1, 1)]
    for _ in range(10):
        x = made[-1] if rng.random() < 0.8 else made[rng.integers(len(made))]
        op = str(rng.choice(["AddV2", "Sub", "Mul", "Mul", "Relu", "Relu6", "Identity", "Neg"]))
        if op in ("AddV2", "Sub", "Mul"):
            is_made, size = rng.random() < 0.3, others[rng.integers(len(others))]
            y = made[rng.integers(len(made))] if is_made else draw(*size)
            made.append(graph.op(op, *[x, y][:: rng.choice([1, -1])]))
        else:
            made.append(graph.op(op, x))
    model, feeds = graph.model(), {"x": draw(*shape)}
    names = [made[-1].name, made[rng.integers(len(made))].name]
    debugger = model.debug(names, feeds)
    debugger.resume()
    for _ in range(2):
        for got, want in zip(model.run(names, feeds), debugger.results(), strict=True):
            assert (got.shape, got.tobytes()) == (want.shape, want.tobytes())


def test_what_is_made_from_constants_follows_a_what_if():
    graph = framewalk.GraphBuilder()
    root = graph.op("Sqrt", np.float32(16), name="root")
    graph.op("Neg", root, name="out")
    model = graph.model()
    debugger = model.debug(["out"], {})
    debugger.resume()
    other = debugger.what_if("root", 7)
    other.resume()
    assert (other.results(), model.run(["out"], {})) == ([-7], [-4])


def test_no_block_begins_after_a_cancel(monkeypatch):
    monkeypatch.setattr(pool, "thread_count", lambda: 1)
    token, done = CancellationToken(), []
    with pytest.raises(Cancelled):
        token.run(lambda: pool.in_blocks(lambda i: (done.append(i), token.cancel()), range(9)))
    assert done == [0]


@pytest.mark.skipif(pool.thread_count() < 2, reason="there is no pool on one core")
def test_a_failure_on_the_pool_reaches_the_caller():
    both, caller = threading.Barrier(2), threading.current_thread()

    def work(_):
        both.wait(PATIENCE)
        if threading.current_thread() is not caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        pool.in_blocks(work, range(2))


def model_of_one(op, count, **attrs):
    graph = framewalk.GraphBuilder()
    x = graph.placeholder("float32", (None, None), name="x")
    graph.op(op, *[x] * count, name="out", **attrs)
    return graph.model()


def stop_by(how, debugger):
    return debugger.pause if how == "pause" else _thread.interrupt_main


def resume_until_stopped(how, debugger):
    if how == "pause":
        debugger.resume()
    else:
        with pytest.raises(KeyboardInterrupt):
            debugger.resume()
    assert (debugger.node, debugger.at_end) == ("x", False)


@pytest.mark.parametrize("how", ["pause", "interrupt"])
def test_a_product_stops_between_blocks_and_is_done_again(how, monkeypatch):
    model, feeds = model_of_one("MatMul", 2), {"x": draw(400, 400)}
    debugger = model.debug(["out"], feeds)

    def stopping(work, blocks):
        pool.in_blocks(lambda block: (stop_by(how, debugger)(), work(block)), blocks)

    with monkeypatch.context() as patch:
        patch.setattr(pool, "thread_count", lambda: 1)
        patch.setattr(blocked, "in_blocks", stopping)
        resume_until_stopped(how, debugger)
    debugger.resume()
    np.testing.assert_array_equal(debugger.results(), model.run(["out"], feeds))


@pytest.mark.parametrize("how", ["pause", "interrupt"])
def test_a_kernel_that_cannot_be_split_is_abandoned_and_done_again(how, monkeypatch):
    model, feeds = model_of_one("MatrixDeterminant", 1), {"x": np.eye(200, dtype=np.float32)}
    debugger, released = model.debug(["out"], feeds), threading.Event()
    stop = stop_by(how, debugger)
    with monkeypatch.context() as patch:
        patch.setattr(np.linalg, "det", lambda x: (stop(), released.wait(PATIENCE)))
        resume_until_stopped(how, debugger)
    debugger.resume()
    released.set()
    assert debugger.results() == [1]
    for thread in threading.enumerate():
        if thread.name == "framewalk kernel":
            thread.join()


def test_a_pause_inside_a_condition_does_not_lose_the_breakpoint():
    graph = framewalk.GraphBuilder()
    x = graph.placeholder("float32", (2**18,), name="x")
    graph.op("Exp", graph.op("Mul", x, x, name="square"), name="out")
    debugger = graph.model().debug(["out"], {"x": np.ones(2**18, np.float32)})
    debugger.resume()
    debugger.seek(0)
    debugger.add_breakpoint("square", condition="max(value) > 0")
    debugger.pause()
    debugger.resume()
    assert debugger.node == "x"
    debugger.resume()
    assert debugger.node == "square"


def blas_threads():
    return {it["num_threads"] for it in threadpool_info() if it["user_api"] == "blas"}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no setting for its threads")
def test_runs_at_once_agree_and_put_blas_back():
    model, feeds = model_of_one("MatMul", 2), {"x": draw(300, 300)}
    with threadpool_limits(2), ThreadPoolExecutor(3) as threads:
        assert 1 in pool.computing(blas_threads)
        results = list(threads.map(lambda _: model.run(["out"], feeds)[0], range(12)))
        assert blas_threads() == {2}
    assert all(np.array_equal(result, results[0]) for result in results)


PROGRAM = """
import os, sys, threading, numpy as np, framewalk
graph = framewalk.GraphBuilder()
x = graph.placeholder("float32", (None, None), name="x")
graph.op("MatMul", x, x, name="out")
graph.op("Svd", x, name="svd")
model = graph.model()
"""


def status_of(program):
    return subprocess.run([sys.executable, "-c", PROGRAM + program], timeout=PATIENCE).returncode


def test_python_exits_with_its_status_while_an_abandoned_kernel_computes():
    program = """
def endless(x, *_):
    debugger.pause()
    while True:
        x @ x
np.linalg.svd = endless
debugger = model.debug(["svd"], {"x": np.ones((1500, 1500), "f")})
debugger.resume()
sys.exit(7)
"""
    assert status_of(program) == 7


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_can_run():
    program = """
feeds = {"x": np.ones((400, 400), "f")}
model.run(["out"], feeds)
if os.fork() == 0:
    os._exit(7 if (model.run(["out"], feeds)[0] == 400).all() else 1)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert status_of(program) == 7
