"""What verifying does before it needs TensorFlow. tests/oracle/test_verify.py has the rest."""

import os
import sys
import venv
from pathlib import Path

import pytest

from framewalk import FramewalkError, GraphBuilder
from framewalk.cancellation import Cancelled
from framewalk.errors import UsageError
from framewalk.runtimes.pythons import NoTensorFlow, find_python
from framewalk.verify.probing import Probes
from framewalk.verify.verdict import verify
from framewalk_app.cli import main
from tests.compare.pairs import accumulator, calling
from tests.internals import cancelled, loaded, state_of


def verify_out(model, feeds, stand_ins=None, **options):
    return verify(
        loaded(model).requests.make(["out"], feeds, (), stand_ins), state_of(model), **options
    )


@pytest.fixture
def mock_tensorflow(tmp_path, monkeypatch):
    """Has the child find a module with this source in place of TensorFlow."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return (tmp_path / "tensorflow.py").write_text


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda g: g.op("ReadFile", b"a", name="risky"), "touches files"),
        (lambda g: g.op("WriteFile", b"a", b"b", name="risky"), "touches files"),
        (lambda g: g.op("MatchingFiles", b"*", name="risky"), "touch"),
        (lambda g: g.op("PrintV2", b"a", output_stream="file://a", name="risky"), "to a file"),
        (lambda g: g.op("PyFunc", [1.0], token="t", Tout=["float32"], name="risky")[0], "Python"),
    ],
)
def test_a_needed_op_that_touches_files_or_runs_python_is_refused(make, reason):
    g = GraphBuilder()
    g.constant(1.0, name="harmless")
    with g.control_dependencies([make(g)]):
        g.constant(1.0).named("out")
    model = g.model()
    with pytest.raises(UsageError, match=reason) as caught:
        verify_out(model, {})
    assert caught.value.node == "risky"
    sent = Probes(loaded(model).requests.make(["harmless"], {}), state_of(model)).job.graph_def
    assert [node.name for node in sent.node] == ["harmless"]


@pytest.mark.parametrize("op", ["EagerPyFunc", "ReadFile", "SomeCustomOp"])
def test_so_is_one_inside_a_function(op):
    with pytest.raises(UsageError, match="not handed to TensorFlow") as caught:
        verify_out(calling("f", op), {"x": 1.0})
    assert caught.value.node == "out/y"


def test_a_stand_in_is_refused():
    with pytest.raises(UsageError, match="no stand-ins"):
        verify_out(accumulator().model(), {"x": 1.0}, {"loop/item": 2.0})


def test_without_tensorflow_it_says_how_to_get_it(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    accumulator().write(tmp_path / "a.pb")
    words = ["run", str(tmp_path / "a.pb"), "--feed", "x=1", "--verify", "--python"]
    for python, cause in (("bare", "has no TensorFlow"), ("a.pb", "is not a Python")):
        assert main([*words, str(tmp_path / python)]) == 2
        said = capsys.readouterr().err
        assert cause in said and "pip install tensorflow" in said and "--python" in said


def test_a_bundle_never_takes_itself_for_python(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NoTensorFlow, match="No Python"):
        find_python()


def test_a_broken_tensorflow_is_quoted(mock_tensorflow):
    mock_tensorflow("raise ImportError('libtensorflow is missing')")
    with pytest.raises(FramewalkError, match="libtensorflow is missing"):
        verify_out(accumulator().model(), {"x": 1.0})


@pytest.mark.skipif(os.name == "nt", reason="signal 0 is not a question there")
def test_cancelling_ends_the_process_and_removes_its_files(mock_tensorflow, tmp_path):
    note = tmp_path / "note"
    mock_tensorflow(
        "import os, time\n"
        f"print(os.getpid(), os.getcwd(), file=open({str(note)!r}, 'w'), flush=True)\n"
        "time.sleep(600)"
    )

    token = cancelled(when=lambda: note.exists() and note.read_text().endswith("\n"))
    with pytest.raises(Cancelled):
        token.run(lambda: verify_out(accumulator().model(), {"x": 1.0}))
    process, folder = note.read_text().strip().split(" ", 1)
    assert not Path(folder).exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int(process), 0)
