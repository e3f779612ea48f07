"""Bytes to a GraphDef, MetaGraphDef or SavedModel. Parsing without error proves nothing, since
most protobufs parse as most others, so a message counts only if it holds plausible nodes."""

import re
from itertools import chain, islice
from pathlib import Path

from google.protobuf.message import DecodeError

from framewalk.errors import FileError, LimitError
from framewalk.formats.reading import decode_text
from framewalk.schemas import Proto, message_class, pool

_KINDS = ("GraphDef", "MetaGraphDef", "SavedModel")
_SAVED_MODEL_START = b"\x08"  # its schema version; the other two start with a message
_NODES_SAMPLED = 100
_OP_NAME = re.compile(r"[A-Za-z_][\w>.\-/<]*")
_FIRST_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+(\w+)\s*[:{<]")
_MAX_DETAIL = 200


def parse_binary(data: bytes) -> Proto | None:
    for kind in reversed(_KINDS) if data.startswith(_SAVED_MODEL_START) else _KINDS:
        try:
            message = message_class(kind).FromString(data)
        except (DecodeError, UnicodeDecodeError):
            continue
        if any(map(_is_plausible, graph_defs(message))):
            return message
    return None


def parse_text(data: bytes, path: Path) -> Proto | None:
    """None unless the text starts with a field of one of the three messages."""
    first = _FIRST_FIELD.match(data)
    for kind in _KINDS if first else ():
        if first and first[1].decode() in message_class(kind).DESCRIPTOR.fields_by_name:
            return parse_text_as(kind, data, path)
    return None


def parse_text_as(kind: str, data: bytes, path: Path) -> Proto:
    from google.protobuf import text_format

    message = message_class(kind)()
    try:
        return text_format.Parse(decode_text(data, path), message, descriptor_pool=pool())
    except (text_format.ParseError, ValueError) as error:
        place = re.match(r"(\d+):(\d+) : (?:'.*': )?(.*)", str(error), re.DOTALL)
        where = f" at line {place[1]}, column {place[2]}" if place else ""
        detail = (place[3] if place else str(error))[:_MAX_DETAIL].rstrip(".")
        raise FileError(
            f"{path} has a syntax error{where}: {detail}. Correct it, or export the file again."
        ) from error
    except RecursionError:
        raise LimitError(f"{path} nests its messages too deeply to be a graph.") from None


def graph_defs(message: Proto) -> list[Proto]:
    match message.DESCRIPTOR.name:
        case "SavedModel":
            return [meta_graph.graph_def for meta_graph in message.meta_graphs]
        case "MetaGraphDef":
            return [message.graph_def]
        case _:
            return [message]


def _is_plausible(graph_def: Proto) -> bool:
    """By a majority, so that a graph with a few broken nodes opens and can be diagnosed."""
    nodes = chain(graph_def.node, *(function.node_def for function in graph_def.library.function))
    votes = [
        bool(node.name and node.name.isprintable() and _OP_NAME.fullmatch(node.op))
        for node in islice(nodes, _NODES_SAMPLED)
    ]
    return any(votes) and 2 * sum(votes) >= len(votes)
