"""For TensorFlow only: the TensorLists that TensorFlow Lite cannot hold as tensors."""

from collections.abc import Iterator

from framewalk.analysis.targets.handover import Handover
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.traits import INPUTS, Role
from framewalk.graph.types import Dim, Shape, format_shape

_MAKERS = ("TensorListReserve", "EmptyTensorList")
_LOWERED = {
    *_MAKERS,
    *(f"TensorList{verb}" for verb in ("FromTensor", "GetItem", "SetItem", "Stack", "Length")),
    *(f"TensorList{verb}" for verb in ("PushBack", "Resize", "ConcatV2")),
}
_ITEM_DTYPES = ("float16", "float32", "float64", "bool", "int8", "int16", "int32", "int64")


def list_obstacle(handover: Handover, site: Site) -> tuple[str, str] | None:
    """The cause, and the way round without Flex."""
    node = site.node
    if node.op not in _LOWERED:
        return f"TensorFlow Lite has no built-in {node.op}", "Stack the list, and use that tensor."
    if node.attrs.get("resize_if_index_out_of_bounds"):
        return "The converter cannot make a tensor of a list that grows", "Give it a fixed size."
    if node.op == "TensorListConcatV2" and any(it.rank == 0 for it in handover.inputs(site)[1:2]):
        return "It joins items of unknown shape", "Give the TensorArray a full element_shape."
    if node.op not in _MAKERS or not node.inputs:
        return None
    if (dtype := node.attrs.get("element_dtype")) not in _ITEM_DTYPES:
        return f"The converter cannot make a tensor of a list of {dtype}", "Keep numbers in it."
    stated = handover.inputs(site)[0]
    if stated.rank == 0:  # the converter then looks at what is written
        items = list(_items_written(handover, site))
        if any(not is_in_loop or _is_static(handover, shape) for shape, is_in_loop in items):
            return None
        shape = items[0][0] if items else None
    elif stated.value is not None and (stated.value < 0).any():
        shape = tuple(None if size < 0 else size for size in stated.value.ravel().tolist())
    else:
        return None
    cause = f"This TensorList's element shape, {format_shape(shape)}, is not static"
    return cause, _fixing(handover, site, shape)


def _items_written(handover: Handover, maker: Site) -> Iterator[tuple[Shape, bool]]:
    """The shape of each item that is set directly, or in a loop that is given the list."""
    for reader in maker.body.graph.consumers[maker.node.name]:
        site = Site(maker.body, reader)
        writers = [site]
        if reader.role is Role.WHILE and TensorRef(maker.node.name) in reader.inputs:
            place = reader.inputs.index(TensorRef(maker.node.name))
            writers = [
                Site(body, writer)
                for body in handover.callees(site)[1:]
                if body.function
                for parameter in body.function.parameters[place : place + 1]
                for writer in body.graph.consumers[parameter]
            ]
        for writer in writers:
            if writer.node.op == "TensorListSetItem":
                yield handover.inputs(writer)[-1].shape, writer is not site


def _is_static(handover: Handover, shape: Shape) -> bool:
    """The converter sets the batch size of a bare graph to 1."""
    batches = {it[0] for _, it in _open_inputs(handover)} if handover.is_bare else set()
    return shape is not None and all(isinstance(it, int) or it in batches - {None} for it in shape)


def _open_inputs(handover: Handover) -> Iterator[tuple[str, tuple[Dim, ...]]]:
    """The inputs that have a size that is not fixed, by their public names."""
    named = handover.naming.signature.inputs or {
        it.path: it.path for it in handover.sites if it.node.role in INPUTS
    }
    for key, tensor in named.items():
        shape = getattr(handover.types.get(canonical(tensor)), "shape", None)
        if shape and not all(isinstance(size, int) for size in shape):
            yield key, shape


def _fixing(handover: Handover, maker: Site, shape: Shape) -> str:
    """Names the input's axis that leaves a size open, where inference can trace it."""
    items = (item for item, _ in _items_written(handover, maker))
    symbols = {it for each in (shape, *items) for it in each or () if isinstance(it, str)}
    for key, sizes in _open_inputs(handover):
        for axis in (axis for axis, size in enumerate(sizes) if size in symbols):
            fixed = ",".join(str(it) if isinstance(it, int) else "1" for it in sizes)
            return (
                f"The unknown size is {f'axis {axis}' if axis else 'the batch axis'} of the input "
                f"{key}. Fix it, as in `framewalk fix MODEL -o OUT --input {key}={fixed}`, or "
                "export with a fixed size."
            )
    return "Give the TensorArray a full element_shape, and the inputs fixed sizes."
