"""`framewalk info`: what a model is, and what goes in and out."""

import argparse
from typing import Any

from framewalk.graph import TensorType
from framewalk.session import LoadedModel, remarks_on, summary_of
from framewalk.wording import counted
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_json, say_table

_MAX_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_signature(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    model = LoadedModel.read(arguments.model, tags=arguments.tags, signature=arguments.signature)
    summary = summary_of(model)
    if arguments.json:
        say_json(summary)
    else:
        _say_summary(model, summary)
    return 0


def _say_summary(model: LoadedModel, summary: dict[str, Any]) -> None:
    functions = f" and {summary['functions']:,} functions" if summary["functions"] else ""
    say(f"{summary['path']}: {summary['format']} with {summary['nodes']:,} nodes{functions}")
    for note in summary["notes"]:
        say(f"Note: {note}")
    if summary["other_tags"]:
        others = [[",".join(tags), ""] for tags in summary["other_tags"]]
        _say_section("Tags", [[",".join(summary["tags"]), "(open; --tags picks another)"], *others])
    chosen = summary["signature"] or {**summary, "key": "", "loops": summary["frames"]}
    mark = "(shown; --signature picks another)" * (len(summary["signatures"]) > 1)
    _say_section(
        "Signatures", [[key, mark * (key == chosen["key"])] for key in summary["signatures"]]
    )
    _say_section("Inputs", [_tensor_row(model, it) for it in summary["inputs"]])
    _say_section("Outputs", [_tensor_row(model, it) for it in summary["outputs"]])
    about = [
        [heading, f"{model.naming.name(subject)}: {text}" if subject else text]
        for heading, text, subject in remarks_on(model, summary)
    ]
    if summary["parameters"] and not summary["layers"]:
        about.append(["Parameters", f"{summary['parameters']:,}"])
    _say_section("About", about)
    _say_section(
        f"Layers, with {counted(summary['parameters'], 'parameter')}",
        [[it["name"], it["kind"] or "", f"{it['parameters']:,}"] for it in summary["layers"]],
    )
    _say_section("Loops", [[name] for name in chosen["loops"]])
    _say_section("Ops", [[op, f"{count:,}"] for op, count in chosen["ops"].items()])
    _say_section("Cannot run", [[op, f"{count:,}"] for op, count in chosen["cannot_run"].items()])


def _tensor_row(model: LoadedModel, item: dict[str, Any]) -> list[str]:
    tensor = model.root.stated_names.get(item["tensor"], item["tensor"])
    quantised = model.root.quantised_type(str(tensor))
    known = TensorType(item["dtype"], item["shape"])
    return [item["name"], str(known), quantised.describe() if quantised else ""]


def _say_section(title: str, rows: list[list[str]]) -> None:
    if rows:
        say(f"\n{title}")
        say_table(rows[:_MAX_LISTED], "  ")
    if len(rows) > _MAX_LISTED:
        say(f"  and {len(rows) - _MAX_LISTED:,} more; --json lists them all")
