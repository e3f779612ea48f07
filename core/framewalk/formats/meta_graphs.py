"""MetaGraphs, alone or in a SavedModel: tags, signatures, and the runs that ready the model."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

from google.protobuf.message import DecodeError

from framewalk.errors import FramewalkError, UsageError
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.graph_defs import read_graph
from framewalk.formats.locating import has_checkpoint
from framewalk.formats.model_file import InitialiserRun, ModelFile
from framewalk.graph.naming import ModelSignature
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role
from framewalk.schemas import Proto, message_class

_DEFAULT_TAG = "serve"
_DEFAULT_SIGNATURE = "serving_default"
_INIT_SIGNATURE = "__saved_model_init_op"
_TRAIN_SIGNATURE = "__saved_model_train_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_ASSET_COLLECTION = "saved_model_assets"


def from_meta_graph(meta_graph: Proto, path: Path, format: str) -> ModelFile:
    graph = read_graph(meta_graph.graph_def, meta_graph.meta_info_def.stripped_op_list.op)
    signatures, tags = _signatures(meta_graph), _tags(meta_graph)
    return ModelFile(graph, format, path, signatures, tags=tags, meta_graph=meta_graph)


def with_meta_graph(model: ModelFile, meta_graph: Proto) -> ModelFile:
    """The same files and initialisers, with a changed graph and signatures."""
    read = from_meta_graph(meta_graph, Path(), model.format)
    objects = None if model.objects is None else meta_graph.object_graph_def
    return replace(
        model, graph=read.graph, signatures=read.signatures, objects=objects, meta_graph=meta_graph
    )


def asset_files(meta_graph: Proto, folder: Path) -> dict[str, bytes]:
    """The path of each asset in this SavedModel folder, by the tensor that names it."""
    return dict(_assets(meta_graph, folder / "assets"))


def from_saved_model(
    saved_model: Proto, path: Path, format: str, tags: Collection[str] | None
) -> ModelFile:
    meta_graphs = list(saved_model.meta_graphs)
    chosen = meta_graphs.pop(_choose([_tags(m) for m in meta_graphs], tags))
    assets = asset_files(chosen, path.parent)
    model = from_meta_graph(chosen, path, format)
    model = with_checkpoint(model, chosen, path.parent / "variables" / "variables", assets)
    notes = [
        f"The asset {os.fsdecode(asset)} is missing. Copy the whole SavedModel folder."
        for asset in assets.values()
        if not os.path.exists(asset)  # noqa: PTH110 (the name may be no valid path)
    ]
    init_ops = _init_ops(chosen)
    return replace(
        model,
        initialisers=(*model.initialisers, InitialiserRun(init_ops, assets))
        if init_ops
        else model.initialisers,
        notes=(*model.notes, *notes),
        other_tags=tuple(map(_tags, meta_graphs)),
        other_meta_graphs=tuple(meta_graphs),
        objects=chosen.object_graph_def if chosen.HasField("object_graph_def") else None,
    )


def with_checkpoint(
    model: ModelFile, meta_graph: Proto, prefix: Path, assets: Mapping[str, bytes]
) -> ModelFile:
    """Add the run that restores the variables, and a note on what it will lack."""
    saver = meta_graph.saver_def
    if saver.restore_op_name:
        restore = InitialiserRun(
            (TensorRef.parse(saver.restore_op_name).node,),
            {**assets, saver.filename_tensor_name: os.fsencode(prefix)},
        )
        model = replace(model, initialisers=(restore,))
    elif meta_graph.HasField("object_graph_def"):
        model = replace(model, is_restored_by_object=True)
    if not has_checkpoint(prefix):
        return without_weights(model, f"{prefix}.index does not exist. Copy the checkpoint there.")
    try:
        checkpoint = Checkpoint(prefix)
    except FramewalkError as error:
        return without_weights(model, error.message)
    model = replace(model, checkpoint=prefix)
    if not saver.restore_op_name and not model.is_restored_by_object:
        return without_weights(model, "The graph has no saver. Export it with tf.train.Saver.")
    if fault := next(checkpoint.shard_faults(), None):
        return without_weights(model, fault)
    return model


def without_weights(model: ModelFile, reason: str) -> ModelFile:
    if not any(node.role is Role.VARIABLE for node in model.graph.nodes.values()):
        return model
    note = f"Weights are missing. {reason}"
    return replace(model, missing_weights=note, notes=(*model.notes, note))


def _tags(meta_graph: Proto) -> tuple[str, ...]:
    return tuple(sorted(meta_graph.meta_info_def.tags))


def _choose(tag_sets: list[tuple[str, ...]], wanted: Collection[str] | None) -> int:
    if wanted is None:
        # Plain "serve" comes before "serve" with "gpu" or "tpu".
        ranks = [(_DEFAULT_TAG not in tags, len(tags)) for tags in tag_sets]
        return ranks.index(min(ranks))
    for index, tags in enumerate(tag_sets):
        if set(tags) == set(wanted):
            return index
    choices = "; ".join(",".join(tags) for tags in tag_sets)
    raise UsageError(f"No graph has the tags {','.join(wanted)}. Choose one of: {choices}.")


def _signatures(meta_graph: Proto) -> dict[str, ModelSignature]:
    stated = meta_graph.signature_def
    return {
        name: ModelSignature(_tensors(stated[name].inputs), _tensors(stated[name].outputs))
        for name in sorted(stated, key=lambda name: (name != _DEFAULT_SIGNATURE, name))
        if name not in (_INIT_SIGNATURE, _TRAIN_SIGNATURE)
    }


def _tensors(infos: Mapping[str, Proto]) -> dict[str, str]:
    return dict(chain.from_iterable(_parts(key, infos[key]) for key in sorted(infos)))


def _parts(key: str, info: Proto) -> Iterator[tuple[str, str]]:
    """A sparse or ragged tensor has a public name for each of the tensors that make it up."""
    match info.WhichOneof("encoding"):
        case "name":
            yield key, str(TensorRef.parse(info.name))
        case "coo_sparse":
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
        case "composite_tensor":
            for index, component in enumerate(info.composite_tensor.components):
                yield from _parts(f"{key}/{index}", component)


def _init_ops(meta_graph: Proto) -> tuple[str, ...]:
    if _INIT_SIGNATURE in meta_graph.signature_def:
        names = [info.name for info in meta_graph.signature_def[_INIT_SIGNATURE].outputs.values()]
    else:
        collections = meta_graph.collection_def
        lists = (collections[c].node_list.value for c in _INIT_COLLECTIONS if c in collections)
        names = list(next(lists, ()))
    return tuple(TensorRef.parse(name).node for name in names)


def _assets(meta_graph: Proto, folder: Path) -> Iterator[tuple[str, bytes]]:
    """Each tensor that names an asset, with the asset's path."""
    assets = list(meta_graph.asset_file_def)
    if not assets and _ASSET_COLLECTION in meta_graph.collection_def:
        for packed in meta_graph.collection_def[_ASSET_COLLECTION].any_list.value:
            try:
                assets.append(message_class("AssetFileDef").FromString(packed.value))
            except DecodeError:
                continue  # its tensor keeps the path that the graph states
    for asset in assets:
        yield asset.tensor_info.name, os.fsencode(folder / asset.filename)
