"""`framewalk diff`: what differs between two models, in structure and in values."""

import argparse
import math
from collections import Counter
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from framewalk.compare import (
    ConversionComparison,
    Dump,
    LayerError,
    RunComparison,
    StructureComparison,
    compare_structure,
    compare_values,
    error_text,
    is_only_in,
)
from framewalk.errors import UsageError
from framewalk.formats import FILLS
from framewalk.session import Agreement, LoadedModel
from framewalk_app.cli import diff_each, each, options
from framewalk_app.cli.output import say, say_json, say_notes, say_table

_UNKNOWN = 2  # the status, as for any file that cannot be read
_LISTED = 12  # changes of one kind
_SUSPECTS, _LAYERS = 5, 8
_PLOT_WIDTH, _JSON_POINTS = 64, 1000
_SHADES = "_123456789"  # no error, then one digit for each power of ten up to 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, metavar="A", help="a model's file or folder")
    parser.add_argument(
        "second", type=Path, metavar="B", help="a model of any format, or an .npz of dumped tensors"
    )
    options.add_tags(parser)
    options.add_feeds(parser)
    each.add_each(parser)
    parser.add_argument(
        "--fetch",
        action="append",
        default=[],
        metavar="NAME",
        help="an output to run both up to (default: the likely outputs that they share)",
    )
    options.add_tolerance(parser, None, "1e-5, or 1e-4 for a converted model")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if (arguments.block or arguments.hop) and not arguments.each:
        raise UsageError("--block and --hop belong to --each. Add it.")
    has_inputs = arguments.each or arguments.feed or arguments.settings
    is_run = has_inputs or arguments.fetch or Dump.is_at(arguments.second)
    if "tolerance" in arguments.given and not is_run:
        say_notes(["--tolerance applies to a run, and there is none without --feed or --fetch."])
    first, second = _open_both(arguments)
    values, samples = _compare_values(first, second, arguments) if is_run else (None, None)
    structure = compare_structure(first, second)
    not_compared = structure.not_compared + (values.not_compared if values else [])
    not_compared += samples.unread if samples else []
    if structure.is_across_formats and values is None:
        not_compared.append("Only a run can tell whether a conversion is sound. Add --feed.")
    is_expected = structure.is_across_formats or isinstance(values, ConversionComparison)
    differs = bool((structure.changes and not is_expected) or (values and values.differs))
    is_unknown = bool(not_compared) and not differs
    if arguments.json:
        say_json(
            {
                "differs": None if is_unknown else differs,
                "changes": [asdict(change) for change in structure.changes],
                "values": values and _as_json(values),
                "not_compared": not_compared,
            }
            | ({"samples": diff_each.agreement_as_json(samples)} if samples else {})
        )
    else:
        _say_changes(structure)
        if samples is not None:
            diff_each.say_agreement(samples)
        if values is not None:
            _say_values(values)
        for reason in not_compared:
            say(f"Could not compare: {reason}")
    return _UNKNOWN if is_unknown else int(differs)


def _open_both(arguments: argparse.Namespace) -> tuple[LoadedModel, LoadedModel | Dump]:
    if Dump.is_at(arguments.first):
        raise UsageError("A dump has no graph to follow. Give the model first, and then the dump.")
    if Dump.is_at(arguments.second):
        return _open([arguments.first], arguments.tags)[0], Dump.read(arguments.second)
    first, second = _open([arguments.first, arguments.second], arguments.tags)
    return first, second


def _open(paths: list[Path], tags: str | None) -> list[LoadedModel]:
    """The tags are for each model that has any, so that one may be a frozen copy."""
    models = [LoadedModel.read(path) for path in paths]
    if tags:
        has_none = not any(model.file.tags for model in models)
        models = [
            LoadedModel.read(path, tags=tags) if model.file.tags or has_none else model
            for path, model in zip(paths, models, strict=True)
        ]
    say_notes(note for model in models for note in model.file.notes)
    return models


def _compare_values(
    first: LoadedModel, second: LoadedModel | Dump, arguments: argparse.Namespace
) -> tuple[RunComparison, Agreement | None]:
    """Each feed is read once, so that a random fill is the same for both. One may suit only one."""
    words, settings, second_feeds = arguments.feed, arguments.settings, {}
    if isinstance(second, LoadedModel):
        its_words = [it for it in words if is_only_in(second, first, it.partition("=")[0])]
        named = {it: it.partition("=")[0].rpartition(".")[0] for it in settings}
        its_settings = [it for it in settings if is_only_in(second, first, named[it])]
        second_feeds = options.read_feeds(second, its_words, its_settings)
        words = [it for it in words if it not in its_words]
        settings = [it for it in settings if it not in its_settings]
    if arguments.each:
        samples = diff_each.compare_each(first, second, words, settings, second_feeds, arguments)
        return samples.values, samples
    feeds = options.read_feeds(first, words, settings)
    fetches, tolerance = arguments.fetch, arguments.tolerance
    values = compare_values(first, second, feeds, second_feeds, fetches, tolerance)
    if isinstance(values, ConversionComparison):
        filled = [name for name, _, word in (it.partition("=") for it in words) if word in FILLS]
        values = replace(values, notes=values.notes_given(filled))
    return values, None


def _say_changes(structure: StructureComparison) -> None:
    changes = structure.changes
    counts = Counter(change.kind for change in changes)
    totals = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
    say(f"Structure: {totals or structure.sameness}")
    for kind, group in groupby(changes, lambda change: change.kind):
        say_table([(kind.ljust(7), it.name, it.text) for it in list(group)[:_LISTED]], "  ")
        if counts[kind] > _LISTED:
            say(f"  {kind:7}  and {counts[kind] - _LISTED:,} more, which --json lists")


def _say_values(values: RunComparison) -> None:
    converted = values if isinstance(values, ConversionComparison) else None
    say(f"Values: {values.verdict}")
    rows = [("A", values.outcomes[0]), ("B", values.outcomes[1])]
    for name, gap in values.outputs:
        verb = "has" if converted else "agrees, with"
        agreement = f"{verb} an error of {error_text(gap.error)}" if gap.error else "the same"
        shown = converted.sides[0].output_name(name) if converted else name
        rows.append((f"output {shown}", gap.text or agreement))
    if values.errors.any():
        plot = "".join(map(_shade, values.curve(_PLOT_WIDTH)[1]))
        rows += [
            ("error along the run", plot),
            ("", "_ none, 1 up to 1e-8, 5 up to 1e-4, 9 up to 1"),
        ]
    say_table(rows, "  ")
    if converted:
        _say_conversion(converted)


def _say_conversion(values: ConversionComparison) -> None:
    name = values.sides[1].name
    for note in values.notes:
        say(f"  {note}")
    if len(values.suspects) > 1:
        say("Suspects in B, the likeliest first:")
        how = {it.node: f"{it.gap.text}{it.when}" for it in values.divergences}
        say_table([(name(it), how.get(it, "")) for it in values.suspects[:_SUSPECTS]], "  ")
    if values.layers:
        say("Layers that add the most error:")
        rows = [it.cells for it in values.layers[:_LAYERS]]
        say_table([LayerError.HEADINGS, *rows], "  ")


def _shade(error: float) -> str:
    return _SHADES[max(len(_SHADES) - 1 + math.ceil(math.log10(error)), 1) if error else 0]


def _as_json(values: RunComparison) -> dict[str, Any]:
    is_converted = isinstance(values, ConversionComparison)
    nodes = [
        {"node": it.node, "iterations": it.iterations, "position": it.position, **asdict(it.gap)}
        | ({"counterpart": it.counterpart} if is_converted else {})
        for it in values.divergences
    ]
    positions, errors = values.curve(_JSON_POINTS)
    found = {
        "differs": values.differs,
        "verdict": values.verdict,
        "suspects": values.suspects,
        "tolerance": values.tolerance,
        "first": nodes[0] if nodes else None,
        "nodes": nodes,
        "outputs": [{"name": name, **asdict(gap)} for name, gap in values.outputs],
        "outcomes": values.outcomes,
        "not_compared": values.not_compared,
        "errors": list(zip(positions.tolist(), errors.tolist(), strict=True)),
    }
    if isinstance(values, ConversionComparison):
        found["notes"], found["layers"] = values.notes, list(map(asdict, values.layers))
        found["matches"] = [
            {"a": it.first.path, "b": it.second.path, "error": it.error, "added": it.added}
            for it in values.worst_matches()
        ]
    return found
