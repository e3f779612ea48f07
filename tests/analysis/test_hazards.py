"""Each warning about serving, beside a healthy twin."""

import numpy as np
import pytest

import framewalk
from framewalk import GraphBuilder
from framewalk.analysis import hazards
from framewalk.graph.nodes import TensorRef
from framewalk.schemas import message_class
from tests.exports import DEFAULT, SERVE, write_export
from tests.formats.samples import saved_model
from tests.graphs import graph_def_of
from tests.inference.functions import node_named
from tests.internals import loaded
from tests.ops.harness import model_of


@pytest.fixture
def g():
    return GraphBuilder()


@pytest.fixture
def x(g):
    return g.placeholder("float32", [None, 2, 2, 3], "x")


def warnings(model):
    return [(problem.kind, problem.node) for problem in model.check()]


def deployment(model):
    inner = loaded(model)
    return hazards.Deployment(inner.file, inner.root, inner.infer())


def floats(*shape):
    return np.ones(shape, np.float32)


def uniform(g, x):
    return g.op("RandomUniform", g.op("Shape", x), dtype="float32", name="draw")


def by_select(g, x, rate):
    keep = g.op("GreaterEqual", uniform(g, x), rate)
    return g.op("SelectV2", keep, x / (1.0 - rate), 0.0, name="dropped")


def by_cast(g, x, rate):
    keep = g.op("Cast", g.op("GreaterEqual", uniform(g, x) * 1.0 + 0.0, rate), DstT="float32")
    return g.op("Mul", x * (1.0 / (1.0 - rate)), keep, name="dropped")


def by_floor(g, x, rate):
    keep = 1.0 - rate
    return g.op("Mul", x / keep, g.op("Floor", keep + uniform(g, x)), name="dropped")


def batch_norm(g, x, *, is_training=True, moving=0):
    statistics = floats(3), floats(3), floats(moving), floats(moving)
    return g.op("FusedBatchNormV3", x, *statistics, is_training=is_training, name="norm")[0]


def with_default(g, value):
    return g.op("PlaceholderWithDefault", value, shape=(), name="setting")


@pytest.mark.parametrize("form", [by_select, by_cast, by_floor])
@pytest.mark.parametrize("rate", [0.25, 0, None])
def test_dropout(g, x, form, rate):
    given = g.placeholder("float32", [], "r") if rate is None else with_default(g, np.float32(rate))
    g.op("Relu", form(g, x, given), name="y")
    model = g.model()
    assert warnings(model) == [("random-output", "draw")] * bool(rate)
    if rate:
        (draw,) = hazards.random_draws(deployment(model))
        assert draw.dropout == (TensorRef("x"), TensorRef("dropped"), 0.25)


def test_a_mask_that_is_not_made_up_for_is_no_dropout(g, x):
    g.op("SelectV2", g.op("Less", uniform(g, x), 0.5), x, 0.0, name="y")
    (draw,) = hazards.random_draws(deployment(g.model()))
    assert draw.dropout is None
    assert "reach y:0" in g.model().check()[0].message


def test_random_numbers_that_reach_no_output(g, x):
    g.op("Reshape", x, g.op("Shape", uniform(g, x)), name="y")
    assert warnings(g.model()) == []


@pytest.mark.parametrize("default", [False, True, None])
def test_behind_a_switch(g, x, default):
    flag = g.placeholder("bool", [], "mode") if default is None else with_default(g, default)
    g.op("Relu", g.cond(flag, lambda: batch_norm(g, x + uniform(g, x)), lambda: x), name="y")
    kinds = [kind for kind, _ in warnings(g.model())]
    assert kinds == ["training-mode", "random-output"] * bool(default)


@pytest.mark.parametrize(("moving", "words"), [(0, "no moving mean"), (3, "are in the file")])
def test_a_batch_norm_in_training_mode(g, x, moving, words):
    g.op("Relu", batch_norm(g, x, moving=moving), name="y")
    (problem,) = g.model().check()
    assert (problem.kind, problem.node) == ("training-mode", "norm")
    assert "is_training=True" in problem.message
    assert words in problem.message


def test_norms_that_do_not_mix_samples(g, x):
    frozen = batch_norm(g, x, is_training=False, moving=3)
    folded = g.op("Reshape", g.placeholder("float32", [3, 4], "rows"), [1, 3, 4, 1])
    statistics = floats(3), floats(3), floats(0), floats(0)
    layer_norm = g.op("FusedBatchNormV3", folded, *statistics, data_format="NCHW")[0]
    g.op("Relu", frozen, name="y"), g.op("Relu", layer_norm, name="z")
    assert warnings(g.model()) == []


@pytest.mark.parametrize(("axes", "is_faulty"), [([0, 1, 2], True), ([1, 2], False)])
def test_a_batch_norm_as_arithmetic(g, x, axes, is_faulty):
    mean = g.op("Mean", x, axes, keep_dims=True, name="bn/mean")
    variance = g.op("Mean", g.op("SquaredDifference", x, mean), axes, keep_dims=True)
    g.op("Mul", x - mean, g.op("Rsqrt", variance + 0.001), name="y")
    assert warnings(g.model()) == [("training-mode", "bn/mean")] * is_faulty


@pytest.mark.parametrize(
    ("device", "is_faulty"),
    [
        ("/gpu:0", True),
        ("/job:ps/task:0/device:CPU:0", True),
        ("/device:CPU:1", True),
        ("/job:localhost/replica:0/task:0/device:CPU:0", False),
        ("/device:CPU:*", False),
    ],
)
def test_device_pins(g, x, device, is_faulty):
    g.op("Relu", x, name="y")
    graph_def = g.graph_def()
    node_named(graph_def, "y").device = device
    assert warnings(model_of(graph_def)) == [("device-pin", "y")] * is_faulty


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_channels_first(g, x, layout):
    window = {"ksize": [1] * 4, "strides": [1] * 4, "padding": "SAME"}
    g.op("MaxPool", x, **window, data_format=layout, name="y")
    assert warnings(g.model()) == [("gpu-only-op", "y")] * (layout == "NCHW")


@pytest.mark.parametrize("platforms", ["CUDA", "CUDA,CPU"])
def test_a_module_for_other_platforms(platforms):
    types = "Sout=() Tout=float32 Tin=float32"
    text = f"""
        x = Placeholder() dtype=float32
        y = XlaCallModule(x) version=11 module=m {types} platforms={platforms}
    """
    problems = model_of(graph_def_of(text)).check()
    assert ("gpu-only-op" in [it.kind for it in problems]) == (platforms == "CUDA")
    assert "version 11" in problems[0].message
    assert "a later TensorFlow" in problems[0].message


@pytest.mark.parametrize(
    ("fed", "reshaped", "holders"),
    [
        (12, 12, ["x", "flat", "state"]),
        (12, -1, ["x", "state"]),
        (None, 12, ["flat", "state"]),
        (None, -1, []),
        (1, 1, []),
    ],
)
def test_a_fixed_batch(g, fed, reshaped, holders):
    x = g.placeholder("float32", [fed, 2, 2, 3], "x")
    flat = g.op("Reshape", x, g.constant(np.array([reshaped, 12], np.int32), name="flat"))
    state = g.constant(np.zeros((12 if holders else 1, 5), np.float32), name="state")
    g.op("AddV2", g.op("MatMul", flat, np.zeros((12, 5), np.float32)), state, name="y")
    found = hazards.fixed_batches(deployment(g.model()))
    assert sorted(it.site.path for each in found for it in each.holders) == sorted(holders)
    assert [kind for kind, _ in warnings(g.model())] == ["fixed-batch"] * bool(holders)


def test_a_picture_with_no_batch_axis(g):
    x = g.op("ExpandDims", g.placeholder("float32", [8, 8, 3], "x"), 0)
    y = g.op("Conv2D", x, floats(1, 1, 3, 3), strides=[1] * 4, padding="SAME")
    g.op("Squeeze", y, name="y")
    assert warnings(g.model()) == []


TABLE = """
    x = Placeholder() dtype=int64
    table = HashTableV2() key_dtype=int64 value_dtype=int64
    keys = Const() dtype=int64 value=[1]
    none = Const() dtype=int64 value=0
    y = LookupTableFindV2(table, x, none {}) Tin=int64 Tout=int64
"""
FILL = """
    fill = LookupTableImportV2(table, keys, keys) Tin=int64 Tout=int64
    init_all_tables = NoOp(^fill)
"""


@pytest.mark.parametrize(
    ("text", "words"), [(TABLE, "Nothing in the file"), (TABLE + FILL, "Run init_all_tables")]
)
def test_an_empty_table(text, words):
    (problem,) = model_of(graph_def_of(text.format(""))).check()
    assert (problem.kind, problem.node) == ("uninitialised-table", "table")
    assert words in problem.message


def served(folder, text, init=None):
    """With two signatures, and `init` as the init op."""
    meta = message_class("MetaGraphDef")(graph_def=graph_def_of(text))
    for key in ("serve", "serving_default"):
        meta.signature_def[key].inputs["x"].name = "x:0"
        meta.signature_def[key].outputs["y"].name = "y:0"
    if init:
        meta.collection_def["saved_model_main_op"].node_list.value.append(init)
    (folder / "saved_model.pb").write_bytes(saved_model(meta).SerializeToString())
    return framewalk.load(folder)


def test_a_table_that_is_filled_in_time(tmp_path):
    assert warnings(model_of(graph_def_of(TABLE.format("^fill") + FILL))) == []
    assert warnings(served(tmp_path, TABLE.format("") + FILL, "init_all_tables")) == []


@pytest.mark.parametrize("assigned", ["copy", "weight"])
def test_a_variable_that_loading_skips(tmp_path, assigned):
    text = f"""
        x = Placeholder() dtype=int32
        weight = VarHandleOp() dtype=int32 shape=() shared_name=weight
        copy = VarHandleOp() dtype=int32 shape=() shared_name=copy
        read = ReadVariableOp(weight) dtype=int32
        y = Mul(x, read) T=int32
        one = Const() dtype=int32 value=1
        load = AssignVariableOp({assigned}, one) dtype=int32
    """
    found = [it for it in warnings(served(tmp_path, text, "load")) if it[0] != "unreadable-weights"]
    assert found == [("unrestored-variable", "weight")] * (assigned == "copy")


def test_a_fault_in_a_function_is_reported_once(tmp_path):
    text = """
        x = Placeholder() dtype=int32
        PartitionedCall = PartitionedCall(x) Tin=int32 Tout=int32 f=mix
        PartitionedCall_1 = PartitionedCall(x) Tin=int32 Tout=int32 f=mix
        y = AddV2(PartitionedCall, PartitionedCall_1) T=int32
        def mix(a) -> shuffle:output:0
        shuffle = RandomShuffle(a) T=int32
    """
    (problem,) = served(tmp_path, text).check()
    assert (problem.kind, problem.node.rpartition("/")[2]) == ("random-output", "shuffle")
    assert "The same goes" not in problem.message


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("CaseFoldUTF8", "import tensorflow_text"),
        ("Addons>GatherTree", "tensorflow-addons"),
        ("GatherTree", "tf.contrib"),
        ("IO>DecodeFlac", "tensorflow-io"),
        ("SimpleMLInferenceOpWithHandle", "tensorflow-decision-forests"),
        ("TRTEngineOp", "TF-TRT"),
        ("MyOwnOp", "own ops. Feed"),
    ],
)
def test_an_unknown_op_names_its_package(g, x, op, words):
    g.op("Relu", x, name="y")
    graph_def = g.graph_def()
    node_named(graph_def, "y").op = op
    (problem,) = model_of(graph_def).check()
    assert problem.kind == "unknown-op"
    assert words in problem.message


def test_each_signature_shows_the_fault_in_its_own_copy(tmp_path):
    file = write_export(tmp_path) / "saved_model.pb"
    message = message_class("SavedModel").FromString(file.read_bytes())
    functions = message.meta_graphs[0].graph_def.library.function
    next(it for it in functions if it.signature.name == "network").node_def[0].device = "/gpu:0"
    file.write_bytes(message.SerializeToString())
    model = loaded(framewalk.load(tmp_path))
    problems = model.check()
    assert [it.node for it in problems] == [f"{DEFAULT}net/double/AddV2"]
    model.choose_signature("serve")
    assert [it.node for it in model.of_signature(problems)] == [f"{SERVE}net/double/AddV2"]
