"""What a run needs of each function, when it fetches, feeds or targets something inside a call.

A call is *open* if it is looked into, and so needs only some of its arguments. It runs as far as
the request asks. Only if one of its results is used, or a node waits for it, does it also run
for its effects. A loop is never open, and a conditional only if the request names something in it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial

from framewalk.cancellation import check_cancelled
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site, functions_called
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import CALLING, LITERALS, Role, Trait


def runs_once(site: Site) -> bool:
    """Whether it is in no loop, however many calls and branches it is in."""
    return not any(
        _is_in_frame(place) or (place is not site and place.node.role is Role.WHILE)
        for place in site.outwards()
    )


def _is_in_frame(site: Site) -> bool:
    return site.body.has_loops and site.body.schedule.frame_of[site.node.name].parent is not None


def effects_of(callee: Body) -> list[str]:
    """The nodes that a whole call runs, even if none of its results is used."""
    assert callee.function is not None and callee.caller is not None
    names, call = list(callee.function.control_returns), callee.caller.node
    if call.role is not Role.CALL and not call.attrs.get("_lower_using_switch_merge"):
        # TensorFlow does not inline these, and then keeps every stateful node.
        names += [node.name for node in callee.graph.nodes.values() if _is_stateful(node)]
    return names


@per_graph
def conditional_nodes(graph: Graph) -> set[str]:
    """Those that a Switch may leave dead."""
    switches = (name for name, node in graph.nodes.items() if Trait.GIVES_DEAD in node.traits)
    return graph.descendants(switches)


def top_level_needs(graph: Graph, ends: Iterable[str], fed: Iterable[str]) -> set[str]:
    """The top-level nodes that run for `ends`, which are the paths of tensors or targets."""
    wanted, cut = list(map(TensorRef.parse, ends)), set(map(TensorRef.parse, fed))
    if all(tensor.node in graph.nodes for tensor in (*wanted, *cut)):
        return graph.ancestors([tensor.node for tensor in wanted if tensor not in cut], cut)
    root = Body(graph)
    sites = {tensor: site for tensor in wanted if (site := root.site_at(tensor.node))}
    fetches = [it for it, site in sites.items() if site.body.graph.output_dtypes(site.node)]
    targets = [tensor.node for tensor in sites if tensor not in fetches]
    return Needs(root, fetches, targets, [it for it in cut if root.site_at(it.node)]).nodes[root]


class Needs:
    """The nodes that one request runs in each body. Tensors and targets go by their paths.

    If it names nothing in a call, each call takes all of its arguments, as in TensorFlow.
    """

    def __init__(
        self,
        root: Body,
        fetches: Iterable[TensorRef],
        targets: Iterable[str],
        fed: Iterable[TensorRef],
        may_open: Callable[[Site], bool] = lambda _: True,
    ) -> None:
        """`may_open` is asked only if nothing in any call is named."""
        self.root = root
        self.fetches = [(self._site(it.node), it.port) for it in fetches]
        self.targets = list(map(self._site, targets))
        self.fed = [(self._site(it.node), it.port) for it in fed]
        self.nodes: defaultdict[Body, set[str]] = defaultdict(set)
        self.results: dict[Site, set[int]] = {}  # of each open call, the ports that are used
        self.arguments: dict[Site, set[int]] = {}  # and the places of the inputs that are
        self.entered = _calls_around([*(site for site, _ in self.fetches), *self.targets])
        self._around_feeds = _calls_around(site for site, _ in self.fed)
        self.is_inner = bool(self.entered or self._around_feeds)
        self._may_open = (lambda _: True) if self.is_inner else may_open
        self._fed, self._fed_nodes = set(self.fed), {site for site, _ in self.fed}
        self._awaited: set[Site] = set()
        self._used: set[Site] = set()  # of the nodes that are fed
        self._whole: set[Site] = set()
        self._pending: list[Callable[[], None]] = []  # since a chain may be 100,000 nodes long
        for site, port in self.fetches:
            self._use(site.body, TensorRef(site.node.name, port))
        for site in self.targets:
            self._run_whole(site)
        while self._pending:
            check_cancelled()
            self._pending.pop()()

    @cached_property
    def _followed(self) -> set[Body]:
        """Recursion, and calls that multiply beyond the limits, stay closed."""
        return set(self.root.walk())

    def _site(self, path: str) -> Site:
        return self.root.find(path)

    def fed_in(self, body: Body) -> list[TensorRef]:
        return [TensorRef(site.node.name, port) for site, port in self.fed if site.body is body]

    def inputs_of(self, site: Site) -> Sequence[TensorRef]:
        """Those that a node is given, if it runs."""
        if site not in self.arguments:
            return site.node.inputs
        return [site.node.inputs[place] for place in sorted(self.arguments[site])]

    def visible(self, site: Site) -> Site:
        """The node itself, or else the outermost closed call that it is in."""
        closed = [call for call in list(site.outwards())[1:] if call not in self.results]
        return closed[-1] if closed else site

    def uses(self, site: Site) -> bool:
        """Whether the run takes anything from this node, or from a closed call that it is in."""
        site = self.visible(site)
        is_run = site.node.name in self.nodes[site.body]
        return is_run or site in self._used

    def effects(self, callee: Body) -> list[str]:
        """The nodes that have run when an open call is over, for whatever must come after it."""
        if callee.caller in self._whole:
            return self.awaited(callee, effects_of(callee))
        sure = self.nodes[callee] - conditional_nodes(callee.graph)
        nodes = (node for name, node in callee.graph.nodes.items() if name in sure)
        return [it.name for it in nodes if _is_stateful(it) and it.role is not Role.PARAMETER]

    def awaited(self, body: Body, names: Iterable[str]) -> list[str]:
        """These control inputs, with each that is passed over replaced by its own."""
        found, seen = list(names), set()
        kept = []
        for name in found:
            if name not in seen:
                seen.add(name)
                node = body.graph.nodes.get(name)
                if node and name not in self.nodes[body] and Site(body, node) in self._awaited:
                    found += node.control_inputs
                else:
                    kept.append(name)
        return kept

    def _use(self, body: Body, tensor: TensorRef) -> None:
        if (node := body.graph.nodes.get(tensor.node)) is None:
            return  # the plan reports it
        site = Site(body, node)
        if (site, tensor.port) in self._fed:
            self._used.add(site)
            if body.caller:
                self._run(body.caller)
            return
        self._run_whole(site)
        if site in self.results and tensor.port not in self.results[site]:
            self.results[site].add(tensor.port)
            for callee in body.callees(node):
                assert callee.function is not None
                for returned in callee.function.returns[tensor.port : tensor.port + 1]:
                    self._pending.append(partial(self._use, callee, returned))

    def _run_whole(self, site: Site) -> None:
        self._run(site)
        if site in self.results and site not in self._whole:
            self._whole.add(site)
            for callee in site.body.callees(site.node):
                self._pending.append(partial(self._wait_for, callee, effects_of(callee)))

    def _run(self, site: Site) -> None:
        body, node = site
        if node.name not in self.nodes[body]:
            self.nodes[body].add(node.name)
            if self._can_open(site):
                self.results[site], self.arguments[site] = set(), set()
            self._pending.append(partial(self._follow_edges, site))

    def _follow_edges(self, site: Site) -> None:
        body, node = site
        if body.caller:
            self._run(body.caller)
            if node.role is Role.PARAMETER:
                self._pass(body.caller, body.first_argument + node.attrs["index"])
        if site in self.arguments:
            first, deciding = body.callees(node)[0].first_argument, conditional_nodes(body.graph)
            for place, tensor in enumerate(node.inputs):  # a dead argument makes the call dead
                if place < first or not self.is_inner or tensor.node in deciding:
                    self._pass(site, place)
        else:
            for tensor in node.inputs:
                self._use(body, tensor)
        self._wait_for(body, node.control_inputs)

    def _pass(self, call: Site, place: int) -> None:
        if call in self.arguments:
            self.arguments[call].add(place)
        for tensor in call.node.inputs[place : place + 1]:
            self._use(call.body, tensor)

    def _wait_for(self, body: Body, names: Iterable[str]) -> None:
        for node in filter(None, map(body.graph.nodes.get, names)):
            if (site := Site(body, node)) not in self._awaited:
                self._awaited.add(site)
                if self._is_passed_over(site):
                    self._pending.append(partial(self._wait_for, body, node.control_inputs))
                else:
                    self._run_whole(site)

    def _is_passed_over(self, site: Site) -> bool:
        """TensorFlow makes a function wait for all that reads a variable. To run those for their
        own sake would bring back whatever a feed has cut off."""
        body, node = site
        if not self._around_feeds or body.has_loops or node.name in conditional_nodes(body.graph):
            return False
        if site in self._fed_nodes and node.role not in CALLING:
            return Trait.CHANGES_VARIABLE not in node.traits
        if not body.caller or not _is_stateful(node):
            return False
        called = functions_called(body.graph, [node])
        return not _has_effect(node) and not any(_has_effects(it.graph) for it in called)

    def _can_open(self, site: Site) -> bool:
        body, node = site
        is_named = site in self.entered or site in self._around_feeds
        if node.role not in CALLING or node.role is Role.WHILE or _is_in_frame(site):
            return False
        if not is_named and (
            node.role not in (Role.CALL, Role.FUNCTION) or not self._may_open(site)
        ):
            return False
        try:
            callees = body.callees(node)
            if not is_named and callees[0] not in self._followed:
                return False
            for callee in callees:
                callee.check_call()
        except FramewalkError:
            return False  # the run reports it, if it gets that far
        return True


def _calls_around(sites: Iterable[Site]) -> set[Site]:
    return {call for site in sites for call in list(site.outwards())[1:]}


def _is_stateful(node: Node) -> bool:
    return node.signature is not None and node.signature.is_stateful


def _has_effect(node: Node) -> bool:
    """Of the node itself, and not of what it calls. Drawing random numbers does not count."""
    if node.role in CALLING or node.role in LITERALS or node.role in (Role.PARAMETER, Role.TABLE):
        return False
    is_harmless = Trait.ONLY_READS in node.traits or "seed2" in node.attrs
    return node.signature is None or (_is_stateful(node) and not is_harmless)


@per_graph
def _has_effects(graph: Graph) -> bool:
    return any(map(_has_effect, graph.nodes.values()))
