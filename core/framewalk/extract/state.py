"""Nodes that give a written graph's variables, tables and lists their present contents."""

from collections.abc import Iterable, Sequence

import numpy as np

from framewalk import dtypes
from framewalk.analysis.weights import resource_of
from framewalk.dtypes import Array
from framewalk.engine.state import State
from framewalk.errors import UnsupportedError
from framewalk.extract.draft import PartDraft
from framewalk.formats.graph_defs import TensorFlowNode, role_of
from framewalk.formats.model_file import INITIALISER_MARK
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Role
from framewalk.ops.state.tensor_list import Optional, TensorList
from framewalk.ops.strings.tables import LookupTable, MutableTable, export
from framewalk.ops.values import Resource, Value, Variable
from framewalk.schemas import Proto, message_class


def contents_of(resource: Resource | None) -> Value:
    """A variable's value or a table's keys and values; None if it holds nothing."""
    if isinstance(resource, LookupTable) and resource.entries:
        keys, values, _ = resource.declared
        return export(resource, Tkeys=keys, Tvalues=values)
    return resource.value if isinstance(resource, Variable) else None


def add_initialisers(draft: PartDraft, state: State, variables: bool = True) -> str | None:
    """Returns the node that must run before the others, if there is any need for one.

    A table that cannot change needs none, since it can be filled whenever it is used.
    """
    fillers = []
    in_functions = [node for function in draft.functions() for node in function.node_def]
    for proto in [*draft.nodes.values(), *in_functions]:
        if draft.nodes.get(proto.name) is proto:
            _name_if_loaded(proto, state)
        if role_of(proto) is not Role.TABLE and not (variables and role_of(proto) is Role.VARIABLE):
            continue
        node = TensorFlowNode(proto, draft.library.signature(proto.op))
        is_top_level = draft.nodes.get(node.name) is proto
        if not is_top_level and not node.attrs["shared_name"]:
            _refuse_if_private(node, state)
            continue
        resource = resource_of(node, node.name, state)
        if resource is None or contents_of(resource) is None:
            continue
        if (
            is_top_level
            and isinstance(resource, LookupTable)
            and not isinstance(resource, MutableTable)
        ):
            _fill_on_use(draft, proto, resource)
        else:  # by a twin where it shares a name, since the node may be in a function or a branch
            has_twin = not is_top_level or (proto.input and node.attrs["shared_name"])
            handle = _twin(draft, proto, "shared") if has_twin else node.name
            fillers.append(fill(draft, handle, resource))
    if not fillers:
        return None
    name = draft.add("NoOp", "init", after=fillers)
    draft.nodes[name].attr[INITIALISER_MARK].b = True
    return name


def _name_if_loaded(proto: Proto, state: State) -> None:
    """TensorFlow's session would make an anonymous table anew, and empty, in each run."""
    if proto.op.startswith("Anonymous") and isinstance(
        state.resources.get(f"private table /{proto.name}"), LookupTable
    ):
        proto.op = f"{proto.op.removeprefix('Anonymous')}V2"


def _refuse_if_private(node: Node, state: State) -> None:
    for resource in state.resources.values():
        if resource.name.endswith(f"/{node.name}") and contents_of(resource) is not None:
            raise UnsupportedError(
                f"The {resource.kind} is private to a function, so nothing outside can fill it. "
                "Export the graph with a shared_name for it.",
                resource.name,
            )


def _twin(draft: PartDraft, node: Proto, suffix: str) -> str:
    name = draft.fresh(f"{node.name}/{suffix}")
    return draft.put(message_class("NodeDef")(name=name, op=node.op, attr=node.attr))


def _fill_on_use(draft: PartDraft, node: Proto, table: LookupTable) -> None:
    handle = _twin(draft, node, "empty")
    filled = forward(draft, f"{node.name}/filled", handle, [fill(draft, handle, table)])
    proto = draft.nodes.pop(filled)
    proto.name = node.name
    proto.input.extend(node.input)
    draft.put(proto)


def forward(draft: PartDraft, name: str, handle: str, after: Iterable[str]) -> str:
    """The output of the node `handle`, once the nodes in `after` have run."""
    proto = draft.nodes[handle]
    node = TensorFlowNode(proto, draft.library.signature(proto.op))
    assert node.signature is not None
    op = "RefIdentity" if node.signature.outputs[0].is_ref else "Identity"
    return draft.add(op, name, handle, after=after, T=node.output_dtypes[0])


def fill(draft: PartDraft, handle: str, resource: Resource) -> str:
    """A node that puts the contents of `resource` in the variable or table of the node `handle`."""
    op, name, contents = draft.nodes[handle].op, f"{handle}/fill", contents_of(resource)
    if isinstance(resource, LookupTable):
        key_dtype, value_dtype, _ = resource.declared
        keys = draft.constant(f"{handle}/keys", contents[0], key_dtype)
        values = draft.constant(f"{handle}/values", contents[1], value_dtype)
        op = "LookupTableImportV2" if op.endswith("V2") else "LookupTableImport"
        return draft.add(op, name, handle, keys, values, Tin=key_dtype, Tout=value_dtype)
    assert isinstance(resource, Variable)
    value = add_value(draft, f"{handle}/value", contents, resource.dtype)
    if op == "VarHandleOp":
        return draft.add("AssignVariableOp", name, handle, value, dtype=resource.dtype)
    return draft.add("Assign", name, handle, value, T=resource.dtype, validate_shape=False)


def add_value(draft: PartDraft, name: str, value: Value, dtype: str) -> str:
    """A node whose output is this array, list or optional."""
    if isinstance(value, np.ndarray):
        return draft.constant(name, value, dtype)
    if isinstance(value, TensorList):
        node = add_unset_list(draft, name, value)
        for index, item in enumerate(value):
            if item is not None:
                slot = draft.constant(f"{name}/index_{index}", index, "int32")
                held = add_value(draft, f"{name}/item_{index}", item, value.dtype)
                inputs = f"{name}/set_{index}", node, slot, held
                node = draft.add("TensorListSetItem", *inputs, element_dtype=value.dtype)
        return node
    if not isinstance(value, Optional):
        raise UnsupportedError(f"A graph cannot hold {value} as a value. Choose a larger part.")
    if value.values is None:
        return draft.add("OptionalNone", name)
    kinds = [dtype_of(item) for item in value.values]
    items = [
        add_value(draft, f"{name}/item_{index}", item, kind)
        for index, (item, kind) in enumerate(zip(value.values, kinds, strict=True))
    ]
    return draft.add("OptionalFromValue", name, *items, Toutput_types=kinds)


def add_unset_list(draft: PartDraft, name: str, like: TensorList) -> str:
    shape = like.element_shape
    sizes = -1 if shape is None else [dim if isinstance(dim, int) else -1 for dim in shape]
    empty = draft.add(
        "EmptyTensorList",
        f"{name}/empty",
        draft.constant(f"{name}/element_shape", sizes, "int32"),
        draft.constant(f"{name}/max_length", like.max_length, "int32"),
        element_dtype=like.dtype,
        shape_type="int32",
    )
    length = draft.constant(f"{name}/length", len(like), "int32")
    return draft.add("TensorListResize", f"{name}/unset", empty, length)


def stacked(items: Sequence[Value]) -> Array | None:
    """The items as one array, if there are any and they are arrays of one shape."""
    if items and all(isinstance(it, np.ndarray) and it.shape == items[0].shape for it in items):
        return np.stack(items)
    return None


def dtype_of(value: Value) -> str:
    return dtypes.name_of(value.dtype) if isinstance(value, np.ndarray) else "variant"
