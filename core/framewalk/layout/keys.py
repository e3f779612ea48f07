"""Shows a signature's inputs and outputs by their keys."""

from framewalk.graph.calls import Site
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import TensorRef
from framewalk.layout.items import Item, Kind
from framewalk.layout.wiring import Wiring


def add_keys(wiring: Wiring, naming: Naming, top: Item) -> None:
    """A plain node that is an input or an output takes its key. Other outputs get a box."""
    root, signature, homes = naming.root, naming.signature, wiring.homes
    for is_output, ends in enumerate((signature.inputs, signature.outputs)):
        for key, name in ends.items():
            tensor = TensorRef.parse(name)
            node, item = root.graph.nodes.get(tensor.node), homes.get(tensor.node)
            if node is None:
                continue
            is_plain = len(node.output_dtypes) == 1 and not (is_output and "/" in node.name)
            if is_output and node.stated_outputs:  # an ONNX node keeps a name of its own
                is_plain &= node.stated_outputs[0].name == node.name
            is_own = item and (item.kind, item.path, item.title) == (Kind.OP, node.name, "")
            if item and is_own and is_plain:
                item.title = key
            elif is_output:
                item = Item(Kind.OP, node.name, Site(root, node), key, str(tensor))
                item.key = item.tensor
                wiring.read(root, tensor, wiring.add_output(item, top))
                wiring.rehouse(root, top, item)
