"""The example graphs that come with Framewalk."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from framewalk.session.setup import RunSetup
from framewalk_resources import FOLDER


@dataclass(frozen=True)
class Example:
    """A small graph that shows off one feature."""

    path: Path
    title: str
    description: str
    setup: RunSetup  # that shows it at its best


@cache
def examples() -> list[Example]:
    folder = (FOLDER / "examples").resolve()
    return [
        Example(
            folder / entry["file"],
            entry["title"],
            entry["description"],
            RunSetup.of_literals(entry["fetches"], entry["feeds"]),
        )
        for entry in json.loads((folder / "index.json").read_bytes())
    ]
