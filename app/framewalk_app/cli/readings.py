"""Prints a run's outputs as an answer, where labels make one of them."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.presentation import read_labels, read_results
from framewalk.session import Request, Session, run_values
from framewalk.wording import counted
from framewalk_app.cli.output import say

_MAX_ITEMS = 8


def add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="name the top classes with the labels in a file"
    )


def take_labels(session: Session, path: Path | None) -> None:
    """They are tried before the run, which may be long."""
    if path is not None:
        read_labels(path)
        session.results.choose(labels=path)


def say_reading(session: Session, request: Request, results: Sequence[Array]) -> None:
    choices = replace(session.results.choices, item=0)
    values = run_values(session.model, request, results, session.inputs.setup.inputs)
    has_text = any(getattr(it, "dtype", None) == np.dtype(object) for it in results)
    if not (choices.labels or choices.view or values.labels or has_text):
        return
    first = read_results(values, choices)
    if choices.labels and not first.has_labels:
        raise UsageError(
            f"No output was read as classes, so the labels in {choices.labels.name} name nothing. "
            "Fetch the scores with --fetch."
        )
    if first.has_labels or choices.view not in (None, "values"):
        for item in range(min(first.items, _MAX_ITEMS)):
            say(str(read_results(values, replace(choices, item=item)) if item else first))
        if first.items > _MAX_ITEMS:
            say(f"The batch has {counted(first.items - _MAX_ITEMS, 'more item')}.")
