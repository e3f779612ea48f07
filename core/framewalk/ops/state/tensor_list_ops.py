"""Kernels of the TensorList and Optional ops."""

from collections.abc import Sequence

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.state import tensor_list_rules as rules
from framewalk.ops.state.tensor_array import check_slot_count
from framewalk.ops.state.tensor_array_ops import (
    concat_items,
    scalar,
    split_rows,
    stack_items,
    unstack,
    vector,
)
from framewalk.ops.state.tensor_list import Optional, OptionalContent, TensorList
from framewalk.ops.values import Access, Value, Variant, shape_of
from framewalk.ops.variants import items_of, packed


def _checked(items: Value, dtype: str | None = None) -> TensorList:
    if not isinstance(items, TensorList):
        raise OpError(f"It needs a TensorList, but got {items}.")
    if dtype not in (None, items.dtype):
        raise OpError(f"The list holds {items.dtype}, not {dtype}.")
    return items


def _stated(element_shape: Array) -> Shape:
    if element_shape.ndim == 0 and element_shape == -1:
        return None
    return tuple([None if dim < 0 else dim for dim in vector(element_shape, "The element shape")])


def _fitting(items: TensorList, shape: tuple[int, ...]) -> TensorList:
    shapes.merge(shape, items.element_shape, "The item's shape and the list's")
    return items


def _read(items: TensorList, indices: Sequence[int], stated: Shape) -> list[Value]:
    """Unset items read as zeros, shaped by the list, the op or the other items."""
    found = [items[index] for index in indices]
    if all(item is not None for item in found):
        return found
    shape = shapes.merge(items.element_shape, stated, "The element shapes")
    if shapes.known(shape) is None:
        for item in (item for item in (items if len(found) == 1 else found) if item is not None):
            shape = shapes.merge(shape, shape_of(item), "The shapes of the items")
    zeros = _zeros(shape, items.dtype)
    return [zeros if item is None else item for item in found]


def _zeros(shape: Shape, dtype: str) -> Array:
    sizes = shapes.known(shape)
    if sizes is None:
        raise OpError(
            f"An item is unset, and the element shape {format_shape(shape)} is not known well "
            "enough to read it as zeros. Set the item, or declare the shape in full."
        )
    check_tensor_size(sizes, dtypes.to_numpy(dtype).itemsize)
    return dtypes.zeros(sizes, dtype)


def _stacked(
    items: TensorList, indices: Sequence[int], element_shape: Array, context: RunContext
) -> Value:
    shape = shapes.merge(items.element_shape, _stated(element_shape), "The element shapes")
    stacked = stack_items(_read(items, indices, shape), shape, items.dtype)
    shapes.merge(shape, stacked.shape[1:], "The element shape and the items' shape")
    items.log_reads(context, indices)
    return stacked


@op("EmptyTensorList", Category.CONTAINER, rule=rules.empty)
def empty(
    element_shape: Array, max_length: Array, *, element_dtype: str, context: RunContext
) -> TensorList:
    limit = scalar(max_length, "The maximum")
    return TensorList(element_dtype, _stated(element_shape), (), limit).logged_as_new(context)


@op("TensorListReserve", Category.CONTAINER, rule=rules.reserve)
def reserve(
    element_shape: Array, length: Array, *, element_dtype: str, context: RunContext
) -> TensorList:
    items = TensorList(element_dtype, _stated(element_shape))
    return items.resized(scalar(length, "The length")).logged_as_new(context)


@op("TensorListFromTensor", Category.CONTAINER, rule=rules.from_tensor)
def from_tensor(
    tensor: Array, element_shape: Array, *, element_dtype: str, context: RunContext
) -> TensorList:
    items = TensorList(element_dtype, _stated(element_shape)).resized(tensor.shape[0])
    return items.with_items(unstack(tensor)).logged_as_new(context)


@op("TensorListScatterIntoExistingList", Category.CONTAINER, rule=rules.scatter_into)
def scatter_into(
    items: TensorList, tensor: Array, indices: Array, *, element_dtype: str, context: RunContext
) -> TensorList:
    slots, rows = vector(indices), unstack(tensor)
    shapes.merge_dim(len(slots), len(rows), "The numbers of indices and of rows")
    if min(slots, default=0) < 0:
        raise OpError(f"Index {min(slots)} is negative.")
    _fitting(_checked(items, element_dtype), tensor.shape[1:])
    changed = list(items.resized(max(len(items), max(slots, default=-1) + 1)))
    for slot, row in zip(slots, rows, strict=True):
        changed[slot] = row
    return items.with_items(changed).logged_change(context, Access.WRITE, slots)


@op("TensorListScatter TensorListScatterV2", Category.CONTAINER, rule=rules.scatter)
def scatter(
    tensor: Array,
    indices: Array,
    element_shape: Array,
    length: Array | None = None,
    *,
    element_dtype: str,
    context: RunContext,
) -> TensorList:
    count = -1 if length is None else scalar(length, "The length")
    if count != -1 and indices.max(initial=-1) >= count:
        raise OpError(f"Index {indices.max(initial=-1)} is outside a list of {count} items.")
    items = TensorList(element_dtype, _stated(element_shape)).resized(max(count, 0))
    return scatter_into(items, tensor, indices, element_dtype=element_dtype, context=context)


@op("TensorListSplit", Category.CONTAINER, rule=rules.split)
def split(
    tensor: Array, element_shape: Array, lengths: Array, *, element_dtype: str, context: RunContext
) -> TensorList:
    shape = shapes.with_min_rank(_stated(element_shape), 1, "The element shape")
    shapes.merge(shape and shape[1:], tensor.shape[1:], "The row shapes")
    items = TensorList(element_dtype, shape).with_items(split_rows(tensor, lengths))
    return items.logged_as_new(context)


@op("TensorListPushBack", Category.CONTAINER, rule=rules.push_back)
def push_back(
    items: TensorList, item: Value, *, element_dtype: str, context: RunContext
) -> TensorList:
    if len(_fitting(_checked(items, element_dtype), shape_of(item))) == items.max_length:
        raise OpError(f"The list is full, at its maximum of {items.max_length} items.")
    longer = items.resized(len(items) + 1).with_item(len(items), item)
    return longer.logged_change(context, Access.WRITE, [len(items)])


@op("TensorListPushBackBatch", Category.CONTAINER, rule=shapes.same_shape)
def push_back_batch(
    lists: Variant, tensor: Array, *, element_dtype: str, context: RunContext
) -> Variant:
    rows = unstack(tensor)
    shapes.merge(lists.shape, (len(rows),), "The numbers of lists and of rows")
    longer = (
        push_back(_checked(items), row, element_dtype=element_dtype, context=context)
        for items, row in zip(items_of(lists), rows, strict=True)
    )
    return packed(longer, lists.shape)


@op("TensorListConcatLists", Category.CONTAINER, rule=shapes.same_shape)
def concat_lists(a: Variant, b: Variant, *, element_dtype: str, context: RunContext) -> Variant:
    def joined(first: Value, second: Value) -> TensorList:
        stated = [_checked(items, element_dtype).element_shape for items in (first, second)]
        if stated[0] != stated[1]:
            raise OpError(f"The element shapes differ: {' and '.join(map(format_shape, stated))}.")
        check_slot_count(len(first) + len(second))
        return first.with_items([*first, *second]).logged_as_new(context)

    shapes.merge(a.shape, b.shape, "The shapes of the tensors of lists")
    return packed(map(joined, items_of(a), items_of(b)), a.shape)


@op("TensorListPopBack", Category.CONTAINER, rule=rules.pop_back)
def pop_back(
    items: TensorList, element_shape: Array, *, element_dtype: str, context: RunContext
) -> tuple[TensorList, Value]:
    last = len(_checked(items, element_dtype)) - 1
    if last < 0:
        raise OpError("The list is empty: there are more pops than pushes.")
    (item,) = _read(items, [last], _stated(element_shape))
    return items.resized(last).logged_change(context, Access.CLEAR, [last]), item


@op("TensorListSetItem", Category.CONTAINER, rule=rules.set_item)
def set_item(
    items: TensorList,
    index: Array,
    item: Value,
    *,
    element_dtype: str,
    resize_if_index_out_of_bounds: bool,
    context: RunContext,
) -> TensorList:
    slot = scalar(index)
    _fitting(_checked(items, element_dtype), shape_of(item))
    if resize_if_index_out_of_bounds and slot >= len(items):
        items = items.resized(slot + 1)
    return items.with_item(slot, item).logged_change(context, Access.WRITE, [slot])


@op("TensorListGetItem", Category.CONTAINER, rule=rules.get_item)
def get_item(
    items: TensorList,
    index: Array,
    element_shape: Array,
    *,
    element_dtype: str,
    context: RunContext,
) -> Value:
    (item,) = _read(_checked(items, element_dtype), [scalar(index)], _stated(element_shape))
    items.log_reads(context, [index.item()])
    return item


@op("TensorListGather", Category.CONTAINER, rule=rules.gather)
def gather(
    items: TensorList,
    indices: Array,
    element_shape: Array,
    *,
    element_dtype: str,
    context: RunContext,
) -> Array:
    return _stacked(_checked(items, element_dtype), vector(indices), element_shape, context)


@op("TensorListStack", Category.CONTAINER, rule=rules.stack)
def stack(
    items: TensorList,
    element_shape: Array,
    *,
    element_dtype: str,
    num_elements: int,
    context: RunContext,
) -> Array:
    if num_elements not in (-1, len(_checked(items, element_dtype))):
        raise OpError(f"It expects {num_elements} items, but the list has {len(items)}.")
    return _stacked(items, range(len(items)), element_shape, context)


def _concatenated(items: TensorList, stated: Shape, leading: list[int]) -> tuple[Array, list[int]]:
    declared = shapes.with_min_rank(items.element_shape, 1, "The element shape")
    rows = shapes.merge(declared and declared[1:], stated and stated[1:], "The row shapes")
    present = [item for item in items if item is not None]
    if present:
        rows = shapes.merge(rows, present[0].shape[1:], "The row shapes")
    heights = {shape[0] for shape in (declared, stated) if shape and shape[0] is not None}
    heights = heights or {len(item) for item in present if item.ndim}

    def zeros(index: int) -> Array:
        given = leading[index] if index < len(leading) else None
        height = next(iter(heights)) if len(heights) == 1 else given
        return _zeros(shapes.concat((height,), rows), items.dtype)

    filled = [zeros(index) if item is None else item for index, item in enumerate(items)]
    return concat_items(filled, rows, items.dtype)


@op("TensorListConcatV2", Category.CONTAINER, rule=rules.concat)
def concat(
    items: TensorList,
    element_shape: Array,
    leading: Array,
    *,
    element_dtype: str,
    context: RunContext,
) -> tuple[Array, list[int]]:
    _checked(items, element_dtype).log_reads(context, range(len(items)))
    return _concatenated(items, _stated(element_shape), vector(leading))


@op("TensorListConcat", Category.CONTAINER, rule=rules.concat_v1)
def concat_v1(
    items: TensorList, *, element_dtype: str, element_shape: Shape, context: RunContext
) -> tuple[Array, list[int]]:
    _checked(items, element_dtype).log_reads(context, range(len(items)))
    return _concatenated(items, element_shape, [])


@op("TensorListResize", Category.CONTAINER, rule=rules.resize)
def resize(items: TensorList, length: Array, *, context: RunContext) -> TensorList:
    return _checked(items).resized(scalar(length, "The length")).logged_as_new(context)


@op("TensorListLength", Category.CONTAINER, rule=rules.length)
def length(items: TensorList) -> int:
    return len(_checked(items))


@op("TensorListElementShape", Category.CONTAINER, rule=rules.element_shape)
def element_shape(items: TensorList) -> Array:
    shape = _checked(items).element_shape
    return np.array(
        -1 if shape is None else [-1 if dim is None else dim for dim in shape], np.int64
    )


def optional_type(values: list[Fact] | None = None) -> Fact:
    return Fact((), content=OptionalContent(None if values is None else tuple(values)))


@op("OptionalFromValue OptionalNone", Category.CONTAINER, rule=optional_type)
def optional(values: list[Value] | None = None) -> Optional:
    return Optional(None if values is None else tuple(values))


@op("OptionalHasValue", Category.CONTAINER, rule=shapes.scalar_shape)
def has_value(held: Optional) -> bool:
    return held.values is not None


def get_value_type(held: Fact, *, output_shapes: tuple[Shape, ...]) -> list[Fact]:
    values = held.content.values if isinstance(held.content, OptionalContent) else None
    if values is None or len(values) != len(output_shapes):
        return [Fact(shape) for shape in output_shapes]
    return [
        Fact(shapes.merge(value.shape, shape), content=value.content)
        for value, shape in zip(values, output_shapes, strict=True)
    ]


@op("OptionalGetValue", Category.CONTAINER, rule=get_value_type, ignores=("output_shapes",))
def get_value(held: Optional) -> tuple[Value, ...]:
    if held.values is None:
        raise OpError("The optional is empty: the branch that fills it was not taken.")
    return held.values
