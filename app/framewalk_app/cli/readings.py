"""Prints a run's outputs as an answer, where labels make one of them."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.presentation import ResultReading, read_labels, read_results
from framewalk.session import Request, Session, run_values
from framewalk.wording import counted
from framewalk_app.cli.output import say, say_notes

_MAX_ITEMS = 8
_JSON_KEYS = ("view", "output", "is_suggested", "headline", "columns", "rows", "notes")


def add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="name the top classes with the labels in a file"
    )


def take_labels(session: Session, path: Path | None) -> None:
    """They are tried before the run, which may be long."""
    if path is not None:
        read_labels(path)
        session.results.choose(labels=path)


def hand_out(
    session: Session,
    request: Request,
    results: Sequence[Array],
    report: dict[str, Any] | None,
    *,
    is_asked: bool,
) -> None:
    """Into `report` if there is one. A workspace's choices that do not fit never fail the run."""
    try:
        found = _readings(session, request, results)
    except FramewalkError as error:
        if is_asked:
            raise
        say_notes([error.message])
        return
    if found and report is not None:
        report["readings"] = [{key: getattr(it, key) for key in _JSON_KEYS} for it in found]
    elif found:
        say("\n".join(map(str, found)))
        if more := found[0].items - len(found):
            say(f"The batch has {counted(more, 'more item')}.")


def _readings(session: Session, request: Request, results: Sequence[Array]) -> list[ResultReading]:
    """For the first items of the batch. None unless there are labels, or a view was chosen."""
    choices = replace(session.results.choices, item=0)
    values = run_values(session.model, request, results, session.inputs.setup.inputs)
    has_text = any(getattr(it, "dtype", None) == np.dtype(object) for it in results)
    if not (choices.labels or choices.view or values.labels or has_text):
        return []
    first = read_results(values, choices)
    if choices.labels and not first.has_labels:
        raise UsageError(
            f"No output was read as classes, so the labels in {choices.labels.name} name nothing. "
            "Fetch the scores with --fetch."
        )
    if not first.has_labels and choices.view in (None, "values"):
        return []
    others = range(1, min(first.items, _MAX_ITEMS))
    return [first, *(read_results(values, replace(choices, item=it)) for it in others)]
