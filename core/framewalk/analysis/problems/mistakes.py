"""What runs, but is seldom what its author meant."""

import re
from collections.abc import Iterator
from copy import copy

import numpy as np

from framewalk import dtypes
from framewalk.analysis.problems import tensorflow
from framewalk.analysis.problems.loops import CarriedValue, CountedLoop, loops_in
from framewalk.analysis.problems.problem import Problem
from framewalk.analysis.reading import fact_of, origin, producer
from framewalk.dtypes import Array
from framewalk.errors import AccessRefused, FileError, FramewalkError, GraphError, LimitError
from framewalk.graph.calls import Body
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensors import StoredTensor, TensorLiteral, encode_shape
from framewalk.graph.traits import Role, Trait
from framewalk.graph.types import format_shape
from framewalk.inference import Types
from framewalk.limits import check_tensor_size

_TRAINING_FLAG = re.compile(r"train|phase", re.IGNORECASE)
_DROPOUT_RATE = re.compile(r"keep_?prob|dropout", re.IGNORECASE)


def likely_mistakes(body: Body, types: Types) -> Iterator[Problem]:
    returned = {tensor.node for tensor in body.function.returns} if body.function else set()
    for node in body.graph.nodes.values():
        path = body.prefix + node.name
        is_used = bool(body.graph.consumers[node.name]) or node.name in returned
        if node.role is Role.CONSTANT:
            yield from _constant(body.graph, node, path)
        elif node.role is Role.INPUT and is_used:
            yield from _training_flag(body.graph, node, path)
        elif body.function and body.calls_functions(node):
            yield from _endless_recursion(body, node, path)
        elif not is_used and tensorflow.returns_its_write(node) and not _is_gradient(path):
            result = "flow" if Trait.USES_ARRAY in node.traits else "new list"
            message = (
                f"Nothing uses the {result} that this write returns, so no read will see it. "
                "Keep the result, as in `array = array.write(i, value)`."
            )
            yield Problem("warning", path, message, "unused-write")
    for _, loop in loops_in(body, types):
        for variable in loop.variables:
            yield from _growth(loop, variable)


def _is_gradient(path: str) -> bool:
    """TensorFlow wrote such code itself, so its user could do nothing about a warning."""
    return re.search(r"(^|/)gradient(s|_tape)(_\d+)?/", path) is not None


def _constant(graph: Graph, node: Node, path: str) -> Iterator[Problem]:
    literal = node.attrs.get("value")
    if not isinstance(literal, StoredTensor):
        return
    is_converted = not isinstance(literal, TensorLiteral)
    if is_converted and not dtypes.is_float(literal.dtype):
        return
    try:
        if literal.dtype in dtypes.NUMPY:
            check_tensor_size(literal.shape, dtypes.NUMPY[literal.dtype].itemsize)
        values = _stored_values(literal)
    except LimitError as error:
        yield Problem("warning", path, error.message, "too-large")
        return
    except GraphError as error:
        yield Problem("error", path, error.message, "malformed-node")
        return
    except (AccessRefused, FileError) as error:
        yield Problem("warning", path, error.message, "unreadable-weights")
        return
    except FramewalkError:
        return  # of a dtype that NumPy lacks
    if not (dtypes.is_float(literal.dtype) or dtypes.is_complex(literal.dtype)):
        return
    with np.errstate(all="ignore"):
        if np.isfinite(values).all():
            return
        has_nan = np.isnan(values).any()
        first = int((np.isnan(values) if has_nan else np.isinf(values)).argmax())
    users = graph.consumers[node.name]
    is_bound = bool(users) and all(map(tensorflow.takes_a_bound, users))
    if not has_nan and (is_bound or is_converted):  # converters write infinite bounds and masks
        return
    found = "NaN" if has_nan else "an infinity"
    if literal.size > 1:
        message = (
            f"This constant holds {found} at {_position(first, literal.shape)}. "
            "Unless that is meant, check whether training diverged before the graph was exported."
        )
    else:
        message = f"This constant is {found}. Check that it is masked before it reaches a result."
    yield Problem("warning", path, message, "non-finite-constant")


def _stored_values(literal: StoredTensor) -> Array:
    """Without filling a large tensor from a short list, and without keeping a decoded copy."""
    if not isinstance(literal, TensorLiteral):
        return copy(literal).array
    proto = literal.proto
    if not proto.tensor_content and min(literal.shape, default=0) > 0:
        proto = type(proto).FromString(proto.SerializeToString())
        proto.tensor_shape.CopyFrom(encode_shape((min(literal.size, proto.ByteSize()),)))
    return TensorLiteral(proto).array


def _position(flat: int, shape: tuple[int, ...]) -> list[int]:
    position: list[int] = []
    for size in reversed(shape):
        flat, index = divmod(flat, size)
        position.insert(0, index)
    return position


def _training_flag(graph: Graph, node: Node, path: str) -> Iterator[Problem]:
    if node.declared_shape not in ((), (1,), None):
        return
    dtype, name = node.attrs.get("dtype"), "/".join(node.name.split("/")[-2:])
    if dtype == "bool" and _TRAINING_FLAG.search(name):
        advice = "This training flag has no default. Feed False for inference."
    elif dtype == "float32" and _DROPOUT_RATE.search(name):
        advice = (
            "This dropout setting has no default. For inference, feed 1 if it is the share "
            "to keep, and 0 if it is the share to drop."
        )
    else:
        return
    yield Problem("warning", path, advice, "training-flag")


def _endless_recursion(body: Body, node: Node, path: str) -> Iterator[Problem]:
    try:
        callee = body.callees(node)[0]
    except FramewalkError:
        return  # reported as a conflict
    inner = callee
    # A role or a Switch means that a condition stands between the two calls.
    while inner.caller is not None and not inner.role:
        inner = inner.caller.body
        if any(Trait.GIVES_DEAD in member.traits for member in inner.graph.nodes.values()):
            return
        if callee.function is not None and inner.function is callee.function:
            message = (
                f"Function {callee.function.name} calls itself here with no condition, so it "
                "never returns. Put the call in a branch."
            )
            yield Problem("warning", path, message, "endless-recursion")
            return


def _growth(loop: CountedLoop, variable: CarriedValue) -> Iterator[Problem]:
    path, port = TensorRef.parse(variable.name)
    if _is_gradient(path) or not (_is_appended_to(loop, variable) or _widens(loop, variable)):
        return
    subject = "This loop variable" if loop.body is loop.condition else f"Its loop variable {port}"
    message = (
        f"{subject} starts with shape {format_shape(variable.start.shape)} and grows, so it is "
        "copied at each iteration. Converters that need fixed shapes refuse that. "
        "Collect the pieces in a TensorArray."
    )
    yield Problem("warning", path, message, "growing-shape")


def _is_appended_to(loop: CountedLoop, variable: CarriedValue) -> bool:
    last = producer(loop.body, variable.following)
    if last is None or Trait.CONCATENATES not in last.traits:
        return False
    return any(origin(loop.body, tensor) == variable.current for tensor in last.inputs)


def _widens(loop: CountedLoop, variable: CarriedValue) -> bool:
    """Whether one iteration makes it larger, and not just by giving it a size that then stays."""
    before, after = loop.types.changes.get(variable.name, (None, None))
    final = fact_of(loop.types, loop.body, variable.following).shape
    if before is None or after is None:
        return False
    if len(before) != len(after):
        return len(after) > len(before) and final is None
    return any(
        isinstance(a, int) and isinstance(b, int) and a < b and not isinstance(c, int)
        for a, b, c in zip(before, after, final or (None,) * len(after), strict=False)
    )
