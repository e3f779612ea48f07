"""`framewalk check`: a graph's problems, found without running it."""

import argparse
from collections import Counter

from framewalk.session import TARGETS
from framewalk_app.cli import options
from framewalk_app.cli.output import say, say_json, say_notes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "--for",
        dest="target",
        choices=TARGETS,
        help="also name each node that this converter or server will refuse",
    )
    options.add_signature(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    model = options.open_model(arguments.model, tags=arguments.tags, signature=arguments.signature)
    verdict = ""
    if arguments.target:
        problems, verdict = model.check_for(arguments.target)
    else:
        problems = model.of_signature(model.check()) if arguments.signature else model.check()
    counts = Counter(problem.severity for problem in problems)
    if arguments.json:
        fields = ("severity", "node", "message", "kind")
        say_json([{name: getattr(problem, name) for name in fields} for problem in problems])
        say_notes(filter(None, [verdict]))
    else:
        for problem in problems:
            say(model.naming.in_text(f"{problem.severity}: {problem.node}: {problem.message}"))
        totals = [f"{count} {severity}{'s' * (count > 1)}" for severity, count in counts.items()]
        say("\n".join(filter(None, [", ".join(totals), verdict])) or "No problems found.")
    return int(counts["error"] > 0)
