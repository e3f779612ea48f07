"""Prunes a graph to what a run needs, and turns its schedule into code."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from framewalk.dtypes import Array
from framewalk.engine.binding import (
    Execute,
    Outputs,
    any_dead,
    bind,
    depends_only_on_inputs,
    failing,
    remembering,
)
from framewalk.engine.code import ARGUMENTS, Address, Call, Code, FrameCode, Instruction, Routine
from framewalk.engine.delegation import delegated, remote_only
from framewalk.engine.lifetimes import plan_lifetimes, read_between_iterations
from framewalk.engine.needs import Needs, effects_of
from framewalk.errors import FramewalkError, GraphError
from framewalk.graph.calls import Body, Site
from framewalk.graph.frames import Frame, schedule
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import FORWARDING, PASSING_ON, Role, Trait
from framewalk.ops.context import RunContext
from framewalk.ops.strips import gives_new_array
from framewalk.ops.subnormals import keeping_subnormals
from framewalk.ops.values import DEAD, Value
from framewalk.runtimes.runtime import RemoteKernel, Runtime

StandIns = Mapping[str, Mapping[int, Array]]  # by path, then by port

_MAKE_NO_VALUE = PASSING_ON | {Role.CONSTANT}


_End = tuple[Site, int]  # a tensor at any depth


@dataclass(frozen=True)
class _Goal:
    """What is wanted of one body. Fetches go out through each call as further results, and feeds
    come in as further arguments."""

    returns: Sequence[TensorRef | None] = ()
    targets: Sequence[str] = ()
    stand_ins: StandIns = field(default_factory=dict)
    fetches: Sequence[_End] = ()
    arguments: Sequence[int | _End] = ()  # parameters' numbers and feeds, as their values arrive
    needs: Needs | None = None  # if the request names something in a call, and this one is open
    runtime: Runtime | None = None


def plan_request(
    root: Body,
    fetches: Sequence[TensorRef],
    targets: Sequence[str],
    fed: Sequence[TensorRef],
    stand_ins: StandIns,
    runtime: Runtime | None,
) -> Routine:
    paths = [*targets, *(tensor.node for tensor in (*fetches, *fed))]
    is_inner = any(path not in root.graph.nodes for path in paths)
    wanted, given = ([(root.find(it.node), it.port) for it in ends] for ends in (fetches, fed))
    needs = Needs(root, fetches, targets, fed) if is_inner else None
    goal = _Goal((), () if needs else targets, stand_ins, wanted, given, needs, runtime)
    return _plan(root, goal)


def _plan(body: Body, goal: _Goal) -> Routine:
    return keeping_subnormals(lambda: _Planner(body, goal).routine)  # a call is planned in a run


def _hand_on(inputs: list[Value], _context: RunContext) -> Outputs:
    return tuple(inputs)


class _Planner:
    """Makes the routine that reaches one goal in one body."""

    def __init__(self, body: Body, goal: _Goal) -> None:
        self.body = body
        self.graph = body.graph
        self.goal = goal
        self.routine = Routine()
        self.places = {argument: index for index, argument in enumerate(goal.arguments)}
        self.feeds = [it for it in goal.arguments if not isinstance(it, int)]
        self.fed = {tensor: self.places[end] for end, tensor in self._own(self.feeds).items()}
        self.fetched: dict[_End, Address] = {}  # from within calls
        self.feed_slots: dict[str, int] = {}
        self.back_edges: dict[str, int] = {}
        self.constant_slots: set[int] = set()  # of constants, and what is made from them alone
        self.one_ops: dict[int, RemoteKernel] = {}  # by slot

        own = self._own(goal.fetches)
        returns = [*goal.returns, *map(own.get, goal.fetches)]
        needed = self._needed(returns)
        frame = self._scheduled(needed)
        self.slots = {name: self._new_slot() for name in self.graph.nodes if name in needed}
        self.used = {it for name in needed for it in self._inputs(self.graph.nodes[name])}
        self.used.update(tensor for tensor in returns if tensor)
        self.used.difference_update(self.fed)

        self.routine.code = [*self._feeds(), *self._frame(frame)]
        self.routine.returns = [tensor and self._returned(tensor) for tensor in goal.returns]
        self.routine.returns += [
            self._returned(own[end]) if end in own else self.fetched.get(end)
            for end in goal.fetches
        ]
        plan_lifetimes(self.routine.code, {a[0] for a in self.routine.returns if a})
        if self.one_ops:
            from framewalk.engine.stretches import mark_stretches  # TensorFlow's graphs never do

            mark_stretches(self.routine.code, self.one_ops, self.constant_slots)

    def _own(self, ends: Iterable[_End]) -> dict[_End, TensorRef]:
        return {it: TensorRef(it[0].node.name, it[1]) for it in ends if it[0].body is self.body}

    def _inputs(self, node: Node) -> Sequence[TensorRef]:
        return self.goal.needs.inputs_of(Site(self.body, node)) if self.goal.needs else node.inputs

    def _scheduled(self, needed: set[str]) -> Frame:
        """What `Needs` has left out still orders the nodes before and after it."""
        is_sparse = self.goal.needs is not None and not self.body.has_loops
        ordered = self.graph.ancestors(needed, self.fed) if is_sparse else needed
        planned = schedule(self.graph, ordered, self.fed)
        for flaw in planned.flaws:
            if flaw.node in needed or flaw.kind == "cycle":
                raise GraphError(flaw.message, self.body.prefix + flaw.node)
        if is_sparse:
            planned.root.order = [it for it in planned.root.order if it.name in needed]
        return planned.root

    def _needed(self, returns: Iterable[TensorRef | None]) -> set[str]:
        roots = [t.node for t in returns if t is not None and t not in self.fed]
        if self.goal.needs:
            needed = self.goal.needs.nodes[self.body]
        else:
            parameters = self.body.function.parameters if self.body.function else ()
            needed = self.graph.ancestors([*roots, *self.goal.targets, *parameters], self.fed)
        for name in (name for name in (*roots, *self.goal.targets) if name not in needed):
            caller = self.body.caller
            message = f"Its function needs a node {name} that it lacks. Export the graph again."
            raise GraphError(message, caller and caller.path)
        # A control edge from a fed node still runs it, unless it is a placeholder.
        fed_nodes = (self.graph.nodes[tensor.node] for tensor in self.fed)
        return needed - {node.name for node in fed_nodes if node.role is Role.INPUT}

    def _new_slot(self) -> int:
        self.routine.slot_count += 1
        return self.routine.slot_count - 1

    def _address(self, tensor: TensorRef) -> Address:
        if tensor in self.fed:
            return self.feed_slots[tensor.node], tensor.port
        return self.back_edges.get(tensor.node, self.slots[tensor.node]), tensor.port

    def _returned(self, tensor: TensorRef) -> Address:
        if tensor not in self.fed:
            self._check_port(tensor, self.graph.nodes[tensor.node])
        return self._address(tensor)

    def _gates(self, node: Node) -> tuple[int, ...]:
        if not node.control_inputs or node.role is Role.MERGE or Trait.IGNORES_DEAD in node.traits:
            return ()
        if self.body.function and not _may_have_dead_nodes(self.body.graph):
            return ()  # a gate would only keep a value alive, such as an old read of a variable
        waits_for = [name for name in node.control_inputs if name in self.slots]
        return tuple([self.back_edges.get(name, self.slots[name]) for name in waits_for])

    def _instruction(
        self, node: Node, execute: Execute, inputs: Iterable[Address], gates: tuple[int, ...] = ()
    ) -> Instruction:
        site = Site(self.body, node)
        slot, computes = self.slots[node.name], node.role not in _MAKE_NO_VALUE
        return Instruction(site, site.path, slot, execute, tuple(inputs), gates, computes=computes)

    def _feeds(self) -> Code:
        """Fed tensors get slots of their own, since their nodes may run for other outputs."""
        ports: dict[str, dict[int, int]] = {}
        for tensor, index in self.fed.items():
            ports.setdefault(tensor.node, {})[tensor.port] = index
        code: Code = []
        for name, indices in ports.items():
            slot = self.feed_slots[name] = self._new_slot()
            site = Site(self.body, self.graph.nodes[name])
            inputs = tuple((ARGUMENTS, index) for index in indices.values())
            spread = _spread(list(indices))
            code.append(Instruction(site, site.path, slot, spread, inputs, is_feed=True))
        return code

    def _frame(self, frame: Frame) -> Code:
        code: Code = []
        for item in frame.order:
            if isinstance(item, Frame):
                code += self._loop(item)
            elif item.role is not Role.EXIT:
                code += self._node(item)
        return code

    def _loop(self, frame: Frame) -> Code:
        steps = [n for n in frame.order if isinstance(n, Node) and n.role is Role.NEXT_ITERATION]
        self.back_edges.update({node.name: self._new_slot() for node in steps})
        for node in frame.exits:
            self._check_edges(node, blame=self.body.prefix + node.name)
        loop = FrameCode(
            frame.name,
            self._frame(frame),
            [self.slots[node.name] for node in frame.enters if not node.attrs.get("is_constant")],
            [(self.slots[node.name], self.back_edges[node.name]) for node in steps],
            [(self._address(node.inputs[0]), self._gates(node)) for node in frame.exits],
            self._new_slot(),
            tuple(self.slots[node.name] for node in frame.enters),
        )
        plan_lifetimes(loop.code, read_between_iterations(loop))
        exits = [
            self._instruction(node, bind(node), [(loop.result, index)])
            for index, node in enumerate(frame.exits)
        ]
        return [loop, *exits]

    def _node(self, node: Node) -> Code:
        needs = self.goal.needs
        inputs = tuple(map(self._address, self._inputs(node)))
        gates = self._gates(node)
        stand_ins = self.goal.stand_ins.get(self.body.prefix + node.name, {})
        used = self._used_ports(node) if stand_ins else ()
        self._check_edges(node, blame=self.body.prefix + node.name)
        is_entered = needs is not None and Site(self.body, node) in needs.entered
        if stand_ins and not is_entered and all(port in stand_ins for port in used):
            return [self._instruction(node, _standing_in(stand_ins), inputs, gates)]
        code: Code
        if node.role is Role.PARAMETER and self.body.function:
            place = self.places[node.attrs["index"]] if needs else node.attrs["index"]
            code = [self._instruction(node, _hand_on, [(ARGUMENTS, place)])]
        elif self.body.calls_functions(node):
            code = self._call(node, inputs, gates)
        elif execute := self._delegated(node, has_stand_ins=bool(stand_ins)):
            code = [replace(self._instruction(node, execute, inputs, gates), is_delegated=True)]
        else:
            code = [self._instruction(node, _bind_or_fail(node), inputs, gates)]
            if not stand_ins and isinstance(step := code[0], Instruction):
                self._note_origin(step)
        if stand_ins and isinstance(step := code[-1], Instruction):
            step.execute = _standing_in(stand_ins, step.execute)
        return code

    def _delegated(self, node: Node, has_stand_ins: bool) -> Execute | None:
        runtime, site = self.goal.runtime, Site(self.body, node)
        if runtime is None or not runtime.is_own:
            return delegated(site, runtime, self.used) if runtime else None
        if not runtime.takes_over(node):
            return None
        kernel = runtime.kernel(site)
        if not has_stand_ins:
            self.one_ops[self.slots[node.name]] = kernel
        return remote_only(kernel)

    def _note_origin(self, step: Instruction) -> None:
        node = step.site.node
        is_fixed = bool(step.inputs) and all(slot in self.constant_slots for slot, _ in step.inputs)
        if node.role is Role.CONSTANT or (is_fixed and node.role in FORWARDING):
            self.constant_slots.add(step.slot)
        elif is_fixed and depends_only_on_inputs(node):
            self.constant_slots.add(step.slot)
            step.execute = remembering(step.execute)
        else:
            step.is_private = gives_new_array(node)
        step.is_fixed = step.slot in self.constant_slots

    def _used_ports(self, node: Node) -> list[int]:
        count = len(self.graph.output_dtypes(node))
        return [port for port in range(count) if (node.name, port) in self.used]

    def _check_edges(self, node: Node, blame: str) -> None:
        """TensorFlow refuses such a graph whole, so these do not wait until the node is reached."""
        if node.signature is None:
            return
        try:
            node.input_spans()
        except GraphError as error:
            raise GraphError(error.message, blame) from None
        for index, (tensor, wanted) in enumerate(zip(node.inputs, node.input_dtypes, strict=True)):
            source = self.graph.nodes[tensor.node]
            given = self._check_port(tensor, source, blame)
            if given != wanted and None not in (given, wanted):
                message = f"Input {index} must be {wanted}, but {tensor} is {given}. Add a Cast."
                raise GraphError(message, blame)

    def _check_port(self, tensor: TensorRef, source: Node, blame: str | None = None) -> str | None:
        """The tensor's dtype, if it is known."""
        if source.signature is None:
            return None
        outputs = self.graph.output_dtypes(source)
        if tensor.port >= len(outputs):
            message = f"{tensor} does not exist: that {source.op} has {len(outputs)} outputs."
            raise GraphError(message, blame)
        return outputs[tensor.port]

    def _call(self, node: Node, inputs: tuple[Address, ...], gates: tuple[int, ...]) -> Code:
        result = self._new_slot()
        count = len(self.graph.output_dtypes(node))
        step = self._instruction(node, _hand_on, [(result, i) for i in range(count)], (result,))
        site = Site(self.body, node)
        goal = _Goal(stand_ins=self.goal.stand_ins, runtime=self.goal.runtime)
        wanted: Collection[int] | None = None if node.role is Role.WHILE else self._used_ports(node)
        if (needs := self.goal.needs) and site in needs.arguments:
            fetches, feeds = (_within(site, ends) for ends in (self.goal.fetches, self.feeds))
            first = self.body.callees(node)[0].first_argument
            numbers = [place - first for place in sorted(needs.arguments[site])[first:]]
            goal = replace(goal, fetches=fetches, arguments=[*numbers, *feeds], needs=needs)
            inputs += tuple((ARGUMENTS, self.places[end]) for end in feeds)
            self.fetched.update({end: (result, count + i) for i, end in enumerate(fetches)})
            wanted = needs.results[site]

        @cache
        def routine(index: int) -> Routine:
            callee = site.body.callees(node)[index]
            callee.check_call()
            assert callee.function is not None
            results = enumerate(callee.function.returns)
            returns = [it if wanted is None or port in wanted else None for port, it in results]
            targets = () if goal.needs else effects_of(callee)
            return _plan(callee, replace(goal, returns=returns, targets=targets))

        return [Call(step, inputs, gates, routine, result), step]


def _within(call: Site, ends: Iterable[_End]) -> list[_End]:
    return [end for end in dict.fromkeys(ends) if call in list(end[0].outwards())[1:]]


def _bind_or_fail(node: Node) -> Execute:
    try:
        return bind(node)
    except FramewalkError as error:
        return failing(error)


def _spread(ports: list[int]) -> Execute:
    def spread(values: list[Value], _context: RunContext) -> Outputs:
        return _at_ports(dict(zip(ports, values, strict=True)), ())

    return spread


def _standing_in(values: Mapping[int, Array], execute: Execute | None = None) -> Execute:
    def stand_in(inputs: list[Value], context: RunContext) -> Outputs:
        outputs = execute(inputs, context) if execute else DEAD if any_dead(inputs) else ()
        return _at_ports(values, outputs) if isinstance(outputs, tuple) else DEAD

    return stand_in


def _at_ports(values: Mapping[int, Value], others: tuple[Value, ...]) -> tuple[Value, ...]:
    merged = {**dict(enumerate(others)), **values}
    return tuple([merged.get(port) for port in range(max(merged) + 1)])


@per_graph
def _may_have_dead_nodes(graph: Graph) -> bool:
    return any(
        Trait.GIVES_DEAD in node.traits or node.role in (Role.ENTER, Role.MERGE)
        for node in graph.nodes.values()
    )
