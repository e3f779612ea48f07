"""For TensorFlow only: what the TensorFlow.js converter refuses. It checks before it folds."""

from collections.abc import Iterator

from framewalk.analysis.targets.handover import Handover, Pruning
from framewalk.analysis.targets.target import (
    Obstacle,
    Target,
    compiled_call,
    cut_out,
    python_call,
    tables,
    unfrozen_variable,
)
from framewalk.graph.calls import Site
from framewalk.graph.traits import Role

_FROZEN_OR_STRIPPED = ("ReadVariableOp", "ResourceGather", "Assert", "CheckNumerics", "Print")


def _obstacles(handover: Handover) -> Iterator[Obstacle]:
    known = {*tables()["tfjs"]["ops"], *_FROZEN_OR_STRIPPED}
    for site in handover.sites:
        op, role = site.node.op, site.node.role
        if role is Role.VARIABLE:
            if handover.is_bare:
                yield unfrozen_variable(site)
        elif role is Role.CALL:
            yield from filter(None, [compiled_call(site)])
        elif op not in known and role is not Role.PARAMETER and not _is_inlined(handover, site):
            yield python_call(site) or Obstacle(
                site,
                f"TensorFlow.js has no {op}. {cut_out(op)} To supply your own with tf.registerOp, "
                "convert with --skip_op_check.",
            )


def _is_inlined(handover: Handover, site: Site) -> bool:
    return site.node.role is Role.FUNCTION or len(handover.live_callees(site)) == 1


TFJS = Target(
    "TensorFlow.js",
    "the TensorFlow.js converter {version}",
    "ops and variables",
    "dtypes, attributes, and what each backend can run",
    Pruning(),
    _obstacles,
)
