"""A session's set-up, and how its recipes become a request with real tensors."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from framewalk.analysis.interface import writes_files
from framewalk.engine.needs import Needs
from framewalk.engine.request import Request
from framewalk.graph.nodes import TensorRef
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events, Message
from framewalk.session.feeding import read_input
from framewalk.session.jobs import Job
from framewalk.session.setup import InputSource, RunSetup, has_default
from framewalk.session.words import Feed, feeds_from


class Inputs:
    """What the next run is to compute, and from what."""

    def __init__(self, model: LoadedModel, events: Events, setup: RunSetup) -> None:
        self._model, self._events = model, events
        self.setup = setup
        model.follow(setup.outputs + setup.targets)
        self.inferred: Mapping[str, TensorType] = {}  # before any shape was typed, once known

    def declared_type(self, tensor: str) -> TensorType:
        """What a value for this tensor must be, as far as is known without waiting."""
        return self._model.declared_type(tensor, self.inferred)

    def source_of(self, tensor: str) -> InputSource:
        if tensor in self.setup.inputs:
            return self.setup.inputs[tensor]
        whole = self._model.composite_inputs.get(tensor)
        if whole and self.setup.inputs.keys().isdisjoint(whole.parts):
            return InputSource(is_whole=True)
        if has_default(self._model.graph, tensor):
            return InputSource("default")
        return self._suggested(tensor)

    def _suggested(self, tensor: str) -> InputSource:
        return InputSource.suggested(self._model.graph, tensor, self.declared_type(tensor))

    def needed(self) -> list[str]:
        """The tensors that the next run is fed."""
        return [it for it in self.setup.fed(self._model.graph) if it not in self.setup.stand_ins]

    def blank(self) -> list[str]:
        """The inputs and stand-ins that still lack a value."""
        blank = [name for name, source in self.sources().items() if source.is_blank]
        return list(dict.fromkeys(map(self.given_at, blank)))

    def given_at(self, tensor: str) -> str:
        """Where the user gives its value: for a part of a whole input, at the first part."""
        whole = self._model.composite_inputs.get(tensor)
        return whole.parts[0] if whole and self.source_of(tensor).is_whole else tensor

    def unused(self, tensors: Iterable[str]) -> list[str]:
        """Those whose feed or stand-in the outputs do not depend on."""
        setup, requests = self.setup, self._model.requests
        fed = map(TensorRef.parse, setup.fed(self._model.graph))
        targets = [requests.find_node(name).path for name in setup.targets]
        fetches = map(TensorRef.parse, setup.outputs)
        needs = Needs(self._model.root, fetches, targets, fed, may_open=lambda _: False)
        return [name for name in tensors if not needs.uses(requests.find_node(name))]

    def doubts(self) -> dict[str, str]:
        """Warnings about the values of the next run, by tensor."""
        sources = self.sources().items()
        return {
            it: text for it, source in sources if (text := source.doubt(self.declared_type(it)))
        }

    def sources(self) -> dict[str, InputSource]:
        """Of the next run's inputs and stand-ins, but for those that a sample gives."""
        own = (it for it in self.needed() if it not in self.setup.sampled)
        return {name: self.source_of(name) for name in own} | {**self.setup.stand_ins}

    @property
    def may_write_files(self) -> bool:
        graph, setup = self._model.graph, self.setup
        return writes_files(graph, setup.outputs + setup.targets, setup.chosen_inputs(graph))

    def reader(self, named: Mapping[str, str] | None = None) -> Callable[[], Request]:
        """The slow work that makes the request for the set-up as it stands now.

        `named` gives what the user called some tensors. Those are read even if not needed.
        """
        names = named or {}
        fed = [*self.needed(), *(name for name in names if name in self.setup.inputs)]
        sources = {name: self.source_of(name) for name in fed}
        return partial(_request, self._model, self.setup, sources, names)

    def set_setup(self, setup: RunSetup) -> None:
        if setup != self.setup:
            self.setup, before = setup, self._model.naming
            self._model.follow(setup.outputs + setup.targets)
            if self._model.naming is not before:
                self._events.emit(Event.SIGNATURE)
            self._events.emit(Event.SETUP)

    def call_signature(self, key: str) -> None:
        """Show this signature, and run its outputs."""
        self._model.choose_signature(key)
        self._events.emit(Event.SIGNATURE)
        self.set_setup(self.setup.calling(self._model.graph, self._model.naming.signature))

    def set_source(
        self, tensor: str, source: InputSource | None, *, is_stand_in: bool = False
    ) -> None:
        """Feed `tensor`, or give it a stand-in. None leaves it to the graph again."""
        sources = dict(self.setup.stand_ins if is_stand_in else self.setup.inputs)
        whole = None if is_stand_in else self._model.composite_inputs.get(tensor)
        if whole and source and source.is_whole:
            sources |= dict.fromkeys(whole.parts, source)
        elif whole and self.source_of(tensor).is_whole:
            sources = {it: sources[it] for it in sources if it not in whole.parts}
        if source is None:
            sources.pop(tensor, None)
        else:
            sources[tensor] = source
        setup = self.setup
        if setup.data_set and tensor in setup.sampled:  # or the open sample would hide this value
            setup = replace(setup, data_set=replace(setup.data_set, opened=None))
        self.set_setup(
            replace(setup, stand_ins=sources) if is_stand_in else replace(setup, inputs=sources)
        )

    def feed_from(self, path: Path) -> Job:
        """Give each input the column, array or key of its name in this file."""
        notes: list[str] = []

        def show(feeds: Mapping[str, Feed]) -> None:
            for tensor, feed in feeds.items():
                self.set_source(tensor, feed.source)
            for note in notes:
                self._events.alert(Message(note))

        work = partial(feeds_from, self._model, (), [path], notes.append)
        return Job(f"Reading {path.name}", work, show, self._events.alert_error)

    def ask_for_value(self, tensor: str, *, is_stand_in: bool = False) -> None:
        """Make an input of a tensor that the graph computes, for the user to fill in."""
        self.set_source(tensor, self._suggested(tensor), is_stand_in=is_stand_in)
        self._events.emit(Event.INPUT_NEEDED, tensor)

    def set_fetched(self, name: str, is_fetched: bool) -> None:
        """Add or remove an output, given as "path:port", or a target, given as its node."""
        is_target = self._model.root.site_at(name) is not None
        names = self.setup.targets if is_target else self.setup.outputs
        names = (*(each for each in names if each != name), *([name] if is_fetched else []))
        self.set_setup(
            replace(self.setup, targets=names) if is_target else replace(self.setup, outputs=names)
        )

    def grant_folder(self, folder: Path) -> None:
        """Let the graph's ops read and write in `folder`, from the next run on."""
        self._model.writable = folder.absolute()
        self._events.emit(Event.SETUP)


def _request(
    model: LoadedModel, setup: RunSetup, fed: Mapping[str, InputSource], names: Mapping[str, str]
) -> Request:
    feeds, stand_ins = (
        {it: read_input(model, it, source, names.get(it, "")) for it, source in sources.items()}
        for sources in (fed, setup.stand_ins)
    )
    return model.requests.make(setup.outputs, feeds, setup.targets, stand_ins)
