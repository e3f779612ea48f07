"""The edits, which hold only plain data. A `path` names a node, and a `tensor` is "path:port"."""

import base64
import re
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeAlias, get_args

import numpy as np
from google.protobuf.message import DecodeError

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats.feeds import parse_literal
from framewalk.formats.fitting import fit_dtype, from_nested
from framewalk.graph.nodes import TensorRef
from framewalk.graph.tensors import TensorLiteral, encode_tensor
from framewalk.graph.types import TensorType
from framewalk.limits import check_tensor_size
from framewalk.schemas import message_class


@dataclass(frozen=True)
class EditValue:
    """A literal as it was typed, or else an exact array. One number fills a tensor of any shape."""

    text: str = ""
    data: bytes = field(default=b"", repr=False)  # a TensorProto

    @classmethod
    def of(cls, array: Array) -> Self:
        return cls(data=encode_tensor(array).SerializeToString())

    @classmethod
    def like(cls, value: object, wanted: TensorType) -> Self:
        """From an array, or from Python's numbers, strings and lists."""
        is_array = isinstance(value, np.ndarray | np.generic)
        nested = np.asarray(value).tolist() if is_array and wanted.dtype == "string" else value
        is_array &= nested is value
        return cls.of(np.asarray(value) if is_array else from_nested(nested, wanted.dtype))

    @property
    def stored(self) -> Array:
        try:
            return TensorLiteral(message_class("TensorProto").FromString(self.data)).array
        except DecodeError as error:
            raise UsageError("The value of an edit is damaged. Make the edit again.") from error

    def array(self, like: TensorType) -> Array:
        """Of this dtype. Its shape may be another."""
        if self.data:
            array = fit_dtype(self.stored, like.dtype)
        else:
            is_text = like.dtype == "string" and like.shape == ()
            array = parse_literal(self.text, like if is_text else TensorType(like.dtype, None))
        sizes = [dim for dim in like.shape or () if isinstance(dim, int)]
        if array.ndim or len(sizes) != len(like.shape or ()):
            return array
        check_tensor_size(sizes, dtypes.to_numpy(like.dtype or "float32").itemsize)
        return np.broadcast_to(array, sizes).copy()


@dataclass(frozen=True)
class SetConstant:
    """Gives a constant another value."""

    path: str
    value: EditValue


@dataclass(frozen=True)
class SetWeight:
    """Gives a variable another saved value. `path` is the node that declares it."""

    path: str
    value: EditValue


@dataclass(frozen=True)
class SetAttribute:
    """Sets an attribute to what `text` says, or with None removes it."""

    path: str
    name: str
    text: str | None


@dataclass(frozen=True)
class Bypass:
    """Passes on an earlier tensor in a node's place: by default, its first input of that dtype."""

    path: str
    source: str = ""


@dataclass(frozen=True)
class SetInputShape:
    """Changes an input's shape, and the sizes that follow from it. None leaves an axis open."""

    path: str
    shape: tuple[int | None, ...]


@dataclass(frozen=True)
class FixInput:
    """Turns an input into a constant, and drops the branches that are then never taken."""

    path: str
    value: EditValue


@dataclass(frozen=True)
class KeepValue:
    """Puts a constant in the place of a node's output, such as a stand-in or a what-if's value."""

    tensor: str
    value: EditValue


@dataclass(frozen=True)
class RenameOutput:
    """Gives an output another key in its signature, or without one, another name."""

    tensor: str
    name: str


@dataclass(frozen=True)
class MakeInput:
    """Puts a placeholder in the place of a top-level tensor, such as an iterator's output."""

    tensor: str


@dataclass(frozen=True)
class RestoreVariables:
    """Makes the graph's restore op fill the variables that it skips. `path` is one of them."""

    path: str


@dataclass(frozen=True)
class DropPins:
    """Lets every node run on any device. `path` is one that is pinned."""

    path: str


@dataclass(frozen=True)
class DropUpdate:
    """Makes a node that needs a variable work on the constant that freezing left in its place."""

    path: str


@dataclass(frozen=True)
class InitialiseFirst:
    """Makes all that read the table at `path` wait for its initialiser."""

    path: str


@dataclass(frozen=True)
class UseMovingStatistics:
    """Takes each batch norm that has moving statistics out of training mode. `path` is one."""

    path: str


Edit: TypeAlias = (
    SetConstant
    | SetWeight
    | SetAttribute
    | Bypass
    | SetInputShape
    | FixInput
    | KeepValue
    | RenameOutput
    | MakeInput
    | RestoreVariables
    | DropPins
    | DropUpdate
    | InitialiseFirst
    | UseMovingStatistics
)

# Workspaces hold these names, so a class cannot be renamed without keeping its old one here.
_KINDS = {re.sub(r"\B(?=[A-Z])", "-", kind.__name__).lower(): kind for kind in get_args(Edit)}


def touched(edit: Edit) -> tuple[str, ...]:
    """The paths of the nodes to mark as edited."""
    if isinstance(edit, KeepValue | RenameOutput | MakeInput):
        return (TensorRef.parse(edit.tensor).node,)
    return (edit.path,)


def edit_as_json(edit: Edit) -> dict[str, Any]:
    data: dict[str, Any] = {"kind": next(key for key, it in _KINDS.items() if it is type(edit))}
    for name, value in vars(edit).items():
        if isinstance(value, EditValue):
            value = {"tensor": base64.b64encode(value.data).decode()} if value.data else value.text
        data[name] = list(value) if isinstance(value, tuple) else value
    return data


def edit_from_json(data: object) -> Edit:
    match data:
        case {"kind": str(name), **rest} if name in _KINDS:
            try:
                kind = _KINDS[name]
                return kind(*(_read_field(it.name, rest[it.name]) for it in fields(kind)))
            except (KeyError, ValueError) as error:
                raise UsageError(f"An edit ({name}) is damaged. Make it again.") from error
    raise UsageError("An edit is of a kind that this Framewalk does not know. Update Framewalk.")


def _read_field(name: str, value: object) -> object:
    match name, value:
        case "value", str(text):
            return EditValue(text)
        case "value", {"tensor": str(data)} if data:
            return EditValue(data=base64.b64decode(data, validate=True))
        case "shape", list(sizes) if all(it is None or type(it) is int for it in sizes):
            return tuple(sizes)
        case "text", None:
            return None
        case _, str() if name != "shape":
            return value
    raise ValueError(name)
