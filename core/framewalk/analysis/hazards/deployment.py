"""For TensorFlow only: a model as a server sees it, with the outputs that will be asked for."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from framewalk.analysis.hazards.dataflow import Dataflow
from framewalk.analysis.interface import likely_outputs
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, Site, functions_called
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Trait
from framewalk.inference import Types

_T = TypeVar("_T")
_TRAINS = re.compile(r"(?<![a-z])train(?!ed)", re.IGNORECASE)


class Deployment:
    """What the finders share. Nothing is walked until one of them has a suspect."""

    def __init__(self, file: ModelFile, root: Body, types: Types) -> None:
        self.file, self.root, self.types = file, root, types

    def sites(self, ops: Collection[str]) -> list[Site]:
        return sites_with(self.root, ops)

    def needed_among(self, sites: Iterable[Site]) -> list[Site]:
        """Those that an output waits for, which is much quicker to learn than the `flow`."""
        return [site for site in sites if site.top_level.node.name in self.needed]

    @cached_property
    def fed(self) -> set[TensorRef]:
        signatures = self.file.signatures.values()
        return {TensorRef.parse(it) for each in signatures for it in each.inputs.values()}

    @cached_property
    def outputs(self) -> list[TensorRef]:
        """Of every signature, or else the likely ones."""
        stated = [it for each in self.file.signatures.values() for it in each.outputs.values()]
        return list(map(TensorRef.parse, stated or likely_outputs(self.root.graph)))

    @cached_property
    def needed(self) -> set[str]:
        """The top-level nodes that run for the outputs."""
        return self.root.graph.ancestors((it.node for it in self.outputs), self.fed)

    @cached_property
    def run_at_loading(self) -> set[str]:
        """The top-level nodes that the restore op and the init op run."""
        targets = (target for run in self.file.initialisers for target in run.targets)
        return self.root.graph.ancestors(targets)

    @cached_property
    def predictions(self) -> list[TensorRef]:
        """The outputs, without those of training: a loss, or a signature that trains."""
        graph, signatures = self.root.graph, self.file.signatures
        if not signatures:
            shapes = {it: getattr(self.types.get(str(it)), "shape", None) for it in self.outputs}
            return [it for it in self.outputs if shapes[it] or not _trains(graph)]
        found = []
        for key, signature in signatures.items():
            outputs = list(map(TensorRef.parse, signature.outputs.values()))
            calls = filter(None, (graph.nodes.get(it.node) for it in outputs))
            is_named_so = any(map(_TRAINS.search, (key, *self.file.tags)))
            if not is_named_so and not any(
                _trains(it.graph) for it in functions_called(graph, calls)
            ):
                found += outputs
        return found

    @cached_property
    def flow(self) -> Dataflow:
        """With each setting that has no default fed False, or 0."""
        return Dataflow(self.root, self.types, self.predictions, self.fed, setting=False)

    @cached_property
    def _flow_when_set(self) -> Dataflow:
        return Dataflow(self.root, self.types, self.predictions, self.fed, setting=True)

    def unavoidable(self, find: Callable[[Dataflow], Iterable[tuple[Site, _T]]]) -> Iterator[_T]:
        """What is found however the caller sets the flags and rates that have no default."""
        found = dict(find(self.flow))
        also = dict(find(self._flow_when_set)) if found and self.flow.has_settings else found
        return (finding for site, finding in found.items() if site in also)


def sites_with(root: Body, ops: Collection[str]) -> list[Site]:
    """Every node with one of these ops, at each call path."""
    return [
        Site(body, node)
        for body in root.walk()
        for op, nodes in nodes_by_op(body.graph).items()
        if op in ops
        for node in nodes
    ]


@per_graph
def nodes_by_op(graph: Graph) -> dict[str, list[Node]]:
    """TensorFlow's nodes alone, since another format may use a name for another op."""
    found = defaultdict(list)
    for node in graph.nodes.values():
        if node.dialect is TENSORFLOW:
            found[node.op].append(node)
    return dict(found)


@per_graph
def _trains(graph: Graph) -> bool:
    applies = any(Trait.APPLIES_GRADIENT in it[0].traits for it in nodes_by_op(graph).values())
    return applies or any(name.startswith(("gradient_tape/", "gradients/")) for name in graph.nodes)
