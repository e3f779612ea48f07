"""Exports small Keras models for target_agreement.py. This needs the `oracle` extra.

    python tests/benchmarks/target_models.py FOLDER

Every third one goes in FOLDER/aside, to be left alone while the rules are tuned.
"""

import sys
from pathlib import Path

import keras
import tensorflow as tf
from keras import layers as L
from keras import ops

IMAGE, SERIES, ROW, VOLUME = (None, 8, 8, 3), (None, 6, 4), (None, 4), (None, 4, 4, 4, 2)
ONE_SERIES, WORDS = (1, 6, 4), (None, 6)


def lambda_of(function):
    return [L.Lambda(function)]


# A name, the input's shape and dtype, and the layers.
MODELS = [
    ("dense", ROW, "float32", lambda: [L.Dense(4, "relu"), L.Dropout(0.5), L.Dense(2, "softmax")]),
    ("conv", IMAGE, "float32", lambda: [L.Conv2D(4, 3), L.BatchNormalization(), L.MaxPool2D()]),
    ("separable", IMAGE, "float32", lambda: [L.SeparableConv2D(4, 3), L.GlobalAvgPool2D()]),
    ("lstm", SERIES, "float32", lambda: [L.LSTM(3)]),
    ("lstm_of_one", ONE_SERIES, "float32", lambda: [L.LSTM(3, return_sequences=True)]),
    ("gru", SERIES, "float32", lambda: [L.GRU(3), L.Dense(1)]),
    ("transposed", IMAGE, "float32", lambda: [L.Conv2DTranspose(2, 3, 2), L.UpSampling2D()]),
    ("gelu", SERIES, "float32", lambda: [L.Dense(4, "gelu"), L.LayerNormalization()]),
    ("rnn_of_one", ONE_SERIES, "float32", lambda: [L.SimpleRNN(3)]),
    ("embedding", WORDS, "int32", lambda: [L.Embedding(9, 4), L.Conv1D(2, 3), L.Flatten()]),
    ("pool3d", VOLUME, "float32", lambda: [L.Conv3D(2, 2), L.MaxPool3D()]),
    ("average3d", VOLUME, "float32", lambda: [L.AveragePooling3D(2), L.Flatten()]),
    ("selu", ROW, "float32", lambda: [L.Dense(4, "selu"), L.Dense(4, "softplus")]),
    ("bicubic", IMAGE, "float32", lambda: [L.Resizing(5, 5, "bicubic")]),
    ("bilinear", IMAGE, "float32", lambda: [L.Rescaling(0.5), L.Resizing(5, 5), L.PReLU()]),
    ("double", ROW, "float64", lambda: [L.Dense(3, "tanh", dtype="float64")]),
    ("dilated", SERIES, "float32", lambda: [L.Conv1D(2, 2, dilation_rate=2, padding="causal")]),
    ("both_ways", SERIES, "float32", lambda: [L.Bidirectional(L.LSTM(2))]),
    ("svd", SERIES, "float32", lambda: lambda_of(lambda x: tf.linalg.svd(x)[1])),
    ("hashing", WORDS, "int64", lambda: [L.Hashing(8), L.Embedding(8, 2)]),
    ("groups", IMAGE, "float32", lambda: [
        L.Conv2D(4, 1, activation="silu"), L.GroupNormalization(2),
    ]),
    ("lookup", WORDS, "int64", lambda: [L.IntegerLookup(vocabulary=[3, 5]), L.Embedding(4, 2)]),
    ("buckets", ROW, "float32", lambda: [L.Discretization([0.0, 1.0])]),
    ("inverse", (None, 3, 3), "float32", lambda: lambda_of(tf.linalg.inv)),
    ("einsum", SERIES, "float32", lambda: [L.EinsumDense("abc,cd->abd", (6, 3), "elu")]),
    ("gamma", ROW, "float32", lambda: lambda_of(tf.math.lgamma)),
    ("cropped", IMAGE, "float32", lambda: [L.ZeroPadding2D(), L.Cropping2D(2), L.LeakyReLU()]),
    ("sorted", ROW, "float32", lambda: lambda_of(lambda x: ops.cumsum(ops.sort(x), 1))),
    ("masked", (1, 6), "int32", lambda: [L.Embedding(9, 4, mask_zero=True), L.GRU(2)]),
    ("patches", IMAGE, "float32", lambda: lambda_of(lambda x: ops.image.extract_patches(x, 2))),
    ("unrolled", SERIES, "float32", lambda: [L.LSTM(2, unroll=True)]),
    ("hue", IMAGE, "float32", lambda: lambda_of(lambda x: tf.image.adjust_hue(x, 0.1))),
    ("mish", ROW, "float32", lambda: [L.Dense(4, "mish"), L.Dense(4, "hard_silu")]),
    ("conv_lstm", (None, 3, 4, 4, 1), "float32", lambda: [L.ConvLSTM2D(2, 2)]),
    ("one_hot", (None,), "int32", lambda: [L.CategoryEncoding(5, "one_hot"), L.Dense(2)]),
    ("any_length", (1, None, 4), "float32", lambda: [L.GRU(2, return_sequences=True)]),
    ("unit", ROW, "float32", lambda: [L.UnitNormalization(), L.RepeatVector(2), L.Permute((2, 1))]),
    ("cumprod", ROW, "float32", lambda: lambda_of(lambda x: ops.cumprod(x, 1))),
    ("softsign", ROW, "float32", lambda: [L.Dense(4, "softsign"), L.Dense(3, "log_softmax")]),
    ("half", ROW, "float16", lambda: [L.Dense(3, "relu", dtype="float16")]),
    ("each_step", SERIES, "float32", lambda: [L.TimeDistributed(L.Dense(2)), L.GlobalMaxPool1D()]),
    ("cholesky", (None, 3, 3), "float32", lambda: lambda_of(tf.linalg.cholesky)),
    ("noise", ROW, "float32", lambda: [L.GaussianNoise(0.1), L.Normalization(mean=1, variance=2)]),
    ("angles", ROW, "float32", lambda: lambda_of(lambda x: ops.arctan(x) + ops.sinh(x))),
    ("depthwise", SERIES, "float32", lambda: [L.DepthwiseConv1D(2), L.AveragePooling1D(2)]),
]  # fmt: skip


def main(folder):
    for index, (name, shape, dtype, make) in enumerate(MODELS):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input(batch_shape=shape, dtype=dtype), *make()])
        path = folder / ("aside" if index % 3 == 2 else "tuning") / name
        if not path.exists():
            model.export(str(path), verbose=False, input_signature=[tf.TensorSpec(shape, dtype)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
