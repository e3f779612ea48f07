"""TensorFlow's protobuf messages, in a private pool so that they can live beside TensorFlow."""

from functools import cache
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from framewalk_resources import FOLDER

# The classes are made at run time, so a type checker cannot see their fields.
Proto: TypeAlias = Any


@cache
def pool() -> Any:
    files = descriptor_pb2.FileDescriptorSet.FromString((FOLDER / "schemas.pb").read_bytes())
    private = descriptor_pool.DescriptorPool()
    for file in files.file:
        private.Add(file)
    return private


@cache
def message_class(name: str, package: str = "tensorflow") -> Any:
    """The class of a message, such as "GraphDef"."""
    return message_factory.GetMessageClass(pool().FindMessageTypeByName(f"{package}.{name}"))
