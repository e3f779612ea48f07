"""What a user should be told of a graph as it opens."""

from collections.abc import Iterator

from framewalk.formats.model_file import ModelFile
from framewalk.graph.batches import checked
from framewalk.graph.calls import Body, Site, describe_left_out
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Role
from framewalk.schemas import Proto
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


def hints_on(file: ModelFile) -> Iterator[str]:
    """What other programs make of the file, where users are often caught out."""
    if file.objects and any(map(_is_old_optimiser, file.objects.nodes)):
        yield (
            "The model holds an old optimiser's slots, on which tf.saved_model.load and the "
            "converters can fail with \"no attribute 'add_slot'\". A session loads it, and "
            "`framewalk fix -o frozen.pb` writes a frozen graph without them."
        )
    if file.format != "GraphDef (text)" or file.path is None:
        return
    nodes = file.graph.nodes
    if any(node.role is Role.CONSTANT for node in nodes.values()):
        if any(file.path.parent.glob("*.pb")):
            yield (
                "This is a whole graph, with its constants. It is not the .pbtxt that OpenCV takes "
                "beside a .pb, which has no constants and can often be left out."
            )
    elif any(name not in nodes for node in nodes.values() for name in node.sources):
        yield (
            "This graph has no constants, like the .pbtxt that OpenCV takes beside a .pb and "
            "fills from it. Open the .pb to run the model."
        )


def _is_old_optimiser(saved: Proto) -> bool:
    return bool(saved.slot_variables) and saved.user_object.identifier != "optimizer"
