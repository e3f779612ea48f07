"""The Python code behind a model's nodes. A file is read only when the user points to it."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from framewalk.errors import FramewalkError, UsageError
from framewalk.formats.debug_info import DebugInfo, SourceLine
from framewalk.formats.reading import decode_text, read_bytes
from framewalk.limits import MAX_SOURCE_BYTES
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events, Message


class Sources:
    """Each node's stack, each line's nodes, and the text of the files that the user has shown."""

    def __init__(self, model: LoadedModel, events: Events) -> None:
        self._model, self._events = model, events
        self.texts: dict[str, str] = {}  # by the path that the model states

    @cached_property
    def _info(self) -> DebugInfo | None:
        try:
            return DebugInfo(self._model.file) or None
        except FramewalkError as error:
            self._events.log(Message(error.message, "warning"))
            return None

    @property
    def are_known(self) -> bool:
        return self._info is not None

    def stack_of(self, path: str) -> list[SourceLine]:
        """Innermost first."""
        site = self._model.site(path)
        return self._info.stack_of(site) if site and self._info else []

    def nodes_by_line(self, file: str) -> dict[int, list[str]]:
        """The chosen signature's nodes that each line made, those that it made itself first."""
        found = defaultdict(list)
        for site in self._model.naming.sites() if self._info else ():
            for depth, line in enumerate(self._info.stack_of(site) if self._info else ()):
                if line.file == file:
                    found[line.number].append((depth, not site.node.inputs, site.path))
        return {
            number: list(dict.fromkeys(it[2] for it in sorted(made, key=lambda it: it[:2])))
            for number, made in found.items()
        }

    def locate(self, file: str, here: Path) -> None:
        """Take `here` as this computer's copy of a file that the model names."""
        text = decode_text(read_bytes(here, MAX_SOURCE_BYTES), here)
        last = max(self.nodes_by_line(file), default=0)
        if text.count("\n") + 1 < last:
            raise UsageError(
                f"{here.name} has no line {last:,}, so it is not the code that made this model. "
                "Choose the version that was exported."
            )
        self.texts[file] = text
        self._events.emit(Event.SOURCES)
