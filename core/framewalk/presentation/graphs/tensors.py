"""A row for each tensor of a graph."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from framewalk import dtypes
from framewalk.graph.calls import Body
from framewalk.graph.types import TensorType
from framewalk.inference import Types


class TensorRow(NamedTuple):
    """A tensor, with what inference knows of it."""

    name: str
    op: str
    type: TensorType
    frame: str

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


def tensor_rows(root: Body, types: Types) -> Iterator[TensorRow]:
    for body in root.walk():
        frames = body.schedule.frame_of if body.has_loops else {}
        for name, node in body.graph.nodes.items():
            loop = frames[name].name if name in frames else ""
            frame = (body.prefix + loop).removesuffix("/")
            for port, fact in enumerate(types.facts.get(body.prefix + name, ())):
                known = TensorType(fact.dtype, fact.shape)
                yield TensorRow(f"{body.prefix}{name}:{port}", node.op, known, frame)
