"""Where a graph can be cut: what each edge carries, and which branches it lies in."""

from collections.abc import Collection
from functools import cached_property

from framewalk.graph.calls import Body
from framewalk.graph.frames import Frame
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import PASSING_ON, Role

Branches = frozenset[tuple[TensorRef, int]]  # each a predicate, and the side of it that is taken


class Edges:
    """Answers questions about one body's edges, such as which loop they lie in."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.graph = body.graph

    def dtype(self, tensor: TensorRef) -> str | None:
        outputs = self.graph.output_dtypes(self.graph.nodes[tensor.node])
        return outputs[tensor.port] if tensor.port < len(outputs) else None

    def loop_of(self, name: str) -> Frame | None:
        """The outermost TF1 loop that a node's outputs are in."""
        frame = self.body.schedule.frame_of[name] if self.body.has_loops else None
        while frame and frame.depth > 1:
            frame = frame.parent
        return frame if frame and frame.depth else None

    def is_plain(self, tensor: TensorRef) -> bool:
        """Whether its value is all there is to it, so that it can be fed and fetched."""
        return self.dtype(tensor) not in ("resource", "variant") and tensor not in self._tokens

    @cached_property
    def _tokens(self) -> set[TensorRef]:
        """Flows, and the strings that are handles in older graphs."""
        pending = [
            TensorRef(node.name, port)
            for node in self.graph.nodes.values()
            if node.signature and node.signature.name.startswith(("TensorArray", "Stack"))
            for port, arg in enumerate(node.signature.outputs)
            if arg.name in ("flow", "flow_out", "handle", "grad_handle")
        ]
        found = set(pending)
        while pending:
            tensor = pending.pop()
            for node in self.graph.consumers[tensor.node]:
                if node.role in PASSING_ON and tensor in node.inputs:
                    ports = (0, 1) if node.role is Role.SWITCH else (0,)
                    new = {TensorRef(node.name, port) for port in ports} - found
                    found |= new
                    pending += new
        return found

    def branches(self, cut: Collection[TensorRef] = ()) -> dict[str, list[Branches]]:
        """For each node outside the loops, the TF1 branches that each of its inputs lies in."""
        return self._branches(cut)[1]

    def confined(self) -> set[str]:
        """The nodes whose outputs lie in a TF1 loop or branch."""
        inside, nodes = self._branches(())[0], self.graph.nodes
        return {
            n for n in nodes if inside.get(n) or nodes[n].role is Role.SWITCH or self.loop_of(n)
        }

    def _branches(
        self, cut: Collection[TensorRef]
    ) -> tuple[dict[str, Branches], dict[str, list[Branches]]]:
        inside: dict[str, Branches] = {}
        of_inputs: dict[str, list[Branches]] = {}

        def of(tensor: TensorRef) -> Branches:
            if tensor in cut or tensor.node not in inside:
                return frozenset()
            source = self.graph.nodes[tensor.node]
            if source.role is Role.SWITCH and len(source.inputs) == 2:
                return inside[tensor.node] | {(source.inputs[1], tensor.port)}
            return inside[tensor.node]

        for item in self.body.schedule.root.order:
            if isinstance(item, Frame):
                entered = frozenset().union(*(inside.get(it.name, ()) for it in item.enters))
                inside.update({node.name: entered for node in item.exits})
            elif item.role is not Role.EXIT:
                sides = of_inputs[item.name] = list(map(of, item.inputs))
                waits = (inside.get(name, ()) for name in item.control_inputs)
                is_merge = item.role is Role.MERGE and sides
                inside[item.name] = (
                    frozenset.intersection(*sides)
                    if is_merge
                    else frozenset().union(*sides, *waits)
                )
        return inside, of_inputs


def is_merge_of_branches(node: Node, sides: list[Branches]) -> bool:
    """Whether each input of a Merge lies in a branch that some other input does not."""
    if node.role is not Role.MERGE or len(sides) < 2:
        return False
    return frozenset.intersection(*sides) not in sides
