"""Sequences, optionals and the bookkeeping of loops. They run here, so that they can be shown."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar, cast

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.formats.onnx.nodes import OnnxNode
from framewalk.graph.nodes import Node
from framewalk.graph.onnx_ops import ONNX
from framewalk.graph.types import Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.context import RuleContext, RunContext
from framewalk.ops.control import same_fact
from framewalk.ops.facts import Fact
from framewalk.ops.joins import join_facts
from framewalk.ops.registry import Category, op
from framewalk.ops.state.tensor_array import check_slot_count
from framewalk.ops.state.tensor_array_ops import stack_items, unstack
from framewalk.ops.state.tensor_list import ListContent, Optional, TensorList
from framewalk.ops.state.tensor_list_rules import list_content
from framewalk.ops.values import Access, Value

_K = TypeVar("_K", bound=Callable[..., Any])


def _own(name: str, rule: Any, category: Category = Category.CONTAINER) -> Callable[[_K], _K]:
    return op(name, category, rule=rule, dialect=ONNX)


def _item_shape(items: Fact, context: RuleContext) -> Shape:
    item = list_content(items).item
    if item is None:
        context.wait()
    return item.shape if item else None


def _list_type(length: Any, shape: Shape) -> Fact:
    return Fact((), content=ListContent(None, length, Fact(shape)))


def _sequence(items: Value) -> TensorList:
    held = held_by(items)
    if not isinstance(held, TensorList):
        raise OpError("It needs a sequence, but is given something else. Export the model again.")
    return held


def _new(dtype: str, items: Sequence[Value], context: RunContext) -> TensorList:
    check_slot_count(len(items))
    return TensorList(dtype, None).with_items(items).logged_as_new(context)


def _place(position: Array, length: int, last: int) -> int:
    if position.size != 1 or not -length <= position.item() <= last:
        raise OpError(
            f"Position {position.tolist()} is outside a sequence of {length} items. Check it."
        )
    return position.item() + length * (position.item() < 0)


@_own("SequenceEmpty", lambda: Fact((), content=ListContent(None, 0)))
def empty(*, node: Node, context: RunContext) -> TensorList:
    return _new(cast(OnnxNode, node).kinds[0].element or "float32", [], context)


def construct_type(*items: Fact) -> Fact:
    return _list_type(len(items), reduce(join_facts, items).shape)


@_own("SequenceConstruct", construct_type)
def construct(*items: Array, context: RunContext) -> TensorList:
    return _new(dtypes.name_of(items[0].dtype), items, context)


def _resized(items: Fact, by: int) -> ListContent:
    length = list_content(items).length
    return replace(list_content(items), length=length + by if isinstance(length, int) else None)


def insert_type(items: Fact, item: Fact, *_: Fact) -> Fact:
    return Fact((), content=_resized(items, 1).holding(Fact(item.shape)))


@_own("SequenceInsert", insert_type)
def insert(
    given: Value, item: Array, position: Array | None = None, *, context: RunContext
) -> TensorList:
    items, dtype = _sequence(given), dtypes.name_of(item.dtype)
    count = len(items)
    if count and dtype != items.dtype:
        raise OpError(f"The sequence holds {items.dtype}, not {dtype}. Add a Cast.")
    at = count if position is None else _place(position, count, count)
    longer = replace(items, dtype=dtype).resized(count + 1).with_item(count, item)
    if at < count:
        listed = list(items)
        longer = longer.with_items([*listed[:at], item, *listed[at:]])
    return longer.logged_change(context, Access.WRITE, range(at, count + 1))


@_own("SequenceErase", lambda items, *_: Fact((), content=_resized(items, -1)))
def erase(given: Value, position: Array | None = None, *, context: RunContext) -> TensorList:
    items = list(_sequence(given))
    del items[_place(np.array(-1) if position is None else position, len(items), len(items) - 1)]
    return _new(_sequence(given).dtype, items, context)


def at_type(items: Fact, _position: Fact, *, context: RuleContext) -> Fact:
    return Fact(_item_shape(items, context))


@_own("SequenceAt", at_type)
def item_at(given: Value, position: Array, *, context: RunContext) -> Array:
    items = _sequence(given)
    at = _place(position, len(items), len(items) - 1)
    items.log_reads(context, [at])
    return items[at]


@_own("SequenceLength ScanLength", lambda items, *_: Fact.of_elements(list_content(items).length))
def length(*sequences: Value) -> int:
    lengths = [len(_sequence(it)) for it in sequences]
    if len(set(lengths)) > 1:
        raise OpError(f"The inputs that it goes through have the lengths {lengths}. Match them.")
    return lengths[0]


def _without(shape: Shape, axis: int, *instead: int | None) -> Shape:
    if shape is None:
        return None
    at = shapes.normalise_axis(axis, len(shape))
    return (*shape[:at], *instead, *shape[at + 1 :])


def _with(shape: Shape, axis: int, size: Any) -> Shape:
    if shape is None:
        return None
    at = shapes.normalise_axis(axis, len(shape) + 1)
    return (*shape[:at], size, *shape[at:])


def split_type(x: Fact, sizes: Fact | None = None, *, axis: int, keepdims: int) -> Fact:
    if sizes is None:
        return _list_type(x.dim(axis), _without(x.shape, axis, *[1] * bool(keepdims)))
    return _list_type(sizes.dim(0) if sizes.rank else None, _without(x.shape, axis, None))


@_own("SplitToSequence", split_type)
def split(
    x: Array, sizes: Array | None = None, *, axis: int, keepdims: int, context: RunContext
) -> TensorList:
    total, lengths = x.shape[axis], np.array(1) if sizes is None else sizes
    is_even = not lengths.ndim
    if lengths < 1 if is_even else lengths.min(initial=0) < 0 or lengths.sum() != total:
        raise OpError(f"The lengths {lengths.tolist()} do not divide {total}. Check them.")
    check_slot_count(total // lengths.item() if is_even else len(lengths))
    ends = np.arange(0, total, lengths.item()) + lengths if is_even else np.cumsum(lengths)
    parts = np.split(x, ends[:-1], axis) if len(ends) else []
    if sizes is None and not keepdims:
        parts = [part.squeeze(axis) for part in parts]
    return _new(dtypes.name_of(x.dtype), parts, context)


def concat_type(items: Fact, *, axis: int, new_axis: int, context: RuleContext) -> Fact:
    shape = _item_shape(items, context)
    length = list_content(items).length
    return Fact(_with(shape, axis, length) if new_axis else _without(shape, axis, None))


@_own("ConcatFromSequence", concat_type)
def concat(given: Value, *, axis: int, new_axis: int, context: RunContext) -> Array:
    items = _sequence(given)
    if not len(items):
        raise OpError("The sequence is empty, so there is nothing to join. Check what fills it.")
    check_tensor_size([sum(item.size for item in items)], items[0].itemsize)
    items.log_reads(context, range(len(items)))
    return np.stack(list(items), axis) if new_axis else np.concatenate(list(items), axis)


def slices_type(x: Fact, *, axis: int) -> Fact:
    return _list_type(x.dim(axis), _without(x.shape, axis))


@_own("ScanSlices", slices_type)
def slices(x: Array, *, axis: int, reverse: int, context: RunContext) -> TensorList:
    check_slot_count(x.shape[axis])
    rows = unstack(np.moveaxis(x, axis, 0))
    return _new(dtypes.name_of(x.dtype), rows[::-1] if reverse else rows, context)


def _when_empty(shape: Shape) -> tuple[int, ...]:
    """As in ONNX Runtime, a size that the file does not state is then 0."""
    return tuple([dim if isinstance(dim, int) else 0 for dim in shape or ()])


def stack_type(items: Fact, *, axis: int, context: RuleContext) -> Fact:
    """Of a loop that runs at least once."""
    return Fact(_with(_item_shape(items, context), axis, list_content(items).length))


@_own("ScanStack", stack_type)
def stack(
    items: TensorList, *, axis: int, reverse: int, shape: Shape, context: RunContext
) -> Array:
    stacked = stack_items(list(items), _when_empty(shape), items.dtype)
    items.log_reads(context, range(len(items)))
    return np.moveaxis(stacked[::-1] if reverse else stacked, 0, axis)


def held_by(value: Value) -> Value:
    """None if it is an empty optional. The runtime takes what is not an optional for a full one."""
    return (value.values and value.values[0]) if isinstance(value, Optional) else value


@_own("Optional", shapes.scalar_shape)
def optional(value: Value = None) -> Optional:
    return Optional(None if value is None else (value,))


@_own("OptionalHasElement", shapes.scalar_shape)
def has_element(value: Value = None) -> bool:
    return held_by(value) is not None


def element_type(held: Fact, *, node: Node) -> Fact:
    if held.dtype != "variant":
        return held
    return Fact(() if node.output_dtypes == ("variant",) else None)


@_own("OptionalGetElement", element_type)
def get_element(value: Value) -> Value:
    if (held := held_by(value)) is None:
        raise OpError("The optional is empty. Test it with OptionalHasElement first.")
    return held


@_own("ZipMap", same_fact, Category.ARRAY)
def zip_map(scores: Array) -> Array:
    """Its maps are shown as the rows of a table, whose columns are the labels in its attribute."""
    return scores


def _only(tensor: Array) -> Any:
    if tensor.size != 1:
        raise OpError(f"It needs one element, but has shape {format_shape(tensor.shape)}.")
    return tensor.item()


@_own("LoopAdd", shapes.same_shape, Category.MATH)
def loop_add(counter: Array, step: Array) -> Array:
    return counter + step


@_own("LoopLess", shapes.scalar_shape, Category.MATH)
def loop_less(counter: Array, limit: Array) -> bool:
    return _only(counter) < _only(limit)


@_own("LoopAnd", shapes.scalar_shape, Category.MATH)
def loop_and(first: Array, second: Array) -> bool:
    return _only(first) and _only(second)
