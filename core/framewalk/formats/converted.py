"""What the readers share whose formats name their tensors: TensorFlow Lite and ONNX."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from framewalk.graph.calls import Body
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, StatedTensor, TensorRef
from framewalk.graph.traits import Dialect
from framewalk.graph.types import TensorType


class ConvertedNode(Node):
    """A node that keeps its format's own record, from which it can be written again."""

    __slots__ = ("number", "source", "stated_outputs")

    def __init__(
        self,
        name: str,
        op: str,
        dialect: Dialect,
        inputs: Sequence[TensorRef | None],
        outputs: Sequence[StatedTensor],
        *,
        source: Any = None,
        number: int | None = None,
        **details: Any,
    ) -> None:
        stated = [tensor.dtype for tensor in outputs]
        super().__init__(name, op, dialect, inputs, output_dtypes=stated, **details)
        self.stated_outputs, self.source, self.number = tuple(outputs), source, number


class Maker(NamedTuple):
    """A node that has yet to be named."""

    wish: str  # its name in the file, which may be empty or taken
    kind: str  # its op
    outputs: Sequence[str]  # the names of its tensors in the file


def node_names(makers: Iterable[Maker]) -> list[str]:
    """Unique names for one graph's nodes, such that "node:port" is never another tensor's name.

    An earlier node has the better claim. One whose name is unusable keeps it as an ending, after
    its op, so that it can still be found by it. One with no name goes by its op and its place.
    """
    listed = list(makers)
    tensors = {name for maker in listed for name in maker.outputs}
    names: dict[str, None] = {}
    ports: set[str] = set()

    def is_free(name: str, outputs: Sequence[str]) -> bool:
        own = {f"{name}:{port}": stated for port, stated in enumerate(outputs)}
        is_clash = any(it in names or (it in tensors and it != own[it]) for it in own)
        return bool(name) and name not in names and name not in ports and not is_clash

    for place, (wish, kind, outputs) in enumerate(listed):
        name = wish
        for attempt in count():
            if is_free(name, outputs):
                break
            stem = f"{kind}_{place}" + "_" * (attempt - bool(wish)) if attempt or not wish else kind
            name = f"{stem}/{wish}" if wish else stem
        names[name] = None
        ports.update(f"{name}:{port}" for port in range(len(outputs)))
    return list(names)


class Piece(NamedTuple):
    """Some of one graph's nodes, as a model of their own."""

    graph: Graph
    nodes: Sequence[Node]  # in the graph's order, with their constants
    inputs: Mapping[TensorRef, TensorType]  # whatever else they read
    outputs: Mapping[TensorRef, TensorType]


class Format(NamedTuple):
    """A format whose own runtime computes its ops."""

    dialect: Dialect
    suffix: str
    write: Callable[[Piece], bytes]  # with the functions that it calls, and all of its weights
    # Changes the records of a subgraph, for `write`: these nodes stay, and read other tensors.
    rewire: Callable[[Body, Container[str], Mapping[TensorRef, TensorRef]], None]
