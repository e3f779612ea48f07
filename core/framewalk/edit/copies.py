"""The copies of a function that a TF2 export holds, one for each time that it was traced.

Two functions are copies if they have the same nodes, wired alike, and are bound to the same
objects. Only their names, and the shapes that were noted in them, may differ.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

from framewalk.errors import FramewalkError
from framewalk.formats.graph_defs import proto_of
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, Site, functions_called
from framewalk.graph.graph import Function
from framewalk.graph.nodes import Node


class Copies:
    """Finds the copies in one model. Each list starts with what was asked about."""

    def __init__(self, file: ModelFile) -> None:
        self._library = file.graph.library
        traced = file.objects.concrete_functions.items() if file.objects else ()
        self._bound = {name: list(it.bound_inputs) for name, it in traced if name in self._library}
        self._digests: dict[str, bytes] = {}
        self._bodies: dict[Body, list[Body]] = {}
        self._nodes: dict[object, list[Node]] = {}

    def of_body(self, body: Body) -> list[Body]:
        if body not in self._bodies:
            found = {body.graph: body}
            for other in (*self._traced_alike(body), *self._called_alike(body)):
                found.setdefault(other.graph, other)
            self._bodies[body] = list(found.values())
        return self._bodies[body]

    def of_site(self, site: Site) -> list[Site]:
        return [Site(body, self.node_in(body, site)) for body in self.of_body(site.body)]

    def node_in(self, body: Body, site: Site) -> Node:
        """The node of a copy that stands where `site` does."""
        if body.graph is site.body.graph:
            return site.node
        ours, theirs = (
            self._nodes.get(it) or self._nodes.setdefault(it, list(it.nodes.values()))
            for it in (site.body.graph, body.graph)
        )
        return theirs[ours.index(site.node)]

    def look_alikes(self, site: Site) -> list[str]:
        """The other traced functions, on the same variables, that have a node of this name."""
        reached = {body.function for body in self.of_body(site.body)}
        names = (it.function.name for it in site.body.outwards() if it.function)
        bound = {number for name in names for number in self._bound.get(name, ())}

        def has_one(function: Function) -> bool:
            inside = {function, *functions_called(function.graph, function.graph.nodes.values())}
            return any(site.node.name in it.graph.nodes for it in inside - reached)

        related = (name for name, its in self._bound.items() if bound.intersection(its))
        is_named = "/" in site.node.name
        return sorted(name for name in related if is_named and has_one(self._library[name]))

    def _traced_alike(self, body: Body) -> Iterator[Body]:
        own = body.function
        for name, bound in self._bound.items() if own and own.name in self._bound else ():
            assert own is not None
            if bound == self._bound[own.name] and self._digest(name) == self._digest(own.name):
                yield Body(self._library[name].graph, self._library[name], f"{name}/")

    def _called_alike(self, body: Body) -> Iterator[Body]:
        if body.caller:
            place = body.caller.body.callees(body.caller.node).index(body)
            for call in self.of_site(body.caller)[1:]:
                with suppress(FramewalkError):
                    yield call.body.callees(call.node)[place]

    def _digest(self, name: str) -> bytes:
        if name in self._digests or name not in self._library:
            return self._digests.get(name, b"")
        self._digests[name] = name.encode()  # in case it calls itself
        function, digest = self._library[name], hashlib.sha256()
        places = {it: place for place, it in enumerate(function.graph.nodes)}
        for node in function.graph.nodes.values():
            inputs = [(places.get(it.node), it.port) for it in node.inputs]
            digest.update(repr((node.op, inputs)).encode())
            for key, attr in sorted(proto_of(node).attr.items()):
                if called := [attr.func] if attr.HasField("func") else attr.list.func:
                    digest.update(b"".join(self._digest(it.name) for it in called))
                elif not key.startswith("_") and key != "output_shapes":
                    digest.update(key.encode() + attr.SerializeToString(deterministic=True))
        digest.update(repr([(places.get(it.node), it.port) for it in function.returns]).encode())
        self._digests[name] = digest.digest()
        return self._digests[name]
