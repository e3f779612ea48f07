"""Why a conflict may do no harm: its node never runs, or the shapes are only the file's word."""

from collections.abc import Sequence
from functools import cached_property

from framewalk.analysis.problems.loops import Loops
from framewalk.analysis.reading import dead_part, fact_of, scalar_of, taken_arm
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.inference import Types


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
        choice = fact_of(self._types, caller.body, caller.node.inputs[0]).value
        return choice is not None and body is not taken_arm(caller, choice)

    def _dead_in(self, body: Body) -> set[str]:
        unentered = {
            loop.verdict for loop in self._loops.of(body).values() if loop.goes_on(0) is False
        }

        def decide(predicate: TensorRef) -> object:
            choice = scalar_of(fact_of(self._types, body, predicate))
            return False if choice is None and predicate in unentered else choice

        return dead_part(body, decide)[0]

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
