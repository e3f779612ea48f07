"""The backward sweep: through control flow and state, at any position, and within bounds."""

import tracemalloc

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError, GraphBuilder, dtypes
from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.debug import Backpropagation
from framewalk.errors import UnsupportedError, UsageError
from tests.converted_samples import write_external
from tests.graphs import BRANCH, from_text
from tests.internals import run_of
from tests.nested import INPUTS, Nested
from tests.ops.harness import model_of
from tests.programs import random_program


def finished(model, fetches, feeds=None, **options):
    debugger = model.debug(fetches, feeds, **options)
    debugger.resume()
    return debugger


def swept(build, x):
    """A finished run of `y = build(g, x)`."""
    g, x = GraphBuilder(), np.float32(x)
    build(g, g.placeholder("float32", x.shape, "x")).named("y")
    return finished(g.model(), ["y"], {"x": x})


def assert_matches_differences(model, fetches, feeds, inputs, rng):
    debugger = finished(model, fetches, feeds)
    for wrt in (name for name in inputs if debugger.history(name)):
        way = 1e-6 * rng.uniform(-1, 1, np.shape(feeds[wrt]))
        ends = (model.run(fetches, feeds | {wrt: feeds[wrt] + it}) for it in (way, -way))
        for of, above, below in zip(fetches, *ends, strict=True):
            if above.dtype.kind == "f":
                index = tuple(rng.integers(above.shape)) if rng.random() < 0.5 else None
                change = np.sum((above - below)[index or ...]) / 2
                slope = np.vdot(debugger.gradient(of, wrt, index), way)
                assert slope == pytest.approx(change, 1e-5, 1e-12), (of, wrt, index)


@pytest.mark.parametrize("seed", range(30))
def test_random_loops_and_branches_match_finite_differences(seed):
    program = random_program(seed, dtype="float64")
    rng = np.random.default_rng(seed)
    assert_matches_differences(program.model, program.fetches, program.feeds, ["x:0", "y:0"], rng)


@pytest.mark.parametrize("seed", range(20))
def test_random_calls_match_finite_differences(seed):
    nested, rng = Nested(seed), np.random.default_rng(seed)
    graph_def, double = nested.graph_defs()[0], dtypes.to_enum("float64")
    for function in graph_def.library.function:
        for arg in (*function.signature.input_arg, *function.signature.output_arg):
            arg.type = double
    for node in (*graph_def.node, *(n for f in graph_def.library.function for n in f.node_def)):
        for attr in node.attr.values():
            if attr.type:
                attr.type = double
            elif attr.list.type:
                attr.list.type[:] = [double] * len(attr.list.type)
    feeds = {name: rng.uniform(0.5, 1.5) for name in INPUTS}
    fetches = list(nested.tensors)[-6:]
    assert_matches_differences(model_of(graph_def), fetches, feeds, INPUTS, rng)


def powers(count=3, start=2.0, **options):
    """y = x ** (count + 1), by a loop."""
    g = GraphBuilder()
    x = g.placeholder("float32", None, "x")
    step = lambda i, y: (i + 1, (y * x).named("product"))  # noqa: E731
    g.while_loop(lambda i, _: i < count, step, (0, x))[1].named("y")
    return finished(g.model(), ["y"], {"x": start}, **options)


def test_a_name_means_its_latest_value_at_the_position():
    debugger = powers()
    assert (debugger.gradient("y", "x"), debugger.gradient("y", "product")) == (32, 1)
    debugger.seek(debugger.history("product")[1].position)
    assert debugger.gradient("product", "x") == 12
    with pytest.raises(UsageError, match="no value"):
        debugger.gradient("y", "x")


def test_the_size_at_each_iteration_and_an_earlier_value():
    run = run_of(powers())
    first = run.now.history("product")[0]
    sweep = Backpropagation(run, "y", ["x", first]).run()
    sizes = sweep.sizes_of(first.step.path)
    assert [(step.iteration.number, size) for step, size in sizes] == [(0, 4), (1, 2), (2, 1)]
    assert (sweep.gradient(first), sweep.gradient("x"), sweep.share_done) == (4, 32, 1)
    by_node = sweep.sizes_by_node()
    assert (by_node["x"], by_node[first.step.path], by_node["y"]) == (32, 4, 1)


def test_a_constant_in_a_loop_counts_in_every_iteration():
    def build(g, x):
        step = lambda i, y: (i + 1, y * g.constant(2.0, name="w"))  # noqa: E731
        return g.while_loop(lambda i, _: i < 3, step, (0, x))[1]

    assert swept(build, 5).gradient("y", "w") == 5 * 3 * 2**2


@pytest.mark.parametrize(("flag", "slope"), [(True, 2), (False, -1)])
def test_only_the_branch_that_ran_counts(flag, slope):
    debugger = finished(from_text(BRANCH), ["merge"], {"x": 1.0, "flag": flag})
    assert debugger.gradient("merge", "x") == slope


def test_a_gradient_goes_through_a_variable_and_stops_at_an_assignment():
    g = GraphBuilder()
    x, total = g.placeholder("float32", (), "x"), g.variable(1.0, name="total")
    weight = g.variable(3.0, name="weight")
    _, y = g.while_loop(
        lambda i, _: i < 2, lambda i, y: (i + 1, total.assign_add(y * weight)), (0, x)
    )
    with g.control_dependencies([y.named("y")]):
        (total.assign(7.0) * total).named("reset")
    debugger = finished(g.model(), ["y", "reset"], {"x": 2.0})
    assert debugger.gradient("y", "x") == 3 + 3 * 3  # y = (1 + x w)(1 + w)
    assert debugger.gradient("y", "weight") == 2 * 4 + 7
    assert (debugger.gradient("reset", "x"), debugger.gradient("total", "total")) == (0, 1)


def test_a_ref_is_read_when_it_is_used():
    model = from_text("""
        x = Placeholder() dtype=float32
        v = VariableV2() dtype=float32 shape=()
        first = Assign(v, x) T=float32
        alias = Identity(first) T=float32
        square = Square(x, ^alias) T=float32
        second = Assign(v, square) T=float32
        y = Neg(alias, ^second) T=float32
    """)
    debugger = finished(model, ["y"], {"x": 3.0})
    assert (debugger.value("y"), debugger.gradient("y", "x")) == (-9, -6)


def test_a_what_if_cuts_the_way_back():
    debugger = powers()
    debugger.seek(debugger.history("product")[0].position)
    branch = debugger.what_if("product", 5.0)
    branch.resume()
    assert branch.gradient("y", "x") == 2 * 5 * 2


def test_a_failed_run_has_gradients_up_to_its_fault():
    debugger = swept(lambda g, x: g.op("CheckNumerics", (x * x).named("z") / 0.0, message=""), 3)
    assert debugger.fault and debugger.gradient("z", "x") == 6


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_the_result_has_the_dtype_of_the_tensor(dtype):
    debugger = swept(lambda g, x: g.op("Square", g.cast(x, dtype, "z")), [1, 2])
    gradient = debugger.gradient("y", "z", -1)
    assert (gradient.dtype.name, gradient.tolist()) == (dtype, [0, 4])


@pytest.mark.parametrize(
    ("wrt", "index", "message"),
    [
        ("x", 2, r"outside y, whose shape is \[2\]"),
        ("x", (0, 0), "outside"),
        ("x", 0.5, "whole numbers"),
        ("x", "first", "whole numbers"),
        ("whole", None, "int32, so it has no gradient"),
        ("nothing", None, "nothing"),
    ],
)
def test_a_bad_question_is_refused(wrt, index, message):
    debugger = swept(lambda g, x: g.cast(g.cast(x, "int32", "whole"), "float32"), [1, 2])
    with pytest.raises(FramewalkError, match=message):
        debugger.gradient("y", wrt, index)


@pytest.mark.parametrize(
    "through",
    [
        lambda g, x: g.op("Dawsn", x, name="odd"),
        lambda g, x: g.bitcast(g.op("Reshape", g.bitcast(x, "int32"), [2]), "float32", "odd"),
        lambda g, x: g.op("Dequantize", *g.op("QuantizeV2", x, 0.0, 3.0, T="quint8"), name="odd"),
    ],
)
def test_an_op_with_no_rule_is_named_and_never_taken_as_zero(through):
    debugger = swept(lambda g, x: through(g, x) * 2.0 + x, [1, 2])
    with pytest.raises(UnsupportedError, match="no gradient rule") as caught:
        debugger.gradient("y", "x")
    assert caught.value.node == "odd"
    assert debugger.gradient("y", "odd").tolist() == [2, 2]


def test_an_op_of_another_runtime_is_named(tmp_path):
    model = framewalk.load(write_external(tmp_path))
    debugger = finished(model, ["y"], {"x": np.ones(2, np.float32)})
    with pytest.raises(UnsupportedError, match="does not know its gradient") as caught:
        debugger.gradient("y", "x")
    assert caught.value.node == "clip"


def test_a_table_does_not_hide_a_dependence():
    def build(g, x):
        table = g.op("MutableHashTableV2", key_dtype="int64", value_dtype="float32")
        with g.control_dependencies([g.op("LookupTableInsertV2", table, np.int64([1]), x)]):
            return g.op("LookupTableFindV2", table, np.int64([1]), 0.0)

    with pytest.raises(UnsupportedError, match="LookupTable"):
        swept(build, [3]).gradient("y", "x")


def test_an_op_with_no_rule_does_no_harm_off_the_way():
    def build(g, x):
        scale = g.op("Dawsn", g.constant(0.0)) + 3.0
        return g.op("SelectV2", g.op("Dawsn", x) > 0.0, x * scale, x)

    assert swept(build, [1, -1]).gradient("y", "x").tolist() == [3, 1]


def test_a_sweep_reads_values_that_were_spilled_and_holds_few_at_once():
    start, count = np.full(50_000, 1.01, np.float32), 100
    debugger = powers(count, start, memory_budget=2**20)
    store = run_of(debugger).recording.store
    tracemalloc.start()
    gradient = debugger.gradient("y", "x")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(gradient, (count + 1) * 1.01**count, 1e-4)
    assert peak < count * start.nbytes / 4 and store.resident_bytes <= store.budget


def test_a_sweep_shows_progress_and_can_be_stopped():
    token, seen = CancellationToken(), []

    class Watched(Backpropagation):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "share_done":
                seen.append(value)
                if value > 0.5:
                    token.cancel()

    sweep = Watched(run_of(powers(20, 1.0)), "y", ["x"])
    with pytest.raises(Cancelled):
        token.run(sweep.run)
    assert seen == sorted(seen) and 0.5 < seen[-1] < 0.6
    assert sweep.run().gradient() == 21


def test_a_paused_gradient_can_be_asked_for_again():
    debugger = powers()
    debugger.pause()
    with pytest.raises(UsageError, match="paused"):
        debugger.gradient("y", "x")
    assert debugger.gradient("y", "x") == 32


def _unsafe_log(g, x):
    return g.op("SelectV2", x > 0.0, g.op("Log", x, name="it"), x, name="choice")


def _vanishing(g, x):
    step = lambda i, y: (i + 1, g.op("Mul", y, 1e-5, name="it"))  # noqa: E731
    return g.while_loop(lambda i, _: i < 12, step, (0, x))[1]


def _through_array(g, x):
    array = g.tensor_array("float32", 1).write(0, x * 1.0)
    return g.op("Sqrt", array.read(0), name="it")


@pytest.mark.parametrize(
    ("build", "verdict", "cause"),
    [
        (lambda g, x: g.op("Sqrt", x * 2.0, name="it"), "infinity", "input at [0] is 0"),
        (_through_array, "infinity", "input at [0] is 0"),
        (lambda g, x: g.op("Pow", x, 0.5, name="it"), "infinity", "inputs at [0] are 0.0 and 0.5"),
        (_unsafe_log, "NaN", "input at [0] is 0"),
        (lambda g, x: g.op("Relu", x - 9.0, name="it") * 2.0, "zero", "no slope"),
        (lambda g, x: g.op("Sigmoid", x + 90.0, name="it"), "zero", "no slope"),
        (lambda g, x: g.op("SelectV2", x > 9.0, x, 1.0, name="it"), "zero", "chose no element"),
        (lambda g, x: g.cast(g.cast(x, "int32", "it") + 1, "float32"), "zero", "gives int32"),
        (lambda g, x: g.op("StopGradient", x, name="it") * 2.0, "zero", "no gradient back"),
        (_vanishing, "zero", "shrunk to 1.41e-35"),
    ],
)
def test_a_bad_gradient_is_traced_to_its_op(build, verdict, cause):
    first, *_, last = swept(build, [0, 4]).explain_gradient("y", "x")
    assert first.text.endswith(f"{verdict}.")
    assert last.node.endswith("it") and cause in last.text


def test_the_select_is_named_and_a_sound_gradient_says_so():
    assert [it.node for it in swept(_unsafe_log, [0, 4]).explain_gradient("y", "x")] == [
        "x",
        "choice",
        "it",
    ]
    (link,) = swept(_unsafe_log, [-1, 4]).explain_gradient("y", "x", 1)
    assert link.text.endswith("Its norm is 0.25.")
