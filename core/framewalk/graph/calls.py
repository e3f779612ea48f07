"""Call paths: the name of a node inside a function, such as `while/body/add`.

A function has one `Body` for each place that calls it. Bodies are made on demand, since
functions may recurse. Calls may also multiply, so whatever goes through them all leaves out
the same ones: `Body.left_out`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from framewalk.cancellation import check_cancelled
from framewalk.errors import FramewalkError, GraphError, LimitError, UnsupportedError, UsageError
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.frames import Schedule, schedule
from framewalk.graph.graph import Function, Graph, per_graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.quantisation import QuantisedType
from framewalk.graph.traits import BRANCHING, CALLING, Role
from framewalk.limits import (
    MAX_CALL_DEPTH,
    MAX_NODES,
    MAX_REPEATED_CALLS,
    MAX_REPEATED_NODES,
    MAX_RUN_CALLS,
)
from framewalk.wording import counted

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
        tree: "_CallTree | None" = None,
    ) -> None:
        self.graph = graph
        self.function = function
        self.prefix = prefix  # "" or, for example, "while/body/"
        self.caller = caller
        self.role = role  # "cond", "body", "then", "else", "branch0"…, or "" for a plain call
        self.depth: int = caller.body.depth + 1 if caller else 0
        self._callees: dict[str, tuple[Body, ...]] = {}
        self._tree = tree or _CallTree([self])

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
        caller = self.caller
        while caller is not None and caller.body.function is not self.function:
            caller = caller.body.caller
        return caller is not None

    @property
    def first_argument(self) -> int:
        """Which of the caller's inputs is the first parameter; one before it picks the branch."""
        return int(self.caller is not None and self.caller.node.role in BRANCHING)

    def check_call(self) -> None:
        """Refuse a function that does not fit the node that calls it, or one call too many."""
        assert self.function is not None and self.caller is not None
        self._tree.enter(self)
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
            opened = [self._open(Site(self, node), *called) for called in _roles(node)]
            self._callees.setdefault(node.name, tuple(opened))  # another thread may be first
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
        called = library[function.name]
        return Body(called.graph, called, prefix, site, role, self._tree)

    def walk(self) -> "Iterator[Body]":
        """From the top level, each body that is followed, outermost first.

        Recursion, broken calls and those in `left_out` are not.
        """
        for body in self._tree.reach.bodies:
            check_cancelled()
            yield body

    @property
    def left_out(self) -> Collection[Site]:
        """The calls, anywhere below the top level, that are beyond the limits on call paths."""
        return self._tree.reach.left_out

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

    def tensor_at(self, name: str) -> TensorRef:
        """Read "path:port", or a path alone for its output 0. A path too may end in ":1"."""
        return TensorRef(name) if ":" in name and self.site_at(name) else TensorRef.parse(name)

    @cached_property
    def stated_names(self) -> Mapping[str, TensorRef]:
        """From the top level, the tensors that their file names: by call path and that name.

        The call path may be left out of a name that only one tensor has.
        """
        if not any(node.stated_outputs for node in self.graph.nodes.values()):
            return {}
        whole: dict[str, TensorRef] = {}
        short: dict[str, TensorRef | None] = {}
        for site in self.sites():
            for port, stated in enumerate(site.node.stated_outputs):
                if name := stated.name:
                    tensor = TensorRef(site.path, port)
                    whole.setdefault(site.body.prefix + name, tensor)
                    short[name] = None if name in short else tensor
        return {it: tensor for it, tensor in short.items() if tensor and not self._has(it)} | whole

    def quantised_type(self, tensor: str) -> QuantisedType | None:
        """Of "path:port"."""
        path, port = TensorRef.parse(tensor)
        site = self.site_at(path)
        return site.node.quantised_type(port) if site else None

    def _has(self, name: str) -> bool:
        return self.site_at(self.tensor_at(name).node) is not None

    def find(self, name: str) -> Site:
        """The node with this path, or with this unique ending of a path."""
        if site := self.site_at(name):
            return site
        sites = {site.path: site for site in self.sites()}
        matches = [path for path in sites if path.endswith(f"/{name}")]
        if len(matches) == 1:
            site = sites[matches[0]]
            unseen = functions_called(self.graph, {call.node for call in self.left_out})
            if site.body.function in unseen:
                raise UsageError(f"Several nodes may end in {name}. Give all of it: {site.path}.")
            return site
        if matches:
            listed = ", ".join(matches[:3]) + (", …" if len(matches) > 3 else "")
            raise UsageError(
                f"{len(matches)} nodes end in {name}: {listed}. Give more of the name."
            )
        if self.left_out:
            raise UsageError(f"No node is named {name} in the calls followed. Give its whole path.")
        close = get_close_matches(name, list(sites)[:_MAX_NAMES_TO_SUGGEST_FROM], n=3, cutoff=0.7)
        hint = f"Did you mean {' or '.join(close)}?" if close else "`framewalk shapes` lists them."
        raise UsageError(f"The graph has no node named {name}. {hint}")


class _Reach(NamedTuple):
    """How far the calls are followed. Both are ordered sets, outermost first."""

    bodies: dict[Body, None]
    left_out: dict[Site, None]


class _CallTree:
    """The bodies below some roots, which share the limits on call paths."""

    def __init__(self, roots: list[Body]) -> None:
        self.roots = roots
        self._entered: set[Body] = set()  # beyond the reach
        self._entered_nodes = 0

    @cached_property
    def reach(self) -> _Reach:
        """Each function is followed once for nothing, since the file's size bounds that."""
        bodies, left_out = list(self.roots), []
        seen = {body.graph for body in bodies}
        calls = nodes = 0
        for body in bodies:
            for node in _calls_in(body.graph):
                check_cancelled()
                with suppress(FramewalkError):
                    callees = [it for it in body.callees(node) if not it.is_recursive]
                    repeats = [len(it.graph.nodes) for it in callees if it.graph in seen]
                    calls, nodes = calls + len(repeats), nodes + sum(repeats)
                    is_over = calls > MAX_REPEATED_CALLS or nodes > MAX_REPEATED_NODES
                    if is_over and 0 < len(repeats) == len(callees):
                        left_out.append(Site(body, node))
                    else:
                        seen.update(it.graph for it in callees)
                        bodies += callees
        return _Reach(dict.fromkeys(bodies), dict.fromkeys(left_out))

    def enter(self, body: Body) -> None:
        if body in self.reach.bodies or body in self._entered:
            return
        if len(self._entered) >= MAX_RUN_CALLS or self._entered_nodes > MAX_NODES:
            raise too_many_calls(body.caller)
        self._entered.add(body)
        self._entered_nodes += len(body.graph.nodes)


def too_many_calls(call: Site | None) -> LimitError:
    return LimitError(
        f"Its calls multiply beyond the limit for runs, of {MAX_RUN_CALLS:,} call paths or "
        f"{MAX_NODES:,} nodes in them. Feed this node's outputs, or export the repeated calls as "
        "a loop.",
        call and call.top_level.path,
    )


def describe_left_out(root: Body) -> str:
    """What work over all call paths does not cover; empty if it covers them all."""
    if not root.left_out:
        return ""
    return (
        f"Calls multiply beyond the limit of {MAX_REPEATED_CALLS:,} repeated calls or "
        f"{MAX_REPEATED_NODES:,} nodes in them. Shapes, checks, the picture, searches and "
        f"breakpoints by op do not look inside {counted(len(root.left_out), 'call')}, such as "
        f"{next(iter(root.left_out)).path}. Each function is covered at least once."
    )


@per_graph
def _calls_in(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes.values() if node.role in CALLING] if graph.library else []


def functions_called(graph: Graph, nodes: Iterable[Node]) -> set[Function]:
    """All that `nodes` call, however indirectly. No limit on call paths applies."""
    found: set[Function] = set()
    pending = [node for node in nodes if node.role in CALLING]
    for node in pending:
        check_cancelled()
        for _, called in _roles(node):
            function = graph.library.get(called.name) if isinstance(called, FunctionRef) else None
            if function is not None and function not in found:
                found.add(function)
                pending += _calls_in(function.graph)
    return found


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
    tree = _CallTree([])
    uncalled = (library[name] for name in library if name not in called)
    tree.roots += [Body(it.graph, it, f"{it.name}/", tree=tree) for it in uncalled]
    return list(tree.roots)
