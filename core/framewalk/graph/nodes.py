"""Nodes, and the names of their outputs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.errors import GraphError
from framewalk.graph.quantisation import Quantisation, QuantisedType
from framewalk.graph.signatures import Arg, Signature, positional_signature
from framewalk.graph.traits import Dialect
from framewalk.graph.types import Shape

T = TypeVar("T")
Span: TypeAlias = int | slice | None  # of an argument among the inputs; None if it is left out


class TensorRef(NamedTuple):
    """One output of a node."""

    node: str
    port: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"

    @classmethod
    def parse(cls, name: str) -> "TensorRef":
        """Read "add:1", or "add" for output 0."""
        if ":" in name:
            node, _, port = name.rpartition(":")
            if port.isdecimal() and len(port) < 10:
                return cls(node, int(port))
        return tuple.__new__(cls, (name, 0))  # skips a Python call for each edge of a graph


def canonical(tensor: str) -> str:
    """With its port, as "add:0"."""
    return str(TensorRef.parse(tensor))


class StatedTensor(NamedTuple):
    """What a file that names its tensors says of one."""

    name: str  # empty if it has none
    dtype: str | None = None
    shape: Shape = None
    quantisation: Quantisation | None = None


class Node:
    """A node of any format, as its file states it. Its inputs may name nodes that do not exist.

    An input of None is an optional one that is left out. `inputs` holds only the real edges, and
    a kernel or rule gets None in that place. Give either `output_dtypes`, or a `signature` that
    works them out from `attrs`; with neither, this is an op that nobody has described.
    """

    __slots__ = (
        "_outputs",
        "absent_inputs",
        "attrs",
        "control_inputs",
        "dialect",
        "inputs",
        "name",
        "op",
        "role",
        "signature",
        "traits",
    )
    stated_outputs: tuple[StatedTensor, ...] = ()
    obstacle = ""  # why its runtime will refuse it, where a reader can tell
    number: int | None = None  # by which its runtime's errors name it

    def __init__(
        self,
        name: str,
        op: str,
        dialect: Dialect,
        inputs: Sequence[TensorRef | None] = (),
        *,
        control_inputs: Sequence[str] = (),
        attrs: Mapping[str, Any] | None = None,
        output_dtypes: Sequence[str | None] | None = None,
        signature: Signature | None = None,
    ) -> None:
        if signature is None and output_dtypes is not None:
            signature = positional_signature(op, len(inputs), len(output_dtypes))
        self.name = name
        self.op = op
        self.dialect = dialect
        self.role, self.traits = dialect.meaning(op)
        self.signature = signature
        self.attrs: Mapping[str, Any] = attrs or {}
        self.inputs = tuple([tensor for tensor in inputs if tensor is not None])
        self.absent_inputs = tuple([i for i, tensor in enumerate(inputs) if tensor is None])
        self.control_inputs = tuple(control_inputs)
        self._outputs = None if output_dtypes is None else tuple(output_dtypes)

    def __repr__(self) -> str:
        return f"<{self.op} {self.name}>"

    @property
    def label(self) -> str:
        """Its op, and its number if it has one."""
        return self.op if self.number is None else f"{self.op} #{self.number}"

    def quantisation(self, port: int) -> Quantisation | None:
        return self.stated_outputs[port].quantisation if port < len(self.stated_outputs) else None

    def quantised_type(self, port: int) -> QuantisedType | None:
        """None unless that output holds integers that stand for real numbers."""
        for _, dtype, shape, quantisation in self.stated_outputs[port : port + 1]:
            if dtype and dtypes.is_integer(dtype) and quantisation and quantisation.scales.size:
                return QuantisedType(dtype, shape, quantisation)
        return None

    @property
    def device(self) -> str:
        return ""

    @property
    def stated_attributes(self) -> Collection[str]:
        """Those that the file gives, and that do not just have their defaults."""
        return self.attrs.keys()

    @property
    def unknown_attributes(self) -> list[str]:
        """Those that it states but its op does not have, where a format can tell."""
        return []

    @property
    def declared_shape(self) -> Shape:
        """The shape that an input asks for."""
        shape = self.attrs.get("shape")
        return shape if type(shape) is tuple else None

    @property
    def sources(self) -> list[str]:
        """The nodes that this one waits for, by data edges and then by control edges."""
        return [*[tensor.node for tensor in self.inputs], *self.control_inputs]

    @property
    def output_dtypes(self) -> tuple[str | None, ...]:
        """Empty for an op without a signature. Raises GraphError for malformed attributes."""
        if self._outputs is None:
            self._outputs = self._dtypes_of(self.signature.outputs if self.signature else ())
        return self._outputs

    @property
    def input_dtypes(self) -> tuple[str | None, ...]:
        """The dtypes that the op expects, which the inputs may fail to have."""
        return self._dtypes_of(self._given_args())

    def _dtypes_of(self, args: tuple[Arg, ...]) -> tuple[str | None, ...]:
        if len(args) == 1:
            return args[0].dtypes(self.attrs)
        return tuple([dtype for arg in args for dtype in arg.dtypes(self.attrs)])

    def check_attribute(self, name: str) -> None:
        """Raises GraphError if the file gives it a value of the wrong kind, where a format can."""

    def _given_args(self) -> tuple[Arg, ...]:
        args = self.signature.inputs if self.signature else ()
        if not self.absent_inputs:
            return args
        return tuple([arg for i, arg in enumerate(args) if i not in self.absent_inputs])

    def input_args(self) -> list[Arg]:
        """The signature's argument for each input."""
        return [arg for arg in self._given_args() for _ in arg.dtypes(self.attrs)]

    def input_spans(self) -> list[Span]:
        """Where each of the signature's arguments lies among the inputs."""
        check_cancelled()  # for the passes that ask this of each node: checking and planning
        spans: list[Span] = []
        end = 0
        for arg in self._given_args():
            if arg.is_list:
                start, end = end, end + len(arg.dtypes(self.attrs))
                spans.append(slice(start, end))
            else:
                spans.append(end)
                end += 1
        if end != len(self.inputs):
            raise GraphError(f"{self.op} takes {end} inputs here, but has {len(self.inputs)}.")
        for place in self.absent_inputs:
            spans.insert(place, None)
        return spans

    def group_inputs(self, inputs: Sequence[T]) -> list[Any]:
        """One item per argument, as kernels and rules take them: a value, a list, or None."""
        args = self._given_args()
        if len(args) == len(inputs) == len(self.inputs) and not self.absent_inputs:
            for arg in args:
                if arg.is_list:
                    break
            else:  # as most ops are
                return list(inputs)
        return [None if span is None else inputs[span] for span in self.input_spans()]
