"""`framewalk reduce`: shrinks a model for as long as a command fails on it."""

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from framewalk.reduce import DEFAULT_TIMEOUT, Reduction, reduce
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL -o OUT [--match TEXT] [--timeout SECONDS] ... -- COMMAND..."
    options.add_model(parser)
    options.add_signature(parser)
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="OUT",
        help="a file of the model's own kind, or a new folder for a SavedModel or TensorFlow.js",
    )
    parser.add_argument(
        "--match",
        metavar="TEXT",
        help="a try fails when it prints this; by default, when it exits as the first one did",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="the time limit for each try (default: %(default)g)",
    )
    parser.add_argument(
        "command",
        nargs=argparse.PARSER,  # which leaves a -- of the command's own in it
        metavar="COMMAND",
        help="{} stands for the model to try, and {inputs} and {outputs} for its tensors' names",
    )


def run(arguments: argparse.Namespace) -> int:
    model = options.open_model(arguments.model, tags=arguments.tags, signature=arguments.signature)
    command = arguments.command[arguments.command[0] == "--" :]
    states: list[Reduction] = []

    def show(state: Reduction) -> None:
        if not states:
            say_error(f"The command fails on the whole model. {state.failure}".strip())
        say_error(state.brief)
        states.append(state)

    try:
        with _interrupted_when_told_to_end():
            reduce(model, arguments.out, command, arguments.match, arguments.timeout, show)
    except KeyboardInterrupt:
        say(f"Stopped. {states[-1] if states else 'Nothing was written.'}")
        raise
    say(str(states[-1]))
    if states[-1].failure:
        say(f"The command says: {states[-1].failure}")
    return 0


@contextmanager
def _interrupted_when_told_to_end() -> Iterator[None]:
    """A try has its own process group, which would otherwise outlive this process."""
    endings = [it for it in signal.Signals if it.name in ("SIGTERM", "SIGHUP")]
    fatal = [it for it in endings if signal.getsignal(it) is signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
