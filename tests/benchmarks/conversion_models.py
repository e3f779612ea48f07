"""Exports Keras models and converts them, for planted_faults.py.

    python tests/benchmarks/conversion_models.py FOLDER [NAME ...]

This needs the `oracle` extra and tf2onnx. The weights are random. Each batch norm has the
statistics of the noise that also calibrates the int8 copy, and the test input is other noise.
"""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers as L


def chain(x, *layers):
    for layer in layers:
        x = layer(x)
    return x


def normed(x, layer, activation="relu"):
    return chain(x, layer, L.BatchNormalization(), L.Activation(activation))


def residual(x):
    x = L.MaxPool2D(3, 2, "same")(normed(x, L.Conv2D(8, 5, 2, "same")))
    for width, stride in ((8, 1), (16, 2), (16, 1)):
        y = normed(x, L.Conv2D(width, 3, stride, "same"))
        y = normed(y, L.Conv2D(width, 3, 1, "same"), "linear")
        x = L.ReLU()(y + (x if stride == 1 else L.Conv2D(width, 1, stride)(x)))
    return chain(x, L.GlobalAvgPool2D(), L.Dense(10, "softmax"))


def dense_blocks(x):
    x = L.Conv2D(8, 3, 2)(x)
    for _ in range(2):
        for _ in range(2):
            y = chain(x, L.BatchNormalization(), L.ReLU(), L.SeparableConv2D(4, 3, padding="same"))
            x = L.Concatenate()([x, y])
        x = chain(x, L.Conv2D(8, 1, activation="elu"), L.AvgPool2D(2))
    return chain(x, L.Flatten(), L.Dense(16, "tanh"), L.Dense(6))


def excited(x):
    x = normed(x, L.Conv2D(8, 3, 2, "same"), "swish")
    for _ in range(2):
        y = normed(normed(x, L.Conv2D(24, 1), "swish"), L.DepthwiseConv2D(5, padding="same"))
        gate = chain(y, L.GlobalAvgPool2D(keepdims=True), L.Conv2D(6, 1, activation="relu"))
        x = x + normed(y * L.Conv2D(24, 1, activation="sigmoid")(gate), L.Conv2D(8, 1), "linear")
    return chain(x, L.GlobalMaxPool2D(), L.Dense(10))


def pyramid(x):
    levels = [x := chain(x, L.Conv2D(8, 3, 2, "same"), L.LeakyReLU(0.1)) for _ in range(3)]
    top = levels[1] + L.UpSampling2D(interpolation="bilinear")(levels[2])
    top = L.Concatenate()([levels[0], L.UpSampling2D()(top)])
    boxes, scores = (L.Reshape((-1, 4))(L.Conv2D(8, 3, padding="same")(top)) for _ in range(2))
    return [boxes, L.Softmax()(scores)]


def decoder(x):
    x = chain(x, L.Conv2D(8, 4, 2, "same", activation="relu"), L.Conv2D(8, 4, 2, "same"))
    x = chain(x, L.GroupNormalization(2), L.PReLU(shared_axes=[1, 2]))
    x = normed(x, L.Conv2DTranspose(8, 3, 2, "same"))
    return L.Conv2DTranspose(3, 4, 2, "same", activation="sigmoid")(x)


def patches(x):
    x = L.Reshape((-1, 24))(L.Conv2D(24, 8, 8)(x))
    for _ in range(2):
        y = L.LayerNormalization()(x)
        x = x + L.MultiHeadAttention(3, 8)(y, y, use_causal_mask=True)
        x = x + chain(x, L.LayerNormalization(), L.Dense(48, "swish"), L.Dense(24))
    return chain(x, L.GlobalAvgPool1D(), L.Dense(10))


def waves(x):
    x = L.Conv1D(12, 1)(x)
    for rate in (1, 2, 4):
        a, b = (L.Conv1D(12, 2, padding="causal", dilation_rate=rate)(x) for _ in range(2))
        x = x - L.Conv1D(12, 1)(L.Activation("tanh")(a) * L.Activation("sigmoid")(b))
    return L.Dense(8, "softmax")(x)


def words(x):
    x = chain(x, L.Embedding(50, 8), L.Bidirectional(L.LSTM(8, return_sequences=True)))
    return chain(x, L.SimpleRNN(12), L.Dense(12, "relu"), L.Dense(6))


def published(make):
    return lambda x: make(weights=None, classifier_activation=None)(x)


IMAGE, PHOTO = (32, 32, 3), (224, 224, 3)
MODELS = {
    **{it.__name__: (IMAGE, it) for it in (residual, dense_blocks, excited, pyramid, decoder)},
    "patches": (IMAGE, patches),
    "waves": ((24, 6), waves),
    "words": ((7,), words),
    "MobileNetV2": (PHOTO, published(keras.applications.MobileNetV2)),
    "ResNet50": (PHOTO, published(keras.applications.ResNet50)),
}


def noise(rng, count, shape):
    if len(shape) == 1:
        return rng.integers(50, size=(count, *shape), dtype=np.int32)
    return rng.uniform(-1, 1, (count, *shape)).astype(np.float32)


def built(shape, make, rng, samples):
    x = keras.Input(shape, dtype=samples.dtype.name, name="x")
    model = keras.Model(x, make(x))
    for weight in model.trainable_weights:
        if weight.name != "kernel":
            weight.assign_add(0.1 * rng.standard_normal(weight.shape))
    for layer in model._flatten_layers():
        if isinstance(layer, L.BatchNormalization):
            layer.momentum = 0.0
    model(samples, training=True)
    return model


def lite(saved, kind, samples):
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved))
    if kind != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int8":
        converter.representative_dataset = lambda: ([it[None]] for it in samples)
    return converter.convert()


def export(name, folder):
    (shape, make), rng = MODELS[name], np.random.default_rng(0)
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    samples = noise(rng, 4 if shape == PHOTO else 32, shape)
    spec = tf.TensorSpec((1, *shape), samples.dtype, name="x")
    built(shape, make, rng, samples).export(folder / "saved", input_signature=[spec], verbose=False)
    np.savez(folder / "feeds.npz", x=noise(rng, 1, shape))
    for kind in ("float", "float16", "dynamic", "int8")[: 3 if make is words else 4]:
        (folder / f"{kind}.tflite").write_bytes(lite(folder / "saved", kind, samples))
    paths = ["--saved-model", folder / "saved", "--output", folder / "float.onnx"]
    subprocess.run([sys.executable, "-m", "tf2onnx.convert", *paths], check=True)


if __name__ == "__main__":
    for chosen in sys.argv[2:] or MODELS:
        export(chosen, Path(sys.argv[1]) / chosen)
