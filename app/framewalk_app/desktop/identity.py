"""How Framewalk presents itself to a desktop, on every system."""

import sys
from typing import NamedTuple

from framewalk_resources import FOLDER

NAME = "Framewalk"
ID = "framewalk"  # of the desktop entry and the icon; a window names it to be matched with them
SUMMARY = "View, run and step through TensorFlow, TensorFlow Lite and ONNX graphs"

ICON_SVG = FOLDER / "icons" / "framewalk.svg"
ICON_PNG = FOLDER / "icons" / "framewalk.png"
ICON_SIDE = 512


class FileType(NamedTuple):
    """A kind of file that Framewalk opens by double-click."""

    extension: str
    description: str
    mime: str
    is_text: bool
    # Where other programs use the extension too: how our files begin, and what soon follows.
    marks: tuple[tuple[str, str], ...] = ()

    @property
    def owns_extension(self) -> bool:
        return not self.marks


_TEXT_MARKS = (
    ("node {", " op: "),
    ("meta_info_def {", "stripped_op_list"),
    ("saved_model_schema_version:", "meta_graphs"),
)
_META_GRAPH_MARKS = ((r"\x0a", r"\x12\x04type"),)  # it opens with the list of its ops

FILE_TYPES = (
    FileType("pb", "TensorFlow graph", "application/x-tensorflow-graph", False),
    FileType("pbtxt", "TensorFlow text graph", "text/x-tensorflow-graph", True, _TEXT_MARKS),
    FileType(
        "meta",
        "TensorFlow MetaGraph",
        "application/x-tensorflow-metagraph",
        False,
        _META_GRAPH_MARKS,
    ),
    FileType("tflite", "TensorFlow Lite model", "application/x-tflite", False),
    FileType("onnx", "ONNX model", "application/x-onnx", False),
    FileType("framewalk", "Framewalk workspace", "application/x-framewalk-workspace", True),
)


def is_bundled() -> bool:
    """Whether this is the PyInstaller application, whose executable is not a Python."""
    return hasattr(sys, "frozen")
