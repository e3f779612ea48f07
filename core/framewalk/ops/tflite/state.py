"""Variables and tables, which stay on the machine so that a run can be wound back."""

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.nodes import Node
from framewalk.graph.tflite_ops import TFLITE
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.context import RuleContext, RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.state import handles
from framewalk.ops.state.variables import assign, variable_name
from framewalk.ops.strings.tables import LookupTable, TableType, as_table
from framewalk.ops.values import Value, Variable


def tensor_type(*, dtype: str, shape: tuple[int, ...], context: RuleContext) -> Fact:
    return Fact(
        shape, content=handles.Handle(frozenset({f"variable {context.node}"}), dtype, shape)
    )


@op("VARIABLE", Category.VARIABLE, rule=tensor_type, dialect=TFLITE)
def variable_tensor(
    *, dtype: str, shape: tuple[int, ...], node: Node, context: RunContext, shared_name: str = ""
) -> Variable:
    """An LSTM's or an SVDF's state. LiteRT starts only an int8 one at its zero point.

    A subgraph's has a `shared_name`. LiteRT frees it when the call or the whole loop ends.
    """
    name = variable_name(context.node, "", shared_name)

    def at_start() -> Array:
        check_tensor_size(shape, dtypes.to_numpy(dtype).itemsize)
        value = dtypes.zeros(shape, dtype)
        if dtype == "int8" and (quantisation := node.quantisation(0)):
            value[...] = quantisation.zero_points[0].astype(np.int8)
        return value

    variable = context.shared(name, lambda: Variable(name, dtype, shape, at_start()))
    if shared_name and not context.iteration:
        assign(context, variable, at_start())
    return variable


def handle_type(*, dtype: str, container: str, shared_name: str) -> Fact:
    cell = f"variable {variable_name('', container, shared_name)}"
    return Fact((), content=handles.Handle(frozenset({cell}), dtype))


@op("VAR_HANDLE", Category.VARIABLE, rule=handle_type, dialect=TFLITE)
def handle(*, dtype: str, container: str, shared_name: str, context: RunContext) -> Variable:
    name = variable_name("variable", container, shared_name)
    return context.shared(name, lambda: Variable(name, dtype, None))


def _variable(handle: Value) -> Variable:
    if not isinstance(handle, Variable):
        raise OpError("Its first input must be the handle of a variable.")
    return handle


def read_type(variable: Fact, *, context: RuleContext) -> Fact:
    return Fact(handles.load(context, variable, "variable").shape)


@op("READ_VARIABLE", Category.VARIABLE, rule=read_type, dialect=TFLITE)
def read(variable: Value, *, node: Node) -> Array:
    value = _variable(variable).read()
    if (held := dtypes.name_of(value.dtype)) != node.output_dtypes[0]:
        raise OpError(f"Variable {variable.name} is {held}, not {node.output_dtypes[0]}.")
    return value


def assign_type(variable: Fact, value: Fact, *, context: RuleContext) -> list[Fact]:
    handles.store(context, variable, Fact(value.shape), "variable")
    return []


@op("ASSIGN_VARIABLE", Category.VARIABLE, rule=assign_type, dialect=TFLITE)
def write(variable: Value, value: Array, *, context: RunContext) -> None:
    _variable(variable).dtype, variable.value = dtypes.name_of(value.dtype), None
    assign(context, variable, value)


@op("HASHTABLE", Category.STRING, rule=shapes.scalar_shape, dialect=TFLITE)
def table(*, table_id: int, key_dtype: str, value_dtype: str, context: RunContext) -> LookupTable:
    declared = TableType(key_dtype.lower(), value_dtype.lower(), ())
    return context.shared(f"table /{table_id}", lambda: LookupTable(str(table_id), declared))


@op("HASHTABLE_IMPORT", Category.STRING, rule=shapes.no_outputs, dialect=TFLITE)
def fill(table: Value, keys: Array, values: Array) -> None:
    """LiteRT keeps the first import, and a key's first value."""
    if as_table(table).entries is None:
        table.entries = dict(reversed(table.pairs(keys, values)))


@op("HASHTABLE_FIND", Category.STRING, rule=lambda _, keys, __: keys.shape, dialect=TFLITE)
def find(table: Value, keys: Array, default: Array) -> Array:
    as_table(table).check(keys, default)
    entries, otherwise = table.read(), default.item(0)
    found = [entries.get(key, otherwise) for key in keys.ravel().tolist()]
    return np.array(found, default.dtype).reshape(keys.shape)


@op("HASHTABLE_SIZE", Category.STRING, rule=lambda _: (1,), dialect=TFLITE)
def size(table: Value) -> list[int]:
    return [len(as_table(table).entries or ())]
