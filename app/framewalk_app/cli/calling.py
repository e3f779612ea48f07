"""Finds the command that was typed, runs it, and turns its errors into an exit status."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from framewalk.errors import FramewalkError, MissingInputs, UsageError
from framewalk_app.cli.output import guarded_streams, say_error

FAILED, WRONG_CALL = 1, 2

COMMANDS = {
    "info": "show a model's format, inputs, likely outputs, frames and ops",
    "shapes": "list the dtype and shape of every tensor",
    "check": "find a graph's problems without running it",
    "run": "run a graph or a workspace, and print or save its outputs",
    "render": "draw a graph as PNG, SVG or PDF",
    "report": "write a workspace's graph, inputs, notes and explanation as one HTML page",
    "diff": "compare two models' structure and weights, and their values on the same inputs",
    "extract": "write the part of a graph between chosen inputs and outputs",
    "fix": "repair or edit a model, and save it as a SavedModel or a frozen graph",
    "reduce": "shrink a model for as long as a command of yours fails on it",
    "ops": "list the ops that Framewalk runs",
    "install-desktop": "add Framewalk to your applications, and open graphs by double-click",
    "uninstall-desktop": "undo install-desktop",
}


class _Once(argparse.Action):
    """A flag with one value. By default a second would silently take the place of the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, into: Any, value: Any, flag: str | None = None
    ) -> None:
        if flag and into.given.setdefault(self.dest, value) != value:
            say_error(f"note: {flag} is given twice, and the last one counts.")
        setattr(into, self.dest, value)


def call(words: list[str]) -> int:
    try:
        with guarded_streams():
            if words and words[0] in COMMANDS:
                return _run_command(*words)
            models = _models_to_open(words)
        if models is None:
            return 0
        from framewalk_app.gui import launch

        return launch(models)
    except MissingInputs as error:
        return _fail(f"{error} Add --feed {error.names[0]}=LITERAL|FILE.", WRONG_CALL)
    except FramewalkError as error:
        is_wrong_call = isinstance(error, UsageError) or error.node is None
        return _fail(str(error), WRONG_CALL if is_wrong_call else FAILED)
    except MemoryError:
        return _fail("The computer has run out of memory. Close other programs.", WRONG_CALL)


def _fail(message: str, status: int) -> int:
    with guarded_streams():
        say_error(message)
    return status


def parser_of(name: str) -> argparse.ArgumentParser:
    """Only the chosen command is imported, so that the others' libraries cost nothing."""
    command = import_module(f"{__package__}.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(f"framewalk {name}", description=COMMANDS[name])
    parser.register("action", None, _Once)
    parser.set_defaults(run=command.run, given={})  # the flags with one value that were typed
    command.add_arguments(parser)
    return parser


def _run_command(name: str, *words: str) -> int:
    arguments = parser_of(name).parse_args(words)
    return arguments.run(arguments)


def _models_to_open(words: list[str]) -> list[Path] | None:
    """None if no window is wanted."""
    listed = "\n".join(f"  {name:19}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "framewalk",
        usage="%(prog)s [MODEL ...]\n       %(prog)s COMMAND [--help] ...",
        description="A debugger for TensorFlow, TensorFlow Lite, ONNX and TensorFlow.js graphs.\n"
        "Without a command, it opens the window.",
        epilog=f"commands:\n{listed}\n\nexit status: 0 success; 1 the graph failed, has errors "
        "or differs; 2 a wrong call or an unreadable file",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL", help="or a workspace")
    parser.add_argument("--version", action="store_true", help="print the version")
    arguments = parser.parse_args(words)
    if arguments.version and arguments.models:
        raise UsageError("--version opens no model. Leave out one or the other.")
    if arguments.version:
        from importlib.metadata import version

        print(f"framewalk {version('framewalk')}")
        return None
    for path in arguments.models:
        # A checkpoint's prefix is not a file, but its index is.
        if not any(map(os.path.exists, (path, f"{path}.index", f"{path}.meta"))):
            raise UsageError(f"{path} is neither a file nor a command. See `framewalk --help`.")
    if _lacks_display():
        raise UsageError("The window needs a display. For the commands, see `framewalk --help`.")
    return arguments.models


def _lacks_display() -> bool:
    """Qt would abort the process."""
    settings = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform == "linux" and not any(map(os.environ.get, settings))
