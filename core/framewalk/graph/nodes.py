"""Nodes, and the names of their outputs."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from framewalk.errors import GraphError
from framewalk.graph.attrs import Attrs
from framewalk.graph.signatures import Arg, Signature
from framewalk.schemas import Proto

T = TypeVar("T")

PARAMETER = "_Arg"  # the op of the nodes that stand for a function's parameters
PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2"})
VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
ENTERS = frozenset({"Enter", "RefEnter"})
EXITS = frozenset({"Exit", "RefExit"})
MERGES = frozenset({"Merge", "RefMerge"})
SWITCHES = frozenset({"Switch", "RefSwitch"})
NEXT_ITERATIONS = frozenset({"NextIteration", "RefNextIteration"})
WHILES = frozenset({"While", "StatelessWhile"})
IFS = frozenset({"If", "StatelessIf"})
CASES = frozenset({"Case", "StatelessCase"})
CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall", "BatchFunction"})

FORWARDING = ENTERS | EXITS | NEXT_ITERATIONS | {"Identity", "RefIdentity", "LoopCond"}
PASSING_ON = FORWARDING | SWITCHES | MERGES | {PARAMETER}  # these never compute a new value


class TensorRef(NamedTuple):
    """One output of a node."""

    node: str
    port: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"

    @classmethod
    def parse(cls, name: str) -> "TensorRef":
        """Read "add:1", or "add" for output 0."""
        node, colon, port = name.rpartition(":")
        if colon and port.isdecimal() and len(port) < 10:
            return cls(node, int(port))
        return cls(name, 0)


def canonical(tensor: str) -> str:
    """With its port, as "add:0"."""
    return str(TensorRef.parse(tensor))


class Node:
    """A node as the file states it. Its inputs may name nodes that do not exist."""

    __slots__ = (
        "_outputs",
        "attrs",
        "control_inputs",
        "inputs",
        "name",
        "op",
        "proto",
        "signature",
    )

    def __init__(self, proto: Proto, signature: Signature | None) -> None:
        self.proto = proto
        self.name: str = proto.name
        self.op: str = proto.op
        self.signature = signature  # None for an op that nobody has described
        self.attrs = Attrs(proto, signature.defaults if signature else {})
        self.inputs: tuple[TensorRef, ...] = ()
        self.control_inputs: tuple[str, ...] = ()
        self._outputs: tuple[str | None, ...] | None = None

    def __repr__(self) -> str:
        return f"<{self.op} {self.name}>"

    @property
    def device(self) -> str:
        return self.proto.device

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
        return self._dtypes_of(self.signature.inputs if self.signature else ())

    def _dtypes_of(self, args: tuple[Arg, ...]) -> tuple[str | None, ...]:
        if len(args) == 1:
            return args[0].dtypes(self.attrs)
        return tuple([dtype for arg in args for dtype in arg.dtypes(self.attrs)])

    def check_attribute(self, name: str) -> None:
        kind = self.signature.attr_kinds.get(name, "") if self.signature else ""
        if self.attrs.is_misstated(name, kind):
            raise GraphError(f"Its attribute {name} must be of the kind {kind}.")

    def input_args(self) -> list[Arg]:
        """The signature's argument for each input."""
        args = self.signature.inputs if self.signature else ()
        return [arg for arg in args for _ in arg.dtypes(self.attrs)]

    def input_spans(self) -> list[int | slice]:
        """Where each of the signature's arguments lies among the inputs."""
        spans: list[int | slice] = []
        end = 0
        for arg in self.signature.inputs if self.signature else ():
            if arg.is_list:
                start, end = end, end + len(arg.dtypes(self.attrs))
                spans.append(slice(start, end))
            else:
                spans.append(end)
                end += 1
        if end != len(self.inputs):
            raise GraphError(f"{self.op} takes {end} inputs here, but has {len(self.inputs)}.")
        return spans

    def group_inputs(self, inputs: Sequence[T]) -> list[Any]:
        """One item per argument, as kernels and rules take them: a value, or a list of values."""
        return [inputs[span] for span in self.input_spans()]
