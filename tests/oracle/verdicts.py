"""For drawn inputs that may or may not be valid: TensorFlow decides which."""

import tensorflow as tf

from tests.ops.harness import OpGraph
from tests.oracle.harness import check_op, check_op_fails, run_tensorflow


def check_op_or_refusal(op, /, *inputs, tolerance=None, **attrs):
    """Assert that both give the same results, or that both refuse."""
    built = OpGraph(op, inputs, attrs)
    try:
        run_tensorflow(built.graph_def(), built.fetches, targets=["op"])
    except (tf.errors.OpError, ValueError):
        check_op_fails(op, *inputs, **attrs)
    else:
        check_op(op, *inputs, tolerance=tolerance, **attrs)
