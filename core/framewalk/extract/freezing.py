"""Turns variables into constants, and each edge that carried a variable into one for its value.

A function that is passed a variable gets a copy that takes the value in its place.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.analysis.weights import resource_of
from framewalk.engine.state import State
from framewalk.errors import UsageError
from framewalk.extract.draft import called_functions, constant_def, node_def, unused_name
from framewalk.formats.graph_defs import library_of, proto_of, read_graph, role_of
from framewalk.graph.calls import Body
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import PASSING_ON, Role
from framewalk.ops.values import Variable
from framewalk.schemas import Proto, message_class

_ADVICE = "Extract it without freezing, which keeps the variables and their values"
_TESTS = frozenset({"IsVariableInitialized", "VarIsInitializedOp"})
_ONE_TO_ONE = {*TENSORFLOW.ops_with(*PASSING_ON), "StopGradient", "Snapshot"}
# What these say of a node's handles is not true of values.
_HANDLE_NOTES = ("_output_shapes", "_handle_dtypes", "_handle_shapes", "_read_only_resource_inputs")


class _Frozen(NamedTuple):
    """The variable that a tensor carried before freezing."""

    name: str
    dtype: str
    is_ref: bool


_Marks = Mapping[int, _Frozen]  # by the index of an input, an output or a parameter


def freeze(graph_def: Proto, state: State) -> list[str]:
    """Change `graph_def` in place. Returns the names of the variables that it had."""
    graph = read_graph(graph_def)
    freezer = _Freezer(graph, state)
    top = _Rewrite(freezer, Body(graph), {})
    frozen = message_class("GraphDef")(node=top.nodes(), versions=graph_def.versions)
    frozen.library.function.extend(called_functions(frozen.node, freezer.functions))
    graph_def.CopyFrom(frozen)
    return list(freezer.variables)


class _Freezer:
    """What the bodies of one graph share while they are frozen."""

    def __init__(self, graph: Graph, state: State) -> None:
        self.state = state
        self.functions = dict(library_of(graph).function_defs)
        self.variables: dict[str, None] = {}
        self._copies: dict[object, tuple[str, _Marks]] = {}

    def specialised(self, body: Body, parameters: _Marks) -> tuple[str, _Marks]:
        """The name of the function's frozen form, and which of its results were variables."""
        assert body.function is not None and body.caller is not None
        name = body.function.name
        if body.is_recursive and not parameters and not self._declares_variables(name):
            return name, {}
        if body.is_recursive:
            raise UsageError(f"A recursive function uses variables. {_ADVICE}.", body.caller.path)
        key = name, *((index, it.dtype) for index, it in parameters.items())
        if key not in self._copies:
            body.check_call()
            self._copies[key] = self._specialise(body, parameters)
        return self._copies[key]

    def _declares_variables(self, name: str) -> bool:
        functions = [self.functions[name]]
        functions += called_functions(functions[0].node_def, self.functions)
        return any(role_of(node) is Role.VARIABLE for it in functions for node in it.node_def)

    def _specialise(self, body: Body, parameters: _Marks) -> tuple[str, _Marks]:
        function = body.function
        assert function is not None
        if not parameters and not self._declares_variables(function.name):
            return function.name, {}
        marks = {TensorRef(function.parameters[i]): it for i, it in parameters.items()}
        rewrite = _Rewrite(self, body, marks)
        results = {i: marks[t] for i, t in enumerate(function.returns) if t in marks}

        proto = message_class("FunctionDef")()
        proto.CopyFrom(self.functions[function.name])
        proto.signature.name = unused_name(f"{function.name}_frozen", self.functions)
        del proto.node_def[:]
        proto.node_def.extend(rewrite.nodes())
        for node in proto.node_def:
            node.input[:] = map(rewrite.renamed, node.input)
        proto.ret.update({name: rewrite.renamed(source) for name, source in proto.ret.items()})
        _retype_arguments(proto.signature.input_arg, parameters)
        _retype_arguments(proto.signature.output_arg, results)
        proto.attr.pop("_input_shapes", None)
        for index in parameters:
            proto.arg_attr.pop(index, None)
            proto.resource_arg_unique_id.pop(index, None)
        self.functions[proto.signature.name] = proto
        return proto.signature.name, results


def _retype_arguments(arguments: Proto, marks: _Marks) -> None:
    for index, frozen in marks.items():
        arguments[index].type = dtypes.to_enum(frozen.dtype)
        arguments[index].ClearField("handle_data")
        arguments[index].ClearField("experimental_full_type")


class _Rewrite:
    """One body. `marks` grows to hold each tensor that carried a variable."""

    def __init__(self, freezer: _Freezer, body: Body, marks: dict[TensorRef, _Frozen]) -> None:
        self._freezer = freezer
        self._body = body
        self._marks = marks
        self._changed: dict[str, Proto] = {}
        self._added: dict[str, Proto] = {}
        self._has_new_op: set[str] = set()
        for node in body.schedule.root.all_nodes():
            self._visit(node)
        for node in body.graph.nodes.values():
            if node.role is Role.MERGE and node.name in self._changed:
                self._check_same([marks.get(tensor) for tensor in node.inputs], node)

    def nodes(self) -> Iterator[Proto]:
        for node in self._body.graph.nodes.values():
            if node.role is not Role.PARAMETER:
                yield self._changed.get(node.name, proto_of(node))
        yield from self._added.values()

    def renamed(self, source: str) -> str:
        """In a function, an input names an output argument of the op before it."""
        name = source.partition(":")[0]
        return self._output_of(name) if name in self._has_new_op else source

    def _output_of(self, name: str) -> str:
        return f"{name}:output:0" if self._body.function else name

    def _visit(self, node: Node) -> None:
        given = {i: self._marks[t] for i, t in enumerate(node.inputs) if t in self._marks}
        if any(frozen.is_ref for frozen in given.values()):  # most ops take a ref's value anyway
            takes_ref = {i for i, arg in enumerate(node.input_args()) if arg.is_ref}
            given = {i: it for i, it in given.items() if not it.is_ref or i in takes_ref}
        if node.role is Role.VARIABLE:
            self._variable(node)
        elif self._body.calls_functions(node):
            self._call(node, given)
        elif not given:
            return
        elif node.op in _ONE_TO_ONE:
            self._pass_on(node, next(iter(given.values())))
        elif node.op == "IdentityN":
            _retype_list(self._edit(node), "T", given)
            self._mark(node, given)
        else:
            self._read(node, next(iter(given.values())))

    def _edit(self, node: Node) -> Proto:
        proto = self._changed[node.name] = message_class("NodeDef")()
        proto.CopyFrom(proto_of(node))
        proto.ClearField("experimental_type")
        for name in _HANDLE_NOTES:
            proto.attr.pop(name, None)
        return proto

    def _replace(self, proto: Proto) -> None:
        self._changed[proto.name] = proto
        self._has_new_op.add(proto.name)

    def _mark(self, node: Node, outputs: _Marks) -> None:
        self._marks.update({TensorRef(node.name, port): it for port, it in outputs.items()})

    def _variable(self, node: Node) -> None:
        path = self._body.prefix + node.name
        variable = resource_of(node, path, self._freezer.state)
        if not isinstance(variable, Variable) or variable.value is None:
            reason = variable.why_missing if isinstance(variable, Variable) else ""
            advice = reason or "Open the model with its checkpoint, or make this an input."
            raise UsageError(f"This variable has no value to freeze. {advice}", path)
        if not isinstance(variable.value, np.ndarray):
            raise UsageError(f"A constant cannot hold a {variable.value}. {_ADVICE}.", path)
        self._replace(constant_def(node.name, variable.value, variable.dtype, proto_of(node).input))
        self._mark(node, {0: _Frozen(variable.name, variable.dtype, node.op != "VarHandleOp")})
        self._freezer.variables[variable.name] = None

    def _pass_on(self, node: Node, frozen: _Frozen) -> None:
        proto = self._edit(node)
        proto.op = node.op.removeprefix("Ref")
        proto.attr["T"].type = dtypes.to_enum(frozen.dtype)
        self._mark(node, dict.fromkeys((0, 1) if node.role is Role.SWITCH else (0,), frozen))

    def _read(self, node: Node, frozen: _Frozen) -> None:
        name, inputs, attrs, dtype = node.name, list(proto_of(node).input), node.attrs, frozen.dtype
        if node.op in ("ReadVariableOp", "DisableCopyOnRead"):
            self._replace(node_def("Identity", name, inputs, T=dtype))
        elif node.op == "VariableShape":
            self._replace(node_def("Shape", name, inputs, T=dtype, out_type=attrs["out_type"]))
        elif node.op == "ResourceGatherNd":
            types = {"Tparams": dtype, "Tindices": attrs["Tindices"]}
            self._replace(node_def("GatherNd", name, inputs, **types))
        elif node.op == "ResourceGather":
            axis = unused_name(f"{name}/axis", self._body.graph.nodes)
            batch_dims = attrs["batch_dims"]
            self._added[axis] = constant_def(axis, batch_dims, "int32", self._pivot(node, dtype))
            inputs.insert(2, self._output_of(axis))
            types = {"Tparams": dtype, "Tindices": attrs["Tindices"], "Taxis": "int32"}
            self._replace(node_def("GatherV2", name, inputs, batch_dims=batch_dims, **types))
        elif node.op in _TESTS:
            self._replace(constant_def(name, True, "bool", self._pivot(node, dtype) + inputs[1:]))
        else:
            verb = "may change" if node.signature is None else "changes"
            raise UsageError(
                f"This {node.op} {verb} the variable {frozen.name}, which therefore cannot be a "
                f"constant. {_ADVICE}, or choose outputs that do not need this node.",
                self._body.prefix + name,
            )

    def _pivot(self, node: Node, dtype: str) -> list[str]:
        """A control input that puts a constant in the frame and the branch of a node's input."""
        name = unused_name(f"{node.name}/pivot", self._body.graph.nodes)
        self._added[name] = node_def("Identity", name, proto_of(node).input[:1], T=dtype)
        return [f"^{name}"]

    def _call(self, node: Node, given: _Marks) -> None:
        callees = self._body.callees(node)
        parameters = {index - callees[0].first_argument: it for index, it in given.items()}
        names, results = zip(
            *[self._freezer.specialised(callee, parameters) for callee in callees], strict=True
        )
        if all(it.function and it.function.name in names for it in callees):
            return
        results = (parameters, results[1]) if node.role is Role.WHILE else results
        for port in {port for returned in results for port in returned}:
            self._check_same([returned.get(port) for returned in results], node)
        proto = self._edit(node)
        self._mark(node, results[0])
        _rename_callees(proto, names)
        _retype_list(proto, "T" if node.role is Role.WHILE else "Tin", parameters)
        _retype_list(proto, "Tout", results[0])
        shapes = proto.attr["output_shapes"].list.shape if "output_shapes" in proto.attr else ()
        for port in results[0] if shapes else ():
            shapes[port].CopyFrom(message_class("TensorShapeProto")(unknown_rank=True))

    def _check_same(self, choices: list[_Frozen | None], node: Node) -> None:
        if len({frozen and frozen.dtype for frozen in choices}) > 1:
            message = f"It chooses between a variable and a resource of another kind. {_ADVICE}."
            raise UsageError(message, self._body.prefix + node.name)


def _retype_list(node: Proto, attr: str, marks: _Marks) -> None:
    for index, frozen in marks.items() if attr in node.attr else ():
        node.attr[attr].list.type[index] = dtypes.to_enum(frozen.dtype)


def _rename_callees(node: Proto, names: tuple[str, ...]) -> None:
    if role_of(node) is Role.WHILE:
        functions = [node.attr["cond"].func, node.attr["body"].func]
    elif role_of(node) is Role.IF:
        functions = [node.attr["then_branch"].func, node.attr["else_branch"].func]
    elif role_of(node) is Role.CASE:
        functions = node.attr["branches"].list.func
    elif role_of(node) is Role.CALL:
        functions = [node.attr["f"].func]
    else:
        node.op = names[0]
        return
    for function, name in zip(functions, names, strict=True):
        function.name = name
