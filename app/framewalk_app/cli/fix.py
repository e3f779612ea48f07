"""`framewalk fix`: repairs or edits a model, saves it, and says what that changed."""

import argparse
from pathlib import Path

from framewalk import edit
from framewalk.errors import FramewalkError, UsageError
from framewalk.session import LoadedModel
from framewalk.session.setup import InputSource, parse_shape
from framewalk_app.cli import options
from framewalk_app.cli.output import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_signature(parser)
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="OUT",
        help="a new folder for a SavedModel, or a .pb or .pbtxt file for a frozen graph",
    )
    for flag, metavar, text in (
        ("--repair", "KIND|all", f"cure these problems: {', '.join(edit.CURABLE)}"),
        ("--input", "NAME=SHAPE", "give an input this shape, such as x=?,28,28"),
        ("--set", "NAME=LITERAL|FILE", "give a constant, weight, input or tensor this value"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
    parser.add_argument(
        "--flatten", action="store_true", help="inline calls and drop default attributes"
    )
    options.add_feeds(parser)


def run(arguments: argparse.Namespace) -> int:
    source = options.open_model(arguments.model, tags=arguments.tags, signature=arguments.signature)
    out, frozen = arguments.out, edit.is_graph_name(arguments.out)
    source.refuse_converted("An edit or a repair")
    edit.check_save(source, out, frozen=frozen)
    edits = [*_shapes(source, arguments.input), *_values(source, arguments.set)]
    model, left = edit.repaired(edit.edited(source, edits), arguments.repair)
    feeds = options.read_feeds(model, arguments.feed, arguments.settings)
    notes = edit.save_model(model, out, frozen=frozen, flatten=arguments.flatten)
    say(f"Wrote {out}.")
    for line in str(edit.save_report(model, out, feeds, notes)).splitlines():
        say(f"  {line}")
    for problem, why_not in left:
        reason = model.naming.in_text(why_not or problem.message)
        say(f"Not repaired ({problem.kind}): {model.naming.name(problem.node)}: {reason}")
    return 0


def _pairs(model: LoadedModel, pairs: list[str], example: str) -> list[tuple[str, str]]:
    found: dict[str, tuple[str, str]] = {}
    for name, word in (options.split_pair(pair, example) for pair in pairs):
        if (tensor := model.tensor_name(name, is_input=True)) in found:
            raise UsageError(f"{name} is given twice. Leave one out.")
        found[tensor] = name, word
    return list(found.values())


def _shapes(model: LoadedModel, pairs: list[str]) -> list[edit.Edit]:
    return [
        edit.SetInputShape(
            model.requests.find(name, is_input=True)[0].path,
            tuple(size if isinstance(size, int) else None for size in parse_shape(word)),
        )
        for name, word in _pairs(model, pairs, "x=?,28,28")
    ]


def _values(model: LoadedModel, pairs: list[str]) -> list[edit.Edit]:
    edits = []
    for name, word in _pairs(model, pairs, "rate=0 or kernel=new.npy"):
        wanted = edit.type_of_value(model, name)
        given = InputSource.from_word(word, wanted)
        try:
            value = edit.EditValue(given.text)
            if given.kind != "literal":
                value = edit.EditValue.of(given.value(model.graph, name, wanted, name))
        except FramewalkError as error:
            raise UsageError(error.message, name) from error
        edits.append(edit.set_value(model, name, value))
    return edits
