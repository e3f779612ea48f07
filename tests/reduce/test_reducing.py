"""What is left of each kind of model, and after how many tries."""

import json
import random

import numpy as np
import pytest

import framewalk
from framewalk import GraphBuilder
from framewalk.graph.traits import Role
from framewalk.loaded_model import LoadedModel
from tests import converted_samples
from tests.exports import write_export
from tests.formats import tfjs_samples
from tests.graphs import BRANCH, graph_def_of
from tests.nested import Nested
from tests.programs import random_program
from tests.reduce.commands import chain, ops_in


def has(*ops):
    return lambda model: {*ops} <= {site.node.op for site in model.root.sites()}


def is_in_loop(site):
    in_frame = site.body.schedule.frame_of[site.node.name].depth
    return in_frame or any(it.node.role is Role.WHILE for it in list(site.outwards())[1:])


def has_in_loop(op):
    return lambda model: any(it.node.op == op and is_in_loop(it) for it in model.root.sites())


@pytest.fixture
def written(tmp_path):
    def written(graph, name="graph.pb"):
        if isinstance(graph, GraphBuilder):
            graph.write(tmp_path / name)
        else:
            (tmp_path / name).write_bytes(graph.SerializeToString())
        return tmp_path / name

    return written


@pytest.mark.parametrize("place", [0, 77, 199])
def test_one_op_is_found_by_halving(reduced, written, place):
    result = reduced(written(chain(200, Erfc=place)), has("Erfc"))
    assert ops_in(result.path) == ["Erfc", "Placeholder"]
    assert (result.nodes_before, result.nodes, result.ops) == (403, 2, {"Erfc": 1})
    assert result.tries <= 12


def test_what_lies_between_two_ops_goes(reduced, written):
    result = reduced(written(chain(60, Erfc=5, Sin=50)), has("Erfc", "Sin"))
    assert result.ops == {"Erfc": 1, "Sin": 1}
    assert result.tries <= 45


def test_a_text_graph_is_tried_as_text(reduced, written):
    def fails(model):
        assert model.file.format == "GraphDef (text)"
        return has("MatMul")(model)

    result = reduced(written(chain(4), "graph.pbtxt"), fails)
    assert ops_in(result.path) == ["Const", "MatMul", "Placeholder"]


def test_the_ends_stay_for_a_command_that_names_them(reduced, written):
    def fails(model):
        inputs = [name for name, it in model.graph.nodes.items() if it.role is Role.INPUT]
        return inputs == ["x"] and "y" in model.graph.nodes and has("Erfc")(model)

    result = reduced(written(chain(20, Erfc=9)), fails)
    assert ops_in(result.path) == ["Erfc", "Identity", "Placeholder"]
    (y,) = framewalk.load(result.path).run(["y"], {"x": np.zeros((2, 3))})
    assert y.tolist() == [[1, 1, 1]] * 2


def test_a_shape_is_never_made_an_input(reduced, written):
    g = GraphBuilder()
    x = g.op("Neg", g.placeholder("float32", [None, 2, 3], "x"))
    g.op("Abs", g.op("Reshape", x, g.op("Shape", x)))
    result = reduced(written(g), has("Reshape"))
    assert result.ops == {"Shape": 1, "Reshape": 1}


def test_weights_are_frozen_unless_the_failure_needs_a_variable(reduced, written):
    g = GraphBuilder()
    scaled = g.op("Mul", g.op("Neg", g.placeholder("float32", [], "x")), g.variable(3.0, name="w"))
    g.op("Abs", scaled)
    source = written(g)
    kinds = {
        it.op for it in LoadedModel.read(source).graph.nodes.values() if it.role is Role.VARIABLE
    }
    kept = ops_in(reduced(source, has("Mul", *kinds)).path)
    assert "Abs" not in kept and "Neg" not in kept
    assert reduced(source, has("Mul")).ops == {"Mul": 1}


def test_a_branch_stays_whole_with_its_merge(reduced, written):
    graph = graph_def_of(BRANCH + "last = Abs(merge) T=float32")
    result = reduced(written(graph), has("Merge"))
    assert result.ops["Switch"] == 1 and "Abs" not in result.ops


@pytest.mark.parametrize("op", ["Mul", "Less"])
def test_an_export_is_cut_inside_its_functions_and_keeps_its_keys(reduced, tmp_path, op):
    def fails(model):
        assert (model.file.format, model.file.tags) == ("SavedModel", ("serve",))
        assert set(model.file.signatures) == {"serve", "serving_default"}
        return has(op)(model)

    result = reduced(write_export(tmp_path / "export"), fails)
    assert result.ops == {op: 1}
    assert [it.name for it in result.path.iterdir()] == ["saved_model.pb"]


_LONG_BODY = """
    n = Placeholder() dtype=int32
    x = Placeholder() dtype=int32
    zero = Const() dtype=int32 value=0
    while = While(zero, n, x) T=int32,int32,int32 cond=below body=step
    out = Neg(while:2) T=int32
    def below(i, limit, v) -> bool less:z:0
    less = Less(i, limit) T=int32
    def step(i, limit, v) -> add:z:0, limit, c:y:0
    one = Const() dtype=int32 value=1
    add = AddV2(i, one:output:0) T=int32
    a = Abs(v) T=int32
    b = Square(a:y:0) T=int32
    c = Sign(b:y:0) T=int32
"""


def test_a_loop_that_the_failure_needs_is_emptied_and_still_ends(reduced, written):
    result = reduced(written(graph_def_of(_LONG_BODY)), has_in_loop("Square"))
    assert result.ops == {"While": 1, "Less": 1, "AddV2": 1, "Square": 1}
    assert framewalk.load(result.path).run(["while:2"], {"n": 2, "x": 3}) == [81]


@pytest.mark.parametrize("seed", range(8))
def test_any_op_of_nested_calls_is_left_alone(reduced, written, seed):
    source = written(Nested(seed).graph_defs()[0])
    op = random.Random(seed).choice([it for it in ops_in(source) if it in ("AddV2", "Sub", "Mul")])
    assert reduced(source, has(op)).ops == {op: 1}


@pytest.mark.parametrize("seed", range(6))
def test_every_try_of_a_random_program_is_valid(reduced, written, seed):
    source = written(random_program(seed, depth=1).graph)
    sites = LoadedModel.read(source).root.sites()
    ops = sorted({it.node.op for it in sites if it.node.role is Role.COMPUTE and is_in_loop(it)})
    result = reduced(source, has_in_loop(random.Random(seed).choice(ops)))
    assert result.nodes < result.nodes_before


def test_tensorflow_lite(reduced, tmp_path):
    result = reduced(converted_samples.write_quantised(tmp_path / "model.tflite"), has("ADD"))
    assert (result.path.name, result.ops) == ("reduced.tflite", {"ADD": 1})
    feeds = {converted_samples.INPUT: [[1, 2, 3, 4]]}
    assert framewalk.load(result.path).run([converted_samples.NARROW], feeds)[0][0, 3] == 16


def write_lite_loop(path):
    """Until i is 2: i + 1, and the square of |-v|."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    import flatbuffers

    ops = ["WHILE", "LESS", "ADD", "NEG", "ABS", "MUL"]

    def subgraph(tensors, outputs, *operators):
        kinds = {
            "i": schema.TensorType.INT32,
            "f": schema.TensorType.FLOAT32,
            "b": schema.TensorType.BOOL,
        }
        made = [
            schema.TensorT(
                shape=[1],
                type=kinds.get(it, kinds["i"]),
                buffer=int(it) if it.isdigit() else 0,
                name=f"t{at}",
            )
            for at, it in enumerate(tensors)
        ]
        listed = [schema.OperatorT(ops.index(op), reads, gives) for op, reads, gives in operators]
        return schema.SubGraphT(made, [0, 1], outputs, listed)

    main = subgraph("ifif", [3], ("WHILE", [0, 1], [2, 3]))
    main.operators[0].builtinOptionsType = schema.BuiltinOptions.WhileOptions
    main.operators[0].builtinOptions = schema.WhileOptionsT(1, 2)
    steps = [("ADD", [0, 2], [3]), ("NEG", [1], [4]), ("ABS", [4], [5]), ("MUL", [5, 5], [6])]
    numbers = [getattr(schema.BuiltinOperator, op) for op in ops]
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(it, builtinCode=it) for it in numbers],
        subgraphs=[
            main,
            subgraph("if2b", [3], ("LESS", [0, 2], [3])),
            subgraph("if1ifff", [3, 6], *steps),
        ],
        buffers=[schema.BufferT(), *(schema.BufferT([it, 0, 0, 0]) for it in (1, 2))],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def test_a_tensorflow_lite_loop_that_the_failure_needs_is_emptied(reduced, tmp_path):
    result = reduced(write_lite_loop(tmp_path / "model.tflite"), has_in_loop("MUL"))
    assert result.ops == {"WHILE": 1, "LESS": 1, "ADD": 1, "MUL": 1}
    runtime = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(result.path))
    runtime.allocate_tensors()
    for given, value in zip(runtime.get_input_details(), (0, 3), strict=True):
        runtime.set_tensor(given["index"], np.array([value], given["dtype"]))
    runtime.invoke()
    assert runtime.get_tensor(runtime.get_output_details()[-1]["index"]).tolist() == [81]


def test_onnx_is_cut_inside_a_loop(reduced, tmp_path):
    result = reduced(converted_samples.write_loop(tmp_path / "model.onnx"), has("Add"))
    assert result.ops == {"Add": 1}
    assert framewalk.load(result.path).run(["doubled"], {"v": [1, 2]})[0].tolist() == [2, 4]


def test_an_onnx_loop_that_the_failure_needs_is_emptied(reduced, tmp_path):
    parser = pytest.importorskip("onnx.parser")
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]> g (float[2] x, int64 n) => (float[2] y) {
            y = Loop(n, "", x) <body = turn (int64 i, bool go, float[2] v)
                => (bool on, float[2] d) {
                on = Identity(go) a = Neg(v) b = Add(a, a) c = Sin(b) d = Cos(c)
            }>
        }""")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    result = reduced(tmp_path / "model.onnx", has_in_loop("Add"))
    assert not {"Neg", "Sin", "Cos"} & result.ops.keys()
    runtime = pytest.importorskip("onnxruntime").InferenceSession(result.path)
    assert runtime.run(["y"], {"x": np.float32([1, 2]), "n": np.array(2)})[0].tolist() == [4, 8]


def test_a_counter_that_ends_an_onnx_loop_stays(reduced, tmp_path):
    parser = pytest.importorskip("onnx.parser")
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]> g (float x, float n, bool t) => (float y) {
            y = Loop("", t, x) <body = turn (int64 i, bool go, float v) => (bool on, float d) {
                on = Less(v, n) d = Exp(v)
            }>
        }""")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert "Exp" in reduced(tmp_path / "model.onnx", has_in_loop("Less")).ops


def test_onnx_with_its_weights_in_another_file(reduced, tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Mul(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2, 3]), "w"))
    (tmp_path / "far").mkdir()
    onnx.save(model, tmp_path / "far/model.onnx", save_as_external_data=True, size_threshold=0)
    result = reduced(tmp_path / "far/model.onnx", has("Mul"))
    assert framewalk.load(result.path).run(["y"], {"x": [1, 1]})[0].tolist() == [2, 3]


def test_tensorflow_js(reduced, tmp_path):
    node, kind = tfjs_samples.node, tfjs_samples.FLOAT
    nodes = [
        tfjs_samples.placeholder("x"),
        node("a", "AddV2", "x", "u", T=kind),
        node("b", "Mul", "a", "w", T=kind),
        node("c", "Neg", "b", T=kind),
    ]
    weights = [tfjs_samples.floats("u", [1, 1]), tfjs_samples.floats("w", [2, 3])]
    (tmp_path / "web").mkdir()
    result = reduced(tfjs_samples.write(tmp_path / "web", nodes, weights, shards=2), has("Mul"))
    (group,) = json.loads((result.path / "model.json").read_text())["weightsManifest"]
    assert group["weights"] == [{"name": "w", "shape": [2], "dtype": "float32"}]
    assert {it.name for it in result.path.iterdir()} == {"model.json", *group["paths"]}
    assert framewalk.load(result.path).run(["b"], {"a": [1, 2]})[0].tolist() == [2, 6]
