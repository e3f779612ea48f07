"""The small language of breakpoint conditions and watches. It is evaluated, never `eval`ed."""

import ast
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.debug.moment import Moment
from framewalk.debug.steps import Output
from framewalk.dtypes import Array, part_at
from framewalk.engine.feeding import convert
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats.literals import parse_literal
from framewalk.graph.types import TensorType, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops.values import Value

MAX_EXPRESSION_LENGTH = 1000

_REDUCTIONS = ("min", "max", "sum", "mean", "std", "any", "all", "argmin", "argmax")


def _reduction(name: str) -> Callable[..., Any]:
    return lambda x, axis=None: getattr(np, name)(x, axis)


# Wrapped, since a further argument to NumPy's own would be an array to overwrite.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda x: np.abs(x),
    "sqrt": lambda x: np.sqrt(x),
    "exp": lambda x: np.exp(x),
    "log": lambda x: np.log(x),
    "isnan": lambda x: np.isnan(x),
    "isinf": lambda x: np.isinf(x),
    "isfinite": lambda x: np.isfinite(x),
    "len": len,
    "shape": lambda x: np.shape(x),
    "size": lambda x: np.size(x),
    "norm": lambda x: np.sqrt(np.sum(np.abs(x).astype(float) ** 2)),
    **{name: _reduction(name) for name in _REDUCTIONS},
}
_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_ATTRIBUTES = {"shape", "size", "ndim", "T", "real", "imag"}
_REFUSED = (ast.Lambda, ast.comprehension, ast.JoinedStr, ast.Starred, ast.keyword, ast.NamedExpr)

HELP = (
    'Use value, inputs[0], iteration, position, a tensor as t("while/add:0") or by a plain name, '
    f"indexing, arithmetic, comparisons, and {', '.join(sorted(_FUNCTIONS))}."
)


@lru_cache(256)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise UsageError(f"An expression may be {MAX_EXPRESSION_LENGTH} characters long at most.")
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"Cannot read {text}: {error.args[0]}. {HELP}") from None
    for node in ast.walk(tree):
        is_closed = isinstance(node, ast.Attribute) and node.attr not in _ATTRIBUTES
        if is_closed or isinstance(node, _REFUSED):
            raise UsageError(f"{ast.unparse(node).strip()} is not allowed here. {HELP}")
    return tree.body


def evaluate(text: str, moment: Moment, names: Mapping[str, Any] | None = None) -> Any:
    """`names` go before the usual ones."""
    import simpleeval

    evaluator = simpleeval.EvalWithCompoundTypes(
        simpleeval.DEFAULT_OPERATORS | _OPERATORS,
        {**_FUNCTIONS, "t": moment.value},
        lambda node: names[node.id] if names and node.id in names else _look_up(node.id, moment),
    )
    try:
        with np.errstate(all="ignore"):
            return evaluator.eval(text, parse(text))
    except FramewalkError:
        raise
    except Exception as error:  # whatever NumPy makes of what the user typed
        raise UsageError(f"Cannot work out {text}: {error}") from None
    finally:
        evaluator.nodes.clear()  # a cycle, which would keep the recording until it is collected


def holds(condition: str, moment: Moment) -> bool:
    """A tensor of truth values holds if any of them does."""
    return bool(np.any(evaluate(condition, moment)))


def _size_checked(function: np.ufunc) -> Callable[[Any, Any], Any]:
    def apply(x: Any, y: Any) -> Any:
        if any(np.asarray(side).dtype.kind in "OSU" for side in (x, y)):
            raise TypeError("only numbers can be used here")
        if np.shape(x) != np.shape(y):
            check_tensor_size(np.broadcast_shapes(np.shape(x), np.shape(y)), 1)
        return function(x, y)

    return apply


_OPERATORS = {kind: _size_checked(function) for kind, function in _ARITHMETIC.items()}


def _look_up(name: str, moment: Moment) -> Any:
    step = moment.step
    if name == "position":
        return moment.position
    if name == "iteration":
        loop = moment.iteration.loop
        return loop.number if loop else -1
    if name == "value":
        live = [output for output in (step.outputs() if step else ()) if output.is_live]
        return live[0].value if live else np.zeros(0)
    if name == "inputs":
        sources = step.inputs() if step else []
        return [source and source.value_at(moment.position - 1) for source in sources]
    if name in ("nan", "inf"):
        return float(name)
    return moment.value(name)


def watch_for(tensor: str) -> str:
    return f"t({json.dumps(tensor.removesuffix(':0'), ensure_ascii=False)})"


def watched(expression: str, moment: Moment) -> Value:
    """An array wherever the result makes one, so that it can be shown as a tensor."""
    result = evaluate(expression, moment)
    if isinstance(result, bytes):
        return np.array(result, object)
    if isinstance(result, np.generic | int | float | complex | tuple | list):
        with suppress(ValueError):
            if (array := np.asarray(result)).dtype.kind in "biufcV":
                return array
        return str(result)
    return result


def altered(moment: Moment, output: Output, text: str, place: str = "") -> Array:
    """The output's value with all of it, or the part at an index, set to what was typed.

    `text` is a literal, or an expression in which `value` is the part being replaced.
    """
    old = output.value
    if not isinstance(old, np.ndarray) or output.resource is not None:
        raise UsageError(
            f"{output.name} is not a plain tensor. Change a value that is read from it."
        )
    new, index = old.copy(), _index(place, old.shape)
    part, dtype = part_at(old, index), dtypes.name_of(old.dtype)
    if dtype != "string" and re.search(r"\bvalue\b", text):
        given = convert(evaluate(text, moment, {"value": part}), dtype)
    else:
        given = parse_literal(text, TensorType(dtype, None))
    try:
        part_at(new, index)[...] = given
    except ValueError:
        shapes = f"{format_shape(given.shape)} does not fit {format_shape(part.shape)}"
        raise UsageError(f"A value of shape {shapes}. Give one number, or that shape.") from None
    return new


def _index(text: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    words = text.strip("[] ").replace(",", " ").split()
    if all(re.fullmatch(r"-?\d{1,18}", word) for word in words) and len(words) <= len(shape):
        index = tuple(map(int, words))
        if all(-size <= at < size for at, size in zip(index, shape, strict=False)):
            return index
    raise UsageError(
        f"{text} is not an index into shape {format_shape(shape)}. Type one such as 0, or none."
    )
