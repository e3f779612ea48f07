"""What a loop is made of: its variables and its condition, for TF1 frames and While nodes alike."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from framewalk.graph.calls import Body, Site
from framewalk.graph.frames import Frame
from framewalk.graph.graph import Function, Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role


class LoopVariable(NamedTuple):
    """A value that a loop carries round. A loop that is wired by hand may lack some parts."""

    name: str  # the tensor of its Merge, or of its While, by path
    start: TensorRef | None  # in `Loop.outer`
    tested: TensorRef  # in `Loop.condition`, as each iteration begins
    current: TensorRef | None  # as `Loop.body` gets it
    following: TensorRef | None  # as `Loop.body` leaves it
    is_unchanged: bool = False  # a While's body returns it as it came
    # Only where a frame's variable is built in the usual way:
    feeders: tuple[Node, ...] = ()  # its Enter and NextIteration
    readers: tuple[Node, ...] = ()  # its Switch, Exit and the Identity that starts the body


@dataclass(frozen=True, eq=False)
class Loop:
    """A loop at one call path. For a TF1 frame, its three bodies are the one that holds it."""

    outer: Body
    condition: Body
    body: Body
    variables: list[LoopVariable]
    verdict: TensorRef | None  # in `condition`: whether it goes on
    tests: tuple[Node, ...] = ()  # a frame's LoopCond nodes, of which one is usual


def while_loop(site: Site) -> Loop:
    """Raises if one of its functions is missing."""
    condition, body = site.body.callees(site.node)
    test, step = condition.function, body.function
    assert test is not None and step is not None
    starts, ends = dict(enumerate(site.node.inputs)), dict(enumerate(step.returns))
    currents = dict(enumerate(map(TensorRef, step.parameters)))
    variables = [
        LoopVariable(
            f"{site.path}:{port}",
            starts.get(port),
            TensorRef(tested),
            currents.get(port),
            ends.get(port),
            port in currents and port in ends and returns_parameter(step, port),
        )
        for port, tested in enumerate(test.parameters)
    ]
    return Loop(site.body, condition, body, variables, next(iter(test.returns), None))


def returns_parameter(function: Function, index: int) -> bool:
    name = function.returns[index].node
    node = function.graph.nodes.get(name)
    if node is not None and node.role is Role.IDENTITY and node.inputs:
        name = node.inputs[0].node
    return name == function.parameters[index]


def frame_loop(body: Body, frame: Frame) -> Loop:
    members = [unit for unit in frame.order if isinstance(unit, Node)]
    tests = tuple(node for node in members if node.role is Role.LOOP_CONDITION)
    verdicts = [TensorRef(node.name) for node in tests]
    verdicts += [tensor for n in members if n.role is Role.SWITCH for tensor in n.inputs[1:2]]
    enters = set(frame.enters)
    found = (_frame_variable(body, node, enters) for node in members if node.role is Role.MERGE)
    return Loop(body, body, body, [it for it in found if it], next(iter(verdicts), None), tests)


def _frame_variable(body: Body, merge: Node, enters: Collection[Node]) -> LoopVariable | None:
    """None for the Merge of a conditional."""
    graph = body.graph
    sources = [graph.nodes[name] for name in merge.sources if name in graph.nodes]
    entering = [node for node in sources if node in enters]
    steps = [node for node in sources if node.role is Role.NEXT_ITERATION]
    if not steps and all(node.attrs.get("is_constant") for node in entering):
        return None
    head = TensorRef(merge.name)
    switches = [node for node in graph.consumers[merge.name] if _is_fork(graph, node)]
    current = next((TensorRef(it.name, 1) for it in switches if it.inputs[0] == head), None)
    start = following = None
    if len(merge.inputs) == 2 and steps and steps[0].inputs:
        start = next((tensor for tensor in merge.inputs if tensor.node != steps[0].name), None)
        following = steps[0].inputs[0]
    variable = LoopVariable(f"{body.prefix}{head}", start, head, current, following)
    is_usual = len(entering) == 1 and 0 < len(steps) == len(merge.sources) - 1
    if not is_usual or len(graph.consumers[entering[0].name]) != 1:
        return variable
    readers = [node for switch in switches for node in (switch, *_after_fork(graph, switch))]
    return variable._replace(feeders=(*entering, *steps), readers=tuple(readers))


def _is_fork(graph: Graph, node: Node) -> bool:
    """Whether this Switch sends a variable into the body, or out of the loop."""
    if node.role is not Role.SWITCH or len(node.inputs) != 2:
        return False
    predicate = graph.nodes.get(node.inputs[1].node)
    return predicate is not None and predicate.role is Role.LOOP_CONDITION


def _after_fork(graph: Graph, switch: Node) -> list[Node]:
    into_body = (TensorRef(switch.name, 1),)
    return [
        node
        for node in graph.consumers[switch.name]
        if node.role is Role.EXIT
        or (node.role is Role.IDENTITY and node.inputs == into_body and not node.control_inputs)
    ]


def loop_scope(loop: Loop, frame: Frame) -> str:
    """The name scope of a TF1 loop, such as "rnn/while"."""
    named_after = next(iter(loop.tests), frame.enters[0])
    return named_after.name.rpartition("/")[0] or frame.name


def condition_nodes(loop: Loop, plumbing: Collection[str]) -> set[str]:
    """The nodes that work out whether a TF1 loop goes on."""
    nodes, pending = loop.condition.graph.nodes, [node.name for node in loop.tests]
    found = set(pending)
    while pending:
        for name in nodes[pending.pop()].sources:
            if name in nodes and name not in found and name not in plumbing:
                found.add(name)
                pending.append(name)
    return found
