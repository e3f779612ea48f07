"""What can be proved of a loop's counters and of how long it runs, in either dialect."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from framewalk.analysis.reading import fact_of, origin, producer, scalar_of
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body
from framewalk.graph.frames import Frame
from framewalk.graph.loops import Loop, frame_loop, while_loop
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role, Trait
from framewalk.inference import Types
from framewalk.inference.evaluate import evaluate_alone
from framewalk.ops.facts import Fact

_MAX_CONDITION_NODES = 64
_OPAQUE = {Role.ENTER, Role.EXIT, Role.MERGE, Role.PARAMETER}


class CarriedValue(NamedTuple):
    """A loop variable that has all its parts, with what is known of its first value."""

    name: str  # the tensor of its Merge, or of its While
    tested: TensorRef  # as the condition sees it
    current: TensorRef  # as the body sees it
    following: TensorRef  # as the body leaves it
    start: Fact


@dataclass(eq=False)
class CountedLoop:
    """A loop with the steps of its counters, from which its condition can be foretold."""

    types: Types
    condition: Body
    verdict: TensorRef
    body: Body
    variables: list[CarriedValue]
    steps: dict[TensorRef, int] = field(init=False)  # of each counter, by its `current`

    def __post_init__(self) -> None:
        steps = {variable.current: self._step(variable) for variable in self.variables}
        self.steps = {tensor: step for tensor, step in steps.items() if step}

    def _step(self, variable: CarriedValue) -> int | None:
        add = producer(self.body, variable.following)
        if type(scalar_of(variable.start)) is not int or add is None or len(add.inputs) != 2:
            return None
        sign = (Trait.ADDS in add.traits) - (Trait.SUBTRACTS in add.traits)
        for counter, amount in (add.inputs, add.inputs[::-1])[: 2 if sign > 0 else 1]:
            step = scalar_of(fact_of(self.types, self.body, amount))
            if origin(self.body, counter) == variable.current and isinstance(step, int):
                return sign * step
        return None

    def goes_on(self, iteration: int) -> bool | None:
        """What the condition must say if this iteration is reached; None if that is not known."""
        known: dict[TensorRef, Fact] = {}
        for variable in self.variables:
            start = variable.start.value
            if iteration == 0:
                known[variable.tested] = variable.start
            elif start is not None and variable.current in self.steps:
                count = start.item() + iteration * self.steps[variable.current]
                if np.iinfo(start.dtype).min <= count <= np.iinfo(start.dtype).max:
                    known[variable.tested] = Fact.of(np.array(count, start.dtype))
        verdict = scalar_of(self._evaluated(self.verdict, known))
        return verdict if isinstance(verdict, bool) else None

    def _evaluated(self, tensor: TensorRef, known: dict[TensorRef, Fact]) -> Fact:
        if tensor in known:
            return known[tensor]
        fact = known[tensor] = fact_of(self.types, self.condition, tensor)
        node = self.condition.graph.nodes.get(tensor.node)
        has_room = len(known) < len(self.variables) + _MAX_CONDITION_NODES
        if node and has_room and fact.value is None and node.role not in _OPAQUE:
            inputs = [self._evaluated(source, known) for source in node.inputs]
            if node.role is Role.LOOP_CONDITION and inputs:
                known[tensor] = inputs[0]
            elif Trait.AND in node.traits and any(scalar_of(side) is False for side in inputs):
                known[tensor] = Fact(value=np.array(False))
            elif tensor.port < len(outputs := evaluate_alone(node, inputs)):
                known[tensor] = outputs[tensor.port]
        return known[tensor]


class Counter(NamedTuple):
    """A loop variable that changes by the same whole number in each iteration."""

    loop: CountedLoop
    start: int
    step: int


class Loops:
    """Finds each body's loops when first asked."""

    def __init__(self, types: Types) -> None:
        self._types = types
        self._loops: dict[Body, dict[Frame | None, CountedLoop]] = {}
        self._counters: dict[Body, dict[TensorRef, Counter]] = {}

    def of(self, body: Body) -> Mapping[Frame | None, CountedLoop]:
        """The loops whose bodies lie in `body`: its frames, and under None its own While."""
        if body not in self._loops:
            self._loops[body] = dict(loops_in(body, self._types))
        return self._loops[body]

    def counter(self, body: Body, tensor: TensorRef) -> Counter | None:
        if body not in self._counters:
            self._counters[body] = {
                v.current: Counter(loop, v.start.as_int() or 0, loop.steps[v.current])
                for loop in self.of(body).values()
                for v in loop.variables
                if v.current in loop.steps
            }
        return self._counters[body].get(origin(body, tensor))


def loops_in(body: Body, types: Types) -> Iterator[tuple[Frame | None, CountedLoop]]:
    if body.caller and body.role == "body":
        with suppress(FramewalkError):
            body.caller.node.input_spans()
            loop = while_loop(body.caller)
            loop.condition.check_call()
            loop.body.check_call()
            yield None, _counted(loop, types)
    for frame in body.schedule.root.walk():
        if frame.parent is not None and len((loop := frame_loop(body, frame)).tests) == 1:
            yield frame, _counted(loop, types)


def _counted(loop: Loop, types: Types) -> CountedLoop:
    assert loop.verdict is not None
    variables = [
        CarriedValue(v.name, v.tested, v.current, v.following, fact_of(types, loop.outer, v.start))
        for v in loop.variables
        if v.start and v.current and v.following
    ]
    return CountedLoop(types, loop.condition, loop.verdict, loop.body, variables)
