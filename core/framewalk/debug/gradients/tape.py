"""A recording as a tape: what each step read, and how a gradient goes back through it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from framewalk import dtypes
from framewalk.debug.logs import ResourceLog
from framewalk.debug.steps import Output, Step
from framewalk.engine.code import Instruction
from framewalk.graph.nodes import Span
from framewalk.graph.traits import PASSING_ON, Role, Trait
from framewalk.ops.gradients.backward import Backward
from framewalk.ops.registry import Derivatives, declaration_of
from framewalk.ops.state.tensor_list import Lineage
from framewalk.ops.values import Access, Value

# What has a gradient: an output, as its step and port, or what a variable or an array holds.
Holder: TypeAlias = tuple[int, int] | ResourceLog


def holder_of(output: Output) -> Holder:
    return output.resource or (output.step.index, output.port)


@dataclass(frozen=True, slots=True)
class Conduct:
    """How one node treats a gradient, worked out once for all of its steps."""

    hands_on: bool  # each output is a value that exists already
    is_bundle: bool  # and each has a source of its own, as those of a call do
    rule: Derivatives | None
    spans: list[Span]
    is_smooth_in: tuple[bool, ...]  # for each input, unless the rule says that it has no gradient
    flat_ports: frozenset[int]  # those of integers and truths


def conduct_of(instruction: Instruction) -> Conduct:
    body, node = instruction.site
    declared = declaration_of(node)
    rule = declared.gradient if declared else None
    is_bundle = body.calls_functions(node) or bool(rule and Trait.COPIES in node.traits)
    if instruction.is_feed:
        return Conduct(False, False, (), [], (), frozenset())
    if is_bundle or node.role in PASSING_ON:
        return Conduct(True, is_bundle, (), [], (), frozenset([1] * (node.role is Role.MERGE)))
    if declared and declared.moves and "variant" in node.output_dtypes:
        rule = None
    is_own = declared is not None and not declared.is_remote  # or its integers may be quantised
    flat = {port for port, dtype in enumerate(node.output_dtypes) if is_own and _is_whole(dtype)}
    if rule is None and flat and len(flat) == len(node.output_dtypes):
        rule = ()
    spans = node.input_spans()
    is_smooth_in = [rule is None] * len(node.inputs)
    for span, derivative in zip(spans, rule or (), strict=False):
        for place in places_in(span):
            is_smooth_in[place] = derivative is not None
    return Conduct(False, False, rule, spans, tuple(is_smooth_in), frozenset(flat))


def _is_whole(dtype: str | None) -> bool:
    return dtype == "bool" or (dtypes.is_integer(dtype) and not str(dtype).startswith("q"))


def places_in(span: Span) -> range:
    if span is None:
        return range(0)
    return range(span, span + 1) if isinstance(span, int) else range(span.start, span.stop)


def handed_on(step: Step, port: int) -> Output | None:
    """The earlier output that this one is."""
    body, node = step.site
    if node.role is Role.MERGE:
        return next((it for it in step.inputs() if it and it.is_live), None)
    if node.role in PASSING_ON:
        return step.input(0)
    return step.result_of_call(port) if body.calls_functions(node) else step.input(port)


def changed_by(step: Step) -> ResourceLog | None:
    """The variable, TensorArray or stack that a step wrote to. A list is a value like any other."""
    for log in step.recording.touched_by(step.index):
        if log.kind != Lineage.kind and next(log.events_of(step.index), (0, 0))[1] == Access.WRITE:
            return log
    return None


class RecordedBackward(Backward):
    """Gives a rule the values of a recorded step."""

    def __init__(
        self, step: Step, spans: list[Span], wanted: dict[int, Holder], dys: list[Any], held: Any
    ) -> None:
        super().__init__(step.site.node, spans, wanted, dys, held)
        self._step, self._holders = step, wanted

    def input(self, place: int, with_elements: bool = True) -> Value:
        holder, position = self._holders.get(place), self._step.index
        if isinstance(holder, tuple):  # which spares looking for it
            source: Output | None = Output(Step(self._step.recording, holder[0]), holder[1])
        else:
            source = self._step.input(place)
        assert source is not None
        value = source.value_at(position, with_elements)
        if isinstance(value, ResourceLog) and value.is_variable:
            return value.value(position, 0, with_elements)
        return value

    def output(self, port: int, with_elements: bool = True) -> Value:
        return Output(self._step, port).value_at(self._step.position, with_elements)

    @property
    def slots(self) -> list[int]:
        index = self._step.index
        logs = self._step.recording.touched_by(index)
        return [event.slot for log in logs for event in log.events_of(index)]
