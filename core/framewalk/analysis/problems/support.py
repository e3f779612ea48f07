"""Ops that Framewalk cannot run or type, with the outputs that they block. One warning each."""

from collections.abc import Iterable, Iterator

from framewalk.analysis.interface import suggested_outputs
from framewalk.analysis.problems.problem import Kind, Problem
from framewalk.analysis.requirements import requirement_of
from framewalk.engine.binding import why_it_cannot_run
from framewalk.errors import GraphError, LimitError, UnsupportedError
from framewalk.formats.notes import ignored_attributes
from framewalk.graph.batches import checked
from framewalk.graph.calls import Body, Site, describe_left_out
from framewalk.graph.nodes import Node, TensorRef
from framewalk.inference import Types
from framewalk.ops.registry import check_attributes, declaration_of
from framewalk.runtimes.runtime import WAY_ROUND
from framewalk.wording import listed


def unsupported_ops(root: Body, bodies: Iterable[Body], types: Types) -> Iterator[Problem]:
    if uncovered := describe_left_out(root):
        yield Problem("warning", next(iter(root.left_out)).top_level.path, uncovered, "too-large")
    obstacles: dict[Node, str | None] = {}
    blocking: dict[str, list[Site]] = {}
    untyped: dict[str, list[Site]] = {}
    for body in bodies:
        for node in checked(body.graph.nodes.values()):
            if node not in obstacles:
                obstacles[node] = None if body.calls_functions(node) else _obstacle(node)
            if reason := obstacles[node]:
                blocking.setdefault(reason, []).append(Site(body, node))
            elif isinstance(
                error := types.errors.get(body.prefix + node.name), UnsupportedError | LimitError
            ):
                untyped.setdefault(error.message, []).append(Site(body, node))
    for site, message in ignored_attributes(root):
        yield Problem("warning", site.path, message, "unsupported")
    needs = _needs(root) if blocking else {}
    for reason, sites in blocking.items():
        tops = {site.top_level.node.name for site in sites}
        blocked = [output for output, needed in needs.items() if not needed.isdisjoint(tops)]
        effect = f"It blocks {listed(blocked)}." if blocked else "No likely output needs it."
        kind: Kind = "unsupported" if sites[0].node.signature else "unknown-op"
        yield Problem("warning", sites[0].path, f"{reason} {effect}{_others(sites)}", kind)
    for reason, sites in untyped.items():
        message = f"{reason} The shapes after it are unknown until a run.{_others(sites)}"
        yield Problem("warning", sites[0].path, message, "unsupported")


def _obstacle(node: Node) -> str | None:
    if node.obstacle:
        return f"{node.obstacle} {WAY_ROUND}"
    if error := why_it_cannot_run(node):
        cause, _, advice = error.message.partition(". ")
        return " ".join(filter(None, (f"{cause}.", requirement_of(node), advice)))
    declared = declaration_of(node)
    try:
        if declared and declared.kernel is not None and node.signature is not None:
            check_attributes(declared, node)
    except UnsupportedError as error:
        return f"{error.message} Feed its output, or give it a stand-in value."
    except GraphError:
        pass  # a fault of the wiring
    return None


def _needs(root: Body) -> dict[str, set[str]]:
    """The nodes that each likely output waits for."""
    outputs = {name: TensorRef.parse(name).node for name in suggested_outputs(root.graph)}
    ancestors = {node: root.graph.ancestors([node]) for node in set(outputs.values())}
    return {name: ancestors[node] for name, node in outputs.items()}


def _others(sites: list[Site]) -> str:
    others = [site.path for site in sites[1:]]
    return f" The same goes for {listed(others, 2)}." if others else ""
