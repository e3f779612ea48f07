"""Reads an expression, looks up what it names, and works it out."""

import ast
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from framewalk.debug.expressions.arithmetic import Arithmetic, TooSlow
from framewalk.debug.moment import Moment
from framewalk.errors import FramewalkError, UsageError
from framewalk.ops.values import Value

MAX_EXPRESSION_LENGTH = 1000

_ATTRIBUTES = {"shape", "size", "ndim", "T", "real", "imag"}
_REFUSED = (
    ast.Lambda,
    ast.comprehension,
    ast.JoinedStr,
    ast.Starred,
    ast.keyword,
    ast.NamedExpr,
    ast.Is,
    ast.IsNot,
)

HELP = (
    'Use value, inputs[0], iteration, position, a tensor as t("while/add:0") or by a plain name, '
    f"indexing, arithmetic, comparisons, and {', '.join(sorted(Arithmetic().functions))}."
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
            raise UsageError(f"{ast.unparse(node).strip() or '`is`'} is not allowed here. {HELP}")
    return tree.body


class Expression:
    """An expression with the values that it names. Any thread may work it out, run or no run."""

    def __init__(self, text: str, moment: Moment, names: Mapping[str, Any] | None = None) -> None:
        """`names` go before the usual ones."""
        self._text, self._names = text, dict(names or {})
        self._tensors: dict[str, Any] = {}
        variables, tensors = _mentions(text)
        for name in variables - self._names.keys():
            self._names[name] = _or_error(partial(_look_up, name, moment))
        for name in tensors:
            self._tensors[name] = _or_error(partial(moment.value, name))

    def value(self, most: float = math.inf) -> Any:
        """Raises TooSlow if it needs a tensor of more than `most` elements."""
        import simpleeval

        arithmetic = Arithmetic(most)
        evaluator = simpleeval.EvalWithCompoundTypes(
            arithmetic.operators,
            {**arithmetic.functions, "t": lambda name: _raised(self._tensors[name])},
            lambda node: _raised(self._names[node.id]),
        )
        work_out = partial(evaluator.eval, self._text)
        evaluator.nodes |= {
            ast.BoolOp: partial(_connective, work_out, arithmetic),
            ast.Compare: partial(_chain, work_out, arithmetic),
            ast.Subscript: lambda it: arithmetic.index(work_out(it.value), work_out(it.slice)),
        }
        try:
            with np.errstate(all="ignore"):
                return work_out(parse(self._text))
        except (FramewalkError, TooSlow):
            raise
        except Exception as error:  # whatever NumPy makes of what the user typed
            raise UsageError(f"Cannot work out {self._text}: {error}") from None
        finally:
            evaluator.nodes.clear()  # a cycle, which would keep the values until it is collected

    def shown(self, most: float = math.inf) -> Value:
        """As an array wherever the result makes one, so that it can be shown as a tensor."""
        result = self.value(most)
        if isinstance(result, bytes):
            return np.array(result, object)
        if isinstance(result, np.generic | int | float | complex | tuple | list):
            with suppress(ValueError):
                if (array := np.asarray(result)).dtype.kind in "biufcV":
                    return array
            return str(result)
        return result


def evaluate(text: str, moment: Moment, names: Mapping[str, Any] | None = None) -> Any:
    return Expression(text, moment, names).value()


def holds(condition: str, moment: Moment, most: float = math.inf) -> bool:
    """A tensor of truth values holds if any of them does."""
    return bool(np.any(Expression(condition, moment).value(most)))


@lru_cache(256)
def _mentions(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Its plain names, and the strings that it may hand to `t`."""
    nodes = list(ast.walk(parse(text)))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    called = [call.func for call in calls]
    of_t = (it for call in calls if ast.unparse(call.func) == "t" for it in ast.walk(call))
    return (
        frozenset(it.id for it in nodes if isinstance(it, ast.Name) and it not in called),
        frozenset(str(it.value) for it in of_t if isinstance(it, ast.Constant)),
    )


def _or_error(look_up: Callable[[], Any]) -> Any:
    """A name without a value is an error only if it is reached, so `and` can guard it."""
    try:
        return look_up()
    except FramewalkError as error:
        return error.with_traceback(None)


def _raised(found: Any) -> Any:
    if isinstance(found, FramewalkError):
        raise found
    return found


def _connective(
    work_out: Callable[[ast.expr], Any], arithmetic: Arithmetic, node: ast.BoolOp
) -> Any:
    """`and` and `or` stop early on single values, and go element by element on tensors."""
    is_or = isinstance(node.op, ast.Or)
    result = work_out(node.values[0])
    for operand in node.values[1:]:
        if np.ndim(result):
            join = np.logical_or if is_or else np.logical_and
            result = arithmetic.combine(join, result, work_out(operand))
        elif bool(result) == is_or:
            break
        else:
            result = work_out(operand)
    return result


def _chain(work_out: Callable[[ast.expr], Any], arithmetic: Arithmetic, node: ast.Compare) -> Any:
    """`0 < value < 1` asks both of each element."""
    sides = pairwise(map(work_out, [node.left, *node.comparators]))
    found = [
        arithmetic.operators[type(op)](*pair) for op, pair in zip(node.ops, sides, strict=True)
    ]
    return reduce(partial(arithmetic.combine, np.logical_and), found)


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
