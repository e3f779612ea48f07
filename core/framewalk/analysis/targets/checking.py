"""Applies one target's rules, and says how far they go."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from framewalk.analysis.problems.problem import Kind, Problem
from framewalk.analysis.targets.handover import Handover
from framewalk.analysis.targets.onnx import ONNX
from framewalk.analysis.targets.serving import SERVING
from framewalk.analysis.targets.target import Obstacle, tables
from framewalk.analysis.targets.tfjs import TFJS
from framewalk.analysis.targets.tflite import TFLITE
from framewalk.errors import UsageError
from framewalk.formats.model_file import ModelFile
from framewalk.graph.graph import Graph
from framewalk.graph.naming import Naming
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.inference import Types
from framewalk.limits import MAX_PROBLEMS_OF_A_KIND
from framewalk.wording import counted, listed

TARGETS = {"tflite": TFLITE, "onnx": ONNX, "tfjs": TFJS, "serving": SERVING}


class TargetReport(NamedTuple):
    """A model's problems for one target, and a verdict that says what was covered."""

    problems: list[Problem]
    verdict: str


def has_targets(graph: Graph) -> bool:
    """The targets take TensorFlow's graphs, and not ones that are converted already."""
    return all(node.dialect is TENSORFLOW for node in graph.nodes.values())


def check_target(
    name: str, file: ModelFile, naming: Naming, types: Types, ordinary: Iterable[Problem]
) -> TargetReport:
    """The `ordinary` problems are kept, since a broken graph does not convert either."""
    if name not in TARGETS:
        raise UsageError(f"There is no target {name}. Choose one of: {', '.join(TARGETS)}.")
    if not has_targets(file.graph):
        raise UsageError("This model is converted already. Check the one that it was made from.")
    target = TARGETS[name]
    handover = Handover(file, naming, types, target.pruning)
    problems = list(_problems(target.obstacles(handover)))
    problems += [
        replace(it, severity="error") if it.kind in target.fatal else it for it in ordinary
    ]
    problems.sort(key=lambda problem: problem.severity != "error")
    tool = target.tool.format_map(tables()[name])
    kinds: set[str] = {it.kind for it in problems if it.severity == "error"}
    if not handover.outputs:
        return TargetReport(problems, f"The graph has no likely output to check against {tool}.")
    is_unsure = any(it.kind == "untested" for it in problems)
    if not kinds and is_unsure:
        outcome = f"Framewalk cannot tell whether every node will pass {tool}."
    elif not kinds:
        outcome = f"No obstacle was found for {tool}."
    elif kinds == {"needs-flex"}:
        outcome = f"As it is, the model needs Flex to pass {tool}."
        outcome += " Framewalk cannot tell whether that is enough." * is_unsure
    elif kinds.isdisjoint({"refused", *target.fatal}):
        outcome = f"The graph has errors of its own. Mend those before you try {tool}."
    else:
        outcome = f"Expect a refusal from {tool}."
    ends = f"the signature {naming.key}" if naming.signature.outputs else listed(handover.outputs)
    covered = f"This covers {target.covers}, in {counted(len(handover.sites), 'node')} for {ends}."
    return TargetReport(problems, f"{outcome} {covered} It does not cover {target.omits}.")


def _problems(obstacles: Iterable[Obstacle]) -> Iterator[Problem]:
    """A node is named once however many calls lead to it, and each cause has its own limit."""
    groups: defaultdict[tuple[str, Kind], dict[object, str]] = defaultdict(dict)
    for site, message, kind in obstacles:
        groups[message, kind].setdefault(site.node, site.path)
    for (message, found), nodes in groups.items():
        paths = list(nodes.values())[:MAX_PROBLEMS_OF_A_KIND]
        for path in paths:
            hidden = len(nodes) - len(paths) if path is paths[-1] else 0
            more = f" ({hidden:,} more like it are not listed.)" if hidden else ""
            is_sure = found != "untested"
            yield Problem("error" if is_sure else "warning", path, message + more, found)
