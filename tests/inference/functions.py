"""TF2 functions for tests, made from built graphs."""

from framewalk import GraphBuilder, dtypes
from framewalk.formats.graph_defs import read_graph
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.nodes import TensorRef


def add_function(graph_def, name, parameter_dtypes, build):
    """`build(g, *parameters)` returns a list. Its parameters, p0, p1…, have unknown shapes."""
    g = GraphBuilder()
    parameters = [g.placeholder(dtype, None, f"p{i}") for i, dtype in enumerate(parameter_dtypes)]
    results = build(g, *parameters)
    nodes = read_graph(g.graph_def()).nodes

    def reference(tensor):
        node = nodes[tensor.node]
        if node.op == "Placeholder":
            return node.name
        args = node.signature.outputs
        names = [f"{a.name}:{i}" for a in args for i in range(len(a.dtypes(node.attrs)))]
        return f"{node.name}:{names[tensor.port]}"

    function = graph_def.library.function.add()
    function.signature.name = name
    for parameter in parameters:
        function.signature.input_arg.add(name=parameter.node, type=dtypes.to_enum(parameter.dtype))
    for index, result in enumerate(results):
        function.signature.output_arg.add(name=f"r{index}", type=dtypes.to_enum(result.dtype))
        function.ret[f"r{index}"] = reference(TensorRef.parse(result.name))
    for node in (node for node in nodes.values() if node.op != "Placeholder"):
        inputs = map(reference, node.inputs)
        function.node_def.add(name=node.name, op=node.op, input=inputs, attr=node.proto.attr)
    return FunctionRef(name)


def node_named(graph_def, name):
    return next(node for node in graph_def.node if node.name == name)
