import errno
import struct
from pathlib import Path

import cramjam
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framewalk import dtypes
from framewalk.engine.machine import Machine
from framewalk.errors import FileError, OpError
from framewalk.formats.checkpoints import bundle, table
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.checkpoints.slices import Slice
from framewalk.formats.checksums import masked_crc
from framewalk.formats.feeds import filled
from framewalk.graph.types import TensorType
from tests.formats import samples
from tests.internals import loaded, state_of
from tests.ops.harness import OpGraph, model_of, run_op

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
GRID = np.arange(12, dtype=np.int32).reshape(4, 3)


def run_in(folder, op, *inputs, **attrs):
    built = OpGraph(op, inputs, attrs)
    return model_of(built.graph_def(), folder).run(built.fetches, targets=["op"])


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@quick
@given(st.dictionaries(st.binary(max_size=5), st.binary(max_size=200)))
def test_a_table_reads_back_in_order(entries):
    assert list(table.parse_table(table.build_table(entries))) == sorted(entries.items())


def test_a_table_of_several_blocks():
    entries = {bytes([key]): bytes(100_000) for key in range(7)}
    assert dict(table.parse_table(table.build_table(entries))) == entries


def test_a_snappy_block_with_shared_keys():
    def sealed(block, compression):
        return block + struct.pack("<BI", compression, masked_crc(block, bytes([compression])))

    restarts = struct.pack("<II", 0, 1)
    packed = bytes(cramjam.snappy.compress_raw(b"\0\2\1abX\1\1\1cY" + restarts))
    data, listing = sealed(packed, 1), bytes([0, 1, 2, ord("z"), 0, len(packed)]) + restarts
    footer = bytes([0, 0, len(data), len(listing)]).ljust(40, b"\0") + table.build_table({})[-8:]
    assert dict(table.parse_table(data + sealed(listing, 0) + footer)) == {b"ab": b"X", b"ac": b"Y"}


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_reads_back(tmp_path, shape):
    names = [name for name in dtypes.NUMPY if not name.startswith("q")]
    saved = {name: filled("random", TensorType(name, None), shape) for name in names}
    samples.save(tmp_path / "c", saved)
    checkpoint = Checkpoint(tmp_path / "c")
    assert checkpoint.tensors == {name: TensorType(name, shape) for name in names}
    for name in names:
        assert checkpoint.read(name).tolist() == saved[name].tolist()


def save_halves(folder, merged):
    parts = [bytes(folder / "temp" / f"part{n}") for n in range(2)]
    run_in(folder, "SaveV2", parts[0], [b"g", b"s"], [b"4 3 0,1:-", b""], [GRID[:1], b"a\0"])
    run_in(folder, "SaveV2", parts[1], [b"g"], [b"4 3 1,3:-"], [GRID[1:]])
    return lambda: run_in(folder, "MergeV2Checkpoints", parts, bytes(merged))


def test_slices_and_shards(tmp_path):
    save_halves(tmp_path, tmp_path / "c")()
    files = sorted(path.name for path in tmp_path.iterdir())
    assert files == ["c.data-00000-of-00002", "c.data-00001-of-00002", "c.index"]
    wanted = [b"g", b"g", b"g", b"s"], [b"", b"4 3 0,2:1,2", b"4 3 2,2:-", b""]
    kinds = ["int32"] * 3 + ["string"]
    results = run_in(tmp_path, "RestoreV2", bytes(tmp_path / "c"), *wanted, dtypes=kinds)
    expected = [GRID.tolist(), [[1, 2], [4, 5]], GRID[2:].tolist(), b"a\0"]
    assert [result.tolist() for result in results] == expected
    (tmp_path / files[0]).unlink()
    checkpoint = Checkpoint(tmp_path / "c")
    assert checkpoint.read("g", Slice.parse(b"4 3 3,1:-")).tolist() == [[9, 10, 11]]
    with pytest.raises(FileError, match=r"Cannot read g.*00000-of-00002 is missing"):
        checkpoint.read("g")


def test_a_slice_that_was_not_saved_is_not_made_up(tmp_path):
    save_halves(tmp_path, tmp_path / "c")
    with pytest.raises(FileError, match="slices were not saved"):
        Checkpoint(tmp_path / "temp" / "part0").read("g")


@pytest.mark.parametrize("spec", [b"4", b"4 3 0,2", b"4 3,2", b"4 0,0", b"4 a,1", b"-4 -"])
def test_bad_slices(spec):
    with pytest.raises(OpError, match="not a slice"):
        Slice.parse(spec)


def test_slice_keys_are_tensorflows():
    key = Slice((100, 9000), ((64, 3), (0, -1))).key(b"a\0\xff")
    assert key == b"\0a\0\xff\xff\0\0\1" + b"\1\2" + b"\xc0\x40\x83" + b"\x80\x7f"


def test_any_flipped_byte_is_noticed_or_harmless(tmp_path):
    saved = {"numbers": [1, 2], "words": [b"ab", b""]}
    samples.save(tmp_path / "c", saved)
    for name, data in contents(tmp_path).items():
        for offset in range(len(data)):
            (tmp_path / name).write_bytes(
                data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]
            )
            try:
                checkpoint = Checkpoint(tmp_path / "c")
                assert {key: checkpoint.read(key).tolist() for key in saved} == saved
                assert name == "c.index"  # its padding
            except FileError as error:
                tensor = "numbers" if offset < 8 else "words"
                assert ("damaged" if name == "c.index" else f"{tensor} is corrupt") in error.message
        (tmp_path / name).write_bytes(data)


def test_a_small_index_cannot_declare_a_huge_tensor(tmp_path):
    samples.save(tmp_path / "c", {"v": [1]})
    entries = table.read_table(tmp_path / "c.index")
    entry = bundle.read_index(tmp_path / "c.index")[1][b"v"]
    entry.shape.dim[0].size = 2**50
    entries[b"v"] = entry.SerializeToString()
    (tmp_path / "c.index").write_bytes(table.build_table(entries))
    with pytest.raises(FileError, match="its size does not match its shape"):
        Checkpoint(tmp_path / "c").read("v")


@pytest.mark.parametrize("is_merge", [False, True])
def test_a_write_that_fails_at_any_rename_changes_nothing(tmp_path, monkeypatch, is_merge):
    save_halves(tmp_path, tmp_path / "c")() if is_merge else samples.save(tmp_path / "c", {"g": 1})
    merge = save_halves(tmp_path, tmp_path / "c")
    before, rename, countdown = contents(tmp_path), Path.rename, 0

    def failing_rename(source, target):
        nonlocal countdown
        countdown -= 1
        if countdown == -1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(source, target)

    def write():
        if is_merge:
            return merge()
        return run_in(tmp_path, "SaveV2", bytes(tmp_path / "c"), [b"g"], [b""], [GRID])

    monkeypatch.setattr(Path, "rename", failing_rename)
    for successes in range(10 if is_merge else 4):
        countdown = successes
        with pytest.raises(OpError, match=r"No space left on device\. Nothing was changed"):
            write()
        assert contents(tmp_path) == before
    write()
    assert Checkpoint(tmp_path / "c").read("g").tolist() == GRID.tolist()


@pytest.mark.parametrize(
    ("names", "specs", "message"),
    [
        ([b"a", b"a"], [b"", b""], "a is saved twice"),
        ([b"a", b""], [b"", b""], "empty name"),
        ([b"a", b"b"], [b"", b"8 3 0,1:-"], "its slice"),
        ([b"a", b"a"], [b"8 3 0,4:-", b"9 3 4,4:-"], "differ in dtype or full shape"),
        ([b"a"], [b""], "number of tensors"),
    ],
)
def test_a_refused_save_changes_nothing(tmp_path, names, specs, message):
    samples.save(tmp_path / "c", {"old": 1})
    before = contents(tmp_path)
    with pytest.raises(OpError, match=message):
        run_in(tmp_path, "SaveV2", bytes(tmp_path / "c"), names, specs, [GRID, GRID])
    assert contents(tmp_path) == before
    assert len(list(tmp_path.iterdir())) == 2


def test_a_folder_is_never_replaced(tmp_path):
    samples.save(tmp_path / "c.index" / "inner", {"old": 1})
    before = contents(tmp_path)
    with pytest.raises(OpError, match="is a folder"):
        run_in(tmp_path, "SaveV2", bytes(tmp_path / "c"), [b"g"], [b""], [GRID])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("escape", ["../other/c", "{other}/c", "folder/c", "index", "shard", "."])
def test_no_op_leaves_the_granted_folder(tmp_path, escape):
    granted, other = tmp_path / "granted", tmp_path / "other"
    for prefix in (other / "c", granted / "ok", granted / "shard", granted):
        samples.save(prefix, {"v": 1})
    (granted / "folder").symlink_to(other)
    (granted / "index.index").symlink_to(other / "c.index")
    (granted / "shard.data-00000-of-00001").unlink()
    (granted / "shard.data-00000-of-00001").symlink_to(other / "c.data-00000-of-00001")
    before = contents(tmp_path)
    prefix, ok = bytes(granted / escape.format(other=other)), bytes(granted / "ok")
    file = prefix + (b".data-00000-of-00001" if escape == "shard" else b".index")
    for op, inputs, attrs in [
        ("SaveV2", (prefix, [b"v"], [b""], [2]), {}),
        ("RestoreV2", (prefix, [b"v"], [b""]), {"dtypes": ["int32"]}),
        ("Restore", (prefix, b"v"), {"dt": "int32"}),
        ("MergeV2Checkpoints", ([prefix], ok), {}),
        ("MergeV2Checkpoints", ([ok], prefix), {}),
        ("WriteFile", (file, b"new"), {}),
        ("ReadFile", (file,), {}),
    ]:
        with pytest.raises(OpError, match="outside the"):
            run_in(granted, op, *inputs, **attrs)
    assert contents(tmp_path) == before


def test_a_replay_writes_nothing(tmp_path):
    samples.save(tmp_path / "part", {"v": 1})
    before, prefix = contents(tmp_path), bytes(tmp_path / "c")
    for op, inputs in [
        ("SaveV2", (prefix, [b"v"], [b""], [2])),
        ("MergeV2Checkpoints", ([bytes(tmp_path / "part")], prefix)),
        ("WriteFile", (prefix, b"new")),
    ]:
        model = model_of(OpGraph(op, inputs, {}).graph_def(), tmp_path)
        machine = Machine(
            loaded(model).requests.make((), {}, ["op"]), state_of(model), loaded(model).sandbox
        )
        machine.replaying = True
        machine.advance()
        assert (machine.results(), contents(tmp_path)) == ([], before)


def test_plain_files_and_their_names(tmp_path):
    file = bytes(tmp_path / "new" / "é")
    run_in(tmp_path, "WriteFile", file, b"a\0")
    assert run_in(tmp_path, "ReadFile", file)[0].item() == b"a\0"
    assert run_op("ShardedFilename", b"base", 1, 3).item() == b"base-00001-of-00003"
    assert run_op("ShardedFilespec", b"base", 3).item() == b"base-?????-of-00003"
