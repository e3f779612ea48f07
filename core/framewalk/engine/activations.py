"""The frames that are open during a run. Their state is data here, not Python's stack."""

from framewalk.engine.binding import any_dead, dereferenced
from framewalk.engine.code import ARGUMENTS, Call, Code, FrameCode, Routine, Slots
from framewalk.errors import OpError
from framewalk.graph.traits import Role
from framewalk.ops import shapes
from framewalk.ops.control import holds
from framewalk.ops.values import DEAD, Value


class Activation:
    """One visit to a frame: which code it is running, and how far it has come."""

    is_loop = False

    def __init__(self, name: str, code: Code, slots: Slots) -> None:
        self.name = name
        self.code = code
        self.slots = slots
        self.next = 0
        self.iteration = 0

    def carry_on(self) -> bool:
        """Called at the end of the code. Sets up more to run, or hands results on and ends."""
        return False


class LoopActivation(Activation):
    """A TF1 frame. An input that does not arrive in an iteration counts as dead in it."""

    is_loop = True

    def __init__(self, loop: FrameCode, slots: Slots) -> None:
        super().__init__(loop.name, loop.code, slots)
        self.loop = loop
        self.results: list[Value] = [DEAD] * len(loop.exits)
        for _, arrival in loop.back_edges:
            slots[arrival] = DEAD

    def carry_on(self) -> bool:
        loop, slots = self.loop, self.slots
        for index, ((slot, port), gates) in enumerate(loop.exits):
            if slots[slot][port] is not DEAD and not any_dead([slots[gate] for gate in gates]):
                self.results[index] = slots[slot][port]
        goes_on = False
        for departure, arrival in loop.back_edges:
            slots[arrival] = slots[departure]
            goes_on = goes_on or slots[departure] is not DEAD
        if not goes_on:
            slots[loop.result] = tuple(self.results)
            for slot in loop.frees:
                slots[slot] = None
            return False
        if self.iteration == 0:
            for slot in loop.variables:
                slots[slot] = DEAD
        self.iteration += 1
        self.next = 0
        return True


class CallActivation(Activation):
    """A plain call, or the chosen branch of an If or a Case."""

    def __init__(self, call: Call, caller: Slots, callee: int, arguments: list[Value]) -> None:
        super().__init__(call.step.path, [], [])
        self.call = call
        self.caller = caller
        self.begin(call.routine(callee), arguments)

    def begin(self, routine: Routine, arguments: list[Value]) -> None:
        self.routine = routine
        self.code, self.slots, self.next = routine.code, new_slots(routine, arguments), 0

    def carry_on(self) -> bool:
        self.caller[self.call.result] = tuple(returned(self.routine, self.slots))
        return False


class WhileActivation(CallActivation):
    """An iteration is the condition and then, if that holds, the body."""

    CONDITION, BODY = 0, 1
    is_loop = True

    def __init__(self, call: Call, caller: Slots, variables: list[Value]) -> None:
        super().__init__(call, caller, self.CONDITION, variables)
        self.variables = variables
        self.is_in_body = False

    def carry_on(self) -> bool:
        results = returned(self.routine, self.slots)
        if any_dead(results):
            raise OpError("Its condition or body returned a dead value.")
        if self.is_in_body:
            self.variables = results
            self.iteration += 1
            self.begin(self.call.routine(self.CONDITION), results)
        elif holds(results[0], self.call.step.site.node):
            # Nothing changes before the body is planned, as that may pause.
            self.begin(self.call.routine(self.BODY), self.variables)
        else:
            self.caller[self.call.result] = tuple(self.variables)
            return False
        self.is_in_body = not self.is_in_body
        return True


def new_slots(routine: Routine, arguments: list[Value]) -> Slots:
    slots: Slots = [None] * routine.slot_count
    slots[ARGUMENTS] = arguments
    return slots


def returned(routine: Routine, slots: Slots) -> list[Value]:
    return [address and dereferenced(slots[address[0]][address[1]]) for address in routine.returns]


def open_call(call: Call, slots: Slots) -> Activation | None:
    """None if the call is dead."""
    inputs = [slots[slot][port] for slot, port in call.inputs]
    if any_dead([*inputs, *[slots[gate] for gate in call.gates]]):
        slots[call.result] = DEAD
        return None
    inputs = list(map(dereferenced, inputs))
    site = call.step.site
    if site.node.role is Role.WHILE:
        return WhileActivation(call, slots, inputs)
    if site.node.role is Role.IF:
        return CallActivation(call, slots, 0 if holds(inputs[0], site.node) else 1, inputs[1:])
    if site.node.role is Role.CASE:
        shapes.with_rank(inputs[0].shape, 0, "The branch index")
        index, count = inputs[0].item(), len(site.body.callees(site.node))
        return CallActivation(call, slots, index if 0 <= index < count else count - 1, inputs[1:])
    return CallActivation(call, slots, 0, inputs)
