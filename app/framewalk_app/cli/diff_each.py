"""`diff --each`: two models on every sample of a data set."""

import argparse
from typing import Any

from framewalk.compare import Dump, error_text
from framewalk.dtypes import Array
from framewalk.session import (
    Agreement,
    DataSet,
    LoadedModel,
    compare_samples,
    first_source,
    free_inputs,
    open_series,
    read_input,
)
from framewalk_app.cli import options
from framewalk_app.cli.each import parse_files
from framewalk_app.cli.output import progress_line, say, say_notes, say_table

_MAX_LISTED = 5  # of the worst samples


def compare_each(
    first: LoadedModel,
    second: LoadedModel | Dump,
    words: list[str],
    settings: list[str],
    second_feeds: dict[str, Array],
    arguments: argparse.Namespace,
) -> Agreement:
    """`words` and `settings` are those of --feed and --with that are for `first`."""
    fed = {tensor: it.source for tensor, it in options.parse_feeds(first, words).items()}
    files = parse_files(first, arguments.each, free_inputs(first, arguments.fetch, fed))
    given = fed | {tensor: first_source(path) for tensor, path in files.items()}
    sources = options.adjusted(first, given, settings)
    data = DataSet(files, block=arguments.block, hop=arguments.hop)
    series = {tensor: open_series(first, tensor, data, sources[tensor]) for tensor in files}
    feeds = {tensor: read_input(first, tensor, sources[tensor]) for tensor in fed}
    say_notes(
        f"{first.public_name(at, is_input=True)}: {it.note}."
        for at, it in series.items()
        if it.note
    )
    with progress_line() as show:
        return compare_samples(
            first, second, series, feeds, second_feeds, arguments.fetch, arguments.tolerance, show
        )


def say_agreement(found: Agreement) -> None:
    say(f"Samples: {found.summary}")
    worst = (it for it in found.gaps[:_MAX_LISTED] if it.error)
    say_table(((found.title(it.number), error_text(it.error), it.text) for it in worst), "  ")
    say(f"The values below are of {found.title(found.examined)}.")


def agreement_as_json(found: Agreement) -> dict[str, Any]:
    gaps = [it._asdict() for it in found.gaps]
    return {"summary": found.summary, "examined": found.examined, "worst_first": gaps}
