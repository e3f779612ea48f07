"""Holds Framewalk to TensorFlow on every Keras layer and function.

    python -m tests.oracle.keras_sweep [--gradients] [NAME…]

Arguments are chosen by the names of the parameters, and the first set that TensorFlow can trace
and run is used, with the batch left open if it can be. A layer goes through a SavedModel, in
inference and in training.
"""

import inspect
import itertools
import sys
import tempfile
from collections import Counter
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from keras import layers

import framewalk
from framewalk.ops.registry import all_ops
from tests.internals import run_of
from tests.ops.gradient_cases import assert_slope
from tests.ops.harness import model_of
from tests.oracle.exports import TOLERANCE, as_array, spec_of
from tests.oracle.harness import assert_same, draw, seeded


def floats(*shape):
    return draw(seeded(shape), shape, low=0.1, high=0.9)


SQUARE = floats(4, 4) @ floats(4, 4).T + np.eye(4, dtype=np.float32)
VECTOR, STEPS, IMAGES = floats(4), floats(2, 4, 3), floats(4, 8, 8, 3)
VOLUMES, FILMS = floats(2, 4, 4, 4, 3), floats(1, 2, 3, 3, 3, 2)
INDICES, TOKENS = np.int32([0, 1, 1, 3]), np.int32([[1, 2, 0, 0], [3, 1, 2, 0]])
TEXTS = np.array([b"The cat, sat", b"a dog"], object)
CORNERS = np.float32([[0, 0], [0, 7], [7, 0], [7, 7]])
ANY = [floats(4, 4), SQUARE, VECTOR, INDICES, STEPS, IMAGES, np.int32(4), (SQUARE, SQUARE)]
ANY += [floats(3), floats(2, 2, 2, 4), floats(1, 4, 4)]

# Each key lists parameters. Arrays become inputs of the graph, and the rest constants.
_CHOICES = {
    "x x1 x2 y a b array tensor variable elems elements data values abs_ angle": ANY,
    "xs choicelist": [[SQUARE, SQUARE], SQUARE],
    "inputs": [IMAGES, SQUARE, INDICES, STEPS],
    "images image1 image2": [IMAGES, floats(1, 12, 12, 3), floats(1, 8, 8, 1)],
    "volumes": [VOLUMES],
    "patches": [floats(1, 2, 2, 12)],
    "query key value": [floats(1, 3, 2, 4), 1],
    "target targets": [floats(4, 4), INDICES, TOKENS],
    "output predictions logits": [floats(4, 4), floats(2, 6, 5)],
    "indices segment_ids": [INDICES, np.int32([[0, 1], [2, 3]]), INDICES[:, None]],
    "updates": [floats(2, 2), floats(2)],
    "start_indices": [np.int32([1, 1])],
    "target_length output_length sequence_lengths": [np.int32([2, 2])],
    "sorted_sequence bins": [np.sort(VECTOR)],
    "condition": [SQUARE > 1],
    "condlist": [[SQUARE > 2, SQUARE > 1]],
    "pred": [np.array(True)],
    "index lower axis axis2 destination shift": [1],
    "axis1 source minval x_min start default_value init_val init": [0, 0.5, VECTOR],
    "kernel depthwise_kernel": [floats(2, 2, 3, 3)],
    "pointwise_kernel": [floats(1, 1, 9, 2)],
    "mean variance": [VECTOR],
    "transform": [floats(4, 8)],
    "coordinates": [floats(4, 3), floats(2, 3)],
    "start_points": [np.stack([CORNERS] * 4)],
    "end_points": [np.stack([CORNERS * 0.8] * 4)],
    "shape newshape": [(4, 4), (2, 2)],
    "output_shape": [(4, 4, 4, 3), (5,)],
    "size output_size": [2, (2, 2), (3, 3)],
    "alpha beta counts stop fill_value max_val x_max": [3.0],
    "probabilities q threshold rate stddev factor height_factor width_factor": [0.4, (0.2, 0.6)],
    "scale translation": [np.float32([0.5, 0.5]), 2.0],
    "axes": [[0], 1],
    "spatial_dims": [(1, 2)],
    "dims": [(2, 1)],
    "target_shape": [(-1, 2)],
    "dtype": ["int32"],
    "method": ["linear"],
    "activation": ["gelu"],
    "pattern": ["a b -> b a"],
    "equation": ["ab,bc->ac"],
    "pad_width": [((1, 1), (0, 2))],
    "sequence_length fft_length num_classes num_bins input_dim maxval upper height width": [4],
    "f fun function call_fn": [keras.ops.sin, keras.ops.add, lambda a, b: (a + b, a)],
    "true_fn false_fn": [lambda: keras.ops.ones(2)],
    "branches": [[lambda: keras.ops.ones(2), lambda: keras.ops.zeros(2)]],
    "body_fun": [lambda _, total: total + 1],
    "cond": [lambda x: keras.ops.sum(x) < 9],
    "body": [lambda x: (x * 2,)],
    "loop_vars primals tangents": [(VECTOR,)],
}
CHOICES = {name: values for names, values in _CHOICES.items() for name in names.split()}
LAYER_INPUTS = [IMAGES, STEPS, floats(4, 4), VOLUMES, FILMS, TOKENS, TEXTS]
LAYER_INPUTS += [[STEPS, STEPS], (TOKENS[0], TOKENS[1]), floats(1, 2100), floats(1, 400, 1)]
MOST_ATTEMPTS = 60
# TensorFlow gives these no gradient, or an estimate, so ours is held to finite differences.
UNLIKE_TENSORFLOW = {"HSVToRGB", "ImageProjectiveTransformV3"}
BASES = {"eig", "eigh", "svd"}  # the sign of each vector is left open

# What the names of the required parameters do not tell.
FUNCTION_OPTIONS = {
    "crop_images": {"top_cropping": 1, "left_cropping": 1, "target_height": 4, "target_width": 4},
    "pad_images": {"top_padding": 1, "left_padding": 1, "target_height": 9, "target_width": 9},
    "digitize": {"bins": [0.3, 0.6]},
    "scan": {"xs": SQUARE},
    "segment_sum": {"num_segments": 4},
    "view_as_complex": {"x": floats(3, 2)},
    "multi_hot": {"num_classes": 4},
    "map_coordinates": {"order": 1},
    "rms_normalization": {"axis": -1},
}
CALLS = {
    "einsum": lambda einsum, x: einsum("i,j", x, x),
    "meshgrid": lambda meshgrid, x: meshgrid(x, x),
    "grad": lambda grad, x: grad(lambda y: keras.ops.sum(y * y))(x),
    "custom_gradient": lambda decorate, x: decorate(lambda y: (y * 2, lambda up: up))(x),
    "vectorize": lambda vectorize, x: vectorize(keras.ops.sin)(x),
}
LAYER_OPTIONS = {
    "AugMix": lambda: {"num_chains": 1, "chain_depth": 1},
    "Bidirectional": lambda: {"layer": layers.LSTM(2)},
    "CategoryEncoding": lambda: {"num_tokens": 4},
    "Discretization": lambda: {"bin_boundaries": [0.3, 0.6]},
    "GroupNormalization": lambda: {"groups": 3},
    "IntegerLookup": lambda: {"vocabulary": [1, 3]},
    "Normalization": lambda: {"mean": 0.5, "variance": 2.0},
    "Pipeline": lambda: {"layers": [layers.RandomFlip(), layers.Rescaling(2.0)]},
    "RandAugment": lambda: {"num_ops": 1},
    "RandomPosterization": lambda: {"factor": 4},
    "RNN": lambda: {"cell": layers.StackedRNNCells([layers.GRUCell(2), layers.LSTMCell(2)])},
    "SpectralNormalization": lambda: {"layer": layers.Dense(2)},
    "StringLookup": lambda: {"vocabulary": ["a dog"]},
    "TextVectorization": lambda: {"vocabulary": ["cat", "dog"], "ngrams": 2},
    "TimeDistributed": lambda: {"layer": layers.Dense(2)},
}


def everything():
    """Each function and layer by name, without aliases."""
    modules = [keras.ops, keras.ops.image, keras.ops.linalg, keras.ops.nn, keras.random, layers]
    found = {
        it: f"{module.__name__.removeprefix('keras.')}.{name}"
        for module in reversed(modules)
        for name, it in vars(module).items()
        if (
            isinstance(it, type) and issubclass(it, keras.Layer)
            if module is layers
            else inspect.isfunction(it)
        )
    }
    return {name: it for it, name in sorted(found.items(), key=lambda pair: pair[1])}


def _arguments(function, options):
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    lists = [[options[name]] if name in options else CHOICES.get(name, [2]) for name in names]
    places = itertools.product(*[range(len(choices)) for choices in lists])
    for place in sorted(places, key=lambda place: len(set(place)))[:MOST_ATTEMPTS]:
        chosen = zip(names, lists, place, strict=True)
        yield {name: choices[index] for name, choices, index in chosen} | options


def _attempts(it):
    """Pairs of a function and its arguments, with any layer that it uses."""
    if inspect.isfunction(it):
        options = FUNCTION_OPTIONS.get(it.__name__, {})
        if "seed" in inspect.signature(it).parameters:
            options = {**options, "seed": 3}
        if call := CALLS.get(it.__name__):
            yield partial(call, it), {"x": VECTOR}, None
        yield from ((it, arguments, None) for arguments in _arguments(it, options))
        return
    for x in LAYER_INPUTS:
        for arguments in _arguments(it, LAYER_OPTIONS.get(it.__name__, dict)()):
            given = [x, x] if "QueryAttention" in it.__name__ or "Head" in it.__name__ else [x]
            try:
                layer = it(**arguments)
                layer(*tf.nest.map_structure(tf.constant, given))
            except Exception:
                continue
            yield _both_modes(layer), {"given": given}, layer


def _both_modes(layer):
    return lambda given: [layer(*given, training=training) for training in (False, True)]


def _traced(function, arguments, is_batch_open):
    leaves = tf.nest.flatten(arguments)
    feeds = {f"x{i}": leaf for i, leaf in enumerate(leaves) if isinstance(leaf, np.ndarray)}

    def flat(**tensors):
        filled = [tensors.get(f"x{i}", leaf) for i, leaf in enumerate(leaves)]
        results = function(**tf.nest.pack_sequence_as(arguments, filled))
        results = tf.nest.flatten(results, expand_composites=True)
        return {f"y{i}": tf.convert_to_tensor(y) for i, y in enumerate(results) if y is not None}

    specs = {
        name: tf.TensorSpec(spec_of(x).shape if is_batch_open else x.shape, spec_of(x).dtype, name)
        for name, x in feeds.items()
    }
    return tf.function(flat, autograph=False).get_concrete_function(**specs), feeds


def missing_ops(graph_def):
    nodes = [*graph_def.node, *(n for f in graph_def.library.function for n in f.node_def)]
    runs = {name for name, op in all_ops().items() if op.runs}
    runs |= {function.signature.name for function in graph_def.library.function}
    return sorted({node.op for node in nodes} - runs)


def _check_gradients(debugger, names, want, tape, given):
    """Of each output's largest element, with respect to each input that has one."""
    debugger.resume()
    for name, key in zip(names, sorted(want), strict=True):
        y = want[key]
        if not y.dtype.is_floating or not y.numpy().size:
            continue
        index, seed = np.unravel_index(np.argmax(y), y.shape), np.zeros(y.shape, y.dtype.name)
        seed[index] = 1
        for wrt, x in given.items():
            theirs = tape.gradient(y, x, tf.constant(seed)) if x.dtype.is_floating else None
            if theirs is None:
                continue
            ours = debugger.gradient(name, wrt, index)
            if UNLIKE_TENSORFLOW & {
                it.site.node.op for it in run_of(debugger).recording.instructions
            }:
                _check_slope(debugger, name, wrt, index, ours)
            else:
                assert_same(ours, np.asarray(tf.convert_to_tensor(theirs)), TOLERANCE, key)


def _check_slope(debugger, name, wrt, index, gradient):
    def element(feeds):
        branch = debugger.what_if(wrt, feeds[wrt])
        branch.resume()
        return branch.value(name)[index]

    assert_slope(gradient, element, {wrt: debugger.value(wrt)}, wrt)


def check(it, folder, with_gradients=False):
    """Raises if the two differ. False if no arguments were found that TensorFlow takes."""
    keras.utils.set_random_seed(0)
    attempts = ((*attempt, is_open) for attempt in _attempts(it) for is_open in (True, False))
    for function, arguments, layer, is_open in attempts:
        try:
            concrete, feeds = _traced(function, arguments, is_open)
            if layer is not None:
                module = tf.Module()
                module.owned = [layer, [variable.value for variable in layer.variables]]
                tf.saved_model.save(module, str(folder), concrete)
            given = {name: tf.constant(value) for name, value in feeds.items()}
            with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
                tape.watch([x for x in given.values() if with_gradients and x.dtype.is_floating])
                want = concrete(**given)
        except Exception:
            continue
        graph_def = concrete.graph.as_graph_def()
        if missing := missing_ops(graph_def):
            raise NotImplementedError(*missing)
        if layer is None:
            model, fetches = model_of(graph_def), [tensor.name for tensor in concrete.outputs]
        else:
            model, fetches = framewalk.load(folder), sorted(want)
        if with_gradients:
            _check_gradients(
                model.debug(fetches[: len(want)], feeds), fetches[: len(want)], want, tape, given
            )
            return True
        got = model.run(fetches, feeds)
        for name, ours in zip(sorted(want), got, strict=True):
            pair = ours, as_array(want[name].numpy())
            assert_same(*map(np.abs, pair) if it.__name__ in BASES else pair, TOLERANCE, name)
        return True
    return False


if __name__ == "__main__":
    verdicts = Counter()
    gradients, names = "--gradients" in sys.argv, set(sys.argv[1:]) - {"--gradients"}
    for name, it in everything().items():
        if name in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    verdict, detail = (
                        "agrees" if check(it, folder, gradients) else "not exported",
                        "",
                    )
                except Exception as error:
                    verdict, detail = "fails", " ".join(repr(error).split())[:400]
            verdicts[verdict] += 1
            print(name, verdict, detail, flush=True)
    print(dict(verdicts))
