"""Runs the same graph on TensorFlow and on Framewalk, and holds the two to each other."""

import random
import zlib

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from framewalk import FramewalkError, dtypes
from tests.internals import loaded
from tests.ops.harness import OpGraph, model_of

TOLERANCES = {"float16": 5e-3, "bfloat16": 3e-2, "float64": 1e-9, "complex128": 1e-9}

_CONFIG = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
_CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
_CONFIG.graph_options.optimizer_options.opt_level = -1


def seeded(*words):
    """A generator that is the same in every run for the same words."""
    return np.random.default_rng(zlib.crc32(repr(words).encode()))


def draw(rng, shape, dtype="float32", low=-4, high=4, edges=False):
    """Random values. With `edges`, some are NaN, infinite, zero or at the ends of the range."""
    held = dtypes.to_numpy(dtype)
    if dtype == "string":
        words = [rng.bytes(rng.integers(4)) for _ in range(int(np.prod(shape)))]
        return np.array(words, object).reshape(shape)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if dtypes.is_integer(dtype):
        info = ml_dtypes.iinfo(held)
        values = np.asarray(rng.integers(max(low, info.min), high + 1, shape)).astype(held)
        special = [info.min, info.max, 0, 1]
    else:
        values = np.asarray(rng.uniform(low, high, shape))
        if dtypes.is_complex(dtype):
            values = values + 1j * rng.uniform(low, high, shape)
        values = np.asarray(values).astype(held)
        special = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0]
    if edges:
        chosen = np.array(special, held)[rng.integers(len(special), size=shape)]
        values = np.where(rng.random(shape) < 0.3, chosen, values)
    return values


def draw_extremes(rng, shape, dtype):
    """Values of every size that the dtype holds, with many at its very ends."""
    held = dtypes.to_numpy(dtype)
    if dtype == "bool":
        return draw(rng, shape, dtype)
    if dtypes.is_integer(dtype):
        info = np.iinfo(held)
        ends = np.array([info.min, info.min + 1, info.max - 1, info.max, 0, 1], held)
        shifts = rng.integers(info.bits, size=shape).astype(held)
        spread = rng.integers(info.min, info.max, shape, held) >> shifts
        return np.where(rng.random(shape) < 0.4, rng.choice(ends, shape), spread)
    info = ml_dtypes.finfo(held)
    ends = [np.nan, np.inf, 0, 0.5, 1, 2, float(info.max), float(info.tiny), float(info.tiny) / 4]
    sizes = np.select(
        [rng.random(shape) < 0.3, rng.random(shape) < 0.4],
        [rng.choice(ends, shape), 2 ** rng.uniform(info.minexp, info.maxexp - 1, shape)],
        2 ** rng.uniform(-6, 9, shape),
    )
    return (sizes * rng.choice([-1, 1], shape)).astype(held)


def import_graph(graph_def):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(
            tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString()), name=""
        )
    return graph


def run_tensorflow(graph_def, fetches, feeds=None, targets=()):
    """Works on TensorFlow's own GraphDef class and on ours."""
    with tf.compat.v1.Session(graph=import_graph(graph_def), config=_CONFIG) as session:
        results, _ = session.run((list(fetches), list(targets)), feeds)
    return [np.array(r, object) if isinstance(r, bytes) else np.asarray(r) for r in results]


def assert_same(got, want, tolerance=None, name=""):
    if want.dtype.names:  # TensorFlow wraps quantised dtypes in a record
        want = want.view(want.dtype[0])
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    if want.dtype.kind in "biuO":
        np.testing.assert_array_equal(got, want, name)
        return
    tolerance = max(tolerance or 0, TOLERANCES.get(want.dtype.name, 1e-4))
    wide = complex if want.dtype.kind == "c" else float
    got, want = got.astype(wide), want.astype(wide)
    scale = np.abs(want[np.isfinite(want)]).clip(max=1e6).max(initial=0.1)
    np.testing.assert_allclose(got, want, tolerance, tolerance * scale / 10, err_msg=name)


def assert_sound(inferred, value, symbols, name=""):
    """`symbols` holds the size of each symbol seen so far, and gains those seen here."""
    if inferred.shape is not None:
        assert len(inferred.shape) == value.ndim, f"{name}: inferred {inferred}, got {value.shape}"
        for dim, size in zip(inferred.shape, value.shape, strict=True):
            expected = symbols.setdefault(dim, size) if isinstance(dim, str) else dim
            assert expected in (None, size), f"{name}: inferred {inferred}, got {value.shape}"


def check_op(op, /, *inputs, tolerance=None, values=True, **attrs):
    """Assert that both give the same results, and that the op's type rule never contradicts them.

    Inputs are as for `OpGraph`. `values=False` compares only dtypes and shapes. Returns our
    results and TensorFlow's, for any further checks.
    """
    built = OpGraph(op, inputs, attrs)
    graph_def = built.graph_def()
    want = run_tensorflow(graph_def, built.fetches, targets=["op"])
    got = model_of(graph_def).run(built.fetches, targets=["op"])
    for name, ours, theirs in zip(built.fetches, got, want, strict=True):
        if values:
            assert_same(ours, theirs, tolerance, f"{op} {name}")
        else:
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"{op} {name}"
    _check_rule(built, got)
    return got, want


def run_both(op, /, *inputs, **attrs):
    """Our first result and TensorFlow's, with no check of either."""
    built = OpGraph(op, inputs, attrs)
    graph_def, first = built.graph_def(), built.fetches[:1]
    return model_of(graph_def).run(first)[0], run_tensorflow(graph_def, first)[0]


def check_op_fails(op, /, *inputs, **attrs):
    """Assert that both refuse, and return our error."""
    built = OpGraph(op, inputs, attrs)
    with pytest.raises((tf.errors.OpError, ValueError)):
        run_tensorflow(built.graph_def(), built.fetches, targets=["op"])
    with pytest.raises(FramewalkError) as caught:
        model_of(built.graph_def()).run(built.fetches, targets=["op"])
    assert caught.value.node == "op"
    return caught.value


def _check_rule(built, results):
    """Hide more and more of the inputs: first nothing, then values, then sizes and ranks."""
    rng = random.Random(repr([value.shape for value in built.values]))
    for hidden in (0, 0.5, 0.5, 1):
        shapes = {
            index: _blurred(value.shape, rng) if built.producer > 21 or value.ndim else None
            for index, value in enumerate(built.values)
            if rng.random() < hidden
        }
        types = loaded(model_of(built.graph_def(shapes))).infer()
        symbols = {}
        for index in shapes:
            assert_sound(types[f"in{index}:0"], built.values[index], symbols)
        assert not types.errors, f"{built.op} with inputs {shapes}: {types.errors}"
        for name, value in zip(built.outputs, results, strict=False):
            assert_sound(types[name], value, symbols, f"{built.op} {name} with inputs {shapes}")


def _blurred(shape, rng):
    return None if rng.random() < 0.2 else tuple(rng.choice((size, size, None)) for size in shape)
