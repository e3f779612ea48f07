"""The nodes whose values reach some outputs, when every input with a default is left at it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

import numpy as np

from framewalk import dtypes
from framewalk.analysis.reading import dead_part, fact_of, scalar_of, taken_arm
from framewalk.cancellation import check_cancelled
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.origins import SiteOutput, origin_of
from framewalk.graph.traits import BRANCHING, CALLING, PASSING_ON, Role, Trait
from framewalk.inference import Types
from framewalk.inference.evaluate import evaluate_alone
from framewalk.ops.facts import Fact

_MAX_SETTING_DEPTH = 12  # of the ops between a flag or a rate and its use


class Dataflow:
    """Follows data edges back from `outputs`, into calls, and along the branches that are taken.

    A scalar flag or rate that the file gives no value is taken to be `setting`.
    """

    def __init__(
        self,
        root: Body,
        types: Types,
        outputs: Iterable[TensorRef],
        fed: Collection[TensorRef],
        *,
        setting: bool,
    ) -> None:
        self.root, self.types = root, types
        self.has_settings = False  # whether `setting` has been used so far
        self._fed, self._setting = fed, setting
        self._followed = set(root.walk())
        self._settled: dict[SiteOutput, Fact] = {}
        self._dead: dict[Body, tuple[set[str], set[TensorRef]]] = {}
        self._ends = {it: end for it in outputs for end in _vertices(root, [it])}
        self._sources: dict[SiteOutput, list[SiteOutput]] = {}
        pending = list(self._ends.values())
        for vertex in pending:
            if vertex not in self._sources:
                check_cancelled()
                self._sources[vertex] = self._sources_of(vertex)
                pending += self._sources[vertex]

    def __contains__(self, site: Site) -> bool:
        return site in self.sites

    @cached_property
    def sites(self) -> dict[Site, None]:
        return dict.fromkeys(vertex.site for vertex in self._sources)

    def downstream(self, sites: Iterable[Site]) -> set[Site]:
        """These nodes, none of which is a call, and all that are made from them."""
        return {vertex.site for vertex in self._after(sites)}

    def outputs_after(self, sites: Iterable[Site]) -> list[TensorRef]:
        after = self._after(sites)
        return [output for output, end in self._ends.items() if end in after]

    def readers(self, site: Site) -> list[Site]:
        return list(dict.fromkeys(it.site for it in self._readers.get(SiteOutput(site, 0), ())))

    def fact(self, body: Body, tensor: TensorRef) -> Fact:
        return fact_of(self.types, body, tensor)

    def scalar(self, body: Body, tensor: TensorRef) -> float | None:
        """A number's value, given the defaults and the setting."""
        value = scalar_of(self._settle(body, tensor))
        return value if isinstance(value, int | float) else None

    def _settle(self, body: Body, tensor: TensorRef, depth: int = 0) -> Fact:
        fact = self.fact(body, tensor)
        if fact.value is not None or fact.size not in (1, None) or depth > _MAX_SETTING_DEPTH:
            return fact
        if (origin := origin_of(body, tensor)) is None:
            return fact
        if origin not in self._settled:
            self._settled[origin] = self._evaluate(origin, fact, depth + 1)
        return self._settled[origin]

    def _evaluate(self, origin: SiteOutput, fact: Fact, depth: int) -> Fact:
        (body, node), port = origin
        if node.role is Role.INPUT_WITH_DEFAULT and node.inputs:
            return self._settle(body, node.inputs[0], depth)
        if node.role in (Role.INPUT, Role.VARIABLE):
            is_setting = fact.dtype == "bool" or dtypes.is_float(fact.dtype)
            if not fact.dtype or not is_setting or fact.shape not in ((), None):
                return fact
            self.has_settings = True
            return Fact.of(np.array(self._setting, dtypes.NUMPY[fact.dtype]))
        if node.role is Role.MERGE and port == 0 and len(alive := self._alive(origin.site)) == 1:
            return self._settle(body, alive[0], depth)
        if node.role in PASSING_ON or node.role in CALLING:
            return fact
        inputs = [self._settle(body, source, depth) for source in node.inputs]
        if Trait.MEASURES in node.traits or any(it.value is None for it in inputs):
            return fact
        return next(iter(evaluate_alone(node, inputs)[port:]), fact)

    def _alive(self, merge: Site) -> list[TensorRef]:
        body = merge.body
        if body not in self._dead:
            self._dead[body] = set(), set()  # for a predicate that is itself made by a Merge
            self._dead[body] = dead_part(body, lambda it: self.scalar(body, it))
        dead, untaken = self._dead[body]
        return [it for it in merge.node.inputs if it.node not in dead and it not in untaken]

    def _sources_of(self, vertex: SiteOutput) -> list[SiteOutput]:
        body, node = site = vertex.site
        inputs: Iterable[TensorRef] = node.inputs
        if node.role in CALLING:
            return list(self._results_of(site, vertex.port))
        if node.role is Role.PARAMETER:
            return list(self._arguments_of(site))
        if Trait.MEASURES in node.traits:
            return []
        if node.role is Role.MERGE:
            inputs = self._alive(site)
        elif Trait.SELECTS in node.traits and len(node.inputs) == 3:
            choice = self.scalar(body, node.inputs[0])
            inputs = inputs if choice is None else [node.inputs[1 if choice else 2]]
        if body is self.root and self._fed:
            if TensorRef(node.name) in self._fed:
                return []
            inputs = [it for it in inputs if it not in self._fed or it.port == 0]
        return _vertices(body, inputs)

    def _results_of(self, call: Site, port: int) -> Iterator[SiteOutput]:
        body, node = call
        try:
            callees = body.callees(node)
        except FramewalkError:
            callees = ()
        if not callees or not self._followed.issuperset(callees):
            yield from _vertices(body, node.inputs)
            return
        if node.role in BRANCHING and node.inputs:
            yield from _vertices(body, node.inputs[:1])
            if (choice := self._settle(body, node.inputs[0]).value) is not None:
                callees = (taken_arm(call, choice),)
        elif node.role is Role.WHILE:
            yield from _vertices(body, node.inputs[port : port + 1])
        for callee in callees:
            yield from _returned(callee, 0 if callee.role == "cond" else port)

    def _arguments_of(self, parameter: Site) -> Iterator[SiteOutput]:
        body, node = parameter
        if body.caller is not None:
            outer, call = body.caller
            index = node.attrs["index"] + body.first_argument
            yield from _vertices(outer, call.inputs[index : index + 1])
            if call.role is Role.WHILE:
                yield from _returned(outer.callees(call)[1], index)

    @cached_property
    def _readers(self) -> dict[SiteOutput, list[SiteOutput]]:
        readers = defaultdict(list)
        for vertex, sources in self._sources.items():
            for source in sources:
                readers[source].append(vertex)
        return readers

    def _after(self, sites: Iterable[Site]) -> set[SiteOutput]:
        pending = [SiteOutput(site, 0) for site in sites]
        found = set(pending)
        for vertex in pending:
            fresh = [it for it in self._readers.get(vertex, ()) if it not in found]
            found.update(fresh)
            pending += fresh
        return found


def _vertices(body: Body, tensors: Iterable[TensorRef]) -> list[SiteOutput]:
    """Each result of a call has sources of its own. Any other node's outputs count as one."""
    nodes = body.graph.nodes
    return [
        SiteOutput(Site(body, node), port if node.role in CALLING else 0)
        for name, port in tensors
        if (node := nodes.get(name))
    ]


def _returned(callee: Body, port: int) -> list[SiteOutput]:
    assert callee.function is not None
    return _vertices(callee, callee.function.returns[port : port + 1])
