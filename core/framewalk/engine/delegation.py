"""Decides whether Framewalk or another runtime computes a node, and joins the two."""

from collections.abc import Collection
from contextlib import suppress

from numpy import ndarray

from framewalk.engine.binding import (
    Execute,
    Outputs,
    any_dead,
    bind,
    dereferenced,
    failing,
    needs_no_guard,
)
from framewalk.engine.guard import Guard
from framewalk.errors import FramewalkError, GraphError, LimitError, UnsupportedError
from framewalk.formats.graph_defs import TensorFlowNode
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.signatures import signature_of
from framewalk.graph.traits import Role, Trait
from framewalk.ops.context import RunContext
from framewalk.ops.registry import declaration_of
from framewalk.ops.values import DEAD, Value
from framewalk.runtimes.runtime import (
    WAY_ROUND,
    KernelLacking,
    LibraryLacking,
    OpRefused,
    RemoteKernel,
    Runtime,
)
from framewalk.runtimes.safety import why_not_alone


def remote_only(kernel: RemoteKernel) -> Execute:
    return lambda inputs, context: DEAD if any_dead(inputs) else kernel(inputs, context)


def delegated(site: Site, runtime: Runtime, used: Collection[TensorRef]) -> Execute | None:
    """None if the node is Framewalk's alone. Otherwise each side stands in for the other."""
    node = site.node
    if node.role is not Role.COMPUTE:
        return None
    try:
        own, is_remote_first = bind(node), runtime.takes_over(node)
        if Trait.CHEAP in node.traits and not is_remote_first:  # so a recording may still drop it
            return None
    except UnsupportedError as error:
        own, is_remote_first = failing(error), False
    except FramewalkError:
        return None
    remote = _Remote(site, runtime, used).execute
    is_refused = False

    def remote_first(inputs: list[Value], context: RunContext) -> Outputs:
        nonlocal is_refused
        if not is_refused:
            try:
                return remote(inputs, context)
            except OpRefused:
                is_refused = True
        return own(inputs, context)

    def own_first(inputs: list[Value], context: RunContext) -> Outputs:
        try:
            return own(inputs, context)
        except UnsupportedError as error:
            lack = error.message.removesuffix(WAY_ROUND).strip()
        try:
            return remote(inputs, context)
        except OpRefused as refusal:
            raise OpRefused(f"{lack} {refusal.message} {WAY_ROUND}") from None

    return remote_first if is_remote_first else own_first


class _Remote:
    """One node in a runtime, which hears nothing of it until it is reached alive."""

    def __init__(self, site: Site, runtime: Runtime, used: Collection[TensorRef]) -> None:
        self._site, self._runtime = site, runtime
        self._kernel: RemoteKernel | None = None
        node, declared = site.node, declaration_of(site.node)
        has_guard = declared is not None and not needs_no_guard(node, declared)
        self._guard = Guard(node, declared) if declared and has_guard else None
        # Only the runtime knows how many outputs an op of a library has.
        ports = () if signature_of(node.op) else (it.port for it in used if it.node == node.name)
        self._last_port = max(ports, default=-1)

    def execute(self, inputs: list[Value], context: RunContext) -> Outputs:
        if any_dead(inputs):
            return DEAD
        self._kernel = self._kernel or self._runtime.kernel(self._site)
        arrays = list(map(dereferenced, inputs))
        if any(type(value) is not ndarray for value in arrays):
            raise OpRefused("It is given a resource, so it is not handed to another runtime.")
        self._refuse_huge_result(arrays)
        outputs = self._kernel(arrays, context)
        if self._last_port >= len(outputs):
            raise GraphError(f"Its output {self._last_port} does not exist: it has {len(outputs)}.")
        return outputs

    def _refuse_huge_result(self, arrays: list[Value]) -> None:
        try:
            if self._guard is not None:
                self._guard.check(arrays)
        except LimitError:
            raise
        except Exception:  # any other objection is for the runtime to make, in its own words
            return


def with_offer(error: FramewalkError, node: Node) -> FramewalkError:
    """The fault of a step, which names TensorFlow if that may compute what Framewalk cannot."""
    if type(error) is not UnsupportedError or not isinstance(node, TensorFlowNode):
        return error
    if node.role is Role.COMPUTE and signature_of(node.op) is None:
        offer = "Or let TensorFlow compute it with the library that defines it"
        flags = "--kernels missing --op-library FILE"
        return LibraryLacking(f"{error.message} {offer} (in a shell: {flags}).", error.node)
    with suppress(GraphError):
        if not why_not_alone(node, node.proto):
            offer = "TensorFlow may be able to compute it (in a shell: --kernels missing)."
            return KernelLacking(f"{error.message} {offer}", error.node)
    return error
