"""Type rules of the TensorList ops. A list is a value, so its content follows the edges."""

from dataclasses import replace

from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.context import RuleContext
from framewalk.ops.facts import Fact
from framewalk.ops.state.tensor_array_ops import split_element_shape
from framewalk.ops.state.tensor_list import ListContent


def stated_shape(element_shape: Fact) -> Shape:
    """A scalar -1 is an unknown rank, and -1 in a vector an unknown size.

    A size that is itself unknown may be -1, but a symbol is a real size.
    """
    dims = element_shape.as_dims() if element_shape.rank == 1 else None
    return dims and tuple(None if isinstance(dim, int) and dim < 0 else dim for dim in dims)


def list_content(items: Fact) -> ListContent:
    return items.content if isinstance(items.content, ListContent) else ListContent(item=Fact())


def _list(content: ListContent) -> Fact:
    return Fact((), content=content)


def _holding(content: ListContent, item: Fact, length: Dim) -> Fact:
    shape = shapes.merge(item.shape, content.element_shape, "The item's shape and the list's")
    return _list(replace(content, length=length).holding(Fact(shape, content=item.content)))


def _item(items: Fact, element_shape: Fact, context: RuleContext) -> Fact:
    content = list_content(items)
    stated = stated_shape(element_shape)
    if not shapes.compatible(content.element_shape, stated):
        stated = None
    declared = shapes.merge(content.element_shape, stated)
    if content.item is None:
        if shapes.known(declared) is None:
            context.wait()
        return Fact(declared)
    if not shapes.compatible(declared, content.item.shape):
        return Fact(shapes.join(declared, content.item.shape))
    return Fact(shapes.merge(declared, content.item.shape), content=content.item.content)


def _rows(tensor: Fact) -> Fact:
    shape = shapes.with_min_rank(tensor.shape, 1, "The tensor")
    return Fact(shape and shape[1:])


def _step(length: Dim, by: int) -> Dim:
    return max(length + by, 0) if isinstance(length, int) else None


def empty(element_shape: Fact, _max_length: Fact) -> Fact:
    return _list(ListContent(stated_shape(element_shape), 0))


def reserve(element_shape: Fact, length: Fact) -> Fact:
    return _list(ListContent(stated_shape(element_shape), length.as_dim()))


def from_tensor(tensor: Fact, element_shape: Fact) -> Fact:
    return _holding(ListContent(stated_shape(element_shape)), _rows(tensor), tensor.dim(0))


def scatter(tensor: Fact, _indices: Fact, element_shape: Fact, *_length: Fact) -> Fact:
    return _holding(ListContent(stated_shape(element_shape)), _rows(tensor), None)


def scatter_into(items: Fact, tensor: Fact, indices: Fact) -> Fact:
    content, slots = list_content(items), indices.as_ints()
    length = None
    if slots is not None and isinstance(content.length, int):
        length = max(content.length, max(slots, default=-1) + 1)
    return _holding(content, _rows(tensor), length)


def split(tensor: Fact, element_shape: Fact, lengths: Fact) -> Fact:
    item = Fact(split_element_shape(tensor, lengths))
    return _list(ListContent(stated_shape(element_shape), lengths.dim(0), item))


def push_back(items: Fact, item: Fact) -> Fact:
    return _holding(list_content(items), item, _step(list_content(items).length, 1))


def pop_back(items: Fact, element_shape: Fact, *, context: RuleContext) -> list[Fact]:
    shorter = replace(list_content(items), length=_step(list_content(items).length, -1))
    return [_list(shorter), _item(items, element_shape, context)]


def set_item(items: Fact, _index: Fact, item: Fact, *, resize_if_index_out_of_bounds: bool) -> Fact:
    length = None if resize_if_index_out_of_bounds else list_content(items).length
    return _holding(list_content(items), item, length)


def get_item(items: Fact, _index: Fact, element_shape: Fact, *, context: RuleContext) -> Fact:
    return _item(items, element_shape, context)


def gather(items: Fact, indices: Fact, element_shape: Fact, *, context: RuleContext) -> Shape:
    return shapes.concat((indices.dim(0),), _item(items, element_shape, context).shape)


def stack(items: Fact, element_shape: Fact, *, num_elements: int, context: RuleContext) -> Shape:
    stated = None if num_elements < 0 else num_elements
    count = shapes.merge_dim(
        list_content(items).length, stated, "The list's length and num_elements"
    )
    return shapes.concat((count,), _item(items, element_shape, context).shape)


def concat(
    items: Fact, element_shape: Fact, _leading: Fact, *, context: RuleContext
) -> list[Shape]:
    stated = stated_shape(element_shape)
    rows = Fact() if not stated else Fact.of_elements((-1, *stated[1:]))
    shape = _item(items, rows, context).shape
    return [(None, *shape[1:]) if shape else None, (list_content(items).length,)]


def concat_v1(items: Fact, *, element_shape: Shape, context: RuleContext) -> list[Shape]:
    stated = Fact() if element_shape is None else Fact.of_elements(element_shape)
    return concat(items, stated, Fact(), context=context)


def resize(items: Fact, length: Fact) -> Fact:
    return _list(replace(list_content(items), length=length.as_dim()))


def length(items: Fact) -> Fact:
    return Fact.of_elements(list_content(items).length)


def element_shape(items: Fact) -> Fact:
    shape = list_content(items).element_shape
    return Fact() if shape is None else Fact.of_elements(shape)
