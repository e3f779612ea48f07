"""Why a conflict may do no harm: its node never runs, or the shapes are only the file's word."""

from collections.abc import Sequence
from functools import cached_property

from framewalk.analysis.problems.loops import Loops
from framewalk.analysis.problems.reading import fact_of, scalar_of
from framewalk.graph.branches import choice_at
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role, Trait
from framewalk.inference import Types
from framewalk.ops.control import truth


class Doubts:
    """Finds the reason, if there is one, why a conflict at a node may do no harm."""

    def __init__(self, bodies: Sequence[Body], types: Types, loops: Loops) -> None:
        self._bodies = bodies
        self._types = types
        self._loops = loops
        self._dead: dict[Body, set[str]] = {}

    def about(self, site: Site) -> str:
        """A sentence, or "" if there is no doubt."""
        if self._never_runs(site):
            return "It is in a branch or loop that never runs, so no run will fail here."
        if self._rests_on_file(site):
            return "This rests on shapes that the file states, which may be out of date."
        return ""

    def _never_runs(self, site: Site) -> bool:
        body = site.body
        if body not in self._dead:
            self._dead[body] = set(body.graph.nodes) if self._is_idle(body) else self._dead_in(body)
        return site.node.name in self._dead[body]

    def _is_idle(self, body: Body) -> bool:
        caller = body.caller
        if caller is None:
            return False
        if self._never_runs(caller):
            return True
        if loop := self._loops.of(body).get(None):
            return loop.goes_on(0) is False
        if not body.first_argument or not caller.node.inputs:
            return False
        predicate, _, branches = choice_at(caller)
        choice = fact_of(self._types, caller.body, predicate).value
        if choice is None:
            return False
        if caller.node.role is Role.IF:
            return body is not branches[0 if truth(choice) else 1]
        index = choice.item() if choice.size == 1 else -1
        return body is not branches[index if index in range(len(branches)) else -1]

    def _dead_in(self, body: Body) -> set[str]:
        dead: set[str] = set()
        untaken: set[TensorRef] = set()
        unentered = {
            loop.verdict for loop in self._loops.of(body).values() if loop.goes_on(0) is False
        }
        for node in body.schedule.root.all_nodes():
            inputs = [t.node in dead or t in untaken for t in node.inputs]
            if node.role is Role.MERGE:
                is_dead = all(
                    d or _is_back_edge(body, t) for d, t in zip(inputs, node.inputs, strict=True)
                )
            else:
                is_dead = any(inputs) or not dead.isdisjoint(node.control_inputs)
            if is_dead and Trait.IGNORES_DEAD not in node.traits:
                dead.add(node.name)
            elif node.role is Role.SWITCH and len(node.inputs) == 2:
                predicate = node.inputs[1]
                choice = scalar_of(fact_of(self._types, body, predicate))
                if choice is not None or predicate in unentered:
                    untaken.add(TensorRef(node.name, int(not choice)))
        return dead

    def _rests_on_file(self, site: Site) -> bool:
        return site.node.name in self._after_stated_shapes[site.body] or (
            site.body.caller is not None and self._rests_on_file(site.body.caller)
        )

    @cached_property
    def _after_stated_shapes(self) -> dict[Body, set[str]]:
        stated = {TensorRef.parse(name).node for name in self._types.from_file}
        after: dict[Body, set[str]] = {}
        for body in reversed(self._bodies):  # callees first
            names = [name for name in body.graph.nodes if body.prefix + name in stated]
            after[body] = body.graph.descendants(names)
            if after[body] and body.caller:
                stated.add(body.caller.path)
        return after


def _is_back_edge(body: Body, tensor: TensorRef) -> bool:
    source: Node | None = body.graph.nodes.get(tensor.node)
    return source is not None and source.role is Role.NEXT_ITERATION
