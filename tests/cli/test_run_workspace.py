"""`framewalk run WORKSPACE`."""

import numpy as np
import pytest

from framewalk import GraphBuilder
from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.workspaces.file import Workspace, save_workspace
from framewalk_app.cli import main


@pytest.fixture
def run(tmp_path):
    g = GraphBuilder()
    x, y = (g.placeholder("float32", [2], name) for name in "xy")
    (g.op("Mul", x, 2.0, name="twice") + y).named("out")
    g.write(tmp_path / "graph.pb")

    def run(*flags, outputs=("out:0",), stand_ins=None, y="ones"):
        inputs = {"x:0": InputSource(text="[1, 2]"), "y:0": InputSource(y)}
        setup = RunSetup(outputs, (), inputs, stand_ins or {})
        save_workspace(tmp_path / "a.framewalk", Workspace(tmp_path / "graph.pb", "", setup))
        status = main(["run", str(tmp_path / "a.framewalk"), "--out", f"{tmp_path}/o.npz", *flags])
        return status or {name: it.tolist() for name, it in np.load(tmp_path / "o.npz").items()}

    return run


def test_the_saved_setup_runs_and_flags_override_it(run):
    stand_in = {"twice:0": InputSource("zeros")}
    assert run() == {"out:0": [3, 5]}
    assert run("--feed", "x=[0,1]") == {"out:0": [1, 3]}
    assert run("--fetch", "twice") == {"twice": [2, 4]}
    assert run(stand_ins=stand_in) == {"out:0": [1, 1]}
    assert run("--stand-in", "twice=ones", stand_ins=stand_in) == {"out:0": [2, 2]}
    assert run("--feed", "twice=[5,6]", stand_ins=stand_in) == {"out:0": [6, 7]}


def test_what_the_workspace_lacks_or_the_model_has_lost_is_named(run, capsys):
    assert run(y="literal") == 2
    assert "need values: y (float32[2]). Add --feed y=" in capsys.readouterr().err
    assert run(outputs=("out:0", "gone:0")) == {"out:0": [3, 5]}
    assert "no gone:0" in capsys.readouterr().err
