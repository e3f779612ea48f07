"""TensorFlow reads the checkpoints that Framewalk writes, and the other way round."""

import re

import numpy as np
import pytest
import tensorflow as tf

from framewalk import dtypes
from framewalk.formats.checkpoints.reader import Checkpoint
from tests.formats.test_checkpoints import contents, run_in
from tests.oracle.harness import draw, seeded

DTYPES = [name for name in dtypes.NUMPY if not name.startswith("q")]
V1_DTYPES = [name for name in DTYPES if not re.search("bfloat|float8|int4|uint(16|32|64)", name)]


def tensors(names):
    rng = seeded("checkpoint")
    return {
        f"{dtype}/{len(shape)}".encode(): (dtype, draw(rng, shape, dtype))
        for dtype in names
        for shape in [(), (0,), (3, 2)]
    }


def as_tensor(dtype, array):
    return tf.constant(array, tf.as_dtype(dtype))


def assert_restores(folder, prefix, saved):
    kinds = [dtype for dtype, _ in saved.values()]
    found = run_in(folder, "RestoreV2", prefix, list(saved), [b""] * len(saved), dtypes=kinds)
    assert [array.tolist() for array in found] == [a.tolist() for _, a in saved.values()]


def test_every_dtype_is_written_as_tensorflow_writes_it(tmp_path):
    saved = tensors(DTYPES) | {b"long": ("string", np.array([b"x" * 300, b"\0"], object))}
    kinds, arrays = zip(*saved.values(), strict=True)
    listing = {"tensor_names": list(saved), "shape_and_slices": [b""] * len(saved)}
    ours, theirs = bytes(tmp_path / "ours"), bytes(tmp_path / "theirs")
    tf.raw_ops.SaveV2(prefix=theirs, tensors=list(map(as_tensor, kinds, arrays)), **listing)
    assert_restores(tmp_path, theirs, saved)
    run_in(tmp_path, "SaveV2", ours, *listing.values(), list(arrays), dtypes=list(kinds))
    found = tf.raw_ops.RestoreV2(prefix=ours, dtypes=list(map(tf.as_dtype, kinds)), **listing)
    assert [
        np.asarray(t.numpy(), a.dtype).tolist() for t, a in zip(found, arrays, strict=True)
    ] == [array.tolist() for array in arrays]
    files = contents(tmp_path)
    assert files["ours.data-00000-of-00001"] == files["theirs.data-00000-of-00001"]


def test_an_index_of_many_blocks(tmp_path):
    saved = {f"{'scope/' * 100}{n}".encode(): ("int32", np.int32(n)) for n in range(1200)}
    listing = {"tensor_names": list(saved), "shape_and_slices": [b""] * len(saved)}
    values = [value for _, value in saved.values()]
    run_in(tmp_path, "SaveV2", bytes(tmp_path / "c"), *listing.values(), values)
    found = tf.raw_ops.RestoreV2(prefix=str(tmp_path / "c"), dtypes=[tf.int32] * 1200, **listing)
    assert list(map(int, found)) == values


@pytest.mark.parametrize("saver", ["framewalk", "tensorflow"])
@pytest.mark.parametrize("merger", ["framewalk", "tensorflow"])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_slices_and_shards(tmp_path, saver, merger, dtype):
    whole = draw(seeded("slices"), (9000, 2), dtype)
    cuts = [(0, 63), (63, 64), (64, 8192), (8192, 9000)]  # where a key's encoding grows
    parts, merged = [bytes(tmp_path / "temp" / str(n)) for n in range(4)], bytes(tmp_path / "c")
    for prefix, (start, stop) in zip(parts, cuts, strict=True):
        spec, values = [f"9000 2 {start},{stop - start}:-".encode()], [whole[start:stop]]
        if saver == "framewalk":
            run_in(tmp_path, "SaveV2", prefix, [b"v"], spec, values)
        else:
            tf.raw_ops.SaveV2(
                prefix=prefix, tensor_names=["v"], shape_and_slices=spec, tensors=values
            )
    if merger == "framewalk":
        run_in(tmp_path, "MergeV2Checkpoints", parts, merged)
    else:
        tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=merged)
    shards = [f"c.data-0000{n}-of-00004" for n in range(4)]
    assert sorted(path.name for path in tmp_path.iterdir()) == [*shards, "c.index"]
    for spec, expected in [(b"", whole), (b"9000 2 60,8200:1,1", whole[60:8260, 1:])]:
        (ours,) = run_in(tmp_path, "RestoreV2", merged, [b"v"], [spec], dtypes=[dtype])
        (theirs,) = tf.raw_ops.RestoreV2(
            prefix=merged, tensor_names=["v"], shape_and_slices=[spec], dtypes=[tf.as_dtype(dtype)]
        )
        assert ours.tolist() == theirs.numpy().tolist() == expected.tolist()


def test_the_first_version_is_read(tmp_path):
    saved = {name: it for name, it in tensors(V1_DTYPES).items() if it[1].size}
    data = [as_tensor(*it) for it in saved.values()]
    tf.raw_ops.Save(filename=str(tmp_path / "c"), tensor_names=list(saved), data=data)
    assert_restores(tmp_path, bytes(tmp_path / "c"), saved)
    whole = np.arange(8, dtype=np.float32)
    for shard in range(2):
        tf.raw_ops.SaveSlices(
            filename=str(tmp_path / f"s-0000{shard}-of-00002"),
            tensor_names=["v"],
            shapes_and_slices=[f"8 {4 * shard},4"],
            data=[whole[4 * shard : 4 * shard + 4]],
        )
    assert Checkpoint(tmp_path / "s").read("v").tolist() == whole.tolist()
    pattern = bytes(tmp_path / "s-?????-of-00002")
    assert run_in(tmp_path, "RestoreSlice", pattern, b"v", b"8 3,2", dt="float32")[0].tolist() == [
        3,
        4,
    ]
