"""`framewalk check`: a graph's problems, found without running it."""

import argparse
from collections import Counter

from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    model = options.open_model(arguments.model, tags=arguments.tags)
    problems = model.check()
    counts = Counter(problem.severity for problem in problems)
    if arguments.json:
        fields = ("severity", "node", "message", "kind")
        say_json([{name: getattr(problem, name) for name in fields} for problem in problems])
    else:
        for problem in problems:
            say(model.naming.in_text(f"{problem.severity}: {problem.node}: {problem.message}"))
        totals = [f"{count} {severity}{'s' * (count > 1)}" for severity, count in counts.items()]
        say(", ".join(totals) or "No problems found.")
    return int(counts["error"] > 0)
