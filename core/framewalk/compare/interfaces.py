"""Pairs the inputs and outputs of two models that need not name, type or lay them out alike."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.analysis.interface import default_outputs, required_inputs
from framewalk.compare.matching.likeness import long_axes
from framewalk.compare.pairing import Pair
from framewalk.dtypes import Array
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.quantisation import Quantisation, QuantisedType
from framewalk.graph.types import Shape, TensorType, format_shape
from framewalk.loaded_model import LoadedModel
from framewalk.ops.shapes import compatible

_DECORATION = re.compile(r"^serv(e|ing_default)_|:0$")  # that converters add to a key


class End(NamedTuple):
    """An input or an output."""

    tensor: str
    names: tuple[str, ...]  # the most telling first
    type: TensorType

    @property
    def name(self) -> str:
        return self.names[0]


def end_of(model: LoadedModel, tensor: str, is_input: bool, value: Array | None = None) -> End:
    key = model.signature_key(tensor, is_input=is_input)
    names = tuple(filter(None, [key, model.file_name(tensor).removesuffix(":0")]))
    declared = model.declared_type(tensor)
    if value is not None and not isinstance(declared, QuantisedType):
        declared = TensorType.of(value)
    return End(tensor, names, declared)


def outputs_of(model: LoadedModel) -> list[str]:
    ends = model.naming.signature.outputs.values()
    return list(dict.fromkeys(map(canonical, ends))) or default_outputs(model.file)


def inputs_of(model: LoadedModel, outputs: Iterable[str]) -> list[str]:
    """Those that the outputs need, in the signature's order."""
    tops = [model.root.find(TensorRef.parse(it).node).top_level.path + ":0" for it in outputs]
    needed = required_inputs(model.graph, tops)
    listed = map(canonical, model.naming.signature.inputs.values())
    return list(dict.fromkeys([*(it for it in listed if it in needed), *needed]))


def ends_of(model: LoadedModel, is_input: bool) -> list[End]:
    outputs = outputs_of(model)
    return [
        end_of(model, it, is_input) for it in (inputs_of(model, outputs) if is_input else outputs)
    ]


def pair_ends(first: Iterable[End], second: Iterable[End]) -> tuple[list[Pair], list[Pair]]:
    """The pairs that share a name, and those that were chosen by type, shape and order."""
    ours, theirs = list(first), list(second)

    def take(suits: Callable[[End, End], object]) -> list[Pair]:
        pairs = []
        for end in list(ours):
            if other := next((it for it in theirs if suits(end, it)), None):
                pairs.append((end.tensor, other.tensor))
                ours.remove(end)
                theirs.remove(other)
        return pairs

    named = take(lambda a, b: a.name == b.name) + take(lambda a, b: _plain(a) & _plain(b))
    guessed = take(lambda a, b: _kind(a) == _kind(b) and compatible(a.type.shape, b.type.shape))
    guessed += take(lambda a, b: _kind(a) == _kind(b) and _may_fit(a.type.shape, b.type.shape))
    guessed += take(lambda a, b: _may_fit(a.type.shape, b.type.shape))
    return named, guessed + take(lambda *_: len(ours) == len(theirs) == 1)


def _plain(end: End) -> set[str]:
    return {_DECORATION.sub("", name).casefold() for name in end.names}


def _kind(end: End) -> str | None:
    if isinstance(end.type, QuantisedType) or dtypes.is_float(end.type.dtype):
        return "real"
    return "integer" if dtypes.is_integer(end.type.dtype) else end.type.dtype


def _may_fit(first: Shape, second: Shape) -> bool:
    if first is None or second is None:
        return True
    ours, theirs = (
        sorted(size for size in it if isinstance(size, int) and size != 1) for it in (first, second)
    )
    return ours == theirs or any(compatible(it, second) for it in _turned(first).values())


def _turned(shape: tuple[object, ...]) -> Mapping[tuple[int, ...], Shape]:
    """With the channels moved from last to first, or back."""
    if (rank := len(shape)) < 3:
        return {}
    orders = (0, rank - 1, *range(1, rank - 1)), (0, *range(2, rank), 1)
    return {order: tuple([shape[axis] for axis in order]) for order in orders}  # type: ignore[misc]


def adapted(value: Array, first: End, second: End) -> tuple[Array, str]:
    """A's feed as B needs it, and a note on what that took."""
    wanted, steps = second.type, []
    ours: Quantisation | None = getattr(first.type, "quantisation", None)
    if ours and value.dtype.kind in "iu":
        value = ours.real(value)
        steps += ["dequantised"] * (not isinstance(wanted, QuantisedType))
    if not compatible(wanted.shape, value.shape) and wanted.shape is not None:
        turns = (
            order for order, it in _turned(value.shape).items() if compatible(wanted.shape, it)
        )
        sizes = tuple([it if isinstance(it, int) else 1 for it in wanted.shape])
        if order := next(turns, None):
            value = value.transpose(order)
            steps.append(f"transposed to {format_shape(value.shape)}")
        elif long_axes(sizes) == long_axes(value.shape):
            value = value.reshape(sizes)
            steps.append(f"reshaped to {format_shape(sizes)}")
    has_dtype = dtypes.name_of(value.dtype) == wanted.dtype
    if isinstance(wanted, QuantisedType) and not has_dtype:
        value = wanted.quantisation.integers(value.astype(np.float64), wanted.dtype)
        steps.append(f"quantised to {wanted.dtype} ({wanted.describe()})")
    elif wanted.dtype and not has_dtype:
        steps.append(f"converted to {wanted.dtype}")
    if first.name != second.name:
        steps.append(f"fed to B's {second.name}")
    return value, f"The input {first.name} is {', and '.join(steps)}." * bool(steps)
