"""Spreads facts through a graph until nothing changes.

A loop starts from what enters it, and is typed again while its back edges widen its variables.
The whole graph is typed again while a write widens a resource that has already been read.
Facts only ever widen, so both end, and what is left holds in every iteration.

All this happens twice. First, a node that must fail or whose container is still empty gives
nothing, so a conflict cannot hide itself by widening its own inputs. Then it gives an unknown.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import is_

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.errors import FramewalkError, OpError, UnsupportedError
from framewalk.graph.batches import checked
from framewalk.graph.calls import Body, Site, uncalled_functions
from framewalk.graph.frames import Frame
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import INPUTS, Role
from framewalk.inference.evaluate import MISHAPS, evaluate
from framewalk.inference.sources import GivenShapes, input_shapes, stored_shapes
from framewalk.inference.types import Types
from framewalk.ops.facts import Fact
from framewalk.ops.joins import join_facts
from framewalk.ops.registry import declaration_of, keywords_of

Known = Fact | None  # None: no value is known to arrive, so far

# Only a container that is put inside itself widens for ever. After this many changes, all is
# forgotten but the dtype.
_MAX_WIDENINGS = 16


def infer(
    root: Body,
    given: GivenShapes | None = None,
    *,
    uncalled: bool = False,
    namings: Sequence[Naming] = (),
) -> Types:
    """`uncalled` adds the functions that nothing calls. `namings` name the unknown sizes."""
    solver = _Solver(root, given or {}, namings)
    with np.errstate(all="ignore"):
        solver.solve(root)
        for body in uncalled_functions(root) if uncalled else ():
            solver.solve(body)
    return solver.result()


class _Waiting(Exception):
    """A rule needs a fact that has not arrived yet."""


class _Solver:
    """Also the `RuleContext` of the rules that it calls."""

    def __init__(self, root: Body, given: GivenShapes, namings: Sequence[Naming]) -> None:
        self.types = Types(root, given={str(tensor) for tensor in given})
        self.input_shapes = input_shapes(root, given, namings)
        self.input_nodes = {tensor.node for tensor in self.input_shapes}
        self.outputs: dict[Body, dict[str, Sequence[Known]]] = {}
        self.inputs_seen: dict[Body, dict[str, list[Fact]]] = {}
        self.widened: dict[object, Fact] = {}  # loop variables and cells
        self.widenings: dict[object, int] = {}
        self.cells_read: set[str] = set()
        self.is_patient = self.is_stale = self.has_waited = False
        self.site: Site

    def solve(self, body: Body) -> None:
        self.is_patient = True
        self._settle(body)
        if self.has_waited:
            proved = dict(self.types.errors)
            self.is_patient = False  # nothing more will come, so go on with less
            self._settle(body)
            self.types.errors.update(proved)

    def _settle(self, body: Body) -> None:
        self.is_stale = True
        while self.is_stale:
            self.is_stale = self.has_waited = False
            self.cells_read.clear()
            self._body(body, None)

    def result(self) -> Types:
        for body, outputs in reversed(self.outputs.items()):  # on a clash, the top level wins
            for name, facts in checked(outputs.items()):
                self.types.facts[body.prefix + name] = [fact or Fact() for fact in facts]
        return self.types

    def _body(self, body: Body, arguments: Sequence[Known] | None) -> list[Known]:
        if body not in self.outputs:
            self.outputs[body], self.inputs_seen[body] = {}, {}
        function = body.function
        for index, name in enumerate(function.parameters if function else ()):
            (dtype,) = body.graph.output_dtypes(body.graph.nodes[name])
            given = arguments[index] if arguments is not None else Fact(None, dtype)
            self.outputs[body][name] = [given]
        self._frame(body, body.schedule.root)
        return [self._fact(body, tensor) for tensor in function.returns] if function else []

    def _frame(self, body: Body, frame: Frame) -> None:
        for item in frame.order:
            if isinstance(item, Frame):
                self._loop(body, item)
            elif item.role is not Role.PARAMETER or body.function is None:
                self._node(body, item)

    def _loop(self, body: Body, frame: Frame) -> None:
        merges = [n for n in frame.order if isinstance(n, Node) and n.role is Role.MERGE]
        heads = [node for node in merges if self._has_back_edge(body, node)]
        while True:
            self._frame(body, frame)
            before = [self.widened.get(Site(body, node)) for node in heads]
            if all(map(is_, before, [self._loop_variable(body, node) for node in heads])):
                return

    def _has_back_edge(self, body: Body, node: Node) -> bool:
        sources = (body.graph.nodes.get(tensor.node) for tensor in node.inputs)
        return any(source and source.role is Role.NEXT_ITERATION for source in sources)

    def _loop_variable(self, body: Body, merge: Node) -> Known:
        arrived = self.outputs[body]
        key, name = Site(body, merge), f"{body.prefix}{merge.name}:0"
        for tensor in (tensor for tensor in merge.inputs if tensor.node in arrived):
            self._widen(key, self._fact(body, tensor), name)
        return self.widened.get(key)

    def _widen(self, key: object, fact: Known, variable: str | None = None) -> Known:
        old = self.widened.get(key)
        if fact is None or old is None:
            return old if fact is None else self.widened.setdefault(key, fact)
        new = join_facts(old, fact)
        if new is not old:
            if variable and new.shape != old.shape:
                self.types.changes.setdefault(variable, (old.shape, fact.shape))
            self.widenings[key] = self.widenings.get(key, 0) + 1
            if self.widenings[key] > _MAX_WIDENINGS:
                new = Fact(None, old.dtype)
            self.widened[key] = new
        return new

    def _fact(self, body: Body, tensor: TensorRef) -> Known:
        outputs = self.outputs[body].get(tensor.node)
        if outputs is not None:
            fact = outputs[tensor.port] if tensor.port < len(outputs) else Fact()
        else:
            fact = None if tensor.node in body.graph.nodes else Fact()
        return fact if fact is not None or self.is_patient else Fact()

    def _node(self, body: Body, node: Node) -> None:
        check_cancelled()
        inputs = self._inputs(body, node)
        if inputs is None:
            self.has_waited = True
            self.outputs[body].pop(node.name, None)
            self.inputs_seen[body].pop(node.name, None)
            self.types.errors.pop(body.prefix + node.name, None)
            return
        seen = self.inputs_seen[body].get(node.name)
        if seen is not None and len(seen) == len(inputs) and all(map(is_, seen, inputs)):
            return
        site = self.site = Site(body, node)
        if self.types.errors:
            self.types.errors.pop(site.path, None)
        try:
            outputs = self._outputs(site, inputs)
        except _Waiting:
            self.has_waited = True
            return
        if node.name in self.input_nodes and body is self.types.root:
            outputs = [self._as_given(node, port, fact) for port, fact in enumerate(outputs)]
        self.outputs[body][node.name] = outputs

    def _inputs(self, body: Body, node: Node) -> list[Fact] | None:
        """None if the node must wait. A Merge needs only one of its inputs."""
        if node.role is Role.MERGE and node.inputs:
            if self._has_back_edge(body, node):
                found = [self._loop_variable(body, node)]
            else:
                found = [self._fact(body, tensor) for tensor in node.inputs]
            arrived = [fact for fact in found if fact is not None]
            if not arrived and self.is_patient:
                return None
            return [reduce(join_facts, arrived or [Fact()])] * len(node.inputs)
        found = [self._fact(body, tensor) for tensor in node.inputs]
        return None if None in found else found  # type: ignore[return-value]

    def _outputs(self, site: Site, inputs: list[Fact]) -> Sequence[Known]:
        body, node = site
        declared = declaration_of(node)
        try:
            if body.calls_functions(node):
                return self._call(site, inputs)
            if declared is None or node.role is Role.PARAMETER:
                return self._from_file(site, self._unknown(site))
            if "context" not in keywords_of(declared.rule):
                self.inputs_seen[body][node.name] = inputs
            outputs = evaluate(node, declared, inputs, self)
        except FramewalkError as error:
            error.node = error.node or site.path
            self.types.errors[site.path] = error
            if isinstance(error, OpError) and not isinstance(error, UnsupportedError):
                self.inputs_seen[body].pop(node.name, None)
                self.wait()
            return self._unknown(site)
        except MISHAPS as error:
            message = f"Framewalk cannot work out the type of this {node.op}: {error}"
            self.types.errors[site.path] = UnsupportedError(message, site.path)
            return self._unknown(site)
        if any(fact.shape is None for fact in outputs) and self._is_opaque(
            node, declared.runs, inputs
        ):
            return self._from_file(site, outputs)
        return outputs

    def _is_opaque(self, node: Node, runs: bool, inputs: Iterable[Fact]) -> bool:
        """Whether it is this op that hides a rank, and not a lack of knowledge before it."""
        if node.role in INPUTS or node.role is Role.MERGE:
            return False
        return not runs or all(fact.shape is not None for fact in inputs)

    def _unknown(self, site: Site) -> list[Fact]:
        return [Fact(None, dtype) for dtype in site.body.graph.output_dtypes(site.node)]

    def _from_file(self, site: Site, outputs: list[Fact]) -> list[Fact]:
        stored = stored_shapes(site.node)
        if site.node.signature is None:
            outputs += [Fact()] * (len(stored) - len(outputs))
        for port, (fact, shape) in enumerate(zip(outputs, stored, strict=False)):
            if fact.shape is None and shape is not None:
                outputs[port] = Fact(shape, fact.dtype, content=fact.content)
                self.types.from_file.add(f"{site.path}:{port}")
        return outputs

    def _as_given(self, node: Node, port: int, fact: Known) -> Known:
        tensor = TensorRef(node.name, port)
        if tensor not in self.input_shapes or fact is None:
            return fact
        return Fact(self.input_shapes[tensor], fact.dtype)

    def _call(self, site: Site, inputs: list[Fact]) -> Sequence[Known]:
        body, node = site
        node.input_spans()
        callees = body.callees(node)
        if site in body.left_out or any(callee.is_recursive for callee in callees):
            return self._unseen_call(site)
        arguments = inputs[callees[0].first_argument :]
        for callee in callees:
            callee.check_call()
        if node.role is Role.WHILE:
            return self._while(site, callees, arguments)
        branches = [self._body(callee, arguments) for callee in callees]
        results = (
            [fact for fact in facts if fact is not None] for facts in zip(*branches, strict=True)
        )
        return [reduce(join_facts, facts) if facts else None for facts in results]

    def _unseen_call(self, site: Site) -> list[Fact]:
        """Its function may write anything to any container."""
        for kind in ("TensorArray", "stack"):
            self.store(f"any {kind}", Fact())
        return self._unknown(site)

    def _while(self, site: Site, callees: tuple[Body, ...], entering: list[Fact]) -> list[Known]:
        def widen(facts: Iterable[Known]) -> list[Known]:
            return [
                self._widen((site, i), fact, f"{site.path}:{i}") for i, fact in enumerate(facts)
            ]

        condition, step = callees
        variables = widen(entering)
        while True:
            before, variables = variables, widen(self._body(step, variables))
            if all(map(is_, before, variables)):
                self._body(condition, variables)
                return variables

    # RuleContext

    @property
    def node(self) -> str:
        return self.site.path

    def store(self, cell: str, item: Fact) -> None:
        self.types.writers.setdefault(cell, {})[self.site] = None
        old = self.widened.get(cell)
        if self._widen(cell, item) is not old and cell in self.cells_read:
            self.is_stale = True

    def load(self, cell: str) -> Fact | None:
        self.cells_read.add(cell)
        return self.widened.get(cell)

    def wait(self) -> None:
        if self.is_patient:
            raise _Waiting
