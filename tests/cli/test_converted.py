"""TensorFlow Lite and ONNX files, in the commands and the library."""

import json

import numpy as np
import pytest

import framewalk
from framewalk.errors import UsageError
from framewalk.formats.loading import read_model
from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.workspaces.file import Workspace, save_workspace
from framewalk.session.workspaces.identity import DiskState, weights_hash
from framewalk_app.cli import main
from tests.converted_samples import (
    INPUT,
    NARROW,
    OUTPUT,
    write_external,
    write_loop,
    write_quantised,
)
from tests.formats.tfjs_samples import write_prelu

REAL = [[1.0, 2, 20, -30]]


@pytest.fixture
def quantised(tmp_path):
    return write_quantised(tmp_path / "model.tflite")


@pytest.fixture
def said(capsys):
    def said(*words, status=0):
        assert main(list(map(str, words))) == status
        return "".join(capsys.readouterr())

    return said


def test_floats_are_quantised_and_integers_are_not(quantised):
    model = framewalk.load(quantised)
    for feeds in ({"x": REAL}, {INPUT: [[2, 4, 40, -60]]}):
        by_key, by_name, narrow = model.run(["y", OUTPUT, NARROW], feeds)
        assert by_key.tolist() == by_name.tolist() == [[3, 6, 52, -62]]
        assert (narrow.dtype, narrow.tolist()) == (np.int8, [[8, 16, 127, -128]])
    assert model.quantisation(NARROW).real(narrow).tolist() == [[2, 4, 31.75, -32]]
    with pytest.warns(UserWarning, match="x: Quantising clipped 1 of its 4 values"):
        assert model.run([INPUT], {"x": [[0, 0, 0, 99.0]]})[0].tolist() == [[0, 0, 0, 127]]
    with pytest.raises(UsageError, match="NaN"):
        model.run(["y"], {"x": [[0, 0, 0, np.nan]]})
    assert list(model.infer()) == [INPUT, NARROW, OUTPUT]


def test_the_debugger_finds_the_saturated_tensor(quantised):
    debugger = framewalk.load(quantised).debug(["y"], {"x": REAL})
    debugger.add_breakpoint(NARROW)
    debugger.resume()
    assert debugger.node == NARROW
    name, ends = next(iter(debugger.saturation().items()))
    assert (name, ends.low, ends.high, ends.share) == (NARROW, 1, 1, 0.5)
    other = debugger.what_if(NARROW, [[1.0, 1, 1, 1]])
    other.resume()
    assert other.results()[0].tolist() == [[2, 3, 21, -29]]


def test_the_commands_give_scales_real_values_and_saturation(quantised, said):
    assert "scale 0.5, zero point 0, range -64 to 63.5" in said("info", quantised)
    types = json.loads(said("shapes", quantised, "--json"))
    assert types[NARROW]["quantisation"] == {"scales": [0.25], "zero_points": [0], "axis": 0}
    run = "run", quantised, "--feed", f"{INPUT}={REAL}"
    assert "[[   8,   16,  127, -128]]" in said(*run, "--fetch", NARROW)
    assert "31.75" in said(*run, "--fetch", NARROW, "--real")
    assert f"50%  {NARROW}  1 (25%) at the high end" in said(*run, "--saturation")


@pytest.mark.parametrize("kernels", ["builtin", "reference", "xnnpack"])
def test_each_of_literts_kernel_sets_runs(quantised, kernels):
    (y,) = framewalk.load(quantised, kernels=kernels).run(["y"], {"x": REAL})
    assert y.tolist() == [[3, 6, 52, -62]]


def test_a_workspace_chooses_literts_kernels_but_never_tensorflow(quantised, monkeypatch, said):
    from framewalk.session import Session

    chosen, compute = [], Session.compute
    monkeypatch.setattr(
        Session, "compute", lambda it, asked: chosen.append(it.kernels.choice) or compute(it, asked)
    )
    setup = RunSetup((f"{OUTPUT}:0",), (), {f"{INPUT}:0": InputSource("zeros")})
    path = quantised.with_name("a.framewalk")
    for saved, flags in (("reference", ()), ("reference", ["--kernels=own"]), ("tensorflow", ())):
        save_workspace(path, Workspace(quantised, "", setup, kernel_set=saved))
        said("run", path, *flags)
    assert chosen == ["reference", "builtin", "builtin"]


def test_what_is_for_tensorflow_alone_is_refused(quantised, said):
    out = quantised.with_name("out.pb")
    for words in (("fix", "-o", out), ("check", "--for", "onnx")):
        assert "that it was converted from" in said(words[0], quantised, *words[1:], status=2)
    assert "builtin, reference, xnnpack" in said("run", quantised, "--kernels=missing", status=2)
    assert "needs a TensorFlow graph" in said("run", quantised, "--op-library=a.so", status=2)
    assert "Leave out --python" in said("run", quantised, "--verify", "--python=tf", status=2)
    with pytest.raises(UsageError, match="needs a TensorFlow graph"):
        framewalk.load(quantised).save(out)
    assert not out.exists()


def test_a_shared_name_means_the_tensor_except_to_a_breakpoint(tmp_path):
    model, feeds = framewalk.load(write_loop(tmp_path / "a.onnx")), {"x": [2, -8], "n": 3}
    first, negated = model.run(["first", "/pre/Neg:0"], feeds)
    assert (first.tolist(), negated.tolist()) == ([2, 8], [-2, 8])
    assert model.run(["out"], {"first": [1, 4], "n": 2})[0].tolist() == [2, 4]
    assert {"first", "/pre/Neg:0", "loop/body/doubled"} <= set(model.infer())
    debugger = model.debug(["out"], feeds)
    debugger.add_breakpoint("first")
    debugger.resume()
    assert debugger.value("/pre/Neg:0").tolist() == [-2, 8] and not debugger.history("first")
    debugger.resume()
    assert debugger.evaluate("first").tolist() == [2, 8]
    assert [it.value[0] for it in debugger.history("doubled")] == [4, 8, 16]


@pytest.mark.parametrize("write", [write_prelu, write_external])
def test_a_change_to_weights_in_another_file_is_noticed(tmp_path, write):
    file = read_model(write(tmp_path))
    (weights,) = (it for it in tmp_path.iterdir() if it != file.path)
    before, disk = weights_hash(file), DiskState(file)
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / "icon.png").touch()  # only a SavedModel has assets
    assert weights_hash(file) == before and not disk.take_change()
    weights.write_bytes(b"?" + weights.read_bytes())
    assert weights_hash(file) != before and disk.take_change()


def test_an_onnx_ops_inputs_are_named_past_one_that_is_left_out(tmp_path):
    node = read_model(write_external(tmp_path)).graph.nodes["clip"]
    assert [it.name for it in node.input_args()] == ["input", "max"]
