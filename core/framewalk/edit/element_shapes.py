"""For TensorFlow only: the `element_shape` of lists and arrays, after an input's shape changes.

They are first opened, so that inference shows what the items are, and then set to that.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from framewalk.analysis.reading import fact_of
from framewalk.edit.noted_shapes import sizes
from framewalk.edit.workbench import Workbench
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensors import encode_shape
from framewalk.graph.traits import Role
from framewalk.graph.types import Shape
from framewalk.inference import Types
from framewalk.ops.shapes import join
from framewalk.ops.state.tensor_list import ListContent

_NAME = "element_shape"


class Loosened(NamedTuple):
    """A node whose element shape was opened."""

    path: str
    stated: Shape
    item: Shape  # as inferred, with the input's old shape


def loosen_element_shapes(bench: Workbench, inputs: list[str]) -> list[Loosened]:
    root = bench.model.root
    sites = [
        *(Site(root, it) for it in root.graph.nodes.values()),
        *bench.sites_after(inputs),
    ]
    sites = [it for it in dict.fromkeys(sites) if _place(it.node) is not None or _is_array(it.node)]
    if not sites:
        return []
    types = bench.model.infer()
    stated = {it.path: shape for it in sites for shape in _stated(it, types)}
    for site in {it.node: it for it in sites if it.path in stated}.values():
        shape = stated[site.path]
        _set(bench, site, shape and (None,) * len(shape))
    bench.commit()
    types = bench.model.infer()
    return [Loosened(path, it, _item(bench.site(path), types)) for path, it in stated.items()]


def settle_element_shapes(bench: Workbench, loosened: list[Loosened]) -> None:
    if not loosened:
        return
    types = bench.model.infer()
    calls: dict[Node, list[tuple[Site, Shape]]] = {}
    for path, stated, was in loosened:
        site = bench.site(path)
        calls.setdefault(site.node, []).append((site, _settled(stated, was, _item(site, types))))
    for found in calls.values():
        _set(bench, found[0][0], reduce(join, (shape for _, shape in found)))


def _settled(stated: Shape, was: Shape, item: Shape) -> Shape:
    """The item's sizes. Where they were never known, those that the file stated."""
    if item is None or stated is None or len(stated) != len(item):
        return stated if item is None else item
    known = was if was and len(was) == len(item) else (None,) * len(item)
    triples = zip(stated, known, item, strict=True)
    return tuple(own if (old, new) == (None, None) else new for own, old, new in triples)


def _place(node: Node) -> int | None:
    args = node.signature.inputs if node.signature and "TensorList" in node.op else ()
    return next((place for place, arg in enumerate(args) if arg.name == _NAME), None)


def _is_array(node: Node) -> bool:
    return node.op.startswith("TensorArray") and node.attrs.get(_NAME) is not None


def _stated(site: Site, types: Types) -> Iterator[Shape]:
    """Nothing, if the graph works it out from a tensor."""
    body, node = site
    if (place := _place(node)) is None:
        yield node.attrs[_NAME]
    elif (source := body.graph.nodes.get(node.inputs[place].node)) and source.role is Role.CONSTANT:
        value = source.attrs["value"].array
        yield tuple(None if it < 0 else it for it in value.tolist()) if value.ndim else None


def _set(bench: Workbench, site: Site, shape: Shape) -> None:
    if (place := _place(site.node)) is not None:
        bench.set_shape_input(site, place, sizes(shape))
        return
    for changes, node in bench.each(site):
        changes.change(node).attr[_NAME].shape.CopyFrom(encode_shape(shape))


def _item(site: Site, types: Types) -> Shape:
    """The shape of the items that the node's list holds, or will once they are written."""
    body, node = site
    if _is_array(node):
        return _array_item(site, types)
    lists = [
        it for it, dtype in zip(node.inputs, node.input_dtypes, strict=True) if dtype == "variant"
    ]
    lists += [TensorRef(node.name)] * (node.output_dtypes[0] == "variant")
    for tensor in lists:
        content = fact_of(types, body, tensor).content
        if isinstance(content, ListContent) and content.item is not None:
            return sizes(content.item.shape)
        for reader in body.graph.consumers[tensor.node]:
            if tensor in reader.inputs and reader.signature:
                ports = range(len(reader.output_dtypes))
                is_loop = reader.role is Role.WHILE
                later = (
                    TensorRef(reader.name, it)
                    for it in ([reader.inputs.index(tensor)] if is_loop else ports)
                )
                lists += [
                    it
                    for it in later
                    if it not in lists and reader.output_dtypes[it.port] == "variant"
                ]
    return None


def _array_item(site: Site, types: Types) -> Shape:
    """From what is written to the same array."""
    body, node = site
    handle = node.inputs[0] if node.input_dtypes[0] == "resource" else TensorRef(node.name)
    readers = list(body.graph.consumers[handle.node])
    for reader in readers:
        if reader.role is Role.ENTER and reader.output_dtypes == ("resource",):
            readers += body.graph.consumers[reader.name]
        elif reader.op.startswith(("TensorArrayWrite", "TensorArrayScatter")):
            shape = sizes(fact_of(types, body, reader.inputs[2]).shape)
            return shape and shape["Scatter" in reader.op :]
    return None
