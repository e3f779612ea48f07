"""The rules of each target. tests/benchmarks/target_agreement.py asks the real converters."""

import pytest

import framewalk
from framewalk import FramewalkError, GraphBuilder
from framewalk.analysis.targets.target import tables
from framewalk.graph.signatures import op_defs
from framewalk_app.cli import main
from tests.formats import samples
from tests.graphs import graph_def_of

CONVERTERS = ("tflite", "onnx", "tfjs")
X = "x = Placeholder() dtype=float32 shape=(3,3)\n"
LIST = """
    n = Placeholder() dtype=int32 shape=()
    shape = Const() dtype=int32 value={}
    list = TensorListReserve(shape, n) element_dtype=float32 shape_type=int32
    set = TensorListSetItem(list, n, x) element_dtype=float32
    y = TensorListStack(set, shape) element_dtype=float32
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **keyed):
        """A bare graph, or a SavedModel if its outputs have keys."""
        graph = graph_def_of(text)
        if not keyed:
            (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
            return framewalk.load(tmp_path / "graph.pb")
        meta = type(samples.meta_graph())(graph_def=graph, meta_info_def={"tags": ["serve"]})
        signature = meta.signature_def["serving_default"]
        signature.inputs["rows"].name = "x:0"
        for key, parts in keyed.items():
            if isinstance(parts, str):
                signature.outputs[key].name = parts
            else:
                for part in parts:
                    signature.outputs[key].composite_tensor.components.add(name=part)
        (tmp_path / "saved_model.pb").write_bytes(samples.saved_model(meta).SerializeToString())
        return framewalk.load(tmp_path)

    return load


def errors(model, target):
    return {it.node: it.kind for it in model.check(target) if it.severity == "error"}


def message(model, target):
    return model.check(target)[0].message


@pytest.mark.parametrize(
    ("op", "target", "kind"),
    [
        *(("Tanh", target, None) for target in CONVERTERS),
        ("Softplus", "tflite", None),  # decomposed
        ("Atan", "tflite", "needs-flex"),
        ("Erfc", "tflite", "refused"),
        ("Erfc", "onnx", "refused"),
        ("Atan", "onnx", None),
        ("Lgamma", "tfjs", "refused"),
    ],
)
def test_an_op_is_judged_by_the_table(load, op, target, kind):
    assert errors(load(f"{X}y = {op}(x) T=float32"), target) == ({"y": kind} if kind else {})


def test_a_dtype_can_need_flex_and_the_setting_is_named(load):
    model = load("x = Placeholder() dtype=float64\ny = Tanh(x) T=float64")
    assert errors(model, "tflite") == {"y": "needs-flex"}
    assert "not float64" in message(model, "tflite") and "SELECT_TF_OPS" in message(model, "tflite")


def test_what_the_table_lacks_is_only_a_warning(load):
    (problem,) = load("x = Placeholder() dtype=uint64\ny = Square(x) T=uint64").check("tflite")
    assert (problem.severity, problem.kind) == ("warning", "untested")


def test_a_later_opset_is_named(load):
    model = load("x = Placeholder() dtype=int32\ny = BitwiseOr(x, x) T=int32")
    assert "--opset 18" in message(model, "onnx")


def test_only_what_the_signature_needs_counts(load):
    text = f"{X}y = Tanh(x) T=float32\nother = Digamma(x) T=float32"
    for target in CONVERTERS:
        assert errors(load(text, out="y:0"), target) == {}
        assert list(errors(load(text, out="other:0"), target)) == ["other"]


def test_constants_are_folded_except_by_the_converter_that_checks_first(load):
    model = load(f"""{X}c = Const() dtype=float32 value=2.0
        rare = Digamma(c) T=float32
        y = Mul(x, rare) T=float32""")
    assert [list(errors(model, target)) for target in CONVERTERS] == [[], [], ["rare"]]


def test_an_unused_result_of_a_call_does_not_count(load):
    text = """
        x = Placeholder() dtype=int32
        call = PartitionedCall(x) Tin=int32 Tout=int32,int32 f=f
        def f(a) -> neg:y:0, rare:y:0
        neg = Neg(a) T=int32
        rare = Invert(a) T=int32
    """
    assert errors(load(text, out="call:0"), "onnx") == {}
    assert errors(load(text, out="call:1"), "onnx") == {"call/rare": "refused"}


@pytest.mark.parametrize("target", [*CONVERTERS, "serving"])
def test_a_branch_that_only_a_gpu_takes_does_not_count(load, target):
    text = """
        x = Placeholder() dtype=int32
        device = DeviceIndex() device_names=GPU,CPU
        y = Case(device, x) Tin=int32 Tout=int32 branches=gpu,cpu
        def gpu(a) -> sent:output:0
        sent = NcclBroadcast(a) T=int32 shape=()
        def cpu(a) -> neg:y:0
        neg = Neg(a) T=int32
    """
    assert errors(load(text, out="y:0"), target) == {}
    assert "y/branch0/sent" in errors(load(text.replace("GPU,CPU", "CPU,GPU"), out="y:0"), target)


def test_only_tflite_opens_a_compiled_call(tmp_path):
    graph = graph_def_of("""
        x = Placeholder() dtype=int32
        y = PartitionedCall(x) Tin=int32 Tout=int32 f=f
        def f(a) -> neg:y:0
        neg = Neg(a) T=int32
    """)
    graph.node[1].attr["_XlaMustCompile"].b = True
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    model = framewalk.load(tmp_path / "graph.pb")
    assert [list(errors(model, target)) for target in CONVERTERS] == [[], ["y"], ["y"]]


def test_the_error_function_of_a_gelu_is_fused(load):
    model = load(f"""{X}c = Const() dtype=float32 value=0.70710678
        scaled = Mul(x, c) T=float32
        y = Erfc(scaled) T=float32""")
    assert errors(model, "tflite") == {} and list(errors(model, "onnx")) == ["y"]


def test_a_list_of_open_shape_is_traced_to_the_batch_axis(load):
    start = "x = Placeholder() dtype=float32 shape=(None,4)"
    model = load(start + LIST.format("[-1,4]"), out="y:0")
    assert errors(model, "tflite") == {"list": "needs-flex"}
    text = message(model, "tflite")
    assert "the batch axis of the input rows" in text and "--input rows=1,4" in text
    assert errors(load(X + LIST.format("[3,3]"), out="y:0"), "tflite") == {}


def test_tf2onnx_stacks_a_list_only_after_a_loop(load):
    assert errors(load(X + LIST.format("[3,3]")), "onnx") == {"y": "refused"}


def test_a_tensor_array_needs_flex_but_becomes_an_onnx_loop():
    g = GraphBuilder()
    n = g.placeholder("int32", (), name="n")
    _, squares = g.while_loop(
        lambda i, _: i < n,
        lambda i, it: (i + 1, it.write(i, i * i)),
        [0, g.tensor_array("int32", n)],
    )
    squares.stack()
    assert set(errors(g.model(), "tflite").values()) == {"needs-flex"}
    assert errors(g.model(), "onnx") == {}


@pytest.mark.parametrize("target", CONVERTERS)
def test_variables_need_a_saved_model(tmp_path, target):
    assert errors(framewalk.load(samples.write_saved_model(tmp_path / "saved")), target) == {}
    (tmp_path / "bare.pb").write_bytes(samples.meta_graph().graph_def.SerializeToString())
    assert errors(framewalk.load(tmp_path / "bare.pb"), target) == {"a": "refused", "b": "refused"}


def test_a_ragged_output_stops_a_server_and_tflite(load):
    model = load(f"{X}splits = Const() dtype=int64 value=[0,1,3]", y=["x:0", "splits:0"])
    assert "needs dense outputs" in message(model, "serving")
    assert list(errors(model, "tflite")) == ["splits"] and errors(model, "onnx") == {}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("y = PyFunc(x) token=f Tin=float32 Tout=float32", "Python function"),
        ("y = SomebodysOwn(x)", "not one of TensorFlow's own ops"),
        ("y = NcclBroadcast(x) T=float32 shape=(3,3)", "no CPU kernel"),
    ],
)
def test_a_server_runs_only_its_own_kernels(load, line, cause):
    assert cause in message(load(X + line, out="y:0"), "serving")


def test_a_server_needs_a_signature(load):
    assert "needs a SavedModel" in message(load(f"{X}y = Neg(x) T=float32"), "serving")


@pytest.mark.parametrize("target", [*CONVERTERS, "serving"])
def test_a_broken_graph_keeps_its_own_errors(load, target):
    model = load(f"{X}a = Neg(b) T=float32\nb = Neg(a) T=float32\ny = AddV2(a, gone) T=float32")
    assert set(model.check()) <= set(model.check(target))


def test_an_unknown_target_is_refused(load):
    with pytest.raises(FramewalkError, match="tflite, onnx, tfjs, serving"):
        load(X).check("coreml")


def test_the_command_gives_a_verdict_with_the_version(load, tmp_path, capsys):
    load(f"{X}y = Atan(x) T=float32")
    assert main(["check", str(tmp_path / "graph.pb"), "--for", "tflite"]) == 1
    assert "needs Flex to pass the TensorFlow Lite converter 2.22" in capsys.readouterr().out
    assert main(["check", str(tmp_path / "graph.pb"), "--for", "onnx"]) == 0
    assert "No obstacle was found for tf2onnx 1.17" in capsys.readouterr().out


def test_the_tables_name_real_ops():
    lite = tables()["tflite"]
    assert {*lite["ops"], *lite["flex"], *tables()["onnx"]["ops"]} <= op_defs().keys()
