"""Takes nodes out of a function or a graph, and leaves its ends as they are.

This serves a failure that needs its loop or its call, and a command that names inputs or outputs.
"""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple, cast

import numpy as np

from framewalk import dtypes
from framewalk.analysis.reading import fact_of
from framewalk.edit.workbench import meta_graph_of
from framewalk.errors import FramewalkError
from framewalk.extract.converted import reopened
from framewalk.extract.draft import called_functions, constant_def, unused_name
from framewalk.extract.edges import Edges
from framewalk.formats.converted import ConvertedNode, Format
from framewalk.formats.graph_defs import proto_of
from framewalk.formats.meta_graphs import with_meta_graph
from framewalk.graph.calls import Body
from framewalk.graph.graph import Graph
from framewalk.graph.loops import while_loop
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role
from framewalk.loaded_model import LoadedModel
from framewalk.ops.facts import Fact
from framewalk.reduce.candidates import SOURCES, Candidate
from framewalk.reduce.cutting import PLUMBING, Cutter, is_implied, is_setting
from framewalk.schemas import Proto

_MAX_FILLED_ELEMENTS = 2**20
_INDEX_DTYPES = {"int32", "int64"}


class _Rewired(NamedTuple):
    """What a body becomes."""

    waits: dict[str, list[str]]  # the nodes that stay, with their control inputs
    moved: dict[TensorRef, TensorRef]  # what is read in place of each
    constants: dict[TensorRef, Proto]  # or else this


def bodies_to_hollow(base: Candidate) -> Iterator[Body]:
    """One for each function that the outputs need, unless it decides when a loop ends."""
    pending, seen = [base.model.root], set()
    for body in pending:
        if body.function or not base.model.file.converted:
            yield body
        needed = body.graph.ancestors(_ends(base, body)) - _steering(body)
        for node in (it for it in body.graph.nodes.values() if it.name in needed):
            with suppress(FramewalkError):
                for callee in body.callees(node):
                    if callee.role != "cond" and callee.function not in seen:
                        seen.add(callee.function)
                        pending.append(callee)


def _ends(base: Candidate, body: Body) -> list[str]:
    if function := body.function:
        return [*(it.node for it in function.returns), *function.control_returns]
    return [TensorRef.parse(name).node for name in base.outputs]


def _steering(body: Body) -> set[str]:
    """The nodes without which a loop might never end."""
    names = [name for name, node in body.graph.nodes.items() if node.role is Role.LOOP_CONDITION]
    found = body.graph.ancestors(names)
    if body.role == "body" and body.caller:
        loop = while_loop(body.caller)
        tested = loop.condition.graph.ancestors([loop.verdict.node] if loop.verdict else [])
        while steps := [
            it.following.node
            for it in loop.variables
            if it.following and it.following.node in body.graph.nodes.keys() - found
            if it.tested.node in tested or (it.current and it.current.node in found)
        ]:
            found |= body.graph.ancestors(steps)
    return found


def _indices(graph: Graph) -> set[str]:
    """The nodes that work out places and sizes in other tensors, where no other value will do."""
    counting = {
        n
        for n, it in graph.nodes.items()
        if {*graph.output_dtypes(it)} <= _INDEX_DTYPES or it.role is Role.MERGE
    }
    users = (
        it for it in graph.nodes.values() if {*graph.output_dtypes(it)} - _INDEX_DTYPES - {"bool"}
    )
    pending = [tensor.node for node in users for tensor in node.inputs]
    found: set[str] = set()
    for name in pending:
        if name in counting and name not in found:
            found.add(name)
            pending += graph.nodes[name].sources
    return found


class Hollower:
    """What read a dropped node reads an earlier tensor of the same type, or else a constant."""

    def __init__(self, base: Candidate, body: Body) -> None:
        self._base, self._body, self._edges = base, body, Edges(body)
        self.graph, ends = body.graph, _ends(base, body)
        self._confined = self._edges.confined()
        nodes = list(body.schedule.root.all_nodes())
        pivots = {name for it in nodes for name in it.control_inputs} & self._confined
        free = self.graph.ancestors(ends) - _steering(body) - pivots - _indices(body.graph)
        free -= set(() if body.function else ends)
        self.units = [it.name for it in nodes if it.name in free and _is_op(it)]

    def build(self, chosen: Collection[str]) -> Candidate:
        dropped = set(self.units).difference(chosen)
        if format := self._base.model.file.converted:
            return self._converted(format, self._plan(dropped))
        return self._tensorflow(self._plan(dropped))

    def _plan(self, dropped: set[str]) -> _Rewired:
        nodes, function, plan = self.graph.nodes, self._body.function, _Rewired({}, {}, {})
        ends, earlier = _ends(self._base, self._body), self._earlier(dropped)
        if function:
            pending = [name for name in function.control_returns if name not in dropped]
        else:  # with the inputs, and all that serves other ends, such as restoring
            needed = self.graph.ancestors(ends)
            pending = ends + [n for n in nodes if n not in needed or nodes[n].role is Role.INPUT]

        def read(tensor: TensorRef) -> None:
            if tensor in earlier:
                plan.moved[tensor] = earlier[tensor]
                pending.append(earlier[tensor].node)
            elif tensor.node in dropped and (constant := self._constant(tensor)):
                plan.constants[tensor] = constant
            else:
                pending.append(tensor.node)

        for tensor in function.returns if function else ():
            read(tensor)
        for name in pending:
            if name not in plan.waits and name in nodes:
                plan.waits[name] = [it for it in nodes[name].control_inputs if it not in dropped]
                pending += plan.waits[name]
                for tensor in nodes[name].inputs:
                    read(tensor)
        return plan

    def _converted(self, format: Format, plan: _Rewired) -> Candidate:
        data, path = self._base.data, self._base.model.file.path
        copy = Candidate(reopened(data, format) if data else LoadedModel.read(path or ""))
        body = next(it for it in copy.model.root.walk() if it.prefix == self._body.prefix)
        format.rewire(body, plan.waits.keys(), plan.moved)
        whole = Cutter(copy, copy.model.root)
        return whole.build(whole.units)

    def _tensorflow(self, plan: _Rewired) -> Candidate:
        file, function = self._base.model.file, self._body.function
        meta_graph = meta_graph_of(file)
        graph_def = meta_graph.graph_def
        functions = {it.signature.name: it for it in graph_def.library.function}
        texts = {  # by which the file names each tensor
            tensor: text
            for node in self.graph.nodes.values()
            for tensor, text in zip(node.inputs, _data_inputs(node), strict=True)
        }
        texts |= {old: texts[new] for old, new in plan.moved.items()}
        texts |= {t: it.name + ":output:0" * bool(function) for t, it in plan.constants.items()}
        protos = functions[function.name].node_def if function else graph_def.node
        for index, proto in reversed(list(enumerate(protos))):
            if proto.name in plan.waits:
                proto.input[:] = [texts[it] for it in self.graph.nodes[proto.name].inputs]
                proto.input.extend(f"^{it}" for it in plan.waits[proto.name])
            else:
                del protos[index]
        protos.extend(plan.constants.values())
        if function:
            _return(functions[function.name], function.returns, texts, plan.waits)
        if file.objects is None:  # which names functions too
            called = deepcopy(called_functions(graph_def.node, functions))
            del graph_def.library.function[:]
            graph_def.library.function.extend(called)
        model = LoadedModel(with_meta_graph(file, meta_graph))
        if file.signatures:
            model.choose_signature(self._base.model.naming.key)
        hollowed = Candidate(model)
        hollowed.outputs = self._base.outputs
        return hollowed

    def _fact(self, tensor: TensorRef) -> Fact:
        return fact_of(self._base.types, self._body, tensor)

    def _earlier(self, dropped: set[str]) -> dict[TensorRef, TensorRef]:
        """For their tensors, a like one that each is made from. Weights are the last resort."""
        found: dict[TensorRef, TensorRef] = {}
        behind: dict[str, dict[object, TensorRef]] = {}  # what each node could pass on, by kind
        for node in (self.graph.nodes[name] for name in self.units if name in dropped):
            offers = behind[node.name] = {}
            for source in sorted(node.inputs, key=lambda it: self._fact(it).value is not None):
                own = found.get(source, source)
                for kind, it in ((self._kind(own), own), *behind.get(source.node, {}).items()):
                    offers.setdefault(kind, it)
            for port in range(len(self.graph.output_dtypes(node))):
                tensor = TensorRef(node.name, port)
                is_free = not is_setting(self._fact(tensor))
                if is_free and (kind := self._kind(tensor)) and kind in offers:
                    found[tensor] = offers[kind]
        return found

    def _kind(self, tensor: TensorRef) -> object:
        """None if no other will do, as for a list, whose readers need all that was put in it."""
        node, fact = self.graph.nodes.get(tensor.node), self._fact(tensor)
        if node is None or is_implied(node, tensor.port) or not self._edges.is_plain(tensor):
            return None
        scale = repr(node.quantisation(tensor.port))
        return fact.dtype and (fact.dtype, fact.shape, scale, node.name in self._confined)

    def _constant(self, tensor: TensorRef) -> Proto | None:
        fact = self._fact(tensor)
        if (
            tensor.node in self._confined
            or not dtypes.is_float(fact.dtype)
            or self._base.model.file.converted
        ):
            return None
        if (
            fact.size is None
            or fact.size > _MAX_FILLED_ELEMENTS
            or not self._edges.is_plain(tensor)
        ):
            return None
        scope = f"{self._body.function.name.strip('_')}/" if self._body.function else ""
        name = unused_name(f"{scope}{tensor.node}/ones_{tensor.port}", self.graph.nodes)
        return constant_def(name, np.ones(cast(tuple[int, ...], fact.shape)), fact.dtype or "")


def _is_op(node: Node) -> bool:
    is_in_file = not isinstance(node, ConvertedNode) or node.source is not None
    return is_in_file and node.role not in SOURCES | PLUMBING


def _data_inputs(node: Node) -> list[str]:
    return [text for text in proto_of(node).input if not text.startswith("^")]


def _return(
    function: Proto,
    results: Iterable[TensorRef],
    texts: Mapping[TensorRef, str],
    kept: Container[str],
) -> None:
    for argument, tensor in zip(function.signature.output_arg, results, strict=True):
        function.ret[argument.name] = texts.get(tensor, function.ret[argument.name])
    for key in [key for key, name in function.control_ret.items() if name not in kept]:
        del function.control_ret[key]
    function.signature.control_output[:] = sorted(function.control_ret)
