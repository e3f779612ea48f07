"""The real TensorFlow in the helper. tests/runtimes has the rest."""

import shutil
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

import framewalk
from framewalk import FramewalkError, dtypes

X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)
MODULE = """
module @m {
  func.func public @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
    %0 = stablehlo.sine %x : tensor<2x3xf32>
    return %0 : tensor<2x3xf32>
  }
}"""
LIBRARY = """
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void Compute(void*, TF_OpKernelContext* context) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* x;
  TF_GetInput(context, 0, &x, status);
  int number = *(int*)TF_TensorData(x);
  TF_Tensor* whole = TF_AllocateOutput(context, 0, TF_INT32, nullptr, 0, 4, status);
  TF_Tensor* exact = TF_AllocateOutput(context, 1, TF_DOUBLE, nullptr, 0, 8, status);
  *(int*)TF_TensorData(whole) = number / 2;
  *(double*)TF_TensorData(exact) = number / 2.0;
}

static bool registered = [] {
  TF_Status* status = TF_NewStatus();
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Halves");
  TF_OpDefinitionBuilderAddInput(op, "x: int32");
  TF_OpDefinitionBuilderAddOutput(op, "whole: int32");
  TF_OpDefinitionBuilderAddOutput(op, "exact: double");
  TF_RegisterOpDefinition(op, status);
  TF_KernelBuilder* kernel = TF_NewKernelBuilder("Halves", "CPU", nullptr, Compute, nullptr);
  TF_RegisterKernelBuilder("Halves", kernel, status);
  return true;
}();
"""
PASSED = [name for name in dtypes.NUMPY if "float8" not in name and "int4" not in name]


def written(graph_def, folder):
    (folder / "model.pb").write_bytes(graph_def.SerializeToString())
    return folder / "model.pb"


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """One graph for most tests, since each model starts TensorFlow anew."""
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, None, "x")
        module = stablehlo.serialize_portable_artifact_str(MODULE, stablehlo.get_minimum_version())
        for name, version in (("module", 9), ("future", 999)):
            types = {"Tout": [tf.float32], "Sout": [(2, 3)], "platforms": ["CPU"]}
            tf.identity(xla.call_module([x], version=version, module=module, **types)[0], name)
        body = lambda i, y: (i + 1, tf.tanh(y) * tf.exp(y) / 3)  # noqa: E731
        tf.identity(tf.while_loop(lambda i, _: i < 5, body, (0, x))[1], "loop")
        tf.space_to_batch(tf.reshape(x, [1, 6, 1]), [2], [[0, 0]], name="sized")
        tf.matmul(x, x, name="product")
        tf.random.normal([4], name="noise")
        images = tf.reshape(tf.range(100.0), [1, 10, 10, 1])
        for name, seed in (("pool", 0), ("seeded_pool", 3)):
            tf.nn.fractional_max_pool(images, [1, 1.44, 1.44, 1], seed=seed, name=name)
        tf.random.uniform_candidate_sampler(tf.constant([[1]], tf.int64), 1, 8, True, 999, 5, "ids")
        for name in PASSED:
            value = tf.compat.v1.placeholder(name, None, f"{name}_in")
            tf.reshape(value, tf.shape(value), f"{name}_out")
    path = written(graph.as_graph_def(), tmp_path_factory.mktemp("runtimes"))
    return framewalk.load(path, kernels="tensorflow"), graph


@pytest.mark.parametrize("name", ["module", "loop", "sized", "seeded_pool", "ids"])
def test_the_numbers_are_tensorflows_own(both, name):
    model, graph = both
    model.reset()
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        wanted = session.run(f"{name}:0", {"x:0": X})
    assert model.run([name], {"x": X})[0].tobytes() == wanted.tobytes()
    assert set(model.computed_by.values()) == {f"TensorFlow {tf.__version__}"}


@pytest.mark.parametrize(
    ("name", "message"), [("future", "version 999 is not supported"), ("product", "size-incompat")]
)
def test_its_errors_are_faults(both, name, message):
    with pytest.raises(FramewalkError, match=f"TensorFlow says: .*{message}") as caught:
        both[0].run([name], {"x": X})
    assert caught.value.node in (name, "XlaCallModule_1") and "\n" not in caught.value.message


@pytest.mark.parametrize("name", ["noise", "pool", "ids"])
def test_random_ops_replay_and_draw_anew(both, name):
    model, _ = both
    model.reset()
    first, second = (model.run([name])[0].tolist() for _ in range(2))
    model.reset()
    assert [model.run([name])[0].tolist() for _ in range(2)] == [first, second] and first != second


@pytest.mark.parametrize("name", PASSED)
def test_each_dtype_comes_back(both, name):
    items = [b"a\0", b""] if name == "string" else [1, 0]
    for value in (np.array(items, dtypes.NUMPY[name]), np.array(items[0], dtypes.NUMPY[name])):
        (got,) = both[0].run([f"{name}_out"], {f"{name}_in": value})
        assert (got.dtype, got.tolist()) == (value.dtype, value.tolist())
        assert f"{name}_out" in both[0].computed_by


def test_an_op_that_it_has_no_kernel_for_stays_ours(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.raw_ops.Cumsum(x=tf.constant([1, 2]), axis=0, name="theirs")
        tf.raw_ops.Mod(x=tf.constant(7.0, tf.half), y=tf.constant(4.0, tf.half), name="ours")
    model = framewalk.load(written(graph.as_graph_def(), tmp_path), kernels="tensorflow")
    assert model.run(["ours", "theirs"])[0] == 3 and list(model.computed_by) == ["theirs"]


@pytest.mark.skipif(not shutil.which("c++"), reason="There is no compiler.")
def test_an_op_library(tmp_path):
    (tmp_path / "halves.cc").write_text(LIBRARY)
    flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
    compile = ["c++", "-shared", "-fPIC", "halves.cc", "-o", "halves.so", *flags]
    subprocess.run(compile, cwd=tmp_path, check=True)
    with tf.Graph().as_default() as graph:
        tf.constant(5, name="x")
    graph_def = graph.as_graph_def()
    graph_def.node.add(name="halves", op="Halves", input=["x"])
    path = written(graph_def, tmp_path)
    model = framewalk.load(path, kernels="missing", op_libraries=tmp_path / "halves.so")
    assert model.run(["halves:0", "halves:1"]) == [2, 2.5]
    with pytest.raises(FramewalkError, match=r"cannot load .*halves\.cc"):
        framewalk.load(path, kernels="missing", op_libraries=tmp_path / "halves.cc").run(["halves"])
