"""Models whose helper has a fake runtime in TensorFlow's place."""

import os
import time
from pathlib import Path

import pytest

from framewalk.runtimes import tensorflow
from tests.graphs import graph_def_of

LACKING = """
    x = Placeholder() dtype=float32
    negate = Neg(x) T=float32
    module = XlaCallModule(negate) Tin=float32 Tout=float32
    out = AddV2(module, x) T=float32
"""
HALVES = """op {
    name: "Halves" input_arg { name: "x" type: DT_INT32 }
    output_arg { name: "whole" type: DT_INT32 } output_arg { name: "exact" type: DT_DOUBLE }
}"""


class Fake:
    """A folder for models, libraries and the signs that hold the fake runtime up."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, graph):
        graph_def = graph_def_of(graph) if isinstance(graph, str) else graph
        (self.folder / "model.pb").write_bytes(graph_def.SerializeToString())
        return self.folder / "model.pb"

    def library(self, text=HALVES):
        (self.folder / "ops.so").write_text(text)
        return self.folder / "ops.so"

    def hold(self, stage):
        (self.folder / stage).touch()

    def held(self, stage):
        """The id of the process that waits at this stage, if one does."""
        return int((self.folder / stage).read_text() or 0)

    def release(self, stage):
        (self.folder / stage).unlink()


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.setattr(tensorflow, "SCRIPT", Path(__file__).with_name("fake_runtime.py"))
    monkeypatch.setenv("FAKE_RUNTIME_SIGNS", str(tmp_path))
    return Fake(tmp_path)


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def has_ended(process_id):
    try:
        os.kill(process_id, 0)
        return Path(f"/proc/{process_id}/stat").read_text().split()[2] == "Z"
    except ProcessLookupError:
        return True
    except FileNotFoundError:
        return False
