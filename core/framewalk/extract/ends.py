"""From the names of a part's inputs and outputs to tensors of one body, inlining if need be."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from framewalk.engine.needs import Needs
from framewalk.errors import UsageError
from framewalk.extract.edges import Edges
from framewalk.extract.inlining import Inlined
from framewalk.graph.calls import Body, Site
from framewalk.graph.naming import Naming, is_wrapper
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.wording import is_wrapper_name

UNUSED_INPUT = "The outputs do not need this input. Leave it out, or choose other outputs."


class Ends(NamedTuple):
    """Where a part begins and ends, all in one body."""

    body: Body
    wanted: list[TensorRef]
    targets: list[str]
    cut: list[TensorRef]
    types: Mapping[str, TensorType]  # of the tensors that may become placeholders
    tensor: Callable[[Site, int], TensorRef | None]  # what stands for one of the model's, if any


def find_ends(model: LoadedModel, fetches: list[str], inputs: list[str]) -> Ends:
    requests = model.requests.running([*fetches, *inputs])
    ran = [requests.find_node(name) for name in fetches if requests.has_no_outputs(name)]
    wanted = [requests.find(name) for name in fetches if not requests.has_no_outputs(name)]
    given = [requests.find(name, is_input=True) for name in inputs]
    sites = [*(site for site, _ in (*wanted, *given)), *ran]
    for site in sites:
        check_outside_loops(site)
    wanted, given, body = list(dict.fromkeys(wanted)), list(dict.fromkeys(given)), sites[0].body
    is_typed = any(site.node.role is not Role.INPUT for site, _ in given)
    if not _is_one_function(sites, [*fetches, *inputs], requests.naming):
        ends, fed = ([TensorRef(site.path, port) for site, port in it] for it in (wanted, given))
        needs = Needs(model.root, ends, [site.path for site in ran], fed)
        return _inlined(
            Inlined(needs, partial(_node_name, requests.naming, {it.path for it in sites})),
            model.infer() if is_typed else {},
        )

    def tensor(site: Site, port: int) -> TensorRef | None:
        place = next((it for it in site.outwards() if it.body is body), None)
        return place and TensorRef(place.node.name, port if place is site else -1)

    ends, cut = ([TensorRef(site.node.name, port) for site, port in it] for it in (wanted, given))
    types = model.infer() if is_typed or body.function else {}
    return Ends(body, ends, [site.node.name for site in ran], cut, types, tensor)


def _is_one_function(sites: list[Site], names: list[str], naming: Naming) -> bool:
    """Whether they lie in one body. A wrapper's counts only if the names go out of their way to
    say so, since a reader does not see it."""
    body = sites[0].body
    if any(site.body is not body for site in sites):
        return False
    if body.caller is None or not is_wrapper(body.caller.node):
        return True
    has_shorter = any(naming.name(site.path) != site.path for site in sites)
    return has_shorter and all(name.startswith(body.prefix) for name in names)


def _node_name(naming: Naming, chosen: Collection[str], path: str) -> str:
    """The few nodes of the wrappers themselves have no author's name, and go under "call"."""
    name = naming.name(path)
    if TensorRef.parse(path).node in chosen:
        return name
    node, port = TensorRef.parse(name)
    node = "/".join("call" if is_wrapper_name(it) else it for it in node.split("/"))
    return f"{node}:{port}" if port else node


def _inlined(flat: Inlined, types: Mapping[str, TensorType]) -> Ends:
    needs = flat.needs
    for site in (*needs.targets, *(site for site, _ in (*needs.fetches, *needs.fed))):
        for callee in site.body.outwards() if needs.visible(site) != site else ():
            if callee.caller:
                callee.check_call()
    for site, _ in needs.fed:
        if not needs.uses(site):
            raise UsageError(UNUSED_INPUT, site.path)

    def tensor(site: Site, port: int) -> TensorRef | None:
        if not needs.uses(site):
            return None
        is_visible = needs.visible(site) == site
        return flat.tensor(site, port) if is_visible else TensorRef(flat.node(site), -1)

    wanted, cut = ([flat.tensor(*end) for end in ends] for ends in (needs.fetches, needs.fed))
    paths = (f"{site.path}:{port}" for site, port in needs.fed)
    known = {str(it): types[path] for it, path in zip(cut, paths, strict=True) if path in types}
    return Ends(flat.root, wanted, list(map(flat.node, needs.targets)), cut, known, tensor)


def check_outside_loops(site: Site) -> None:
    for place in site.outwards():
        frame = Edges(place.body).loop_of(place.node.name)
        if frame or (place is not site and place.node.role is Role.WHILE):
            ends = ", ".join(place.body.prefix + it.name for it in frame.exits[:4]) if frame else ""
            raise UsageError(
                f"It is inside the loop {frame.name if frame else place.path}, and loops are kept "
                f"whole. Choose a tensor before or after it, such as {ends or place.path}.",
                site.path,
            )
