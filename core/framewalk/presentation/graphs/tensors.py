"""A row for each tensor of a graph."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from framewalk import dtypes
from framewalk.graph.calls import Site
from framewalk.graph.naming import Naming, is_wrapping
from framewalk.graph.types import TensorType
from framewalk.inference import Types
from framewalk.wording import short_path


class TensorRow(NamedTuple):
    """A tensor, with what inference knows of it."""

    tensor: str  # by path
    name: str
    op: str
    type: TensorType
    frame: str
    is_quantised: bool

    @property
    def size(self) -> int:
        """In bytes; -1 where that is not known."""
        dtype, shape = self.type.dtype or "", self.type.shape
        sizes = [dim for dim in shape or () if isinstance(dim, int)]
        if (
            shape is None
            or len(sizes) < len(shape)
            or dtype not in dtypes.NUMPY
            or dtype == "string"
        ):
            return -1
        return math.prod(sizes) * dtypes.NUMPY[dtype].itemsize


def tensor_rows(naming: Naming, types: Types) -> Iterator[TensorRow]:
    for body in naming.bodies():
        frames = body.schedule.frame_of if body.has_loops else {}
        for name, node in body.graph.nodes.items():
            if not naming.holds(Site(body, node)):
                continue
            loop = frames[name].name if name in frames else ""
            frame = short_path(body.prefix + loop).removesuffix("/")
            for port, fact in enumerate(types.facts.get(body.prefix + name, ())):
                known = TensorType(fact.dtype, fact.shape)
                tensor = f"{body.prefix}{name}:{port}"
                shown = naming.name(tensor)
                if shown in naming.signature.outputs or not is_wrapping(Site(body, node)):
                    is_quantised = node.quantised_type(port) is not None
                    yield TensorRow(tensor, shown, node.label, known, frame, is_quantised)
