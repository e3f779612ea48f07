"""The arguments that several commands share, and what they stand for."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path

from framewalk import Model, TensorType, load
from framewalk.analysis.interface import required_inputs
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats import feeds
from framewalk.formats.images import IMAGE_SUFFIXES, ImageOptions
from framewalk.graph.nodes import PLACEHOLDERS
from framewalk.tools.compare.gaps import parse_tolerance
from framewalk.tools.run_setup import InputSource, RunSetup, canonical
from framewalk_app.cli.output import say_error

_FILE_SUFFIXES = (*IMAGE_SUFFIXES, ".npy", ".npz", ".json", ".csv", ".tsv", ".wav")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model's file or folder")
    parser.add_argument("--tags", metavar="TAG,...", help="choose among a SavedModel's graphs")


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


def add_tolerance(parser: argparse.ArgumentParser, default: float) -> None:
    parser.add_argument(
        "--tolerance",
        type=parse_tolerance,
        default=default,
        metavar="ERROR",
        help="the relative error that still counts as equal (default: %(default)g)",
    )


def open_model(path: Path, writable: Path | None = None, tags: str | None = None) -> Model:
    """Also passes on what the user should know, such as that weights are missing."""
    model = load(path, writable, tags=tags)
    for note in model.file.notes:
        say_error(f"note: {note}")
    return model


def split_pair(text: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise UsageError(f"{text} is not a name and a value. Write it like {example}.")
    return name, value


def tensor_name(model: Model, name: str, is_input: bool = False) -> str:
    site, port = model.requests.find(name, is_input)
    return f"{site.path}:{port}"


def default_fetches(model: Model) -> list[str]:
    """The default signature's outputs by their public names, or else the likely outputs."""
    for signature in model.file.signatures.values():
        return list(signature.outputs)
    return list(RunSetup.suggested(model.file).outputs)


def read_feeds(model: Model, pairs: Iterable[str]) -> dict[str, Array]:
    """Values by tensor name, from NAME=LITERAL|FILE."""
    values = {}
    for pair in pairs:
        name, text = split_pair(pair, "x=[1,2] or x=input.npy")
        tensor = tensor_name(model, name, is_input=True)
        if tensor in values:
            raise UsageError(f"{name} is given twice. Leave one out.")
        try:
            values[tensor] = _read_feed(model, name, tensor, text)
        except FramewalkError as error:
            raise UsageError(error.message, name) from error
    return values


def _read_feed(model: Model, name: str, tensor: str, text: str) -> Array:
    wanted = _wanted(model, tensor)
    suffix = Path(text).suffix.lower()
    if os.path.isfile(text) or suffix in _FILE_SUFFIXES:  # noqa: PTH113 (a literal may be too long)
        value = feeds.read_feed(Path(text), wanted, name)
        if suffix in IMAGE_SUFFIXES and wanted.dtype != "string":
            image = ImageOptions.suggested(wanted)
            say_error(
                f"note: {text} was read as {image.channel_order}, {image.scale}, shape "
                f"{list(value.shape)}. For other choices use the window, or a .npy file."
            )
        return value
    if text in feeds.FILLS and wanted.dtype != "string":
        return InputSource(text).value(model.root.graph, tensor, wanted)
    return feeds.parse_literal(text, wanted)


def _wanted(model: Model, tensor: str) -> TensorType:
    site, port = model.requests.find(tensor)
    if site.node.op in PLACEHOLDERS:  # the usual case, which needs no inference
        graph = site.body.graph
        return TensorType(graph.output_dtypes(site.node)[port], graph.placeholder_shape(site.node))
    return model.infer().get(tensor, TensorType(None, None))


def check_all_fed(model: Model, wanted: Iterable[str], fed: Iterable[str]) -> None:
    """Names every missing input at once, where a run would stop at the first."""
    if missing := required_inputs(model.root.graph, wanted, fed):
        public = {canonical(t): name for name, t in model.requests.public_names.items()}
        names = [public.get(tensor, tensor.removesuffix(":0")) for tensor in missing]
        listed = ", ".join(
            f"{n} ({_wanted(model, t)})" for n, t in zip(names, missing, strict=True)
        )
        raise UsageError(f"These inputs need values: {listed}. Add --feed {names[0]}=LITERAL|FILE.")
