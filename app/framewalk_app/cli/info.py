"""`framewalk info`: what a model is, and what goes in and out."""

import argparse
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from framewalk import TensorType
from framewalk.engine.binding import why_it_cannot_run
from framewalk.graph.calls import Site
from framewalk.graph.nodes import canonical
from framewalk.graph.traits import Role
from framewalk.loaded_model import LoadedModel
from framewalk.session.setup import RunSetup
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_json, say_table, type_json

_MAX_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    summary = _summary(LoadedModel.read(arguments.model, tags=arguments.tags))
    (say_json if arguments.json else _say_summary)(summary)
    return 0


def _summary(model: LoadedModel) -> dict[str, Any]:
    file, graph, types = model.file, model.root.graph, model.infer()
    setup = RunSetup.suggested(file)
    default = next(iter(file.signatures.values()), None)
    sites = list(model.root.sites())
    graphs = [graph, *(function.graph for function in graph.library.values())]
    every = (node for part in graphs for node in part.nodes.values())
    ops = Counter(node.op for node in every if node.role is not Role.PARAMETER)
    return {
        "format": file.format,
        "path": str(file.path),
        "nodes": len(graph.nodes),
        "functions": len(graph.library),
        "tags": file.tags,
        "other_tags": file.other_tags,
        "signatures": {
            name: {"inputs": dict(signature.inputs), "outputs": dict(signature.outputs)}
            for name, signature in file.signatures.items()
        },
        "inputs": _tensors(setup.offered(graph), default.inputs if default else {}, types),
        "outputs": _tensors(setup.outputs, default.outputs if default else {}, types),
        "frames": _frames(model, sites),
        "ops": dict(ops.most_common()),
        "cannot_run": dict(Counter(site.node.op for site in sites if _cannot_run(site))),
        "notes": file.notes,
    }


def _tensors(
    tensors: Iterable[str], public: Mapping[str, str], types: Mapping[str, TensorType]
) -> list[dict[str, Any]]:
    names = {canonical(tensor): name for name, tensor in public.items()}
    unknown = TensorType(None, None)
    return [
        {"name": names.get(t, t), "tensor": t, **type_json(types.get(t, unknown))} for t in tensors
    ]


def _frames(model: LoadedModel, sites: list[Site]) -> list[str]:
    """The loops of both dialects."""
    frames = (frame for body in model.root.walk() for frame in body.schedule.root.walk())
    whiles = [site.path for site in sites if site.node.role is Role.WHILE]
    return [frame.name for frame in frames if frame.parent] + whiles


def _cannot_run(site: Site) -> bool:
    return not site.body.calls_functions(site.node) and why_it_cannot_run(site.node) is not None


def _say_summary(summary: dict[str, Any]) -> None:
    functions = f" and {summary['functions']:,} functions" if summary["functions"] else ""
    say(f"{summary['path']}: {summary['format']} with {summary['nodes']:,} nodes{functions}")
    for note in summary["notes"]:
        say(f"Note: {note}")
    if summary["other_tags"]:
        others = [[",".join(tags), ""] for tags in summary["other_tags"]]
        _say_section("Tags", [[",".join(summary["tags"]), "(open; --tags picks another)"], *others])
    _say_section("Signatures", [[name] for name in summary["signatures"]])
    _say_section("Inputs", list(map(_tensor_row, summary["inputs"])))
    _say_section("Outputs", list(map(_tensor_row, summary["outputs"])))
    _say_section("Loops", [[name] for name in summary["frames"]])
    _say_section("Ops", [[op, f"{count:,}"] for op, count in summary["ops"].items()])
    _say_section("Cannot run", [[op, f"{count:,}"] for op, count in summary["cannot_run"].items()])


def _tensor_row(item: dict[str, Any]) -> list[str]:
    tensor = "" if item["name"] == item["tensor"] else item["tensor"]
    return [item["name"], str(TensorType(item["dtype"], item["shape"])), tensor]


def _say_section(title: str, rows: list[list[str]]) -> None:
    if rows:
        say(f"\n{title}")
        say_table(rows[:_MAX_LISTED], "  ")
    if len(rows) > _MAX_LISTED:
        say(f"  and {len(rows) - _MAX_LISTED:,} more; --json lists them all")
