"""The graph that TensorFlow is given: what a run needs, with its inputs and variables inside."""

from collections.abc import Iterator
from contextlib import suppress

from framewalk import dtypes
from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.errors import GraphError
from framewalk.extract.draft import PartDraft, edge_name, node_def
from framewalk.extract.state import add_initialisers
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.traits import Role, Trait
from framewalk.ops.values import DEAD, Value
from framewalk.verify.process import Answer, TensorFlowJob
from framewalk.verify.safety import refuse_unsafe


class Probes:
    """Asks for every top-level tensor that the run uses, and reads them from the answer."""

    def __init__(self, request: Request, state: State) -> None:
        self._request, self._root, graph = request, request.root, request.root.graph
        self._draft, targets = PartDraft(request.root), request.targets
        ends = [tensor.node for tensor in request.fetches if tensor not in request.fed]
        self._needed = graph.ancestors([*ends, *targets], request.fed)
        refuse_unsafe(request.root, self._needed)
        inputs = self._copy_nodes()
        setup = add_initialisers(self._draft, state)
        nodes = [graph.nodes[name] for name in self._needed]
        self.has_state = bool(setup) or any(node.role is Role.TABLE for node in nodes)

        switches = [name for name in self._needed if Trait.GIVES_DEAD in graph.nodes[name].traits]
        conditional = graph.descendants(switches)
        self._fetches: list[str] = []
        self._places: dict[TensorRef, tuple[int, int | None]] = {}  # of the value, and of its flag
        for tensor, dtype in self._tensors():
            if tensor.node in conditional and tensor not in request.fetches:
                self._places[tensor] = self._ask_if_alive(tensor, dtype)
            else:
                self._places[tensor] = self._ask(str(tensor)), None
        # A fetch that is no array, such as a list, must still run.
        unasked = [it.node for it in request.fetches if it not in self and it not in request.fed]
        self.outputs = [tensor for tensor in request.fetches if tensor in self]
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
        for tensor, value in zip(self._request.fed, self._request.feeds, strict=True):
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
        root, request = self._root, self._request
        needed = [node for name, node in root.graph.nodes.items() if name in self._needed]
        used = [tensor for node in needed for tensor in node.inputs]
        for tensor in dict.fromkeys([*used, *request.fetches]):
            node = root.graph.nodes[tensor.node]
            if tensor in request.fed or not self._is_top_level(node):
                continue
            dtype = root.graph.output_dtypes(node)[tensor.port]
            if dtype in dtypes.NUMPY and (tensor in request.fetches or not _is_ref(node, tensor)):
                yield tensor, dtype

    def _is_top_level(self, node: Node) -> bool:
        root = self._root
        return not root.has_loops or root.schedule.frame_of[node.name].parent is None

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


def _is_ref(node: Node, tensor: TensorRef) -> bool:
    """A ref is a variable or a handle, which has no one value to compare."""
    with suppress(GraphError):
        args = node.signature.outputs if node.signature else ()
        return [arg.is_ref for arg in args for _ in arg.dtypes(node.attrs)][tensor.port]
    return False
