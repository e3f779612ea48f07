"""What each kind of breakpoint can be set on, in one graph."""

from collections.abc import Iterator
from difflib import get_close_matches

from framewalk.debug.breakpoints import BreakpointKind
from framewalk.engine.request import Requests
from framewalk.errors import UsageError
from framewalk.graph.calls import Site
from framewalk.graph.naming import Naming
from framewalk.graph.traits import Role, Trait
from framewalk.ops.state.variables import name_at

_NOUNS = {"op": "an op", "enter": "a frame", "exit": "a frame", "iteration": "a loop"}


def targets(naming: Naming, kind: BreakpointKind) -> dict[str, str]:
    """Those of one signature, by their names."""
    found = sorted({target for site in naming.sites() for target in _targets_at(site, kind)})
    return {target if kind == "op" else naming.name(target): target for target in found}


def _targets_at(site: Site, kind: BreakpointKind) -> Iterator[str]:
    body, node = site
    if kind in ("node", "op"):
        yield site.path if kind == "node" else node.op
    elif kind == "write" and node.role is Role.VARIABLE:
        yield name_at(site)
    elif kind == "write" and Trait.MAKES_CONTAINER in node.traits:
        yield site.path
    elif kind in ("enter", "exit", "iteration"):
        if node.role is Role.ENTER:
            yield str(node.attrs.get("frame_name", "")).removesuffix("/while_context")
        elif node.role is Role.WHILE or (kind != "iteration" and body.calls_functions(node)):
            yield site.path


def resolved(requests: Requests, kind: BreakpointKind, typed: str) -> str:
    """The target that was meant. A mistyped one would never be hit, and so is refused."""
    if kind == "nan" or (not typed and kind not in ("node", "op")):
        return ""
    if not typed:
        raise UsageError(f"Name the {kind} to stop at.")
    if kind == "node":
        return requests.find_node(typed).path
    named = targets(requests.naming, kind)
    if typed in named:
        return named[typed]
    if typed.removesuffix("/while_context") not in targets(Naming(requests.root), kind).values():
        close = get_close_matches(typed, named, cutoff=0.7)
        advice = f"Did you mean {' or '.join(close)}?" if close else "Choose one that it has."
        noun = _NOUNS.get(kind, "an array or a variable")
        raise UsageError(f"{typed} is not {noun} of this graph. {advice}")
    return typed
