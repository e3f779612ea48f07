"""`framewalk install-desktop`: lets the current user open graphs by double-click."""

import argparse

from framewalk_app.cli.output import say
from framewalk_app.desktop import this_desktop
from framewalk_app.desktop.identity import FILE_TYPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it again if you move Framewalk. `framewalk uninstall-desktop` undoes it."


def run(arguments: argparse.Namespace) -> int:
    with this_desktop() as desktop:
        remaining_steps = desktop.install()
    extensions = ", ".join(f".{kind.extension}" for kind in FILE_TYPES)
    say(f"Registered Framewalk's launcher, icon and file types ({extensions}) for this user.")
    for step in remaining_steps:
        say(step)
    return 0
