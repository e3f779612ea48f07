"""For TensorFlow only: edits to single nodes, their attributes and their devices."""

import re
from functools import partial
from typing import Any

from framewalk import dtypes
from framewalk.edit.kinds import (
    Bypass,
    DropPins,
    DropUpdate,
    InitialiseFirst,
    MakeInput,
    SetAttribute,
)
from framewalk.edit.values import STEERING
from framewalk.edit.workbench import Rewiring, Workbench
from framewalk.engine.needs import conditional_nodes, runs_once
from framewalk.errors import FramewalkError, UsageError
from framewalk.extract.draft import every_node, node_def
from framewalk.formats.feeds import parse_literal
from framewalk.formats.graph_defs import proto_of
from framewalk.graph.attrs import as_text, encode_attr
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType
from framewalk.wording import listed

_TYPED_AS = {"int": "int64", "float": "float32", "bool": "bool", "string": "string"}
_LOCAL_CPU = re.compile(r"/(device:)?cpu:0", re.IGNORECASE)
_UPDATES = {"AssignAdd": "Add", "AssignSub": "Sub"}


def set_attribute(bench: Workbench, edit: SetAttribute) -> None:
    site = bench.site(edit.path)
    try:
        attr = _attribute(site.node, edit.name, edit.text)
    except FramewalkError as error:
        raise UsageError(error.message, site.path) from error
    for changes, node in bench.each(site):
        if attr is None:
            changes.change(node).attr.pop(edit.name, None)
        else:
            changes.change(node).attr[edit.name].CopyFrom(attr)


def _attribute(node: Node, name: str, text: str | None) -> Any:
    signature = node.signature
    if signature is None or node.role is Role.PARAMETER:
        raise UsageError(f"The attributes of a {node.op} are not known. Choose another node.")
    kinds = signature.attr_kinds
    if name not in kinds and (text is not None or name not in node.attrs):
        raise UsageError(f"{node.op} has no attribute {name}. It has {', '.join(kinds) or 'none'}.")
    if text is None:
        if name in kinds and name not in signature.defaults:
            raise UsageError(f"{name} has no default, so it cannot be removed. Give it a value.")
        return None
    element = kinds[name].removeprefix("list(").removesuffix(")")
    is_list, text = element != kinds[name], text.strip()
    words = re.findall(r"[\w?-]+", text)
    if element in _TYPED_AS:
        wanted = TensorType(_TYPED_AS[element], (None,) if is_list else ())
        items = parse_literal(text, wanted).ravel().tolist()
        items = [as_text(it) if isinstance(it, bytes) else it for it in items]
    elif element == "type" and all(it in dtypes.NUMPY for it in words):
        items = words
    elif kinds[name] == "shape" and all(re.fullmatch(r"\d{1,18}|\?|-1|None", it) for it in words):
        items = [tuple(int(it) if it.isdigit() else None for it in words)]
    elif element in ("type", "shape"):
        example = "float32" if element == "type" else "[?, 3]"
        raise UsageError(f"{name} takes a {kinds[name]}. Type one such as {example}.")
    else:
        raise UsageError(f"{name} is a {kinds[name]}, which cannot be typed. Choose another.")
    if not is_list and len(items) != 1:
        raise UsageError(f"{name} takes one {element}. Give one.")
    if (allowed := signature.allowed.get(name)) and any(it not in allowed for it in items):
        raise UsageError(f"{name} cannot be {text}. Choose from {listed(allowed, 12)}.")
    return encode_attr(items if is_list else items[0], kinds[name])


def bypassed_to(site: Site, source: str) -> TensorRef | None:
    """The tensor that takes a node's place; None for a node that has no output."""
    body, node = site
    graph = body.graph
    if node.role in STEERING or not node.inputs:
        raise UsageError(f"A {node.op} cannot be bypassed. Choose a node that computes.", site.path)
    if not (outputs := graph.output_dtypes(node)):
        return None

    def fits(tensor: TensorRef) -> bool:
        given = graph.output_dtypes(graph.nodes[tensor.node])[tensor.port : tensor.port + 1]
        return bool(given) and (given[0] == outputs[0] or None in (given[0], outputs[0]))

    earlier, seen = [it for it in node.inputs if it.node in graph.nodes], {node.name}
    for tensor in earlier if source else ():
        if tensor.node not in seen and graph.nodes[tensor.node].role not in STEERING:
            seen.add(tensor.node)
            earlier += [it for it in graph.nodes[tensor.node].inputs if it.node in graph.nodes]
    wanted = TensorRef.parse(source.removeprefix(body.prefix))
    for tensor in earlier:
        if (tensor == wanted or not source) and fits(tensor):
            return tensor
    what = (
        f"{source} is no {outputs[0]} tensor before it" if source else f"No input is {outputs[0]}"
    )
    raise UsageError(f"{what}, so nothing can take its place. Give it a value instead.", site.path)


def bypass(bench: Workbench, edit: Bypass) -> None:
    site = bench.site(edit.path)
    if bench.at(site.body).used_ports(site.node) - {0}:
        message = "More than its first output is used. Bypass what reads the others first."
        raise UsageError(message, site.path)
    tensor = bypassed_to(site, edit.source)
    for changes, node in bench.each(site):
        if tensor is None:
            changes.put(node_def("NoOp", node.name, changes.waits(node)))
            continue
        source = bench.copies.node_in(
            changes.body, Site(site.body, site.body.graph.nodes[tensor.node])
        )
        dtype = changes.graph.output_dtypes(source)[tensor.port] or _known_dtype(site)
        is_placed = source.name in conditional_nodes(changes.graph)
        waits = [f"^{it}" for it in node.control_inputs] if is_placed else changes.waits(node)
        inputs = [changes.edge(TensorRef(source.name, tensor.port)), *waits]
        changes.replace(TensorRef(node.name), partial(node_def, "Identity", inputs=inputs, T=dtype))


def _known_dtype(site: Site) -> str:
    if dtype := site.body.graph.output_dtypes(site.node)[0]:
        return dtype
    raise UsageError("Its dtype is not known, nor its input's. Give it a value.", site.path)


def make_input(bench: Workbench, edit: MakeInput) -> None:
    tensor = TensorRef.parse(edit.tensor)
    site, known = bench.site(tensor.node), bench.model.declared_type(str(tensor))
    if site.body.function or not runs_once(site) or known.dtype in (None, "resource", "variant"):
        message = "Only an array outside every loop and call can become an input. Choose one."
        raise UsageError(message, site.path)
    changes = bench.at(site.body)
    make = partial(node_def, "Placeholder", dtype=known.dtype, shape=known.shape)
    changes.replace(tensor, make)


def drop_pins(bench: Workbench, _edit: DropPins) -> None:
    for proto in every_node(bench.meta_graph.graph_def):
        if not _LOCAL_CPU.fullmatch(proto.device):  # a saver's, which every machine has
            proto.ClearField("device")
    for saved in bench.meta_graph.object_graph_def.nodes:
        if (kind := saved.WhichOneof("kind")) in ("variable", "resource"):
            getattr(saved, kind).ClearField("device")


def updates_from(site: Site) -> list[Node]:
    """A node that takes a variable, and those that it hands the variable on to."""
    graph, found = site.body.graph, [site.node]
    for node in found:
        is_known = node.op.startswith("Ref") and node.op != "RefSelect"
        if not (is_known or node.op in ("Assign", "ReadVariableOp", *_UPDATES)):
            raise UsageError(
                f"A {node.op} has no form that works on a constant. Extract the outputs that do "
                "not need it, or freeze a graph that was built for inference.",
                site.body.prefix + node.name,
            )
        found += [it for it in graph.consumers[node.name] if it not in found and _takes(it, node)]
    return found


def _takes(reader: Node, source: Node) -> bool:
    pairs = zip(reader.inputs, reader.input_args(), strict=False)
    return any(tensor.node == source.name and arg.is_ref for tensor, arg in pairs)


def drop_update(bench: Workbench, edit: DropUpdate) -> None:
    site = bench.site(edit.path)
    for node in updates_from(site):
        _on_values(bench.at(site.body), node)


def _on_values(changes: Rewiring, node: Node) -> None:
    inputs, dtype = list(proto_of(node).input), node.output_dtypes[0]
    if node.op.startswith("Ref"):
        changes.change(node).op = node.op.removeprefix("Ref")
    elif node.op in _UPDATES:
        changes.put(node_def(_UPDATES[node.op], node.name, inputs, T=dtype))
    else:
        inputs = inputs[node.op == "Assign" :]
        changes.replace(TensorRef(node.name), partial(node_def, "Identity", inputs=inputs, T=dtype))


def table_filler(site: Site) -> Node:
    """The one node that fills a table, and that can do so again without harm."""
    body, table = site
    ops = ("InitializeTable", "LookupTableImport")
    fillers = [it for it in body.graph.consumers[table.name] if it.op.startswith(ops)]
    if len(fillers) != 1 or not table.op.startswith("HashTable"):
        raise UsageError(
            "The graph holds no initialiser that the look-ups could wait for. Freeze it again "
            "with init_all_tables among the outputs, or export a SavedModel.",
            site.path,
        )
    return fillers[0]


def initialise_first(bench: Workbench, edit: InitialiseFirst) -> None:
    site = bench.site(edit.path)
    filler, graph = table_filler(site), site.body.graph
    earlier = graph.ancestors([filler.name])
    for reader in graph.consumers[site.node.name]:
        if reader.name not in earlier:
            bench.at(site.body).change(reader).input.append(f"^{filler.name}")
