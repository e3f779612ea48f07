"""A model to try, and its files in the source's format."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from shutil import copyfileobj
from typing import NamedTuple

from google.protobuf import text_format

from framewalk.analysis.interface import default_outputs, required_inputs
from framewalk.edit.applying import edits_of
from framewalk.edit.saving import KEPT_FILES, check_save, new_folder
from framewalk.errors import FileError, UsageError
from framewalk.extract.writing import check_destination, encoded_graph, write_graph
from framewalk.files import atomic_write
from framewalk.formats.graph_defs import library_of
from framewalk.formats.reading import decode_text, file_errors, read_bytes
from framewalk.formats.tfjs.writer import write_tfjs
from framewalk.graph.nodes import Node
from framewalk.graph.traits import LITERALS, Role
from framewalk.inference import Types
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import message_class

SOURCES = LITERALS | {Role.INPUT, Role.PARAMETER}
_SAVED_MODEL, _TFJS, _GRAPH = "SavedModel", "TensorFlow.js", "GraphDef"


class ModelSize(NamedTuple):
    """Of the top level and all functions together."""

    ops: int  # the nodes other than inputs and weights
    nodes: int


@dataclass(eq=False)
class Candidate:
    """A model that the command may be tried on."""

    model: LoadedModel
    data: bytes | None = None  # its file, for a format that has a writer of its own

    @cached_property
    def nodes(self) -> list[Node]:
        graph = self.model.graph
        graphs = [graph, *(function.graph for function in graph.library.values())]
        return [n for it in graphs for n in it.nodes.values() if n.role is not Role.PARAMETER]

    @cached_property
    def size(self) -> ModelSize:
        return ModelSize(sum(it.role not in SOURCES for it in self.nodes), len(self.nodes))

    @cached_property
    def types(self) -> Types:
        return self.model.infer()

    @cached_property
    def faults(self) -> set[str]:
        """The ops that are miswired, or that cannot take what they are given."""
        root = self.model.root
        flawed = (body.prefix + it.node for body in root.walk() for it in body.schedule.flaws)
        return {site.node.op for site in map(root.site_at, (*self.types.errors, *flawed)) if site}

    @cached_property
    def outputs(self) -> list[str]:
        stated = self.model.naming.signature.outputs.values()
        return list(stated) or default_outputs(self.model.file)

    @property
    def fields(self) -> dict[str, str]:
        """What stands for {inputs} and {outputs} in the command."""
        inputs = required_inputs(self.model.graph, self.outputs)
        ends = {"inputs": inputs, "outputs": self.outputs}
        return {key: ",".join(map(self.model.file_name, it)) for key, it in ends.items()}


@dataclass(frozen=True)
class ModelFiles:
    """Each is given by its bytes, or by a file to copy."""

    main: bytes | Path
    beside: Mapping[str, bytes | Path] = field(default_factory=dict)


def suggested_name(model: LoadedModel) -> str:
    is_folder = model.file.format.startswith((_SAVED_MODEL, _TFJS))
    return "reduced" + ("" if is_folder else _suffix(model))


def _suffix(model: LoadedModel) -> str:
    if model.file.converted:
        return model.file.converted.suffix
    return ".pbtxt" if model.file.format.endswith("(text)") else ".pb"


class Store:
    """Writes candidates as the source is written, and keeps the best one at `out`."""

    def __init__(self, source: LoadedModel, out: Path) -> None:
        file = source.file
        if file.path is None or edits_of(source):
            raise UsageError("This model is not in a file as it is now. Save it, and reduce that.")
        if not (file.converted or file.format.startswith((_SAVED_MODEL, _TFJS, _GRAPH))):
            raise UsageError(
                f"Framewalk cannot write this format ({file.format}). Make a SavedModel or a "
                "frozen graph of it with `framewalk fix`, and reduce that."
            )
        self._source, self._path, self._out = source, file.path, out
        self._is_saved_model = file.format.startswith(_SAVED_MODEL)
        self._is_tfjs = file.format.startswith(_TFJS)
        self._is_folder = self._is_saved_model or self._is_tfjs
        self._name = "model.json" if self._is_tfjs else f"model{_suffix(source)}"
        self._name = file.path.name if self._is_saved_model else self._name
        self._kept: ModelFiles | None = None
        if self._is_tfjs and out.suffix.lower() == ".json":
            raise UsageError(f"A TensorFlow.js model is a folder. Name it {out.stem}.")
        if self._is_folder:
            check_save(source, out, frozen=False)
        else:
            check_destination(out, source)
        if not out.absolute().parent.is_dir():
            raise FileError(f"The folder {out.parent} does not exist. Make it, or choose another.")

    def files_of(self, candidate: Candidate) -> ModelFiles:
        file = candidate.model.file
        if candidate.model is self._source:
            return ModelFiles(candidate.data or self._path, self._beside_source)
        if candidate.data is not None:
            return ModelFiles(candidate.data)
        graph_def, meta_graph = library_of(file.graph).graph_def, file.meta_graph
        if not self._is_folder:
            return ModelFiles(encoded_graph(graph_def, Path(self._name)))
        assert meta_graph is not None
        if self._is_tfjs:
            stated = next(iter(meta_graph.signature_def.values()), None)
            return ModelFiles(*write_tfjs(graph_def, stated or message_class("SignatureDef")()))
        graphs = [meta_graph, *file.other_meta_graphs]
        saved = message_class("SavedModel")(saved_model_schema_version=1, meta_graphs=graphs)
        is_text = self._name.endswith(".pbtxt")
        return ModelFiles(
            text_format.MessageToBytes(saved)
            if is_text
            else saved.SerializeToString(deterministic=True),
            self._beside_source if file.path else {},
        )

    @cached_property
    def _beside_source(self) -> dict[str, Path]:
        """A link that leads out of the model's folder is refused, as it is in a run."""
        folder, found = self._path.parent, list[Path]()
        if self._is_tfjs:
            groups = json.loads(decode_text(read_bytes(self._path), self._path))
            found = [folder / it for g in groups.get("weightsManifest") or () for it in g["paths"]]
        for name in ("variables", *KEPT_FILES) if self._is_saved_model else ():
            found += [folder / name, *sorted((folder / name).rglob("*"))]
        readable = self._source.sandbox.readable
        return {
            str(it.relative_to(folder)): Path(readable(os.fsencode(it)))
            for it in found
            if it.is_file()
            and it.is_relative_to(folder)
            and ".." not in it.relative_to(folder).parts
        }

    def lay_out(self, files: ModelFiles, folder: Path) -> Path:
        """In an empty folder. Returns what the command is given."""
        _write(folder / "model", {**files.beside, self._name: files.main})
        return folder / "model" / ("" if self._is_saved_model else self._name)

    def keep(self, candidate: Candidate, files: ModelFiles) -> None:
        """Whenever this is interrupted, `out` is a whole model: this one or the one before."""
        if not self._is_folder and self._out.suffix.lower() != Path(self._name).suffix:
            write_graph(library_of(candidate.model.graph).graph_def, self._out)
        elif not self._is_folder:
            _write(self._out.parent, {self._out.name: files.main})
        elif self._kept is None:
            with new_folder(self._out) as folder:
                _write(folder, {**files.beside, self._name: files.main})
        else:
            new = {name: it for name, it in files.beside.items() if name not in self._kept.beside}
            _write(self._out, {**new, self._name: files.main})
            self._remove(self._kept.beside.keys() - files.beside.keys())
        self._kept = files

    def _remove(self, names: Iterable[str]) -> None:
        for name in map(Path, names):
            with suppress(OSError):  # a folder goes with its last file
                (self._out / name).unlink()
                for folder in name.parents[:-1]:
                    (self._out / folder).rmdir()


def _write(folder: Path, files: Mapping[str, bytes | Path]) -> None:
    for name, contents in files.items():
        with file_errors(folder / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / name) as file:
            if isinstance(contents, bytes):
                file.write(contents)
            else:
                with contents.open("rb") as original:
                    copyfileobj(original, file)
