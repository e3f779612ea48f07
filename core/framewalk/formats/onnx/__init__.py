"""ONNX files. Only `nodes` and `catalogue` can be imported without loading the onnx package."""

import re
from collections.abc import Collection

from framewalk.formats.locating import Location
from framewalk.formats.model_file import ModelFile

# The version of the format, and then one of the next fields. A SavedModel starts with a 1.
_START = re.compile(rb"\x08[\x02-\x40][\x12\x1a\x22\x28\x32\x3a\x42]")


def is_onnx(head: bytes) -> bool:
    return _START.match(head) is not None


def read_onnx(location: Location, _tags: Collection[str] | None) -> ModelFile:
    from framewalk.formats.onnx.model import read_file

    return read_file(location.graph_file)
