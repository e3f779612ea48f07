"""The limit on a tensor, what is read in spite of it, and stopping a load."""

import errno
import mmap
import tempfile
import tracemalloc

import numpy as np
import pytest
from google.protobuf import text_format

import framewalk
from framewalk import limits
from framewalk.analysis.interface import suggested_outputs
from framewalk.analysis.problems import find_problems
from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.engine import planner
from framewalk.engine.machine import Machine
from framewalk.engine.state import State
from framewalk.errors import FileError, LimitError, UsageError
from framewalk.formats import protos
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.graph_defs import read_graph
from framewalk.formats.reading import read_bytes
from framewalk.graph.frames import schedule
from tests.formats import samples
from tests.graphs import CALLING, from_text
from tests.internals import loaded

TABLE = np.arange(4000, dtype=np.float32).reshape(1000, 4)


@pytest.fixture(autouse=True)
def _usual_limit():
    limits.default_tensor_limit.cache_clear()
    yield
    limits.set_tensor_limit(None)
    limits.default_tensor_limit.cache_clear()


@pytest.mark.parametrize(
    ("text", "memory", "limit"),
    [("", 2**35, 2**33), ("", 2**31, 2**30), ("1.5 gb", 0, 3 * 2**29), ("512MiB", 2**35, 2**29)],
)
def test_the_limit_follows_the_setting_or_the_memory(monkeypatch, text, memory, limit):
    monkeypatch.setenv("FRAMEWALK_TENSOR_LIMIT", text)
    monkeypatch.setattr(limits, "_physical_memory", lambda: memory)
    limits.check_tensor_size((limit,), 1)
    with pytest.raises(LimitError, match="FRAMEWALK_TENSOR_LIMIT"):
        limits.check_tensor_size((limit + 1,), 1)
    limits.set_tensor_limit(limit + 1)
    assert limits.tensor_limit() == limit + 1


@pytest.mark.parametrize("text", ["8", "lots", "0G", "-1G"])
def test_a_bad_setting_is_named(monkeypatch, text):
    monkeypatch.setenv("FRAMEWALK_TENSOR_LIMIT", text)
    with pytest.raises(UsageError, match="FRAMEWALK_TENSOR_LIMIT is"):
        limits.tensor_limit()


@pytest.fixture
def shard(tmp_path):
    samples.save(tmp_path / "model", {"table": TABLE})
    limits.set_tensor_limit(1000)
    return tmp_path / "model.data-00000-of-00001"


@pytest.mark.parametrize("afterwards", [b"", bytes(TABLE.nbytes)], ids=["cut", "overwritten"])
def test_a_large_tensor_is_mapped_and_outlives_its_shard(shard, afterwards):
    table = Checkpoint(shard.with_suffix("")).read("table")
    shard.write_bytes(afterwards)
    assert isinstance(table.base.base.obj, mmap.mmap)
    assert not table.flags.writeable
    assert np.array_equal(table, TABLE)


def test_a_large_tensor_is_verified(shard):
    shard.write_bytes(shard.read_bytes()[:-1] + b"\1")
    with pytest.raises(FileError, match="fails its checksum"):
        Checkpoint(shard.with_suffix("")).read("table")


def test_a_full_disk_is_named(shard, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(FileError, match=r"No space left on device.*TMPDIR"):
        Checkpoint(shard.with_suffix("")).read("table")


@pytest.mark.parametrize("as_one_line", [False, True])
def test_a_long_string_in_a_text_graph_takes_little_memory(tmp_path, as_one_line):
    graph = samples.frozen_graph()
    samples.add_constant(graph, "weights", np.random.default_rng(0).random(100_000, np.float32))
    samples.add_constant(graph, "words", "é#'\"\\ 7".encode() * 5000)
    data = text_format.MessageToString(graph, as_one_line=as_one_line, as_utf8=True).encode()
    tracemalloc.start()
    try:
        parsed = protos.parse_text(data + b" # it's over", tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert parsed == graph
    assert peak < 12 * len(data)


@pytest.mark.parametrize(
    ("ending", "place"), [('" oops: 1 }', "line 2, column 50010"), ("", "line 2"), ("\\", "line 2")]
)
def test_an_error_on_a_long_line_keeps_its_place(tmp_path, ending, place):
    with pytest.raises(FileError, match=f"syntax error at {place}"):
        protos.parse_text(f'node {{\nname: "{"n" * 50_000}{ending}\n}}'.encode(), tmp_path)


def test_each_stage_of_a_load_can_be_stopped(tmp_path):
    path = samples.write_meta_graph(tmp_path / "model")
    model, checkpoint = loaded(framewalk.load(path)), Checkpoint(tmp_path / "model")
    types, token = model.infer(), CancellationToken()
    token.cancel()
    for stage in (
        lambda: read_bytes(path),
        lambda: protos.parse_text(b'node { name: "x" }', path),
        lambda: read_graph(samples.frozen_graph()),
        lambda: schedule(model.graph),
        lambda: checkpoint.read("a"),
        lambda: model.loaded_state,
        lambda: list(model.root.walk()),
        lambda: find_problems(model.root, types),
        lambda: suggested_outputs(model.graph),
    ):
        with pytest.raises(Cancelled):
            token.run(stage)
    assert [it.value for it in model.loaded_state.variables.values()] == [0.5, 2]  # not half done


@pytest.mark.parametrize("role", ["cond", "body"])
def test_a_pause_while_a_function_is_planned_loses_nothing(monkeypatch, role):
    model, token, plan = loaded(from_text(CALLING)), CancellationToken(), planner._plan

    def pausing(body, goal):
        if body.role == role:
            token.cancel()
        return plan(body, goal)

    monkeypatch.setattr(planner, "_plan", pausing)
    machine = Machine(model.requests.make(["while"], {"n": 3}), State(), model.sandbox)
    with pytest.raises(Cancelled):
        token.run(machine.advance)
    machine.advance()
    assert machine.results() == [3]
