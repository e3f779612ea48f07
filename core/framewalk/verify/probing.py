"""The graph that TensorFlow is given: what a run needs, with its inputs and variables inside."""

from collections.abc import Iterator
from contextlib import suppress

from framewalk import dtypes
from framewalk.engine.needs import Needs, runs_once
from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.errors import GraphError
from framewalk.extract.draft import PartDraft, edge_name, node_def
from framewalk.extract.inlining import Inlined
from framewalk.extract.state import add_initialisers
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.traits import Role, Trait
from framewalk.ops.values import DEAD, Value
from framewalk.verify.process import Answer, TensorFlowJob
from framewalk.verify.safety import refuse_unsafe


class Probes:
    """Asks for every tensor that the run uses once, and reads them from the answer.

    TensorFlow fetches nothing from a function, so it is given the calls written out. All of this
    package names tensors as that graph does.
    """

    def __init__(self, request: Request, state: State) -> None:
        needs = Needs(request.root, request.fetches, request.targets, request.fed, _is_not_compiled)
        if not needs.is_inner:
            refuse_unsafe(request.root, needs.nodes[request.root])
        self.flat = flat = Inlined(needs)
        self._root, graph = flat.root, flat.root.graph
        self.fetches = [flat.tensor(*end) for end in needs.fetches]
        pairs = zip(needs.fed, request.feeds, strict=True)
        self.fed = {
            flat.tensor(*end): value
            for end, value in pairs
            if end[0].body is request.root or needs.uses(end[0])
        }
        # A call computes its arguments even if its function ignores them.
        self._arguments = [
            flat.edge(it.body, t) for it in needs.results for t in needs.inputs_of(it)
        ]
        self._draft, targets = PartDraft(flat.root), list(map(flat.node, needs.targets))
        ends = [it.node for it in (*self.fetches, *self._arguments) if it not in self.fed]
        self._needed = graph.ancestors([*ends, *targets], self.fed)
        refuse_unsafe(flat.root, self._needed)
        inputs = self._copy_nodes()
        setup = add_initialisers(self._draft, state)
        nodes = [graph.nodes[name] for name in self._needed]
        self.has_state = bool(setup) or any(node.role is Role.TABLE for node in nodes)

        switches = [name for name in self._needed if Trait.GIVES_DEAD in graph.nodes[name].traits]
        conditional = graph.descendants(switches)
        self._fetches: list[str] = []
        self._places: dict[TensorRef, tuple[int, int | None]] = {}  # of the value, and of its flag
        for tensor, dtype in self._tensors():
            if tensor.node in conditional and tensor not in self.fetches:
                self._places[tensor] = self._ask_if_alive(tensor, dtype)
            else:
                self._places[tensor] = self._ask(str(tensor)), None
        # A fetch that is no array, such as a list, must still run.
        unasked = [it.node for it in self.fetches if it not in self and it not in self.fed]
        self.outputs = [tensor for tensor in self.fetches if tensor in self]
        self.job = TensorFlowJob(
            self._draft.graph_def(),
            [setup] if setup else [],
            self._fetches,
            [*targets, *unasked],
            inputs,
            list(map(str, self.outputs)),
        )

    def __contains__(self, tensor: TensorRef) -> bool:
        return tensor in self._places

    def value(self, tensor: TensorRef, answer: Answer) -> Value:
        """An array, or DEAD."""
        place, flag = self._places[tensor]
        return DEAD if flag is not None and answer.value(flag) else answer.value(place)

    def _copy_nodes(self) -> list[str]:
        """Returns the tensors that stand for the feeds."""
        draft, graph = self._draft, self._root.graph
        sources = {}
        for tensor, value in self.fed.items():
            node = graph.nodes[tensor.node]
            stated = graph.output_dtypes(node)[tensor.port : tensor.port + 1]
            dtype = next(filter(None, stated), None) or dtypes.name_of(value.dtype)
            is_placeholder = node.role is Role.INPUT
            name = node.name if is_placeholder else draft.fresh(f"{node.name}/fed_{tensor.port}")
            shape = node.declared_shape if is_placeholder else None
            # Behind a default, the value is as hidden from shape inference as a feed would be.
            constant = draft.constant(f"{name}/value", value, dtype)
            sources[tensor] = draft.put(
                node_def("PlaceholderWithDefault", name, [constant], dtype=dtype, shape=shape)
            )
        for name, node in graph.nodes.items():
            if name in self._needed and name not in draft.nodes:
                draft.copy(Site(self._root, node), sources, self._needed)
        return [canonical(name) for name in sources.values()]

    def _tensors(self) -> Iterator[tuple[TensorRef, str]]:
        """An unused output is left out: asking for it could make more of a function run."""
        root = self._root
        needed = [node for name, node in root.graph.nodes.items() if name in self._needed]
        used = [tensor for node in needed for tensor in node.inputs]
        for tensor in dict.fromkeys([*used, *self._arguments, *self.fetches]):
            node = root.graph.nodes[tensor.node]
            if tensor in self.fed or not runs_once(Site(root, node)):
                continue
            dtype = root.graph.output_dtypes(node)[tensor.port]
            if dtype in dtypes.NUMPY and (tensor in self.fetches or not _is_ref(node, tensor)):
                yield tensor, dtype

    def _ask(self, name: str) -> int:
        self._fetches.append(name)
        return len(self._fetches) - 1

    def _ask_if_alive(self, tensor: TensorRef, dtype: str) -> tuple[int, int]:
        """Fetching a dead tensor would fail the run, so a Merge takes a filler in its place.

        A ControlTrigger waits for its inputs even if they are dead, so the filler comes second.
        """
        draft, name = self._draft, f"{tensor.node}/probe_{tensor.port}"
        value = draft.add("Identity", name, edge_name(self._root, tensor), T=dtype)
        settled = draft.add("ControlTrigger", f"{name}/settled", after=[value])
        filler = draft.constant(f"{name}/filler", dtypes.zeros((0,), dtype), dtype, [settled])
        merge = draft.add("Merge", f"{name}/either", value, filler, T=dtype, N=2)
        return self._ask(f"{merge}:0"), self._ask(f"{merge}:1")


def _is_not_compiled(call: Site) -> bool:
    """Written out, a function would no longer be XLA's to compute."""
    return not call.node.attrs.get("_XlaMustCompile")


def _is_ref(node: Node, tensor: TensorRef) -> bool:
    """A ref is a variable or a handle, which has no one value to compare."""
    with suppress(GraphError):
        args = node.signature.outputs if node.signature else ()
        return [arg.is_ref for arg in args for _ in arg.dtypes(node.attrs)][tensor.port]
    return False
