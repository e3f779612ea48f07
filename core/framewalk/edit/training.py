"""For TensorFlow only: what was left on from training, in batch norms and in dropout."""

from collections.abc import Iterator
from functools import partial

from framewalk.analysis.hazards import Deployment, RandomDraw, TrainingNorm, training_norms
from framewalk.analysis.reading import fact_of
from framewalk.edit.kinds import UseMovingStatistics
from framewalk.edit.workbench import Rewiring, Workbench
from framewalk.engine.needs import conditional_nodes
from framewalk.errors import UsageError
from framewalk.extract.draft import node_def
from framewalk.formats.graph_defs import proto_of
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.origins import origin_of
from framewalk.graph.traits import Role, Trait
from framewalk.inference import Types

NO_STATISTICS = (
    "The file holds no moving mean and variance for this batch norm to go back to. Export the "
    "model again with training=False."
)


def use_moving_statistics(bench: Workbench, edit: UseMovingStatistics) -> None:
    types = bench.model.infer()
    norms = training_norms(Deployment(bench.file, bench.model.root, types))
    if not (norms := [it for it in norms if it.moving_statistics]):
        raise UsageError(NO_STATISTICS, edit.path)
    done = set()
    for norm in norms:
        for site in bench.copies.of_site(norm.site):
            if site.node not in done:
                done.add(site.node)
                _Norm(bench, norm, site, types).use_moving()


class _Norm:
    """One copy of a batch norm. What the finder saw lies in the first."""

    def __init__(self, bench: Workbench, norm: TrainingNorm, site: Site, types: Types) -> None:
        self._bench, self._norm, self._site, self._types = bench, norm, site, types
        self._body, self._changes = norm.site.body, bench.at(site.body)

    def _own(self, name: str) -> Node:
        found = Site(self._body, self._body.graph.nodes[name])
        return self._bench.copies.node_in(self._site.body, found)

    def use_moving(self) -> None:
        changes, (_, batch, moving) = self._changes, self._norm
        assert moving is not None
        if batch is None:
            proto = changes.change(self._site.node)
            proto.attr["is_training"].b = False
            proto.input[3:5] = [self._read(it, self._site.node.input_dtypes[3]) for it in moving]
        for tensor, kept in zip(batch or (), moving, strict=False):
            node, fact = self._own(tensor.node), fact_of(self._types, self._body, tensor)
            sizes = [dim if isinstance(dim, int) else -1 for dim in fact.shape or (-1,)]
            waits = changes.waits(node)
            shape = changes.constant(f"{node.name}/shape", sizes, "int32", waits)
            inputs = [self._read(kept, fact.dtype), shape]
            make = partial(node_def, "Reshape", inputs=inputs, T=fact.dtype, Tshape="int32")
            changes.replace(TensorRef(node.name), make)
        for update in updates_of(self._body, *moving):
            _drop_update(changes, self._own(update.name))

    def _read(self, tensor: TensorRef, dtype: str | None) -> str:
        graph, changes = self._body.graph, self._changes
        if self._norm.site.node.name not in conditional_nodes(graph):  # but the update may be
            while graph.nodes[tensor.node].role is Role.SWITCH:
                tensor = graph.nodes[tensor.node].inputs[0]
        node, name = self._own(tensor.node), f"{self._site.node.name}/moving"
        edge, given = (
            changes.edge(TensorRef(node.name, tensor.port)),
            node.output_dtypes[tensor.port],
        )
        if given == "resource":
            variable = origin_of(self._body, tensor)
            given = variable.site.node.attrs.get("dtype", dtype) if variable else dtype
            edge = changes.output(changes.add("ReadVariableOp", name, edge, dtype=given), "value")
        if given != dtype:
            edge = changes.output(changes.add("Cast", name, edge, SrcT=given, DstT=dtype), "y")
        return edge


def updates_of(body: Body, *tensors: TensorRef) -> Iterator[Node]:
    """The nodes of a body that change the variables behind these tensors."""
    variables = {origin_of(body, it) for it in tensors} - {None}
    for node in body.graph.nodes.values():
        if Trait.CHANGES_VARIABLE in node.traits and origin_of(body, node.inputs[0]) in variables:
            yield node


def _drop_update(changes: Rewiring, node: Node) -> None:
    if node.output_dtypes:
        source, _, *waits = proto_of(node).input
        changes.put(node_def("Identity", node.name, [source, *waits], T=node.output_dtypes[0]))
    else:
        changes.put(node_def("NoOp", node.name, changes.waits(node)))


def seed_updates(draw: RandomDraw, others: list[RandomDraw]) -> list[Site]:
    """What moves on the seed of a dropout, unless one of the `others` draws from it too."""

    def updates(site: Site) -> list[Node]:
        graph = site.body.graph
        names = graph.ancestors(it.node for it in site.node.inputs[1:])
        reads = (it for name, it in graph.nodes.items() if name in names)
        seeds = (it for it in reads if Trait.READS_VARIABLE in it.traits)
        return list(
            updates_of(
                site.body, *(it.inputs[0] for it in seeds if "int" in str(it.output_dtypes[0]))
            )
        )

    needed = {node for other in others for node in updates(other.site)}
    return [Site(draw.site.body, it) for it in updates(draw.site) if it not in needed]
