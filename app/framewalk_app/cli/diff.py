"""`framewalk diff`: what differs between two models, in structure and in values."""

import argparse
import math
from collections import Counter
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from framewalk.compare import (
    TOLERANCE,
    Change,
    RunComparison,
    compare_structure,
    compare_values,
    error_text,
    is_only_in,
)
from framewalk.dtypes import Array
from framewalk.session import LoadedModel, read_input
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_json, say_table

_LISTED = 12  # changes of one kind
_PLOT_WIDTH, _JSON_POINTS = 64, 1000
_SHADES = "_123456789"  # no error, then one digit for each power of ten up to 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", type=Path, metavar="A", help="a model's file or folder")
    parser.add_argument("second", type=Path, metavar="B", help="the model to compare it with")
    options.add_feeds(parser)
    parser.add_argument(
        "--fetch",
        action="append",
        default=[],
        metavar="NAME",
        help="an output to run both up to (default: the likely outputs that they share)",
    )
    options.add_tolerance(parser, TOLERANCE)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    first, second = map(options.open_model, (arguments.first, arguments.second))
    values = None
    if arguments.feed or arguments.fetch:
        values = _compare_values(first, second, arguments)
    changes = compare_structure(first, second)
    differs = bool(changes) or (values is not None and values.differs)
    if arguments.json:
        listed = [asdict(change) for change in changes]
        say_json({"differs": differs, "changes": listed, "values": values and _as_json(values)})
    else:
        _say_changes(changes)
        if values is not None:
            _say_values(values)
    return int(differs)


def _compare_values(
    first: LoadedModel, second: LoadedModel, arguments: argparse.Namespace
) -> RunComparison:
    """Each feed is read once, so that a random fill is the same for both. One may suit only one."""
    pairs = arguments.feed
    for_second = [it for it in pairs if is_only_in(second, first, it.partition("=")[0])]
    feeds = _read(first, [pair for pair in pairs if pair not in for_second])
    second_feeds = _read(second, for_second)
    return compare_values(first, second, feeds, second_feeds, arguments.fetch, arguments.tolerance)


def _read(model: LoadedModel, pairs: list[str]) -> dict[str, Array]:
    values = {}
    for tensor, (name, source) in options.parse_feeds(model, pairs).items():
        values[tensor] = read_input(model, tensor, source, name)
        options.say_how_read(model, tensor, source, values[tensor])
    return values


def _say_changes(changes: list[Change]) -> None:
    counts = Counter(change.kind for change in changes)
    totals = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
    say(f"Structure: {totals or 'the same, weights included.'}")
    for kind, group in groupby(changes, lambda change: change.kind):
        say_table([(kind.ljust(7), it.name, it.text) for it in list(group)[:_LISTED]], "  ")
        if counts[kind] > _LISTED:
            say(f"  {kind:7}  and {counts[kind] - _LISTED:,} more, which --json lists")


def _say_values(values: RunComparison) -> None:
    say(f"Values: {values.verdict}")
    rows = [("A", values.outcomes[0]), ("B", values.outcomes[1])]
    for name, gap in values.outputs:
        agreement = f"agrees, with an error of {error_text(gap.error)}" if gap.error else "the same"
        rows.append((f"output {name}", gap.text or agreement))
    if values.errors.any():
        plot = "".join(map(_shade, values.curve(_PLOT_WIDTH)[1]))
        rows += [
            ("error along the run", plot),
            ("", "_ none, 1 up to 1e-8, 5 up to 1e-4, 9 up to 1"),
        ]
    say_table(rows, "  ")


def _shade(error: float) -> str:
    return _SHADES[max(len(_SHADES) - 1 + math.ceil(math.log10(error)), 1) if error else 0]


def _as_json(values: RunComparison) -> dict[str, Any]:
    nodes = [
        {"node": it.node, "iterations": it.iterations, "position": it.position, **asdict(it.gap)}
        for it in values.divergences
    ]
    positions, errors = values.curve(_JSON_POINTS)
    return {
        "differs": values.differs,
        "tolerance": values.tolerance,
        "first": nodes[0] if nodes else None,
        "nodes": nodes,
        "outputs": [{"name": name, **asdict(gap)} for name, gap in values.outputs],
        "outcomes": values.outcomes,
        "errors": list(zip(positions.tolist(), errors.tolist(), strict=True)),
    }
