"""How Framewalk presents itself to a desktop, on every system."""

import sys
from typing import NamedTuple

from framewalk_resources import FOLDER

NAME = "Framewalk"
ID = "framewalk"  # of the desktop entry and the icon; a window names it to be matched with them
SUMMARY = "View, run and step through TensorFlow graphs"

ICON_SVG = FOLDER / "icons" / "framewalk.svg"
ICON_PNG = FOLDER / "icons" / "framewalk.png"
ICON_SIDE = 512


class FileType(NamedTuple):
    """A kind of file that Framewalk opens by double-click."""

    extension: str
    description: str
    mime: str
    is_text: bool


FILE_TYPES = (
    FileType("pb", "TensorFlow graph", "application/x-tensorflow-graph", is_text=False),
    FileType("pbtxt", "TensorFlow text graph", "text/x-tensorflow-graph", is_text=True),
    FileType("meta", "TensorFlow MetaGraph", "application/x-tensorflow-metagraph", is_text=False),
    FileType("framewalk", "Framewalk workspace", "application/x-framewalk-workspace", is_text=True),
)


def is_bundled() -> bool:
    """Whether this is the PyInstaller application, whose executable is not a Python."""
    return hasattr(sys, "frozen")
