"""The example graphs that come with Framewalk."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from framewalk_resources import FOLDER


@dataclass(frozen=True)
class Example:
    path: Path
    title: str
    description: str
    feeds: dict[str, str]  # literals that show it at its best
    fetches: list[str]


@cache
def examples() -> list[Example]:
    folder = (FOLDER / "examples").resolve()
    return [
        Example(
            folder / entry["file"],
            entry["title"],
            entry["description"],
            entry["feeds"],
            entry["fetches"],
        )
        for entry in json.loads((folder / "index.json").read_bytes())
    ]
