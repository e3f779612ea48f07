"""Parts and reproducers, run in Framewalk. tests/oracle runs them in TensorFlow."""

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError, GraphBuilder
from framewalk.cancellation import Cancelled
from framewalk.extract import boundary_of, extract, reproduce_loop, reproduce_node, results
from framewalk_app.cli import main
from framewalk_resources import FOLDER
from tests import graphs
from tests.builder.graphs import GRAPHS, variables
from tests.extract import extraction
from tests.extract.extraction import FAULTS, built, finished, run_in_framewalk
from tests.internals import cancelled, loaded, run_of
from tests.programs import random_program

COUNTER = FOLDER / "examples" / "counter.pb"


@pytest.fixture
def layers():
    """x -> first -> a loop that applies a variable three times -> out."""
    g = GraphBuilder()
    first = (g.placeholder("float32", [None, 2], "x") + 1).named("first")
    scale = g.variable([2.0, 3.0], name="scale")
    _, scaled = g.while_loop(
        lambda i, _: i < 3,
        lambda i, y: (i + 1, g.op("Mul", y, scale, name="times")),
        [0, first],
        name="loop",
    )
    scaled.named("out")
    return g


def ops_of(part):
    return {node.op for node in part.contents.node}


def at(model, fetches, feeds, node, times=1):
    debugger = run_of(model.debug(fetches, feeds))
    for _ in range(times):
        debugger.run_to(node)
    return debugger


# Parts


@pytest.mark.parametrize("build", GRAPHS)
def test_a_whole_graph_gives_its_results(build):
    model, fetches, feeds = built(build)
    debugger = finished(model, fetches, feeds)
    extraction.assert_part_agrees(run_in_framewalk, extract(loaded(model), fetches), debugger)


@pytest.mark.parametrize("seed", range(8))
def test_selections_of_random_programs(seed):
    it = random_program(seed)
    extraction.assert_selections_agree(run_in_framewalk, it.model, it.fetches, it.feeds)


@pytest.mark.parametrize("freeze", [False, True])
def test_an_input_becomes_a_placeholder_and_variables_keep_their_values(layers, freeze):
    part = extract(loaded(layers.model()), ["out"], ["first"], freeze)
    assert {name: str(it) for name, it in part.inputs.items()} == {
        "first:0": str(framewalk.TensorType("float32", (None, 2)))
    }
    assert "x" not in {node.name for node in part.contents.node}
    assert ("VarHandleOp" in ops_of(part)) != freeze
    (out,) = run_in_framewalk(part.contents, ["out"], {"first": [[1, 1]]})
    assert out.tolist() == [[8, 27]]


def test_only_the_functions_that_are_called_come_along():
    model = graphs.from_text(graphs.CALLING + "def unused(a) -> a")
    part = extract(loaded(model), ["while"])
    assert {it.signature.name for it in part.contents.library.function} == {"below", "count"}
    assert run_in_framewalk(part.contents, ["while"], {"n": 3}) == [3]


def test_an_input_with_a_default_is_listed_and_a_selection_is_cut_after_it():
    g = GraphBuilder()
    doubled = (g.op("PlaceholderWithDefault", 1.0, shape=[], name="x") * 2).named("doubled")
    g.op("Neg", doubled, name="out")
    model = g.model()
    assert list(extract(loaded(model), ["out"]).inputs) == ["x:0"]
    assert boundary_of(loaded(model).root, ["out"]) == (["out:0"], ["doubled:0"])


def test_a_selection_grows_to_its_whole_loop(layers):
    boundary = boundary_of(loaded(layers.model()).root, ["loop/times"])
    assert boundary.inputs == ["first:0"]
    assert "loop/Exit_1:0" in boundary.fetches


@pytest.mark.parametrize(
    ("fetch", "inputs", "words"),
    [
        ("loop/times", [], "loops are kept whole"),
        ("out", ["loop/times"], "loops are kept whole"),
        ("first", ["out"], "do not need this input"),
        ("out", ["scale"], "stands for a variable"),
    ],
)
def test_a_cut_that_cannot_work_is_refused(layers, fetch, inputs, words):
    with pytest.raises(FramewalkError, match=words):
        extract(loaded(layers.model()), [fetch], inputs)


def test_a_cut_inside_one_branch_is_refused():
    with pytest.raises(FramewalkError, match="before the Switch"):
        extract(loaded(graphs.from_text(graphs.BRANCH)), ["merge"], ["negate"])


def test_a_variable_that_changes_is_not_frozen():
    model, fetches, _ = built(variables)
    with pytest.raises(FramewalkError, match="changes the variable"):
        extract(loaded(model), fetches, freeze=True)


# Reproducers


@pytest.mark.parametrize("build", GRAPHS)
def test_every_op_and_loop_is_reproduced(build):
    debugger = finished(*built(build))
    extraction.assert_each_op_reproduces(run_in_framewalk, debugger)
    extraction.assert_each_loop_reproduces(run_in_framewalk, debugger)


@pytest.mark.parametrize("reproduce", [reproduce_node, reproduce_loop])
@pytest.mark.parametrize("build", FAULTS)
def test_a_fault_is_reproduced(build, reproduce):
    extraction.assert_fault_reproduces(run_in_framewalk, build, reproduce)


def test_a_node_has_the_inputs_of_its_own_iteration(layers):
    reproducer = reproduce_node(at(layers.model(), ["out"], {"x": [[0, 0]]}, "loop/times", 2))
    (got,) = run_in_framewalk(reproducer.contents, reproducer.fetches, reproducer.feeds)
    assert got.tolist() == [[4, 9]]


def test_a_loop_of_functions_is_reproduced():
    debugger = finished(graphs.from_text(graphs.CALLING), ["while"], {"n": 3})
    assert extraction.assert_each_loop_reproduces(run_in_framewalk, debugger) == 1


def test_a_loop_with_a_stand_in_is_refused(layers):
    debugger = run_of(
        layers.model().debug(["out"], {"x": [[0, 0]]}, stand_ins={"loop/times": [[1, 1]]})
    )
    debugger.run_to("loop/times")
    with pytest.raises(FramewalkError, match="stand-in or a what-if"):
        reproduce_loop(debugger)


def test_the_trial_of_a_long_loop_ends_and_can_be_cancelled(monkeypatch):
    monkeypatch.setattr(results, "MAX_TRIAL_STEPS", 1000)
    debugger = at(framewalk.load(COUNTER), ["sum"], {"limit": 10**9}, "count/add")
    assert reproduce_loop(debugger).notes == ("It was still running after 1,000 steps.",)

    with pytest.raises(Cancelled):
        cancelled().run(lambda: reproduce_loop(debugger))


def test_random_numbers_are_owned_up_to():
    g = GraphBuilder()
    g.op("RandomUniform", [2], dtype="float32", name="noise")
    assert "random numbers" in reproduce_node(finished(g.model(), ["noise"], {})).notes[-1]


def test_the_trial_writes_no_file(tmp_path):
    g = GraphBuilder(writable=tmp_path)
    g.save(str(tmp_path / "saved"), {"x": g.constant(1)}, name="save")
    debugger = run_of(g.model().debug([], targets=["save"]))
    debugger.resume()
    for path in tmp_path.iterdir():
        path.unlink()
    assert reproduce_node(debugger).notes == ("It uses files, so it was not tried.",)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("dtype", "value"), [("string", [b"a\0", b"\xff"]), ("bfloat16", [1.5]), ("uint64", 2**63 + 1)]
)
def test_the_written_files_run_with_the_command_that_is_given(tmp_path, dtype, value):
    g = GraphBuilder()
    g.op("Reshape", g.placeholder(dtype, None, "x"), [-1], name="flat")
    debugger = finished(g.model(), ["flat"], {"x": value})
    reproducer, path = reproduce_node(debugger), tmp_path / "my case.pb"
    reproducer.write(path)
    assert main([*reproducer.arguments(path), "--out", str(tmp_path / "again.npz")]) == 0
    with np.load(tmp_path / "my case.npz") as given, np.load(tmp_path / "again.npz") as again:
        np.testing.assert_array_equal(again["flat:0"], given["x:0"].ravel(), strict=True)


def test_a_reproducer_leaves_an_unrelated_npz_alone(layers, tmp_path):
    (tmp_path / "data.npz").write_bytes(b"mine")
    reproducer = reproduce_node(at(layers.model(), ["out"], {"x": [[0, 0]]}, "loop/times"))
    with pytest.raises(FramewalkError, match="would replace"):
        reproducer.write(tmp_path / "data.pb")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


# The command


@pytest.mark.parametrize("name", ["part.pb", "part.pbtxt"])
def test_the_command_writes_a_graph_that_runs(layers, tmp_path, capsys, name):
    layers.write(tmp_path / "model.pb")
    words = ["--fetch", "out", "--input", "first", "--freeze", "-o", str(tmp_path / name)]
    assert main(["extract", str(tmp_path / "model.pb"), *words]) == 0
    assert "first:0" in capsys.readouterr().out
    (out,) = framewalk.load(tmp_path / name).run(["out"], {"first": [[1, 1]]})
    assert out.tolist() == [[8, 27]]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model.pb", "the model itself"),
        ("part.npz", "part.pb"),
        ("saved_model.pb", "taken for a SavedModel"),
        ("missing/part.pb", "Cannot write"),
    ],
)
def test_the_command_refuses_a_bad_destination(layers, tmp_path, capsys, name, words):
    model = tmp_path / "model.pb"
    layers.write(model)
    before = model.read_bytes()
    assert main(["extract", str(model), "--fetch", "first", "-o", str(tmp_path / name)]) == 2
    assert words in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
