"""What lies after an input, and reading and setting the sizes that those nodes are given."""

from collections.abc import Iterable, Iterator, Sequence

from framewalk.edit.workbench import Workbench
from framewalk.extract.draft import constant_def
from framewalk.formats.graph_defs import proto_of
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role
from framewalk.inference import Types
from framewalk.ops.facts import Fact


class Downstream:
    """The top-level nodes that depend on some inputs, and all that is in the calls among them."""

    def __init__(self, root: Body, inputs: Iterable[str]) -> None:
        self._root = root
        self._names = root.graph.descendants(inputs)

    def sites(self) -> Iterator[Site]:
        return (it for it in self._root.sites() if it.top_level.node.name in self._names)


def fact_at(types: Types, body: Body, tensor: TensorRef) -> Fact:
    return next(iter(types.facts.get(body.prefix + tensor.node, [])[tensor.port :]), Fact())


def set_operand(
    bench: Workbench, site: Site, place: int, shape: Sequence[int | None] | None
) -> None:
    """Give a node a constant shape as one of its inputs. A constant that others read stays."""
    value = -1 if shape is None else [-1 if size is None else size for size in shape]
    for changes, node in bench.each(site):
        old, dtype = changes.graph.nodes[node.inputs[place].node], node.input_dtypes[place] or ""
        is_own = changes.graph.consumers[old.name] == [node] and node.sources.count(old.name) == 1
        if old.role is Role.CONSTANT and is_own and TensorRef(old.name) not in changes.results():
            changes.put(constant_def(old.name, value, dtype, proto_of(old).input))
        else:
            waits = changes.waits(node)
            changes.change(node).input[place] = changes.constant(
                f"{node.name}/shape", value, dtype, waits
            )
