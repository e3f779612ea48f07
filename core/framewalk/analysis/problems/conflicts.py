"""Nodes that must fail if they run, because of the shapes, dtypes or values that reach them."""

from collections.abc import Iterator

from framewalk.analysis.problems import tensorflow
from framewalk.analysis.problems.loops import Loops
from framewalk.analysis.problems.problem import Kind, Problem
from framewalk.analysis.reading import fact_of
from framewalk.errors import FramewalkError, GraphError, OpError, ShapeError, UnsupportedError
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.types import TensorType
from framewalk.inference import Types
from framewalk.ops.facts import Fact
from framewalk.wording import listed


def conflicts(body: Body, types: Types, loops: Loops) -> Iterator[tuple[Site, Problem]]:
    for node in body.graph.nodes.values():
        site = Site(body, node)
        if fault := _fault(site, types, loops):
            yield site, Problem("error", site.path, fault[1], fault[0])


def _fault(site: Site, types: Types, loops: Loops) -> tuple[Kind, str] | None:
    if fault := tensorflow.value_fault(site, types, loops):
        return fault
    error = types.errors.get(site.path)
    if isinstance(error, OpError | GraphError) and not isinstance(error, UnsupportedError):
        return _from_inference(site, error, types)
    return None


def _from_inference(site: Site, error: FramewalkError, types: Types) -> tuple[Kind, str]:
    if isinstance(error, GraphError):
        return "malformed-node", error.message
    sides = [_described(t, fact_of(types, site.body, t)) for t in site.node.inputs]
    message = f"{error.message} It takes {listed(sides, 4)}." if sides else error.message
    if known := tensorflow.failure_kind(site.node, error.message):
        return known[0], f"{message} {known[1]}"
    if isinstance(error, ShapeError):
        return "shape-conflict", f"{message} Trace where those shapes come from."
    return "invalid-value", f"{message} Check the constants that lead to it."


def _described(tensor: TensorRef, fact: Fact) -> str:
    return str(tensor) if fact.shape is None else f"{tensor} {TensorType(fact.dtype, fact.shape)}"
