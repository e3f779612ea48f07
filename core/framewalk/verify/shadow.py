"""Runs a graph again in TensorFlow's shadow, to find the first node that disagrees with it.

After each step outside loops and closed calls, its outputs are compared with TensorFlow's and then
replaced by them. So each node is judged on the inputs that TensorFlow gave it: rounding cannot
build up or tip an ArgMax, and what follows a random op is checked with TensorFlow's own draws.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from framewalk.compare.gaps import NO_GAP, Gap, gap_between, sizes_in
from framewalk.engine.binding import Outputs
from framewalk.engine.code import Instruction
from framewalk.engine.machine import Machine
from framewalk.engine.needs import runs_once
from framewalk.engine.request import Request
from framewalk.engine.state import Sandbox, State
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role, Trait
from framewalk.ops.maths.precision import float_info
from framewalk.ops.registry import Category, declaration_of
from framewalk.ops.values import DEAD, Access, Ref, Resource, Value, is_inexact
from framewalk.verify.nondeterminism import is_nondeterministic
from framewalk.verify.probing import Probes

Reference = Callable[[TensorRef], Value]  # TensorFlow's array, DEAD, or None if it was not asked

_SMALLEST_SIZE = 0.01  # below it, approximations such as Eigen's tanh err by absolute amounts
_ROUNDINGS = 8  # that a narrow float may be out by
_SUMMING = (Category.REDUCTION, Category.LINALG)
_MIXING = (*_SUMMING, Category.NN, Category.SIGNAL, Category.IMAGE)


@dataclass(frozen=True)
class Disagreement:
    """A tensor for which our result is not TensorFlow's."""

    tensor: TensorRef
    op: str
    gap: Gap  # ours against TensorFlow's


class QuietRun:
    """A run that prints nothing and can be cancelled. It is its machine's `Recorder`."""

    def __init__(self, request: Request, state: State) -> None:
        self.machine = Machine(request, state.copy(), Sandbox(), self)

    @property
    def fault(self) -> FramewalkError | None:
        try:
            self.machine.results()
        except FramewalkError as error:
            return error
        return None

    def finish(self) -> None:
        while not self.machine.is_over:
            self.advance()

    def advance(self) -> None:
        self.machine.advance()

    def step(self, instruction: Instruction, outputs: Outputs | None) -> bool:
        return False

    def open_frame(self, name: str, is_loop: bool) -> None: ...

    def next_iteration(self) -> None: ...

    def close_frame(self) -> None: ...

    def access(self, resource: Resource, access: Access, slot: int, value: Value) -> None: ...

    def printed(self, text: str) -> None: ...

    def delegated(self, runtime: str) -> None: ...

    def start_clock(self) -> None: ...


class Shadow(QuietRun):
    """A run that compares each of its results with TensorFlow's."""

    def __init__(
        self, request: Request, state: State, probes: Probes, reference: Reference, tolerance: float
    ) -> None:
        super().__init__(request, state)
        self.disagreements: list[Disagreement] = []
        self.compared: set[TensorRef] = set()
        self.largest_error = 0.0  # of those that agree
        self.unjudged: set[str] = set()  # the nodes that cannot be judged
        self.dead: set[TensorRef] = set()  # of those compared
        self.closed: set[Role] = set()  # the kinds of frame in which nothing is compared
        self.traits: set[Trait] = set()  # of all that ran
        self.probes, self.reference, self._tolerance = probes, reference, tolerance
        self._flat, self._root = probes.flat, probes.flat.root
        self._open_calls = {call.path for call in probes.flat.needs.results}
        self._depth = 0  # of frames, from the outermost that is not an open call
        self._last: tuple[Site, Outputs] | None = None
        self._met: set[Instruction] = set()
        self._astray: set[str] = set()

    def after_unjudged(self) -> set[str]:
        """The nodes that two sound runs may differ on."""
        return self._root.graph.descendants(self.unjudged)

    def open_frame(self, name: str, is_loop: bool) -> None:
        if self._depth or is_loop or name not in self._open_calls:
            self._depth += 1

    def close_frame(self) -> None:
        self._depth = max(self._depth - 1, 0)

    def step(self, instruction: Instruction, outputs: Outputs | None) -> bool:
        site = instruction.site
        if outputs is None or instruction.is_feed:
            return False
        if outputs is not DEAD and self._is_new(instruction):
            self.traits |= site.node.traits
            if self._depth:
                around = self._flat.needs.visible(site)
                self.closed.add(
                    around.node.role if around != site and runs_once(around) else Role.WHILE
                )
            if is_nondeterministic(site.node):
                top = self._flat.node(site)
                if self._depth:  # these draws cannot be replaced, so all that follows them differs
                    self._astray |= self._root.graph.descendants([top])
                self.unjudged |= {top, *self._astray}
        is_followed = not self._depth and site.node.role is not Role.PARAMETER
        self._last = (site, outputs) if is_followed else None
        return self._last is not None

    def _is_new(self, instruction: Instruction) -> bool:
        is_new = instruction not in self._met
        self._met.add(instruction)
        return is_new

    def advance(self) -> None:
        self._last = None
        super().advance()
        if self._last is not None:
            self._follow(*self._last)

    def _answered(self, site: Site) -> Iterator[tuple[int, TensorRef, Value]]:
        """Each output that can be compared, with TensorFlow's value."""
        for port in range(len(site.body.graph.output_dtypes(site.node))):
            tensor = self._flat.tensor(site, port)
            if tensor.node not in self._astray and (theirs := self.reference(tensor)) is not None:
                yield port, tensor, theirs

    def _follow(self, site: Site, outputs: Outputs) -> None:
        for port, tensor, theirs in self._answered(site):
            ours = outputs[port]
            if isinstance(ours, np.ndarray) or ours is DEAD:
                self.judge(tensor, ours, theirs)
            if isinstance(ours, np.ndarray) and theirs is not DEAD:
                self.machine.replace_output(port, theirs)

    def judge(self, tensor: TensorRef, ours: Value, theirs: Value) -> None:
        node = self._root.graph.nodes[tensor.node]
        if node.name in self.unjudged or tensor in self.compared or isinstance(ours, Ref):
            return
        self.compared.add(tensor)
        if ours is DEAD:
            self.dead.add(tensor)
        gap = self.gap(node, ours, theirs)
        if gap.text:
            self._disagree(tensor, gap)
        else:
            self.largest_error = max(self.largest_error, gap.error)

    def _disagree(self, tensor: TensorRef, gap: Gap) -> None:
        op = self.machine.request.root.find(self._flat.origin(tensor).node).node.op
        self.disagreements.append(Disagreement(tensor, op, gap))

    def gap(self, node: Node, ours: Value, theirs: Value) -> Gap:
        if not (is_inexact(ours) and is_inexact(theirs)):
            return gap_between(ours, theirs)
        tolerance = self._tolerance
        if ours.dtype.itemsize < 4:
            tolerance = max(tolerance, min(_ROUNDINGS * float(float_info(ours.dtype).eps), 0.5))
        return gap_between(ours, theirs, tolerance, self._floor(node, theirs))

    def _floor(self, node: Node, result: Value) -> float:
        """Rounding in a sum is relative to its terms, which may be far larger than the result."""
        declared = declaration_of(node)
        category = declared.category if declared else None
        sizes = [_SMALLEST_SIZE]
        is_result = self._root.calls_functions(node) or node.name in self._flat.results
        if category in _MIXING or node.role is Role.EXIT or is_result:
            sizes.append(_root_mean_square(result))
        if category in _SUMMING:
            inputs = [self.probes.fed.get(it, self.reference(it)) for it in node.inputs]
            terms: list[Value] = list(filter(is_inexact, inputs))
            if terms:
                count = max(value.size for value in terms) / max(result.size, 1)
                growth = math.sqrt(count) if node.op.endswith("Sum") else 1
                sizes.append(math.prod(map(_root_mean_square, terms)) * growth)
        return max(size for size in sizes if math.isfinite(size))


class Unaided(Shadow):
    """A run that keeps its own values. It looks only for a NaN or an infinity on one side.

    A difference that is too small to report, such as 1e-42 against 0, can still lead to one.
    """

    def _follow(self, site: Site, outputs: Outputs) -> None:
        for port, tensor, theirs in self._answered(site):
            if (gap := gap_in_kind(outputs[port], theirs)).text:
                self._disagree(tensor, gap)


def gap_in_kind(first: Value, second: Value) -> Gap:
    """Over the elements that are NaN or infinite in either."""
    if not (is_inexact(first) and is_inexact(second) and first.shape == second.shape):
        return NO_GAP
    return gap_between(np.where(np.isfinite(first) & np.isfinite(second), second, first), second)


def _root_mean_square(array: Value) -> float:
    sizes = sizes_in(array)
    with np.errstate(over="ignore"):
        return float(np.sqrt(np.mean(sizes**2))) if sizes.size else 0.0
