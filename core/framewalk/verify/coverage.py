"""What an agreement covers, what it leaves out, and what a default session does otherwise."""

from framewalk.compare.gaps import error_text
from framewalk.errors import FramewalkError
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node
from framewalk.graph.traits import BRANCHING, FORWARDING, Role, Trait
from framewalk.verify.probing import Probes
from framewalk.verify.process import Answer
from framewalk.verify.shadow import Shadow, gap_in_kind
from framewalk.wording import counted, listed

_CLOSED = {
    Role.WHILE: "loops",
    Role.IF: "conditionals",
    Role.CASE: "conditionals",
    Role.CALL: "calls that could not be written out",
    Role.FUNCTION: "calls that could not be written out",
}


def count_compared(shadow: Shadow) -> int:
    """Only what both sides computed: no dead tensor, and no weight that we supplied."""
    graph = shadow.probes.flat.root.graph
    return sum(not _is_weight(graph.nodes[it.node], graph) for it in shadow.compared - shadow.dead)


def agreement(shadow: Shadow) -> str:
    probes, live = shadow.probes, shadow.compared - shadow.dead
    if not (count := count_compared(shadow)):
        return "finishes too, but no tensor could be compared."
    error = shadow.largest_error
    margin = f"with errors of up to {error_text(error)}" if error else "exactly"
    kind = "tensor" if probes.flat.needs.results else "top-level tensor"
    text = f"agrees on {counted(count, kind)}, {margin}."
    missed = [it for it in probes.fetches if it not in live and it not in probes.fed]
    names = [str(probes.flat.origin(tensor)) for tensor in missed]
    return f"{text} That leaves out {listed(names)}." if missed else text


def _is_weight(node: Node, graph: Graph) -> bool:
    seen = set()
    while node.role in FORWARDING and node.inputs and node not in seen:
        seen.add(node)
        node = graph.nodes[node.inputs[0].node]
    return node.role is Role.VARIABLE or node.op == "ReadVariableOp"


def left_out(shadow: Shadow, probes: Probes) -> list[str]:
    parts = []
    if kinds := [it for it in _CLOSED.values() if it in map(_CLOSED.get, shadow.closed)]:
        parts.append(
            f"the inside of {listed(list(dict.fromkeys(kinds)))}, which are judged by their results"
        )
    if shadow.dead or any(call.node.role in BRANCHING for call in probes.flat.needs.results):
        parts.append("branches that were not taken")
    if shadow.unjudged:
        nodes = f"{counted(len(shadow.unjudged), 'node')} ({listed(sorted(shadow.unjudged))})"
        parts.append(f"{nodes} whose results are random or left open")
    if probes.has_state:
        parts.append("the reading of variables and tables, which TensorFlow took from Framewalk")
    if Trait.CHANGES_VARIABLE in shadow.traits:
        parts.append("what the run leaves in its variables")
    return [f"Not compared: {'; '.join(parts)}."] if parts else []


def default_session_differences(answer: Answer, probes: Probes, shadow: Shadow) -> list[str]:
    """TensorFlow with its optimisers against TensorFlow without. Empty if they agree."""
    optimised = answer.optimised
    if optimised is None or (answer.fault and optimised.fault):
        return []
    if answer.fault:
        return ["A default session finishes: it optimises the fault away, or draws other numbers."]
    if optimised.fault:
        return [f"A default session fails: {optimised.fault}"]
    graph, random = probes.flat.root.graph, _random(shadow)
    notes = []
    for index, tensor in enumerate(probes.outputs):
        if tensor.node in random:
            continue
        default, plain = optimised.value(index), probes.value(tensor, answer)
        gap = gap_in_kind(default, plain)
        if text := gap.text or shadow.gap(graph.nodes[tensor.node], default, plain).text:
            name = probes.flat.origin(tensor)
            notes.append(f"{name} in a default session against the graph as written: {text}.")
    return notes


def _random(shadow: Shadow) -> set[str]:
    """A run that failed has not met every random op, so nothing of it can be judged."""
    machine = shadow.machine
    try:
        machine.results()
    except FramewalkError:
        return set(shadow.probes.flat.root.graph.nodes)
    return shadow.after_unjudged()
