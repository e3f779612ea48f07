"""Refuses at once a run that is sure to come to the limit on call paths."""

from contextlib import suppress

from framewalk.engine.code import Call, Routine
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, too_many_calls
from framewalk.graph.traits import Role, Trait
from framewalk.limits import MAX_REPEATED_CALLS, MAX_RUN_CALLS


def refuse_certain_excess(routine: Routine, root: Body) -> None:
    counts: dict[object, int] = {}  # by function, and by which of its results are used

    def certain_calls(routine: Routine) -> int:
        calls = [item for item in routine.code if isinstance(item, Call)]
        nodes = calls[0].step.site.body.graph.nodes.values() if calls else ()
        total = 0
        for call in () if any(Trait.GIVES_DEAD in node.traits for node in nodes) else calls:
            site = call.step.site
            if site.node.role not in (Role.CALL, Role.FUNCTION):
                continue
            inner = None
            with suppress(FramewalkError):  # the run reports it, if it gets that far
                inner = call.routine(0)
            if inner is not None:
                key = site.body.callees(site.node)[0].function, *map(bool, inner.returns)
                if key not in counts:
                    counts[key] = 0  # for recursion, which has a limit of its own
                    counts[key] = certain_calls(inner)
                total += 1 + counts[key]
            if total > MAX_RUN_CALLS + MAX_REPEATED_CALLS + len(root.graph.library):
                raise too_many_calls(site)
        return total

    certain_calls(routine)
