"""Who computes which op. tests/oracle/test_runtimes.py has the real TensorFlow."""

import os
import venv
from fnmatch import filter as matching

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError, GraphBuilder, dtypes
from framewalk.errors import LimitError, UnsupportedError, UsageError
from framewalk.graph.attrs import encode_attr
from framewalk.graph.signatures import op_defs
from framewalk.runtimes import safety
from framewalk.runtimes.runtime import KernelLacking
from framewalk_app.cli import main
from tests.graphs import CALLING, COUNTING, graph_def_of
from tests.internals import loaded
from tests.runtimes.faking import HALVES, LACKING

CUSTOM = """
    x = Placeholder() dtype=int32
    halves = Halves(x)
"""


def has_helper(model):
    return loaded(model).requests.runtime.helper.process_id is not None


def test_own_kernels_name_the_flag(fake):
    model = framewalk.load(fake.write(LACKING))
    with pytest.raises(KernelLacking, match="--kernels missing") as caught:
        model.run(["out"], {"x": 1})
    assert caught.value.node == "module"
    with pytest.raises(KernelLacking, match="--op-library"):
        framewalk.load(fake.write(CUSTOM)).run(["halves"], {"x": 1})


@pytest.mark.parametrize(
    ("kernels", "out", "nodes"),
    [("missing", 0, ["module"]), ("tensorflow", 100, ["negate", "module", "out"])],
)
def test_each_choice_hands_over_its_ops_and_says_so(fake, kernels, out, nodes):
    model = framewalk.load(fake.write(LACKING), kernels=kernels)
    assert {it.node for it in model.check()} == {"module"} and not has_helper(model)
    x = np.ones(2**13, np.float32)  # so large that a recording would rather repeat a cheap op
    assert (model.run(["out"], {"x": x})[0] == out).all()
    assert model.computed_by == dict.fromkeys(nodes, "Fake 1.0")
    debugger = model.debug(["out"], {"x": x})
    debugger.resume()
    for node in ("x", "negate", "module", "out"):
        (value,) = debugger.history(node)
        assert value.computed_by == ("Fake 1.0" if node in nodes else "Framewalk")


def test_a_cheap_result_of_the_runtime_is_recorded_and_not_repeated(fake):
    graph = LACKING + "last = Neg(out) T=float32"
    model = framewalk.load(fake.write(graph), kernels="tensorflow")
    debugger = model.debug(["last"], {"x": np.ones(2**13)})
    debugger.resume()
    del model
    assert (debugger.value("out") == 100).all()


@pytest.mark.parametrize(("graph", "out"), [(COUNTING, "exit"), (CALLING, "while")])
def test_loops_step_and_what_if_on_the_numbers_of_the_runtime(fake, graph, out):
    debugger = framewalk.load(fake.write(graph), kernels="tensorflow").debug([out], {"n": 3})
    debugger.resume()
    sums = debugger.history("add")
    assert [(it.value, it.computed_by) for it in sums] == [(n, "Fake 1.0") for n in (1, 2, 3)]
    assert debugger.history("less")[0].computed_by == "Framewalk"  # the fake has no kernel for it
    debugger.seek(sums[1].position)
    other = debugger.what_if("add", 7)
    other.resume()
    assert other.results() == [7]


def test_random_ops_draw_anew_and_replay(fake):
    g = GraphBuilder()

    def body(i, total):
        return i + 1, total + g.op("RandomUniform", [2], dtype="float32", name="draw")

    g.while_loop(lambda i, _: i < 3, body, [0, np.zeros(2, np.float32)])[1].named("out")
    g.op("RandomUniform", [2], dtype="float32", seed=1, seed2=2, name="seeded")
    model = framewalk.load(fake.write(g.graph_def()), kernels="tensorflow")
    debugger = model.debug(["out", "seeded"])
    debugger.resume()
    draws = debugger.history("draw")
    assert len({it.value[0] for it in draws}) == 3 and draws[0].computed_by == "Fake 1.0"
    assert debugger.history("seeded")[0].computed_by == "Framewalk"
    replayed = debugger.what_if("out", [0, 0]).history("draw")
    assert [it.value.tolist() for it in replayed] == [it.value.tolist() for it in draws]
    assert model.run(["out"])[0].tolist() != model.run(["out"])[0].tolist()


def test_what_our_kernel_refuses_counts_as_lacking(fake, monkeypatch):
    def refusing_check(declared, node):
        if node.op == "Tanh":
            raise UnsupportedError("Framewalk cannot run Tanh with that.")

    def refusing_finisher(node):
        def finish(result):
            if result > 2:
                raise UnsupportedError("Framewalk cannot hold it.")
            return (np.asarray(result),)

        return finish

    monkeypatch.setattr("framewalk.engine.binding.check_attributes", refusing_check)
    monkeypatch.setattr("framewalk.engine.binding._finisher", refusing_finisher)
    graph = "x = Placeholder() dtype=float32\ntanh = Tanh(x) T=float32\nroot = Sqrt(x) T=float32"
    model = framewalk.load(fake.write(graph), kernels="missing")
    assert model.run(["tanh", "root"], {"x": 9}) == [9, 9]
    assert model.run(["tanh", "root"], {"x": 4}) == [4, 2] and list(model.computed_by) == ["tanh"]


def test_every_dtype_crosses_the_pipe(fake):
    names = [name for name in dtypes.NUMPY if not name.startswith("q")]
    values = {name: np.arange(6).reshape(2, 3).T.astype(dtypes.NUMPY[name]) for name in names}
    values["string"] = np.array([[b"", b"a\0"], [b"\n\xff", b"long"]], object)
    graph = "".join(f"{name} = Placeholder() dtype={name}\n" for name in names)
    graph += "all = XlaCallModule({0}) Tin={0} Tout={0}".format(",".join(names))
    model = framewalk.load(fake.write(graph), kernels="missing")
    for part in (np.s_[:], np.s_[:0], np.s_[1, 1, ...]):
        feeds = {name: value[part] for name, value in values.items()}
        results = model.run([f"all:{port}" for port in range(len(names))], feeds)
        for given, got in zip(feeds.values(), results, strict=True):
            assert (got.dtype, got.shape, got.tolist()) == (
                given.dtype,
                given.shape,
                given.tolist(),
            )


def test_an_error_of_the_runtime_is_a_fault_on_the_node(fake):
    graph = LACKING + "product = Mul(x, x) T=float32"
    model = framewalk.load(fake.write(graph), kernels="tensorflow")
    with pytest.raises(FramewalkError, match=r"TensorFlow says: .*It is too new\.$") as caught:
        model.run(["product"], {"x": 1})
    assert caught.value.node == "product" and model.run(["negate"], {"x": 1}) == [99]


def test_a_huge_result_is_refused_before_the_runtime_is_asked(fake):
    g = GraphBuilder()
    g.op("Fill", g.placeholder("int32", [2], name="size"), 1.0, name="out")
    model = framewalk.load(fake.write(g.graph_def()), kernels="tensorflow")
    with pytest.raises(LimitError):
        model.run(["out"], {"size": [2**20, 2**20]})
    assert not has_helper(model)


def test_a_library_gives_its_ops_their_outputs(fake):
    graph = CUSTOM + "f = Cast(x) SrcT=int32 DstT=float32\nwrong = Halves(f)\nother = Thirds(x)"
    model = framewalk.load(fake.write(graph), kernels="missing", op_libraries=fake.library())
    whole, exact = model.run(["halves:0", "halves:1"], {"x": 5})
    assert (whole.dtype, whole, exact.dtype, exact) == (np.int32, 2, np.float64, 2.5)
    for fetch, message in (
        ("halves:2", "output 2 does not exist"),
        ("wrong", "must be int32"),
        ("other", "no op library that is named defines it"),
    ):
        with pytest.raises(FramewalkError, match=message):
            model.run([fetch], {"x": 5})


def test_outputs_that_a_function_names_are_not_guessed(fake):
    graph = """
        x = Placeholder() dtype=int32
        out = PartitionedCall(x) Tin=int32 Tout=float64 f=f
        def f(x) -> float64 halves:exact:0
        halves = Halves(x)
    """
    model = framewalk.load(fake.write(graph), kernels="missing", op_libraries=[fake.library()])
    with pytest.raises(FramewalkError, match="reads its outputs by name"):
        model.run(["out"], {"x": 5})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("DT_DOUBLE", "DT_RESOURCE"), "holds a resource"),
        (("DT_DOUBLE", "DT_VARIANT"), "holds a variant"),
        (('name: "x"', 'name: "vocab_file"'), "may touch files"),
    ],
)
def test_the_op_of_a_library_is_held_to_the_same_rules(fake, change, reason):
    library = fake.library(HALVES.replace(*change))
    model = framewalk.load(fake.write(CUSTOM), kernels="missing", op_libraries=[library])
    with pytest.raises(FramewalkError, match=reason):
        model.run(["halves"], {"x": 5})


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ("MatchingFiles(name)", "may touch files"),
        ("ImmutableConst() dtype=float32 memory_region_name=a", "may touch files"),
        ("DebugIdentity(name) T=string", "may touch files"),
        ("Abort()", "unknown to Framewalk"),
        ("PyFuncStateless(name) Tin=string Tout=string token=t", "runs Python"),
        ("FIFOQueueV2() component_types=float32", "holds a resource"),
        ("MapSize() dtypes=float32", "holds a resource"),
        ("TensorDataset(name) Toutput_types=string", "holds a variant"),
        ("XlaCallModule(name) Tin=string Tout=float32 function_list=f", "calls functions"),
        (
            "XlaCallModule(name) Tin=string Tout=float32 module=tf.call_tf_function",
            "calls functions",
        ),
        (
            "XlaCallModule(name) Tin=string Tout=string module=xla_python_cpu_callback",
            "calls funct",
        ),
        ("XlaSort(name) T=string", "calls a function"),
    ],
)
def test_an_unsafe_op_is_refused_with_the_reason_and_starts_nothing(fake, node, reason):
    graph = graph_def_of(f"name = Placeholder() dtype=string\nrisky = {node}")
    if "XlaSort" in node:
        graph.node[-1].attr["comparator"].func.name = "f"
    if "ImmutableConst" in node:
        graph.node[-1].attr["shape"].CopyFrom(encode_attr((), "shape"))
    path = fake.write(graph)
    model = framewalk.load(path, kernels="tensorflow")
    with pytest.raises(FramewalkError, match=f"{reason}.*not handed to TensorFlow") as caught:
        model.run([], {"name": b"a"}, ["risky"])
    assert caught.value.node == "risky" and not has_helper(model)
    with pytest.raises(UnsupportedError) as caught:
        framewalk.load(path).run([], {"name": b"a"}, ["risky"])
    assert "--kernels" not in caught.value.message


def test_files_and_state_stay_with_the_machine(fake):
    (fake.folder / "inside").write_text("words")
    g = GraphBuilder()
    g.op("ReadFile", g.placeholder("string", (), name="name"), name="read")
    g.tensor_array("float32", 1).write(0, 2.0).stack().named("stacked")
    model = framewalk.load(fake.write(g.graph_def()), kernels="tensorflow")
    assert model.run(["read"], {"name": str(fake.folder / "inside")}) == [b"words"]
    with pytest.raises(FramewalkError, match="outside the model's folder"):
        model.run(["read"], {"name": str(fake.folder.parent / "outside")})
    assert not has_helper(model)
    assert model.run(["stacked"])[0].tolist() == [2.0]


def test_the_ops_that_only_compute_are_real():
    assert [it for it in safety._ONLY_COMPUTE.split() if not matching(op_defs(), it)] == []


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"kernels": "all"}, "own, missing, tensorflow"),
        ({"op_libraries": ["ops.so"]}, "Only TensorFlow loads"),
        ({"kernels": "missing", "op_libraries": ["absent.so"]}, "no op library .*absent.so"),
    ],
)
def test_bad_choices_are_refused(fake, choices, message):
    with pytest.raises(UsageError, match=message):
        framewalk.load(fake.write(LACKING), **choices)


def test_the_command_says_who_computed(fake, capsys):
    words = ["run", str(fake.write(CUSTOM)), "--feed", "x=5", "--fetch", "halves:1"]
    assert main([*words, "--kernels", "missing", "--op-library", str(fake.library())]) == 0
    said = capsys.readouterr()
    assert "2.5" in said.out and "Fake 1.0 computed 1 node: halves." in said.err


def test_without_tensorflow_it_says_how_to_get_it(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    (tmp_path / "a.pb").write_bytes(graph_def_of(LACKING).SerializeToString())
    words = ["run", str(tmp_path / "a.pb"), "--feed", "x=1", "--kernels", "missing", "--python"]
    for python, cause in (("bare", "has no TensorFlow"), ("a.pb", "is not a Python")):
        assert main([*words, str(tmp_path / python)]) == 2
        said = capsys.readouterr().err
        assert cause in said and "pip install tensorflow" in said and "--python" in said
