"""Turns nodes into items. Both dialects of control flow come out alike."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from framewalk.cancellation import check_cancelled
from framewalk.errors import FramewalkError
from framewalk.graph import branches, loops
from framewalk.graph.calls import Body, Site, uncalled_functions
from framewalk.graph.frames import Frame
from framewalk.graph.graph import Graph
from framewalk.graph.loop_names import titled_variables
from framewalk.graph.naming import Naming, is_wrapper, is_wrapping, only_gathers, only_returns
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import BRANCHING, LITERALS, Role, Trait
from framewalk.layout.aside import Aside, find_hidden, find_leftovers
from framewalk.layout.items import Descent, Item, Kind
from framewalk.layout.keys import add_keys
from framewalk.layout.wiring import BodyTensor, Route, Wiring
from framewalk.limits import MAX_UNFOLDED_NODES
from framewalk.wording import split_name, unfused

_MAX_SCOPE_DEPTH = 24
_LEFTOVERS = Descent(Kind.PART, "", "Unread values")


@dataclass
class _Level:
    """One frame of one body, and the group that receives its nodes."""

    body: Body
    frame: Frame
    container: Item
    hidden: dict[str, Aside]
    scope: str = ""  # that the container stands for, within the body
    done: set[Node] = field(default_factory=set)
    section_of: Callable[[Node | Frame], Route] = lambda unit: ()
    conditionals: branches.Conditionals = field(default_factory=branches.Conditionals)
    predicates: dict[str, Item] = field(default_factory=dict)

    def route(self, unit: Node | Frame, name: str) -> Route:
        """The groups between the container and this unit."""
        route, scope, prefix = self.section_of(unit), self.scope, self.body.prefix
        context = self.conditionals.contexts.get(unit, ())
        owner = self.conditionals.scope_of(unit) if isinstance(unit, Node) else None
        for branch in context:
            route += _conditional_steps(prefix, scope, branch.scope)
            if branch.scope == owner:
                return route
            side = "then" if branch.taken_if else "else"
            scope = f"{branch.scope}/{side}"
            route += (Descent(Kind.BRANCH, prefix + scope, side),)
            if not name.startswith(f"{scope}/"):
                scope = branch.scope
        if owner is not None:
            return route + _conditional_steps(prefix, scope, owner)
        inner = _scope_steps(prefix, scope, split_name(name)[0])
        return (*route, *inner, Descent(Kind.SCOPE, prefix + name))


@lru_cache(maxsize=4096)
def _scope_steps(prefix: str, outer: str, scope: str) -> Route:
    """A step for each level of `scope`, leaving out those that `outer` stands for."""
    parts = scope.split("/")[:_MAX_SCOPE_DEPTH] if scope else []
    known = outer.count("/") + 1 if outer and f"{scope}/".startswith(f"{outer}/") else 0
    ends = (end for end in range(known + 1, len(parts) + 1) if parts[end - 1])
    return tuple(Descent(Kind.SCOPE, prefix + "/".join(parts[:end])) for end in ends)


def _conditional_steps(prefix: str, outer: str, scope: str) -> Route:
    around = _scope_steps(prefix, outer, scope.rpartition("/")[0])
    return (*around, Descent(Kind.CONDITIONAL, prefix + scope))


class Folder:
    """Fills a `Wiring` from a model's bodies."""

    def __init__(self, naming: Naming, raw: bool, aside: frozenset[Aside]) -> None:
        self.wiring = Wiring()
        self.set_aside: dict[str, Aside] = {}  # by path
        self.unwrapped: list[str] = []  # the paths of the calls whose contents are drawn in place
        self._naming = naming
        self._raw = raw
        self._unwraps = Aside.REST in aside and not raw
        self._aside = aside
        self._hidden: dict[Graph, dict[str, Aside]] = {}
        self._leftovers: set[str] = set()
        self._budget = MAX_UNFOLDED_NODES

    def add_model(self, top: Item) -> None:
        root = self._naming.root
        self._leftovers = find_leftovers(root.graph)
        self._add_body(root, top)
        if not self._raw:
            add_keys(self.wiring, self._naming, top)
        if Aside.UNCALLED not in self._aside and (bodies := uncalled_functions(root)):
            library = self.wiring.add(Item(Kind.PART, "", title=Aside.UNCALLED.value), top)
            for body in bodies:
                self._add_body(body, self.wiring.add(Item(Kind.CALL, body.prefix[:-1]), library))

    def _add_body(
        self, body: Body, container: Item, done: set[Node] | None = None, around: Route = ()
    ) -> None:
        check_cancelled()
        if body.graph not in self._hidden:
            self._hidden[body.graph] = find_hidden(body, self._aside, self._naming)
        hidden = self._hidden[body.graph]
        self.set_aside.update({body.prefix + name: role for name, role in hidden.items()})
        scope = container.repeats[:-1] if body.role else ""
        root, done = body.schedule.root, done or set()
        self._add_level(_Level(body, root, container, hidden, scope, done, lambda unit: around))

    def _add_level(self, level: _Level) -> None:
        level.conditionals = branches.find_conditionals(level.body.graph, level.frame)
        for child in (unit for unit in level.frame.order if isinstance(unit, Frame)):
            level.done.update(child.enters, child.exits)
        for unit in level.frame.order:
            if isinstance(unit, Frame):
                self._add_frame(level, unit)
            elif unit not in level.done and unit.name not in level.hidden:
                self._add_node(level, unit)

    def _add_node(self, level: _Level, node: Node) -> None:
        check_cancelled()
        site = Site(level.body, node)
        if not self._raw and self._fold(level, site):
            return
        route = level.route(node, node.name)
        if (
            level.body is self._naming.root
            and level.container.parent is None
            and node.name in self._leftovers
        ):
            route = (_LEFTOVERS, Descent(Kind.SCOPE, site.path))
        if callees := self._callees(site):
            add = self._unwrap if self._unwraps and is_wrapper(node) else self._add_caller
            add(site, callees, level.container, route)
            return
        item = self._add_op(site, level.container, route)
        if predicate := level.predicates.get(level.conditionals.merges.get(node, "")):
            item.kind, item.title = Kind.RESULT, node.name.rpartition("/")[2]
            self.wiring.guard_by(predicate, [item])

    def _add_op(self, site: Site, container: Item, route: Route = ()) -> Item:
        item = self.wiring.add(Item(Kind.OP, site.path, site), container, route)
        self.wiring.connect(site.body, site.node, item)
        return item

    def _fold(self, level: _Level, site: Site) -> bool:
        """Fold the node away if it is plumbing, a literal or the read of one."""
        body, node = site
        if node in level.conditionals.pivots:
            self.wiring.fold(site, self._predicate(level, node))
        elif node in level.conditionals.switches:
            data = BodyTensor(body, node.inputs[0])
            self.wiring.pass_on(site, (data, data), self._predicate(level, node))
        elif node.role is Role.COMPUTE and Trait.READS_VARIABLE not in node.traits:
            return False
        elif self._unwraps and only_gathers(body, node):
            self.wiring.pass_on(site, (), level.container)
        elif (_hands_out(body, node) and self.wiring.is_opened(body, node.inputs[0].node)) or (
            self._unwraps and node.role is Role.IDENTITY and is_wrapping(site)
        ):
            data = BodyTensor(body, node.inputs[0])
            self.wiring.pass_on(site, (data,), self.wiring.source_of(*data) or level.container)
        elif node.role in LITERALS and self._has_host(level, node):
            self.wiring.make_literal(site, level.container)
        elif (
            _reads(node)
            and len(node.inputs) == 1
            and self.wiring.is_literal(body, node.inputs[0])
            and self._has_host(level, node)
        ):
            self.wiring.pass_on(site, (BodyTensor(body, node.inputs[0]),), level.container)
        else:
            return False
        return True

    def _has_host(self, level: _Level, node: Node) -> bool:
        """Whether a reader can show this node. What a branch yields stays in the branch."""
        waits = not all(self.wiring.is_pivot(level.body, name) for name in node.control_inputs)
        if waits and _reads(node):  # when a read happens is worth seeing
            return False
        readers = [
            reader
            for reader in level.body.graph.consumers[node.name]
            if reader.name not in level.hidden and node.name not in reader.control_inputs[:64]
        ]
        return bool(readers) and not any(reader.role is Role.MERGE for reader in readers)

    def _predicate(self, level: _Level, node: Node) -> Item:
        """The row that heads a TF1 conditional."""
        scope = level.conditionals.scope_of(node) or ""
        if scope not in level.predicates:
            body = level.body
            holder = branches.predicate_of(body.graph, scope) or node
            site = Site(body, holder)
            row = Item(Kind.PREDICATE, site.path, site, "if", f"{site.path}:0")
            level.predicates[scope] = self.wiring.add(
                row, level.container, level.route(node, node.name)
            )
            for tensor in holder.inputs[-1:]:
                self.wiring.read(body, tensor, row)
        return level.predicates[scope]

    def _add_frame(self, outer: _Level, frame: Frame) -> None:
        body, parts = outer.body, loops.frame_loop(outer.body, frame)
        scope = loops.loop_scope(parts, frame)
        if all(
            node.name in outer.hidden for node in (*frame.enters, *frame.all_nodes(), *frame.exits)
        ):
            return
        loop = Item(Kind.LOOP, body.prefix + scope, frame=frame.name)
        self.wiring.add(loop, outer.container, outer.route(frame, scope))
        usual = {v.feeders[0]: v for v in parts.variables if v.feeders}
        variables = [usual[enter] for enter in frame.enters if enter in usual]
        plumbing = {node for v in variables for node in (*v.feeders, *v.readers)}
        plumbing.update(frame.enters, (body.graph.nodes[v.tested.node] for v in variables))
        condition = loops.condition_nodes(parts, {node.name for node in plumbing})

        def section_of(unit: Node | Frame) -> Route:
            if unit in plumbing:
                return ()
            nodes = unit.exits if isinstance(unit, Frame) else [unit]
            decides = any(node.name in condition for node in nodes)
            return (Descent(Kind.SECTION, loop.path, "condition" if decides else "body"),)

        level = _Level(body, frame, loop, outer.hidden, scope, section_of=section_of)
        rows = [] if self._raw else self._add_variables(level, variables, self._titles(parts))
        self._add_enters(level)
        self._add_level(level)
        for node in frame.exits:
            if node not in level.done and node.name not in level.hidden:
                self._add_op(Site(body, node), loop)
        for test in parts.tests:
            self.wiring.guard(body, test.name, rows)

    def _titles(self, loop: loops.Loop) -> dict[str, str]:
        return {variable.name: title for variable, title in titled_variables(loop, self._naming)}

    def _add_variables(
        self, level: _Level, variables: list[loops.LoopVariable], titles: dict[str, str]
    ) -> list[Item]:
        body, rows = level.body, []
        for variable in variables:
            merge = body.graph.nodes[variable.tested.node]
            feeders, readers = variable.feeders, variable.readers
            if merge.name in level.hidden:
                continue
            site = Site(body, merge)
            row = Item(Kind.VARIABLE, site.path, site, titles[variable.name], f"{site.path}:0")
            rows.append(self.wiring.add(row, level.container))
            for node in (*feeders, *readers):
                self.wiring.fold(Site(body, node), row)
            for node in feeders:
                self.wiring.connect(body, node, row)
            level.done.update((merge, *feeders, *readers))
        return rows

    def _add_enters(self, level: _Level) -> None:
        body = level.body
        captures: dict[TensorRef, Item] = {}
        for node in level.frame.enters:
            site = Site(body, node)
            if node in level.done or node.name in level.hidden:
                continue
            if self._raw or not node.attrs.get("is_constant") or len(node.inputs) != 1:
                self._add_op(site, level.container)
            elif node.inputs[0] in captures:
                self.wiring.fold(site, captures[node.inputs[0]])
            elif row := self._capture(site, BodyTensor(body, node.inputs[0]), level.container):
                captures[node.inputs[0]] = row

    def _capture(self, site: Site, source: BodyTensor, loop: Item) -> Item | None:
        """A row for a captured value, unless it is a literal, which goes on to its readers."""
        if self.wiring.is_literal(*source):
            self.wiring.pass_on(site, (source,), loop)
            return None
        title = unfused(split_name(source.ref.node)[1])
        row = self.wiring.add(Item(Kind.CAPTURE, site.path, site, title, f"{site.path}:0"), loop)
        self.wiring.read(*source, row)
        return row

    def _callees(self, site: Site) -> tuple[Body, ...]:
        """The functions to open in place. A broken, recursive or left-out call stays a plain op."""
        if not site.body.calls_functions(site.node) or site in site.body.left_out:
            return ()
        with suppress(FramewalkError):
            callees = site.body.callees(site.node)
            arguments = len(site.node.inputs) - (site.node.role in BRANCHING)
            if callees and self._budget > 0 and not any(body.is_recursive for body in callees):
                self._budget -= sum(len(body.graph.nodes) for body in callees)
                if all(len(_parameters(body)) == arguments for body in callees):
                    return callees
        return ()

    def _unwrap(self, site: Site, callees: tuple[Body, ...], container: Item, route: Route) -> None:
        """Draw a wrapper's contents in its place. It lives with what makes its result."""
        (callee,), members = callees, self.wiring.members[container]
        start = len(members)
        self.unwrapped.append(site.path)
        around = route[:-1] if route and route[-1].path == site.path else route
        self._add_callee(callee, site.body, site.node.inputs, container, around)
        outputs = [BodyTensor(callee, tensor) for tensor in _returns(callee)]
        home = (self.wiring.source_of(*outputs[0]) if outputs else None) or container
        if len(members) > start:
            self.wiring.wait(site.body, site.node, members[start][0])
            home = members[-1][0] if home is container else home
        self.wiring.rehouse(callee, container, home)
        self.wiring.pass_on(site, outputs, home)

    def _add_caller(
        self, site: Site, callees: tuple[Body, ...], container: Item, route: Route
    ) -> None:
        fill: Callable[[Site, tuple[Body, ...], Item], list[BodyTensor | Item]]
        if site.node.role is Role.WHILE:
            kind, fill = Kind.LOOP, self._fill_while
        elif site.node.role in BRANCHING:
            kind, fill = Kind.CONDITIONAL, self._fill_branches
        else:
            kind, fill = Kind.CALL, self._fill_call
        group = self.wiring.add(Item(kind, site.path, site, frame=site.path), container, route)
        self.wiring.wait(site.body, site.node, group)
        self.wiring.pass_on(site, fill(site, callees, group), group)

    def _fill_call(
        self, site: Site, callees: tuple[Body, ...], group: Item
    ) -> list[BodyTensor | Item]:
        self._add_callee(callees[0], site.body, site.node.inputs, group)
        return [BodyTensor(callees[0], tensor) for tensor in _returns(callees[0])]

    def _add_callee(
        self,
        callee: Body,
        caller: Body,
        arguments: tuple[TensorRef, ...],
        group: Item,
        around: Route = (),
    ) -> None:
        parameters = _parameters(callee)
        for parameter, argument in zip(parameters, arguments, strict=True):
            if self._raw:
                self.wiring.read(caller, argument, self._add_op(parameter, group))
            else:
                self.wiring.pass_on(parameter, (BodyTensor(caller, argument),), group)
        self._add_body(callee, group, {parameter.node for parameter in parameters}, around)

    def _fill_branches(
        self, site: Site, arms: tuple[Body, ...], group: Item
    ) -> list[BodyTensor | Item]:
        body, node = site
        choice = branches.choice_at(site)
        title = "if" if node.role is Role.IF else "case"
        predicate = Item(Kind.PREDICATE, site.path, site, title, f"{body.prefix}{choice.predicate}")
        self.wiring.read(body, choice.predicate, self.wiring.add(predicate, group))
        for branch in arms:
            section = self._section(Kind.BRANCH, branch, branch.role, group)
            self._add_callee(branch, body, choice.arguments, section)
        results = []
        for port, tensors in enumerate(zip(*map(_returns, arms), strict=False)):
            result = Item(Kind.RESULT, site.path, site, f"result {port}", f"{site.path}:{port}")
            results.append(self.wiring.add(result, group))
            for branch, tensor in zip(arms, tensors, strict=True):
                self.wiring.read(branch, tensor, result)
        self.wiring.guard_by(predicate, results)
        return [*results]

    def _section(self, kind: Kind, callee: Body, title: str, group: Item) -> Item:
        assert callee.caller is not None
        repeats = "" if self._raw else f"{callee.caller.node.name}/"
        return self.wiring.add(Item(kind, callee.prefix[:-1], title=title, repeats=repeats), group)

    def _fill_while(
        self, site: Site, callees: tuple[Body, ...], loop: Item
    ) -> list[BodyTensor | Item]:
        cond, body = callees
        done = {parameter.node for callee in callees for parameter in _parameters(callee)}
        parts = loops.while_loop(site)
        titles = self._titles(parts)
        outputs: list[BodyTensor | Item] = []
        for index, parameters in enumerate(zip(_parameters(body), _parameters(cond), strict=True)):
            start = BodyTensor(site.body, site.node.inputs[index])
            variable = parts.variables[index]
            title = None if variable.is_unchanged and not self._raw else titles[variable.name]
            outputs.append(self._add_while_row(index, *parameters, start, loop, done, title))
        self._add_body(cond, self._section(Kind.SECTION, cond, "condition", loop), set(done))
        self._add_body(body, self._section(Kind.SECTION, body, "body", loop), done)
        for tensor in _returns(cond):
            self.wiring.guard(cond, tensor.node, [row for row in outputs if isinstance(row, Item)])
        return outputs

    def _add_while_row(
        self,
        index: int,
        in_body: Site,
        in_cond: Site,
        start: BodyTensor,
        loop: Item,
        done: set[Node],
        title: str | None,
    ) -> BodyTensor | Item:
        """A variable that never changes has no `title`, since it goes by what it captures."""
        body = in_body.body
        if title is None:
            row = self._capture(in_body, start, loop)
        else:
            row = Item(Kind.VARIABLE, in_body.path, in_body, title, f"{in_body.path}:0")
            self.wiring.read(*start, self.wiring.add(row, loop))
        if row is None:
            self.wiring.pass_on(in_cond, (start,), loop)
        else:
            self.wiring.fold(in_cond, row)
        for returned in _returns(body)[index : index + 1]:
            last = body.graph.nodes.get(returned.node)
            if last and last not in done and not self._raw and only_returns(body, last):
                done.add(last)
                self.wiring.pass_on(
                    Site(body, last), (BodyTensor(body, last.inputs[0]),), row or loop
                )
                if row is not None:
                    self.wiring.wait(body, last, row)
            if row is not None and title is not None:
                self.wiring.read(body, returned, row)
        return row or start


def _reads(node: Node) -> bool:
    return node.role is Role.IDENTITY or Trait.READS_VARIABLE in node.traits


def _hands_out(body: Body, node: Node) -> bool:
    """Whether this is the Identity that TF2 puts on each output of a loop or a conditional."""
    if node.role is not Role.IDENTITY or len(node.inputs) != 1 or node.control_inputs:
        return False
    source = body.graph.nodes.get(node.inputs[0].node)
    is_control = source is not None and (source.role is Role.WHILE or source.role in BRANCHING)
    return is_control and node.name.startswith(f"{node.inputs[0].node}/Identity")


def _parameters(callee: Body) -> list[Site]:
    return [
        Site(callee, node) for node in callee.graph.nodes.values() if node.role is Role.PARAMETER
    ]


def _returns(callee: Body) -> tuple[TensorRef, ...]:
    return callee.function.returns if callee.function else ()
