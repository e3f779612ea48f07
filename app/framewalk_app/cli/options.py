"""The arguments that several commands share, and what they stand for."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from framewalk.compare import parse_tolerance
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.session import LoadedModel
from framewalk.session.setup import InputSource
from framewalk_app.cli.output import say_error, say_notes


def add_model(parser: argparse.ArgumentParser, metavar: str = "MODEL") -> None:
    parser.add_argument("model", type=Path, metavar=metavar, help="a model's file or folder")
    add_tags(parser)


def add_tags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tags", metavar="TAG,...", help="choose among a SavedModel's graphs")


def add_signature(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--signature", metavar="KEY", help="choose among a model's signatures")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_feeds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--feed",
        action="append",
        default=[],
        metavar="NAME=LITERAL|FILE",
        help="a literal such as [1,2]; zeros, ones or random; or a .npy, .npz, JSON, CSV or "
        "image file. For a string, a file's bytes",
    )


def add_tolerance(parser: argparse.ArgumentParser, default: float | None, shown: str = "") -> None:
    parser.add_argument(
        "--tolerance",
        type=parse_tolerance,
        default=default,
        metavar="ERROR",
        help=f"the relative error that still counts as equal (default: {shown or default})",
    )


def open_model(
    path: Path, writable: Path | None = None, tags: str | None = None, signature: str | None = None
) -> LoadedModel:
    model = LoadedModel.read(path, writable, tags, signature)
    say_notes(model.file.notes)
    return model


def split_pair(text: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise UsageError(f"{text} is not a name and a value. Write it like {example}.")
    return name, value


class Feed(NamedTuple):
    """One NAME=LITERAL|FILE."""

    name: str  # as typed
    source: InputSource


def parse_feeds(model: LoadedModel, pairs: Iterable[str]) -> dict[str, Feed]:
    """By the tensors that they name."""
    feeds = {}
    for pair in pairs:
        name, word = split_pair(pair, "x=[1,2] or x=input.npy")
        tensor = model.tensor_name(name, is_input=True)
        if tensor in feeds:
            raise UsageError(f"{name} is given twice. Leave one out.")
        wanted = model.declared_type(tensor)
        feeds[tensor] = Feed(name, source := InputSource.from_word(word, wanted))
        if doubt := source.doubt(wanted):
            say_error(f"warning: {name}: {doubt}")
    return feeds


def say_how_read(model: LoadedModel, tensor: str, source: InputSource, value: Array) -> None:
    """A picture that is read in the wrong way gives no error, only wrong results."""
    if image := source.image_options(model.declared_type(tensor)):
        say_error(
            f"note: {source.path} was read as {image.channel_order}, {image.scale}, shape "
            f"{list(value.shape)}. For other choices use the window, or a .npy file."
        )
