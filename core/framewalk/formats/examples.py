"""Serialised tf.Example records, made from JSON objects of features, a table or a form."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import json_format

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats import fitting
from framewalk.formats.columns import NamedTable
from framewalk.formats.literals import parse_json, parse_nested
from framewalk.formats.records import as_batch
from framewalk.formats.spreadsheets import SheetRow
from framewalk.graph.types import Shape, TensorType
from framewalk.schemas import Proto, message_class
from framewalk.wording import listed

_LISTS = {"string": "bytes_list", "float32": "float_list", "int64": "int64_list"}
_REQUEST_KEYS = ("examples", "instances")  # of a request to TensorFlow Serving


class ExampleFeature(NamedTuple):
    """One feature that a graph reads from each record."""

    name: str
    dtype: str
    shape: Shape  # [None] if it may have any length
    is_required: bool

    @property
    def label(self) -> str:
        return f"{TensorType(self.dtype, self.shape)}{', optional' * (not self.is_required)}"


def holds_objects(text: str) -> bool:
    return text.lstrip("[ \t\r\n").startswith("{")


def encode_examples(text: str, features: Sequence[ExampleFeature], wanted: TensorType) -> Array:
    """From one JSON object, a list of them, or one on each line."""
    try:
        parsed = parse_json(text)
    except FramewalkError as error:
        advice = f"Write {template(features)}."
        raise UsageError(error.message.replace("Correct it.", advice)) from error
    return examples_from(parsed, features, wanted)


def examples_from(parsed: Any, features: Sequence[ExampleFeature], wanted: TensorType) -> Array:
    for key in set(_REQUEST_KEYS) - {it.name for it in features}:
        if isinstance(parsed, dict) and key in parsed and parsed.keys() <= {key, "signature_name"}:
            parsed = parsed[key]
    records = parsed if isinstance(parsed, list | tuple) else [parsed]

    def numbered(number: int, record: Any) -> bytes:
        try:
            return encoded(record, features)
        except UsageError as error:
            raise UsageError(f"Record {number}: " * (len(records) > 1) + error.message) from error

    return as_batch(starmap(numbered, enumerate(records, 1)), wanted)


def examples_in_table(path: Path, features: Sequence[ExampleFeature]) -> Iterator[bytes]:
    table = feature_table(path, features)
    return (encoded_row(table, row, features) for row in table.rows())


def feature_table(path: Path, features: Sequence[ExampleFeature]) -> NamedTable:
    return NamedTable(path, {it.name: TensorType(it.dtype, None) for it in features})


def encoded_row(table: NamedTable, row: SheetRow, features: Sequence[ExampleFeature]) -> bytes:
    """An empty cell leaves an optional feature out."""
    optional = {it.name for it in features if not it.is_required}
    given = (it for it in table.columns if it not in optional or table.cell(row, it).strip())
    return encoded({name: table.value(row, name) for name in given}, features)


def template(features: Sequence[ExampleFeature], most: int = 3) -> str:
    """JSON with the first few features, for the user to go on from."""
    samples = {"string": "text", "float32": 0.5}
    values = {it.name: (samples.get(it.dtype, 1), it.shape) for it in features[:most]}
    return json.dumps(
        {name: [value] if shape else value for name, (value, shape) in values.items()}
    )


def form_as_json(form: Mapping[str, str], features: Sequence[ExampleFeature]) -> str:
    """`form` has what was typed for each. What is no value stays text, for `encoded` to refuse."""
    record: dict[str, Any] = {}
    for feature in features:
        if text := form.get(feature.name, ""):
            record[feature.name] = text
            with suppress(FramewalkError, TypeError):
                nested = parse_nested(text, feature.dtype)
                record[feature.name] = json.loads(json.dumps(nested))
    return json.dumps(record, ensure_ascii=False)


def json_as_form(text: str, features: Sequence[ExampleFeature]) -> dict[str, str] | None:
    """None unless the text is empty, or is one record of these features."""
    try:
        record = parse_json(text) if text.strip() else {}
    except FramewalkError:
        return None
    if not isinstance(record, dict) or not record.keys() <= {it.name for it in features}:
        return None
    return {name: _as_typed(value) for name, value in record.items() if value is not None}


def _as_typed(value: Any) -> str:
    is_plain = isinstance(value, str) and value[:1].isalnum() and value[1:2] not in ("'", '"')
    return value if is_plain and value.isprintable() else json.dumps(value, ensure_ascii=False)


def encoded(record: Any, features: Sequence[ExampleFeature]) -> bytes:
    check_cancelled()
    if not isinstance(record, dict):
        raise UsageError(f"Each record must be a JSON object, such as {template(features)}.")
    known = {feature.name: feature for feature in features}
    if list(record) == ["features"] and isinstance(record["features"], dict):
        return _from_proto_json(record).SerializeToString(deterministic=True)
    if unknown := [name for name in record if name not in known]:
        raise UsageError(
            f"The model reads no feature named {fitting.quoted(unknown[0])}. "
            f"Choose from {listed(list(known), 12)}."
        )
    given = {name: value for name, value in record.items() if value is not None}
    if missing := [it.name for it in features if it.is_required and it.name not in given]:
        raise UsageError(f"A record lacks {listed(missing)}, with no default. Give each a value.")
    example = message_class("Example")()
    example.features.SetInParent()
    for name, value in given.items():
        dtype = known[name].dtype
        try:
            plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            values = fitting.from_nested(plain, dtype).ravel().tolist()
        except UsageError as error:
            raise UsageError(f"Feature {name} holds {dtype}. {error.message}") from error
        getattr(example.features.feature[name], _LISTS[dtype]).value.extend(values)
    return example.SerializeToString(deterministic=True)


def _from_proto_json(record: dict[str, Any]) -> Proto:
    """As protobuf's MessageToJson writes it."""
    try:
        return json_format.ParseDict(record, message_class("Example")())
    except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
        reason = str(error).splitlines()[0][:200]
        raise UsageError(f"This is not a tf.Example: {reason} Correct it.") from error
