"""What a user should be told of a graph as it opens."""

from collections.abc import Iterator

from framewalk.graph.batches import checked
from framewalk.graph.calls import Body, Site, describe_left_out
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node
from framewalk.wording import counted, listed

_MAX_ATTRIBUTE_NOTES = 3


def notes_on(graph: Graph) -> Iterator[str]:
    root = Body(graph)
    if uncovered := describe_left_out(root):
        yield uncovered
    ignored = [f"{site.path}: {message}" for site, message in ignored_attributes(root)]
    yield from ignored[:_MAX_ATTRIBUTE_NOTES]
    if others := ignored[_MAX_ATTRIBUTE_NOTES:]:
        yield f"Ignored too: the attributes in {counted(len(others), 'more warning')} of `check`."


def ignored_attributes(root: Body) -> Iterator[tuple[Site, str]]:
    """For each attribute that is not in the op list, the first node with it, and a message."""
    found: dict[tuple[str, str], dict[Node, Site]] = {}
    for body in root.walk():
        for node, name in _unknown_attributes(body.graph):
            found.setdefault((node.op, name), {}).setdefault(node, Site(body, node))
    for (op, name), sites in found.items():
        first, *others = sites.values()
        message = (
            f"{op} has no attribute {name} in the TensorFlow that Framewalk follows. It is "
            "ignored, as that TensorFlow would do, so results may differ from a newer one's."
        )
        paths = [site.path for site in others]
        yield first, f"{message} The same goes for {listed(paths, 2)}." if paths else message


@per_graph
def _unknown_attributes(graph: Graph) -> list[tuple[Node, str]]:
    nodes = checked(graph.nodes.values())
    return [(node, name) for node in nodes for name in sorted(node.unknown_attributes)]
