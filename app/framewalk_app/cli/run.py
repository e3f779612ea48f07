"""`framewalk run`: one run, with its outputs printed or saved."""

import argparse
from pathlib import Path

import numpy as np

from framewalk import TensorType, dtypes
from framewalk.dtypes import Array
from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.errors import UsageError
from framewalk.formats.exports import save_npz
from framewalk.tools.verify.process import NoTensorFlow
from framewalk.tools.verify.verdict import TOLERANCE, Verdict, verify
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
    parser.add_argument("--verify", action="store_true", help="check the run against TensorFlow")
    parser.add_argument(
        "--python",
        default="",
        metavar="PATH",
        help="for --verify: the Python or environment that has TensorFlow (default: this one)",
    )
    options.add_tolerance(parser, TOLERANCE)


def run(arguments: argparse.Namespace) -> int:
    _check_places(arguments.out, arguments.allow_write)
    if not arguments.verify and (arguments.python or arguments.tolerance != TOLERANCE):
        raise UsageError("--python and --tolerance belong to --verify. Add it.")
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

    verdict = None
    if arguments.verify:  # first, so that a graph which is refused is not run either
        request = model.requests.make(fetches, feeds, targets, stand_ins)
        verdict = _verify(request, model.state, arguments)
    try:
        values = model.run(fetches, feeds, targets, stand_ins=stand_ins)
        _hand_out(dict(zip(fetches, values, strict=True)), arguments.out)
    finally:  # a fault has a verdict, too
        if verdict is not None:
            say("\n  ".join([verdict.text, *verdict.notes]))
    return int(verdict is not None and not verdict.agrees)


def _verify(request: Request, state: State, arguments: argparse.Namespace) -> Verdict:
    try:
        return verify(request, state, arguments.python, arguments.tolerance)
    except NoTensorFlow as error:
        raise UsageError(f"{error.message} Then add --python tf.") from error


def _hand_out(results: dict[str, Array], out: Path | None) -> None:
    if out:
        save_npz(out, results)
    for name, value in results.items():
        say(f"{name}  {TensorType(dtypes.name_of(value.dtype), value.shape)}")
        if not out:
            say(np.array2string(value, separator=", "))


def _check_places(out: Path | None, granted: Path | None) -> None:
    """Before the run, which may be long."""
    if out and out.suffix.lower() != ".npz":
        raise UsageError(f"--out writes NumPy's .npz format. Name the file {out.stem}.npz.")
    for folder in (out and out.parent, granted):
        if folder and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Create it first.")
