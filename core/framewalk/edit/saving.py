"""Writes a model as a SavedModel or as a frozen graph, whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from framewalk import dtypes
from framewalk.analysis.interface import likely_outputs, required_inputs
from framewalk.cancellation import check_cancelled
from framewalk.edit.applying import EditedModel
from framewalk.edit.frozen import flatten_meta_graph, frozen_graph
from framewalk.edit.variables import saved_weights
from framewalk.edit.workbench import meta_graph_of
from framewalk.errors import FileError, LimitError, UsageError
from framewalk.extract.draft import every_node
from framewalk.extract.writing import check_destination, write_graph
from framewalk.formats.checkpoints import bundle
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.checkpoints.writer import SavedTensor, copy_checkpoint, write_checkpoint
from framewalk.formats.graph_defs import library_of
from framewalk.formats.reading import file_errors
from framewalk.formats.tfjs.own_ops import notes_on_tfjs_ops
from framewalk.graph.attrs import as_bytes
from framewalk.graph.tensors import encode_shape
from framewalk.limits import MAX_FILE_BYTES, format_bytes
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import Proto, message_class

# Not fingerprint.pb, which would pass the new model off as the old one.
KEPT_FILES = ("assets", "assets.extra", "debug", "keras_metadata.pb")


def is_graph_name(destination: Path) -> bool:
    """Whether this names a frozen graph, and not a SavedModel's folder."""
    return destination.suffix.lower() in (".pb", ".pbtxt")


def check_save(model: LoadedModel, destination: Path, *, frozen: bool) -> None:
    """Refuse a place that is the source's, or that holds something which would be lost."""
    library_of(model.graph)
    source = model.file.path
    if (
        source
        and _is_saved_model(model)
        and destination.resolve().is_relative_to(source.parent.resolve())
    ):
        raise UsageError(f"{destination} is in the model's own folder. Choose another place.")
    if frozen:
        check_destination(destination, model)
    elif is_graph_name(destination):
        raise UsageError(f"A SavedModel is a folder. Name it {destination.stem}.")
    elif os.path.lexists(destination):
        with file_errors(destination):
            if not _is_empty_folder(destination):
                raise UsageError(
                    f"{destination} exists already. Remove it, or choose another name."
                )


def save_model(
    model: LoadedModel, destination: Path, *, frozen: bool, flatten: bool = False
) -> list[str]:
    """A frozen graph holds the chosen signature. Returns notes on what the user should know."""
    check_save(model, destination, frozen=frozen)
    if frozen:
        graph_def, notes = frozen_graph(model, flatten)
        write_graph(graph_def, destination)
        return notes + notes_on_tfjs_ops(every_node(graph_def))
    file = model.file
    if file.missing_weights:
        raise UsageError(f"The model cannot be saved whole. {file.missing_weights}")
    meta_graph = meta_graph_of(file)
    notes = notes_on_tfjs_ops(every_node(meta_graph.graph_def))
    if not _is_saved_model(model):
        notes += _make_servable(model, meta_graph)
    if flatten:
        notes += flatten_meta_graph(meta_graph)
    if file.other_tags and isinstance(model, EditedModel) and model.edits:
        tags = "; ".join(",".join(it) for it in file.other_tags)
        notes.append(
            f"The graphs with other tags ({tags}) share the weights, but have no other edit."
        )
    changed = saved_weights(model, model.weights if isinstance(model, EditedModel) else {})
    with new_folder(destination) as folder:
        _write_graphs([meta_graph, *file.other_meta_graphs], folder / "saved_model.pb")
        (folder / "variables").mkdir()
        if file.checkpoint:
            _write_variables(file.checkpoint, folder / "variables" / "variables", changed)
        for name in KEPT_FILES if file.path and _is_saved_model(model) else ():
            _copy(model, model.sandbox.model_folder / name, folder / name)  # type: ignore[operator]
    return notes


def _is_saved_model(model: LoadedModel) -> bool:
    return model.file.format.startswith("SavedModel")


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not any(path.iterdir())


def _make_servable(model: LoadedModel, meta_graph: Proto) -> list[str]:
    """Give a graph the tag, the signature and the init op that a SavedModel needs."""
    meta_graph.meta_info_def.tags[:] = ["serve"]
    starters = [name for run in model.file.initialisers if not run.feeds for name in run.targets]
    if starters:
        meta_graph.collection_def["saved_model_main_op"].node_list.value[:] = starters[:1]
    if model.file.signatures:
        return []
    outputs, signature = likely_outputs(model.graph), meta_graph.signature_def["serving_default"]
    signature.method_name = "tensorflow/serving/predict"
    inputs = required_inputs(model.graph, outputs)
    for infos, tensors in ((signature.inputs, inputs), (signature.outputs, outputs)):
        for tensor in tensors:
            info, known = infos[tensor.removesuffix(":0")], model.declared_type(tensor)
            info.name, info.dtype = tensor, dtypes.to_enum(known.dtype) if known.dtype else 0
            info.tensor_shape.CopyFrom(encode_shape(known.shape))
    return [f"It had no signature, so serving_default gives {', '.join(signature.outputs)}."]


def _write_graphs(meta_graphs: list[Proto], path: Path) -> None:
    graphs = [it.graph_def for it in meta_graphs]
    size = sum(piece.ByteSize() for it in graphs for piece in (*it.node, *it.library.function))
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"The graph would take {format_bytes(size)}, and a SavedModel's holds at most "
            f"{format_bytes(MAX_FILE_BYTES)}. Keep smaller values."
        )
    message = message_class("SavedModel")(saved_model_schema_version=1, meta_graphs=meta_graphs)
    path.write_bytes(message.SerializeToString(deterministic=True))


def _write_variables(source: Path, copy: Path, changed: list[SavedTensor]) -> None:
    if not Path(f"{source}.index").exists():  # of the first version, which a SavedModel cannot hold
        old, source = Checkpoint(source), copy.with_name("first")
        tensors = (
            SavedTensor(as_bytes(name), it.dtype or "", old.read(name))
            for name, it in old.tensors.items()
        )
        write_checkpoint(os.fsencode(source), tensors, bundle.unconfined)
    copy_checkpoint(os.fsencode(source), os.fsencode(copy), changed)
    for file in copy.parent.glob("first.*"):
        file.unlink()


def _copy(model: LoadedModel, source: Path, copy: Path) -> None:
    """A link that leads out of the model's folder is refused, as it is in a run."""
    check_cancelled()
    if source.is_dir() and not source.is_symlink():
        copy.mkdir()
        for inner in source.iterdir():
            _copy(model, inner, copy / inner.name)
    elif source.is_file():
        shutil.copyfile(model.sandbox.readable(os.fsencode(source)), copy)
    elif source.exists():
        raise FileError(f"{source} is a link, or not a plain file. Put a copy in its place.")


@contextmanager
def new_folder(destination: Path) -> Iterator[Path]:
    draft = destination.absolute().parent / f".{secrets.token_hex(8)}.tmp"
    try:
        draft.mkdir()
        yield draft
        if _is_empty_folder(destination):
            destination.rmdir()
        draft.rename(destination)
    except OSError as error:
        raise FileError(
            f"Cannot write {destination}: {error.strerror or error}. Nothing was changed. "
            "Free some space or choose another place, and try again."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
