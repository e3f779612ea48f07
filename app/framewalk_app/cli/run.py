"""`framewalk run`: one run or one for each sample, with the outputs printed or saved."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.debug import saturation
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats import save_npz
from framewalk.graph import TensorType, percentage
from framewalk.limits import RECORDING_BUDGET
from framewalk.session import (
    KERNELS,
    LoadedModel,
    Request,
    Session,
    cause_of_non_finite,
    non_finite_in,
)
from framewalk.session.workspaces import Opened, is_workspace
from framewalk.verify import TOLERANCE, NoTensorFlow, verify_model
from framewalk.wording import counted, listed
from framewalk_app.cli import each, options, readings
from framewalk_app.cli.json_tensors import tensor_as_json
from framewalk_app.cli.output import say, say_error, say_json, say_notes, say_table

_NOT_COMPARED = 2  # the status, as from `diff`
_MAX_SATURATED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser, "MODEL|WORKSPACE")
    options.add_signature(parser)
    options.add_feeds(parser)
    parser.add_argument(
        "--fetch",
        action="append",
        default=[],
        metavar="NAME",
        help="an output, or a node that has none, such as a SaveV2 (default: the likely outputs)",
    )
    parser.add_argument(
        "--stand-in",
        action="append",
        default=[],
        metavar="NAME=LITERAL|FILE",
        help="use this value each time that the node would run, even in a loop or a function",
    )
    readings.add_labels(parser)
    each.add_each(parser)
    each.add_stream_and_checks(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE.npz|wav",
        help="save the outputs; for --each, stacked on a new first axis or joined as a sound",
    )
    options.add_json(parser)
    parser.add_argument(
        "--fail-on-nan",
        action="store_true",
        help="exit with 1 if an output has NaN or infinity, and name the op that made it",
    )
    parser.add_argument(
        "--real", action="store_true", help="give quantised outputs as their real values"
    )
    parser.add_argument(
        "--saturation",
        action="store_true",
        help="list the quantised tensors that have most elements at the ends of their ranges",
    )
    parser.add_argument(
        "--allow-write", type=Path, metavar="DIR", help="let ops read and write in this folder"
    )
    parser.add_argument(
        "--kernels",
        choices=KERNELS,
        default="own",
        help="missing or tensorflow: TensorFlow computes the ops that Framewalk lacks, or all that "
        "it may; builtin, reference or xnnpack: LiteRT's kernels, for a TensorFlow Lite file",
    )
    parser.add_argument(
        "--op-library",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="for --kernels: a library of custom ops, which TensorFlow loads",
    )
    parser.add_argument(
        "--verify",
        action="store_true",
        help="check the run against TensorFlow, or a converted model's own runtime",
    )
    parser.add_argument(
        "--python",
        default="",
        metavar="PATH",
        help="for --verify and --kernels: the Python or environment that has TensorFlow "
        "(default: this one)",
    )
    options.add_tolerance(parser, TOLERANCE)


def run(arguments: argparse.Namespace) -> int:
    _check_places(arguments.out, arguments.allow_write)
    session = _open(arguments)
    _check_flags(arguments, session.model)
    say_notes(session.caveats)
    readings.take_labels(session, arguments.labels)
    if "kernels" in arguments.given:
        session.kernels.choose(arguments.kernels, arguments.python, arguments.op_library)
    try:
        return _run(session, arguments)
    except NoTensorFlow as error:
        raise UsageError(f"{error.message} Then add --python tf.") from error
    finally:
        session.kernels.end_helper()


def _check_flags(arguments: argparse.Namespace, model: LoadedModel) -> None:
    if arguments.op_library:
        model.refuse_converted("An op library")
    if "python" in arguments.given and (runtime := model.own_runtime):
        raise UsageError(f"{runtime.name} runs this file, and not TensorFlow. Leave out --python.")
    if not (arguments.verify or arguments.expect) and "tolerance" in arguments.given:
        raise UsageError("--tolerance belongs to --verify or --expect. Add one.")
    needs_python = arguments.verify or arguments.kernels in ("missing", "tensorflow")
    if "python" in arguments.given and not needs_python:
        raise UsageError("--python belongs to --verify or --kernels. Add one.")
    if arguments.kernels == "own" and arguments.op_library:
        raise UsageError("Only TensorFlow loads an op library. Add --kernels missing.")


def _run(session: Session, arguments: argparse.Namespace) -> int:
    outputs = _choose_outputs(session, arguments)
    names = _set_inputs(session, arguments, outputs)
    _refuse_missing(session, arguments)
    if session.samples.data_set.files:
        _say_unused(session, names)
        return each.run_samples(session, arguments, outputs)
    if arguments.out and arguments.out.suffix.lower() == ".wav":
        raise UsageError("Only a stream is saved as a sound. Add --each, or name a .npz file.")
    request = _read_inputs(session, names)
    if not arguments.json:
        return _run_once(session, request, outputs, arguments, None)
    report: dict[str, Any] = {"outputs": {}, "non_finite": [], "cause": None, "fault": None}
    try:
        status = _run_once(session, request, outputs, arguments, report)
    except FramewalkError as error:
        say_json(report | {"fault": {"node": error.node, "message": error.message}})
        raise
    say_json(report)
    return status


def _run_once(
    session: Session,
    request: Request,
    outputs: dict[str, str],
    arguments: argparse.Namespace,
    report: dict[str, Any] | None,
) -> int:
    """What it finds goes in `report` if there is one, and is otherwise printed."""
    if arguments.saturation:
        _say_saturation(session, request, report)
    verdict = None
    if arguments.verify:  # first, so that a graph which is refused is not run either
        state = session.variables.snapshot()
        verdict = verify_model(session.model, request, state, arguments.python, arguments.tolerance)
    try:
        results = session.compute(request)
        values = dict(zip(session.inputs.setup.outputs, results, strict=True))
        _hand_out(session.model, outputs, values, arguments, report)
        readings.hand_out(session, request, results, report, is_asked=bool(arguments.labels))
    finally:  # a fault has a verdict, too
        _say_who_computed(session)
        if verdict is not None and report is not None:
            agrees = None if verdict.is_empty else verdict.agrees
            report["verdict"] = {"agrees": agrees, "text": verdict.text, "notes": verdict.notes}
        elif verdict is not None:
            say("\n  ".join([verdict.text, *verdict.notes]))
    spoilt = {name: text for name, it in outputs.items() if (text := non_finite_in(values[it]))}
    advice = " --fail-on-nan finds the cause." * (not arguments.fail_on_nan)
    for name, text in spoilt.items():
        say_error(f"warning: {name} has {text}.{advice}")
    if report is not None:
        report["non_finite"] = list(spoilt)
    if spoilt and arguments.fail_on_nan:
        session.variables.reset()
        recorded = session.record(request, RECORDING_BUDGET)
        cause = cause_of_non_finite(recorded, outputs[next(iter(spoilt))])
        say_error(cause.text)
        if report is not None:
            report["cause"] = cause._asdict()
        return 1
    if verdict is None:
        return 0
    return _NOT_COMPARED if verdict.is_empty else int(not verdict.agrees)


def _open(arguments: argparse.Namespace) -> Session:
    if not is_workspace(arguments.model):
        choices = arguments.allow_write, arguments.tags, arguments.signature
        session = Session(options.open_model(arguments.model, *choices))
        if arguments.signature is None:
            named = (it for it in arguments.feed if not options.is_lone_file(it))
            session.model.follow([*arguments.fetch, *(it.partition("=")[0] for it in named)])
        return session
    opened = Opened.read(arguments.model, arguments.tags)
    assert opened.saved is not None
    fitted, warnings = opened.fitted(replace(opened.saved, breakpoints=(), position=None))
    say_notes([*opened.model.file.notes, *warnings])
    session = Session(opened.model, fitted.setup)
    session.kernels.restore(fitted.kernel_set)
    session.results.choices = fitted.results or session.results.choices
    session.watches.set(fitted.watches)
    if arguments.signature is not None:
        session.inputs.call_signature(arguments.signature)
    if arguments.allow_write:
        session.inputs.grant_folder(arguments.allow_write)
    return session


def _choose_outputs(session: Session, arguments: argparse.Namespace) -> dict[str, str]:
    """Set what is to be run. Returns the output tensors, by the names to show them under."""
    model, setup = session.model, session.inputs.setup
    if not arguments.fetch and setup.outputs + setup.targets:
        return {model.output_name(tensor): tensor for tensor in setup.outputs}
    names = arguments.fetch or model.default_fetches()
    if not names:
        raise UsageError("The graph has no likely output. Name one with --fetch.")
    ran = [name for name in names if model.requests.has_no_outputs(name)]
    targets = tuple(model.requests.find_node(name).path for name in ran)
    outputs = {name: model.tensor_name(name) for name in names if name not in ran}
    session.inputs.set_setup(replace(setup, outputs=tuple(outputs.values()), targets=targets))
    return outputs


def _set_inputs(
    session: Session, arguments: argparse.Namespace, outputs: dict[str, str]
) -> dict[str, str]:
    """The flags override what the workspace has. Returns what they call each tensor."""
    model, inputs, names = session.model, session.inputs, {}
    for pairs, is_stand_in in ((arguments.feed, False), (arguments.stand_in, True)):
        saved = [name for name, it in inputs.setup.inputs.items() if not it.is_whole]
        for tensor, feed in options.parse_feeds(model, pairs, in_parts=saved).items():
            if tensor in names:
                raise UsageError(f"{feed.name} has both a feed and a stand-in. Leave one out.")
            names[tensor] = feed.name
            if not is_stand_in:  # a saved stand-in would win over the feed
                inputs.set_source(tensor, None, is_stand_in=True)
            inputs.set_source(tensor, feed.source, is_stand_in=is_stand_in)
    each.choose(session, arguments, outputs, names)
    sampled = session.samples.data_set.files
    names |= {it: model.public_name(it, is_input=True) for it in sampled}
    given = {**inputs.setup.inputs, **inputs.setup.stand_ins}
    for tensor, source in options.adjusted(model, given, arguments.settings).items():
        inputs.set_source(tensor, source, is_stand_in=tensor in inputs.setup.stand_ins)
    return names


def _refuse_missing(session: Session, arguments: argparse.Namespace) -> None:
    """A workspace's untouched inputs have what the window offered. Otherwise nothing is assumed."""
    inputs, sampled = session.inputs, session.samples.data_set.inputs
    unset = [it for it in inputs.needed() if it not in inputs.setup.inputs]
    missing = inputs.blank() if is_workspace(arguments.model) else unset
    session.model.refuse_missing(it for it in missing if it not in sampled)


def _read_inputs(session: Session, names: dict[str, str]) -> Request:
    model, inputs = session.model, session.inputs
    request = inputs.reader(names)()
    _say_unused(session, names)
    say_notes(f"{model.naming.name(tensor)}: {note}" for tensor, note in request.notes.items())
    for fed, value in zip(map(str, request.fed), request.feeds, strict=True):
        options.say_how_read(model, fed, inputs.source_of(fed), value)
    return request


def _say_unused(session: Session, names: dict[str, str]) -> None:
    say_notes(
        f"The outputs do not need {names[it]}, so its value is not used."
        for it in session.inputs.unused(names)
    )


def _say_who_computed(session: Session) -> None:
    computed_by = {} if session.model.file.converted else session.kernels.computed_by
    for runtime in dict.fromkeys(computed_by.values()):
        names = [session.model.naming.name(it) for it, by in computed_by.items() if by == runtime]
        say_notes([f"{runtime} computed {counted(len(names), 'node')}: {listed(names)}."])


def _say_saturation(session: Session, request: Request, report: dict[str, Any] | None) -> None:
    recorded = session.record(request, RECORDING_BUDGET)
    recorded.resume()
    if not (found := saturation(recorded.now)):
        say_notes(["--saturation has no effect, since the run computes no quantised tensor."])
        return
    worst = [(name, ends) for name, ends in found.items() if ends.saturated]
    if report is not None:
        report["saturation"] = {name: it.share for name, it in worst}
        return
    say(f"Saturated elements are in {len(worst):,} of {counted(len(found), 'quantised tensor')}.")
    say_table(
        ((percentage(it.saturated, it.size), name, str(it)) for name, it in worst[:_MAX_SATURATED]),
        "  ",
    )


def _hand_out(
    model: LoadedModel,
    outputs: dict[str, str],
    values: dict[str, Array],
    arguments: argparse.Namespace,
    report: dict[str, Any] | None,
) -> None:
    results, remarks = {}, {}
    for name, tensor in outputs.items():
        value, quantised = values[tensor], model.root.quantised_type(tensor)
        if quantised and (quantisation := quantised.quantisation).applies_to(value):
            remarks[name] = f"  {quantisation}; {quantisation.ends(value)}"
            value = quantisation.real(value) if arguments.real else value
        results[name] = value
    if arguments.real and not remarks:
        say_notes(["--real has no effect, since no output is quantised."])
    if arguments.out:
        save_npz(arguments.out, results)
    if report is not None:
        report["outputs"] = {
            name: tensor_as_json(it, not arguments.out) for name, it in results.items()
        }
        return
    for name, value in results.items():
        say(f"{name}  {TensorType.of(value)}{remarks.get(name, '')}")
        if not arguments.out:
            say(np.array2string(value, separator=", "))


def _check_places(out: Path | None, granted: Path | None) -> None:
    """Before the run, which may be long."""
    if out and out.suffix.lower() not in (".npz", ".wav"):
        raise UsageError(f"--out writes NumPy's .npz format. Name the file {out.stem}.npz.")
    for folder in (out and out.parent, granted):
        if folder and not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Create it first.")
