"""The `framewalk` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from framewalk.errors import FramewalkError, MissingInputs, UsageError
from framewalk_app.cli.output import say_error

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130

COMMANDS = {
    "info": "show a model's format, inputs, likely outputs, frames and ops",
    "shapes": "list the dtype and shape of every tensor",
    "check": "find a graph's problems without running it",
    "run": "run a graph or a workspace, and print or save its outputs",
    "render": "draw a graph as PNG, SVG or PDF",
    "diff": "compare two models' structure and weights, and their values on the same inputs",
    "extract": "write the part of a graph between chosen inputs and outputs",
    "ops": "list the ops that Framewalk runs",
    "install-desktop": "add Framewalk to your applications, and open graphs by double-click",
    "uninstall-desktop": "undo install-desktop",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        status = _run_command(*words) if words and words[0] in COMMANDS else _open_window(words)
        sys.stdout.flush()
    except MissingInputs as error:
        say_error(f"{error} Add --feed {error.names[0]}=LITERAL|FILE.")
        return WRONG_CALL
    except FramewalkError as error:
        say_error(str(error))
        return WRONG_CALL if isinstance(error, UsageError) or error.node is None else FAILED
    except BrokenPipeError:  # as when piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return INTERRUPTED
    return status


def _run_command(name: str, *words: str) -> int:
    """Only the chosen command is imported, so that the others' libraries cost nothing."""
    command = import_module(f"{__name__}.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(f"framewalk {name}", description=COMMANDS[name])
    command.add_arguments(parser)
    return command.run(parser.parse_args(words))


def _open_window(words: list[str]) -> int:
    listed = "\n".join(f"  {name:19}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "framewalk",
        usage="%(prog)s [MODEL ...]\n       %(prog)s COMMAND [--help] ...",
        description="A debugger for TensorFlow graphs. Without a command, it opens the window.",
        epilog=f"commands:\n{listed}\n\nexit status: 0 success; 1 the graph failed, has errors "
        "or differs; 2 a wrong call or an unreadable file",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL", help="or a workspace")
    parser.add_argument("--version", action="store_true", help="print the version")
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(f"framewalk {version('framewalk')}")
        return 0
    for path in arguments.models:
        # A checkpoint's prefix is not a file, but its index is.
        if not any(map(os.path.exists, (path, f"{path}.index", f"{path}.meta"))):
            raise UsageError(f"{path} is neither a file nor a command. See `framewalk --help`.")
    if _lacks_display():
        raise UsageError("The window needs a display. For the commands, see `framewalk --help`.")
    from framewalk_app.gui import launch

    return launch(arguments.models)


def _lacks_display() -> bool:
    """Qt would abort the process."""
    settings = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    return sys.platform == "linux" and not any(map(os.environ.get, settings))
