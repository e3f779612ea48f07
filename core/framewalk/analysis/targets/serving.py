"""For TensorFlow only: what a server with TensorFlow's own ops and no GPU refuses."""

from collections.abc import Iterator

from framewalk.analysis.targets.handover import Handover, Pruning
from framewalk.analysis.targets.target import Obstacle, Target, python_call, tables
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role
from framewalk.wording import listed


def _obstacles(handover: Handover) -> Iterator[Obstacle]:
    ends = (handover.root.site_at(TensorRef.parse(it).node) for it in handover.outputs)
    if handover.is_bare and (end := next(filter(None, ends), None)):
        yield Obstacle(
            end,
            "A server needs a SavedModel with a signature, and this file has none. Export one, "
            "with signatures= or signature_def_map=.",
        )
    for site, key, parts in handover.composite_outputs():
        yield Obstacle(
            site,
            f"The output {key} is ragged or sparse, so its signature names no tensor, and a server "
            f"needs dense outputs. Return a dense tensor, or return its parts ({listed(parts)}) "
            "as separate outputs.",
        )
    # One unknown op at the top level stops the whole graph from loading.
    root = handover.root
    unknown = (Site(root, node) for node in root.graph.nodes.values() if not node.signature)
    yield from filter(None, map(_obstacle, dict.fromkeys([*handover.sites, *unknown])))


def _obstacle(site: Site) -> Obstacle | None:
    node = site.node
    if node.role is not Role.COMPUTE:
        return None
    if node.signature is None:
        return Obstacle(
            site,
            f"{node.op} is not one of TensorFlow's own ops, so a server refuses it unless it was "
            "built with that op's library. Use such a build, or do this step outside the model.",
        )
    if node.op in tables()["serving"]["no kernel"] and not _is_replaced(site):
        return python_call(site) or Obstacle(
            site,
            f"TensorFlow has no CPU kernel for {node.op}. Serve on the kind of device that the "
            "model was exported for, or export it again on a CPU.",
        )
    return python_call(site)


def _is_replaced(site: Site) -> bool:
    """Whether TensorFlow compiles or rewrites it, and so needs no kernel."""
    is_compiled = any(it.node.attrs.get("_XlaMustCompile") for it in site.outwards())
    return is_compiled or site.node.op == "AccumulateNV2"


SERVING = Target(
    "TensorFlow Serving",
    "a server built on TensorFlow {version}, on a CPU",
    "ops, signatures, variables, tables and ragged outputs",
    "dtypes, and ops that a particular build adds",
    Pruning(),
    _obstacles,
    fatal=("unrestored-variable", "uninitialised-table"),
)
