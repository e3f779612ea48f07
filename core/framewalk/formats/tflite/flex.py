"""TensorFlow's own ops, which a converter may leave in a file as custom ops named Flex…"""

import struct
from collections.abc import Sequence

from google.protobuf.message import DecodeError

from framewalk.dtypes import Array
from framewalk.formats.graph_defs import TensorFlowNode
from framewalk.formats.tflite.file import LiteSource
from framewalk.graph.nodes import StatedTensor, TensorRef
from framewalk.graph.signatures import signature_of
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Role
from framewalk.schemas import Proto, message_class

PREFIX = "Flex"


class FlexNode(TensorFlowNode):
    """It runs on Framewalk's TensorFlow kernels."""

    __slots__ = ("number", "source", "stated_outputs")

    def __init__(
        self,
        proto: Proto,
        name: str,
        inputs: Sequence[TensorRef | None],
        outputs: Sequence[StatedTensor],
        source: LiteSource,
        number: int | None,
    ) -> None:
        super().__init__(proto, signature_of(proto.op))
        self.name, self.inputs = name, tuple(filter(None, inputs))
        self.stated_outputs, self.source, self.number = tuple(outputs), source, number


def node_def_in(op: str, options: Array) -> Proto | None:
    """The options are a flexbuffer of two strings: the op and its NodeDef. None if they are not."""
    if not op.startswith(PREFIX):
        return None
    from flatbuffers import flexbuffers

    try:
        encoded = flexbuffers.GetRoot(options.tobytes()).AsVector[1].AsStringBytes
        proto = message_class("NodeDef").FromString(bytes(encoded))
    except (DecodeError, ValueError, TypeError, LookupError, OverflowError, struct.error):
        return None
    proto.op = as_valid(op.removeprefix(PREFIX))
    is_plain = TENSORFLOW.meaning(proto.op).role in (Role.COMPUTE, Role.TABLE, Role.VARIABLE)
    return proto if is_plain or proto.op == "Identity" else None


def as_valid(text: str) -> str:
    return text.encode(errors="replace").decode()
