"""The small language of conditions, watches and what-ifs. It is evaluated, never `eval`ed."""

from framewalk.debug.expressions.arithmetic import TooSlow
from framewalk.debug.expressions.language import HELP, Expression, evaluate, holds, parse
from framewalk.debug.expressions.watches import altered, watch_for, watched

__all__ = [
    "HELP",
    "Expression",
    "TooSlow",
    "altered",
    "evaluate",
    "holds",
    "parse",
    "watch_for",
    "watched",
]
