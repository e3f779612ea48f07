"""For TensorFlow only: a file's contents to feed to a graph that decodes sounds or pictures."""

import io

import numpy as np

from framewalk.dtypes import Array
from framewalk.formats.feeds import generated_wav
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.types import TensorType

_PASS_THROUGH = {"Enter", "RefEnter", "Identity", "StopGradient", "Snapshot", "Reshape", "Squeeze"}
_IMAGE_FORMATS = {
    "DecodeJpeg": "JPEG",
    "DecodePng": "PNG",
    "DecodeImage": "PNG",
    "DecodeBmp": "BMP",
    "DecodeGif": "GIF",
}
_SAMPLE_RATE = 16_000
_MAX_SAMPLES = 60 * _SAMPLE_RATE


def _readers(graph: Graph, tensor: TensorRef) -> list[Node]:
    """The nodes that use `tensor`, looking through those that only pass it on."""
    readers, pending, seen = [], [tensor], {tensor}
    while pending:
        source = pending.pop()
        for node in graph.consumers.get(source.node, ()):
            if source in node.inputs and node.op not in _PASS_THROUGH:
                readers.append(node)
            elif source in node.inputs and TensorRef(node.name) not in seen:
                seen.add(TensorRef(node.name))
                pending.append(TensorRef(node.name))
    return readers


def decodes_wav(graph: Graph, tensor: str) -> bool:
    return any(it.op == "DecodeWav" for it in _readers(graph, TensorRef.parse(tensor)))


def encoded_default(graph: Graph, tensor: TensorRef, wanted: TensorType) -> Array | None:
    """The contents of a file of the kind that the graph decodes."""
    for reader in _readers(graph, tensor):
        if reader.op == "DecodeWav":
            data = _sound_for(reader)
        elif reader.op in _IMAGE_FORMATS:
            data = _picture(_IMAGE_FORMATS[reader.op])
        else:
            continue
        shape = [dim if isinstance(dim, int) else 1 for dim in wanted.shape or ()]
        return np.array(data, object).reshape(shape) if set(shape) <= {1} else None
    return None


def _sound_for(decoder: Node) -> bytes:
    samples = decoder.attrs.get("desired_samples")
    is_stated = isinstance(samples, int) and 0 < samples <= _MAX_SAMPLES
    return generated_wav(_SAMPLE_RATE, samples / _SAMPLE_RATE if samples and is_stated else 1.0)


def _picture(file_format: str) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.radial_gradient("L").convert("RGB").save(file, file_format)
    return file.getvalue()
