"""Sources, control flow, and the ops that pass a tensor on unchanged."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, UsageError
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.traits import CALLING, CROSSING, Role, Trait
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.facts import MAX_TRACKED_ELEMENTS, Fact
from framewalk.ops.joins import join_facts
from framewalk.ops.registry import Category, built_in, op, type_only
from framewalk.ops.values import DEAD, Value

_MAX_TRACKED_FLOATS = 16  # enough for scales and ranges; weights are never decoded for this


def constant_type(*, value: StoredTensor) -> Fact:
    is_index = dtypes.is_integer(value.dtype) or value.dtype == "bool"
    if value.dtype in dtypes.NUMPY and value.size <= (
        MAX_TRACKED_ELEMENTS if is_index else _MAX_TRACKED_FLOATS
    ):
        return Fact(value.shape, value=value.array)
    return Fact(value.shape)


@op("Const HostConst", Category.SOURCE, rule=constant_type)
def constant(*, value: StoredTensor, dtype: str) -> Array:
    if value.dtype != dtype:
        raise OpError(f"Its dtype is {dtype}, but it holds {value.dtype}. Export the graph again.")
    return value.array


def declared_shape(*_: Fact, shape: Shape) -> Shape:
    return shape


@op("Placeholder PlaceholderV2", Category.SOURCE, rule=declared_shape, ignores=("shape",))
def placeholder(*, dtype: str) -> Array:
    raise UsageError(f"This placeholder has no value. Feed it a {dtype} tensor.")


@op("PlaceholderWithDefault", Category.SOURCE, rule=declared_shape, ignores=("shape",))
def placeholder_with_default(default: Array) -> Array:
    return default


def same_fact(x: Fact) -> Fact:
    return x


def same_facts(xs: list[Fact]) -> list[Fact]:
    return list(xs)


def switch_type(data: Fact, predicate: Fact) -> list[Fact]:
    shapes.with_rank(predicate.shape, 0, "The predicate")
    return [data, data]


def merge_type(inputs: list[Fact]) -> list[Fact]:
    return [reduce(join_facts, inputs), Fact(())]


def decided_by_inference(*_: object) -> None:
    """Parameters and calls get their types from the other side of the call."""


built_in(TENSORFLOW.ops_with(*CROSSING), Category.CONTROL, rule=same_fact)
built_in(TENSORFLOW.ops_with(Role.LOOP_CONDITION), Category.CONTROL, rule=shapes.scalar_shape)
built_in(TENSORFLOW.ops_with(Role.IDENTITY), Category.ARRAY, rule=same_fact)
built_in(TENSORFLOW.ops_with(Role.SWITCH), Category.CONTROL, rule=switch_type)
built_in(TENSORFLOW.ops_with(Role.MERGE), Category.CONTROL, rule=merge_type)
built_in(TENSORFLOW.ops_with(*CALLING), Category.CONTROL, rule=decided_by_inference)
built_in(TENSORFLOW.ops_with(Role.PARAMETER), Category.SOURCE, rule=decided_by_inference)


@op(
    "StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst DebugGradientIdentity",
    Category.ARRAY,
    rule=same_fact,
    ignores=("message",),
)
def identity(x: Value) -> Value:
    return x


def switch_n_type(data: Fact, index: Fact, *, num_outs: int) -> list[Fact]:
    shapes.with_rank(index.shape, 0, "The index")
    return [data] * num_outs


@op("_SwitchN", Category.CONTROL, rule=switch_n_type)
def switch_n(data: Value, index: Array, *, num_outs: int) -> list[Value]:
    """A Case, once it is lowered. An index that is out of range picks the last output."""
    chosen = int(index) if 0 <= index < num_outs else num_outs - 1
    return [data if port == chosen else DEAD for port in range(num_outs)]


@op("IdentityN", Category.ARRAY, rule=same_facts)
def identity_n(xs: list[Value]) -> list[Value]:
    return xs


@op("NoOp ControlTrigger", Category.CONTROL, rule=shapes.no_outputs)
def no_op() -> None:
    """Only its control edges matter."""


@op("FakeParam", Category.CONTROL, rule=lambda: None)
def fake_param(*, dtype: str, shape: Shape) -> Array:
    """Fills the place of an output that only the other branch computes."""
    return dtypes.zeros(tuple(dim if isinstance(dim, int) else 0 for dim in shape or ()), dtype)


def truth(predicate: Array) -> bool:
    """How If and While read a predicate: any tensor with an axis is true unless it is empty."""
    return bool(predicate.size if predicate.ndim else predicate.item())


def holds(predicate: Array, node: Node) -> bool:
    """How this loop or conditional reads its predicate."""
    if Trait.TESTS_ELEMENT not in node.traits:
        return truth(predicate)
    if predicate.size != 1:
        raise OpError(f"The predicate must have one element, not {format_shape(predicate.shape)}.")
    return bool(predicate.item())


@op("ToBool", Category.CONTROL, rule=shapes.scalar_shape)
def to_bool(x: Array) -> bool:
    return truth(x)


@op("DeviceIndex", Category.CONTROL, rule=shapes.scalar_shape)
def device_index(*, device_names: tuple[str, ...]) -> int:
    """Picks the branch of a Case that is written for the CPU, or else its default one."""
    return (*device_names, "CPU").index("CPU")


def ensure_shape_type(x: Fact, *, shape: Shape) -> Fact:
    merged = shapes.merge(x.shape, shape, "The tensor's shape and the required one")
    return Fact(merged, value=x.value, partial=x.partial, content=x.content)


@op("EnsureShape", Category.ARRAY, rule=ensure_shape_type, ignores=("shape",))
def ensure_shape(x: Value) -> Value:
    return x


@op("Assert", Category.CONTROL, rule=shapes.no_outputs)
def assert_true(condition: Array, data: Sequence[Array], *, summarize: int) -> None:
    if condition.ndim:
        raise OpError(f"The condition must be a scalar, not {format_shape(condition.shape)}.")
    if not condition:
        shown = " ".join(_summarise(item, summarize) for item in data)
        raise OpError(f"The assertion failed: {shown}")


def _summarise(tensor: Array, count: int) -> str:
    items = tensor.ravel()[: count if count >= 0 else None].tolist()
    words = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in items]
    return f"[{' '.join(map(str, words))}{' …' if len(items) < tensor.size else ''}]"


@op("CheckNumerics CheckNumericsV2", Category.MATH, rule=shapes.same_shape)
def check_numerics(x: Array, *, message: str) -> Array:
    counts = {"NaN": np.isnan(x).sum(), "infinite": np.isinf(x).sum()}
    if found := " and ".join(f"{count} {kind}" for kind, count in counts.items() if count):
        raise OpError(f"{message}: the tensor has {found} of {x.size} elements.".lstrip(": "))
    return x


def python_function_type(_inputs: list[Fact], *, Tout: tuple[str, ...]) -> list[Shape]:
    return [None] * len(Tout)


type_only("PyFunc PyFuncStateless EagerPyFunc", Category.IO, rule=python_function_type)
