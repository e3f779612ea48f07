"""Whole models, written and exported as people do, on TensorFlow and on Framewalk."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from tensorflow.python.feature_column.feature_column import input_layer, linear_model
from tensorflow.python.keras.layers.legacy_rnn import rnn_cell_impl as cells
from tensorflow.python.ops import list_ops
from tensorflow.python.tools.optimize_for_inference_lib import optimize_for_inference

from tests.oracle.exports import check_frozen, check_graph, check_saved, check_session, v1
from tests.oracle.harness import draw, seeded

pytestmark = pytest.mark.filterwarnings("ignore:::(tensorflow|keras)")

MATRIX = draw(seeded("matrix"), (3, 4), low=-1, high=1)
STEPS = draw(seeded("steps"), (2, 4, 3), low=-1, high=1)
IMAGES = draw(seeded("images"), (2, 6, 6, 3), low=0, high=1)
TOKENS = np.int32([[1, 2, 0, 0], [3, 1, 4, 0]])
LENGTHS = np.int32([4, 2])
TEXTS = np.array([b"The cat, sat", b"a dog", b""], object)
DIALECTS = pytest.mark.parametrize("dialect", [1, 2])


@pytest.fixture(autouse=True)
def _same_weights():
    keras.utils.set_random_seed(0)


def built(stack, example):
    model = keras.Sequential(stack)
    model(tf.constant(example))
    return model


def with_gradient(function):
    def both(x):
        y = function(x)
        return y, tf.convert_to_tensor(tf.gradients(tf.reduce_sum(y * y), x)[0])

    return both


def masked_rnn():
    both_ways = layers.Bidirectional(layers.LSTM(2, return_sequences=True))
    return built([layers.Embedding(5, 3, mask_zero=True), both_ways, layers.GRU(2)], TOKENS)


def test_a_saved_rnn(tmp_path):
    model = masked_rnn()
    check_saved(model, [TOKENS], tmp_path, [model])


def test_a_stateful_rnn_carries_on_from_call_to_call(tmp_path):
    model = built([layers.LSTM(2, stateful=True)], STEPS)
    check_saved(model, [STEPS], tmp_path, [model])


@pytest.mark.parametrize("lower", [False, True])
def test_a_frozen_rnn(lower):
    check_frozen(masked_rnn(), [TOKENS], lower, optimise=lower)


def test_an_optimised_convolutional_network():
    stack = [
        layers.Resizing(7, 8, "lanczos3"),
        layers.Conv2D(4, 3, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.SeparableConv2D(4, 2, dilation_rate=2),
        layers.PReLU("ones"),
        layers.Flatten(),
        layers.Dense(3, "gelu"),
    ]
    check_frozen(built(stack, IMAGES), [IMAGES], lower=True, optimise=True)


def test_a_resize_that_is_fused_for_inference():
    with tf.Graph().as_default() as graph:
        larger = v1.image.resize_bilinear(
            v1.placeholder("float32", [1, 6, 6, 3], "x"), [7, 9], True
        )
        padded = tf.pad(larger, [[0, 0], [1, 1], [2, 1], [0, 0]], "REFLECT")
        tf.nn.conv2d(padded, draw(seeded("filter"), (2, 2, 3, 2)), 1, "VALID", name="y")
    fused = optimize_for_inference(graph.as_graph_def(), ["x"], ["y"], tf.float32.as_datatype_enum)
    assert fused.node[-1].op == "FusedResizeAndPadConv2D"
    check_graph(fused, ["y:0"], {"x:0": IMAGES[:1]})


def test_causal_attention():
    attention = layers.MultiHeadAttention(2, 3)
    attention(STEPS, STEPS)
    check_frozen(lambda x: attention(x, x, use_causal_mask=True), [STEPS])


def test_text_vectorisation(tmp_path):
    layer = layers.TextVectorization(output_sequence_length=5, ngrams=2)
    layer.adapt(TEXTS)
    check_saved(layer, [TEXTS], tmp_path, [layer])


def test_a_training_step(tmp_path):
    stack = [layers.Conv2D(2, 3), layers.BatchNormalization(), layers.Dropout(0.3, seed=1)]
    model = built([*stack, layers.GlobalMaxPool2D(), layers.Dense(3)], IMAGES)
    optimiser = keras.optimizers.Adam(0.1, epsilon=0.01, clipnorm=1)
    optimiser.build(model.trainable_variables)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x, training=True) ** 2)
        optimiser.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    check_saved(step, [IMAGES], tmp_path, [v.value for v in model.variables + optimiser.variables])


def autograph_loops(x):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for turn in tf.range(9):
        if turn == 1:
            continue
        if turn > 2:
            break
        for row in x:
            rows = rows.write(rows.size(), tf.sin(row) if row[0] > 0 else row * 2)
    return rows.stack()


def jacobian_of_a_scan(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.scan(lambda total, row: total * row, x)
    return tape.jacobian(y, x)


def ragged(x):
    return tf.RaggedTensor.from_row_lengths(tf.reshape(x, [-1]), [5, 0, 7])


def sparse(x):
    return tf.sparse.from_dense(tf.nn.relu(x))


def doubled_until_large(row):
    return tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y: [abs(y) * 2], [row])[0]


def tensors_of_lists(x):
    one = list_ops.tensor_list_from_tensor(x, [4])
    pair = tf.raw_ops.TensorListPushBackBatch(input_handles=tf.stack([one, one]), tensor=x[:2] * 2)
    joined = tf.raw_ops.TensorListConcatLists(input_a=pair, input_b=pair, element_dtype=x.dtype)
    picks = [*tf.unstack(joined, 2), tf.gather(pair, 1), tf.tile(pair, [2])[2]]
    return [list_ops.tensor_list_stack(items, x.dtype) for items in picks], tf.shape(joined)


FUNCTIONS = {
    "autograph": with_gradient(autograph_loops),
    "jacobian": jacobian_of_a_scan,
    "second gradient": with_gradient(
        lambda x: with_gradient(lambda x: tf.foldl(lambda a, row: tf.sin(a) * row, x))(x)[1]
    ),
    "vectorised loop": lambda x: tf.vectorized_map(doubled_until_large, x),
    "ragged map": with_gradient(lambda x: tf.map_fn(tf.sin, ragged(x)).flat_values),
    "ragged arithmetic": lambda x: [tf.reduce_mean(ragged(x)[::2], 1), ragged(x).to_tensor()],
    "sparse map": lambda x: tf.map_fn(lambda row: row * 2.0, sparse(x)),
    "sparse gradient": with_gradient(
        lambda x: tf.sparse.slice(tf.sparse.add(sparse(x), sparse(0.3 - x)), [0, 1], [2, 2]).values
    ),
    "tensors of lists": tensors_of_lists,
    "batched": lambda x: tf.nondifferentiable_batch_function(1, 8, 10)(lambda y: y * 2)(x),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name, tmp_path):
    check_saved(FUNCTIONS[name], [MATRIX], tmp_path)


def test_nested_ragged_text(tmp_path):
    def letters(text):
        return tf.strings.unicode_split(tf.strings.split(text), "UTF-8")

    def function(texts):
        spec = tf.RaggedTensorSpec([None, None], tf.string)
        words = tf.strings.split(texts)
        return [
            tf.map_fn(letters, texts, fn_output_signature=spec),
            tf.strings.reduce_join(words, 1, separator="-"),
            tf.ragged.cross([texts[:, None], words, words.to_sparse()]),
            tf.ragged.cross_hashed([words, texts[:, None]], 7),
        ]

    check_saved(function, [TEXTS], tmp_path)


def test_a_dense_table_is_restored_from_its_buckets(tmp_path):
    table = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "<empty>", "<gone>", 8)
    table.insert(tf.constant(TEXTS[1:]), np.int64([5, 6]))
    table.remove(tf.constant([b""]))

    def count(texts):
        found = table.lookup(texts)
        table.insert(texts, found + 1)
        return found, table.size()

    check_saved(count, [TEXTS], tmp_path, [table])


def trained(function):
    def step(*inputs):
        loss = tf.reduce_sum(function(*inputs) ** 2)
        with tf.control_dependencies([v1.train.AdamOptimizer(0.1, epsilon=0.01).minimize(loss)]):
            return tf.identity(loss)

    return step


@DIALECTS
def test_training_a_dynamic_rnn(dialect, tmp_path):
    def rnn(x, lengths):
        cell = cells.LSTMCell(3, use_peepholes=True, num_proj=2)
        return v1.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)[0]

    check_session(trained(rnn), [STEPS, LENGTHS], tmp_path, dialect)


@DIALECTS
def test_an_estimators_feature_columns(dialect, tmp_path):
    vocabulary = tmp_path / "words.txt"
    vocabulary.write_text("cat\ndog\n")

    def predict(examples):
        column = tf.feature_column
        word = column.categorical_column_with_vocabulary_file("word", str(vocabulary), 2, tf.string)
        size = column.numeric_column("size")
        wide = [column.crossed_column([column.bucketized_column(size, [1.0]), word], 7)]
        deep = [size, column.embedding_column(word, 2), column.indicator_column(word)]
        features = tf.io.parse_example(examples, column.make_parse_example_spec(wide + deep))
        return input_layer(features, deep) + linear_model(features, wide)

    def example(words, size):
        feature = {
            "word": {"bytes_list": {"value": words}},
            "size": {"float_list": {"value": [size]}},
        }
        return tf.train.Example(features={"feature": feature}).SerializeToString()

    examples = np.array([example([b"dog", b"eel"], 0.5), example([], 2.0)], object)
    check_session(trained(predict), [examples], tmp_path / "export", dialect)


def test_metrics_and_a_critical_section(tmp_path):
    def measure(x):
        precision = v1.metrics.precision_at_k(np.int64([0, 3, 1]), x, 2)[1]
        return tf.CriticalSection().execute(lambda: precision * 2)

    check_session(measure, [MATRIX], tmp_path)


def test_a_training_graphs_input_pipeline_and_samplers_are_typed(tmp_path):
    def with_pipeline(x):
        _, record = v1.TFRecordReader().read(v1.train.string_input_producer(["data"]))
        v1.train.shuffle_batch([tf.zeros([4]), record], 3, 9, 2)
        v1.train.batch([tf.io.decode_raw(record, tf.uint8)], 2, 1, 4, False, None, True, True)
        tf.queue.PriorityQueue(3, [tf.float32], [[2]]).dequeue()
        rows = tf.data.Dataset.from_tensor_slices(MATRIX).map(tf.sin).shuffle(3).batch(2)
        v1.data.make_initializable_iterator(rows).get_next()
        tf.nn.sampled_softmax_loss(tf.ones([9, 4]), tf.ones(9), np.int64([[1], [2], [3]]), x, 2, 9)
        tf.image.sample_distorted_bounding_box([4, 4, 3], tf.zeros([1, 1, 4]))
        return x * 2

    check_session(with_pipeline, [MATRIX], tmp_path)
