"""For TensorFlow only: clears away what inlining and freezing leave behind.

OpenCV takes no control edges, and wants each weight to come straight from a constant.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from framewalk.dtypes import Array
from framewalk.engine.machine import Machine
from framewalk.engine.state import Sandbox
from framewalk.errors import FramewalkError
from framewalk.extract.draft import constant_def
from framewalk.formats.graph_defs import proto_of, read_graph
from framewalk.formats.model_file import from_graph_def
from framewalk.graph.nodes import Node
from framewalk.graph.traits import CALLING, Role
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import Proto


def computed(model: LoadedModel, fetches: list[str], feeds: Mapping[str, Any]) -> list[Array]:
    """From the saved variables, which stay as they are. It writes no file."""
    request = model.requests.make(fetches, feeds)
    machine = Machine(request, model.loaded_state.copy(), Sandbox(model.sandbox.model_folder))
    machine.advance()
    return request.arrays(machine.results())


def make_plain(graph_def: Proto, ends: Collection[str], named: Collection[str]) -> None:
    """Only a graph in which the order of the nodes cannot matter. `named` copies stay."""
    if not all(map(_is_pure, read_graph(graph_def).nodes.values())):
        return
    for proto in graph_def.node:
        proto.input[:] = [it for it in proto.input if it[:1] != "^"]
    with suppress(FramewalkError):  # the run that needs such a node will report it
        _fold_weights(LoadedModel(from_graph_def(graph_def)))
    copies: dict[str, str] = {}
    for node in LoadedModel(from_graph_def(graph_def)).root.schedule.root.all_nodes():
        edges = proto_of(node).input
        edges[:] = [copies.get(it.removesuffix(":0"), it) for it in edges]
        if node.role is Role.IDENTITY and node.name not in named and edges:
            copies[node.name] = edges[0]
    needed = read_graph(graph_def).ancestors(ends)
    for index in reversed(range(len(graph_def.node))):
        if graph_def.node[index].name not in needed:
            del graph_def.node[index]


def _is_pure(node: Node) -> bool:
    is_steering = node.role is Role.SWITCH or node.role in CALLING
    return node.signature is not None and not (node.signature.is_stateful or is_steering)


def _fold_weights(model: LoadedModel) -> None:
    """What is made only from constants becomes one, unless it is larger than they are."""
    types, sizes = model.infer(), dict[str, int]()
    for node in model.root.schedule.root.all_nodes():
        facts, given = types.facts.get(node.name, []), [sizes.get(it.node) for it in node.inputs]
        if len(facts) != 1 or facts[0].size is None or facts[0].dtype in ("variant", "resource"):
            continue
        is_made = node.role in (Role.COMPUTE, Role.IDENTITY) and given and None not in given
        if node.role is Role.CONSTANT or (is_made and facts[0].size <= sum(filter(None, given))):
            sizes[node.name] = facts[0].size
    graph = model.graph
    last = [
        node
        for name in sizes
        if (node := graph.nodes[name]).role is not Role.CONSTANT
        if any(reader.name not in sizes for reader in graph.consumers[name])
    ]
    values = computed(model, [it.name for it in last], {}) if last else []
    for node, value in zip(last, values, strict=True):
        proto_of(node).CopyFrom(constant_def(node.name, value, node.output_dtypes[0] or ""))
