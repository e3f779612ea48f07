"""`--each`: the flags that make a data set, and what `run` and `diff` report of one."""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.compare import Dump, error_text
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.graph import TensorType
from framewalk.session import (
    Agreement,
    DataSet,
    LoadedModel,
    SampleResult,
    SampleResults,
    Session,
    compare_samples,
    first_source,
    free_inputs,
    inputs_for,
    open_series,
    read_input,
)
from framewalk.session.setup import InputSource
from framewalk.wording import counted
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_error, say_json, say_notes, say_table

NEED_SAMPLES = ("carry", "feed_back", "block", "hop", "expect", "watch")

_WORST = 5
_CAUSES = 10  # each takes a recorded run
_PROGRESS_SECONDS = 0.2


def add_each(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--each",
        action="append",
        default=[],
        metavar="[NAME=]FILE|FOLDER",
        help="one run for each file of a folder, row of an array or table, record, or block of a "
        "sound",
    )
    for flag, text in (
        ("--block", "the samples in a block of a sound (default: what the input takes)"),
        ("--hop", "the samples from one block's start to the next (default: a whole block)"),
    ):
        parser.add_argument(
            flag, type=_above_zero, default=0, metavar="N", help=f"for --each: {text}"
        )


def add_stream_and_checks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--carry", action="store_true", help="for --each: carry the variables from run to run"
    )
    parser.add_argument(
        "--feed-back",
        action="append",
        default=[],
        metavar="INPUT=OUTPUT",
        help="for --each: give an input the last run's output. It starts as zeros, or its --feed",
    )
    parser.add_argument(
        "--expect",
        metavar="[OUTPUT=]FILE|FOLDER",
        help="for --each: each sample's class or values",
    )
    parser.add_argument(
        "--watch",
        action="append",
        default=[],
        metavar="EXPRESSION",
        help="for --each: show its value at the end of each run",
    )


def _above_zero(text: str) -> int:
    if not text.isdecimal() or not 0 < len(text.lstrip("0")) < 10:
        raise UsageError(f"{text} is not a number of samples. Give one such as 512.")
    return int(text)


def _named_path(word: str) -> tuple[str, Path]:
    name, equals, path = word.partition("=")
    return (name, Path(path)) if equals and not os.path.exists(word) else ("", Path(word))  # noqa: PTH110 (it may be too long)


def parse_files(model: LoadedModel, words: Iterable[str], free: Sequence[str]) -> dict[str, Path]:
    """By input. One with no NAME goes to some of the `free` inputs."""
    files: dict[str, Path] = {}
    for name, path in sorted(map(_named_path, words), key=lambda it: not it[0]):
        if name:
            tensors = [model.tensor_name(name, is_input=True)]
            if tensors[0] in files:
                raise UsageError(f"{name} is given twice. Leave one out.")
        else:
            tensors, note = inputs_for(model, path, [it for it in free if it not in files])
            say_notes(filter(None, [note]))
        files |= dict.fromkeys(tensors, path)
    return files


def choose(
    session: Session, arguments: argparse.Namespace, outputs: dict[str, str], fed: dict[str, str]
) -> None:
    """Set the data set, over any that a workspace has. `fed` names the tensors with a flag.

    An output that is fed back is added to `outputs`.
    """
    model, inputs, data = session.model, session.inputs, session.samples.data_set
    feedback = dict(data.feedback)
    for pair in arguments.feed_back:
        name, output = options.split_pair(pair, "state_in=state_out")
        feedback[model.tensor_name(name, is_input=True)] = model.tensor_name(output)
    outputs |= {model.output_name(it): it for it in feedback.values() if it not in outputs.values()}
    carries = inputs.setup.carry_variables or arguments.carry
    inputs.set_setup(
        replace(inputs.setup, outputs=tuple(outputs.values()), carry_variables=carries)
    )
    free = [it for it in inputs.needed() if it not in fed and it not in feedback]
    files = parse_files(model, arguments.each, free)
    for tensor in (it for it in files if it in fed or it in feedback):
        name = model.public_name(tensor, is_input=True)
        raise UsageError(f"{name} has both --each and another value. Leave one out.")
    for tensor, path in files.items():
        inputs.set_source(tensor, first_source(path, inputs.setup.inputs.get(tensor)))
    for tensor in (it for it in feedback if it not in inputs.needed()):
        inputs.set_source(tensor, InputSource())  # or the graph would compute it
    files = {it: path for it, path in data.files.items() if it in free} | files
    if not files:
        for flag in (it for it in NEED_SAMPLES if getattr(arguments, it)):
            raise UsageError(f"--{flag.replace('_', '-')} belongs to --each. Add it.")
        session.samples.forget()
        return
    changes: dict[str, Any] = {
        it: getattr(arguments, it) for it in ("block", "hop", "tolerance") if it in arguments.given
    }
    if arguments.expect:
        name, path = _named_path(arguments.expect)
        changes |= {"expected": path, "judged": name and model.tensor_name(name)}
    session.samples.change(files=files, feedback=feedback, **changes)
    session.watches.set([*session.watches.expressions, *arguments.watch])


@contextmanager
def progress_line() -> Iterator[Callable[[int, int], None]]:
    """Only on a terminal. Each call shows how many are done, and the next line writes over it."""
    due, blank = 0.0, f"{'':24}\r"

    def show(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + _PROGRESS_SECONDS
            print(f"{done:,} of {total:,}\r", end="", file=sys.stderr, flush=True)

    is_terminal = getattr(sys.stderr, "isatty", bool)()
    try:
        yield show if is_terminal else lambda done, total: None
    finally:
        print(blank * is_terminal, end="", file=sys.stderr)


def run_samples(session: Session, arguments: argparse.Namespace, outputs: dict[str, str]) -> int:
    for flag in (it for it in ("verify", "saturation") if getattr(arguments, it)):
        raise UsageError(f"--{flag} takes one run. Use --feed in place of --each.")
    out, is_json = arguments.out, arguments.json
    results = session.samples.opener(outputs, math.inf if out or is_json else 0)()
    results.is_real = arguments.real
    if results.rate is None and (arguments.block or arguments.hop):
        say_notes(["--block and --hop have no effect, since the samples are not of one sound."])
    if out:
        results.check_destination(out)
    with progress_line() as show:

        def tell(row: SampleResult) -> None:
            if not is_json and (row.trouble or row.watches or not out):
                say(_line(results, row))
            show(row.number + 1, results.sampler.count)

        results.run(progress=tell)
    say_notes(results.notes)
    if arguments.labels and not any(it.judgement for it in results.rows):
        say_notes(["--labels has no effect, since they fit no row of scores in the first output."])
    spoilt = [it.number for it in results.rows if it.non_finite]
    # Later in a stream, the cause is only the state that the first one left.
    traced = spoilt[: 1 if results.sampler.is_stream else _CAUSES] * arguments.fail_on_nan
    causes = {number: results.cause(number) for number in traced}
    has_failed = any(it.fault for it in results.rows)
    if out and not all(it.fault for it in results.rows):
        say_notes(results.save(out))
    if is_json:
        say_json(_as_json(results, causes, has_values=not out))
    else:
        say(results.summary)
    for number, cause in causes.items():
        say_error(
            f"In {results.sampler.title(number)}: {results.rows[number].trouble}. {cause.text}"
        )
    if causes and len(causes) < len(spoilt):
        say_notes(
            [f"The cause was not traced in {counted(len(spoilt) - len(causes), 'later sample')}."]
        )
    return int(has_failed or bool(causes))


def _line(results: SampleResults, row: SampleResult) -> str:
    parts = [results.sampler.title(row.number)]
    if not row.fault:
        parts += [f"{name} {row.digest(at).text}" for at, name in enumerate(results.names)]
    parts += [f"{text} = {it.text}" for text, it in zip(results.watches, row.watches, strict=False)]
    answer = f"{'right: ' * bool(row.is_right)}{row.judgement.text}" if row.judgement else ""
    return "  ".join([*parts, row.trouble or answer]).rstrip()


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
    worst = (it for it in found.gaps[:_WORST] if it.error)
    say_table(((found.title(it.number), error_text(it.error), it.text) for it in worst), "  ")
    say(f"The values below are of {found.title(found.examined)}.")


def agreement_as_json(found: Agreement) -> dict[str, Any]:
    gaps = [it._asdict() for it in found.gaps]
    return {"summary": found.summary, "examined": found.examined, "worst_first": gaps}


def tensor_as_json(value: Any, has_values: bool = True) -> Any:
    """A tensor, or a sequence of them. JSON has no NaN or infinity, so those are strings."""
    if not isinstance(value, np.ndarray):
        return value and [tensor_as_json(it, has_values) for it in value]
    found = {"dtype": TensorType.of(value).dtype, "shape": value.shape}
    return {**found, "values": _plain(value.tolist())} if has_values else found


def _plain(item: Any) -> Any:
    if isinstance(item, list):
        return list(map(_plain, item))
    if isinstance(item, complex):
        return _plain([item.real, item.imag])
    if isinstance(item, float) and not math.isfinite(item):
        return json.dumps(item)
    return item.decode(errors="surrogateescape") if isinstance(item, bytes) else item


def _as_json(results: SampleResults, causes: dict[int, Any], has_values: bool) -> dict[str, Any]:
    samples = []
    for row in results.rows:
        values, cause = zip(results.names, row.outputs, strict=False), causes.get(row.number)
        samples.append(
            {
                "sample": row.number,
                "name": row.name,
                "outputs": {name: tensor_as_json(it, has_values) for name, it in values},
                "watches": dict(
                    zip(results.watches, (it.text for it in row.watches), strict=False)
                ),
                "non_finite": list(row.non_finite or ()),
                "cause": cause and cause._asdict(),
                "fault": row.fault and {"node": row.fault.node, "message": row.fault.message},
                "answer": row.judgement and row.judgement.text,
                "right": row.is_right,
            }
        )
    return {"summary": results.summary, "samples": samples}
