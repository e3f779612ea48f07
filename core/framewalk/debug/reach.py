"""Which nodes a run can come to, so that a breakpoint is never waited for in vain."""

from collections.abc import Iterator
from contextlib import suppress

from framewalk.debug.breakpoints import Breakpoint, BreakpointMatcher
from framewalk.engine.code import Call, Code, FrameCode, Instruction
from framewalk.engine.request import Request
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site
from framewalk.graph.naming import Naming


class Reach:
    """The nodes in one request's plan. Those of a branch count, whether or not it is taken."""

    def __init__(self, request: Request) -> None:
        self._root = request.root
        self._planned = {request.root: dict(_by_name(request.routine.code))}

    def __contains__(self, site: Site) -> bool:
        return site.node.name in self._plan_of(site.body)

    def _plan_of(self, body: Body) -> dict[str, Call | Instruction]:
        if body not in self._planned:
            self._planned[body] = {}
            call = body.caller and self._plan_of(body.caller.body).get(body.caller.node.name)
            if isinstance(call, Call):
                with suppress(FramewalkError):  # the run ends at this call
                    number = call.step.site.body.callees(call.step.site.node).index(body)
                    self._planned[body] = dict(_by_name(call.routine(number).code))
        return self._planned[body]

    def why_never_hit(self, point: Breakpoint, naming: Naming) -> str:
        """Empty if it may be hit."""
        if point.kind == "op":
            paths = BreakpointMatcher([Breakpoint("op", point.target)], self._root).paths
            sites = filter(None, map(self._root.site_at, paths))
            is_reached = bool(self._root.left_out) or any(site in self for site in sites)
            return "" if is_reached else f"The outputs need no {point.target}."
        site = self._root.site_at(point.target) if point.kind != "write" else None
        if site is None or site in self:
            return ""
        return why_left_out(site, naming)


def why_left_out(site: Site, naming: Naming) -> str:
    if not naming.holds(site):
        return f"It is no part of the signature {naming.key}."
    return "The outputs do not need it. Make it an output to run it."


def _by_name(code: Code) -> Iterator[tuple[str, Call | Instruction]]:
    """Last first, so that in a dict a call wins over its own step."""
    for item in reversed(code):
        if isinstance(item, FrameCode):
            yield from _by_name(item.code)
        else:
            yield (item.step if isinstance(item, Call) else item).site.node.name, item
