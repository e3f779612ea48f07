"""What differs between two models without a run. Nodes are paired by their paths."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from string import digits
from typing import Any, Literal, get_args

import numpy as np

from framewalk.analysis.weights import resource_of, unread_weights
from framewalk.cancellation import check_cancelled
from framewalk.compare.dumps import Dump
from framewalk.compare.interfaces import ends_of, pair_ends
from framewalk.compare.pairing import is_across_formats
from framewalk.compare.weights import portable, shared_assets, table_change, tensor_change
from framewalk.errors import FramewalkError
from framewalk.formats.graph_defs import TensorFlowLibrary, proto_of
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.calls import Body, Site, uncalled_functions
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.tensors import StoredTensor, TensorLiteral, encode_tensor
from framewalk.graph.traits import LITERALS, Role
from framewalk.graph.types import TensorType, format_shape
from framewalk.inference import infer
from framewalk.loaded_model import LoadedModel
from framewalk.ops.strings.tables import LookupTable
from framewalk.ops.values import Resource, Value
from framewalk.presentation.text import describe_value
from framewalk.wording import counted, listed

Kind = Literal["weights", "changed", "removed", "added", "type", "device"]  # the weightiest first

_NOTES = frozenset({"_output_shapes", "_class"})  # which an exporter may write or leave out
_MAX_LETTERS = 200


@dataclass(frozen=True)
class Change:
    """One difference of structure or weights between two models."""

    kind: Kind
    name: str  # a node's path, or the name of a function or a signature
    text: str
    subject: Literal["node", "function", "signature"] = "node"


@dataclass(frozen=True)
class StructureComparison:
    """How a second model departs from a first, and what that leaves out."""

    changes: list[Change]
    not_compared: list[str]  # what could not be read, and why
    unsaved: int  # the variables and tables to which neither model's files give a value
    is_across_formats: bool = False  # then only the inputs and outputs are compared
    is_of_dump: bool = False

    @property
    def sameness(self) -> str:
        """What can be said if there are no changes."""
        if self.is_of_dump:
            return "not compared, since a dump has none."
        if self.is_across_formats:
            return "of two formats, with the same inputs and outputs."
        if self.not_compared:
            return "the same as far as they were read, but could not compare everything."
        if self.unsaved:
            count = f"{self.unsaved:,} of their variables and tables"
            return f"the same, but for {count} neither has a saved value."
        return "the same, weights included."


def compare_structure(first: LoadedModel, second: LoadedModel | Dump) -> StructureComparison:
    if isinstance(second, Dump):
        return StructureComparison([], [], 0, True, is_of_dump=True)
    if is_across_formats(first, second):
        return StructureComparison(list(_interface_changes(first, second)), [], 0, True)
    comparer = _Comparer(first, second)
    changes = sorted(comparer.changes(), key=lambda change: get_args(Kind).index(change.kind))
    return StructureComparison(changes, comparer.not_compared, comparer.unsaved)


def _interface_changes(first: LoadedModel, second: LoadedModel) -> Iterator[Change]:
    for is_input, kind in ((True, "input"), (False, "output")):
        old, new = ({it.tensor: it for it in ends_of(model, is_input)} for model in (first, second))
        for name, other in chain(*pair_ends(old.values(), new.values())):
            ours, theirs = old.pop(name), new.pop(other)
            if ours.name != theirs.name:
                yield Change(
                    "changed", ours.name, f"the {kind} is named {theirs.name}", "signature"
                )
            if _unnamed(ours.type) != _unnamed(theirs.type):
                yield Change("type", ours.name, f"{kind} {ours.type} → {theirs.type}", "signature")
        yield from (Change("removed", it.name, kind, "signature") for it in old.values())
        yield from (Change("added", it.name, kind, "signature") for it in new.values())


def _unnamed(found: TensorType) -> tuple[str | None, list[int | None] | None]:
    sizes = found.shape
    return found.dtype, None if sizes is None else [
        it if isinstance(it, int) else None for it in sizes
    ]


class _Comparer:
    """Walks two models side by side, pairing their functions as it meets the calls."""

    def __init__(self, first: LoadedModel, second: LoadedModel) -> None:
        self._models = first, second
        self._types = [infer(model.root) for model in self._models]
        self._bodies = [(first.root, second.root)]  # grows as calls are met
        self._paired: set[tuple[str, str]] = set()  # the names of functions
        self.not_compared = [*_unread("A", first), *_unread("B", second)]
        self.unsaved = 0
        self._met: set[Resource | None] = set()  # the first model's variables and tables

    def changes(self) -> Iterator[Change]:
        yield from _signature_changes(*self._models)
        old, new = (_uncalled(model) for model in self._models)
        for key in filter(new.__contains__, old):
            self._pair(old[key], new[key])
        for first, second in self._bodies:
            yield from self._body_changes(first, second)
        yield from self._unpaired_functions()
        yield from self._other_state_changes()
        for node, name, are_alike in shared_assets(*self._models):
            if are_alike is None:
                self.not_compared.append(f"The asset {name} cannot be read. Copy the whole folder.")
            elif not are_alike:
                yield Change("weights", node, f"the asset {name} has other contents")

    def _other_state_changes(self) -> Iterator[Change]:
        """A function is walked once, but may have variables and tables of its own at each call."""
        old, new = (model.loaded_state.resources for model in self._models)
        for key, resource in old.items():
            if key in new and resource not in self._met:
                change = table_change if isinstance(resource, LookupTable) else tensor_change
                if text := change(*map(_contents, (resource, new[key]), self._models)):
                    yield Change("weights", resource.name, text)

    def _pair(self, first: Body, second: Body) -> None:
        """By their callers, since TensorFlow numbers the functions anew at each export."""
        assert first.function is not None and second.function is not None
        if (names := (first.function.name, second.function.name)) not in self._paired:
            self._paired.add(names)
            self._bodies.append((first, second))

    def _unpaired_functions(self) -> Iterator[Change]:
        libraries = [_definitions(model.graph) for model in self._models]
        kinds: tuple[Kind, Kind] = "removed", "added"
        for side, kind in enumerate(kinds):
            paired = {names[side] for names in self._paired}
            for name, definition in libraries[side].items():
                if name not in paired and libraries[1 - side].get(name) != definition:
                    yield Change(kind, name, "function", "function")

    def _body_changes(self, first: Body, second: Body) -> Iterator[Change]:
        old, new = first.graph.nodes, second.graph.nodes
        for name, node in old.items():
            check_cancelled()
            if name in new:
                yield from self._node_changes(Site(first, node), Site(second, new[name]))
            else:
                yield Change("removed", first.prefix + name, node.op)
        for name in (name for name in new if name not in old):
            yield Change("added", second.prefix + name, new[name].op)
        if first.function and second.function:
            for text in _differences(_ending(first), _ending(second)):
                yield Change("changed", first.function.name, text, "function")

    def _node_changes(self, first: Site, second: Site) -> Iterator[Change]:
        callees = _callees(first), _callees(second)
        is_call = all(callees)
        for role, body in callees[0].items():
            if role in callees[1]:
                self._pair(body, callees[1][role])
        fields = [_fields(site, is_call) for site in (first, second)]
        if fields[0]["op"] != fields[1]["op"]:  # then the attributes are bound to differ
            fields = [{name: side[name] for name in ("op", "inputs")} for side in fields]
        if texts := list(_differences(*fields)):
            yield Change("changed", first.path, "; ".join(texts))
        if weights := self._weight_change(first, second):
            yield Change("weights", first.path, weights)
        if not (texts or weights) and (types := self._type_change(first)):
            yield Change("type", first.path, types)
        if first.node.device != second.node.device:
            devices = (site.node.device or "any" for site in (first, second))
            yield Change("device", first.path, " → ".join(devices))

    def _weight_change(self, first: Site, second: Site) -> str:
        """A variable is also compared with the constant that it was frozen to."""
        roles = {first.node.role, second.node.role}
        is_copy = roles == {Role.CONSTANT} and _is_copy(first.node, second.node)
        if is_copy or not (roles == {Role.TABLE} or roles <= LITERALS):
            return ""
        self._met.add(resource_of(first.node, first.path, self._models[0].loaded_state))
        old, new = map(_held, (first, second), self._models)
        self.unsaved += old is None and new is None and roles <= {Role.VARIABLE, Role.TABLE}
        return table_change(old, new) if roles == {Role.TABLE} else tensor_change(old, new)

    def _type_change(self, site: Site) -> str:
        names = [f"{site.path}:{i}" for i in range(len(site.body.graph.output_dtypes(site.node)))]
        old, new = (
            {f"output {port}": _without_symbols(types.get(name)) for port, name in enumerate(names)}
            for types in self._types
        )
        return "; ".join(_differences(old, new))


def _unread(side: str, model: LoadedModel) -> Iterator[str]:
    """The weights get one line, since each of a corrupt file's has a reason of its own."""
    if unread := unread_weights(model.graph, model.loaded_state):
        names = listed([name for group in unread.values() for name in group])
        yield f"{side}'s {names} could not be read. {next(iter(unread))}"
    if calls := len(model.root.left_out):
        yield f"{side}'s types in {counted(calls, 'call')} are beyond the limit on call paths."


def _definitions(graph: Graph) -> Mapping[str, object]:
    """Of its functions, in a form that can be compared."""
    library = graph.library
    return library.function_defs if isinstance(library, TensorFlowLibrary) else library


def _is_copy(first: Node, second: Node) -> bool:
    """A quick answer for TensorFlow's constants, which need not then be decoded."""
    return first.dialect is second.dialect is TENSORFLOW and proto_of(first) == proto_of(second)


def _uncalled(model: LoadedModel) -> dict[tuple[str, int], Body]:
    """By name without its closing number, and by rank among those that then share a name."""
    ranks: Counter[str] = Counter()
    found = {}
    for body in sorted(uncalled_functions(model.root), key=lambda it: (len(it.prefix), it.prefix)):
        stem = body.prefix.removesuffix("/").rstrip(digits)
        found[stem, ranks[stem]] = body
        ranks[stem] += 1
    return found


def _callees(site: Site) -> dict[str, Body]:
    with suppress(FramewalkError):
        return {body.role: body for body in site.body.callees(site.node)}
    return {}


def _fields(site: Site, is_call: bool) -> dict[str, Any]:
    """All that a node states, but for its weights and the names of its functions."""
    node = site.node
    inputs = [str(tensor).removesuffix(":0") for tensor in node.inputs]
    fields = {
        "op": "a call" if is_call and node.role is Role.FUNCTION else node.op,
        "inputs": (*inputs, *sorted({f"^{name}" for name in node.control_inputs})),
    }
    for name, value in node.attrs.items():
        if name in _NOTES or (node.role is Role.CONSTANT and name == "value"):
            continue
        if is_call and isinstance(value, FunctionRef):
            continue
        fields[f"attribute {name}"] = _attribute(node, name, value, is_call)
    return fields


def _attribute(node: Node, name: str, value: Any, is_call: bool) -> Any:
    if is_call and name == "branches":
        return len(value)
    if node.signature is not None and node.signature.attr_kinds.get(name) == "shape":
        return format_shape(value) if value is None or type(value) is tuple else value
    return value


def _ending(body: Body) -> dict[str, Any]:
    assert body.function is not None
    returns = tuple(map(str, body.function.returns))
    return {"returns": returns, "control returns": body.function.control_returns}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for name in dict.fromkeys([*old, *new]):
        first, second = old.get(name), new.get(name)
        if isinstance(first, StoredTensor) and isinstance(second, StoredTensor):
            if text := tensor_change(_elements(first), _elements(second)):
                yield f"{name}: {text}"
        elif _comparable(first) != _comparable(second):
            yield f"{name}: {_shown(first)} → {_shown(second)}"


def _comparable(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, StoredTensor):
        elements = _elements(value)
        is_decoded = isinstance(elements, np.ndarray)
        return (encode_tensor(elements) if is_decoded else elements), value.dtype, value.shape
    return value.hex() if isinstance(value, float) else value  # so that a NaN equals a NaN


def _shown(value: Any) -> str:
    if isinstance(value, FunctionRef):
        return value.name
    if isinstance(value, StoredTensor):
        return describe_value(_elements(value))
    if isinstance(value, float):
        return str(np.float32(value))
    text = f"[{', '.join(map(_shown, value))}]" if isinstance(value, tuple) else str(value)
    if len(text) > _MAX_LETTERS:
        return f"{text[:_MAX_LETTERS]}…"
    return "none" if value is None else text or '""'


def _elements(literal: Any) -> Value:
    """Or what the file states, if it cannot be decoded."""
    if not isinstance(literal, StoredTensor):
        return None
    try:
        return literal.array
    except FramewalkError:
        return literal.proto if isinstance(literal, TensorLiteral) else None


def _held(site: Site, model: LoadedModel) -> Value:
    if site.node.role is Role.CONSTANT:
        return _elements(site.node.attrs.get("value"))
    return _contents(resource_of(site.node, site.path, model.loaded_state), model)


def _contents(resource: Resource | None, model: LoadedModel) -> Value:
    if isinstance(resource, LookupTable):
        return resource.entries
    return portable(getattr(resource, "value", None), model.sandbox.model_folder)


def _without_symbols(found: TensorType | None) -> TensorType | None:
    """Two graphs may have different names for an unknown size."""
    if found is None or found.shape is None:
        return found
    return TensorType(found.dtype, tuple(n if isinstance(n, int) else None for n in found.shape))


def _signature_changes(first: LoadedModel, second: LoadedModel) -> Iterator[Change]:
    old, new = (
        {
            name: {
                **{f"input {key}": tensor for key, tensor in signature.inputs.items()},
                **{f"output {key}": tensor for key, tensor in signature.outputs.items()},
            }
            for name, signature in model.file.signatures.items()
        }
        for model in (first, second)
    )
    for name in dict.fromkeys([*old, *new]):
        if name not in old or name not in new:
            yield Change("added" if name in new else "removed", name, "signature", "signature")
        elif text := "; ".join(_differences(old[name], new[name])):
            yield Change("changed", name, text, "signature")
