"""For TensorFlow only: the part of a model that reaches a target, once it has pruned and folded."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from framewalk.analysis.interface import likely_outputs
from framewalk.analysis.reading import fact_of, producer, taken_arm
from framewalk.cancellation import check_cancelled
from framewalk.errors import FramewalkError
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, Site
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import BRANCHING, CALLING, LITERALS, Role, Trait
from framewalk.inference import Types
from framewalk.ops.facts import Fact

_PLAIN_CALLS = (Role.CALL, Role.FUNCTION)
_OPAQUE = ("resource", "variant")


class Pruning(NamedTuple):
    """What a target takes out of a graph before it looks at the ops."""

    folds: bool = False  # whatever is made only from constants and weights
    drops: tuple[str, ...] = ()  # these ops, and what only they need


class Handover:
    """The nodes that one signature, or else the likely outputs, put before a target."""

    def __init__(self, file: ModelFile, naming: Naming, types: Types, pruning: Pruning) -> None:
        self.file, self.naming, self.types, self._pruning = file, naming, types, pruning
        self.root = root = naming.root
        self.outputs = list(naming.signature.outputs.values()) or likely_outputs(root.graph)
        self._fed = set(map(TensorRef.parse, naming.signature.inputs.values()))
        self._bodies = set(root.walk())
        self._fixed: set[Site] = set()  # the nodes that give the same in every run
        if pruning.folds:
            self._fold(root)
        self.sites = self._reached()

    @property
    def is_bare(self) -> bool:
        """Whether a converter gets a GraphDef, which it treats otherwise than a SavedModel."""
        return not self.file.signatures

    def inputs(self, site: Site) -> list[Fact]:
        return [fact_of(self.types, site.body, tensor) for tensor in site.node.inputs]

    def source(self, site: Site, place: int = 0) -> Site | None:
        """The node behind an input, past any Identity nodes and plain calls."""
        seen = set()
        found = self._producers(site.body, site.node.inputs[place : place + 1])
        while found and found[0] not in seen:
            seen.add(found[0])
            (body, node), port = found[0]
            if node.role is Role.IDENTITY:
                found = self._producers(body, node.inputs[:1])
            elif node.role in _PLAIN_CALLS or _is_plain_parameter(found[0][0]):
                found = self._handed(Site(body, node), port)
            else:
                return Site(body, node)
        return None

    def callees(self, site: Site) -> Sequence[Body]:
        """Without broken calls, which the ordinary checks report, and without recursion."""
        with suppress(FramewalkError):
            return [it for it in site.body.callees(site.node) if it in self._bodies]
        return ()

    def composite_outputs(self) -> Iterator[tuple[Site, str, list[str]]]:
        """Each ragged or sparse output's node, its key, and the keys of its parts."""
        outputs = self.naming.signature.outputs
        for key, tensor in outputs.items():
            stem, _, part = key.rpartition("/")
            site = self.root.site_at(TensorRef.parse(tensor).node)
            if site and stem and part in ("1", "dense_shape"):
                fact = fact_of(self.types, self.root, TensorRef.parse(tensor))
                if fact.dtype in ("int32", "int64") and fact.rank in (1, None):
                    yield site, stem, [it for it in outputs if it.startswith(f"{stem}/")]

    def _producers(self, body: Body, tensors: Sequence[TensorRef]) -> list[tuple[Site, int]]:
        nodes = body.graph.nodes
        return [
            (Site(body, nodes[it.node]), it.port)
            for it in tensors
            if it.node in nodes and not (body is self.root and it in self._fed)
        ]

    def _handed(self, site: Site, port: int) -> list[tuple[Site, int]]:
        """The argument behind a parameter, or the result behind a call's output."""
        body, node = site
        if node.role is Role.PARAMETER and body.caller:
            place = body.first_argument + node.attrs["index"]
            return self._producers(body.caller.body, body.caller.node.inputs[place : place + 1])
        return [
            found
            for callee in self.live_callees(site)
            if callee.function
            for found in self._producers(callee, callee.function.returns[port : port + 1])
        ]

    def live_callees(self, site: Site) -> Sequence[Body]:
        """Only the arm that is taken, where a constant or the kind of device picks it."""
        callees = self.callees(site)
        if not callees or site.node.role not in BRANCHING or not site.node.inputs:
            return callees
        chooser = producer(site.body, site.node.inputs[0])
        if chooser and chooser.op == "DeviceIndex":
            devices = [*chooser.attrs.get("device_names", ()), "CPU"]
            return [taken_arm(site, np.array(devices.index("CPU")))]
        choice = self.inputs(site)[0].value
        if self._pruning.folds and choice is not None and choice.size == 1:
            return [taken_arm(site, choice)]
        return callees

    @cached_property
    def has_changing_variables(self) -> bool:
        """Other than as it loads. A converter then cannot take them for constants."""
        graph, ends = self.root.graph, (TensorRef.parse(it).node for it in self.outputs)
        needed = graph.ancestors(ends, self._fed)
        return any(
            changes_variable(node)
            for body in self._bodies
            if body.caller is None or body.caller.top_level.node.name in needed
            for node in body.graph.nodes.values()
            if body.caller or node.name in needed
        )

    def _fold(self, body: Body) -> None:
        for node in body.schedule.root.all_nodes():
            check_cancelled()
            site = Site(body, node)
            if self._is_fixed(site):
                self._fixed.add(site)
            for callee in self.callees(site):
                self._fold(callee)

    def _is_fixed(self, site: Site) -> bool:
        body, node = site
        if node.role in LITERALS:
            return node.role is Role.CONSTANT or not self.has_changing_variables
        if _is_plain_parameter(site):
            return any(source in self._fixed for source, _ in self._handed(site, 0))
        if node.role not in (Role.COMPUTE, Role.IDENTITY) or not node.signature:
            return False
        facts = self.types.facts.get(site.path, ())
        if not facts or any(fact.dtype in _OPAQUE for fact in facts):
            return False
        if node.signature.is_stateful and Trait.ONLY_READS not in node.traits:
            return False
        sources = self._producers(body, node.inputs)
        are_fixed = len(sources) == len(node.inputs) and all(it in self._fixed for it, _ in sources)
        return are_fixed or all(fact.value is not None for fact in facts)

    def _reached(self) -> list[Site]:
        """In the file's order."""
        pending = self._producers(self.root, list(map(TensorRef.parse, self.outputs)))
        seen = set()
        while pending:
            check_cancelled()
            if (each := pending.pop()) not in seen and each[0].node.op not in self._pruning.drops:
                seen.add(each)
                pending += self._needs(*each)
        reached = {site for site, _ in seen if not self._is_folded(site)}
        return [site for site in self.root.sites() if site in reached]

    def _is_folded(self, site: Site) -> bool:
        return site in self._fixed and site.node.role is Role.COMPUTE

    def _needs(self, site: Site, port: int) -> list[tuple[Site, int]]:
        body, node = site
        if self._is_folded(site) and not self.is_bare:
            return []
        if self._is_folded(site):  # its variables must still be frozen
            return [it for it in self._producers(body, node.inputs) if it[0] in self._fixed]
        found = self._awaited(body, node.control_inputs)
        if node.role is Role.PARAMETER:
            return found + self._handed(site, port)
        if node.role not in CALLING:
            return found + self._producers(body, node.inputs)
        for callee in self.live_callees(site):
            assert callee.function is not None
            found += self._awaited(callee, callee.function.control_returns)
            if node.role is Role.WHILE:
                found += self._producers(callee, callee.function.returns)
        if node.role is Role.WHILE or not self.callees(site):
            return found + self._producers(body, node.inputs)
        choice = node.inputs[:1] if len(self.live_callees(site)) > 1 else ()
        return found + self._producers(body, choice) + self._handed(site, port)

    def _awaited(self, body: Body, names: Sequence[str]) -> list[tuple[Site, int]]:
        return self._producers(body, [TensorRef(name, 0) for name in names])


def changes_variable(node: Node) -> bool:
    is_update = Trait.CHANGES_VARIABLE in node.traits or Trait.APPLIES_GRADIENT in node.traits
    return is_update or node.op.startswith(("ResourceScatter", "ScatterAdd", "ScatterUpdate"))


def _is_plain_parameter(site: Site) -> bool:
    caller = site.body.caller
    return bool(site.node.role is Role.PARAMETER and caller and caller.node.role in _PLAIN_CALLS)
