"""`framewalk ops`: the ops that run."""

import argparse
import textwrap

from framewalk.ops.registry import runnable_ops
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    families = runnable_ops()
    if arguments.json:
        say_json([{"name": op, "family": it.value} for it, ops in families.items() for op in ops])
        return 0
    for family, ops in families.items():
        say(f"{family.value} ({len(ops)})")
        say(textwrap.indent(textwrap.fill(" ".join(ops), 96), "  ") + "\n")
    say(f"{sum(map(len, families.values()))} ops run.")
    return 0
