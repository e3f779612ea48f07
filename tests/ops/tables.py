"""Builds a graph of one lookup table and a chain of ops on it."""

from framewalk import dtypes
from framewalk.graph.signatures import signature_of
from framewalk.schemas import message_class
from tests.ops.harness import add_node, as_array


class TableGraph:
    def __init__(self, op, key_dtype, value_dtype, **attrs):
        self.graph_def = message_class("GraphDef")(versions={"producer": 1000})
        self.suffix = "V2" if op.endswith("V2") else ""
        self.steps = []
        add_node(self.graph_def, "table", op, key_dtype=key_dtype, value_dtype=value_dtype, **attrs)

    def add(self, op, *values, **attrs):
        """Add an op that waits for nothing, to be run by itself. Returns its name."""
        name, op = f"step{len(self.steps)}", op + self.suffix
        signature, inputs = signature_of(op), ["table"]
        for arg, value in zip(signature.inputs[1:], map(as_array, values), strict=True):
            dtype = dtypes.name_of(value.dtype)
            inputs.append(f"{name}_{arg.name}")
            add_node(self.graph_def, inputs[-1], "Const", dtype=dtype, value=value)
            attrs |= {arg.type_attr: dtype} if arg.type_attr else {}
        add_node(self.graph_def, name, op, *inputs, **attrs)
        self.steps.append((name, [f"{name}:{port}" for port in range(len(signature.outputs))]))
        return name
