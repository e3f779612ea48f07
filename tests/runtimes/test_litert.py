"""TensorFlow Lite models, one op at a time, against LiteRT's run of the whole file."""

import os
import signal

import numpy as np
import pytest

import framewalk
from framewalk.errors import FramewalkError, UsageError
from framewalk.extract import extract, reproduce_loop, reproduce_node
from framewalk.formats.tflite import writer
from framewalk_app.cli import main
from tests.formats import tflite_samples as samples
from tests.formats.tflite_samples import Sample, noise, whole_runs
from tests.internals import loaded, run_of

pytest.importorskip("ai_edge_litert")

WEIGHTS = ("half_weights", "int4_weights", "sparse_weights", "densified_weights")
STATEFUL = {"accumulator": (), "svdf": (1, 2), "lstm": (1, 2, 2)}
SHAPES = {"chain": (3, 2), "loop": (), "branch": (), "composite": (), **STATEFUL}
SHAPES |= dict.fromkeys(WEIGHTS, (1, 4)) | {"svdf_called_twice": (1, 2), "svdf_in_loop": (1, 2)}


def inputs_for(name):
    if SHAPES[name]:
        return [noise(*SHAPES[name], seed=seed) for seed in range(3)]
    return [np.array(it, "float32") for it in (3, 25 if name == "loop" else -2, 0.5)]


@pytest.fixture
def written(tmp_path):
    return lambda name: getattr(samples, name)().write(tmp_path)


def finished(model, fetches, feeds):
    debugger = model.debug(fetches, feeds)
    debugger.resume()
    return debugger


@pytest.mark.parametrize("name", SHAPES)
def test_runs_recordings_and_parts_give_literts_numbers(written, tmp_path, name):
    path, inputs = written(name), inputs_for(name)
    expected = [outputs[0] for outputs in whole_runs(path, *([x] for x in inputs))]
    model = framewalk.load(path)
    assert not model.check()
    for x, y in zip(inputs, expected, strict=True):
        np.testing.assert_array_equal(finished(model, ["y"], {"x": x}).results()[0], y, strict=True)
        np.testing.assert_array_equal(model.run(["y"], {"x": x})[0], y, strict=True)
    model.reset()
    np.testing.assert_array_equal(model.run(["y"], {"x": inputs[0]})[0], expected[0])
    assert main(["extract", str(path), "--fetch=y", "-o", f"{tmp_path}/part.tflite"]) == 0
    again = whole_runs(tmp_path / "part.tflite", *([x] for x in inputs))
    np.testing.assert_array_equal([outputs[0] for outputs in again], expected)


@pytest.mark.parametrize("name", ["svdf", "lstm", "accumulator"])
def test_a_what_if_replays_from_the_state_that_its_run_began_with(written, name):
    path, (first, second, other) = written(name), inputs_for(name)
    model = framewalk.load(path)
    model.run(["y"], {"x": first})
    output = "z" if name == "accumulator" else "y"
    debugger = finished(model, [output], {"x": second})
    branch = debugger.what_if("x", other)
    branch.resume()
    for run, x in ((branch, other), (debugger, second)):
        np.testing.assert_array_equal(run.results()[0], whole_runs(path, [first], [x])[1][-1])


def test_going_back_shows_the_state_as_it_was(written):
    debugger = finished(framewalk.load(written("svdf")), ["y"], {"x": [[1, 2]]})
    assert np.any(debugger.value("state"))
    while debugger.node != "state":
        debugger.step_back()
    assert not np.any(debugger.value("state"))


def test_a_loop_is_recorded_turn_by_turn(written):
    debugger = finished(framewalk.load(written("loop")), ["y"], {"x": 3})
    assert [it.value for it in debugger.history("twice")] == [6, 12, 24]


def test_shapes_may_change_from_run_to_run(written):
    model = framewalk.load(written("chain"))
    for rows in (1, 5, 0, 70_000, 70_000, 2):
        x = noise(rows, 2)
        np.testing.assert_array_equal(model.run(["out0"], {"in0": x})[0], (x + 1) ** 2, strict=True)


@pytest.mark.parametrize("name", WEIGHTS)
def test_stored_weights_can_be_read_and_replaced(written, name):
    model, x = framewalk.load(written(name)), [[1, 1, 1, 1]]
    (weights,) = model.run(["w"])
    assert weights.tolist() == [[1, 0, 0, -2], [0, 3, 0, 0]]
    doubled = (weights.astype(int) * 2).astype(weights.dtype)
    for feeds, y in (({}, [-1, 3]), ({"w": doubled}, [-2, 6]), ({}, [-1, 3])):
        np.testing.assert_allclose(model.run(["y"], {"x": x, **feeds})[0], [y], 1e-5)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int4", "uint4"])
def test_narrow_tensors_pass_between_ops(tmp_path, dtype):
    g = Sample().main
    narrow = g.op("CAST", [g.input("x", (3,))], ("narrow", (3,), dtype))
    path = g.returns(g.op("CAST", [narrow], ("y", (3,)))).write(tmp_path)
    narrow, y = framewalk.load(path).run(["narrow", "y"], {"x": [1, 0, 7]})
    assert (narrow.dtype.name, narrow.tolist(), y.tolist()) == (dtype, [1, 0, 7], [1, 0, 7])
    assert main(["run", str(path), "--feed=x=[1, 0, 7]", "--verify"]) == 0


def test_signatures_share_their_variables(tmp_path):
    file = samples.accumulator()
    file.main.returns("z", signature="add")
    g = file.subgraph("peek")
    total = g.op("VAR_HANDLE", [], ("total", (), "resource"), container="", shared_name="total")
    g.returns(g.op("READ_VARIABLE", [total], ("seen",)), signature="peek")
    path = file.write(tmp_path)
    assert framewalk.load(path, signature="peek").run(["out0"]) == [10]
    model = framewalk.load(path)
    assert model.run(["out0"], {"in0": 5}) == model.run(["seen"]) == [15]


def test_a_flex_ops_list_can_be_seen(written):
    debugger = finished(framewalk.load(written("flex_list")), ["y"], {"x": noise(3, 2)})
    np.testing.assert_array_equal(debugger.array("items"), -noise(3, 2))
    np.testing.assert_array_equal(debugger.results()[0], -noise(3, 2))


def test_a_custom_op_blocks_only_what_depends_on_it(written):
    model = framewalk.load(written("custom"))
    assert model.run(["z"], {"x": 3}) == [9]
    assert model.run(["y"], {"x": 3}, stand_ins={"made": 2}) == [-2]
    with pytest.raises(FramewalkError, match="Mystery") as fault:
        model.run(["y"], {"x": 3})
    assert fault.value.node == "made"


def refused():
    """LiteRT cannot take the root of integers."""
    g = Sample().main
    less = g.op("NEG", [g.input("x", (), "int32")], ("less", (), "int32"))
    root = g.op("SQRT", [less], ("root", (), "int32"))
    return g.returns(g.op("NEG", [root], ("y", (), "int32")))


def test_a_file_that_litert_refuses_runs_as_far_as_it_can(tmp_path):
    model = framewalk.load(refused().write(tmp_path))
    with pytest.raises(FramewalkError, match="LiteRT says") as fault:
        model.run(["y"], {"x": 4})
    debugger = finished(model, ["y"], {"x": 4})
    assert (fault.value.node, debugger.fault.node, debugger.value("less")) == ("root", "root", -4)


def test_the_helpers_death_is_a_fault_on_one_node_and_the_next_run_works(written):
    model = framewalk.load(written("chain"))
    debugger = model.debug(["y"], {"x": [[1, 2]]})
    debugger.add_breakpoint("more")
    debugger.resume()
    os.kill(loaded(model).own_runtime.helper.process_id, signal.SIGTERM)
    debugger.resume()
    assert debugger.fault.node == "size"
    assert model.run(["y"], {"x": [[1, 2]]})[0].tolist() == [[4, 9]]


def test_a_draw_is_repeated_by_a_what_if_but_not_by_the_next_run(tmp_path):
    g = Sample().main
    drawn = g.op("RANDOM_UNIFORM", [g.constant("n", [4], "int32")], ("drawn", (4,)), seed=7)
    path = g.returns(g.op("ADD", [drawn, g.input("x")], ("y", (4,)))).write(tmp_path)
    model = framewalk.load(path)
    branch = finished(model, ["y"], {"x": 1}).what_if("x", 0)
    branch.resume()
    first, second = (model.run(["y"], {"x": 0})[0].tolist() for _ in range(2))
    assert branch.results()[0].tolist() == first != second
    assert first == whole_runs(path, [np.zeros((), "float32")])[0][0].tolist()


@pytest.mark.parametrize("inner_bytes", [2**30, 0])
def test_a_part_is_cut_at_its_inputs(written, tmp_path, monkeypatch, inner_bytes):
    monkeypatch.setattr(writer, "_MAX_INNER_BYTES", inner_bytes)  # 0 puts the weights after it
    model, path = loaded(framewalk.load(written("chain"))), tmp_path / "part.tflite"
    for fetch, cut, y in (("y", ["more"], [[9, 4]]), ("size", [], [[2, 3]])):
        part = extract(model, [fetch], cut)
        part.write(path)
        x = np.array([[-3, 2]], "float32")
        assert (
            framewalk.load(path).run(part.outputs, dict.fromkeys(part.inputs, x))[0].tolist() == y
        )
        assert whole_runs(path, [x])[0][0].tolist() == y


@pytest.mark.parametrize("name", ["loop", "branch", "accumulator", "svdf", "flex_list"])
def test_each_step_is_reproduced_or_refused(written, tmp_path, name):
    x = noise(3, 2) if name == "flex_list" else inputs_for(name)[0]
    model, path = framewalk.load(written(name)), tmp_path / "step.tflite"
    debugger = finished(model, ["y", "z"] if name == "accumulator" else ["y"], {"x": x})
    steps, reproduced = {}, []
    for position in range(1, debugger.position + 1):
        debugger.seek(position)
        steps[debugger.node] = position
    for node, position in steps.items():
        debugger.seek(position)
        try:
            made = reproduce_node(run_of(debugger), loaded(model).file.converted)
        except UsageError:
            continue
        made.write(path)
        np.testing.assert_array_equal(
            framewalk.load(path).run(made.fetches, made.feeds)[0], debugger.value(f"{node}:0")
        )
        reproduced.append(node)
    assert "y" in reproduced


def test_a_loop_is_reproduced_from_inside_it(written, tmp_path):
    model = framewalk.load(written("loop"))
    debugger = model.debug(["y"], {"x": 3})
    debugger.add_breakpoint("twice")
    debugger.resume()
    made = reproduce_loop(run_of(debugger), loaded(model).file.converted)
    made.write(tmp_path / "loop.tflite")
    assert whole_runs(tmp_path / "loop.tflite", [*made.feeds.values()]) == [[24]]


@pytest.mark.parametrize(
    ("make", "flags", "status", "said"),
    [
        (samples.loop, ["--feed=x=3"], 0, "agrees on 1 top-level tensor, exactly"),
        (samples.accumulator, ["--feed=x=3"], 0, "any run but the first"),
        (samples.lstm, ["--feed=x=random"], 0, "agrees on"),
        (samples.flex_list, ["--feed=x=random"], 0, "That leaves out y"),
        (samples.custom, ["--feed=x=3", "--fetch=z"], 0, "agrees on"),
        (samples.custom, ["--feed=x=3"], 1, "cannot run the whole file either"),
        (refused, ["--feed=x=3"], 1, "cannot run the whole file either"),
        (samples.chain, ["--feed=more=[[1, 2]]"], 2, "only for the model's inputs"),
    ],
)
def test_verifying(tmp_path, capsys, make, flags, status, said):
    assert main(["run", str(make().write(tmp_path)), "--verify", *flags]) == status
    assert said in "".join(capsys.readouterr())


def test_verifying_names_the_first_tensor_that_differs(written, capsys, monkeypatch):
    from framewalk.runtimes.litert import LiteRT

    run_whole = LiteRT.run_whole

    def off_by_one(self, file, feeds, wanted):
        pairs = zip(wanted, run_whole(self, file, feeds, wanted), strict=True)
        return [value + (tensor.node != "more") for tensor, value in pairs]

    monkeypatch.setattr(LiteRT, "run_whole", off_by_one)
    assert main(["run", str(written("chain")), "--verify", "--feed=x=[[1, 2]]"]) == 1
    assert "first disagrees at size (ABS)" in "".join(capsys.readouterr())
