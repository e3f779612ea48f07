"""The commands, when their output has trouble or they are interrupted."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from framewalk_app.cli import main
from tests.compare.pairs import accumulator

COMMAND = [sys.executable, "-m", "framewalk_app"]


@pytest.fixture
def differing(tmp_path):
    accumulator().write(tmp_path / "a.pb")
    accumulator(4.5).write(tmp_path / "b.pb")
    return ["diff", str(tmp_path / "a.pb"), str(tmp_path / "b.pb")]


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_keeps_the_status(differing, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run(
            [*COMMAND, *differing, "--json"], stdout=pipe, stderr=subprocess.PIPE, env=environment
        )
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("words", [["ops"], ["--help"]])
def test_a_full_disk_gets_one_line(words):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, *words], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "cannot be written: No space left" in line


def test_closed_streams(differing, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert main(differing) == 2
    assert "cannot be written: It is closed" in capsys.readouterr().err
    monkeypatch.setattr(sys, "stderr", None)
    assert main(differing) == 2


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_any_text_goes_to_any_encoding(tmp_path, monkeypatch, encoding):
    paths = [tmp_path / "a.pbtxt", tmp_path / "b.pbtxt"]
    for path, op in zip(paths, ("NoOp", "猫"), strict=True):
        path.write_text(f'node {{ name: "n" op: "{op}" }}', encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(sent := io.BytesIO(), encoding))
    assert main(["diff", *map(str, paths)]) == 1
    assert rb"NoOp -> \u732b" in sent.getvalue()


@pytest.mark.parametrize("module", ["numpy", "framewalk_app.cli.ops"])
def test_ctrl_c_is_status_130_even_while_the_libraries_load(module):
    program = f"""
import signal, sys
class Interrupter:
    def find_spec(name, *_):
        if name == "{module}":
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupter)
from framewalk_app.cli import main
sys.exit(main(["ops"]))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
