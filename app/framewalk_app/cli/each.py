"""`--each`: the flags that make a data set, and what `run` reports of one."""

import argparse
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from framewalk.errors import UsageError
from framewalk.session import (
    LoadedModel,
    SampleResult,
    SampleResults,
    Session,
    first_source,
    inputs_for,
)
from framewalk.session.setup import InputSource
from framewalk.wording import counted
from framewalk_app.cli import options
from framewalk_app.cli.json_tensors import tensor_as_json
from framewalk_app.cli.output import progress_line, say, say_error, say_json, say_notes

_FLAGS_NEEDING_EACH = ("carry", "feed_back", "block", "hop", "expect", "watch")
_MAX_CAUSES = 10  # each takes a recorded run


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
        for flag in (it for it in _FLAGS_NEEDING_EACH if getattr(arguments, it)):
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
    traced = spoilt[: 1 if results.sampler.is_stream else _MAX_CAUSES] * arguments.fail_on_nan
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
