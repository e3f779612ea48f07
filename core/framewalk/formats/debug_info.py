"""The Python stack that made each node, where the exporter was asked to keep it."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import NamedTuple

from google.protobuf.message import DecodeError

from framewalk.errors import FileError
from framewalk.formats.graph_defs import TensorFlowLibrary
from framewalk.formats.model_file import ModelFile
from framewalk.formats.reading import read_bytes
from framewalk.graph.calls import Site
from framewalk.schemas import Proto, message_class


class SourceLine(NamedTuple):
    """One frame of a stack. Its file is a path on the computer that made the model."""

    file: str
    number: int
    function: str

    @property
    def title(self) -> str:
        name = PureWindowsPath(self.file).name  # which takes either system's separator
        return f"{name}:{self.number}{f', in {self.function}' * bool(self.function)}"


class DebugInfo:
    """From a SavedModel's `debug` folder, or from the GraphDef itself."""

    def __init__(self, file: ModelFile) -> None:
        self._info: Proto = message_class("GraphDebugInfo")()
        if isinstance(library := file.graph.library, TensorFlowLibrary):
            self._info = library.graph_def.debug_info
        path = file.path and file.path.parent / "debug" / "saved_model_debug_info.pb"
        if path and file.format.startswith("SavedModel") and path.is_file():
            try:
                self._info = message_class("GraphDebugInfo").FromString(read_bytes(path))
            except DecodeError as error:
                raise FileError(f"{path} is damaged. Export the model again.") from error

    def __bool__(self) -> bool:
        return bool(self._info.traces or self._info.name_to_trace_id)

    def stack_of(self, site: Site) -> list[SourceLine]:
        """Innermost first."""
        name, function = site.node.name, site.body.function
        keys = [f"{name}@{function.name}"] if function else [f"{name}@", name]
        files = self._info.files
        return [
            SourceLine(files[frame.file_index], frame.line, frame.func)
            for key in keys
            for frame in self._frames(key)
            if 0 <= frame.file_index < len(files)
        ][::-1]

    def _frames(self, key: str) -> Iterator[Proto]:
        """Older files spell each trace out, and newer ones share the frames."""
        info = self._info
        trace = info.traces.get(key) or info.traces_by_id.get(info.name_to_trace_id.get(key, 0))
        if trace is not None:
            yield from trace.file_line_cols
            yield from filter(None, map(info.frames_by_id.get, trace.frame_id))
