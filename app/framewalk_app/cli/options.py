"""The arguments that several commands share, and what they stand for."""

import argparse
import os
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from framewalk.compare import parse_tolerance
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats import FILLS
from framewalk.session import (
    Feed,
    LoadedModel,
    feeds_from,
    read_input,
    unused_columns,
    with_options,
)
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
        metavar="[NAME=]LITERAL|FILE",
        help="a literal such as [1,2]; zeros, ones or random; or a .npy, .npz, JSON, CSV, image, "
        "sound or TFRecord file. For a string, a file's bytes. With no NAME, a file's columns go "
        "to the inputs of the same names",
    )
    parser.add_argument(
        "--with",
        dest="settings",
        action="append",
        default=[],
        metavar="[NAME.]OPTION=VALUE",
        help="how a value is made: shape or seed; an image's size, channels, scale, layout or "
        "batch; a sound's rate, channels or length",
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


def is_lone_file(word: str) -> bool:
    """With no NAME= before it. A folder's own name may hold "=", as in year=2024/part.csv."""
    return os.path.isfile(word) or ("=" not in word and Path(word).suffix[1:2].isalpha())  # noqa: PTH113 (a literal may be too long)


def parse_feeds(
    model: LoadedModel,
    words: Iterable[str],
    settings: Iterable[str] = (),
    in_parts: Container[str] = (),
) -> dict[str, Feed]:
    """By the tensors that they are for. `settings` are those of --with."""
    named, files = [], []
    for word in words:
        if is_lone_file(word):
            files.append(Path(word))
        else:
            named.append(split_pair(word, "x=[1,2] or x=input.npy"))
    feeds = feeds_from(model, named, files, lambda note: say_notes([note]), in_parts)
    for tensor, (name, source) in feeds.items():
        if doubt := source.doubt(model.declared_type(tensor)):
            say_error(f"warning: {name}: {doubt}")
    sources = adjusted(model, {tensor: it.source for tensor, it in feeds.items()}, settings)
    return {tensor: Feed(it.name, sources[tensor]) for tensor, it in feeds.items()}


def adjusted(
    model: LoadedModel, sources: Mapping[str, InputSource], settings: Iterable[str]
) -> dict[str, InputSource]:
    pairs = [split_pair(it, "scale=0..1 or x.shape=4,28,28") for it in settings]
    return with_options(model, sources, pairs)


def read_feeds(
    model: LoadedModel, words: Iterable[str], settings: Iterable[str] = ()
) -> dict[str, Array]:
    values = {}
    for tensor, (name, source) in parse_feeds(model, words, settings).items():
        values[tensor] = read_input(model, tensor, source, name)
        say_how_read(model, tensor, source, values[tensor])
    return values


def say_how_read(model: LoadedModel, tensor: str, source: InputSource, value: Array) -> None:
    """A picture or a sound that is read in the wrong way gives no error, only wrong results."""
    wanted = model.declared_type(tensor)
    if image := source.image_options(wanted):
        say_error(
            f"note: {source.path} was read as {image.channel_order}, {image.scale}, shape "
            f"{list(value.shape)}. For other choices add --with, such as --with scale=0..1."
        )
    elif story := source.sound_story(wanted):
        advice = " If the model needs another rate, add --with rate=HZ."
        say_error(f"note: {source.path} has {story}.{advice * (source.audio is None)}")
    elif note := unused_columns(model, tensor, source):
        say_notes([note])
    elif source.kind in FILLS and wanted.shape is None and not source.shape:
        name = model.public_name(tensor, is_input=True)
        say_error(
            f"note: The rank of {name} is unknown, so it is filled as a scalar. "
            f"For a shape add --with {name}.shape=2,3."
        )
