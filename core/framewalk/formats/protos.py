"""Bytes to a GraphDef, MetaGraphDef or SavedModel. Parsing without error proves nothing, since
most protobufs parse as most others, so a message counts only if it holds plausible nodes."""

import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from google.protobuf.message import DecodeError

from framewalk.cancellation import check_cancelled
from framewalk.errors import FileError, LimitError
from framewalk.formats.reading import decode_text
from framewalk.schemas import Proto, message_class, pool

_KINDS = ("GraphDef", "MetaGraphDef", "SavedModel")
_SAVED_MODEL_START = b"\x08"  # its schema version; the other two start with a message
_NODES_SAMPLED = 100
_OP_NAME = re.compile(r"[A-Za-z_][\w>.\-/<]*")
_FIRST_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+(\w+)\s*[:{<]")
_MAX_DETAIL = 200
_LINE = re.compile(r"^.*", re.MULTILINE)
_MAX_LINE = 2**14
# Up to 1,024 runs of a string, and never half of an escape.
_OF_STRING = {q: re.compile(rf"(?:\\.[0-9a-fA-F]{{0,8}}|[^\\{q}]{{1,8}}){{0,1024}}") for q in "\"'"}
_OUTSIDE_STRINGS = re.compile(r"""#.*|[^"'#]{1,4096}[^"'#\s,]*""")


class _ShortLines:
    """A text's lines for protobuf's parser, which takes a hundred times a string's size to read it.

    A long line comes in pieces, and a long string as adjacent strings, which mean the same.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts = array("q")  # in the text, of each line that was handed over

    def __iter__(self) -> Iterator[str]:
        for line in _LINE.finditer(self._text):
            start, end = line.span()
            for at, piece in (
                [(start, line[0])] if end - start < _MAX_LINE else self._split(start, end)
            ):
                check_cancelled()
                self._starts.append(at)
                yield piece

    def _split(self, at: int, end: int) -> Iterator[tuple[int, str]]:
        text = self._text
        while at < end:
            if plain := _OUTSIDE_STRINGS.match(text, at, end):
                yield at, plain[0]
                at = plain.end()
                continue
            quote, at = text[at], at + 1
            while True:
                part = _OF_STRING[quote].match(text, at, end)
                assert part is not None
                start, at = at - 1, part.end()
                is_closed = text.startswith(quote, at)
                if not is_closed and not part[0]:
                    yield start, quote  # for the parser to report
                    return
                yield start, quote + part[0] + quote
                if is_closed:
                    at += 1
                    break

    def place(self, line: int, column: int) -> str:
        """Where in the file the parser means."""
        at = self._starts[min(line, len(self._starts)) - 1] + column - 1
        line, column = self._text.count("\n", 0, at) + 1, at - self._text.rfind("\n", 0, at)
        return f" at line {line}, column {column}"


def parse_binary(data: bytes) -> Proto | None:
    for kind in reversed(_KINDS) if data.startswith(_SAVED_MODEL_START) else _KINDS:
        check_cancelled()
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

    message, lines = message_class(kind)(), _ShortLines(decode_text(data, path))
    try:
        return text_format.ParseLines(lines, message, descriptor_pool=pool())  # type: ignore[attr-defined]
    except (text_format.ParseError, ValueError) as error:
        place = re.match(r"(\d+):(\d+) : (?:'.*': )?(.*)", str(error), re.DOTALL)
        where = lines.place(int(place[1]), int(place[2])) if place else ""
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
