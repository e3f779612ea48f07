"""`framewalk uninstall-desktop`: undoes `install-desktop`."""

import argparse

from framewalk_app.cli.output import say
from framewalk_app.desktop import this_desktop


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Framewalk itself, its settings and your workspaces stay."


def run(arguments: argparse.Namespace) -> int:
    with this_desktop() as desktop:
        desktop.uninstall()
    say("Framewalk's launcher, icon and file types are not registered any more.")
    return 0
