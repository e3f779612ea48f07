"""Writes calls out in place, which gives a second graph in which their tensors are top-level.

`Needs` says which calls. Asked for all of a model's outputs, it opens every plain call outside
loops, and so flattens the model. An open If or Case becomes Switches and Merges.
"""

import re
from collections.abc import Callable, Iterable

from framewalk.cancellation import check_cancelled
from framewalk.engine.needs import Needs, conditional_nodes
from framewalk.extract.draft import constant_def, node_def, unused_name
from framewalk.formats.graph_defs import library_of, proto_of
from framewalk.graph.calls import Body, Site
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import BRANCHING, Role
from framewalk.schemas import Proto, message_class

_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")


class Inlined:
    """A graph with its open calls written out, and where each of its tensors has gone."""

    def __init__(self, needs: Needs, rename: Callable[[str], str] = lambda path: path) -> None:
        """`rename` gives a name for the path of a node, or of a call's result."""
        self.needs, self.root = needs, needs.root
        self.results: dict[str, TensorRef] = {}  # the call's result that each such node stands for
        self._rename = rename
        self._names: dict[tuple[Site, int | None], str] = {}  # a port of None is the node itself
        self._paths: dict[str, str] = {}
        self._taken = set(needs.root.graph.nodes)
        self._gated: set[Body] = set()
        self._ends = {*needs.targets, *(site for site, _ in (*needs.fetches, *needs.fed))}
        self._protos: list[Proto] = []
        if needs.results:
            self._write(needs.root, [])
            self.root = Body(self._graph())

    def tensor(self, site: Site, port: int) -> TensorRef:
        if not self.needs.results:
            return TensorRef(site.node.name, port)
        if site in self.needs.results:
            return TensorRef(self._name(site, port))
        body, node = site
        is_plain = site not in self._ends and body not in self._gated
        if node.role is Role.PARAMETER and body.caller and is_plain:  # it needs no node
            place = body.first_argument + node.attrs["index"]
            return self.edge(body.caller.body, body.caller.node.inputs[place])
        return TensorRef(self._name(site, None), port)

    def edge(self, body: Body, tensor: TensorRef) -> TensorRef:
        """For an input of one of the nodes in `body`, which may name no node."""
        if node := body.graph.nodes.get(tensor.node):
            return self.tensor(Site(body, node), tensor.port)
        return TensorRef(body.prefix + tensor.node, tensor.port)

    def node(self, site: Site) -> str:
        """What to run or to wait for in its place. For a node in a closed call, that call."""
        site = self.needs.visible(site)
        return self._name(site, None) if site in self.needs.results else self.tensor(site, 0).node

    def origin(self, tensor: TensorRef) -> TensorRef:
        """The path of the model's tensor that one of this graph's stands for."""
        path = self._paths.get(tensor.node, tensor.node)
        return self.results.get(tensor.node) or TensorRef(path, tensor.port)

    def _name(self, site: Site, port: int | None) -> str:
        if (site, port) not in self._names:
            own = site.path
            if site in self.needs.results and port is None:
                wanted, own = f"{self._rename(own)}/done", f"{own}/done"
            elif site.node.role in (Role.VARIABLE, Role.TABLE):  # its name may be its resource's
                wanted = own
            else:
                wanted = self._rename(own if port is None else f"{own}:{port}")
                wanted = wanted.removesuffix(":0").replace(":", "_")
                own = f"{own}_{port}" if port else own
            if wanted in self._taken or not _NODE_NAME.fullmatch(wanted):
                wanted = own
            is_unchanged = site.body is self.needs.root and wanted == site.path
            self._names[site, port] = wanted if is_unchanged else self._fresh(wanted)
            self._paths[self._names[site, port]] = site.path
        return self._names[site, port]

    def _fresh(self, name: str) -> str:
        self._taken.add(name := unused_name(name, self._taken))
        return name

    def _add(self, op: str, name: str, inputs: Iterable[object], **attrs: object) -> str:
        self._protos.append(node_def(op, name, map(_edge_text, inputs), **attrs))
        return name

    def _waits(self, body: Body, names: Iterable[str]) -> list[str]:
        nodes = body.graph.nodes
        found = (
            self.node(Site(body, nodes[it])) if it in nodes else body.prefix + it for it in names
        )
        return [f"^{name}" for name in dict.fromkeys(found)]

    def _write(self, body: Body, gate: list[str]) -> None:
        """`gate` holds the control inputs that all of the body must come after."""
        if gate:
            self._gated.add(body)
        fed = set(self.needs.fed_in(body))
        for node in body.graph.nodes.values():
            check_cancelled()
            site = Site(body, node)
            waits = self._waits(body, self.needs.awaited(body, node.control_inputs))
            if site in self.needs.results:
                self._write_call(site, [*waits, *gate])
            elif node.role is Role.PARAMETER and body.caller:
                if gate or site in self._ends:
                    given = body.caller.node.inputs[body.first_argument + node.attrs["index"]]
                    inputs = [self.edge(body.caller.body, given), *gate]
                    self._add("Identity", self._name(site, None), inputs, T=node.output_dtypes[0])
            else:
                is_first = not (node.inputs or waits) or not fed.isdisjoint(node.inputs)
                self._copy(site, [*waits, *gate] if is_first else waits)

    def _copy(self, site: Site, waits: list[str]) -> None:
        body, node = site
        proto = message_class("NodeDef")()
        proto.CopyFrom(proto_of(node))
        proto.name = self._name(site, None)
        proto.input[:] = [*(_edge_text(self.edge(body, tensor)) for tensor in node.inputs), *waits]
        if node.role is Role.ENTER and body.caller:  # another call may have the same loop
            proto.attr["frame_name"].s = body.prefix.encode() + proto.attr["frame_name"].s
        self._protos.append(proto)

    def _write_call(self, site: Site, gate: list[str]) -> None:
        body, node = site
        name, callees = self._rename(site.path), body.callees(node)
        name = name if _NODE_NAME.fullmatch(name) else site.path
        for tensor, dtype in zip(node.inputs, node.input_dtypes, strict=False):
            if tensor.node in conditional_nodes(body.graph):  # if it is dead, so is the call
                inputs = [self.edge(body, tensor)]
                gate.append(
                    "^" + self._add("Identity", self._fresh(f"{name}/live"), inputs, T=dtype)
                )
        is_choice = node.role in BRANCHING
        gates = [[f"^{it}"] for it in self._pivots(site, name, gate)] if is_choice else [gate]
        ends = []  # for each callee, what its results wait for
        for callee, inner in zip(callees, gates, strict=True):
            self._write(callee, inner)
            ends.append([*self._waits(callee, self.needs.effects(callee)), *inner])

        def join(result: str, values: list[TensorRef], dtype: str | None) -> None:
            inputs = [[value, *waits] for value, waits in zip(values, ends, strict=True)]
            if is_choice:
                sides = [
                    self._add("Identity", self._fresh(f"{result}/side"), it, T=dtype)
                    for it in inputs
                ]
                self._add("Merge", result, sides, T=dtype, N=len(sides))
            else:
                self._add("Identity", result, inputs[0], T=dtype)

        for port, dtype in enumerate(node.output_dtypes):
            values = [self.edge(it, it.function.returns[port]) for it in callees if it.function]
            join(self._name(site, port), values, dtype)
            self.results[self._name(site, port)] = TensorRef(site.path, port)
        if is_choice:
            self._protos.append(token := constant_def(self._fresh(f"{name}/token"), True, "bool"))
            join(self._name(site, None), [TensorRef(token.name)] * len(callees), "bool")
        else:
            self._add("NoOp", self._name(site, None), ends[0])

    def _pivots(self, site: Site, name: str, gate: list[str]) -> list[str]:
        """For each branch, a node that is live only if that one is taken."""
        body, node = site

        def add(op: str, *inputs: object, **attrs: object) -> str:
            return self._add(op, self._fresh(f"{name}/{op}"), inputs, **attrs)

        rest, dtype = self.edge(body, node.inputs[0]), node.input_dtypes[0]
        pivots = []
        for index in range(len(body.callees(node)) - 1):
            if node.role is Role.IF:
                test = add("ToBool", rest, T=dtype)
            else:
                self._protos.append(
                    number := constant_def(self._fresh(f"{name}/index"), index, "int32")
                )
                test = add("Equal", rest, number.name, T=dtype)
            switch = add("Switch", rest, test, T=dtype)
            pivots.append(add("Identity", TensorRef(switch, 1), *gate, T=dtype))
            rest = TensorRef(switch)
        return [*pivots, add("Identity", rest, *gate, T=dtype)]

    def _graph(self) -> Graph:
        library = library_of(self.needs.root.graph)
        nodes = library.nodes(self._protos)
        for node in nodes:
            names = node.proto.input
            node.inputs = tuple(TensorRef.parse(name) for name in names if name[0] != "^")
            node.control_inputs = tuple(name[1:] for name in names if name[0] == "^")
        return Graph(nodes, library)


def _edge_text(source: object) -> str:
    return str(source).removesuffix(":0")
