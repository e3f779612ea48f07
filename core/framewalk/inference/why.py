"""Explains a shape by the chain of nodes that produced it."""

from dataclasses import dataclass

from framewalk import dtypes
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import INPUTS, LITERALS, Role, Trait
from framewalk.graph.types import Shape, format_shape
from framewalk.inference.types import Types
from framewalk.ops.facts import Fact
from framewalk.ops.registry import declaration_of
from framewalk.ops.state.handles import handle_of
from framewalk.ops.state.tensor_list import ListContent

_MAX_REASONS = 40


@dataclass(frozen=True)
class Reason:
    """One step of the explanation of a shape."""

    node: str  # its path
    tensor: str
    text: str
    is_loss: bool = False  # this is where a size or the rank became unknown


def why_this_shape(types: Types, name: str) -> list[Reason]:
    """From the tensor back to an input, or to the node where a size was lost.

    Nodes that only pass a shape on are left out.
    """
    reasons: list[Reason] = []
    visited: set[str] = set()
    tensor: str | None = str(TensorRef.parse(name))
    while tensor is not None and tensor in types:
        visited.add(tensor)
        site = types.root.site_at(TensorRef.parse(tensor).node)
        if site is None:
            break
        reason, source = _explain(types, site, tensor, visited)
        if not reasons or source is None or _shape(types, source) != _shape(types, tensor):
            reasons.append(reason)
        tensor = source
    if len(reasons) > _MAX_REASONS:  # the two ends tell the most
        return reasons[: _MAX_REASONS // 2] + reasons[-_MAX_REASONS // 2 :]
    return reasons


def _explain(types: Types, site: Site, tensor: str, visited: set[str]) -> tuple[Reason, str | None]:
    shape = _shape(types, tensor)
    shown = format_shape(shape)
    is_vague = _vagueness(types.fact(tensor)) > 0

    def final(text: str) -> tuple[Reason, None]:
        return Reason(site.path, tensor, text, is_vague), None

    if text := _origin(types, site, tensor, shown):
        return final(text)
    sources = [name for name in _sources(types, site, tensor) if name in types]
    fresh = [name for name in sources if name not in visited]
    listed = ", ".join(format_shape(_shape(types, name)) for name in sources[:4])
    made = f"{site.node.op} makes {shown}" + (f" from {listed}" if sources else "")
    if not is_vague:
        source = max(fresh, key=lambda name: _likeness(shape, types.fact(name)), default=None)
        return Reason(site.path, tensor, made), source
    if vague := [name for name in fresh if _vagueness(types.fact(name))]:
        source = max(vague, key=lambda name: _likeness(shape, types.fact(name)))
        return Reason(site.path, tensor, made), source
    if site.node.role in (Role.MERGE, Role.IF, Role.CASE):
        return final(f"{made}: the branches differ")
    if any(isinstance(dim, str) for name in sources for dim in _shape(types, name) or ()):
        return final(f"{made}: it depends on input sizes or on values. Try giving an input shape")
    return final(f"{made}: it depends on values that only a run knows")


def _origin(types: Types, site: Site, tensor: str, shown: str) -> str | None:
    """What to say of a tensor whose shape does not follow from its inputs."""
    op = site.node.op
    if tensor in types.given:
        return f"You gave the shape {shown}"
    if tensor in types.from_file:
        return f"The file says that this {op} makes {shown}; that is not proved"
    if site.path in types.errors:
        return types.errors[site.path].message
    if change := types.changes.get(_loop_variable(site, tensor)):
        before, after = change
        if after is not None and None not in after:  # otherwise it was lost in the body
            shown = f"from {format_shape(before)} to {format_shape(after)}"
            return f"This loop variable changes {shown} between iterations"
    if site.node.role in INPUTS | LITERALS:
        return f"This {op} declares {shown}"
    if declaration_of(site.node) is None and not site.body.calls_functions(site.node):
        return f"Framewalk has no type rule for {op}"
    return None


def _loop_variable(site: Site, tensor: str) -> str:
    """The name under which the changes of this tensor would be noted."""
    caller = site.body.caller
    if site.node.role is Role.PARAMETER and caller and caller.node.role is Role.WHILE:
        return f"{caller.path}:{site.node.attrs['index']}"
    return tensor


def _sources(types: Types, site: Site, tensor: str) -> list[str]:
    body, node = site
    port = TensorRef.parse(tensor).port
    if node.role is Role.PARAMETER and body.caller:
        index = node.attrs["index"]
        entering = body.caller.body.prefix + str(
            body.caller.node.inputs[index + body.first_argument]
        )
        again = _returned(body.caller, index) if body.caller.node.role is Role.WHILE else []
        return [entering, *again]
    if body.calls_functions(node):
        return _returned(site, port)
    inputs = [body.prefix + str(source) for source in node.inputs]
    cells = handle_of(types.fact(inputs[0])).cells if inputs and inputs[0] in types else ()
    writers = [writer for cell in sorted(cells) for writer in types.writers.get(cell, ())]
    written = [
        w.body.prefix + str(w.node.inputs[1 if Trait.PUSHES in w.node.traits else -2])
        for w in writers
    ]
    return [*written, *inputs[1:]] if written else inputs


def _returned(call: Site, port: int) -> list[str]:
    callees = [callee for callee in call.body.callees(call.node) if callee.role != "cond"]
    return [
        callee.prefix + str(callee.function.returns[port]) for callee in callees if callee.function
    ]


def _shape(types: Types, tensor: str) -> Shape:
    """For a list, the shape of its items."""
    return _subject(types.fact(tensor)).shape


def _subject(fact: Fact) -> Fact:
    if isinstance(fact.content, ListContent):
        return fact.content.item or Fact(fact.content.element_shape)
    return fact


def _vagueness(fact: Fact) -> int:
    """How many sizes are unknown, in the tensor's shape or in the shape that it holds."""
    fact = _subject(fact)
    if fact.shape is None:
        return 1
    held = fact.partial.ravel().tolist() if fact.partial is not None else []
    return fact.shape.count(None) + held.count(None)


def _likeness(shape: Shape, source: Fact) -> tuple[int, bool, bool]:
    """Higher for the input that most likely gave a tensor its shape."""
    source = _subject(source)
    dims = source.as_dims() if dtypes.is_integer(source.dtype) and source.rank == 1 else None
    offered = {*(source.shape or ()), *(dims or ())}
    symbols = sum(dim in offered for dim in shape or () if not isinstance(dim, int))
    return symbols, source.shape == shape or dims == shape, source.value is None
