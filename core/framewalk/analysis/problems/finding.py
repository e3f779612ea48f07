"""Runs every check, and keeps the list short enough to read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from framewalk.analysis.hazards import Deployment
from framewalk.analysis.problems.certainty import Doubts
from framewalk.analysis.problems.conflicts import conflicts
from framewalk.analysis.problems.loops import Loops
from framewalk.analysis.problems.mistakes import likely_mistakes
from framewalk.analysis.problems.problem import Problem
from framewalk.analysis.problems.serving import serving_problems
from framewalk.analysis.problems.support import unsupported_ops
from framewalk.analysis.problems.wiring import wiring_faults
from framewalk.analysis.weights import unread_weights
from framewalk.engine.state import State
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, uncalled_functions
from framewalk.graph.graph import Graph
from framewalk.inference import Types
from framewalk.limits import MAX_PROBLEMS_OF_A_KIND
from framewalk.wording import listed

_UNREADABLE = ("missing-input", "malformed-node", "duplicate-name", "cycle", "mixed-frames")


def find_problems(root: Body, types: Types, file: ModelFile | None = None) -> list[Problem]:
    """Errors first. A fault in a function is reported once, however many nodes call it.

    With the `file`, it also finds what would go wrong on a server.
    """
    bodies = list(root.walk())
    first_calls: dict[Graph, Body] = {}
    for body in bodies:
        first_calls.setdefault(body.graph, body)
    problems = [problem for body in first_calls.values() for problem in wiring_faults(body)]
    miswired = {problem.node for problem in problems if problem.severity == "error"}
    problems += _conflicts(bodies, types, miswired)
    problems += unsupported_ops(root, bodies, types)
    problems += [
        problem for body in first_calls.values() for problem in likely_mistakes(body, types)
    ]
    if file and not file.converted and not any(problem.kind in _UNREADABLE for problem in problems):
        problems += serving_problems(Deployment(file, root, types))
    problems += [
        _doubted(problem, "Nothing calls this function, so it does no harm here.")
        for body in uncalled_functions(root)
        for problem in wiring_faults(body)
    ]
    return sorted(_abridged(problems), key=lambda problem: problem.severity != "error")


def weight_problems(graph: Graph, loaded: State) -> list[Problem]:
    """One warning for each reason why saved variables or tables could not be read."""
    problems = []
    for reason, (first, *others) in unread_weights(graph, loaded).items():
        more = f" The same goes for {listed(others, 2)}." if others else ""
        problems.append(Problem("warning", first, reason + more, "unreadable-weights"))
    return list(_abridged(problems))


def _conflicts(bodies: list[Body], types: Types, miswired: set[str]) -> Iterable[Problem]:
    loops = Loops(types)
    doubts = Doubts(bodies, types, loops)
    found: dict[tuple[object, ...], Problem] = {}
    for body in bodies:
        for site, problem in conflicts(body, types, loops):
            if site.path in miswired:
                continue  # it only follows from that fault
            if doubt := doubts.about(site):
                problem = _doubted(problem, doubt)
            found.setdefault((site.node, problem.kind, problem.severity), problem)
    return found.values()


def _doubted(problem: Problem, reason: str) -> Problem:
    return replace(problem, severity="warning", message=f"{problem.message} {reason}")


def _abridged(problems: list[Problem]) -> Iterator[Problem]:
    groups: dict[tuple[str, str], list[Problem]] = {}
    for problem in dict.fromkeys(problems):
        groups.setdefault((problem.kind, problem.severity), []).append(problem)
    for group in groups.values():
        *shown, last = group[:MAX_PROBLEMS_OF_A_KIND]
        yield from shown
        if hidden := len(group) - len(shown) - 1:
            last = replace(
                last, message=f"{last.message} ({hidden:,} more like it are not listed.)"
            )
        yield last
