"""For TensorFlow only: takes nodes out of a function or a graph, and leaves its ends as they are.

This serves a failure that needs its loop or its call, and a command that names inputs or outputs.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import cast

import numpy as np

from framewalk import dtypes
from framewalk.edit.workbench import meta_graph_of
from framewalk.errors import FramewalkError
from framewalk.extract.draft import called_functions, constant_def, unused_name
from framewalk.extract.edges import Edges
from framewalk.formats.graph_defs import proto_of
from framewalk.formats.meta_graphs import with_meta_graph
from framewalk.graph.calls import Body
from framewalk.graph.loops import while_loop
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role
from framewalk.loaded_model import LoadedModel
from framewalk.ops.facts import Fact
from framewalk.reduce.candidates import SOURCES, Candidate
from framewalk.reduce.cutting import PLUMBING, is_setting, known_of
from framewalk.schemas import Proto

_MAX_FILLED_ELEMENTS = 2**20
_Edge = tuple[TensorRef, str]  # with its text in the file


def bodies_to_hollow(base: Candidate) -> Iterator[Body]:
    """One for each function that the outputs need, unless it decides when a loop ends."""
    pending, seen = [base.model.root], set()
    for body in pending:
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
    if body.role == "body" and body.caller:
        loop = while_loop(body.caller)
        tested = loop.condition.graph.ancestors([loop.verdict.node] if loop.verdict else [])
        names += [
            v.following.node for v in loop.variables if v.following and v.tested.node in tested
        ]
    return body.graph.ancestors(names)


class Hollower:
    """What read a dropped node reads an earlier tensor of the same type, or else a constant."""

    def __init__(self, base: Candidate, body: Body) -> None:
        self._base, self._body, self._edges = base, body, Edges(body)
        self.graph, ends = body.graph, _ends(base, body)
        self._confined = self._edges.confined()
        nodes = list(body.schedule.root.all_nodes())
        pivots = {name for it in nodes for name in it.control_inputs} & self._confined
        free = self.graph.ancestors(ends) - _steering(body) - pivots
        free -= set(() if body.function else ends)
        self.units = [
            it.name for it in nodes if it.name in free if it.role not in SOURCES | PLUMBING
        ]

    def build(self, chosen: Collection[str]) -> Candidate:
        file, function = self._base.model.file, self._body.function
        meta_graph = meta_graph_of(file)
        graph_def = meta_graph.graph_def
        dropped = set(self.units).difference(chosen)
        if function:
            library = graph_def.library.function
            proto = next(it for it in library if it.signature.name == function.name)
            self._hollow_function(proto, dropped)
        else:
            self._rewire(graph_def.node, dropped, self._fixed_at_top(), {})
        if file.objects is None:  # which names functions too
            by_name = {it.signature.name: deepcopy(it) for it in graph_def.library.function}
            del graph_def.library.function[:]
            graph_def.library.function.extend(called_functions(graph_def.node, by_name))
        model = LoadedModel(with_meta_graph(file, meta_graph))
        if file.signatures:
            model.choose_signature(self._base.model.naming.key)
        hollowed = Candidate(model)
        hollowed.outputs = self._base.outputs
        return hollowed

    def _fixed_at_top(self) -> list[str]:
        """The inputs, the outputs, and all that serves other ends, such as restoring."""
        ends = _ends(self._base, self._body)
        needed, nodes = self.graph.ancestors(ends), self.graph.nodes
        return [*ends, *(n for n, it in nodes.items() if n not in needed or it.role is Role.INPUT)]

    def _hollow_function(self, proto: Proto, dropped: set[str]) -> None:
        assert self._body.function is not None
        keys = [argument.name for argument in proto.signature.output_arg]
        returns = dict(zip(keys, self._body.function.returns, strict=True))
        for key in [key for key, name in proto.control_ret.items() if name in dropped]:
            del proto.control_ret[key]
            proto.signature.control_output.remove(key)
        results = {key: (tensor, proto.ret[key]) for key, tensor in returns.items()}
        proto.ret.update(self._rewire(proto.node_def, dropped, proto.control_ret.values(), results))

    def _rewire(
        self, protos: Proto, dropped: set[str], roots: Iterable[str], results: Mapping[str, _Edge]
    ) -> dict[str, str]:
        """Leaves in `protos` only what the roots and the results need. Returns the new results."""
        nodes, added, pending = self.graph.nodes, dict[str, Proto](), list(roots)

        def text_of(tensor: TensorRef, text: str) -> str:
            if tensor.node in dropped and not is_setting(self._fact(tensor)):
                if earlier := self._earlier(tensor, dropped):
                    tensor, text = earlier
                elif constant := self._constant(tensor):
                    added[constant.name] = constant
                    return constant.name + ":output:0" * bool(self._body.function)
            pending.append(tensor.node)
            return text

        returned, inputs = {key: text_of(*it) for key, it in results.items()}, {}
        for name in pending:
            if name not in inputs and name in nodes:
                waits = [it for it in nodes[name].control_inputs if it not in dropped]
                inputs[name] = [text_of(*it) for it in _edges_into(nodes[name])]
                inputs[name] += [f"^{it}" for it in waits]
                pending += waits
        for index in reversed(range(len(protos))):
            if protos[index].name in inputs:
                protos[index].input[:] = inputs[protos[index].name]
            else:
                del protos[index]
        protos.extend(added.values())
        return returned

    def _fact(self, tensor: TensorRef) -> Fact:
        return known_of(self._base, self._body, tensor)

    def _earlier(self, tensor: TensorRef, dropped: set[str]) -> _Edge | None:
        """The nearest that it is made from, and that stays. Weights are the last resort."""
        wanted, pending, found = self._fact(tensor), [tensor.node], []
        seen = set(pending)
        for name in pending if wanted.dtype and wanted.dtype != "resource" else ():
            for source, text in _edges_into(self.graph.nodes[name]):
                fact = self._fact(source)
                if source.node not in dropped:
                    is_alike = (fact.dtype, fact.shape) == (wanted.dtype, wanted.shape)
                    if is_alike and self._is_kin(source, tensor):
                        found.append((source, text))
                elif source.node not in seen:
                    seen.add(source.node)
                    pending.append(source.node)
        return min(found, key=lambda it: self._fact(it[0]).value is not None, default=None)

    def _is_kin(self, source: TensorRef, tensor: TensorRef) -> bool:
        """A list or a flow must be the same one, and a tensor in a branch must stay in it."""
        if not self._edges.is_plain(tensor):
            return self._fact(source).content == self._fact(tensor).content
        is_confined = source.node in self._confined
        return self._edges.is_plain(source) and is_confined == (tensor.node in self._confined)

    def _constant(self, tensor: TensorRef) -> Proto | None:
        fact = self._fact(tensor)
        if tensor.node in self._confined or not dtypes.is_float(fact.dtype):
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


def _edges_into(node: Node) -> list[_Edge]:
    texts = (text for text in proto_of(node).input if not text.startswith("^"))
    return list(zip(node.inputs, texts, strict=True))
