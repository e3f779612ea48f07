"""Where shapes come from other than rules: the user, placeholders, and the file's own notes."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from numbers import Integral

from framewalk.errors import ShapeError, UsageError
from framewalk.graph.calls import Body
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import INPUTS
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes

GivenShapes = Mapping[TensorRef, Sequence[Dim] | None]


def input_shapes(
    root: Body, given: GivenShapes, namings: Sequence[Naming] = ()
) -> dict[TensorRef, Shape]:
    """The shape of each placeholder and each `given` tensor, with symbols for unknown sizes."""
    found = {tensor: _checked(tensor, shape) for tensor, shape in given.items()}
    for node in root.graph.nodes.values():
        if node.role in INPUTS and not (node.sources and _is_in_loop(root, node)):
            tensor = TensorRef(node.name)
            declared = node.declared_shape
            try:
                found[tensor] = shapes.merge(found.get(tensor), declared, "Your shape and its own")
            except ShapeError as error:
                raise UsageError(f"{error.message} Give one that fits.", node.name) from None
    typed = {dim for shape in found.values() for dim in shape or () if isinstance(dim, str)}
    named: dict[TensorRef, Shape] = {}
    for group in _apart(root, namings, found):
        taken = set(typed)
        named |= {it: _with_symbols(name, found[it], taken) for it, name in group.items()}
    return named


def _apart(
    root: Body, namings: Sequence[Naming], inputs: Collection[TensorRef]
) -> list[dict[TensorRef, str]]:
    """The inputs with their names, in groups that never meet, and so may each have a `batch`."""
    groups: list[dict[TensorRef, str]] = []
    rest = {tensor: tensor.node.rpartition("/")[2] for tensor in inputs}
    for naming in namings:
        keys = {TensorRef.parse(tensor): key for key, tensor in naming.signature.inputs.items()}
        own = {tensor: keys[tensor] for tensor in rest if tensor in keys}
        rest |= own
        if len(namings) > 1:
            others = (tensor.node for tensor in rest if tensor not in own)
            reached = root.graph.descendants(tensor.node for tensor in own)
            if reached.isdisjoint(root.graph.descendants(others)):
                groups.append(own)
                rest = {tensor: name for tensor, name in rest.items() if tensor not in own}
    return [*groups, rest]


def _is_in_loop(root: Body, node: Node) -> bool:
    """A symbol holds for a whole run, and a size in a loop may not."""
    return root.schedule.frame_of[node.name].parent is not None


def _checked(tensor: TensorRef, shape: Sequence[Dim] | None) -> Shape:
    if shape is None:
        return None
    if not isinstance(shape, tuple | list) or not all(
        dim is None or isinstance(dim, str) or (isinstance(dim, Integral) and int(dim) >= -1)
        for dim in shape
    ):
        raise UsageError(
            f"{shape!r} is not a shape. Give sizes, such as (8, None, 3).", tensor.node
        )
    return tuple(None if d == -1 else int(d) if isinstance(d, Integral) else d for d in shape)


def _with_symbols(name: str, shape: Shape, taken: set[str]) -> Shape:
    if shape is None:
        return None
    # In [?,?,3] the first axis is as likely a height.
    has_batch = shape.count(None) == 1 or len(shape) != 3

    def symbol(axis: int) -> str:
        stem = "batch" if axis == 0 and has_batch else f"{name}.{axis}"
        choices = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        chosen = next(choice for choice in choices if choice not in taken)
        taken.add(chosen)
        return chosen

    return tuple([symbol(axis) if dim is None else dim for axis, dim in enumerate(shape)])


def stored_shapes(node: Node) -> list[Shape]:
    """What the exporting program believed about the node's outputs. It may be out of date."""
    stored = node.attrs.get("_output_shapes")
    is_valid = isinstance(stored, tuple) and all(isinstance(s, tuple | None) for s in stored)
    return list(stored or ()) if is_valid else []
