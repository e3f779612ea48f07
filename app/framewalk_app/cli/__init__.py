"""The `framewalk` command. Each subcommand is a module with `add_arguments` and `run`."""

import sys
from collections.abc import Sequence

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    try:
        from framewalk_app.cli.calling import call  # here, since Ctrl+C may come while it loads

        return call(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return INTERRUPTED
