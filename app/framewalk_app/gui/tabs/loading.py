"""Reads a model or a workspace, with all that its tab needs. Slow, so not for the UI thread."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from framewalk.layout import Picture, PictureRequest, compose
from framewalk.session import examples
from framewalk.session.workspaces import Opened


@dataclass(frozen=True)
class Loaded:
    """A file that is ready to be shown."""

    opened: Opened
    picture: Picture  # the first view


def known_as(path: Path) -> Path:
    """Every SavedModel's or TensorFlow.js model's file has one name, so it goes by its folder."""
    return path.parent if path.stem == "saved_model" or path.name == "model.json" else path


def read(
    path: Path,
    tags: tuple[str, ...] = (),
    moved_to: Path | None = None,
    edits: Iterable[object] | None = None,
) -> Loaded:
    opened = Opened.read(path, tags, moved_to, edits)
    file = opened.model.file
    for example in examples():
        if file.path and example.path == file.path.resolve():
            opened = replace(opened, fresh=replace(opened.fresh, setup=example.setup))
    return prepared(opened)


def prepared(opened: Opened) -> Loaded:
    # Both are cached, so that the Inputs form need not wait for them.
    _ = opened.suggested_outputs, (opened.saved or opened.fresh).setup.offered(opened.model.graph)
    model = opened.model
    request = PictureRequest(model.root, naming=model.naming, layers=model.layers)
    return Loaded(opened, compose(request))
