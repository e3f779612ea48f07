"""Serialised tf.Example records, made from JSON objects of features."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats import fitting
from framewalk.graph.types import Shape, TensorType
from framewalk.schemas import message_class
from framewalk.wording import listed

_LISTS = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}


class ExampleFeature(NamedTuple):
    """One feature that a graph reads from each record."""

    name: str
    dtype: str
    shape: Shape  # [None] if it may have any length
    is_required: bool


def holds_objects(text: str) -> bool:
    return text.lstrip("[ \t\r\n").startswith("{")


def encode_examples(text: str, features: Sequence[ExampleFeature], wanted: TensorType) -> Array:
    """From one JSON object, or a list of them."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"This is not JSON: {error}. Write {template(features)}.") from error
    records = [_encoded(it, features) for it in (parsed if isinstance(parsed, list) else [parsed])]
    is_single = wanted.shape == () and len(records) == 1
    return fitting.check_shape(np.array(records[0] if is_single else records, object), wanted)


def template(features: Sequence[ExampleFeature], most: int = 3) -> str:
    """JSON with the first few features, for the user to go on from."""
    samples = {"string": "text", "float32": 0.5}
    values = {it.name: (samples.get(it.dtype, 1), it.shape) for it in features[:most]}
    return json.dumps(
        {name: [value] if shape else value for name, (value, shape) in values.items()}
    )


def _encoded(record: Any, features: Sequence[ExampleFeature]) -> bytes:
    if not isinstance(record, dict):
        raise UsageError(f"Each record must be a JSON object, such as {template(features)}.")
    known = {feature.name: feature for feature in features}
    if unknown := [name for name in record if name not in known]:
        raise UsageError(
            f"The model reads no feature named {fitting.quoted(unknown[0])}. "
            f"Choose from {listed(list(known), 12)}."
        )
    if missing := [it.name for it in features if it.is_required and it.name not in record]:
        raise UsageError(f"A record lacks {listed(missing)}, with no default. Give each a value.")
    example = message_class("Example")()
    for name, value in record.items():
        dtype = known[name].dtype
        try:
            values = fitting.from_nested(value, dtype).ravel().tolist()
        except UsageError as error:
            raise UsageError(f"Feature {name} holds {dtype}. {error.message}") from error
        getattr(example.features.feature[name], _LISTS[dtype]).value.extend(values)
    return example.SerializeToString(deterministic=True)
