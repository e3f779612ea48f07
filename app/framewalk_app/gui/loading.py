"""Reads a model or a workspace, with all that a Document needs. Slow, so not for the UI thread."""

from dataclasses import dataclass
from pathlib import Path

from framewalk.analysis.interface import suggested_outputs, suggested_targets
from framewalk.layout.composer import Picture, Request, compose
from framewalk.model import Model, load
from framewalk.tools.run_setup import InputSource, RunSetup, canonical
from framewalk.tools.workspace import SUFFIX, Workspace, hash_of, load_workspace
from framewalk_app.gui.examples import examples


@dataclass(frozen=True)
class Loaded:
    model: Model
    fresh: Workspace  # how the model starts when nothing is known of the user's wishes
    saved: Workspace | None  # what the file held, if it was a workspace
    suggested_outputs: list[str]  # tensors, and then nodes to run for their effect
    picture: Picture  # the first view


def known_as(path: Path) -> Path:
    """Every SavedModel's file has the same name, so it goes by its folder."""
    return path.parent if path.stem == "saved_model" else path


def read(path: Path, tags: tuple[str, ...] = ()) -> Loaded:
    saved = load_workspace(path) if path.suffix.lower() == SUFFIX else None
    model = load(saved.model, tags=tags or saved.tags) if saved else load(path, tags=tags)
    graph_file = model.file.path or path
    # The path that was picked, as it may name one checkpoint of several that share a graph.
    picked = saved.model if saved else path
    tags = model.file.tags if model.file.other_tags else ()
    fresh = Workspace(picked, hash_of(graph_file), _first_setup(model), tags=tags)
    graph = model.file.graph
    (saved or fresh).setup.offered(graph)  # cached, so that the Inputs form need not wait for it
    suggested = [*suggested_outputs(graph), *suggested_targets(graph)]
    return Loaded(model, fresh, saved, suggested, compose(Request(model.root)))


def _first_setup(model: Model) -> RunSetup:
    for example in examples():
        if model.file.path and example.path == model.file.path.resolve():
            inputs = {
                canonical(name): InputSource(text=text) for name, text in example.feeds.items()
            }
            return RunSetup(tuple(map(canonical, example.fetches)), inputs=inputs)
    return RunSetup.suggested(model.file)
