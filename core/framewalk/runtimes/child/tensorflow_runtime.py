"""TensorFlow, as a runtime. A model is a GraphDef: a placeholder for each input, and an op."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.python.client import pywrap_tf_session as c_api

if TYPE_CHECKING:
    _Run = Callable[[list[Any]], list[tuple[str, Any]]]

tf = tensorflow.compat.v1
_SESSIONS_KEPT = 4  # of one model
_NO_KERNEL = re.compile("No OpKernel was registered|Op type not registered")


def start(libraries: list[str]) -> tuple[str, bytes]:
    """Describes itself by an OpList of the ops that the libraries add."""
    added = OpList()
    for library in libraries:
        try:
            handle = c_api.TF_LoadLibrary(library)
        except tf.errors.OpError as error:
            raise RuntimeError(
                f"It cannot load {library}: {error.message}. "
                f"Check that the library was built for TensorFlow {tensorflow.__version__}."
            ) from None
        added.MergeFromString(c_api.TF_GetOpList(handle))
    return f"TensorFlow {tensorflow.__version__}", added.SerializeToString()


def numpy_dtype(name: str) -> Any:
    return tf.as_dtype(name).as_numpy_dtype


def load(model: bytes) -> _Run:
    """One session serves any sizes of its inputs, unless the op's shape rule must know them."""
    session_for = lru_cache(_SESSIONS_KEPT)(partial(_session, model))
    needs_sizes = False

    def run(arrays: list[Any]) -> list[tuple[str, Any]]:
        nonlocal needs_sizes
        if not needs_sizes:
            try:
                session = session_for(tuple((None,) * array.ndim for array in arrays))
            except ValueError:
                needs_sizes = True
        if needs_sizes:
            session = session_for(tuple(array.shape for array in arrays))
        return session(arrays)

    return run


def _session(model: bytes, shapes: tuple[tuple[int | None, ...], ...]) -> _Run:
    graph_def = tf.GraphDef.FromString(model)
    for index, shape in enumerate(shapes):
        graph_def.node[index].attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    config = tf.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with tf.Graph().as_default() as graph:
        _noticing_lack(lambda: tf.import_graph_def(graph_def, name=""))
    op = graph.get_operation_by_name("op")
    session = tf.Session(graph=graph, config=config)
    inputs, outputs = list(op.inputs), list(op.outputs)
    names = [output.dtype.name for output in outputs]

    def run(arrays: list[Any]) -> list[tuple[str, Any]]:
        feeds = {tensor: arrays[index] for index, tensor in enumerate(inputs)}
        values = _noticing_lack(lambda: session.run(outputs or op, feeds))
        return [
            (name, np.asarray(values[index], object if name == "string" else None))
            for index, name in enumerate(names)
        ]

    return run


def _noticing_lack(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except tf.errors.OpError as error:
        if _NO_KERNEL.match(error.message.rpartition("Node: 'op'\n")[2]):
            raise NotImplementedError(error.message.partition("Registered devices")[0]) from None
        raise
