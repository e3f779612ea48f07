import random

import numpy as np
import pytest

from framewalk import GraphBuilder, dtypes
from framewalk.analysis.problems import find_problems
from framewalk.graph.attrs import encode_attr
from framewalk.limits import MAX_PROBLEMS_OF_A_KIND
from tests.inference.functions import add_function, node_named
from tests.internals import loaded
from tests.ops.harness import add_node, model_of
from tests.programs import random_program

FLOATS = ["float32"]


@pytest.fixture
def g():
    return GraphBuilder()


@pytest.fixture
def x(g):
    return g.placeholder("float32", [2, 3], "x")


def only(graph_def, severity, kind, node, *words):
    problems = model_of(graph_def).check()
    assert [(p.severity, p.kind, p.node) for p in problems] == [(severity, kind, node)]
    for word in words:
        assert word in problems[0].message


def assert_quiet(graph_def):
    assert model_of(graph_def).check() == []


def edited(g, name, *inputs, op=None):
    graph_def = g.graph_def()
    node = node_named(graph_def, name)
    node.input[:], node.op = inputs, op or node.op
    return graph_def


def conflict(g, value):
    """A sum that fails for a [2,3] value, which the builder cannot see if it is hidden."""
    return g.op("AddV2", value, np.ones(4, np.float32), name="sum")


def hidden(g):
    return g.placeholder("float32", None, "x")


def revealed(g, shape=(2, 3)):
    graph_def = g.graph_def()
    node_named(graph_def, "x").attr["shape"].CopyFrom(encode_attr(shape, "shape"))
    return graph_def


def count_to(g, limit, work, start=0, step=1):
    def body(i):
        with g.control_dependencies([work(i)]):
            return i + step

    return g.while_loop(lambda i: i < limit if step > 0 else i > limit, body, [start])[0]


def test_a_shape_conflict_names_both_sides(g):
    g.op("Neg", conflict(g, hidden(g)))
    only(revealed(g), "error", "shape-conflict", "sum", "x:0 float32[2,3]", "sum/y:0 float32[4]")


def test_a_given_shape_can_bring_out_a_conflict(g):
    conflict(g, hidden(g))
    model = g.model()
    assert model.check() == []
    assert [
        p.node for p in find_problems(loaded(model).root, loaded(model).infer({"x": (3,)}))
    ] == ["sum"]


def test_a_dtype_conflict(g, x):
    g.constant(1, name="whole")
    g.op("AddV2", x, x, name="sum")
    only(edited(g, "sum", "x", "whole"), "error", "dtype-conflict", "sum", "float32", "int32")


def test_a_read_of_the_wrong_dtype(g):
    array = g.tensor_array("int32", 1)
    g.op("TensorArrayReadV3", array.handle, 0, array.flow, dtype="float32", name="read")
    only(g.graph_def(), "error", "dtype-conflict", "read", "float32", "int32")


def test_a_bitcast_of_the_wrong_width(g):
    g.bitcast(hidden(g), "float64")
    only(revealed(g), "error", "invalid-bitcast", "Bitcast", "float32[2,3]")


def test_a_bitcast_to_bool(g, x):
    g.bitcast(x, "uint8")
    graph_def = g.graph_def()
    node_named(graph_def, "Bitcast").attr["type"].type = dtypes.to_enum("bool")
    only(graph_def, "error", "invalid-bitcast", "Bitcast", "type=bool")


def test_a_ref_left_by_freezing(g, x):
    g.constant(np.ones((2, 3), np.float32), name="mean")
    graph_def = g.graph_def()
    add_node(graph_def, "update", "AssignSub", "mean", "x", T="float32")
    only(graph_def, "error", "frozen-ref", "update", "float32_ref", "frozen")


@pytest.mark.parametrize("source", ["nowhere", "x:1"])
def test_a_missing_input(g, x, source):
    x.named("y")
    only(edited(g, "y", source), "error", "missing-input", "y", source)


@pytest.mark.parametrize("inputs", [(), ("x", "x"), ("^x", "x")])
def test_a_malformed_list_of_inputs(g, x, inputs):
    x.named("y")
    only(edited(g, "y", *inputs), "error", "malformed-node", "y", "input")


def test_a_missing_attribute(g, x):
    x.named("y")
    graph_def = g.graph_def()
    del node_named(graph_def, "y").attr["T"]
    only(graph_def, "error", "malformed-node", "y", "attribute T")


def test_a_constant_that_is_cut_short(g):
    g.constant(np.ones(100, np.float32), name="weights")
    graph_def = g.graph_def()
    graph_def.node[0].attr["value"].tensor.tensor_content = b"1234"
    only(graph_def, "error", "malformed-node", "weights", "400 bytes")


def test_a_duplicate_name(g, x):
    graph_def = g.graph_def()
    add_node(graph_def, "x", "NoOp")
    only(graph_def, "error", "duplicate-name", "x", "Placeholder", "NoOp")


def test_a_cycle(g, x):
    x.named("a").named("b")
    only(edited(g, "a", "b"), "error", "cycle", "b", "b → a → b")


def test_inputs_from_different_frames(g):
    limit = g.placeholder("int32", [], "limit")
    g.while_loop(lambda i: i < limit, lambda i: i + 1, [0])
    only(edited(g, "while/Less", "while/Merge", "limit"), "error", "mixed-frames", "while/Less")


def test_an_exit_outside_any_loop(g, x):
    x.named("y")
    only(edited(g, "y", "x", op="Exit"), "error", "malformed-loop", "y")


def test_a_loop_that_nothing_stops(g):
    g.while_loop(lambda i: i < 3, lambda i: i + 1, [0])
    graph_def = edited(g, "while/NextIteration", "while/Merge")
    only(graph_def, "warning", "malformed-loop", "while/NextIteration", "never stop")


def test_a_captured_value_that_is_not_constant(g):
    limit = g.placeholder("int32", [], "limit")
    g.while_loop(lambda i: i < limit, lambda i: i + 1, [0])
    graph_def = g.graph_def()
    node_named(graph_def, "while/limit_enter").attr["is_constant"].b = False
    only(graph_def, "warning", "malformed-loop", "while/limit_enter", "is_constant")


def test_an_unknown_op_is_reported_once_with_the_outputs_that_it_blocks(g, x):
    y = x
    for _ in range(300):
        y = g.op("Neg", y)
    y.named("blocked")
    x.named("free")
    graph_def = g.graph_def()
    for node in graph_def.node:
        node.op = node.op.replace("Neg", "Custom")
    only(graph_def, "warning", "unknown-op", "Neg", "It blocks blocked:0.", "297 more")


def test_an_op_that_cannot_run_inside_a_function(g, x):
    graph_def = g.graph_def()
    python = add_function(
        graph_def, "f", FLOATS, lambda g, a: g.op("PyFunc", [a], token="t", Tout=FLOATS)
    )
    add_node(graph_def, "call", "PartitionedCall", "x", Tin=FLOATS, Tout=FLOATS, f=python)
    only(graph_def, "warning", "unsupported", "call/PyFunc", "It blocks call:0.")


def test_an_attribute_from_a_later_tensorflow(g, x):
    g.op("Neg", x)
    graph_def = g.graph_def()
    node_named(graph_def, "Neg").attr["novelty"].b = True
    only(graph_def, "warning", "unsupported", "Neg", "novelty")


def test_a_write_whose_flow_is_dropped(g, x):
    array = g.tensor_array("float32", 2)
    array.write(0, x, name="lost")
    array.write(1, x).stack()
    only(g.graph_def(), "warning", "unused-write", "lost")


@pytest.mark.parametrize(
    "index",
    [
        lambda g, x: g.op("GatherV2", x, [0, 3], 1, name="bad"),
        lambda g, x: g.op("GatherV2", [1, 2], -1, 0, name="bad"),
        lambda g, x: g.op("ResourceGather", g.variable([1]).handle, 1, dtype="int32", name="bad"),
        lambda g, x: g.tensor_array("float32", 2).write(2, x, name="bad").stack(),
        lambda g, x: g.tensor_array("float32", dynamic_size=True).read(-1, name="bad"),
        lambda g, x: g.op(
            "TensorListGetItem",
            g.op("TensorListFromTensor", x, -1),
            2,
            -1,
            element_dtype="float32",
            name="bad",
        ),
    ],
)
def test_a_constant_index_out_of_range(g, x, index):
    index(g, x)
    only(g.graph_def(), "error", "index-out-of-range", "bad")


def test_a_slice_index_out_of_range(g):
    hidden(g)[2]
    only(revealed(g), "error", "index-out-of-range", "StridedSlice")


@pytest.mark.parametrize(
    ("start", "limit", "step", "words"),
    [
        (0, 4, 1, None),
        (0, 5, 1, "iteration 4"),
        (1, 5, 2, None),
        (1, 6, 2, "reaches 5"),
        (3, -1, -1, None),
        (3, -2, -1, "reaches -1"),
        (9, 9, 1, None),
    ],
)
def test_a_counter_that_runs_past_the_end(g, start, limit, step, words):
    array = g.tensor_array("int32", 4, element_shape=[])
    count_to(g, limit, array.read, start, step)
    if words:
        only(g.graph_def(), "error", "index-out-of-range", "while/read", words)
    else:
        assert_quiet(g.graph_def())


def test_a_counter_is_not_blamed_if_a_branch_or_an_input_may_stop_it(g):
    array = g.tensor_array("int32", 4, element_shape=[])
    count_to(g, 9, lambda i: g.cond(i < 4, lambda: array.read(i), lambda: 0))
    count_to(g, g.placeholder("int32", []), array.read)
    assert_quiet(g.graph_def())


def while_graph(g, limit, work):
    g.constant(0, name="zero")
    graph_def, both = g.graph_def(), ["int32", "float32"]
    test = add_function(graph_def, "test", both, lambda g, i, y: [i < limit])
    step = add_function(graph_def, "step", both, lambda g, i, y: [i + 1, work(g, i, y)])
    add_node(graph_def, "while", "While", "zero", "x", T=both, cond=test, body=step)
    return graph_def


def test_a_counter_of_a_while(g, x):
    graph_def = while_graph(g, 3, lambda g, i, y: y + g.op("GatherV2", y, i, 0, name="row"))
    only(graph_def, "error", "index-out-of-range", "while/body/row", "iteration 2")


def test_a_conflict_on_a_loop_variable_does_not_hide_itself(g, x):
    only(
        while_graph(g, 3, lambda g, _, y: conflict(g, y)),
        "error",
        "shape-conflict",
        "while/body/sum",
    )
    g.while_loop(lambda _: True, lambda y: conflict(g, y), [x], [None])
    only(g.graph_def(), "error", "shape-conflict", "while/sum", "[2,3] and [4]")


def test_what_fails_only_for_a_first_iteration_that_skips_it_is_healthy(g):
    count_to(g, 3, lambda i: g.cond(i > 0, lambda: 6 // i, lambda: 0))
    assert_quiet(g.graph_def())


def test_a_value_that_an_op_refuses(g):
    g.op("FloorDiv", 1, 0)
    only(g.graph_def(), "error", "invalid-value", "FloorDiv", "zero")


@pytest.mark.parametrize(
    ("step", "grows"),
    [
        (lambda g, y: g.op("ConcatV2", [y, y[:1]], 0), True),
        (lambda g, y: g.op("Pad", y, [[0, 1], [0, 0]]), True),
        (lambda g, y: y[1:], False),
        (lambda g, y: g.op("Fill", [5, 3], 0.0), False),
    ],
)
def test_a_loop_variable_that_grows(g, x, step, grows):
    g.while_loop(lambda y: y[0, 0] < 9, lambda y: step(g, y), [x], [None], name="loop")
    graph_def = while_graph(g, 3, lambda g, _, y: step(g, y))
    found = [(p.severity, p.kind, p.node) for p in model_of(graph_def).check()]
    assert found == [("warning", "growing-shape", node) for node in ("loop/Merge", "while")] * grows


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "complex64"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_constant_that_is_not_finite(g, dtype, value, word):
    weights = np.ones((40, 50))
    weights[3, 7] = value
    g.constant(weights, dtype, "weights")
    only(g.graph_def(), "warning", "non-finite-constant", "weights", word, "[3, 7]")


def test_an_infinity_as_a_bound_or_a_mask_is_healthy(g, x):
    g.op("SelectV2", x > 0, g.op("Minimum", x, np.inf), -np.inf)
    assert_quiet(g.graph_def())


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("is_training", "bool"), ("bn/keras_learning_phase", "bool"), ("keep_prob", "float32")],
)
def test_a_training_flag(g, name, dtype):
    g.placeholder(dtype, [], name).named("used")
    g.placeholder("bool", [], "reverse").named("also_used")
    g.op("PlaceholderWithDefault", False, shape=[], name="training").named("has_default")
    only(g.graph_def(), "warning", "training-flag", name, "eed")


@pytest.mark.parametrize(("runs", "severity"), [(True, "error"), (False, "warning")])
class TestAConflictThatNoRunReachesIsAWarning:
    def test_in_a_branch(self, g, runs, severity):
        x = hidden(g)
        g.cond(g.constant(int(runs)) > 0, lambda: conflict(g, x), lambda: x)
        only(revealed(g), severity, "shape-conflict", "cond/then/sum")

    def test_in_a_loop(self, g, runs, severity):
        x = hidden(g)
        count_to(g, int(runs), lambda _: conflict(g, x))
        only(revealed(g), severity, "shape-conflict", "while/sum")

    def test_in_a_loop_in_a_branch(self, g, runs, severity):
        x = hidden(g)
        g.cond(not runs, lambda: 0, lambda: count_to(g, 3, lambda _: conflict(g, x)))
        only(revealed(g), severity, "shape-conflict", "cond/else/while/sum")

    def test_in_a_while(self, g, x, runs, severity):
        def work(g, _, y):
            conflict(g, y)
            return y

        only(while_graph(g, int(runs), work), severity, "shape-conflict", "while/body/sum")

    @pytest.mark.parametrize("op", ["If", "Case"])
    def test_in_a_function_that_is_a_branch(self, g, x, runs, severity, op):
        g.constant(runs if op == "If" else 0 if runs else 7, name="choice")
        graph_def = g.graph_def()
        bad = add_function(graph_def, "bad", FLOATS, lambda g, a: [conflict(g, a)])
        good = add_function(graph_def, "good", FLOATS, lambda g, a: [a])
        choices = {"then_branch": bad, "else_branch": good, "Tcond": "bool"}
        attrs = choices if op == "If" else {"branches": [bad, good]}
        add_node(graph_def, "pick", op, "choice", "x", Tin=FLOATS, Tout=FLOATS, **attrs)
        only(
            graph_def, severity, "shape-conflict", f"pick/{'then' if op == 'If' else 'branch0'}/sum"
        )


def test_a_conflict_that_rests_on_stored_shapes_is_a_warning(g):
    conflict(g, hidden(g).named("custom"))
    graph_def = edited(g, "custom", "x", op="Custom")
    node_named(graph_def, "custom").attr["_output_shapes"].CopyFrom(
        encode_attr([(3,)], "list(shape)")
    )
    found = {(p.severity, p.kind) for p in model_of(graph_def).check()}
    assert found == {("warning", "shape-conflict"), ("warning", "unknown-op")}


def test_a_fault_in_a_function_is_reported_once_and_is_harmless_if_nothing_calls_it(g, x):
    graph_def = g.graph_def()
    function = add_function(graph_def, "f", FLOATS, lambda g, a: [-a])
    graph_def.library.function[0].node_def[0].input[0] = "nowhere"
    only(graph_def, "warning", "missing-input", "f/Neg")
    for name in ("first", "second"):
        add_node(graph_def, name, "PartitionedCall", "x", Tin=FLOATS, Tout=FLOATS, f=function)
    only(graph_def, "error", "missing-input", "first/Neg")


def test_a_missing_function(g, x):
    graph_def = g.graph_def()
    function = add_function(graph_def, "f", FLOATS, lambda g, a: [a])
    add_node(graph_def, "call", "PartitionedCall", "x", Tin=FLOATS, Tout=FLOATS, f=function)
    graph_def.ClearField("library")
    only(graph_def, "error", "malformed-node", "call", "not in the file")


def test_errors_come_first_and_a_long_list_is_cut(g):
    for _ in range(MAX_PROBLEMS_OF_A_KIND + 10):
        g.constant(np.nan)
    conflict(g, hidden(g))
    first, *rest = model_of(revealed(g)).check()
    assert (first.severity, len(rest)) == ("error", MAX_PROBLEMS_OF_A_KIND)
    assert "10 more" in rest[-1].message


def test_a_constant_beyond_the_limit(g):
    g.constant([1.0], name="huge")
    graph_def = g.graph_def()
    node_named(graph_def, "huge").attr["value"].tensor.tensor_shape.dim[0].size = 2**40
    only(graph_def, "warning", "too-large", "huge", "limit is 1.0 GiB")


@pytest.mark.parametrize("in_a_branch", [False, True])
def test_a_function_that_calls_itself(g, x, in_a_branch):
    graph_def = g.graph_def()
    itself = add_function(graph_def, "again", FLOATS, lambda g, y: [g.op("Neg", y, name="next")])
    add_node(graph_def, "call", "PartitionedCall", "x", Tin=FLOATS, Tout=FLOATS, f=itself)
    function = graph_def.library.function[0]
    inner = function.node_def[-1]
    inner.CopyFrom(node_named(graph_def, "call"))
    inner.name, inner.input[:], function.ret["r0"] = "next", ["p0"], "next:output:0"
    if not in_a_branch:
        only(graph_def, "warning", "endless-recursion", "call/next", "again calls itself")
        return
    inner.op, inner.input[:] = "If", ["p0", "p0"]
    for branch in ("then_branch", "else_branch"):
        inner.attr[branch].CopyFrom(inner.attr["f"])
    inner.attr["Tcond"].type = dtypes.to_enum("float32")
    del inner.attr["f"]
    assert_quiet(graph_def)


def damage(graph_def, rng):
    members = [*graph_def.node, *(n for f in graph_def.library.function for n in f.node_def)]
    node, other = rng.choice(members), rng.choice(members)
    kind = rng.randrange(7)
    if kind == 0:
        node.op = other.op
    elif kind == 1:
        node.name = other.name
    elif kind == 2:
        node.input[:] = node.input[: rng.randrange(2)]
    elif kind == 3:
        node.input.append(rng.choice(("", "^")) + other.name)
    elif kind == 4 and node.input:
        node.input[rng.randrange(len(node.input))] = other.name + rng.choice(("", ":1", ":9"))
    elif kind == 5 and node.attr:
        del node.attr[rng.choice(sorted(node.attr))]
    elif node.attr and other.attr:
        value = other.attr[rng.choice(sorted(other.attr))]
        node.attr[rng.choice(sorted(node.attr))].CopyFrom(value)


def damaged_graph(seed):
    rng = random.Random(seed)
    if seed % 2:
        graph_def = random_program(seed, depth=1).graph.graph_def()
    else:
        g = GraphBuilder()
        g.placeholder("float32", [2, 3], "x")
        graph_def = while_graph(g, 3, lambda g, i, y: y + g.op("GatherV2", y, i, 0))
    for _ in range(rng.choice((1, 2, len(graph_def.node) // 3))):
        damage(graph_def, rng)
    return graph_def


@pytest.mark.parametrize("seed", range(60))
def test_any_damage_gives_problems_that_name_nodes(seed):
    model = model_of(damaged_graph(seed))
    for problem in model.check():
        assert loaded(model).root.site_at(problem.node) or problem.severity == "warning"
        assert problem.message.endswith((".", ".)"))
