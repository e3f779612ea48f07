"""What the rules of each target are made of."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Literal, NamedTuple

from framewalk.analysis.targets.handover import Handover, Pruning
from framewalk.graph.calls import Site
from framewalk.graph.traits import Trait
from framewalk_resources import FOLDER


class Obstacle(NamedTuple):
    """Why a target refuses a node, and the way round. Only `untested` leaves that in doubt."""

    site: Site
    message: str
    kind: Literal["refused", "needs-flex", "untested"] = "refused"


class Target(NamedTuple):
    """One converter or server."""

    label: str
    tool: str  # with places for the fields of its table
    covers: str
    omits: str
    pruning: Pruning
    obstacles: Callable[[Handover], Iterable[Obstacle]]
    fatal: tuple[str, ...] = ()  # kinds of ordinary warning that are errors here


@cache
def tables() -> dict[str, dict[str, Any]]:
    """By target, as packaging/generate_targets.py wrote them."""
    return json.loads((FOLDER / "targets.json").read_bytes())


def python_call(site: Site) -> Obstacle | None:
    if Trait.RUNS_PYTHON not in site.node.traits:
        return None
    return Obstacle(
        site,
        f"{site.node.op} calls a Python function, whose code is not in the file. Write that step "
        "with TensorFlow's ops, or do it outside the model.",
    )


def compiled_call(site: Site) -> Obstacle | None:
    if not site.node.attrs.get("_XlaMustCompile"):
        return None
    return Obstacle(
        site,
        "The converter cannot open a call that is compiled with XLA. Export without jit_compile; "
        "Keras sets it for a convolution that has groups, or its channels first.",
    )


def unfrozen_variable(site: Site) -> Obstacle:
    return Obstacle(
        site,
        "The converter takes a bare graph only if it is frozen, and this is a variable. Convert a "
        "SavedModel, or use `framewalk extract --freeze` on a model that has its weights.",
    )


def cut_out(op: str) -> str:
    return f"Write {op} with other ops, or cut the model there with `framewalk extract`."
