"""The ops and fusions that TensorFlow.js has and TensorFlow lacks."""

from collections.abc import Iterable

from framewalk.graph.signatures import TFJS_OPS
from framewalk.schemas import Proto
from framewalk.wording import listed

_FUSED_STEPS = {b"Prelu", b"NoOp"}


def is_of_tfjs(node: Proto) -> bool:
    steps = node.attr["fused_ops"].list.s if "fused_ops" in node.attr else ()
    return node.op in TFJS_OPS or not _FUSED_STEPS.isdisjoint(steps)


def notes_on_tfjs_ops(nodes: Iterable[Proto]) -> list[str]:
    """For a graph that is written in a format of TensorFlow's."""
    if names := [node.name for node in nodes if is_of_tfjs(node)]:
        return [f"Framewalk can run {listed(names)}, but TensorFlow lacks TensorFlow.js's own ops."]
    return []
