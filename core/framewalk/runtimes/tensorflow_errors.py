"""Makes TensorFlow's messages readable."""

import re

from framewalk.errors import OpError

_NODE_TAG = re.compile(r"\{\{node ([^}]+)\}\}")
_NODE_IN_WORDS = re.compile(r"(?:[Nn]ode:? '|Input \d+ of node )([^' ]+)")
_CLUTTER = re.compile(r"\{\{function_node [^}]+\}\}|\[\[.*?\]\]$", re.MULTILINE)


def tensorflow_fault(message: str, node: str = "") -> OpError:
    """Without the Python traceback, which is that of the child."""
    message = message.partition("Original stack trace")[0]
    named = _NODE_TAG.search(message) or _NODE_IN_WORDS.search(message)
    message = re.sub(r"(?s)Graph execution error:(.*Node: '[^']*'\n)?", "", message)
    text = " ".join(_NODE_TAG.sub(r"\1", _CLUTTER.sub("", message)).split())
    return OpError(text, named[1] if named else node or None)
