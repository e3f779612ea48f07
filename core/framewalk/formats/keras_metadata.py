"""The classes of a SavedModel's layers, which Keras 2 records and Keras 3 does not."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError

from framewalk.errors import FramewalkError
from framewalk.formats.model_file import ModelFile
from framewalk.formats.reading import read_bytes
from framewalk.schemas import message_class


def layer_classes(file: ModelFile) -> dict[str, str]:
    """By the layer's name. A name that layers of two classes share is left out."""
    if file.objects is None or file.path is None:
        return {}
    inline = [node.user_object.metadata for node in file.objects.nodes]
    classes = defaultdict(set)
    for text in filter(None, (*inline, *_beside(file.path.with_name("keras_metadata.pb")))):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            described = json.loads(text)
            classes[str(described["name"])].add(str(described["class_name"]))
    return {name: kinds.pop() for name, kinds in classes.items() if len(kinds) == 1}


def _beside(path: Path) -> list[str]:
    """Since TensorFlow 2.5. The model is whole without it."""
    kind = message_class("SavedMetadata", "third_party.tensorflow.python.keras.protobuf")
    with suppress(FramewalkError, DecodeError):
        return [node.metadata for node in kind.FromString(read_bytes(path)).nodes]
    return []
