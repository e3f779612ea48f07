"""Faults in how nodes are named, described and joined, for which TensorFlow refuses a graph."""

from collections.abc import Iterator

from framewalk.analysis.problems import tensorflow
from framewalk.analysis.problems.problem import Kind, Problem
from framewalk.errors import GraphError
from framewalk.graph.calls import Body
from framewalk.graph.frames import Frame
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.signatures import Arg
from framewalk.graph.traits import Role, Trait
from framewalk.wording import listed

_Fault = tuple[Kind, str]
_EXPORT = "Export the graph again."


def wiring_faults(body: Body) -> Iterator[Problem]:
    graph, prefix = body.graph, body.prefix
    for node in graph.duplicates:
        first = graph.nodes[node.name]
        message = f"A {first.op} and a later {node.op} both have this name. Rename one of them."
        yield Problem("error", prefix + node.name, message, "duplicate-name")
    for flaw in body.schedule.flaws:
        yield Problem("error", prefix + flaw.node, flaw.message, flaw.kind)
    for node in graph.nodes.values():
        for kind, message in _node_faults(graph, node):
            yield Problem("error", prefix + node.name, message, kind)
    for frame in body.schedule.root.walk():
        if frame.parent is not None:
            yield from _loop_faults(body, frame)
    yield from _return_faults(body)


def _node_faults(graph: Graph, node: Node) -> Iterator[_Fault]:
    if tensorflow.lists_control_first(node):
        yield "malformed-node", "A control input comes before a data input. Put it last."
    if node.signature is None or node.role is Role.PARAMETER:
        return
    try:
        for name in node.stated_attributes:
            node.check_attribute(name)
        node.input_spans()
        node.output_dtypes  # noqa: B018 - raises for malformed attributes
    except GraphError as error:
        yield "malformed-node", f"{error.message} {_EXPORT}"
        return
    yield from _attribute_faults(node)
    for tensor, arg, dtype in zip(node.inputs, node.input_args(), node.input_dtypes, strict=True):
        source = graph.nodes.get(tensor.node)
        if source and source.signature and (fault := _edge_fault(graph, node, tensor, arg, dtype)):
            yield fault


def _attribute_faults(node: Node) -> Iterator[_Fault]:
    assert node.signature is not None
    signature, stated = node.signature, node.stated_attributes
    if missing := [
        n for n in signature.attr_kinds if n not in signature.defaults and n not in stated
    ]:
        yield "malformed-node", f"This {node.op} lacks its attribute {listed(missing)}. {_EXPORT}"
    for name, allowed in signature.allowed.items():
        value = node.attrs.get(name)
        if allowed and isinstance(value, str) and value not in allowed:
            is_dtype = signature.attr_kinds[name] == "type"
            if value.startswith("dtype#"):
                continue  # from a later TensorFlow, which may allow it
            kind: Kind = "dtype-conflict" if is_dtype else "malformed-node"
            yield (
                "invalid-bitcast" if tensorflow.is_bitcast(node) else kind,
                f"{node.op} does not take {name}={value}. "
                f"{'Cast to' if is_dtype else 'Use'} one of {', '.join(map(str, allowed))}.",
            )


def _edge_fault(
    graph: Graph, node: Node, tensor: TensorRef, arg: Arg, wanted: str | None
) -> _Fault | None:
    source = graph.nodes[tensor.node]
    assert source.signature is not None
    try:
        outputs = source.output_dtypes
    except GraphError:
        return None  # reported at the source
    if tensor.port >= len(outputs):
        message = f"Its input {tensor} does not exist: that {source.op} has {len(outputs)} outputs."
        return "missing-input", f"{message} {_EXPORT}"
    given = outputs[tensor.port]
    gives_ref = any(output.is_ref for output in source.signature.outputs)
    if (arg.is_ref and not gives_ref) or (
        wanted == "resource" and given != wanted and source.role is Role.CONSTANT
    ):
        needed = f"{wanted}_ref" if arg.is_ref else "a resource"
        remedy = tensorflow.frozen_ref_remedy(node)
        return "frozen-ref", (
            f"{node.op} needs a variable ({needed}), but {tensor} is a {source.op} of {given}, "
            f"as happens when a graph is frozen. TensorFlow refuses the file. {remedy}"
        )
    if given != wanted and None not in (given, wanted):
        return "dtype-conflict", (
            f"{node.op} needs {wanted} for its input {arg.name}, but {tensor} is {given}. "
            "Add a Cast."
        )
    return None


def _return_faults(body: Body) -> Iterator[Problem]:
    if body.function is None:
        return
    function = body.function
    path = body.caller.path if body.caller else function.name
    for name in (*[tensor.node for tensor in function.returns], *function.control_returns):
        if name not in body.graph.nodes:
            message = f"Function {function.name} returns {name or 'a value'}, which it lacks."
            yield Problem("error", path, f"{message} {_EXPORT}", "missing-input")


def _loop_faults(body: Body, frame: Frame) -> Iterator[Problem]:
    graph = body.graph

    def users(node: Node) -> list[Node]:
        return [n for n in graph.consumers[node.name] if any(t.node == node.name for t in n.inputs)]

    gated = _gated(frame)
    for node in frame.order:
        if not isinstance(node, Node) or node.role is not Role.NEXT_ITERATION:
            continue
        path = body.prefix + node.name
        if (found := users(node)) and all(user.role is not Role.MERGE for user in found):
            message = f"It leads to {found[0].name}, and not to a Merge. Join it to its Merge."
            yield Problem("error", path, message, "malformed-loop")
        elif node.name not in gated:
            message = (
                f"No Switch comes before it, so loop {frame.name} can never stop. "
                "Take its input from the Switch of the loop's condition."
            )
            yield Problem("warning", path, message, "malformed-loop")
    for enter in frame.enters:
        others = [user.name for user in users(enter) if user.role is not Role.MERGE]
        if others and not enter.attrs.get("is_constant"):
            message = (
                f"It has a value only in the first iteration, yet {listed(others)} would use it "
                "in each. Set its is_constant attribute."
            )
            yield Problem("warning", body.prefix + enter.name, message, "malformed-loop")


def _gated(frame: Frame) -> set[str]:
    """The nodes that a Switch of this frame can stop within one iteration."""
    gated: set[str] = set()
    for item in frame.order:
        if isinstance(item, Frame):
            if any(enter.name in gated for enter in item.enters):
                gated.update(node.name for node in item.exits)
        elif item.role is Role.SWITCH or (
            Trait.IGNORES_DEAD not in item.traits and not gated.isdisjoint(item.sources)
        ):
            gated.add(item.name)
    return gated
