"""Runs in the user's own Python, which has TensorFlow, may be old, and need not have Framewalk.

It reads graph.pb and job.json from the current folder. It runs the graph as it is written, and then
as a default session would. Each run writes a TensorProto for each fetch, and last its answer.
"""

from __future__ import annotations

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def main() -> None:
    if not find_spec("tensorflow"):
        Path("answer.json").write_text("{}")
        return
    job = json.loads(Path("job.json").read_text())
    Path("answer.json").write_text(json.dumps(run(job, job["fetches"], "")))
    optimised = run(job, job["outputs"], "optimised-")
    Path("optimised-answer.json").write_text(json.dumps(optimised))


def run(job: dict[str, Any], fetches: list[str], prefix: str) -> dict[str, Any]:
    import tensorflow

    tf = tensorflow.compat.v1
    answer = {"version": tensorflow.__version__}
    config = tf.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=1)
    if not prefix:  # the graph as it is written, one op at a time
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(tf.GraphDef.FromString(Path("graph.pb").read_bytes()), name="")
            with tf.Session(config=config) as session:
                session.run(job["setup"])
                # The inputs are in the graph, where the optimisers would fold them as constants.
                feeds = session.run({name: name for name in job["inputs"]}) if prefix else None
                tensors = [session.graph.get_tensor_by_name(name) for name in fetches]
                values, _ = session.run([tensors, job["targets"]], feeds)
    except (tf.errors.OpError, ValueError) as error:
        node = getattr(getattr(error, "node_def", None), "name", "")
        return {**answer, "fault": str(getattr(error, "message", error)), "node": node}
    for index, tensor in enumerate(tensors):
        Path(f"{prefix}{index}.tensor").write_bytes(serialised(values[index], tensor.dtype))
    return answer


def serialised(value: Any, dtype: Any) -> bytes:
    import numpy as np
    from tensorflow.core.framework.tensor_pb2 import TensorProto

    array = np.asarray(value, object if dtype.base_dtype.name == "string" else None)
    proto = TensorProto(dtype=dtype.base_dtype.as_datatype_enum)
    for size in array.shape:
        proto.tensor_shape.dim.add(size=size)
    if dtype.base_dtype.name == "string":
        proto.string_val.extend(array.flat)
    else:
        proto.tensor_content = array.tobytes()
    return proto.SerializeToString()


if __name__ == "__main__":
    main()
