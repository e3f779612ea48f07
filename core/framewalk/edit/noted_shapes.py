"""For TensorFlow only: the shapes that a file notes beside its nodes, kept true after an edit.

TensorFlow and its converters trust these notes, and refuse a tensor that differs from one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce

from framewalk.edit.signatures import specs_in
from framewalk.edit.workbench import Workbench, tensor_infos
from framewalk.formats.graph_defs import library_of, proto_of
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensors import encode_shape
from framewalk.graph.traits import CALLING, Role
from framewalk.graph.types import Shape
from framewalk.inference import Types
from framewalk.ops.shapes import join
from framewalk.schemas import Proto


def sizes(shape: Shape) -> tuple[int | None, ...] | None:
    """Without symbols."""
    return None if shape is None else tuple(dim if isinstance(dim, int) else None for dim in shape)


def renew_noted_shapes(bench: Workbench, before: Types, after: Types) -> None:
    """Of each tensor whose shape is not what it was."""
    calls: dict[Node, list[Site]] = defaultdict(list)
    for site in bench.model.root.sites():
        calls[site.node].append(site)
    called = {body.graph for body in bench.model.root.walk()}
    for sites in calls.values():
        old, new = (_shapes(types, sites) for types in (before, after))
        for port, shape in enumerate(new):
            if old[port : port + 1] != [shape]:
                own, *copies = bench.copies.of_site(sites[0])
                for site in (own, *(it for it in copies if it.body.graph not in called)):
                    for note in _notes(bench.meta_graph, site, port):
                        note.CopyFrom(encode_shape(shape))


def _shapes(types: Types, sites: Iterable[Site]) -> list[Shape]:
    """What holds in every call."""
    facts = [types.facts[site.path] for site in sites if site.path in types.facts]
    return [sizes(reduce(join, (it.shape for it in port))) for port in zip(*facts, strict=False)]


def _notes(meta_graph: Proto, site: Site, port: int) -> Iterator[Proto]:
    body, node = site
    tensor = TensorRef(node.name, port)
    for name in ("_output_shapes", *["output_shapes"] * (node.role in CALLING)):
        yield from _listed(proto_of(node).attr, name, port)
    if body.function is None:
        infos = tensor_infos(meta_graph)
        yield from (it.tensor_shape for it in infos if TensorRef.parse(it.name) == tensor)
        return
    function = library_of(body.graph).function_defs[body.function.name]
    if node.role is Role.PARAMETER:
        index = node.attrs["index"]
        yield from _listed(function.attr, "_input_shapes", index)
        if index in function.arg_attr:
            yield from _listed(function.arg_attr[index].attr, "_output_shapes", 0)
    if traced := meta_graph.object_graph_def.concrete_functions.get(body.function.name):
        taken = [TensorRef(it) for it in body.function.parameters]
        del taken[len(taken) - len(traced.bound_inputs) :]
        for value, tensors in (
            (traced.canonicalized_input_signature, taken),
            (traced.output_signature, body.function.returns),
        ):
            if len(specs := list(specs_in(value))) == len(tensors):  # none is ragged
                yield from (
                    spec.shape for spec, it in zip(specs, tensors, strict=True) if it == tensor
                )
        for value in _input_signatures(meta_graph, body.function.name):
            if len(specs := list(specs_in(value))) == len(taken) and tensor in taken:
                yield specs[taken.index(tensor)].shape


def _input_signatures(meta_graph: Proto, name: str) -> Iterator[Proto]:
    for saved in meta_graph.object_graph_def.nodes:
        if name in saved.function.concrete_functions:
            yield saved.function.function_spec.input_signature
        elif saved.bare_concrete_function.concrete_function_name == name:
            yield saved.bare_concrete_function.function_spec.input_signature


def _listed(attrs: Proto, name: str, index: int) -> list[Proto]:
    return attrs[name].list.shape[index : index + 1] if name in attrs else []
