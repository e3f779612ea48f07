"""A SavedModel with no restore op, whose state is found by object."""

import pytest
import tensorflow as tf

import framewalk


class Stateful(tf.Module):
    def __init__(self):
        self.weights = tf.Variable([1.0, 2.0])
        self.plain = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
        self.dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, -1, -2)
        self.plain.insert(tf.constant([1], tf.int64), [5.0])
        self.dense.insert(tf.constant([1], tf.int64), [7.0])

    @tf.function(input_signature=[tf.TensorSpec([1], tf.int64)])
    def serve(self, x):
        return {"y": self.weights * self.plain.lookup(x) + self.dense.lookup(x)}


def test_variables_and_tables_are_restored(tmp_path):
    module, options = Stateful(), tf.saved_model.SaveOptions(experimental_skip_saver=True)
    tf.saved_model.save(module, tmp_path, module.serve, options=options)
    reloaded = tf.saved_model.load(tmp_path)
    expected = reloaded.serve([1])["y"].numpy().tolist()
    assert framewalk.load(tmp_path).run(["y"], {"x": [1]})[0].tolist() == expected == [12, 17]

    (tmp_path / "variables" / "variables.index").unlink()
    with pytest.raises(framewalk.FramewalkError, match=r"is not ready|Weights are missing"):
        framewalk.load(tmp_path).run(["y"], {"x": [1]})
