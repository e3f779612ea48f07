"""Call paths: the name of a node inside a function, such as `while/body/add`.

A function has one `Body` for each place that calls it. Bodies are made on demand, since
functions may recurse.
"""

from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from framewalk.errors import FramewalkError, GraphError, LimitError, UnsupportedError, UsageError
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.frames import Schedule, schedule
from framewalk.graph.graph import Function, Graph, per_graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import BRANCHING, CALLING, Role
from framewalk.limits import MAX_CALL_DEPTH, MAX_NODES

_MAX_NAMES_TO_SUGGEST_FROM = 20_000
_shared_schedule = per_graph(schedule)


class Site(NamedTuple):
    """A node at one call path."""

    body: "Body"
    node: Node

    @property
    def path(self) -> str:
        return self.body.prefix + self.node.name

    def outwards(self) -> Iterator["Site"]:
        """This node, and then each call that it is inside."""
        yield self
        yield from (body.caller for body in self.body.outwards() if body.caller)

    @property
    def top_level(self) -> "Site":
        """The outermost call that it is inside, or else itself."""
        return list(self.outwards())[-1]


class Body:
    """The top level of a model, or a function as one node calls it."""

    def __init__(
        self,
        graph: Graph,
        function: Function | None = None,
        prefix: str = "",
        caller: Site | None = None,
        role: str = "",
    ) -> None:
        self.graph = graph
        self.function = function
        self.prefix = prefix  # "" or, for example, "while/body/"
        self.caller = caller
        self.role = role  # "cond", "body", "then", "else", "branch0"…, or "" for a plain call
        self.depth: int = caller.body.depth + 1 if caller else 0
        self._callees: dict[str, tuple[Body, ...]] = {}

    def __repr__(self) -> str:
        return f"<Body {self.prefix or 'top level'}>"

    @cached_property
    def schedule(self) -> Schedule:
        return _shared_schedule(self.graph)

    @cached_property
    def has_loops(self) -> bool:
        """Whether there are TF1 frames, which is quicker to learn than the schedule."""
        return any(node.role is Role.ENTER for node in self.graph.nodes.values())

    def outwards(self) -> Iterator["Body"]:
        """This body, and then each that it is called from."""
        body = self
        yield body
        while body.caller is not None:
            body = body.caller.body
            yield body

    @property
    def is_recursive(self) -> bool:
        """Whether this function is already open further up the call path."""
        return any(body is not self and body.function is self.function for body in self.outwards())

    @property
    def first_argument(self) -> int:
        """Which of the caller's inputs is the first parameter; one before it picks the branch."""
        return int(self.caller is not None and self.caller.node.role in BRANCHING)

    def check_call(self) -> None:
        """Refuse a function that does not fit the node that calls it."""
        assert self.function is not None and self.caller is not None
        function, node = self.function, self.caller.node
        if left_open := function.attributes:
            raise UnsupportedError(
                f"{function.name} leaves {left_open[0]} to its caller, and Framewalk has no "
                "generic functions. Feed this node's outputs, or give it stand-ins.",
                self.caller.path,
            )
        given = list(node.input_dtypes[self.first_argument :])
        taken = [self.graph.nodes[name].output_dtypes[0] for name in function.parameters]
        if len(given) != len(taken) or any(
            g and t and g != t for g, t in zip(given, taken, strict=True)
        ):
            message = f"It passes {given} to {function.name}, which takes {taken}."
            raise GraphError(f"{message} Export the graph again.", self.caller.path)
        expected = 1 if self.role == "cond" else len(node.output_dtypes)
        if len(function.returns) != expected:
            message = f"{function.name} returns {len(function.returns)} values, not {expected}."
            raise GraphError(f"{message} Export the graph again.", self.caller.path)

    def calls_functions(self, node: Node) -> bool:
        return node.role in CALLING

    def callees(self, node: Node) -> "tuple[Body, ...]":
        """(cond, body) of a While, (then, else) of an If, a Case's branches, or a call's body.

        Empty for any other op. Raises when a function is missing or the path is too deep.
        """
        if not self.calls_functions(node):
            return ()
        if node.name not in self._callees:
            self._callees[node.name] = tuple(
                self._open(Site(self, node), role, function) for role, function in _roles(node)
            )
        return self._callees[node.name]

    def _open(self, site: Site, role: str, function: object) -> "Body":
        library = self.graph.library
        if not isinstance(function, FunctionRef) or function.name not in library:
            name = function.name if isinstance(function, FunctionRef) else role
            message = f"Its function {name} is not in the file. Export the graph with its library."
            raise GraphError(message, site.path)
        if self.depth == MAX_CALL_DEPTH:
            raise LimitError(
                f"Calls are nested beyond the limit of {MAX_CALL_DEPTH}. "
                f"Check whether {function.name} calls itself for ever.",
                site.path,
            )
        prefix = f"{site.path}/{role}/" if role else f"{site.path}/"
        return Body(library[function.name].graph, library[function.name], prefix, site, role)

    def walk(self) -> "Iterator[Body]":
        """This body and those below it, outermost first, leaving out recursion and broken calls."""
        bodies, nodes = [self], 0
        for body in bodies:
            yield body
            nodes += len(body.graph.nodes)
            if nodes > MAX_NODES:  # functions that each call the next twice unfold exponentially
                return
            for node in body.graph.nodes.values() if body.graph.library else ():
                with suppress(FramewalkError):
                    bodies += [callee for callee in body.callees(node) if not callee.is_recursive]

    def sites(self) -> Iterator[Site]:
        return (Site(body, node) for body in self.walk() for node in body.graph.nodes.values())

    def site_at(self, path: str) -> Site | None:
        """The node with exactly this path, if there is one."""
        name = path.removeprefix(self.prefix)
        if name in self.graph.nodes:
            return Site(self, self.graph.nodes[name])
        for end in (index for index, letter in enumerate(name) if letter == "/"):
            if caller := self.graph.nodes.get(name[:end]):
                with suppress(FramewalkError):
                    for callee in self.callees(caller):
                        if path.startswith(callee.prefix) and (site := callee.site_at(path)):
                            return site
        return None

    def find(self, name: str) -> Site:
        """The node with this path, or with this unique ending of a path."""
        if site := self.site_at(name):
            return site
        sites = {site.path: site for site in self.sites()}
        matches = [path for path in sites if path.endswith(f"/{name}")]
        if len(matches) == 1:
            return sites[matches[0]]
        if matches:
            listed = ", ".join(matches[:3]) + (", …" if len(matches) > 3 else "")
            raise UsageError(
                f"{len(matches)} nodes end in {name}: {listed}. Give more of the name."
            )
        close = get_close_matches(name, list(sites)[:_MAX_NAMES_TO_SUGGEST_FROM], n=3, cutoff=0.7)
        hint = f"Did you mean {' or '.join(close)}?" if close else "`framewalk shapes` lists them."
        raise UsageError(f"The graph has no node named {name}. {hint}")

    def find_tensor(self, name: str) -> tuple[Site, int]:
        """The node and port of "path:port"; the path may be a unique ending."""
        tensor = TensorRef.parse(name)
        site = self.find(tensor.node)
        count = len(site.body.graph.output_dtypes(site.node))
        if tensor.port >= count and site.node.signature is not None:
            advice = f"The last is {site.path}:{count - 1}." if count else "Run it as a target."
            raise UsageError(
                f"This {site.node.op} has no output {tensor.port}. {advice}", site.path
            )
        return site, tensor.port


def _roles(node: Node) -> list[tuple[str, object]]:
    attrs = node.attrs
    if node.role is Role.WHILE:
        return [("cond", attrs.get("cond")), ("body", attrs.get("body"))]
    if node.role is Role.IF:
        return [("then", attrs.get("then_branch")), ("else", attrs.get("else_branch"))]
    if node.role is Role.CASE:
        branches = attrs.get("branches")
        listed = branches if isinstance(branches, tuple) and branches else (None,)
        return [(f"branch{index}", branch) for index, branch in enumerate(listed)]
    return [("", attrs.get("f") if node.role is Role.CALL else FunctionRef(node.op))]


def uncalled_functions(root: Body) -> list[Body]:
    """A body for each function that the graph never calls, named after the function."""
    called = {body.function.name for body in root.walk() if body.function}
    library = root.graph.library
    return [
        Body(library[name].graph, library[name], f"{name}/")
        for name in library
        if name not in called
    ]
