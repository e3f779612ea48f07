"""Where a tensor comes from, through the nodes and calls that only pass it on."""

from contextlib import suppress
from typing import NamedTuple

from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site
from framewalk.graph.loops import returns_parameter
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role, Trait

_MAX_HOPS = 200  # a broken graph may go round in a circle
_SAME_VALUE = frozenset({Role.IDENTITY, Role.ENTER, Role.SWITCH})


class SiteOutput(NamedTuple):
    """A tensor at one call path."""

    site: Site
    port: int

    def __str__(self) -> str:
        return f"{self.site.path}:{self.port}"


def _output_in(body: Body, tensor: TensorRef) -> SiteOutput | None:
    node = body.graph.nodes.get(tensor.node)
    return SiteOutput(Site(body, node), tensor.port) if node else None


def origin_of(body: Body, tensor: TensorRef) -> SiteOutput | None:
    """The node that makes the value, or the variable that holds it. None if it is missing."""
    found = _output_in(body, tensor)
    for _ in range(_MAX_HOPS):
        if found is None or (earlier := _passed_from(found)) is None:
            break
        found = earlier
    return found


def _passed_from(output: SiteOutput) -> SiteOutput | None:
    """One step back, if the node adds nothing to the value."""
    (body, node), port = output
    if node.role in _SAME_VALUE or Trait.READS_VARIABLE in node.traits:
        return _output_in(body, node.inputs[0]) if node.inputs else None
    if node.role is Role.PARAMETER and body.caller and body.function:
        index = body.function.parameters.index(node.name)
        return _argument(body.caller, index + body.first_argument)
    if node.role in (Role.CALL, Role.FUNCTION):
        with suppress(FramewalkError, IndexError):
            (callee,) = body.callees(node)
            assert callee.function is not None
            return _output_in(callee, callee.function.returns[port])
    return None


def _argument(call: Site, index: int) -> SiteOutput | None:
    with suppress(IndexError):
        step = call.body.callees(call.node)[-1].function
        if call.node.role is not Role.WHILE or (step and returns_parameter(step, index)):
            return _output_in(call.body, call.node.inputs[index])
    return None
