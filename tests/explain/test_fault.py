"""Why did it fail?"""

import numpy as np
import pytest

from framewalk import GraphBuilder
from tests.explain.asking import ask, name_of

TABLE = np.ones((4, 2), np.float32)
LOOK_UPS = {
    "gather": lambda g, i: g.op("GatherV2", TABLE, g.op("SelectV2", i < 0, i + 4, i), 0),
    "points": lambda g, i: g.op("GatherNd", TABLE, g.op("Pack", [i, i * 0])),
    "subscript": lambda g, i: g.constant(TABLE.T)[..., i],
    "scatter": lambda g, i: g.op("TensorScatterUpdate", TABLE, i[None, None], TABLE[:1]),
    "segments": lambda g, i: g.op("UnsortedSegmentSum", TABLE[:1], i[None], 4),
    "labels": lambda g, i: g.op("SparseSoftmaxCrossEntropyWithLogits", TABLE.T[:1], i[None])[0],
    "array": lambda g, i: g.tensor_array("float32", 4).unstack(TABLE).read(i),
    "list": lambda g, i: g.op(
        "TensorListGetItem", g.op("TensorListFromTensor", TABLE, -1), i, -1, element_dtype="float32"
    ),
}


@pytest.mark.parametrize("name", LOOK_UPS)
def test_an_index_out_of_range_leads_to_the_sum_that_made_it(name):
    g = GraphBuilder()

    def body(i, total):
        found = LOOK_UPS[name](g, g.op("AddV2", i, 1, name="next"))
        return i + 1, total + g.op("Sum", g.op("Reshape", found, [-1]), 0)

    g.while_loop(lambda i, _: i < 4, body, [0, 0.0])[1].named("out")
    cause = ask(g, "fault")[-1]
    assert name_of(cause) == "next" and "AddV2(3, 1) = 4 in iteration 3" in cause.text


def test_a_token_too_large_for_an_embedding_is_found_in_the_feed():
    g = GraphBuilder()
    tokens = g.op("Transpose", g.placeholder("float32", [None, None], name="tokens"), [1, 0])
    g.op("GatherV2", TABLE, g.cast(tokens, "int32"), 0, name="out")
    cause = ask(g, "fault", {"tokens": [[1, 2, 9], [0, 3, 1]]})[-1]
    assert cause.text == "tokens was fed 9 at element [0,2]."


def test_an_assertion_leads_to_the_part_of_it_that_is_false():
    g = GraphBuilder()
    x = g.placeholder("float32", [None], name="x")
    both = g.op("LogicalAnd", g.op("Greater", x, 0.0), g.op("Less", x, 5.0, name="small"))
    with g.control_dependencies([g.op("Assert", g.op("All", both, 0), [x])]):
        g.op("Neg", x, name="out")
    cause = ask(g, "fault", {"x": [1, 7, 2]})[-1]
    assert cause.text == "small gave false at element [1], from Less(7, 5)."


def test_a_division_by_zero_leads_to_the_divisor():
    g = GraphBuilder()
    n = g.placeholder("int32", [], name="n")
    g.op("FloorDiv", n * 2, g.op("Sub", n, 3, name="gap"), name="out")
    assert name_of(ask(g, "fault", {"n": 3})[-1]) == "gap"


@pytest.mark.parametrize(
    "clash",
    [
        lambda g, x: x + TABLE.T,
        lambda g, x: x @ TABLE,
        lambda g, x: g.op("BiasAdd", x, TABLE[:, 0]),
        lambda g, x: g.op("ConcatV2", [TABLE.T, x], 0),
    ],
)
def test_a_shape_conflict_leads_to_the_op_that_set_the_size(clash):
    g = GraphBuilder()
    x = g.placeholder("float32", [None, None], name="x")
    cut = g.op("Slice", x, [1, 0], [-1, -1], name="cut")
    clash(g, g.op("Relu", g.op("Transpose", cut @ TABLE[:2], [1, 0]))).named("out")
    cause = ask(g, "fault", {"x": TABLE})[-1]
    assert cause.text.startswith("The 3 is axis 0 of cut") and "Either" not in cause.text


def test_a_failure_on_an_empty_tensor_leads_to_what_emptied_it():
    g = GraphBuilder()
    x = g.placeholder("float32", [None], name="x")
    g.op("Where", g.op("Greater", x, 5.0, name="large"))[0].named("out")
    assert name_of(ask(g, "fault", {"x": [1, 2]})[-1]) == "large"
