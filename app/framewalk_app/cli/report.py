"""`framewalk report`: repeats a workspace's run, and writes one HTML page about it."""

import argparse
from pathlib import Path

from framewalk.errors import UsageError
from framewalk.session.workspaces import SUFFIX, Opened, is_workspace, write_report
from framewalk_app.cli.output import say_notes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workspace", type=Path, metavar="WORKSPACE", help=f"a {SUFFIX} file")
    parser.add_argument(
        "-o", "--out", metavar="FILE.html", type=Path, required=True, help="the page to write"
    )


def run(arguments: argparse.Namespace) -> int:
    if not is_workspace(arguments.workspace):
        raise UsageError(
            f"{arguments.workspace} is not a {SUFFIX} file. Open the model in the window, "
            "and save a workspace."
        )
    say_notes(write_report(Opened.read(arguments.workspace), arguments.out))
    return 0
