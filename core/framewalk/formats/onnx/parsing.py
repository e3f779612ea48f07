"""Parses a file around its weights, since protobuf would make a second copy of them."""

from collections.abc import Iterator

from onnx import GraphProto, ModelProto, TensorProto

from framewalk.cancellation import check_cancelled
from framewalk.formats.onnx.tensors import text
from framewalk.graph.tensors import read_varint

_NUMBER, _BYTES = 0, 2  # protobuf's wire types
_FIXED_SIZES = {1: 8, 5: 4}


def parse_model(content: bytes) -> tuple[ModelProto, dict[str, memoryview]]:
    """The model without its top-level initializers' raw data, and that data by their names.

    Raises ValueError or DecodeError if the file is damaged.
    """
    rest, graphs = _split(memoryview(content), ModelProto.GRAPH_FIELD_NUMBER)
    model = ModelProto.FromString(rest)
    weights: dict[str, memoryview] = {}
    for graph in graphs:
        rest, initializers = _split(graph, GraphProto.INITIALIZER_FIELD_NUMBER)
        model.graph.MergeFromString(rest)
        for initializer in initializers:
            rest, raw = _split(initializer, TensorProto.RAW_DATA_FIELD_NUMBER)
            tensor = model.graph.initializer.add()
            tensor.MergeFromString(rest)
            weights.pop(text(tensor.name), None)  # the last of a name counts
            if raw:
                weights[text(tensor.name)] = raw[-1]
    return model, weights


def _split(message: memoryview, number: int) -> tuple[bytes, list[memoryview]]:
    """A message without one of its fields, and the contents of that field."""
    rest, contents, done = [], [], 0
    for tag, start, content, end in _fields(message):
        if tag == number << 3 | _BYTES:
            rest.append(message[done:start])
            contents.append(message[content:end])
            done = end
    return b"".join([*rest, message[done:]]), contents


def _fields(message: memoryview) -> Iterator[tuple[int, int, int, int]]:
    """Each one's tag, and where it starts, its content starts, and it ends."""
    end = 0
    while (start := end) < len(message):
        check_cancelled()
        tag, content = read_varint(message, start)
        if tag & 7 == _NUMBER:
            _, end = read_varint(message, content)
        elif tag & 7 == _BYTES:
            size, content = read_varint(message, content)
            end = content + size
        else:
            end = content + _FIXED_SIZES.get(tag & 7, len(message))
        if end > len(message):
            raise ValueError("a field is cut short")
        yield tag, start, content, end
