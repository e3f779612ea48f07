"""Every array op against TensorFlow's, on drawn inputs and on invalid ones."""

import numpy as np
import pytest

from framewalk import dtypes
from framewalk.formats.graph_defs import TensorFlowNode
from framewalk.graph.nodes import TensorRef
from framewalk.inference.evaluate import evaluate
from framewalk.ops.facts import Fact
from framewalk.ops.registry import all_ops
from tests.ops.harness import OpGraph, model_of, run_op
from tests.oracle.array_cases import DRAWERS, i32, pick
from tests.oracle.harness import assert_same, check_op, check_op_fails, draw, run_tensorflow, seeded

COMPILED_ONLY = ("XlaDynamicSlice", "XlaDynamicUpdateSlice")  # drawn in test_export_ops.py
MANY_CASES = ("Reshape", "StridedSlice", "GatherV2", "Bitcast")


def test_every_op_is_drawn():
    kernels = {name: op.kernel for name, op in all_ops().items() if op.kernel}
    ours = {
        name
        for name, kernel in kernels.items()
        if ".ops.arrays." in getattr(kernel, "__module__", "")
    }
    assert ours == {*DRAWERS, *COMPILED_ONLY}


@pytest.mark.parametrize("op", DRAWERS)
def test_drawn_inputs(op):
    for seed in range(80 if op in MANY_CASES else 16):
        inputs, attrs = DRAWERS[op](seeded(op, seed), op)
        check_op(op, *inputs, **attrs)


@pytest.mark.parametrize("op", ["SpaceToDepth", "DepthToSpace"])
def test_channels_first_is_the_transpose_of_channels_last(op):
    """TensorFlow's CPU has only NHWC, so that is what the other formats are held to."""
    x = draw(seeded(op), (2, 4, 6, 16), "int32", 0, 999)
    _, (want,) = check_op(op, x, block_size=2)
    for data_format, inner in (("NCHW", ()), ("NCHW_VECT_C", (4,))):
        given, expected = (
            np.moveaxis(a.reshape(*a.shape[:3], -1, *inner), 3, 1) for a in (x, want)
        )
        assert np.array_equal(run_op(op, given, block_size=2, data_format=data_format), expected)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("Reshape", (ones(0, 6), [0, 2, -1]), {}),
        ("ConcatV2", ([ones(0, 2), ones(3, 2)], 0), {}),
        ("StridedSlice", (ones(3, 4), i32([]), i32([]), i32([])), {}),
        ("StridedSlice", (ones(3), [2**31 - 1], [-(2**31)], [-1]), {}),
        ("GatherV2", (ones(2, 0), [5], 0), {}),
        ("GatherNd", (ones(0, 2), i32([]).reshape(0, 1)), {}),
        ("ScatterNd", (i32([]).reshape(0, 1), ones(0), [0]), {}),
        ("ScatterNd", ([[1], [1]], [True, True], [3]), {}),
        ("ScatterDiv", (ones(2), [0], [0.0]), {}),
        ("ScatterAdd", (ones(2), i32([]), ones(0)), {}),
        ("Unique", (np.float32([np.nan, -0.0, np.nan, 0.0]),), {}),
        ("Unique", (np.float16([np.nan, -0.0, np.nan, 0.0, -0.0]),), {}),
        ("ListDiff", (np.float16([-0.0, 0.0]), np.float16([-0.0])), {}),
        ("UniqueV2", (ones(3, 0), [0]), {}),
        ("UniqueV2", (ones(0, 3), [0]), {}),
        ("LowerBound", (ones(1, 3) * [3, 1, 2], ones(1, 3) * [1, 2, 3]), {}),
        ("MirrorPad", (ones(0, 2), [[0, 0], [1, 1]]), {"mode": "SYMMETRIC"}),
        ("DynamicStitch", ([i32([])], [ones(0, 2)]), {}),
        ("Roll", (ones(0, 2), 1, 0), {}),
    ],
)
def test_corners(op, inputs, attrs):
    check_op(op, *inputs, **attrs)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("Reshape", (ones(6), [4, -1]), {}),
        ("Reshape", (ones(6), [-1, -1]), {}),
        ("Reshape", (ones(6), [-2, 3]), {}),
        ("Reshape", (ones(6), [0, -1]), {}),
        ("Reshape", (ones(6), [[2, 3]]), {}),
        ("ExpandDims", (ones(2), 2), {}),
        ("ExpandDims", (ones(2), [0, 1]), {}),
        ("Squeeze", (ones(2, 1),), {"squeeze_dims": [0]}),
        ("Squeeze", (ones(2, 1),), {"squeeze_dims": [2]}),
        ("Bitcast", (np.ones((2, 8), np.uint8),), {"type": "float32"}),
        ("Bitcast", (np.uint8(1),), {"type": "float32"}),
        ("Bitcast", ([True],), {"type": "uint8"}),
        ("Transpose", (ones(2, 3), [0, 0]), {}),
        ("Transpose", (ones(2, 3), [0, 2]), {}),
        ("Transpose", (ones(2, 3), [0]), {}),
        ("InvertPermutation", ([0, 0],), {}),
        ("InvertPermutation", ([0, -1],), {}),
        ("Reverse", (ones(2, 3), [True]), {}),
        ("ReverseV2", (ones(2, 3), [1, -1]), {}),
        ("ReverseSequence", (ones(2, 3), [1, 4]), {"seq_dim": 1}),
        ("ReverseSequence", (ones(2, 3), [1, -1]), {"seq_dim": 1}),
        ("ReverseSequence", (ones(2, 3), [1]), {"seq_dim": 1}),
        ("Roll", (ones(2), [1, 1], [0]), {}),
        ("Roll", (ones(2), 1, 1), {}),
        ("Fill", ([-1], 1.0), {}),
        ("Fill", ([2], [1.0, 2.0]), {}),
        ("Tile", (ones(2), [-1]), {}),
        ("Tile", (ones(2), [1, 1]), {}),
        ("BroadcastTo", (ones(2), [3]), {}),
        ("BroadcastTo", (ones(1, 2), [2]), {}),
        ("BroadcastTo", (ones(2), [1]), {}),
        ("BroadcastArgs", ([2], [3]), {}),
        ("BroadcastGradientArgs", ([2], [3]), {}),
        ("OneHot", ([1], -1, 1.0, 0.0), {}),
        ("OneHot", ([1], 2, 1.0, 0.0), {"axis": 2}),
        ("Pack", ([ones(1), ones(2)],), {}),
        ("Pack", ([ones(1)],), {"axis": 2}),
        ("Unpack", (ones(3),), {"num": 2}),
        ("ConcatV2", ([ones(1, 2), ones(1, 3)], 0), {}),
        ("ConcatV2", ([ones(1, 2), ones(2)], 0), {}),
        ("ConcatV2", ([ones(), ones()], 0), {}),
        ("ConcatOffset", (0, [[1, 2], [1, 3]]), {}),
        ("Split", (0, ones(5)), {"num_split": 2}),
        ("SplitV", (ones(5), [2, 2], 0), {"num_split": 2}),
        ("SplitV", (ones(5), [6, -1], 0), {"num_split": 2}),
        ("SplitV", (ones(5), [-1, -1], 0), {"num_split": 2}),
        ("Slice", (ones(3), [2], [2]), {}),
        ("Slice", (ones(3), [-1], [1]), {}),
        ("Slice", (ones(3), [4], [-1]), {}),
        ("StridedSlice", (ones(3), [3], [4], [1]), {"shrink_axis_mask": 1}),
        ("StridedSlice", (ones(3), [1], [0], [-1]), {"shrink_axis_mask": 1}),
        ("StridedSlice", (ones(3), [0], [1], [0]), {}),
        ("StridedSlice", (ones(3), [0, 0], [1, 1], [1, 1]), {}),
        ("StridedSlice", (ones(3), [0, 0], [1], [1]), {}),
        ("StridedSlice", (ones(3), 0, 1, 1), {}),
        ("StridedSlice", (ones(3), [0, 0], [1, 1], [1, 1]), {"ellipsis_mask": 3}),
        ("StridedSliceGrad", ([3], [0], [2], [1], ones(1)), {}),
        ("StridedSliceAssign", (ones(3), [0], [2], [1], ones(3)), {}),
        ("Pad", (ones(3), [[-1, 0]]), {}),
        ("Pad", (ones(3), [1, 0]), {}),
        ("MirrorPad", (ones(3), [[3, 0]]), {"mode": "REFLECT"}),
        ("MirrorPad", (ones(3), [[0, 4]]), {"mode": "SYMMETRIC"}),
        ("MirrorPadGrad", (ones(3), [[2, 2]]), {"mode": "SYMMETRIC"}),
        ("SpaceToBatchND", (ones(1, 3), [2], [[0, 0]]), {}),
        ("SpaceToBatchND", (ones(1, 3), [0], [[0, 0]]), {}),
        ("BatchToSpaceND", (ones(3, 1), [2], [[0, 0]]), {}),
        ("BatchToSpaceND", (ones(2, 1), [2], [[2, 1]]), {}),
        ("SpaceToDepth", (ones(1, 3, 2, 1),), {"block_size": 2}),
        ("DepthToSpace", (ones(1, 1, 1, 6),), {"block_size": 2}),
        ("Unique", (ones(2, 2),), {}),
        ("UniqueV2", (ones(2, 2), [0, 1]), {}),
        ("UpperBound", (ones(2, 2), ones(1, 2)), {}),
        ("UnravelIndex", ([6], [2, 3]), {}),
        ("UnravelIndex", ([0], [2, 0]), {}),
        ("DataFormatVecPermute", ([1, 2, 3],), {}),
        ("DynamicPartition", (ones(2), [0, 2]), {"num_partitions": 2}),
        ("DynamicPartition", (ones(2), [0]), {"num_partitions": 2}),
        ("DynamicStitch", ([[1, -1]], [ones(2)]), {}),
        ("DynamicStitch", ([[0], [1]], [ones(1, 2), ones(1, 3)]), {}),
        ("Gather", (ones(2), [-1]), {}),
        ("GatherV2", (ones(2), np.arange(200), 0), {}),
        ("GatherV2", (ones(2, 2), [[0]], 1), {"batch_dims": 1}),
        ("GatherV2", (ones(), 0, 0), {}),
        ("ResourceGather", (ones(2), [2]), {"dtype": "float32"}),
        ("ResourceGather", (ones(2), [0]), {"dtype": "int32"}),
        ("GatherNd", (ones(2, 2), [[0, -1]]), {}),
        ("GatherNd", (ones(2, 2), [[0, 0, 0]]), {}),
        ("GatherNd", (ones(2), [[0]]), {"bad_indices_policy": "WRAP"}),
        ("ScatterNd", ([[2]], ones(1), [2]), {}),
        ("ScatterNd", ([[0]], ones(2), [2]), {}),
        ("TensorScatterAdd", (ones(2, 2), [[0]], ones(1, 1)), {}),
        ("TensorScatterUpdate", (ones(3), [1], 5.0), {}),
        ("ScatterNd", ([2, 0], [5.0, 6.0], [3]), {}),
        ("ScatterUpdate", (ones(2), [-1], ones(1)), {}),
        ("ScatterAdd", (ones(2, 2), [0], ones(1, 1)), {}),
        ("ResourceScatterDiv", (ones(2), [0], [0.0]), {}),
        ("ResourceScatterNdUpdate", (ones(2), [[2]], ones(1)), {}),
        ("InplaceAdd", (ones(2, 2), [0], ones(1, 3)), {}),
    ],
)
def test_invalid_inputs(op, inputs, attrs):
    error = check_op_fails(op, *inputs, **attrs)
    assert "failed on these inputs" not in error.message, "the words should be ours, not NumPy's"


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Reshape", (ones(1), -1)),
        ("Fill", (3, [1.0])),
        ("ScatterNdNonAliasingAdd", (ones(3, 2), [2], ones(1, 2))),
    ],
)
def test_what_tensorflow_runs_only_while_shapes_are_unknown(op, inputs):
    built = OpGraph(op, inputs, {})
    graph_def = built.graph_def(dict.fromkeys(range(len(inputs))))
    feeds = {f"in{index}:0": value for index, value in enumerate(built.values)}
    assert_same(run_op(op, *inputs), *run_tensorflow(graph_def, ["op:0"], feeds))


def partly_known(rng, value, dtype):
    """Any size or small integer may be unknown or a symbol, of which each number has two."""

    def blur(number):
        symbols = [f"a{number}", f"b{number}"] if number >= 0 else []
        return pick(rng, [number, number, number, None, *symbols])

    if value.dtype.kind == "i" and rng.random() < 0.8:
        elements = np.array([blur(number) for number in value.ravel().tolist()], object)
        fact = Fact.of_elements(elements.reshape(value.shape))
        known = None if fact.value is None else value
        return Fact(value.shape, dtype, known, fact.partial)
    return Fact(tuple(map(blur, value.shape)), dtype)


def assert_allows(dims, numbers, context):
    for dim, number in zip(dims, numbers, strict=True):
        assert dim in (None, number, f"a{number}", f"b{number}"), context


@pytest.mark.parametrize("op", [op for op in DRAWERS if not op.startswith("Resource")])
def test_rules_are_sound_on_symbols_and_partly_known_values(op):
    for seed in range(20):
        rng = seeded(op, "symbols", seed)
        built = OpGraph(op, *DRAWERS[op](rng, op))
        graph_def = built.graph_def()
        results = model_of(graph_def).run(built.outputs, targets=["op"])
        node = TensorFlowNode(graph_def.node[-1], built.signature)
        node.inputs = tuple(TensorRef(f"in{index}") for index in range(len(built.values)))
        for _ in range(10):
            facts = [partly_known(rng, *it) for it in zip(built.values, built.dtypes, strict=True)]
            for fact, result in zip(
                evaluate(node, all_ops()[op], facts, None), results, strict=True
            ):
                if fact.shape is not None:
                    assert_allows(fact.shape, result.shape, (facts, fact))
                if dtypes.is_integer(fact.dtype) and fact.as_dims() is not None:
                    assert_allows(fact.as_dims(), result.ravel().tolist(), (facts, fact))
