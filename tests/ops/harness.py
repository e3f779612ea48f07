"""Runs one op on Framewalk, for tests that need no TensorFlow."""

import numpy as np

from framewalk import dtypes
from framewalk.formats.graph_defs import read_graph
from framewalk.formats.model_file import ModelFile
from framewalk.graph.attrs import encode_attr
from framewalk.graph.signatures import op_defs, signature_of
from framewalk.schemas import message_class
from tests.internals import model_from


def as_array(value):
    """Python numbers become int32 and float32, as in TensorFlow."""
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        return array.astype(object) if array.dtype.kind == "S" else array
    array = np.array(value)
    if array.dtype.kind == "S":
        return np.array(value, object)
    return array.astype({"i": np.int32, "f": np.float32}.get(array.dtype.kind, array.dtype))


class OpGraph:
    """One node named "op" with inputs "in0", "in1"…, and the attributes that these imply.

    Give one positional value per input argument: a list of arrays where the argument is a list.
    A ref or resource argument becomes a variable that starts with the given value.
    """

    def __init__(self, op, inputs, attrs):
        self.op, self.attrs = op, dict(attrs)
        self.signature = signature_of(op)
        self.values, self.args = [], []
        for arg, given in zip(self.signature.inputs, inputs, strict=True):
            arrays = [as_array(item) for item in (given if arg.is_list else [given])]
            names = [dtypes.name_of(array.dtype) for array in arrays]
            if arg.type_attr and names:
                self.attrs.setdefault(arg.type_attr, names[0])
            if arg.number_attr:
                self.attrs.setdefault(arg.number_attr, len(arrays))
            if arg.type_list_attr:
                self.attrs.setdefault(arg.type_list_attr, names)
            self.values += arrays
            self.args += [arg] * len(arrays)
        self.dtypes = [
            dtypes.name_of(value.dtype) if arg.dtype == "resource" or arg.type_list_attr
            else arg.dtype or self.attrs[arg.type_attr]
            for arg, value in zip(self.args, self.values, strict=True)
        ]  # fmt: skip
        self.variables = [i for i, a in enumerate(self.args) if a.is_ref or a.dtype == "resource"]
        known = {**self.signature.defaults, **self.attrs}
        known = {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}
        count = sum(len(arg.dtypes(known)) for arg in self.signature.outputs)
        self.outputs = [f"op:{port}" for port in range(count)]
        self.fetches = self.outputs + [f"after{index}:0" for index in self.variables]

    def graph_def(self, shapes=None):
        """`shapes` gives the inputs that are placeholders; the rest are constants."""
        graph = message_class("GraphDef")()
        graph.versions.producer = self.producer
        inputs = []
        for index, (value, dtype) in enumerate(zip(self.values, self.dtypes, strict=True)):
            name = f"in{index}"
            if shapes and index in shapes:
                add_node(graph, name, "Placeholder", dtype=dtype, shape=shapes[index])
            else:
                add_node(graph, name, "Const", dtype=dtype, value=value)
                graph.node[-1].attr["value"].tensor.dtype = dtypes.to_enum(dtype)
            inputs.append(self._variable(graph, index) if index in self.variables else name)
        waits = [f"^start{index}" for index in self.variables]
        add_node(graph, "op", self.op, *inputs, *waits, **self.attrs)
        return graph

    @property
    def producer(self):
        """Recent, yet from before TensorFlow retired the op."""
        described = op_defs().get(self.op)  # TensorFlow.js has a few ops of its own
        return ((described and described.deprecation.version) or 1001) - 1

    def _variable(self, graph, index):
        name, dtype, shape = f"variable{index}", self.dtypes[index], self.values[index].shape
        start, after = f"start{index}", f"after{index}"
        if self.args[index].is_ref:
            add_node(graph, name, "VariableV2", dtype=dtype, shape=shape)
            add_node(graph, start, "Assign", name, f"in{index}", T=dtype)
            add_node(graph, after, "Identity", name, "^op", T=dtype)
        else:
            add_node(graph, name, "VarHandleOp", dtype=dtype, shape=shape, shared_name=name)
            add_node(graph, start, "AssignVariableOp", name, f"in{index}", dtype=dtype)
            add_node(graph, after, "ReadVariableOp", name, "^op", dtype=dtype)
        return name


def add_node(graph_def, name, op, /, *inputs, **attrs):
    node = graph_def.node.add(name=name, op=op, input=inputs)
    for key, value in attrs.items():
        node.attr[key].CopyFrom(encode_attr(value, signature_of(op).attr_kinds[key]))


def model_of(graph_def, writable=None):
    return model_from(ModelFile(read_graph(graph_def)), writable)


def run_op(op, /, *inputs, **attrs):
    """The op's outputs, then its variables' final values; a lone result is not put in a list."""
    built = OpGraph(op, inputs, attrs)
    results = model_of(built.graph_def()).run(built.fetches, targets=["op"])
    return results[0] if len(results) == 1 else results
