"""The TensorArray ops. Their `flow` tensors only put them in order."""

import math
from collections.abc import Sequence

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.context import RuleContext, RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.state import handles
from framewalk.ops.state.handles import Handle, handle_of
from framewalk.ops.state.tensor_array import TensorArray
from framewalk.ops.values import Access, Value, Variant
from framewalk.ops.variants import items_of, numbered, packed, picked

_FLOW = np.zeros((), np.float32)
_FLOW.flags.writeable = False


def _open(array: Value, dtype: str | None = None) -> TensorArray:
    if not isinstance(array, TensorArray):
        raise OpError(f"It needs a TensorArray, but got {array}.")
    if array.is_closed:
        raise OpError(f"TensorArray {array.name} has been closed.")
    if dtype not in (None, array.dtype):
        raise OpError(f"TensorArray {array.name} holds {array.dtype}, not {dtype}.")
    return array


def scalar(index: Array, what: str = "The index") -> int:
    shapes.with_rank(index.shape, 0, what)
    return index.item()


def vector(indices: Array, what: str = "The indices") -> list[int]:
    shapes.with_rank(indices.shape, 1, what)
    return indices.tolist()


def stack_items(items: Sequence[Value], element_shape: Shape, dtype: str) -> Value:
    for index, item in enumerate(items):
        shapes.merge(items[0].shape, item.shape, f"The shapes of elements 0 and {index}")
    shape = (len(items), *(items[0].shape if items else _needed_for_empty(element_shape)))
    if dtype == "variant":
        return packed((part for item in items for part in items_of(item)), shape)
    if not items:
        return dtypes.zeros(shape, dtype)
    check_tensor_size(shape, items[0].itemsize)
    return np.stack(items)


def unstack(tensor: Value) -> list[Value]:
    shapes.with_min_rank(tensor.shape, 1, "The tensor")
    if isinstance(tensor, Variant):
        pool: list[Variant] = []
        return [picked(places, pool) for places in numbered(tensor, pool)]
    return [tensor[index, ...] for index in range(len(tensor))]


def concat_items(items: Sequence[Array], row_shape: Shape, dtype: str) -> tuple[Array, list[int]]:
    """The items end to end, and the length of each."""
    if not items:
        return dtypes.zeros((0, *_needed_for_empty(row_shape)), dtype), []
    for index, item in enumerate(items):
        shapes.with_min_rank(item.shape, 1, f"Element {index}")
        row_shape = shapes.merge(row_shape, item.shape[1:], f"The rows up to element {index}")
    lengths = [len(item) for item in items]
    check_tensor_size((sum(lengths), *items[0].shape[1:]), items[0].itemsize)
    return np.concatenate(items), lengths


def split_rows(value: Array, lengths: Array) -> list[Array]:
    counts = vector(lengths, "The lengths")
    shapes.with_min_rank(value.shape, 1, "The value")
    if min(counts, default=0) < 0 or sum(counts) != len(value):
        raise OpError(f"The lengths {counts} do not divide the {len(value)} rows of the value.")
    return np.split(value, np.cumsum(counts)[:-1]) if counts else []


def _needed_for_empty(element_shape: Shape) -> tuple[int, ...]:
    shape = shapes.known(element_shape)
    if shape is None:
        raise OpError(
            f"There are no elements, and the element shape {format_shape(element_shape)} is not "
            "known well enough to make an empty result. Declare it in full."
        )
    return shape


def _element_shape(context: RuleContext, array: Fact, stated: Shape = None) -> Shape:
    declared = shapes.merge(handle_of(array).element_shape, stated, "The element shapes")
    if shapes.known(declared) is not None:
        return declared
    written = handles.load(context, array, TensorArray.kind).shape
    return shapes.merge(declared, written) if shapes.compatible(declared, written) else declared


def _store(context: RuleContext, array: Fact, shape: Shape) -> Shape:
    merged = shapes.merge(
        shape, handle_of(array).element_shape, "The written shape and the array's element shape"
    )
    handles.store(context, array, Fact(merged), TensorArray.kind)
    return ()


def _versions(name: str) -> str:
    return f"{name} {name}V2 {name}V3"


def _gives_flow(op: str) -> bool:
    return op.endswith(("V3", "WithShape"))


def _handle_and_flow(op: str, handle: Handle) -> list[Fact]:
    return [Fact((2,), content=handle), Fact(())][: 1 + _gives_flow(op)]


def create_type(
    size: Fact,
    *,
    op: str,
    dtype: str,
    element_shape: Shape,
    dynamic_size: bool,
    context: RuleContext,
) -> list[Fact]:
    shapes.with_rank(size.shape, 0, "The size")
    fixed = None if dynamic_size else size.as_dim()
    return _handle_and_flow(op, Handle(frozenset({context.node}), dtype, element_shape, fixed))


@op(
    _versions("TensorArray"),
    Category.CONTAINER,
    rule=create_type,
    ignores=("tensor_array_name",),
)
def create(
    size: Array,
    *,
    op: str,
    dtype: str,
    element_shape: Shape,
    dynamic_size: bool,
    clear_after_read: bool,
    identical_element_shapes: bool = False,
    context: RunContext,
) -> Value:
    array = TensorArray(context.node, dtype, scalar(size, "The size"), element_shape)
    array.grows = dynamic_size
    array.clears_after_read = clear_after_read
    array.has_identical_shapes = identical_element_shapes
    context.log(array, Access.CREATE, array.size)
    return (array, _FLOW) if _gives_flow(op) else array


def gradient_type(array: Fact, _flow: Fact, *, op: str, source: str) -> list[Fact]:
    forward = handle_of(array)
    cells = frozenset(f"{cell}@{source}" for cell in forward.cells)
    inherited = forward.cells | forward.inherited
    return _handle_and_flow(
        op, Handle(cells, forward.dtype, forward.element_shape, forward.size, inherited)
    )


def shaped_gradient_type(*_: Fact) -> list[Shape]:
    return [(2,), ()]


@op(_versions("TensorArrayGrad"), Category.CONTAINER, rule=gradient_type)
@op("TensorArrayGradWithShape", Category.CONTAINER, rule=shaped_gradient_type)
def gradient(
    array: TensorArray,
    flow: Array,
    prefix: Array | None = None,
    *,
    op: str,
    source: str,
    context: RunContext,
) -> Value:
    axes = () if prefix is None else tuple(vector(prefix, "The shape to prepend"))
    found = _open(array).gradient(source, axes, context)
    return (found, flow) if _gives_flow(op) else found


def write_type(
    array: Fact, index: Fact, value: Fact, _flow: Fact, *, context: RuleContext
) -> Shape:
    shapes.with_rank(index.shape, 0, "The index")
    return _store(context, array, value.shape)


@op(_versions("TensorArrayWrite"), Category.CONTAINER, rule=write_type)
def write(
    array: TensorArray, index: Array, value: Array, flow: Array, *, T: str, context: RunContext
) -> Array:
    _open(array, T).write(scalar(index), value, context)
    return flow


def read_type(array: Fact, index: Fact, _flow: Fact, *, context: RuleContext) -> Shape:
    shapes.with_rank(index.shape, 0, "The index")
    return _element_shape(context, array)


@op(_versions("TensorArrayRead"), Category.CONTAINER, rule=read_type)
def read(
    array: TensorArray, index: Array, _flow: Array, *, dtype: str, context: RunContext
) -> Array:
    return _open(array, dtype).read(scalar(index), context)


def gather_type(
    array: Fact, indices: Fact, _flow: Fact, *, element_shape: Shape, context: RuleContext
) -> Shape:
    count = shapes.with_rank(indices.shape, 1, "The indices")
    return shapes.concat(count, _element_shape(context, array, element_shape))


@op(_versions("TensorArrayGather"), Category.CONTAINER, rule=gather_type)
def gather(
    array: TensorArray,
    indices: Array,
    _flow: Array,
    *,
    dtype: str,
    element_shape: Shape,
    context: RunContext,
) -> Array:
    _open(array, dtype).narrow_element_shape(element_shape)
    if dtype != "variant" and (shape := shapes.known(array.element_shape)):
        check_tensor_size((indices.size, math.prod(shape)), dtypes.to_numpy(dtype).itemsize)
    items = [array.read(index, context) for index in vector(indices)]
    return stack_items(items, array.element_shape, dtype)


def scatter_type(
    array: Fact, indices: Fact, value: Fact, _flow: Fact, *, context: RuleContext
) -> Shape:
    (count,) = shapes.with_rank(indices.shape, 1, "The indices")
    shape = shapes.with_min_rank(value.shape, 1, "The value")
    shapes.merge_dim(count, value.dim(0), "The numbers of indices and of rows")
    return _store(context, array, shape and shape[1:])


@op(_versions("TensorArrayScatter"), Category.CONTAINER, rule=scatter_type)
def scatter(
    array: TensorArray, indices: Array, value: Array, flow: Array, *, T: str, context: RunContext
) -> Array:
    slots = vector(indices)
    if value.shape[:1] != (len(slots),):
        raise ShapeError(f"There are {len(slots)} indices for shape {format_shape(value.shape)}.")
    _open(array, T)
    for slot, row in zip(slots, unstack(value), strict=True):
        array.write(slot, row, context)
    return flow


def pack_type(array: Fact, flow: Fact, *, element_shape: Shape, context: RuleContext) -> Shape:
    every = Fact((handle_of(array).size,))
    return gather_type(array, every, flow, element_shape=element_shape, context=context)


@op("TensorArrayPack", Category.CONTAINER, rule=pack_type)
def pack(
    array: TensorArray, flow: Array, *, dtype: str, element_shape: Shape, context: RunContext
) -> Array:
    every = np.arange(_open(array).size)
    return gather(array, every, flow, dtype=dtype, element_shape=element_shape, context=context)


def unpack_type(array: Fact, value: Fact, flow: Fact, *, context: RuleContext) -> Shape:
    return scatter_type(array, Fact(), value, flow, context=context)


@op("TensorArrayUnpack", Category.CONTAINER, rule=unpack_type)
def unpack(array: TensorArray, value: Array, flow: Array, *, T: str, context: RunContext) -> Array:
    return scatter(array, np.arange(len(value)), value, flow, T=T, context=context)


def concat_type(
    array: Fact, _flow: Fact, *, element_shape_except0: Shape, context: RuleContext
) -> list[Shape]:
    count = handle_of(array).size
    element = shapes.with_min_rank(_element_shape(context, array), 1, "Each element")
    rows = shapes.merge(element and element[1:], element_shape_except0, "The row shapes")
    total = shapes.product((count, element[0])) if element else None
    return [shapes.concat((total,), rows), (count,)]


@op(_versions("TensorArrayConcat"), Category.CONTAINER, rule=concat_type)
def concat(
    array: TensorArray,
    _flow: Array,
    *,
    dtype: str,
    element_shape_except0: Shape,
    context: RunContext,
) -> tuple[Array, list[int]]:
    items = [array.read(index, context) for index in range(_open(array, dtype).size)]
    return concat_items(items, element_shape_except0, dtype)


def split_element_shape(value: Fact, lengths: Fact) -> Shape:
    shape = shapes.with_min_rank(value.shape, 1, "The value")
    sizes = set(lengths.as_dims() or (None,))
    return shape and (sizes.pop() if len(sizes) == 1 else None, *shape[1:])


def split_type(
    array: Fact, value: Fact, lengths: Fact, _flow: Fact, *, context: RuleContext
) -> Shape:
    return _store(context, array, split_element_shape(value, lengths))


@op(_versions("TensorArraySplit"), Category.CONTAINER, rule=split_type)
def split(
    array: TensorArray, value: Array, lengths: Array, flow: Array, *, T: str, context: RunContext
) -> Array:
    pieces = split_rows(value, lengths)
    if len(pieces) != _open(array, T).size and not (array.grows and len(pieces) > array.size):
        raise OpError(
            f"There are {len(pieces)} lengths for the {array.size} slots of {array.name}."
        )
    for slot, piece in enumerate(pieces):
        array.write(slot, piece, context)
    return flow


def size_type(array: Fact, _flow: Fact) -> Fact:
    return Fact.of_elements(handle_of(array).size)


@op(_versions("TensorArraySize"), Category.CONTAINER, rule=size_type)
def size(array: TensorArray, _flow: Array) -> int:
    return _open(array).size


@op(_versions("TensorArrayClose"), Category.CONTAINER, rule=shapes.no_outputs)
def close(array: TensorArray, *, context: RunContext) -> None:
    _open(array).close(context)
