"""`framewalk diff`: what differs between two models, in structure and in values."""

import argparse
import math
from collections import Counter
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from framewalk import Model
from framewalk.debug.debugger import Debugger
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.tools.compare import pairing, runs
from framewalk.tools.compare.gaps import error_text
from framewalk.tools.compare.structure import Change, compare_structure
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
    options.add_tolerance(parser, runs.TOLERANCE)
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
    first: Model, second: Model, arguments: argparse.Namespace
) -> runs.RunComparison:
    wanted = [_in_first(name, first, second) for name in arguments.fetch]
    outputs = pairing.pair_outputs(first, second, wanted)
    fetches, other_fetches = zip(*outputs, strict=True)
    feeds, other_feeds = _feeds(first, second, arguments.feed, other_fetches)
    debuggers = _debug("A", first, fetches, feeds), _debug("B", second, other_fetches, other_feeds)
    return runs.compare_runs(*debuggers, arguments.tolerance, outputs)


def _debug(side: str, model: Model, fetches: tuple[str, ...], feeds: dict[str, Array]) -> Debugger:
    try:
        options.check_all_fed(model, fetches, feeds)
        return model.debug(fetches, feeds)
    except FramewalkError as error:
        error.message = f"In {side}: {error.message}"
        raise


def _in_first(name: str, first: Model, second: Model) -> str:
    """An output may go by its name in either model."""
    if not _has(first, name) and _has(second, name):
        name = pairing.counterpart(name, second, first) or name
    return options.tensor_name(first, name)


def _feeds(
    first: Model, second: Model, given: list[str], ends: tuple[str, ...]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each is read once, so that a random fill is the same for both. One may suit only one."""
    names = {pair: pair.partition("=")[0] for pair in given}
    for_second = [p for p, name in names.items() if not _has(first, name) and _has(second, name)]
    feeds = options.read_feeds(first, [pair for pair in given if pair not in for_second])
    other_feeds = options.read_feeds(second, for_second)
    for tensor, value in other_feeds.items():
        if found := pairing.counterpart(tensor, second, first, is_input=True):
            feeds.setdefault(found, value)
    for tensor, other in pairing.pair_inputs(first, second, feeds, ends):
        other_feeds.setdefault(other, feeds[tensor])
    return feeds, other_feeds


def _has(model: Model, name: str) -> bool:
    try:
        model.requests.find(name)
    except UsageError:
        return False
    return True


def _say_changes(changes: list[Change]) -> None:
    counts = Counter(change.kind for change in changes)
    totals = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
    say(f"Structure: {totals or 'the same, weights included.'}")
    for kind, group in groupby(changes, lambda change: change.kind):
        say_table([(kind.ljust(7), it.name, it.text) for it in list(group)[:_LISTED]], "  ")
        if counts[kind] > _LISTED:
            say(f"  {kind:7}  and {counts[kind] - _LISTED:,} more, which --json lists")


def _say_values(values: runs.RunComparison) -> None:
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


def _as_json(values: runs.RunComparison) -> dict[str, Any]:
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
