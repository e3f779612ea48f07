"""Graphs node by node, for tests of shapes of graph that the builder never makes.

Each line is `name = Op(inputs) attribute=value ...`. A line `def f(a, b) -> result, ...` starts a
function of int32 parameters, which lasts to the next one. A result may be typed: `bool less:z:0`.
"""

import ast
import re

import numpy as np

from framewalk import dtypes
from framewalk.graph.attrs import FunctionRef, encode_attr
from framewalk.graph.signatures import signature_of
from framewalk.schemas import message_class
from tests.ops.harness import model_of

BRANCH = """
    x = Placeholder() dtype=float32
    flag = Placeholder() dtype=bool
    switch = Switch(x, flag) T=float32
    negate = Neg(switch:0) T=float32
    double = AddV2(switch:1, switch:1) T=float32
    merge = Merge(negate, double) T=float32 N=2
"""

COUNTING = """
    n = Placeholder() dtype=int32
    zero = Const() dtype=int32 value=0
    enter = Enter(zero) T=int32 frame_name=loop
    limit = Enter(n) T=int32 frame_name=loop is_constant=True
    merge = Merge(enter, next) T=int32 N=2
    less = Less(merge, limit) T=int32
    go_on = LoopCond(less)
    switch = Switch(merge, go_on) T=int32
    i = Identity(switch:1) T=int32
    one = Const(^i) dtype=int32 value=1
    add = AddV2(i, one) T=int32
    next = NextIteration(add) T=int32
    exit = Exit(switch:0) T=int32
"""

CALLING = """
    n = Placeholder() dtype=int32
    zero = Const() dtype=int32 value=0
    while = While(zero, n) T=int32,int32 cond=below body=count
    def below(i, limit) -> bool less:z:0
    less = Less(i, limit) T=int32
    def count(i, limit) -> add:z:0, limit
    one = Const() dtype=int32 value=1
    add = AddV2(i, one:output:0) T=int32
"""


def from_text(text):
    return model_of(graph_def_of(text))


def graph_def_of(text):
    graph = message_class("GraphDef")()
    nodes = graph.node
    for line in filter(None, map(str.strip, text.splitlines())):
        if header := re.fullmatch(r"def (\w+)\((.*)\) -> (.*)", line):
            nodes = _add_function(graph, *header.groups()).node_def
            continue
        name, op, inputs, attrs = re.fullmatch(r"(\S+) = (\w+)\((.*?)\)(.*)", line).groups()
        node = nodes.add(name=name, op=op, input=inputs.replace(",", " ").split())
        stated = dict(pair.split("=") for pair in attrs.split())
        for key, value in stated.items():
            kind = signature_of(op).attr_kinds[key]
            node.attr[key].CopyFrom(encode_attr(_value(value, kind, stated.get("dtype")), kind))
    return graph


def _value(text, kind, dtype):
    if kind.startswith("list("):
        return [_value(item, kind[5:-1], dtype) for item in text.split(",")]
    if kind == "tensor":
        return np.array(ast.literal_eval(text), dtype)
    return {"type": str, "string": str, "func": FunctionRef}.get(kind, ast.literal_eval)(text)


def _add_function(graph, name, parameters, results):
    function = graph.library.function.add(signature={"name": name})
    for parameter in parameters.split(", "):
        function.signature.input_arg.add(name=parameter, type=dtypes.to_enum("int32"))
    for index, result in enumerate(results.split(", ")):
        dtype, _, tensor = result.rpartition(" ")
        function.signature.output_arg.add(name=f"out{index}", type=dtypes.to_enum(dtype or "int32"))
        function.ret[f"out{index}"] = tensor
    return function
