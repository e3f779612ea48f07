"""Graphs with one thing to vary, for comparing and verifying."""

import numpy as np
from google.protobuf import text_format

from framewalk import GraphBuilder
from framewalk.formats.model_file import from_graph_def
from framewalk.schemas import message_class
from tests.internals import model_from

_CALLING = """
node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
node {{ name: "out" op: "{name}" input: "x" }}
library {{ function {{
  signature {{
    name: "{name}"
    input_arg {{ name: "a" type: DT_FLOAT }}
    output_arg {{ name: "b" type: DT_FLOAT }}
  }}
  node_def {{ name: "y" op: "{op}" input: "a" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}
  ret {{ key: "b" value: "y:y:0" }}
}} }}
"""


def accumulator(last=4.0, is_variable=False):
    """Adds up x times each of 1, 2, 3 and `last`, one in each iteration."""
    g = GraphBuilder()
    x = g.placeholder("float32", [], name="x")
    make = g.variable if is_variable else g.constant
    table = g.op("Identity", make(np.array([1, 2, 3, last], np.float32), name="table"), name="read")

    def step(i, total):
        return i + 1, total + x * g.op("GatherV2", table, i, 0, name="item")

    g.while_loop(lambda i, _: i < 4, step, [0, 0.0], name="loop")[1].named("out")
    return g


def calling(name, op):
    """`out` calls a function of this name, whose one node, `y`, is this op."""
    text = _CALLING.format(name=name, op=op)
    return model_from(from_graph_def(text_format.Parse(text, message_class("GraphDef")())))
