"""Inputs that Framewalk makes, against those that TensorFlow makes."""

from random import Random

import numpy as np
import pytest
import tensorflow as tf

import framewalk
from tests.formats.fed_models import echo


def exported(folder, function, *specs):
    module = tf.Module()
    module.call = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, str(folder / "model"), signatures=module.call)
    return framewalk.load(folder / "model")


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_a_wav_file_has_the_same_samples(tmp_path, channels):
    samples = np.random.default_rng(0).uniform(-1.1, 1.1, (300, channels)).astype(np.float32)
    (tmp_path / "a.wav").write_bytes(data := tf.audio.encode_wav(samples, 22050).numpy())
    for length in (100, 300, 500):
        value = echo("float32", [length, channels]).model().read(tmp_path / "a.wav")["x"]
        expected = tf.audio.decode_wav(data, desired_samples=length).audio
        np.testing.assert_array_equal(value, expected.numpy(), strict=True)
    again = echo("string", ()).model().read(tmp_path / "a.wav", rate=22050)["x"]
    assert again.item() == data


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_examples_have_the_same_bytes(tmp_path, compression):
    spec = {
        "review": tf.io.FixedLenFeature([], tf.string, ""),
        "stars": tf.io.VarLenFeature(tf.float32),
        "ids": tf.io.RaggedFeature(tf.int64),
    }
    model = exported(
        tmp_path,
        lambda x: {"y": tf.io.parse_example(x, spec)["review"]},
        tf.TensorSpec([None], tf.string),
    )
    rows = [{"review": "é", "stars": [0.1, -2], "ids": [-(2**63), 2**63 - 1]}, {"ids": []}, {}]
    kinds = {"review": "bytes_list", "stars": "float_list", "ids": "int64_list"}
    expected = []
    with tf.io.TFRecordWriter(str(tmp_path / "data"), compression) as writer:
        for row in rows:
            values = {key: [it.encode()] if key == "review" else it for key, it in row.items()}
            features = {key: {kinds[key]: {"value": it}} for key, it in values.items()}
            example = tf.train.Example(features={"feature": features})
            expected.append(example.SerializeToString(deterministic=True))
            writer.write(expected[-1])
    assert model.run(["x"], {"x": rows})[0].tolist() == expected
    assert model.read(tmp_path / "data")["x"].tolist() == expected


def lists(rng, depth, leaf):
    return [lists(rng, depth - 1, leaf) for _ in range(rng.randrange(4))] if depth else leaf()


@pytest.mark.parametrize(("ragged_rank", "inner"), [(1, ()), (2, ()), (1, (2,))])
def test_ragged_inputs_have_the_same_parts(tmp_path, ragged_rank, inner):
    spec = tf.RaggedTensorSpec([*[None] * (ragged_rank + 1), *inner], tf.int32, ragged_rank)
    model = exported(tmp_path, lambda x: {"y": x.flat_values + 1}, spec)
    names, rng = ["x", "x_1", "x_2"][: ragged_rank + 1], Random(0)
    for _ in range(40):
        nested = lists(rng, ragged_rank + 1, lambda: np.full(inner, rng.randrange(9)).tolist())
        given = tf.ragged.constant(nested, tf.int32, ragged_rank, inner)
        expected = [it.numpy().tolist() for it in (given.flat_values, *given.nested_row_splits)]
        assert [it.tolist() for it in model.run(names, {"x": nested})] == expected


def test_sparse_inputs_have_the_same_parts(tmp_path):
    spec = tf.SparseTensorSpec([None, None, None], tf.int32)
    model, rng = exported(tmp_path, lambda x: {"y": tf.sparse.to_dense(x)}, spec), Random(0)
    for _ in range(40):
        nested = lists(rng, 3, lambda: rng.randrange(3))
        given = tf.ragged.constant(nested, tf.int32, ragged_rank=2).to_sparse()
        expected = [it.numpy().tolist() for it in (given.indices, given.values, given.dense_shape)]
        assert [it.tolist() for it in model.run(["x", "x_1", "x_2"], {"x": nested})] == expected
