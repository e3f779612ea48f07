"""ONNX files, judged by ONNX Runtime's own run of the whole file."""

import os
import signal

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import framewalk
from framewalk import dtypes
from framewalk.errors import AccessRefused, FileError, FramewalkError, LimitError, UnsupportedError
from framewalk.extract import reproduce_node
from framewalk.formats.onnx.catalogue import DTYPE_NAMES
from framewalk.ops import shapes
from framewalk.ops.registry import Category, declaration_of
from framewalk_app.cli import main
from tests.formats import onnx_samples as samples
from tests.formats.onnx_samples import X, model_of, named, write
from tests.internals import loaded, run_of

onnxruntime = pytest.importorskip("onnxruntime")


def whole_run(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [it.name for it in session.get_outputs()]
    return dict(zip(names, session.run(names, feeds), strict=True))


@pytest.fixture
def load(tmp_path):
    return lambda text, *opset, **domains: framewalk.load(
        write(tmp_path, named(model_of(text, *opset, **domains)))
    )


def assert_agrees(model, feeds):
    wanted = whole_run(loaded(model).file.path, feeds)
    debugger, types = model.debug(wanted, feeds), model.infer()
    debugger.resume()
    for results in (model.run(wanted, feeds), debugger.results()):
        for (name, value), result in zip(wanted.items(), results, strict=True):
            np.testing.assert_array_equal(result, value, strict=True)
            assert types[name].dtype == value.dtype.name
            assert not value.size or shapes.compatible(types[name].shape, value.shape)
    assert [str(it) for it in model.check() if it.severity == "error"] == []


WITHOUT_COUNT = """
main (float[2, 3] x) => (float[2, 3] y) <bool yes = {1}, float most = {100}> {
    y = Loop(_, yes, x) <body = step (int64 i, bool on, float[2, 3] a)
        => (bool more, float[2, 3] b) {
        b = Add(a, a)
        top = ReduceMax <keepdims = 0> (b)
        more = Less(top, most)
    }>
}"""
WITHOUT_CONDITION = WITHOUT_COUNT.replace("_, yes", "n, _").replace(
    "bool yes = {1}", "int64 n = {9}"
)
GROWING_LIST = """
main (float[2, 3] x) => (float[?, 3] y) <int64 n = {3}> {
    none = SequenceEmpty()
    all = Loop(n, _, none) <body = step (int64 i, bool on, seq(float[2, 3]) a)
        => (bool still, seq(float[2, 3]) b) {
        still = Identity(on)
        b = SequenceInsert(a, x)
    }>
    y = ConcatFromSequence <axis = 0> (all)
}"""
OLD_OPS = """
main (float[2, 3] x) => (float[?, ?, ?] y) {
    a = Slice <starts = [1], ends = [3], axes = [1]> (x)
    b = Pad <pads = [0, 1, 0, 1], value = 7.0> (a)
    c = Clip <min = -1.0, max = 5.5> (b)
    y = Unsqueeze <axes = [0]> (c)
}"""
BATCHED_SCAN = """
main (float[2, 3] x) => (float[2] total) <float[2] zero = {0, 0}, float gain = {2}> {
    total = Scan(_, zero, x) <num_scan_inputs = 1, body = step (float a, float b) => (float d) {
        c = Mul(b, gain)
        d = Add(a, c)
    }>
}"""
OTHER_DOMAINS = """
main (float[2, 3] x) => (float[2, 3] y) {
    a = ai.onnx.ml.Scaler <offset = [1.0], scale = [2.0]> (x)
    b = com.microsoft.Gelu(a)
    y = com.microsoft.QuickGelu(b)
}"""


@pytest.mark.parametrize(
    "name", ["DENSE", "SCAN", "SEQUENCES", "FUNCTIONS", "QUANTISED"], ids=str.lower
)
def test_results_are_the_runtimes(load, name):
    assert_agrees(load(getattr(samples, name), local=1), {"x": X})


@pytest.mark.parametrize(
    ("text", "opset"),
    [
        (WITHOUT_COUNT, 18),
        (WITHOUT_CONDITION, 18),
        (GROWING_LIST, 18),
        (OLD_OPS, 7),
        (BATCHED_SCAN, 8),
    ],
    ids=["no count", "no condition", "growing list", "opset 7", "batched scan"],
)
def test_each_form_of_loop_and_old_opsets(load, text, opset):
    assert_agrees(load(text, opset), {"x": X})


def test_other_domains(load):
    assert_agrees(load(OTHER_DOMAINS, ai_onnx_ml=3, com_microsoft=1), {"x": X})


def test_the_runtimes_own_quantised_ops_are_typed(load):
    text = """
        main (float[batch, 3] x) => (float[?, ?] y)
            <float s = {0.1}, uint8 z = {128}, uint8[2, 6] w = {1,2,3,4,5,6,7,8,9,10,11,12},
            int32[2] bias = {0, 0}> {
            q = QuantizeLinear(x, s, z)
            a = com.microsoft.QLinearAdd(q, s, z, q, s, z, s, z)
            b = com.microsoft.QLinearConcat <axis = 1> (s, z, a, s, z, q, s, z)
            c = com.microsoft.QLinearSigmoid(b, s, z, s, z)
            d = com.microsoft.QGemm <transB = 1> (c, s, z, w, s, z, bias, s, z)
            y = DequantizeLinear(d, s, z)
        }"""
    model = load(text, com_microsoft=1)
    assert_agrees(model, {"x": X})
    assert [str(model.infer()[it]) for it in "cd"] == ["uint8[batch,6]", "uint8[batch,2]"]


@pytest.mark.parametrize("count", [-1, 0, 1, 4])
def test_a_loop_with_captured_values(load, count):
    assert_agrees(load(samples.LOOP), {"x": X, "n": np.array(count)})


def test_stepping_both_ways_shows_a_scan_output_as_an_array(load):
    debugger = load(samples.LOOP).debug(["trail"], {"x": X, "n": 4})
    debugger.add_breakpoint("ITEM")
    for _ in range(4):
        debugger.resume()
    np.testing.assert_array_equal(debugger.value("next"), 6 * X)
    assert [it.frames[0] for it in debugger.history("shifted")] == [("TOTAL", 2), ("TOTAL", 3)]
    debugger.resume_back()
    np.testing.assert_array_equal(debugger.array("TOTAL/item_list"), [-2 * X, -4 * X])
    other = debugger.what_if("next", 0 * X)
    other.seek(10**6)
    np.testing.assert_array_equal(other.results()[0][-1], -X)


def test_a_sequence_is_an_array(load):
    debugger = load(samples.SEQUENCES).debug(["y"], {"x": X})
    debugger.resume()
    np.testing.assert_array_equal(debugger.array("more"), X[[0, 1, 0]])


def test_a_tensor_in_a_local_function_can_be_fetched(load):
    (inner,) = load(samples.FUNCTIONS, local=1).run(["Y/b"], {"x": X})
    np.testing.assert_array_equal(inner, np.maximum(X, X / 2))


def test_symbolic_sizes_survive_a_computed_reshape(load):
    model = load(samples.HEADS)
    assert str(model.infer()["y"]) == "float32[batch,2,length,3]"
    assert str(model.infer({"x": [4, 5, 6]})["y"]) == "float32[4,2,5,3]"


def test_quantised_tensors_have_their_scales(load):
    model = load(samples.QUANTISED)
    assert model.quantisation("q").real(np.array([35], np.int8)) == 1
    weights = model.quantisation("w")
    assert (weights.axis, weights.scales.tolist()) == (1, [0.5, 0.25])
    assert model.quantisation("real") is None
    debugger = model.debug(["y"], {"x": X})
    debugger.resume()
    assert debugger.saturation()["q"].saturated == 3


@pytest.mark.parametrize(
    "move",
    [
        "Reshape(sizes, column)",
        "Flatten <axis = 0> (sizes)",
        "Unsqueeze(sizes, back)",
        "Transpose(sizes)",
        "Concat <axis = -1> (sizes, sizes)",
        "Slice(sizes, back, far, back, back)",
        "Gather(sizes, column)",
        "GatherElements(sizes, column)",
        "Expand(sizes, twice)",
        "Tile(sizes, two)",
        "Pad(sizes, twice)",
    ],
)
def test_inference_follows_sizes_to_where_the_runtime_puts_them(load, move):
    model = load(f"""
        main (float[a, b, 4] x) => (float y) <int64[2] column = {{-1, 1}}, int64[1] back = {{-1}},
            int64[1] far = {{-9}}, int64[2] twice = {{2, 1}}, int64[1] two = {{2}}> {{
            sizes = Shape(x)
            moved = {move}
            flat = Reshape(moved, back)
            y = ConstantOfShape(flat)
        }}""")
    (flat,) = model.run(["flat"], {"x": np.zeros((2, 3, 4), np.float32)})
    assert model.infer()["y"].shape == tuple({2: "a", 3: "b"}.get(it, it) for it in flat.tolist())


def test_a_nan_is_traced_to_its_op(load):
    debugger = load(samples.DENSE.replace("Relu", "Neg")).debug(["y"], {"x": X})
    debugger.resume()
    assert "Y" in [link.node for link in debugger.explain("nan")]


GATHERED = """
main (float[2, 3] x) => (float[?, ?] y) {
    y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [AXIS], scan_output_axes = [AXIS],
        body = each (float[?] row) => (float[?] root) { root = Sqrt(row) }>
}"""
SHUFFLED = """
main (float[2, 3] x) => (float[2, 3] y) <int64 zero = {0}, int64 two = {2}> {
    root = Sqrt(x)
    size = Abs(x)
    pair = SequenceConstruct(size, root)
    three = SequenceInsert(pair, size, zero)
    y = SequenceAt(three, two)
}"""


@pytest.mark.parametrize(
    "text", [GATHERED.replace("AXIS", "0"), GATHERED.replace("AXIS", "1"), SHUFFLED]
)
def test_a_value_is_traced_through_sequences(load, text):
    debugger = load(text).debug(["y"], {"x": X})
    debugger.resume()
    assert any(link.node.endswith("ROOT") for link in debugger.explain("origin", "y"))


NOISE = """
main (float[2, 3] x) => (float[2, 3] y) {
    a = Neg(x)
    noise = RandomUniformLike SEED (x)
    y = Add(a, noise)
}"""


@pytest.mark.parametrize("seed", ["", "<seed = 7.0>"])
def test_random_ops_differ_between_runs_but_not_in_a_what_if(load, seed):
    model = load(NOISE.replace("SEED", seed))
    assert declaration_of(loaded(model).graph.nodes["NOISE"]).category is Category.RANDOM
    first, second = (model.run(["noise"], {"x": X})[0] for _ in range(2))
    assert not np.array_equal(first, second)
    debugger = model.debug(["y"], {"x": X})
    debugger.resume()
    other = debugger.what_if("a", 0 * X)
    other.resume()
    np.testing.assert_array_equal(other.results()[0], debugger.value("noise"))


def test_a_seeded_ops_first_draw_is_the_runtimes(load):
    model = load(NOISE.replace("SEED", "<seed = 7.0>"))
    wanted = whole_run(loaded(model).file.path, {"x": X})["y"]
    np.testing.assert_array_equal(model.run(["y"], {"x": X})[0], wanted)


# External data


def with_weights_at(folder, location, **more):
    model = model_of(samples.DENSE)
    weights = model.graph.initializer[0]
    content = numpy_helper.to_array(weights).tobytes()
    weights.ClearField("float_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **more}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    return write(folder, model), content


def test_external_data_beside_the_model(tmp_path):
    path, content = with_weights_at(tmp_path, "w.bin", offset=8)
    (tmp_path / "w.bin").write_bytes(bytes(8) + content)
    assert_agrees(framewalk.load(path), {"x": X})


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_elsewhere_needs_a_grant(tmp_path, way):
    outside = tmp_path / "w.bin"
    location = {"relative": "../w.bin", "absolute": outside, "link": "link"}[way]
    path, content = with_weights_at(tmp_path / "model", location)
    outside.write_bytes(content)
    if way == "link":
        path.with_name("link").symlink_to(outside)
    with pytest.raises(AccessRefused, match="outside the model's folder"):
        framewalk.load(path).run(["y"], {"x": X})
    assert framewalk.load(path, tmp_path).run(["product"], {"x": X})[0][0].tolist() == [10, 12]


@pytest.mark.parametrize(("content", "words"), [(None, "is missing"), (bytes(5), "ends before")])
def test_without_its_external_data_a_model_still_opens(tmp_path, content, words):
    path, _ = with_weights_at(tmp_path, "w.bin")
    if content:
        (tmp_path / "w.bin").write_bytes(content)
    model = framewalk.load(path)
    assert str(model.infer()["y"]) == "float32[batch,2]"
    assert [words in it.message for it in model.check() if it.node == "w"] == [True]
    with pytest.raises(FramewalkError, match=words) as caught:
        model.run(["y"], {"x": X})
    assert caught.value.node == "w"


# Files that the runtime refuses


@pytest.mark.parametrize("op", ["acme.Magic", "com.microsoft.EPContext"])
def test_an_op_that_cannot_run_blocks_only_what_depends_on_it(load, op):
    model = load(samples.DENSE.replace("Relu", op), acme=1, com_microsoft=1)
    assert "POSITIVE" in [it.node for it in model.check()]
    assert model.run(["product"], {"x": X})[0].shape == (2, 2)
    with pytest.raises(UnsupportedError) as caught:
        model.run(["y"], {"x": X})
    assert caught.value.node == "POSITIVE"
    assert model.run(["y"], {"positive": np.full((1, 2), 9, np.float32)})[0].tolist() == [[3, 3]]


@pytest.mark.parametrize(
    "broken",
    [
        "Add(product, x)",
        "Relu(absent)",
        "Relu(positive)",
        "Relu <odd = 1> (product)",
        "Add(product)",
        "If(product)",
    ],
)
def test_a_broken_node_is_named(load, broken):
    model = load(samples.DENSE.replace("Relu(product)", broken))
    assert model.run(["product"], {"x": X})[0].shape == (2, 2)
    with pytest.raises(FramewalkError) as caught:
        model.run(["y"], {"x": X})
    assert caught.value.node == "POSITIVE"


def test_a_crash_of_the_runtime_is_a_fault_on_one_node(load):
    model = load(samples.DENSE)
    debugger = model.debug(["y"], {"x": X})
    debugger.add_breakpoint("PRODUCT")
    debugger.resume()
    os.kill(loaded(model).own_runtime.helper.process_id, signal.SIGTERM)
    debugger.resume()
    assert debugger.fault.node == "POSITIVE"
    assert_agrees(model, {"x": X})


def test_every_truncation_gets_a_message(tmp_path):
    path = write(tmp_path, samples.LOOP)
    content = path.read_bytes()
    for size in range(3, len(content) - 1, 7):
        path.write_bytes(content[:size])
        with pytest.raises(FileError, match=r"cut short|holds no graph"):
            framewalk.load(path)


def test_a_function_that_calls_itself_is_refused(load):
    with pytest.raises(LimitError, match="calls itself"):
        load(samples.FUNCTIONS.replace("b = local.Leak", "b = local.Twice"), local=1)


def test_a_huge_result_is_refused_before_it_is_made(load):
    model = load("main (int64[2] shape) => (float[?, ?] y) { y = ConstantOfShape(shape) }")
    with pytest.raises(LimitError) as caught:
        model.run(["y"], {"shape": [10**6, 10**6]})
    assert caught.value.node == "Y"


@pytest.mark.parametrize("number", [*range(1, 8), *range(9, 23)])
def test_constants_of_each_dtype_in_both_encodings(tmp_path, number):
    values, dtype = [1, 0, 1, 1], dtypes.to_numpy(DTYPE_NAMES[number])
    is_packed = number in (TensorProto.INT4, TensorProto.UINT4)
    content = b"\x01\x11" if is_packed else np.array(values, dtype).tobytes()
    model = model_of("main () => () {}", 21)
    model.graph.initializer.append(helper.make_tensor("listed", number, [4], values))
    model.graph.initializer.add(name="raw", data_type=number, dims=[4], raw_data=content)
    for name in ("listed", "raw"):
        model.graph.output.append(helper.make_tensor_value_info(name, number, [4]))
    for result in framewalk.load(write(tmp_path, model)).run(["listed", "raw"]):
        assert (result.dtype, result.astype(complex).tolist()) == (dtype, values)


# Commands


def command(*words):
    return main(list(map(str, words)))


@pytest.mark.parametrize("index", range(6))
def test_verify_agrees_with_the_whole_run(tmp_path, capsys, index):
    model = samples.all_models()[index]
    feeds = [f"--feed={it}" for it in (f"x={X.tolist()}", "n=3")][: len(model.graph.input)]
    assert command("run", write(tmp_path, model), *feeds, "--verify") == 0
    assert "whole run agrees" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("index", "cut", "end"),
    [
        (0, "product", "y"),
        (1, "x", "trail"),
        (2, "x", "trail"),
        (3, "x", "y"),
        (4, "x", "y"),
        (5, "q", "y"),
    ],
)
def test_an_extracted_part_runs_in_the_runtime(tmp_path, index, cut, end):
    path, part = write(tmp_path, samples.all_models()[index]), tmp_path / "part.onnx"
    assert command("extract", path, "--input", cut, "--fetch", end, "-o", part) == 0
    onnx.checker.check_model(part, full_check=True)
    others = {"n": np.array(3)} if index == 1 else {}
    given, wanted = framewalk.load(path).run([cut, end], {"x": X, **others})
    np.testing.assert_array_equal(whole_run(part, {cut: given, **others})[end], wanted)


def test_an_extracted_part_holds_its_external_data(tmp_path):
    path, content = with_weights_at(tmp_path / "model", "w.bin")
    path.with_name("w.bin").write_bytes(content)
    assert command("extract", path, "--fetch", "product", "-o", tmp_path / "part.onnx") == 0
    assert whole_run(tmp_path / "part.onnx", {"x": X})["product"][0].tolist() == [10, 12]


@pytest.mark.parametrize(
    ("text", "node", "end"),
    [
        (samples.SCAN, "TOTAL", "trail"),
        (samples.SCAN, "ITEM", "item"),
        (samples.SEQUENCES, "Y", "y"),
        (samples.FUNCTIONS, "Z", "z"),
    ],
    ids=["scan", "in a body", "sequences", "call"],
)
def test_a_reproducer_gives_its_steps_result(tmp_path, load, text, node, end):
    model = load(text, local=1)
    debugger = model.debug(loaded(model).naming.signature.outputs, {"x": X})
    debugger.add_breakpoint(node)
    debugger.resume()
    reproducer = reproduce_node(run_of(debugger), loaded(model).file.converted)
    (tmp_path / "step.onnx").write_bytes(reproducer.contents)
    debugger.seek(debugger.position + 1)  # a scan output is stacked just after its loop
    results = whole_run(tmp_path / "step.onnx", reproducer.feeds)
    np.testing.assert_array_equal(results[end], debugger.value(end))


CLASSIFIER = """
main (float[2, 3] x) => (seq(map(int64, float)) y) {
    scores = Softmax(x)
    maps = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 8, 9]> (scores)
    y = Identity(maps)
}"""
DROPOUT = """
main (float[2, 3] x) => (float[2, 3] y) <float ratio = {0.5}, bool training = {1}> {
    a = Neg(x)
    y = Dropout(a, ratio, training)
}"""


@pytest.mark.parametrize(
    "text", [CLASSIFIER, DROPOUT, NOISE.replace("SEED", "")], ids=["maps", "dropout", "noise"]
)
def test_verify_raises_no_false_alarm(tmp_path, capsys, text):
    path = write(tmp_path, model_of(text, ai_onnx_ml=3))
    assert command("run", path, f"--feed=x={X.tolist()}", "--verify") == 0
    assert "whole run agrees" in "".join(capsys.readouterr())
