"""Numbers and tensors from strings: decimal, Base64, raw bytes, CSV and TensorProto."""

import base64
import binascii
import re

import numpy as np
from google.protobuf.message import DecodeError

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import GraphError, OpError, ShapeError
from framewalk.graph.attrs import as_bytes
from framewalk.graph.tensors import TensorLiteral, encode_tensor
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape, scalar_shape
from framewalk.ops.strings.elements import (
    check_text_size,
    each,
    parse_number,
    quoted,
    total_length,
    vector,
)
from framewalk.schemas import message_class

_WEB_SAFE_BASE64 = re.compile(rb"[\w-]*={0,2}")


@op("StringToNumber", Category.STRING, rule=same_shape)
def to_number(x: Array, *, out_type: str) -> Array:
    return each(lambda text: parse_number(text, out_type), x, dtypes.to_numpy(out_type))


@op("EncodeBase64", Category.STRING, rule=same_shape)
def encode_base64(x: Array, *, pad: bool) -> Array:
    check_text_size(total_length(x) * 4 // 3)
    return each(lambda text: base64.urlsafe_b64encode(text).rstrip(b"" if pad else b"="), x)


@op("DecodeBase64", Category.STRING, rule=same_shape)
def decode_base64(x: Array) -> Array:
    def decode(text: bytes) -> bytes:
        try:
            if not _WEB_SAFE_BASE64.fullmatch(text) or (text.endswith(b"=") and len(text) % 4):
                raise binascii.Error
            return base64.urlsafe_b64decode(text + b"==")
        except binascii.Error:
            raise OpError(f"{quoted(text)} is not web-safe Base64, which uses - and _.") from None

    return each(decode, x)


def _numbers_in(length: int, dtype: str) -> int:
    count, spare = divmod(length, dtypes.to_numpy(dtype).itemsize)
    if spare:
        raise ShapeError(f"{length} bytes are not a whole number of {dtype} values.")
    return count


def _reinterpret(x: Array, length: int, dtype: str, little_endian: bool) -> Array:
    held, shape = dtypes.to_numpy(dtype), (*x.shape, _numbers_in(length, dtype))
    check_tensor_size(shape, held.itemsize)
    data = b"".join(text[:length].ljust(length, b"\0") for text in x.flat)
    word = np.dtype(f"u{held.itemsize // (2 if held.kind == 'c' else 1)}")
    words = np.frombuffer(data, word.newbyteorder("<" if little_endian else ">")).astype(word)
    return (words != 0 if dtype == "bool" else words.view(held)).reshape(shape)


def raw_type(x: Fact) -> Shape:
    return shapes.concat(x.shape, (None,))


@op("DecodeRaw", Category.STRING, rule=raw_type)
def decode_raw(x: Array, *, out_type: str, little_endian: bool) -> Array:
    lengths = sorted(set(map(len, x.flat))) or [0]
    if len(lengths) > 1:
        raise OpError(
            f"The strings must have one length, but have from {lengths[0]} to {lengths[-1]} bytes."
        )
    return _reinterpret(x, lengths[0], out_type, little_endian)


def padded_raw_type(x: Fact, fixed_length: Fact, *, out_type: str) -> Shape:
    shapes.with_rank(fixed_length.shape, 0, "fixed_length")
    length = fixed_length.as_int()
    if length is not None and length < 1:
        raise ShapeError(f"fixed_length must be positive, not {length}.")
    return shapes.concat(x.shape, (None if length is None else _numbers_in(length, out_type),))


@op("DecodePaddedRaw", Category.STRING, rule=padded_raw_type)
def decode_padded_raw(
    x: Array, fixed_length: Array, *, out_type: str, little_endian: bool
) -> Array:
    return _reinterpret(x, int(fixed_length), out_type, little_endian)


def csv_type(records: Fact, defaults: list[Fact]) -> list[Shape]:
    if any((default.rank or 0) > 1 or (default.size or 0) > 1 for default in defaults):
        raise ShapeError("Each default must be one value, or empty for a required field.")
    return [records.shape] * len(defaults)


@op("DecodeCSV", Category.STRING, rule=csv_type)
def decode_csv(
    records: Array,
    defaults: list[Array],
    *,
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: tuple[int, ...],
) -> list[Array]:
    delimiter, missing = as_bytes(field_delim), (b"", as_bytes(na_value))
    if len(delimiter) != 1:
        raise OpError(f"The delimiter must be one byte, not {field_delim!r}.")
    if list(select_cols) != sorted({column for column in select_cols if column >= 0}):
        raise OpError(f"select_cols must rise from 0 or more, but is {list(select_cols)}.")
    rows = [_csv_fields(text, delimiter, use_quote_delim, select_cols) for text in records.flat]
    for index, row in enumerate(rows):
        if len(row) != len(defaults):
            raise OpError(f"Record {index} has {len(row)} fields, but needs {len(defaults)}.")

    def value(index: int, column: int, dtype: str) -> object:
        field = rows[index][column]
        if field not in missing:
            return field if dtype == "string" else parse_number(field, dtype)
        if not defaults[column].size:
            raise OpError(f"Record {index} lacks field {column}, which has no default.")
        return defaults[column].item()

    def values(column: int, held: np.dtype[np.generic]) -> Array:
        dtype = dtypes.name_of(held)
        return vector((value(index, column, dtype) for index in range(len(rows))), held)

    return [values(i, default.dtype).reshape(records.shape) for i, default in enumerate(defaults)]


def _csv_fields(
    record: bytes, delimiter: bytes, quotes: bool, selected: tuple[int, ...]
) -> list[bytes]:
    """Not the csv module, which needs text and accepts stray quotes that TensorFlow refuses."""
    mark = re.escape(delimiter)
    body = rb'"(?:[^"]|"")*+"|[^"\r\n%s]*' if quotes else rb"[^\r\n%s]*"
    pattern = re.compile(rb"[\r\n]*(%s)(%s|\Z)" % (body % mark, mark))
    fields: list[bytes] = []
    position, more = 0, bool(record)
    while more and not (selected and len(fields) > selected[-1]):
        match = pattern.match(record, position)
        if match is None:
            raise OpError(f"In {quoted(record)}, field {len(fields)} has a stray quote or newline.")
        field, position, more = match[1], match.end(), bool(match[2])
        if field or more or not match[0]:  # line breaks alone do not make a last field
            fields.append(field[1:-1].replace(b'""', b'"') if quotes and b'"' in field else field)
    return [fields[column] for column in selected if column < len(fields)] if selected else fields


@op("SerializeTensor", Category.STRING, rule=scalar_shape)
def serialise_tensor(x: Array, *, T: str) -> Array:
    dtypes.to_numpy(T)  # refuses a resource or a variant
    check_text_size(total_length(x) if T == "string" else x.nbytes)
    return np.array(encode_tensor(x, T).SerializeToString(), object)


def parse_tensor_type(serialized: Fact) -> Shape:
    shapes.with_rank(serialized.shape, 0, "The serialised tensor")
    return None


@op("ParseTensor", Category.STRING, rule=parse_tensor_type)
def parse_tensor(serialized: Array, *, out_type: str) -> Array:
    try:
        literal = TensorLiteral(message_class("TensorProto").FromString(serialized.item()))
        if literal.dtype != out_type:
            raise OpError(f"The serialised tensor holds {literal.dtype}, not {out_type}.")
        return literal.array
    except (DecodeError, GraphError):
        raise OpError(f"{quoted(serialized.item())} is not a serialised tensor.") from None
