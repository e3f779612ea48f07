"""For TensorFlow only: edits to signatures, as a server sees them and as Python does."""

import re
from collections.abc import Iterator
from copy import deepcopy

from framewalk.edit.copies import Copies
from framewalk.edit.kinds import RenameOutput
from framewalk.edit.workbench import Workbench
from framewalk.engine.needs import runs_once
from framewalk.errors import UsageError
from framewalk.formats.graph_defs import library_of
from framewalk.graph.calls import Body, Site
from framewalk.graph.graph import Function
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.traits import INPUTS, Role
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import Proto

NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")


def same_inputs(model: LoadedModel, site: Site) -> list[Site]:
    """An input, and those of other signatures that lead to the same network under the same key."""
    if site.node.role not in INPUTS or site.body.function:
        raise UsageError(f"It is a {site.node.op}, not an input. Choose a placeholder.", site.path)
    tensor, copies, found = f"{site.path}:0", Copies(model.file), {site: None}
    namings = model.requests.namings

    def functions(naming: Naming) -> set[Function | None]:
        return {it.function for body in naming.bodies() for it in copies.of_body(body)} - {None}

    for own in namings:
        for key in (key for key, it in own.signature.inputs.items() if canonical(it) == tensor):
            for other in (it for it in namings if key in it.signature.inputs and it is not own):
                twin = model.site(TensorRef.parse(other.signature.inputs[key]).node)
                if twin and _is_like(twin, site) and functions(own) & functions(other):
                    found[twin] = None
    return list(found)


def _is_like(first: Site, second: Site) -> bool:
    ours, theirs = (
        (node.role, node.output_dtypes, node.declared_shape) for _, node in (first, second)
    )
    return ours == theirs


def specs_in(value: Proto) -> Iterator[Proto]:
    """The TensorSpecs of a StructuredValue, in the order in which Python flattens them."""
    match kind := value.WhichOneof("kind"):
        case "tensor_spec_value" | "bounded_tensor_spec_value":
            yield getattr(value, kind)
        case "list_value" | "tuple_value":
            for item in getattr(value, kind).values:
                yield from specs_in(item)
        case "dict_value":
            for key in sorted(value.dict_value.fields):
                yield from specs_in(value.dict_value.fields[key])
        case "named_tuple_value":
            for pair in value.named_tuple_value.values:
                yield from specs_in(pair.value)


def rename_output(bench: Workbench, edit: RenameOutput) -> None:
    tensor = TensorRef.parse(edit.tensor)
    site = bench.site(tensor.node)
    if not NODE_NAME.fullmatch(edit.name):
        raise UsageError(f"{edit.name!r} cannot be a name. Use letters, digits and _ . - /")
    signatures = bench.meta_graph.signature_def
    if not bench.file.signatures:
        _name_tensor(bench, site, tensor, edit.name)
        return
    outputs = [(key, it) for each in signatures.values() for key, it in each.outputs.items()]
    old = next((key for key, it in outputs if canonical(it.name) == str(tensor)), None)
    if old is None:
        raise UsageError("It is not a dense output of a signature. Choose one.", site.path)
    network = {it.function for it in _callee_copies(bench, site)}
    for signature in (it for it in signatures.values() if old in it.outputs):
        own = bench.model.site(TensorRef.parse(signature.outputs[old].name).node)
        callees = _callee_copies(bench, own) if own else []
        if own == site or (callees and callees[0].function in network):
            if edit.name in signature.outputs:
                raise UsageError(f"An output is already named {edit.name}. Choose another name.")
            signature.outputs[edit.name].CopyFrom(signature.outputs[old])
            del signature.outputs[old]
            if own and callees:
                _rename_for_python(bench, own, old, edit.name)


def _callee_copies(bench: Workbench, site: Site) -> list[Body]:
    if site.node.role is not Role.CALL:
        return []
    return bench.copies.of_body(site.body.callees(site.node)[0])


def _name_tensor(bench: Workbench, site: Site, tensor: TensorRef, name: str) -> None:
    """With a copy, so that the node keeps its path."""
    dtype = bench.model.declared_type(str(tensor)).dtype
    if site.body.function or not runs_once(site) or dtype is None:
        raise UsageError("It is not an output of the graph. Choose one.", site.path)
    if name in site.body.graph.nodes:
        raise UsageError(f"A node is already named {name}. Choose another name.")
    changes = bench.at(site.body)
    changes.add("Identity", name, changes.edge(tensor), T=dtype)


def _rename_for_python(bench: Workbench, call: Site, old: str, new: str) -> None:
    """Python pairs a function's results with its sorted keys, so they may have to move."""
    traced, name = bench.meta_graph.object_graph_def.concrete_functions, call.node.attrs["f"].name
    if name not in traced or old not in (fields := traced[name].output_signature.dict_value.fields):
        return
    before = sorted(fields)
    fields[new].CopyFrom(fields[old])
    del fields[old]
    for spec in specs_in(fields[new]):
        spec.name = new
    order = [before.index(old if key == new else key) for key in sorted(fields)]
    if order == sorted(order):
        return
    if len(order) != len(call.node.output_dtypes):
        raise UsageError(
            f"The outputs must keep their order. Choose a name that sorts as {old} does."
        )
    changes = bench.at(call.body)
    attrs = changes.change(call.node).attr
    results = library_of(call.body.graph).function_defs[name].signature.output_arg
    for result, moved in zip(results, [deepcopy(results[port]) for port in order], strict=True):
        result.CopyFrom(moved)
    attrs["Tout"].list.type[:] = [attrs["Tout"].list.type[port] for port in order]
    attrs.pop("_output_shapes", None)
    for port, was in enumerate(order):
        changes.move(TensorRef(call.node.name, was), f"{call.node.name}:{port}")
