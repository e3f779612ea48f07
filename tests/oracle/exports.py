"""Exports a TensorFlow function in the ways that people do, and holds Framewalk to each export."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler import tf_optimizer

import framewalk
from framewalk.schemas import message_class
from tests.inference.soundness import assert_inference_holds
from tests.internals import loaded
from tests.ops.harness import model_of
from tests.oracle.harness import assert_same, import_graph, run_tensorflow

v1 = tf.compat.v1
TOLERANCE = 1e-3


def spec_of(value):
    """The first axis is left open, as a batch's is."""
    return tf.TensorSpec([None, *value.shape[1:]] if value.ndim else [], tf.as_dtype(value.dtype))


def traced(function, inputs):
    def flat(*tensors):
        results = tf.nest.flatten(function(*tensors), expand_composites=True)
        return {f"y{index}": result for index, result in enumerate(results)}

    return tf.function(flat).get_concrete_function(*map(spec_of, inputs))


def as_array(result):
    return np.array(result, object) if isinstance(result, bytes) else np.asarray(result)


def assert_results(model, fetches, feeds, want):
    """A debugged run and a plain one give `want`, inference holds, and the checks are quiet."""
    assert_inference_holds(model, fetches, feeds)
    debugger = model.debug(fetches, feeds)
    debugger.resume()
    for name, ours, theirs in zip(fetches, model.run(fetches, feeds), want, strict=True):
        assert_same(ours, as_array(theirs), TOLERANCE, name)
        assert_same(debugger.value(name), ours, name=name)
    assert not [problem for problem in model.check() if problem.severity == "error"]


def weaker_types(model, graph):
    """The tensors of which TensorFlow knows a size or a rank that we do not."""
    types, weaker = loaded(model).infer(), []
    for tensor in (tensor for op in graph.get_operations() for tensor in op.outputs):
        ours, theirs = types[tensor.name], tensor.shape
        assert ours.dtype == tensor.dtype.base_dtype.name, tensor.name
        if theirs.rank is not None and (
            ours.shape is None
            or any(b not in (None, a) for a, b in zip(ours.shape, theirs, strict=True))
        ):
            weaker.append(f"{tensor.op.type} {tensor.name} is {ours.shape}, not {theirs}")
    return weaker


def check_graph(graph_def, fetches, feeds):
    model = model_of(message_class("GraphDef").FromString(graph_def.SerializeToString()))
    assert_results(model, fetches, feeds, run_tensorflow(graph_def, fetches, feeds))
    assert not weaker_types(model, import_graph(graph_def))


def check_saved(function, inputs, folder, owned=()):
    """Calls it twice, since the first call may change `owned`, its variables and tables."""
    module = tf.Module()
    module.owned = owned
    tf.saved_model.save(module, str(folder), traced(function, inputs))
    model, theirs = framewalk.load(folder), tf.saved_model.load(str(folder))
    signature = theirs.signatures["serving_default"]
    names = sorted(signature.structured_input_signature[1])
    feeds = dict(zip(names, inputs, strict=True))
    for _ in range(2):
        want = signature(**{name: tf.constant(value) for name, value in feeds.items()})
        assert_results(model, list(want), feeds, [tensor.numpy() for tensor in want.values()])
    assert not weaker_types(model, import_graph(loaded(model).file.graph.library.graph_def))


def check_frozen(function, inputs, lower=False, optimise=False):
    frozen = convert_variables_to_constants_v2(traced(function, inputs), lower_control_flow=lower)
    fetches = [tensor.name for tensor in frozen.outputs]
    feeds = {tensor.name: value for tensor, value in zip(frozen.inputs, inputs, strict=True)}
    graph_def = frozen.graph.as_graph_def()
    check_graph(optimised(graph_def, fetches) if optimise else graph_def, fetches, feeds)


def optimised(graph_def, fetches):
    """What Grappler makes of a graph for this CPU."""
    with import_graph(graph_def).as_default():
        meta_graph = v1.train.export_meta_graph()
    meta_graph.collection_def["train_op"].node_list.value.extend(fetches)
    for node in meta_graph.graph_def.node:
        node.device = "/job:localhost/replica:0/task:0/device:CPU:0"
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, meta_graph)


def check_session(function, inputs, folder, dialect=1):
    """Builds it as TF1 code does, and exports it as an Estimator does. Dialect 1 has refs."""
    if dialect == 1:
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, v1.variable_scope("", use_resource=dialect == 2):
            specs = map(spec_of, inputs)
            given = {f"x{i}": v1.placeholder(s.dtype, s.shape) for i, s in enumerate(specs)}
            results = tf.nest.flatten(function(*given.values()), expand_composites=True)
            outputs = {f"y{index}": tf.identity(result) for index, result in enumerate(results)}
            with v1.Session() as session:
                ready = tf.group(v1.tables_initializer(), v1.local_variables_initializer())
                session.run([v1.global_variables_initializer(), ready])
                v1.saved_model.simple_save(session, str(folder / "model"), given, outputs, ready)
                model = framewalk.load(folder / "model")
                feeds = {x.name: value for x, value in zip(given.values(), inputs, strict=True)}
                fetches = [tensor.name for tensor in outputs.values()]
                for _ in range(2):
                    assert_results(model, fetches, feeds, session.run(fetches, feeds))
    finally:
        v1.enable_control_flow_v2()
    assert not weaker_types(model, graph)
