"""Reads a model.json as the MetaGraph that it stands for."""

import base64
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from google.protobuf import json_format

from framewalk.cancellation import check_cancelled
from framewalk.errors import FileError, LimitError
from framewalk.formats.meta_graphs import from_meta_graph
from framewalk.formats.model_file import InitialiserRun, ModelFile
from framewalk.formats.reading import decode_text, read_bytes
from framewalk.formats.sandbox import SideFiles
from framewalk.formats.tfjs.initialiser import join_initialiser
from framewalk.formats.tfjs.weights import Group, Weights
from framewalk.formats.wrong_files import describe_wrong_file
from framewalk.limits import MAX_JSON_MODEL_BYTES
from framewalk.schemas import Proto, message_class

_MAX_DETAIL = 200
_Object = dict[str, Any]


class _Terminal(msgspec.Struct, rename="camel"):
    """An input or output. Those with the same resource id are the same table."""

    name: str = ""
    resource_id: int | None = None
    dtype: str | int | None = None
    tensor_shape: _Object | None = None


class _Signature(msgspec.Struct):
    inputs: dict[str, _Terminal] = {}
    outputs: dict[str, _Terminal] = {}


class _Metadata(msgspec.Struct):
    signature: _Signature | None = None


class _Model(msgspec.Struct, rename="camel"):
    model_topology: _Object
    weights_manifest: list[Group] | None = None
    signature: _Signature | None = None
    user_defined_metadata: _Metadata | None = None
    model_initializer: _Object | None = None
    initializer_signature: _Signature | None = None


def read_tfjs(path: Path) -> ModelFile:
    meta_graph, initialiser = message_class("MetaGraphDef")(), message_class("GraphDef")()
    graph_def = meta_graph.graph_def
    try:
        model = msgspec.convert(_document(path), _Model)
        _parse_graph(model.model_topology, graph_def)
        _parse_graph(model.model_initializer or {}, initialiser)
        metadata = model.user_defined_metadata or _Metadata()
        signature = metadata.signature or model.signature or _Signature()
        if signature.outputs:
            _state_signature(signature, meta_graph.signature_def["serving_default"])
    except (json_format.Error, msgspec.ValidationError, TypeError, ValueError) as error:
        detail = str(error).partition("\n")[0][:_MAX_DETAIL].rstrip(".")
        raise FileError(
            f"{path} is a damaged TensorFlow.js model: {detail}. Convert or download it again."
        ) from error
    except RecursionError:
        raise LimitError(f"{path} nests its values too deeply to be a model.") from None
    if not graph_def.node:
        raise FileError(f"{path} is a graph with no nodes. Convert it again.")

    groups = model.weights_manifest or []
    weights = Weights(path.parent, groups)
    in_functions = [node for it in graph_def.library.function for node in it.node_def]
    for node in (*graph_def.node, *in_functions, *initialiser.node):
        weights.fill(node)
        _count_fused_arguments(node)
    starter = _join(model, signature, graph_def, initialiser)
    missing = f"Weights are missing. {weights.faults[0]}" if weights.faults else ""
    return replace(
        from_meta_graph(meta_graph, path, "TensorFlow.js graph model"),
        initialisers=(InitialiserRun((starter,), {}),) if starter else (),
        notes=tuple(filter(None, (missing, *weights.notes))),
        missing_weights=missing,
        side_files=SideFiles(path.parent, (name for group in groups for name in group.paths)),
    )


def _document(path: Path) -> _Object:
    data = read_bytes(path, MAX_JSON_MODEL_BYTES)
    try:
        document = msgspec.json.decode(decode_text(data, path))
    except msgspec.DecodeError as error:
        raise FileError(
            f"{path} starts like a model in JSON, but is cut short or damaged. {error}. "
            "Download or copy it again."
        ) from error
    topology = document.get("modelTopology")
    if isinstance(topology, dict) and topology.keys() & {"model_config", "class_name"}:
        raise FileError(
            f"{path} is a TensorFlow.js layers model, which holds layers but no graph. Make a "
            "graph model of it with `tensorflowjs_converter --input_format tfjs_layers_model "
            "--output_format tfjs_graph_model model.json FOLDER`, and open that folder."
        )
    if not document.keys() & {"modelTopology", "weightsManifest"}:
        raise FileError(f"{path} {describe_wrong_file(data)}")
    return document


def _parse_graph(stated: _Object, graph_def: Proto) -> None:
    rest = {key: value for key, value in stated.items() if key != "node"}
    json_format.ParseDict(rest, graph_def, ignore_unknown_fields=True)
    for node in msgspec.convert(stated.get("node", []), list[_Object]):
        check_cancelled()
        _encode_strings(msgspec.convert(node.get("attr") or {}, dict[str, _Object]).values())
        json_format.ParseDict(node, graph_def.node.add(), ignore_unknown_fields=True)


def _encode_strings(attributes: Iterable[_Object]) -> None:
    """Early converters wrote a string as a list of its bytes, and not in base 64."""

    def encoded(text: Any) -> Any:
        return base64.b64encode(bytes(text)).decode() if isinstance(text, list) else text

    for attribute in attributes:
        if "s" in attribute:
            attribute["s"] = encoded(attribute["s"])
        if isinstance(listed := attribute.get("list"), dict) and isinstance(listed.get("s"), list):
            listed["s"] = list(map(encoded, listed["s"]))


def _state_signature(signature: _Signature, signature_def: Proto) -> None:
    for ends, infos in (
        (signature.inputs, signature_def.inputs),
        (signature.outputs, signature_def.outputs),
    ):
        for key, end in ends.items():
            if end.resource_id is None:
                info = {
                    "name": end.name or key,
                    "dtype": end.dtype,
                    "tensorShape": end.tensor_shape,
                }
                json_format.ParseDict(info, infos[key], ignore_unknown_fields=True)


def _count_fused_arguments(node: Proto) -> None:
    """The converter adds Prelu's slopes to a fusion's inputs, but not to their list of dtypes."""
    if node.op == "_FusedConv2D" and "TArgs" in node.attr and "num_args" in node.attr:
        listed = node.attr["TArgs"].list.type
        if listed and node.attr["num_args"].i == len(listed) + 1:
            listed.append(listed[-1])


def _join(model: _Model, signature: _Signature, graph_def: Proto, initialiser: Proto) -> str | None:
    results = (model.initializer_signature or _Signature()).outputs
    by_id = {end.resource_id: key for key, end in results.items() if end.resource_id is not None}
    handles = {
        end.name or key: by_id[end.resource_id]
        for key, end in signature.inputs.items()
        if end.resource_id in by_id
    }
    return join_initialiser(graph_def, initialiser, list(results), handles)
