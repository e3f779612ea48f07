"""Branches and loops, as the Switch, Merge, Enter, NextIteration and Exit nodes of TF1."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from framewalk.builder.arguments import as_output, check_owner
from framewalk.builder.draft import BranchRegion, DraftOutput, GraphDraft, LoopRegion
from framewalk.builder.literals import as_shape
from framewalk.builder.tensor_arrays import TensorArrayHandle
from framewalk.builder.tensors import Operation, Tensor
from framewalk.errors import ShapeError, UsageError
from framewalk.formats.graph_defs import proto_of
from framewalk.graph.types import Shape, TensorType, format_shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact

if TYPE_CHECKING:
    from framewalk.builder.graph_builder import GraphBuilder


def cond(
    graph: "GraphBuilder",
    predicate: Any,
    if_true: Callable[[], Any],
    if_false: Callable[[], Any],
    name: str,
) -> Any:
    draft = graph._draft
    path = draft.reserve(name)
    with draft.at(scope=f"{path}/"):
        (choice,) = draft.pass_on("Identity", "predicate", _predicate(draft, predicate, path))
    # Both branches wait for the predicate, and through it for the control dependencies.
    with draft.at(scope=f"{path}/", waits_for=()):
        first, thens = _branch(draft, path, choice, 1, if_true, [])
        second, elses = _branch(draft, path, choice, 0, if_false, thens)
        _check_alike(_listed(first), thens, _listed(second), elses, path, "branches")
        merged = [_merge(draft, "Merge", pair) for pair in zip(elses, thens, strict=True)]
    results = _like(graph, _listed(first), merged)
    return results if isinstance(first, list | tuple) else results[0]


def _branch(
    draft: GraphDraft,
    path: str,
    choice: DraftOutput,
    port: int,
    build: Callable[[], Any],
    like: list[DraftOutput],
) -> tuple[Any, list[DraftOutput]]:
    branch = BranchRegion(path, draft.place.region, predicate=choice, port=port)
    with draft.at(region=branch, scope=f"{path}/{'then' if port else 'else'}/"):
        branch.pivot = draft.pass_on("Identity", "pivot", choice)[0].ref.node
        returned = build()
        outputs = _carried(draft, _listed(returned), like, path)
        return returned, [draft.brought_in(output, branch) for output in outputs]


def while_loop(
    graph: "GraphBuilder",
    condition: Callable[..., Any],
    body: Callable[..., Any],
    variables: Sequence[Any] | Mapping[str, Any],
    invariants: Sequence[Any] | None,
    name: str,
) -> list[Any]:
    if not isinstance(variables, list | tuple | Mapping) or not variables:
        raise UsageError("Give the loop's variables as a list, or as a dict by name.")
    draft = graph._draft
    loop = LoopRegion(draft.reserve(name), draft.place.region, waits_for=draft.place.waits_for)
    starts = list(variables.values() if isinstance(variables, Mapping) else variables)
    labels = list(variables) if isinstance(variables, Mapping) else [""] * len(starts)
    with draft.at(scope=f"{loop.name}/"):
        enters = [_enter(draft, loop, *pair) for pair in zip(starts, labels, strict=True)]
    # The loop waits for its Enters, and through them for the control dependencies.
    with draft.at(region=loop, scope=f"{loop.name}/", waits_for=()):
        size_before = len(draft.nodes)
        heads = _heads(draft, enters, labels, invariants, loop.name)
        loop.pivot = heads[0].ref.node
        going_on = _predicate(draft, condition(*_like(graph, starts, heads)), loop.name)
        (going_on,) = draft.add("LoopCond", draft.reserve("LoopCond"), [going_on], {})
        tested = list(islice(reversed(draft.nodes), len(draft.nodes) - size_before))
        forks = [
            draft.pass_on("Switch", _name(label, "Switch"), head, going_on)
            for label, head in zip(labels, heads, strict=True)
        ]
        current = _pass_each(draft, "Identity", labels, [inside for _, inside in forks])
        loop.pivot = current[0].ref.node
        loop.ungated.update(tested)  # the condition runs once more than the body
        returned = body(*_like(graph, starts, current))
        ends = _listed(returned)
        following = _carried(draft, ends, heads, loop.name)
        _check_alike(starts, heads, ends, following, loop.name, "loop's variables and its results")
        steps = _pass_each(draft, "NextIteration", labels, following)
        for head, step in zip(heads, steps, strict=True):
            _close(draft, head, step)
        exits = _pass_each(draft, "Exit", labels, [outside for outside, _ in forks])
    outer = draft.place.region
    draft.regions.update({output.ref.node: outer for output in exits})
    return _like(graph, starts, [replace(output, region=outer) for output in exits])


def _name(label: str, op: str) -> str:
    """TensorFlow's usual names, unless the caller has named the variable."""
    suffix = {"Merge": "", "Identity": "_now", "NextIteration": "_next"}.get(op, f"_{op.lower()}")
    return f"{label}{suffix}" if label else op


def _enter(draft: GraphDraft, loop: LoopRegion, start: Any, label: str) -> DraftOutput:
    value = start.flow if isinstance(start, TensorArrayHandle) else start
    output = as_output(draft, value, None, _name(label, "Start"))
    return draft.enter(output, loop, _name(label, "Enter"), is_constant=False)


def _heads(
    draft: GraphDraft,
    enters: list[DraftOutput],
    labels: list[str],
    invariants: Sequence[Any] | None,
    path: str,
) -> list[DraftOutput]:
    """The Merges, which forget the starting values. Their back edges come later."""
    if invariants is not None and len(invariants) != len(enters):
        raise UsageError(f"Give {len(enters)} shape invariants, one for each variable.", path)
    heads = []
    for index, (enter, label) in enumerate(zip(enters, labels, strict=True)):
        head = _merge(draft, _name(label, "Merge"), (enter, enter))
        shape = enter.fact.shape if invariants is None else as_shape(invariants[index])
        _check_within(shape, enter.fact.shape, "starts with", head)
        heads.append(replace(head, fact=Fact(shape, enter.fact.dtype)))
    return heads


def _close(draft: GraphDraft, head: DraftOutput, step: DraftOutput) -> None:
    _check_within(head.fact.shape, step.fact.shape, "ends an iteration with", head)
    merge = draft.nodes[head.ref.node]
    proto_of(merge).input[1] = step.ref.node
    merge.inputs = (merge.inputs[0], step.ref)


def _check_within(invariant: Shape, shape: Shape, when: str, head: DraftOutput) -> None:
    widest = shapes.join(invariant, shape)
    if widest != invariant:
        raise ShapeError(
            f"This loop variable must keep shape {format_shape(invariant)}, but {when} "
            f"{format_shape(shape)}. To allow that, give it {widest} in shape_invariants.",
            head.ref.node,
        )


def _pass_each(
    draft: GraphDraft, op: str, labels: list[str], values: list[DraftOutput]
) -> list[DraftOutput]:
    pairs = zip(labels, values, strict=True)
    return [draft.pass_on(op, _name(label, op), value)[0] for label, value in pairs]


def _merge(draft: GraphDraft, name: str, inputs: Sequence[DraftOutput]) -> DraftOutput:
    attrs = {"T": inputs[0].fact.dtype, "N": len(inputs)}
    return draft.add_as_is("Merge", draft.reserve(name), inputs, attrs)[0]


def _predicate(draft: GraphDraft, value: Any, path: str) -> DraftOutput:
    output = as_output(draft, value, None, "constant_predicate")
    if output.fact.dtype != "bool" or output.fact.shape not in ((), None):
        found = TensorType(output.fact.dtype, output.fact.shape)
        raise UsageError(f"Its condition must be one bool, but is {found}.", path)
    return output


def _listed(returned: Any) -> list[Any]:
    return list(returned) if isinstance(returned, list | tuple) else [returned]


def _carried(
    draft: GraphDraft, values: list[Any], like: list[DraftOutput], path: str
) -> list[DraftOutput]:
    """The tensor that carries each value out. A Python value takes the dtype of its `like`."""
    outputs = []
    for index, value in enumerate(values):
        if value is None:
            raise UsageError("One of its functions returns None. Return a tensor.", path)
        if isinstance(value, Operation):
            with draft.at(waits_for=(check_owner(draft, value),)):
                outputs.append(draft.constant(True, None, draft.reserve("done")))
        else:
            dtype = like[index].fact.dtype if index < len(like) else None
            carrier = value.flow if isinstance(value, TensorArrayHandle) else value
            outputs.append(as_output(draft, carrier, dtype, "result"))
    return outputs


def _check_alike(
    values: list[Any],
    outputs: list[DraftOutput],
    other_values: list[Any],
    other_outputs: list[DraftOutput],
    path: str,
    what: str,
) -> None:
    def describe(values: list[Any], outputs: list[DraftOutput]) -> list[str | None]:
        return [
            f"TensorArray {v.handle.node}"
            if isinstance(v, TensorArrayHandle)
            else output.fact.dtype
            for v, output in zip(values, outputs, strict=True)
        ]

    first, second = describe(values, outputs), describe(other_values, other_outputs)
    if first != second:
        raise UsageError(f"The {what} must match, but are {first} and {second}.", path)


def _like(graph: "GraphBuilder", values: list[Any], outputs: list[DraftOutput]) -> list[Any]:
    """The outputs as tensors, or as the flows of the arrays among `values`."""
    tensors = [Tensor(graph, output) for output in outputs]
    return [
        replace(value, flow=tensor) if isinstance(value, TensorArrayHandle) else tensor
        for value, tensor in zip(values, tensors, strict=True)
    ]
