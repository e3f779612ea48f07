"""What goes into a graph and what comes out, for files that do not say."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.analysis.encoded_inputs import encoded_default
from framewalk.dtypes import Array
from framewalk.engine.needs import top_level_needs
from framewalk.errors import FramewalkError
from framewalk.formats.feeds import filled
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, functions_called
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.quantisation import QuantisedType
from framewalk.graph.traits import CALLING, INPUTS, LITERALS, Role, Trait
from framewalk.graph.types import TensorType

_MAX_SUGGESTIONS = 64  # ranking costs a walk of the graph for each
_MAX_LIKELY = 16
_MAX_DEFAULT_ELEMENTS = 2**24
_SAVERS = frozenset({Trait.SAVES, Trait.RESTORES})
_WRITERS = frozenset({Trait.WRITES_FILES})


class _Candidate(NamedTuple):
    """A node that nothing uses, which may be one of the model's results."""

    node: Node
    standing: tuple[bool, int]  # the lower, the more like a result
    ancestors: int


def suggested_outputs(graph: Graph) -> list[str]:
    """The tensors that nothing uses, those most like a model's results first."""
    return _tensors(graph, _ranked(graph))


def likely_outputs(graph: Graph) -> list[str]:
    """The suggestions that share the first one's standing: those to fetch by default."""
    ranked = _ranked(graph)
    best = [c for c in ranked if c.standing == ranked[0].standing]
    # An Identity at the end exists only to name a result, so its author meant those to be used.
    if best and best[0].node.role is Role.IDENTITY:
        best = [c for c in best if c.node.role is Role.IDENTITY]
    return _tensors(graph, best)[:_MAX_LIKELY]


def default_outputs(file: ModelFile) -> list[str]:
    """The default signature's tensors, or else the likely outputs."""
    for signature in file.signatures.values():
        return list(dict.fromkeys(map(canonical, signature.outputs.values())))
    return likely_outputs(file.graph)


def suggested_targets(graph: Graph) -> list[str]:
    """The nodes that are run only for their effect, such as a SaveV2 or a training step."""
    schedule = Body(graph).schedule
    names = [
        name
        for name, node in graph.nodes.items()
        if not graph.consumers[name] and schedule.frame_of[name] is schedule.root
        if (node.inputs or node.control_inputs) and not graph.output_dtypes(node)
    ]
    return sorted(names, key=lambda name: name.count("/"))[:_MAX_LIKELY]


def required_inputs(graph: Graph, fetches: Iterable[str], fed: Iterable[str] = ()) -> list[str]:
    """The placeholders that `fetches` need beyond what is `fed`, in the file's order."""
    return _upstream(graph, fetches, fed, Role.INPUT)


def optional_inputs(graph: Graph, fetches: Iterable[str], fed: Iterable[str] = ()) -> list[str]:
    """The placeholders that `fetches` use, but which have a default of their own."""
    return _upstream(graph, fetches, fed, Role.INPUT_WITH_DEFAULT)


def writes_files(graph: Graph, fetches: Iterable[str], fed: Iterable[str] = ()) -> bool:
    """Whether running `fetches` may reach an op that needs a folder to write in."""
    return any(_reaches(graph, node, _WRITERS) for node in _ends(graph, (*fetches,), (*fed,)))


def default_feed(graph: Graph, tensor: str, wanted: TensorType) -> Array | None:
    """A value that the graph is sure to accept, or None where only the user can know one."""
    ref = TensorRef.parse(tensor)
    if wanted.dtype == "string":
        return encoded_default(graph, ref, wanted)
    if wanted.dtype == "bool" and wanted.shape in ((), None) and _is_training_flag(ref.node):
        return np.array(False)
    # A scalar or a short vector is a setting, such as a threshold; more axes mean data.
    if isinstance(wanted, QuantisedType):
        wanted = TensorType("float32", wanted.shape)
    if not dtypes.is_float(wanted.dtype) or wanted.shape is None or len(wanted.shape) < 2:
        return None
    batch, *rest = wanted.shape
    sizes = [dim for dim in (batch if isinstance(batch, int) else 1, *rest) if isinstance(dim, int)]
    if len(sizes) < len(wanted.shape) or math.prod(filter(None, sizes)) > _MAX_DEFAULT_ELEMENTS:
        return None
    with suppress(FramewalkError):  # more axes than NumPy can hold
        return filled("random", wanted, sizes)
    return None


def _tensors(graph: Graph, candidates: Iterable[_Candidate]) -> list[str]:
    return [
        f"{candidate.node.name}:{port}"
        for candidate in candidates
        for port, dtype in enumerate(graph.output_dtypes(candidate.node))
        if dtype not in ("resource", "variant")
    ]


@per_graph
def _ranked(graph: Graph) -> list[_Candidate]:
    root = Body(graph)
    schedule = root.schedule
    suspects = (n for n in graph.nodes.values() if n.traits & _SAVERS or root.calls_functions(n))
    saving = graph.descendants(node.name for node in suspects if _reaches(graph, node, _SAVERS))
    sinks = [
        node
        for name, node in graph.nodes.items()
        if not graph.consumers[name] and schedule.frame_of[name] is schedule.root
    ]
    sinks = [n for n in sinks if {*graph.output_dtypes(n)} - {"resource", "variant"}]
    from_inputs = graph.descendants(n for n, node in graph.nodes.items() if node.role is Role.INPUT)
    summed_up = graph.descendants(
        n for n, node in graph.nodes.items() if Trait.SUMMARY in node.traits
    )
    filters: list[Callable[[Node], bool]] = [
        lambda node: node.name not in saving,
        lambda node: node.role not in INPUTS and node.role not in LITERALS,
        lambda node: Trait.BOOKKEEPING not in node.traits,
        lambda node: node.name not in summed_up or graph.output_dtypes(node) != ("string",),
        lambda node: node.name in from_inputs,
    ]
    for wanted in filters:  # a filter that would leave nothing is passed over
        sinks = [node for node in sinks if wanted(node)] or sinks
    standings = {node: (_is_leftover(graph, node), node.name.count("/")) for node in sinks}
    candidates = [
        _Candidate(node, standings[node], len(graph.ancestors([node.name])))
        for node in sorted(sinks, key=standings.__getitem__)[:_MAX_SUGGESTIONS]
    ]
    return sorted(candidates, key=lambda candidate: (candidate.standing, -candidate.ancestors))


def _is_leftover(graph: Graph, node: Node) -> bool:
    """Whether this is a loop variable or a branch that nothing went on to use."""
    if node.role is Role.IDENTITY and node.inputs and node.inputs[0].node in graph.nodes:
        return graph.nodes[node.inputs[0].node].role is Role.SWITCH and "/" in node.name
    return node.role in (Role.EXIT, Role.SWITCH)


def _reaches(graph: Graph, node: Node, traits: frozenset[Trait]) -> bool:
    """Whether `node` has one of `traits`, or calls a function with a node that has."""
    called = functions_called(graph, [node])
    return bool(node.traits & traits) or any(traits & _traits_in(it.graph) for it in called)


@per_graph
def _traits_in(graph: Graph) -> set[Trait]:
    return {trait for node in graph.nodes.values() for trait in node.traits}


@per_graph
def _ends(graph: Graph, fetches: tuple[str, ...], fed: tuple[str, ...]) -> list[Node]:
    """The placeholders, writers and calls that `fetches` need, in the file's order."""
    needed = top_level_needs(graph, fetches, fed)
    roles = INPUTS | CALLING
    nodes = (node for name, node in graph.nodes.items() if name in needed)
    return [node for node in nodes if node.role in roles or Trait.WRITES_FILES in node.traits]


def _upstream(graph: Graph, fetches: Iterable[str], fed: Iterable[str], role: Role) -> list[str]:
    cut = tuple(str(TensorRef.parse(name)) for name in fed)
    names = [f"{node.name}:0" for node in _ends(graph, (*fetches,), cut) if node.role is role]
    return [name for name in names if name not in cut]


def _is_training_flag(name: str) -> bool:
    return any(word in name.lower() for word in ("train", "learning_phase"))
