"""Framewalk and TensorFlow both load TensorFlow's schemas, and must be able to share a process."""

import subprocess
import sys

import pytest

from framewalk_resources import FOLDER

FRAMEWALK = """
import framewalk
from framewalk_app import cli

assert framewalk.load(path).run(["sum"], {"limit": 10}) == [45]
assert cli.main(["render", path, "-o", "picture.png"]) == 0
"""

TENSORFLOW = """
import tensorflow.compat.v1 as tf

with tf.Graph().as_default(), tf.Session() as session, open(path, "rb") as file:
    tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
    assert session.run("sum:0", {"limit:0": 10}) == 45
"""


@pytest.mark.parametrize(
    "order",
    [(FRAMEWALK, TENSORFLOW, FRAMEWALK), (TENSORFLOW, FRAMEWALK, TENSORFLOW)],
    ids=["framewalk first", "tensorflow first"],
)
def test_both_work_in_one_process(order, tmp_path):
    pytest.importorskip("PySide6")
    script = "\n".join(["import sys; path = sys.argv[1]", *order])
    command = [sys.executable, "-c", script, FOLDER / "examples" / "counter.pb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
