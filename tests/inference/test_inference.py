import tracemalloc

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from framewalk.graph.attrs import encode_attr
from framewalk.inference import why_this_shape
from tests.inference.functions import add_function, node_named
from tests.internals import loaded
from tests.ops.harness import add_node, model_of


@pytest.fixture
def g():
    return GraphBuilder()


@pytest.fixture
def x(g):
    return g.placeholder("float32", [None, 3], "x")


@pytest.fixture
def n(g):
    return g.placeholder("int32", [], "n")


def shapes_of(g, *tensors, inputs=None):
    types = loaded(g.model()).infer(inputs)
    assert not types.errors
    return [types[tensor.name].shape for tensor in tensors]


def repeat(g, n, step, *starts):
    """The builder is told nothing of the shapes, so all that is known is inferred."""
    return g.while_loop(
        lambda i, *_: i < n,
        lambda i, *values: (i + 1, *step(i, *values)),
        [0, *starts],
        [(), *[None] * len(starts)],
    )[1:]


def state_shapes(node, *shapes):
    node.attr["_output_shapes"].CopyFrom(encode_attr(shapes, "list(shape)"))


def test_symbols_and_given_shapes_pass_through_nested_loops(g, x, n):
    def inner(_, y):
        return repeat(g, n, lambda _, z: [z @ np.eye(3)], y)

    (end,) = repeat(g, n, inner, x)
    assert shapes_of(g, end) == [("batch", 3)]
    assert shapes_of(g, end, inputs={"x": (8, 3)}) == [(8, 3)]
    assert shapes_of(g, end, inputs={"x": ("rows", None)}) == [("rows", 3)]


def test_two_inputs_do_not_share_a_symbol(g, x):
    first, second = shapes_of(g, x, g.placeholder("float32", [None, 3]))
    assert first[0] != second[0]


def test_a_given_shape_must_fit(g, x):
    with pytest.raises(FramewalkError, match=r"\[8,4\] and \[\?,3\]"):
        loaded(g.model()).infer({"x": (8, 4)})


def test_only_the_size_that_changes_is_lost(g, n):
    ends = repeat(
        g,
        n,
        lambda _, a, b, c: [g.op("ConcatV2", [a, a], 0), b, g.op("ExpandDims", c, 0)],
        *[np.ones((1, 3))] * 3,
    )
    assert shapes_of(g, *ends) == [(None, 3), (1, 3), None]


def test_a_change_that_takes_several_iterations_to_arrive(g, n):
    starts = [np.ones((1, 3)), np.ones((1, 3)), np.ones((1, 3)), np.ones((2, 3))]
    ends = repeat(g, n, lambda _, a, b, c, d: [b, c, d, d], *starts)
    assert shapes_of(g, *ends) == [(None, 3)] * 3 + [(2, 3)]


def test_a_counter_is_not_a_constant_but_an_unchanged_variable_is(g, n):
    counter, fixed = repeat(g, n, lambda _, counter, fixed: [counter + 1, fixed], 2, 2)
    assert shapes_of(g, g.op("Fill", [counter, fixed], 0)) == [(None, 2)]


def test_branches_keep_what_they_share(g, x, n):
    assert shapes_of(
        g, g.cond(n > 0, lambda: x, lambda: -x), g.cond(n > 0, lambda: x, lambda: x[0][None])
    ) == [("batch", 3), (None, 3)]


def test_partly_known_values_reach_a_reshape(g, x):
    shape = g.op("Shape", x)
    target = g.op("ConcatV2", [shape[:1], [1, shape[1]]], 0)
    assert shapes_of(g, g.op("Reshape", x, target)) == [("batch", 1, 3)]


def test_a_default_may_be_fed_so_its_value_is_not_known(g):
    size = g.op("PlaceholderWithDefault", [2], shape=[1])
    assert shapes_of(g, g.op("Fill", size, 0)) == [(None,)]


def test_bitcast_follows_the_widths(g, x):
    narrow = g.bitcast(x, "uint8")
    assert shapes_of(g, narrow, g.bitcast(narrow, "int32")) == [("batch", 3, 4), ("batch", 3)]


def test_a_tensor_array_carries_its_size_and_what_a_loop_writes(g, x, n):
    empty = g.tensor_array("float32", 5, identical_element_shapes=False)
    (array,) = repeat(g, n, lambda i, array: [array.write(i, x)], empty)
    assert shapes_of(g, array.read(0), array.stack(), array.concat()) == [
        ("batch", 3),
        (5, "batch", 3),
        (None, 3),
    ]


def test_a_later_write_widens_an_earlier_read(g, x, n):
    reads = []

    def step(i, array):
        reads.append(array.read(i))
        return [array.write(i + 1, np.ones((2, 3)))]

    empty = g.tensor_array("float32", dynamic_size=True, identical_element_shapes=False)
    (array,) = repeat(g, n, step, empty.write(0, np.ones((1, 3))))
    assert shapes_of(g, reads[0], array.stack()) == [(None, 3), (None, None, 3)]


def test_lists_and_stacks_carry_their_items(g, x, n):
    empty = g.op("TensorListReserve", -1, 4, element_dtype="float32")
    (items,) = repeat(g, n, lambda i, items: [g.op("TensorListSetItem", items, i, x)], empty)
    stack = g.op("StackV2", -1, elem_type="float32")
    popped = g.op("StackPopV2", stack, elem_type="float32")
    g.op("StackPushV2", stack, x)
    stacked = g.op("TensorListStack", items, -1, element_dtype="float32")
    assert shapes_of(g, stacked, popped) == [(4, "batch", 3), ("batch", 3)]


def test_a_list_that_is_put_inside_itself_reaches_a_fixed_point(g, n):
    def empty():
        return g.op("EmptyTensorList", -1, -1, element_dtype="variant")

    (end,) = repeat(g, n, lambda _, items: [g.op("TensorListPushBack", empty(), items)], empty())
    assert shapes_of(g, end)[0] in ((), None)


def test_a_variable_keeps_its_shape_in_a_loop(g, n):
    weights = g.variable(np.ones((2, 3)))
    assert shapes_of(g, *repeat(g, n, lambda _, y: [y + weights], np.ones((2, 3)))) == [(2, 3)]


def test_an_assignment_that_is_told_not_to_validate_may_change_the_shape(g, x):
    variable = g.op("VariableV2", dtype="float32", shape=[2, 3])
    g.op("Assign", variable, x, validate_shape=False)
    assert shapes_of(g, variable + 1) == [(None, 3)]


def test_a_while_is_typed_like_a_frame(g, x):
    g.constant(np.ones((1, 3), np.float32), name="row")
    graph_def, both = g.graph_def(), ["float32"] * 2
    test = add_function(graph_def, "test", both, lambda g, a, b: [g.op("Size", b) < 9])
    step = add_function(graph_def, "step", both, lambda g, a, b: [-a, g.op("ConcatV2", [b, b], 0)])
    add_node(graph_def, "while", "While", "x", "row", T=both, cond=test, body=step)
    types = loaded(model_of(graph_def)).infer()
    assert [types[name].shape for name in ("while:0", "while:1", "while/body/Neg")] == [
        ("batch", 3),
        (None, 3),
        ("batch", 3),
    ]


def test_each_call_of_a_function_has_its_own_types(g, x):
    g.constant([1.0], name="one")
    graph_def, floats = g.graph_def(), ["float32"]
    negate = add_function(graph_def, "negate", floats, lambda g, a: [-a])
    for name in ("x", "one"):
        add_node(
            graph_def, f"on_{name}", "PartitionedCall", name, Tin=floats, Tout=floats, f=negate
        )
    types = loaded(model_of(graph_def)).infer()
    assert (types["on_x/Neg"].shape, types["on_one/Neg"].shape) == (("batch", 3), (1,))


def test_stored_shapes_help_past_an_unknown_op_and_are_marked(g, x):
    g.op("Neg", x.named("custom"), name="after")
    graph_def = g.graph_def()
    node_named(graph_def, "custom").op = "Custom"
    state_shapes(node_named(graph_def, "custom"), (7, 2))
    types = loaded(model_of(graph_def)).infer()
    assert (types["after"].shape, types.from_file) == ((7, 2), {"custom:0"})
    assert "not proved" in why_this_shape(types, "after")[-1].text


def test_stored_shapes_never_override_what_is_proved(g, x):
    g.op("Neg", x, name="y")
    graph_def = g.graph_def()
    state_shapes(node_named(graph_def, "y"), (1, 9))
    types = loaded(model_of(graph_def)).infer()
    assert (types["y"].shape, types.from_file) == (("batch", 3), set())


def test_no_large_tensor_is_made_to_fold_a_constant(g):
    size = 10**8
    large = [
        g.op("Fill", [size], 1),
        g.op("Range", 0, size, 1),
        g.op("Tile", [1], [size]),
        g.op("BroadcastTo", 1, [size]) + 1,
        g.op("Pad", [1], [[0, size - 1]]),
        g.op("OneHot", 1, size, 1, 0),
        g.constant(1, name="repeated"),
    ]
    graph_def = g.graph_def()
    repeated = node_named(graph_def, "repeated").attr["value"].tensor
    repeated.ClearField("tensor_content")
    repeated.tensor_shape.dim.add(size=size)
    model = model_of(graph_def)
    tracemalloc.start()
    try:
        types, problems = loaded(model).infer(), model.check()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert ({types[tensor.name].shape for tensor in large}, problems) == ({(size,)}, [])
    assert peak < size / 100


def test_a_conflict_does_not_spread(g, x):
    g.op("Neg", g.op("AddV2", x, np.ones((2, 3)), name="sum"), name="after")
    types = loaded(g.model()).infer({"x": (5, 3)})
    assert (list(types.errors), types["after"].dtype) == (["sum"], "float32")


def test_why_goes_back_to_the_input_past_nodes_that_change_nothing(g, x):
    out = g.op("Tanh", g.op("Neg", -x @ np.ones((3, 5))))
    reasons = why_this_shape(loaded(g.model()).infer(), out.name)
    assert [reason.node for reason in reasons] == ["Tanh", "MatMul", "x"]
    assert not any(reason.is_loss for reason in reasons)


def test_why_goes_through_a_tensor_array(g, x):
    out = g.tensor_array("float32", 1).write(0, x).stack()
    assert why_this_shape(loaded(g.model()).infer(), out.name)[-1].node == "x"


@pytest.mark.parametrize(
    ("build", "node", "words"),
    [
        (lambda g, x, n: g.op("Where", x), "Where", "values"),
        (
            lambda g, x, n: g.cond(n > 0, lambda: np.ones(1), lambda: np.ones(2)),
            "cond/Merge",
            "branches",
        ),
        (
            lambda g, x, n: repeat(g, n, lambda _, a: [g.op("Tile", a, [2])], [1])[0],
            "while/Merge_1",
            "from [1] to [2]",
        ),
    ],
)
def test_why_names_the_node_where_a_size_was_lost(g, x, n, build, node, words):
    out = -build(g, x, n)
    last = why_this_shape(loaded(g.model()).infer(), out.name)[-1]
    assert (last.node, last.is_loss) == (node, True)
    assert words in last.text
