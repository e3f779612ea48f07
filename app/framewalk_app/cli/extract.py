"""`framewalk extract`: writes part of a model as a model of its own."""

import argparse
from pathlib import Path

from framewalk.extract import check_destination, extract
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_signature(parser)
    parser.add_argument(
        "--fetch",
        action="extend",
        nargs="+",
        required=True,
        metavar="NAME",
        help="an output of the part, or a node that has none",
    )
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="NAME",
        help="a tensor to cut at, which becomes a placeholder",
    )
    parser.add_argument("--freeze", action="store_true", help="turn variables into constants")
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .pb or .pbtxt file; for a .tflite or .onnx model, one of its own kind",
    )


def run(arguments: argparse.Namespace) -> int:
    model = options.open_model(arguments.model, tags=arguments.tags, signature=arguments.signature)
    check_destination(arguments.out, model)
    part = extract(model, arguments.fetch, arguments.input, arguments.freeze)
    part.write(arguments.out)
    say(f"Wrote {arguments.out}.")
    say_table(
        [
            *(("input", name, str(found)) for name, found in part.inputs.items()),
            *(("output", name, "") for name in part.outputs),
        ],
        indent="  ",
    )
    for note in part.notes:
        say(note)
    return 0
