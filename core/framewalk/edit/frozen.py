"""For TensorFlow only: a model as one GraphDef, and as plain a one as older readers need."""

from copy import deepcopy

from framewalk.analysis.interface import default_outputs
from framewalk.edit.plain import make_plain
from framewalk.edit.signatures import NODE_NAME
from framewalk.engine.needs import Needs
from framewalk.extract import extract
from framewalk.extract.draft import called_functions, every_node, node_def, unused_name
from framewalk.extract.inlining import Inlined
from framewalk.formats.graph_defs import library_of, proto_of, read_graph, role_of
from framewalk.formats.model_file import INITIALISER_MARK
from framewalk.graph.attrs import decode_attr
from framewalk.graph.calls import Body
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.signatures import signature_of
from framewalk.graph.traits import CALLING, Role
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import Proto
from framewalk.wording import counted, listed, short_path

# OpenCV and the converters read these, and every TensorFlow that has the op knows them.
_ALWAYS_STATED = (
    "data_format",
    "transpose_a",
    "transpose_b",
    "shape",
    "is_training",
    "epsilon",
    "alpha",
    "keep_dims",
)


def frozen_graph(model: LoadedModel, flatten: bool) -> tuple[Proto, list[str]]:
    """With notes for the user."""
    signature, notes = model.naming.signature, []
    outputs = [canonical(it) for it in signature.outputs.values()] or default_outputs(model.file)
    if model.file.format.startswith("GraphDef") and not model.has_variables:
        graph_def = deepcopy(library_of(model.graph).graph_def)
    else:
        fed = [
            it
            for it in signature.inputs.values()
            if model.root.find(TensorRef.parse(it).node).node.role is Role.COMPUTE
        ]
        part = extract(model, outputs, fed, freeze=True)
        graph_def, notes = part.contents, list(part.notes)
        if others := [key for key in model.file.signatures if key != model.naming.key]:
            notes.append(f"It holds the signature {model.naming.key}, and not {listed(others)}.")
    ends = {it: it for it in outputs}
    if flatten:
        ends = inline_calls(graph_def, outputs, keeps_all=not signature.outputs)
        notes += _drop_defaults(graph_def)
    for key, tensor in signature.inputs.items():
        _rename(graph_def, TensorRef.parse(tensor), key)
    _name_outputs(
        graph_def, model, {key: ends[canonical(it)] for key, it in signature.outputs.items()}
    )
    return graph_def, notes


def flatten_meta_graph(meta_graph: Proto) -> list[str]:
    """A server then runs the signatures without calls. Python still needs the functions."""
    graph = read_graph(meta_graph.graph_def)
    calls = {name for name, it in graph.nodes.items() if it.role in CALLING}
    public = (it for key, it in meta_graph.signature_def.items() if not key.startswith("__"))
    infos = [info for it in public for info in it.outputs.values() if _node_of(info.name) in calls]
    needs = Needs(Body(graph), [TensorRef.parse(info.name) for info in infos], (), ())

    def rename(path: str) -> str:
        return path if path in graph.nodes and path not in calls else f"flat/{path}"

    flat = Inlined(needs, rename)
    ends = [flat.tensor(*end) for end in needs.fetches]
    needed = flat.root.graph.ancestors(it.node for it in ends)
    protos = [proto_of(it) for name, it in flat.root.graph.nodes.items() if name in needed]
    known = {proto.name: proto for proto in meta_graph.graph_def.node}
    for proto in protos:
        (known.get(proto.name) or meta_graph.graph_def.node.add()).CopyFrom(proto)
    for info, end in zip(infos, ends, strict=True):
        info.name = str(end)
    meta_graph.meta_info_def.stripped_default_attrs = True
    return _drop_defaults(meta_graph.graph_def)


def _node_of(tensor: str) -> str:
    return TensorRef.parse(tensor).node


def inline_calls(graph_def: Proto, outputs: list[str], keeps_all: bool) -> dict[str, str]:
    """Returns where each output has gone."""
    if not graph_def.library.function:
        return {it: it for it in outputs}
    root = Body(read_graph(deepcopy(graph_def)))
    nodes = root.graph.nodes.values()
    ends = [
        it.name
        for it in nodes
        if INITIALISER_MARK in it.attrs or (keeps_all and not root.graph.consumers[it.name])
    ]
    flat = Inlined(Needs(root, map(TensorRef.parse, outputs), ends, ()), short_path)
    moved = {name: flat.tensor(*end) for name, end in zip(outputs, flat.needs.fetches, strict=True)}
    roots = [
        *(it.node for it in moved.values()),
        *(name for name in ends if name in flat.root.graph.nodes),
    ]
    needed = flat.root.graph.ancestors(roots)
    del graph_def.node[:]
    graph_def.node.extend(
        proto_of(it) for name, it in flat.root.graph.nodes.items() if name in needed
    )
    make_plain(graph_def, roots, {it.name for it in nodes if keeps_all and it.role not in CALLING})
    del graph_def.library.function[:]
    graph_def.library.function.extend(
        called_functions(graph_def.node, library_of(root.graph).function_defs)
    )
    if not graph_def.library.function:
        graph_def.ClearField("library")
    return {name: str(it) for name, it in moved.items()}


def _drop_defaults(graph_def: Proto) -> list[str]:
    count = 0
    for proto in every_node(graph_def):
        for name, default in found.defaults.items() if (found := signature_of(proto.op)) else ():
            is_kept = name in _ALWAYS_STATED or name not in proto.attr or proto.attr[name].type
            if not is_kept and decode_attr(proto.attr[name]) == default:
                del proto.attr[name]
                count += 1
    notes = [f"Dropped {counted(count, 'attribute')} that only stated a default."] * bool(count)
    left = [it.name for it in graph_def.node if role_of(it) in CALLING - {Role.CALL}]
    return notes + [
        f"Loops and conditionals keep their functions: {listed(left)}." for _ in left[:1]
    ]


def _rename(graph_def: Proto, tensor: TensorRef, name: str) -> bool:
    """A top-level node, if the name is free."""
    if not NODE_NAME.fullmatch(name) or any(it.name == name for it in graph_def.node):
        return False
    old = tensor.node
    for proto in graph_def.node:
        if proto.name == old:
            proto.name = name
        for place, text in enumerate(proto.input):
            if text.removeprefix("^").partition(":")[0] == old:
                proto.input[place] = text.replace(old, name, 1)
    return True


def _name_outputs(graph_def: Proto, model: LoadedModel, outputs: dict[str, str]) -> None:
    """Each gets a node that is named by its key, since the file has no signature."""
    renamed: dict[str, str] = {}
    for key, tensor in outputs.items():
        dtype = model.declared_type(canonical(model.naming.signature.outputs[key])).dtype
        source = TensorRef.parse(tensor)
        source = source._replace(node=renamed.get(source.node, source.node))
        if source == TensorRef(key) or dtype is None or not NODE_NAME.fullmatch(key):
            continue
        taken = {it.name for it in graph_def.node}
        if key in taken:
            renamed[key] = unused_name(key, taken, outputs)
            _rename(graph_def, TensorRef(key), renamed[key])
            source = source._replace(node=renamed.get(source.node, source.node))
        graph_def.node.append(node_def("Identity", key, [str(source).removesuffix(":0")], T=dtype))
