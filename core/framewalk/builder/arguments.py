"""Fits Python values to an op's signature, and works out the attributes that they imply."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.builder.draft import DraftOutput, GraphDraft
from framewalk.builder.literals import dtype_name, natural_dtype
from framewalk.builder.tensors import Operand, Operation
from framewalk.errors import UsageError
from framewalk.graph.signatures import Arg, Signature


def fit_arguments(
    draft: GraphDraft,
    signature: Signature,
    path: str,
    given: Sequence[Any],
    stated: Mapping[str, Any],
) -> tuple[list[DraftOutput], dict[str, Any]]:
    """The node's inputs and attributes. A Python value becomes a constant under its name."""
    groups = _grouped(signature, given, path)
    attrs = dict(stated)
    for name in dict.fromkeys(arg.type_attr for arg in signature.inputs if arg.type_attr):
        values = [value for arg, group in groups if arg.type_attr == name for value in group]
        if name in attrs:
            attrs[name] = dtype_name(attrs[name])
        elif values:
            attrs[name] = _shared_dtype(values, signature, name)
    inputs: list[DraftOutput] = []
    for arg, group in groups:
        wanted = [arg.dtype or attrs.get(arg.type_attr)] * len(group)
        if len(attrs.get(arg.type_list_attr, ())) == len(group):
            wanted = list(map(dtype_name, attrs.get(arg.type_list_attr, ())))
        with draft.at(scope=f"{path}/"):
            outputs = [as_output(draft, *it, arg.name) for it in zip(group, wanted, strict=True)]
        _note_list(arg, outputs, attrs, path)
        inputs += outputs
    return inputs, attrs


def as_output(draft: GraphDraft, value: Any, dtype: str | None, name: str) -> DraftOutput:
    """`dtype` and `name` serve a value that is not yet a tensor."""
    if isinstance(value, Operand):
        check_owner(draft, value)
        return value._read()._output
    if isinstance(value, Operation):
        raise UsageError("It has no output. Use it as a control dependency.", value.name)
    path = draft.reserve(name)
    first = next(_operands_in(value), None)
    if first is None:
        return draft.constant(value, dtype, path)
    with draft.at(scope=f"{path}/"):
        items = [as_output(draft, item, first.dtype, str(i)) for i, item in enumerate(value)]
    return draft.add("Pack", path, items, {"N": len(items), "T": first.dtype})[0]


def check_owner(draft: GraphDraft, value: Operand | Operation) -> str:
    """The name of the value's node."""
    node = value.name if isinstance(value, Operation) else value.node
    if value._graph._draft is not draft or node not in draft.nodes:
        raise UsageError("It is not part of this graph. Make it with this builder.", node)
    return node


def _grouped(signature: Signature, given: Sequence[Any], path: str) -> list[tuple[Arg, list[Any]]]:
    if len(given) != len(signature.inputs):
        listed = ", ".join(f"[{a.name}…]" if a.is_list else a.name for a in signature.inputs)
        raise UsageError(
            f"{signature.name} takes {len(signature.inputs)} inputs ({listed}), "
            f"but was given {len(given)}. Give attributes by keyword.",
            path,
        )
    pairs = list(zip(signature.inputs, given, strict=True))
    for arg, value in pairs:
        if arg.is_list and not isinstance(value, list | tuple):
            raise UsageError(f"{signature.name} takes a list for {arg.name}.", path)
    return [(arg, list(value) if arg.is_list else [value]) for arg, value in pairs]


def _note_list(arg: Arg, outputs: list[DraftOutput], attrs: dict[str, Any], path: str) -> None:
    if arg.number_attr:
        count = attrs.setdefault(arg.number_attr, len(outputs))
    elif arg.type_list_attr:
        count = len(attrs.setdefault(arg.type_list_attr, [o.fact.dtype for o in outputs]))
    else:
        return
    if count != len(outputs):
        raise UsageError(f"It needs {count} tensors for {arg.name}, not {len(outputs)}.", path)


def _operands_in(value: Any) -> Iterator[Operand]:
    if isinstance(value, Operand):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _operands_in(item)


def _shared_dtype(values: list[Any], signature: Signature, attr: str) -> str | None:
    """A tensor decides; failing that an array; failing that the widest Python number."""
    if operand := [*_operands_in(values)][:1]:
        return operand[0].dtype
    literals = [value for value in values if not isinstance(value, Operation)]
    arrays = [value for value in literals if isinstance(value, np.ndarray | np.generic)]
    if arrays:
        return natural_dtype(arrays[0])
    found = [natural_dtype(value) for value in literals if not _is_empty(value)]
    allowed = signature.allowed.get(attr, dtypes.NAMES)
    if not found:
        return signature.defaults.get(attr, "float32" if "float32" in allowed else allowed[0])
    widest = next((name for name in ("complex128", "float32", "int64") if name in found), found[0])
    return "int64" if widest == "int32" and widest not in allowed and "int64" in allowed else widest


def _is_empty(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(_is_empty, value))
