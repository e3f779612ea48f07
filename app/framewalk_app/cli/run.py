"""`framewalk run`: one run, with its outputs printed or saved."""

import argparse
from pathlib import Path

import numpy as np

from framewalk import TensorType, dtypes
from framewalk.errors import UsageError
from framewalk.formats.exports import save_npz
from framewalk_app.cli import options
from framewalk_app.cli.output import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_feeds(parser)
    parser.add_argument(
        "--fetch",
        action="append",
        default=[],
        metavar="NAME",
        help="an output, or a node that has none, such as a SaveV2 (default: the likely outputs)",
    )
    parser.add_argument(
        "--stand-in",
        action="append",
        default=[],
        metavar="NAME=LITERAL|FILE",
        help="use this value each time that the node would run, even in a loop or a function",
    )
    parser.add_argument("--out", type=Path, metavar="FILE.npz", help="save the outputs")
    parser.add_argument(
        "--allow-write", type=Path, metavar="DIR", help="let ops read and write in this folder"
    )


def run(arguments: argparse.Namespace) -> int:
    _check_places(arguments.out, arguments.allow_write)
    model = options.open_model(arguments.model, arguments.allow_write, arguments.tags)
    names = arguments.fetch or options.default_fetches(model)
    if not names:
        raise UsageError("The graph has no likely output. Name one with --fetch.")
    targets = [name for name in names if model.requests.has_no_outputs(name)]
    fetches = [name for name in names if name not in targets]
    feeds = options.read_feeds(model, arguments.feed)
    stand_ins = options.read_feeds(model, arguments.stand_in)
    tensors = [options.tensor_name(model, name) for name in fetches]
    options.check_all_fed(model, [*tensors, *targets], [*feeds, *stand_ins])

    results = dict(
        zip(fetches, model.run(fetches, feeds, targets, stand_ins=stand_ins), strict=True)
    )
    if arguments.out:
        save_npz(arguments.out, results)
    for name, value in results.items():
        say(f"{name}  {TensorType(dtypes.name_of(value.dtype), value.shape)}")
        if not arguments.out:
            say(np.array2string(value, separator=", "))
    return 0


def _check_places(out: Path | None, granted: Path | None) -> None:
    """Before the run, which may be long."""
    if out and out.suffix.lower() != ".npz":
        raise UsageError(f"--out writes NumPy's .npz format. Name the file {out.stem}.npz.")
    for folder in (out and out.parent, granted):
        if folder and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Create it first.")
