"""Op signatures. TensorFlow's come from its own op list."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from framewalk import dtypes
from framewalk.errors import GraphError
from framewalk.graph.attrs import decode_attr
from framewalk.limits import MAX_OUTPUTS
from framewalk.schemas import Proto, message_class
from framewalk_resources import FOLDER


@dataclass(frozen=True, slots=True)
class Arg:
    """One named input or output of an op: a tensor, or a list of tensors."""

    name: str
    dtype: str | None = None
    type_attr: str = ""
    number_attr: str = ""
    type_list_attr: str = ""
    is_ref: bool = False
    formerly: "Arg | None" = None  # in files from before the op had `type_list_attr`

    @property
    def is_list(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)

    def dtypes(self, attrs: Mapping[str, Any]) -> tuple[str | None, ...]:
        """One entry per tensor; None where the node does not say."""
        if self.type_list_attr:
            listed = attrs.get(self.type_list_attr)
            if self.formerly and not listed:
                return self.formerly.dtypes(attrs)
            if not isinstance(listed, tuple) or not all(isinstance(name, str) for name in listed):
                raise GraphError(f"Attribute {self.type_list_attr} must be a list of dtypes.")
            return listed
        dtype = attrs.get(self.type_attr) if self.type_attr else self.dtype
        count = attrs.get(self.number_attr) if self.number_attr else 1
        if not isinstance(count, int) or not 0 <= count <= MAX_OUTPUTS:
            raise GraphError(f"Attribute {self.number_attr} must be from 0 to {MAX_OUTPUTS:,}.")
        return (dtype if isinstance(dtype, str) else None,) * count


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    """The inputs, outputs and attributes that an op takes."""

    name: str
    inputs: tuple[Arg, ...]
    outputs: tuple[Arg, ...]
    attr_kinds: Mapping[str, str]  # such as "int" or "list(type)"
    defaults: Mapping[str, Any]
    allowed: Mapping[str, tuple[Any, ...]]  # only for attributes with a closed set of values
    is_stateful: bool

    @classmethod
    def from_proto(cls, op_def: Proto) -> "Signature":
        return cls(
            op_def.name,
            tuple(map(_read_arg, op_def.input_arg)),
            tuple(map(_read_arg, op_def.output_arg)),
            {attr.name: attr.type for attr in op_def.attr},
            _read_attr_field(op_def, "default_value"),
            _read_attr_field(op_def, "allowed_values"),
            op_def.is_stateful,
        )


@cache
def positional_signature(
    op: str, inputs: int, outputs: int, names: tuple[str, ...] = ()
) -> Signature:
    """For a format whose nodes state their own dtypes. `names` are of the first inputs."""
    taken = tuple(Arg(names[at] if at < len(names) else f"input {at}") for at in range(inputs))
    given = tuple(Arg(f"output {index}") for index in range(outputs))
    return Signature(op, taken, given, {}, {}, {}, is_stateful=False)


def _read_arg(arg: Proto) -> Arg:
    dtype = dtypes.from_enum(arg.type) if arg.type else None
    return Arg(arg.name, dtype, arg.type_attr, arg.number_attr, arg.type_list_attr, arg.is_ref)


def _read_attr_field(op_def: Proto, field: str) -> dict[str, Any]:
    return {a.name: decode_attr(getattr(a, field)) for a in op_def.attr if a.HasField(field)}


@cache
def op_defs() -> Mapping[str, Proto]:
    """Every op that TensorFlow has."""
    listed = message_class("OpList").FromString((FOLDER / "ops.pb").read_bytes())
    return {op_def.name: op_def for op_def in listed.op}


# A public op only ever gains attributes that have defaults. TensorFlow's private ops need not.
_FORMER_INPUTS = {"_FusedConv2D": Arg("args", type_attr="T", number_attr="num_args")}
TFJS_OPS = {"Prelu": "Relu", "FusedDepthwiseConv2dNative": "_FusedDepthwiseConv2dNative"}


@cache
def _known_signature(op: str) -> Signature:
    signature = Signature.from_proto(op_defs()[op])
    if op not in _FORMER_INPUTS:
        return signature
    former = _FORMER_INPUTS[op]
    inputs = [replace(a, formerly=former) if a.name == former.name else a for a in signature.inputs]
    gained = {arg.type_list_attr: () for arg in inputs if arg.formerly}
    return replace(signature, inputs=tuple(inputs), defaults={**signature.defaults, **gained})


@cache
def _tfjs_signature(op: str) -> Signature:
    """The TensorFlow.js converter makes each of its own ops out of a node of TensorFlow's."""
    former = _known_signature(TFJS_OPS[op])
    if op == "Prelu":
        inputs = (*former.inputs, Arg("alpha", type_attr="T"))
        return replace(former, name=op, inputs=inputs, defaults={"T": "float32"})
    plain = _known_signature("DepthwiseConv2dNative")
    kinds, defaults = (
        {**former.attr_kinds, **plain.attr_kinds},
        {**former.defaults, **plain.defaults},
    )
    return replace(former, name=op, attr_kinds=kinds, defaults=defaults, allowed=plain.allowed)


def signature_of(op: str) -> Signature | None:
    if op in op_defs():
        return _known_signature(op)
    return _tfjs_signature(op) if op in TFJS_OPS else None
