"""For TensorFlow only: where a checkpoint keeps each variable, and restoring those it skips."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from framewalk.dtypes import Array
from framewalk.edit.kinds import RestoreVariables
from framewalk.edit.workbench import Workbench
from framewalk.errors import UsageError
from framewalk.extract.draft import node_def
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.checkpoints.slices import Slice
from framewalk.formats.checkpoints.writer import SavedTensor
from framewalk.formats.model_file import InitialiserRun, ModelFile
from framewalk.formats.object_graphs import checkpoint_keys
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.origins import origin_of
from framewalk.graph.traits import CALLING, Role, Trait
from framewalk.loaded_model import LoadedModel
from framewalk.ops.state.variables import name_at
from framewalk.schemas import Proto


def variable_behind(site: Site) -> Site | None:
    """The variable that a node is, passes on or reads."""
    found = None if site.node.role in CALLING else origin_of(site.body, TensorRef(site.node.name))
    return found.site if found and found.site.node.role is Role.VARIABLE else None


def _restored(model: LoadedModel) -> Iterator[tuple[str, bytes, bytes]]:
    """Each variable that the restore op fills, with its key and its slice."""
    targets = [name for run in model.file.initialisers for name in run.targets]
    needed = model.graph.ancestors(targets)
    for site in model.root.sites():
        body, node = site
        if Trait.ASSIGNS not in node.traits or site.top_level.node.name not in needed:
            continue
        variable, source = (origin_of(body, tensor) for tensor in node.inputs)
        if variable and source and Trait.RESTORES in source[0].node.traits:
            (body, restore), port = source
            found = [origin_of(body, tensor) for tensor in restore.inputs[1:]]
            if all(it and it[0].node.role is Role.CONSTANT for it in found):
                key, *spec = (it[0].node.attrs["value"].array.flat[port] for it in found if it)
                yield name_at(variable[0]), key, b"".join(spec)


def _by_object(file: ModelFile) -> dict[str, str]:
    if file.objects is None or file.checkpoint is None:
        return {}
    return checkpoint_keys(file.graph, file.objects, Checkpoint(file.checkpoint))


def saved_weights(model: LoadedModel, weights: Mapping[str, Array]) -> list[SavedTensor]:
    """What to write in the checkpoint, for the restore op and for tf.saved_model.load."""
    if not weights:
        return []
    restored, by_object = list(_restored(model)), _by_object(model.file)
    tensors = []
    for path, array in weights.items():
        site = model.root.find(path)
        places = {(key, spec) for name, key, spec in restored if name == name_at(site)}
        places |= {(by_object[path].encode(), b"")} if path in by_object else set()
        if not places:
            raise UsageError(
                "No checkpoint fills this variable, so a SavedModel cannot keep its new value. "
                "Save as a frozen graph.",
                path,
            )
        dtype = site.node.attrs["dtype"]
        tensors += [SavedTensor(key, dtype, array, Slice.parse(spec)) for key, spec in places]
    return tensors


def skipped_variables(model: LoadedModel) -> dict[str, str]:
    """The checkpoint's key for each variable that a call uses but the restore op does not fill."""
    filled = {name for name, _, _ in _restored(model)}
    return {
        path: key
        for path, key in _by_object(model.file).items()
        if (site := model.root.site_at(path)) and site.node.role is Role.VARIABLE
        if name_at(site) not in filled
    }


def restore_variables(bench: Workbench, edit: RestoreVariables) -> None:
    if not (skipped := skipped_variables(bench.model)):
        raise UsageError("The checkpoint holds no variable that the restore op skips.", edit.path)
    saver, changes = bench.meta_graph.saver_def, bench.at(bench.model.root)
    nodes = bench.model.graph.nodes
    if saver.restore_op_name:
        restore_op = changes.change(bench.site(TensorRef.parse(saver.restore_op_name).node).node)
    else:
        restore_op = _add_saver(bench)
    keys = np.array([key.encode() for key in skipped.values()], object)
    dtypes = [nodes[name].attrs["dtype"] for name in skipped]
    read = changes.add(
        "RestoreV2",
        "restore/RestoreV2",
        saver.filename_tensor_name,
        changes.constant("restore/tensor_names", keys, "string"),
        changes.constant("restore/shape_and_slices", np.full(len(keys), b"", object), "string"),
        dtypes=dtypes,
    )
    for port, (name, dtype) in enumerate(zip(skipped, dtypes, strict=True)):
        inputs = name, f"{read}:{port}"
        restore_op.input.append(
            "^" + changes.add("AssignVariableOp", f"restore/{name}", *inputs, dtype=dtype)
        )


def _add_saver(bench: Workbench) -> Proto:
    """One that only restores, which is all that a server asks of it."""
    file, changes = bench.file, bench.at(bench.model.root)
    for node in file.graph.nodes.values():
        if node.op.startswith("Mutable"):
            message = "The graph has no saver for this table. Export it again with a saver."
            raise UsageError(message, node.name)
    name = changes.add("Placeholder", "restore/filename", dtype="string", shape=())
    restore_op = node_def("NoOp", changes.fresh("restore/all"))
    saver = bench.meta_graph.saver_def
    saver.filename_tensor_name = saver.save_tensor_name = f"{name}:0"
    saver.restore_op_name, saver.version = changes.put(restore_op), saver.V2
    run = InitialiserRun((restore_op.name,), {f"{name}:0": os.fsencode(file.checkpoint or "")})
    bench.file = replace(file, initialisers=(run, *file.initialisers), is_restored_by_object=False)
    return restore_op
