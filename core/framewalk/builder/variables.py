"""Resource variables, which start from their initial values."""

from typing import TYPE_CHECKING, Any

from framewalk.builder.arguments import as_output
from framewalk.builder.draft import GraphDraft
from framewalk.builder.tensors import Operand, Tensor
from framewalk.errors import ShapeError, UsageError
from framewalk.graph.traits import Role
from framewalk.graph.types import format_shape
from framewalk.ops import shapes

if TYPE_CHECKING:
    from framewalk.builder.graph_builder import GraphBuilder


class VariableHandle(Operand):
    """Used as a tensor, it is read afresh. Each update returns the value that it leaves."""

    def __init__(self, graph: "GraphBuilder", initial: Any, dtype: str | None, name: str) -> None:
        draft = graph._draft
        path = draft.reserve(name)
        with draft.at(region=draft.top, scope=f"{path}/", waits_for=()):
            start = as_output(draft, initial, dtype, "initial_value")
            _check_stands_alone(draft, start.ref.node, path)
            super().__init__(graph, path, dtype or start.fact.dtype or "", start.fact.shape)
            attrs = {"dtype": self.dtype, "shape": self.shape, "shared_name": path}
            self.handle = Tensor(graph, draft.add("VarHandleOp", path, [], attrs)[0])
            value = Tensor(graph, start)
            first = graph.op("AssignVariableOp", self.handle, value, dtype=self.dtype, name="init")
        draft.initialisers[path] = first.name

    def assign(self, value: Any, name: str = "assign") -> Tensor:
        return self._update("AssignVariableOp", value, name)

    def assign_add(self, value: Any, name: str = "assign_add") -> Tensor:
        return self._update("AssignAddVariableOp", value, name)

    def assign_sub(self, value: Any, name: str = "assign_sub") -> Tensor:
        return self._update("AssignSubVariableOp", value, name)

    def _read(self) -> Tensor:
        name = f"read_{self.node.rpartition('/')[2]}"
        return self._graph.op("ReadVariableOp", self.handle, dtype=self.dtype, name=name)

    def _update(self, op: str, value: Any, name: str) -> Tensor:
        graph, draft = self._graph, self._graph._draft
        with draft.all_or_nothing():
            new = Tensor(graph, as_output(draft, value, self.dtype, f"{name}_value"))
            if not shapes.compatible(self.shape, new.shape):
                sides = f"{format_shape(self.shape)}, but the value has {format_shape(new.shape)}"
                raise ShapeError(f"This variable has shape {sides}.", self.node)
            update = graph.op(op, self.handle, new, dtype=self.dtype, name=name)
            with graph.control_dependencies([update]):
                return self._read()


def _check_stands_alone(draft: GraphDraft, start: str, variable: str) -> None:
    pending, seen = [start], {start}
    while pending:
        node = draft.nodes[pending.pop()]
        if node.role in (Role.INPUT, Role.VARIABLE):
            raise UsageError(
                f"Its initial value depends on {node.name}, which has no value at the start. "
                "Start from a constant, and assign to it.",
                variable,
            )
        pending += set(node.sources) - seen
        seen.update(node.sources)
