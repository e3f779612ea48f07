"""What the window tells the user about a document."""

from typing import Literal, NamedTuple


class Message(NamedTuple):
    """A line of the Output panel."""

    text: str
    kind: Literal["heading", "info", "result", "warning", "error"] = "info"
    subject: str = ""  # the node or tensor that the line begins with, as a link
