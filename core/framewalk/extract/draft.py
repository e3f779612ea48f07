"""A GraphDef under construction, from nodes of a model and new ones."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.engine.binding import why_it_cannot_run
from framewalk.formats.graph_defs import library_of, proto_of
from framewalk.graph.attrs import encode_attr
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.signatures import signature_of
from framewalk.graph.tensors import TensorLiteral, encode_tensor
from framewalk.graph.types import Shape
from framewalk.schemas import Proto, message_class


def node_def(op: str, name: str, inputs: Iterable[str] = (), **attrs: Any) -> Proto:
    signature = signature_of(op)
    assert signature is not None
    encoded = {key: encode_attr(value, signature.attr_kinds[key]) for key, value in attrs.items()}
    return message_class("NodeDef")(name=name, op=op, input=inputs, attr=encoded)


def constant_def(name: str, value: Any, dtype: str, inputs: Iterable[str] = ()) -> Proto:
    tensor = encode_tensor(np.asarray(value, dtypes.to_numpy(dtype)), dtype)
    return node_def("Const", name, inputs, dtype=dtype, value=TensorLiteral(tensor))


def unused_name(name: str, *taken: Container[str]) -> str:
    while any(name in names for names in taken):
        name += "_"
    return name


def called_functions(nodes: Iterable[Proto], library: Mapping[str, Proto]) -> list[Proto]:
    """The functions that `nodes` name, and those that these name in turn."""
    found: dict[str, Proto] = {}
    pending = list(nodes)
    while pending:
        node = pending.pop()
        for name in (node.op, *_functions_in(node.attr)):
            if name in library and name not in found:
                found[name] = library[name]
                pending += library[name].node_def
    return [found[name] for name in library if name in found]


def every_node(graph_def: Proto) -> Iterator[Proto]:
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def _functions_in(attrs: Mapping[str, Proto]) -> Iterator[str]:
    for attr in attrs.values():
        for function in [attr.func] if attr.HasField("func") else attr.list.func:
            yield function.name
            yield from _functions_in(function.attr)


class PartDraft:
    """Copied nodes keep their call paths as names, and new nodes stay clear of those."""

    def __init__(self, body: Body) -> None:
        self.library = library_of(body.graph)
        self.nodes: dict[str, Proto] = {}
        self._reserved: set[str] = set()
        for around in body.outwards():
            self._reserved.update(around.prefix + name for name in around.graph.nodes)

    def put(self, node: Proto) -> str:
        self.nodes[node.name] = node
        return node.name

    def fresh(self, name: str) -> str:
        return unused_name(name, self.nodes, self._reserved)

    def add(self, op: str, name: str, *inputs: str, after: Iterable[str] = (), **attrs: Any) -> str:
        """`after` lists nodes to wait for."""
        return self.put(node_def(op, self.fresh(name), [*inputs, *_controls(after)], **attrs))

    def constant(self, name: str, value: Any, dtype: str, after: Iterable[str] = ()) -> str:
        return self.put(constant_def(self.fresh(name), value, dtype, _controls(after)))

    def placeholder(self, name: str, dtype: str, shape: Shape) -> str:
        """It gets exactly this name, so that it can take the place of a node."""
        return self.put(node_def("Placeholder", name, dtype=dtype, shape=shape))

    def copy(self, site: Site, sources: Mapping[TensorRef, str], kept: Container[str]) -> str:
        """Copy a node, with other `sources` for some inputs, and control edges only from `kept`."""
        body, node = site
        proto = message_class("NodeDef")()
        proto.CopyFrom(proto_of(node))
        proto.name = site.path
        proto.input[:] = [
            *(sources.get(tensor) or edge_name(body, tensor) for tensor in node.inputs),
            *_controls(body.prefix + name for name in node.control_inputs if name in kept),
        ]
        if why_it_cannot_run(node) is None:  # recorded shapes may not hold for other inputs
            proto.attr.pop("_output_shapes", None)
        return self.put(proto)

    def functions(self) -> list[Proto]:
        return called_functions(self.nodes.values(), self.library.function_defs)

    def graph_def(self) -> Proto:
        """Without devices and colocation, which name things that the part may not have."""
        graph_def = message_class("GraphDef")(node=self.nodes.values())
        graph_def.versions.CopyFrom(self.library.graph_def.versions)
        graph_def.library.function.extend(self.functions())
        for node in every_node(graph_def):
            node.ClearField("device")
            node.attr.pop("_class", None)
        return graph_def


def edge_name(body: Body, tensor: TensorRef) -> str:
    return body.prefix + (str(tensor) if tensor.port else tensor.node)


def _controls(names: Iterable[str]) -> list[str]:
    return [f"^{name}" for name in names]
