"""Converts run_speed.py's frozen models for converted_speed.py. This needs the `oracle` extra.

    python tests/benchmarks/lite_models.py MODELS_DIR

Each NAME.pb gives NAME.tflite and NAME-int8.tflite, which is calibrated on noise.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

NAMES, SHAPE = ("MobileNetV2", "ResNet50"), (1, 224, 224, 3)


def converted(path, is_quantised):
    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
        str(path), ["x"], ["Identity"], {"x": SHAPE}
    )
    if is_quantised:
        images = np.random.default_rng(0).random((3, *SHAPE), np.float32)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image] for image in images)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return converter.convert()


def main(folder):
    for name in NAMES:
        for ending, is_quantised in ((".tflite", False), ("-int8.tflite", True)):
            (folder / f"{name}{ending}").write_bytes(converted(folder / f"{name}.pb", is_quantised))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
