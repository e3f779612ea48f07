"""The array ops: values that are easy to get wrong, messages, and what their rules keep."""

import itertools

import numpy as np
import pytest

from framewalk.errors import LimitError, OpError, ShapeError
from framewalk.ops.arrays import joining, reshaping, slicing
from framewalk.ops.facts import Fact
from framewalk.schemas import message_class
from tests.internals import loaded
from tests.ops.harness import add_node, model_of, run_op

NO_MASKS = dict.fromkeys(
    ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0
)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("StridedSlice", ([b"a", b"b\0"], [-1], [0], [1]), {"shrink_axis_mask": 1}, b"b\0"),
        ("StridedSlice", ([1, 2, 3], [9], [0], [-2]), {"end_mask": 1}, [3, 1]),
        ("Gather", ([b"a\0", b"b"], 0), {}, b"a\0"),
        ("GatherV2", ([[1, 2], [3, 4]], [[1], [0]], 1), {"batch_dims": 1}, [[2], [3]]),
        ("GatherNd", ([1, 2], [[1], [-1]]), {"bad_indices_policy": "IGNORE"}, [2, 0]),
        ("Pad", ([b"a"], [[1, 0]]), {}, [b"", b"a"]),
        ("MirrorPad", ([1, 2, 3], [[2, 1]]), {"mode": "REFLECT"}, [3, 2, 1, 2, 3, 2]),
        ("MirrorPad", ([1, 2, 3], [[2, 1]]), {"mode": "SYMMETRIC"}, [2, 1, 1, 2, 3, 3]),
        ("OneHot", ([-1, 1, 2], 2, 7, 0), {}, [[0, 0], [0, 7], [0, 0]]),
        ("Bitcast", (1.0,), {"type": "uint8"}, [0, 0, 128, 63]),
        ("ScatterNd", ([[1], [1]], [2, 3], [3]), {}, [0, 5, 0]),
        ("TensorScatterUpdate", ([0, 0], [[1], [1]], [2, 3]), {}, [0, 3]),
        ("ResourceScatterDiv", ([-29, 5], [0, 0], [2, 4]), {}, [-3, 5]),
        ("DynamicStitch", ([[2], [0, 2]], [[5], [6, 7]]), {}, [6, 0, 7]),
    ],
)
def test_values(op, inputs, attrs, expected):
    assert run_op(op, *inputs, **attrs).tolist() == expected


def test_unique_keeps_the_order_and_every_nan():
    values, numbers, counts = run_op("UniqueWithCounts", [3.0, np.nan, -0.0, 3.0, np.nan, 0.0])
    np.testing.assert_array_equal(values, [3, np.nan, 0, np.nan])
    assert (numbers.tolist(), counts.tolist()) == ([0, 1, 2, 0, 3, 2], [2, 1, 2, 1])


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "words"),
    [
        ("Reshape", (ones(2, 3), [4, -1]), {}, "[2,3], which has 6 elements, cannot be reshaped"),
        ("Bitcast", (np.ones((2, 8), np.uint8),), {"type": "float32"}, "axis must have size 4"),
        ("Gather", (ones(3), [[0, 1], [-1, 5]]), {}, "indices[1, 0] = -1 is not in [0, 3)"),
        ("GatherNd", (ones(2, 3), [[0, 0], [1, 3]]), {}, "indices[1] = [1, 3] is outside"),
        ("ConcatV2", ([ones(1, 2), ones(1, 3)], 0), {}, "[1,2] and [1,3] cannot be joined"),
        ("StridedSlice", (ones(3), [3], [4], [1]), {"shrink_axis_mask": 1}, "Index 3 is out of"),
        ("ScatterDiv", ([4], [0], [0]), {}, "cannot be divided by 0"),
    ],
)
def test_messages(op, inputs, attrs, words):
    with pytest.raises(OpError) as caught:
        run_op(op, *inputs, **attrs)
    assert words in caught.value.message


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Fill", ([2**20, 2**20], 1.0)),
        ("Tile", (ones(2**10), [2**30])),
        ("BroadcastTo", (1.0, [2**20, 2**20])),
        ("Pad", (ones(1, 1), [[0, 2**20], [0, 2**20]])),
        ("OneHot", (np.zeros(2**10, np.int32), 2**30, 1.0, 0.0)),
        ("ScatterNd", ([[0, 0]], ones(1), [2**20, 2**20])),
        ("DynamicStitch", ([np.full(200, 2**30, np.int32)], [ones(200, 2**10)])),
        ("UniqueV2", (ones(2**27, 0), [0])),
    ],
)
def test_a_huge_result_is_refused_before_it_is_allocated(op, inputs):
    with pytest.raises(LimitError):
        run_op(op, *inputs)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (("batch", 4, 5), [-1, 20], ("batch", 20)),
        (("batch", 4, 5), ["batch", -1], ("batch", 20)),
        (("batch", "time", 4, 5), ["batch", "time", -1], ("batch", "time", 20)),
        (("batch", 4, 5), [None, 20], ("batch", 20)),
        (("batch", 4, 5), [-1, 5], (None, 5)),
        ((6, 4), ["n", 4], (6, 4)),
        (None, ["batch", -1, 3], ("batch", None, 3)),
    ],
)
def test_reshape_cancels_symbols(source, target, expected):
    assert reshaping.reshape_type(Fact(source), Fact.of_elements(target)) == expected


def test_reshape_is_sound_for_every_size_of_its_symbols_and_unknowns():
    sources = itertools.product(("a", "b", 0, 2, 6), repeat=2)
    for source, target in itertools.product(
        sources, itertools.product(("a", "b", None, -1, 0, 3), repeat=2)
    ):
        try:
            inferred = reshaping.reshape_type(Fact(source), Fact.of_elements(target))
        except ShapeError:
            inferred = None
        for a, b, unknown in itertools.product((0, 1, 3), (0, 1, 3), (-1, 0, 2, 4)):
            sizes = {"a": a, "b": b, None: unknown}
            x = np.empty([sizes.get(dim, dim) for dim in source])
            shape = np.array([sizes.get(dim, dim) for dim in target])
            try:
                reshaping.reshape_type(Fact(x.shape), Fact.of(shape))
            except ShapeError:
                continue
            assert inferred is not None, f"{source} to {target} can run"
            for dim, size in zip(inferred, reshaping.reshape(x, shape).shape, strict=True):
                assert dim is None or sizes.get(dim, dim) == size, (source, target, sizes)


def test_slices_keep_a_symbol_only_when_they_take_the_whole_axis():
    x, elements = Fact(("a", "b", "c")), Fact.of_elements
    bounds = elements([0, 1, -1]), elements(["a", "b", 0]), elements([1, 1, -1])
    assert slicing.strided_slice_type(x, *bounds, **NO_MASKS | {"end_mask": 4}) == ("a", None, "c")
    assert slicing.slice_type(x, elements([0, 1, None]), elements([-1, -1, "n"])) == (
        "a",
        None,
        "n",
    )


def test_split_works_out_the_one_size_that_is_unknown():
    parts = joining.split_v_type(
        Fact(("n", 9)), Fact.of_elements([2, None]), Fact.of_elements(1), num_split=2
    )
    assert parts == [("n", 2), ("n", 7)]


def test_a_symbol_flows_through_shape_arithmetic():
    graph, index = message_class("GraphDef")(), {"T": "int32"}
    graph.versions.producer = 1000
    add_node(graph, "x", "Placeholder", dtype="float32", shape=(None, 4, 5))
    for name, value in {"zero": [0], "one": [1], "rest": -1}.items():
        add_node(graph, name, "Const", dtype="int32", value=np.array(value, np.int32))
    add_node(graph, "shape", "Shape", "x", T="float32")
    add_node(
        graph,
        "n",
        "StridedSlice",
        "shape",
        "zero",
        "one",
        "one",
        Index="int32",
        shrink_axis_mask=1,
        **index,
    )
    add_node(graph, "target", "Pack", "n", "rest", N=2, **index)
    add_node(graph, "flat", "Reshape", "x", "target", T="float32")
    types = loaded(model_of(graph)).infer()
    batch = types["x:0"].shape[0]
    assert isinstance(batch, str)
    assert types["flat:0"].shape == (batch, 20)
