"""Where two runs part. Steps are paired by their path and the iterations of the loops around them.

Calls and the names of frames play no part, so a function also matches its inlined copy.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.gaps import Gap, error_text, gap_between
from framewalk.compare.pairing import Pair
from framewalk.compare.side_by_side import outcome
from framewalk.compare.weights import portable
from framewalk.debug.numerics import results_of
from framewalk.debug.recording import Recording
from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.dtypes import Array
from framewalk.errors import AccessRefused, FileError, LimitError, OpError, UnsupportedError
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import LITERALS, PASSING_ON, Role, Trait
from framewalk.ops.strings.tables import LookupTable
from framewalk.ops.values import DEAD, Value, Variable
from framewalk.presentation.text import describe_when
from framewalk.wording import counted

TOLERANCE = 1e-5
# A changed weight travels through these, but affects nothing until a node computes with it.
_CARRIERS = (PASSING_ON - {Role.EXIT}) | LITERALS
# These say nothing of what the model computes, only that Framewalk did not get to see it.
_OBSTACLES = (UnsupportedError, LimitError, AccessRefused, FileError)
_Measure = Callable[[Value, Value], Gap]


@dataclass(frozen=True)
class Divergence:
    """The first time that a node's results differ beyond the tolerance."""

    node: str
    position: int  # in the first run, just after the step
    iterations: tuple[int, ...]  # of the loops around it, outermost first
    when: str  # such as " in iteration 3 of while"
    gap: Gap
    counterpart: str | None = None  # in the first model, where `node` is one of the second's


@dataclass(frozen=True)
class RunComparison:
    """How two runs compare, step by step and at their outputs."""

    tolerance: float
    divergences: list[Divergence]  # in the order of the first run
    outputs: list[tuple[str, Gap]]  # by the first run's names; empty unless both finished
    outcomes: tuple[str, str]
    end_alike: bool  # both finished, or both failed in the same way
    positions: Array  # in the first run, of each step that was compared
    errors: Array
    suspects: list[str]  # the second run's nodes where it goes wrong, the likeliest first
    not_compared: list[str]  # what kept a run or an output from being compared
    both_failed: bool
    finding: str = field(default="", kw_only=True)  # what matching by values found, in a sentence
    other: Run | None = field(default=None, kw_only=True)  # the second run; a dump has none
    other_positions: Sequence[int] = field(default=(), kw_only=True)  # of steps paired by path
    by_values: "RunComparison | None" = field(default=None, kw_only=True)  # behind the finding

    @property
    def differs(self) -> bool | None:
        """None if no difference was found, but not everything could be compared."""
        if self.divergences or any(gap.text for _, gap in self.outputs):
            return True
        if self.not_compared and (self.end_alike or self.both_failed):
            return None
        return not self.end_alike

    @property
    def verdict(self) -> str:
        if self.finding:
            return self.finding
        if self.divergences:
            first = self.divergences[0]
            return f"The first to differ is {first.node}{first.when}: {first.gap.text}."
        outputs = f" and {counted(len(self.outputs), 'output')}" if self.outputs else ""
        shared = f"{counted(len(self.errors), 'step')}{outputs} compared"
        if self.differs is None:
            return f"Could not compare the runs in full. Nothing differs so far ({shared})."
        if self.differs:
            what = "the outputs do" if self.end_alike else "the runs end differently"
            return f"No node that both have differs, but {what} ({shared})."
        until = " up to where both fail, in the same way" * self.both_failed
        if largest := max([self.errors.max(initial=0), *(gap.error for _, gap in self.outputs)]):
            margin = f"with errors of up to {error_text(largest)}"
            return f"The runs agree within the tolerance{until}, {margin} ({shared})."
        return f"The runs are the same{until} ({shared})."

    def without_runs(self) -> "RunComparison":
        """What was found, with no hold on either recording."""
        return replace(self, other=None, by_values=None)

    def curve(self, points: int) -> tuple[Array, Array]:
        """Positions and errors along the run, thinned to the worst of each stretch."""
        if len(self.errors) <= points:
            return self.positions, self.errors
        edges = np.linspace(0, len(self.errors), points + 1).astype(int)
        worst = [a + self.errors[a:b].argmax() for a, b in pairwise(edges)]
        return self.positions[worst], self.errors[worst]


def compare_runs(
    first: Run,
    second: Run,
    tolerance: float = TOLERANCE,
    outputs: Iterable[Pair] | None = None,
) -> RunComparison:
    """Both are recorded to their ends, and stay at their positions.

    `outputs` pairs their fetches. By default, those of one name are a pair.
    """
    first.record_all()
    second.record_all()
    positions, other_positions, errors = array("q"), array("q"), array("d")
    divergences: dict[str, Divergence] = {}
    measure = partial(_gap, first, second, tolerance)
    for step, other in _paired_steps(first.recording, second.recording):
        check_cancelled()
        if (gap := _gap_of_steps(step, other, measure)) is None:
            continue
        positions.append(step.position)
        other_positions.append(other.position)
        errors.append(gap.error)
        if gap.text and step.path not in divergences:
            place = step.position, iterations_of(step), describe_when(step)
            divergences[step.path] = Divergence(step.path, *place, gap)
    faults = first.final_fault, second.final_fault
    pairs = list(outputs or ((str(it), str(it)) for it in first.spec.request.fetches))
    gaps = {} if any(faults) else _output_gaps(first, second, pairs, measure)
    end_alike = not any(faults) or (all(faults) and _failure(first) == _failure(second))
    wrong_ends = [TensorRef.parse(other).node for (_, other), gap in gaps.items() if gap.text]
    failed = [faults[1].node] if faults[1] and faults[1].node and not end_alike else []
    not_compared = [*obstacle("A", first), *obstacle("B", second)]
    if not any(faults):
        left = [name for name, other in pairs if (name, other) not in gaps]
        not_compared += [f"{name} is not a tensor in both. Choose another output." for name in left]
    if not (errors or gaps or not_compared or any(faults)):
        not_compared.append("The runs have no value in common. Choose outputs that both have.")
    return RunComparison(
        tolerance,
        list(divergences.values()),
        [(name, gap) for (name, _), gap in gaps.items()],
        (ending(first), ending(second)),
        end_alike,
        np.array(positions),
        np.array(errors),
        list(dict.fromkeys([*divergences, *failed, *wrong_ends])),
        not_compared,
        all(faults),
        other=second,
        other_positions=other_positions,
    )


def obstacle(side: str, run: Run) -> list[str]:
    """Why a run stopped short, unless the model itself fails there."""
    fault = run.final_fault
    if fault and (isinstance(fault, _OBSTACLES) or any(it in fault.message for it in _lacks(run))):
        return [f"{side} could not be run past {fault.node}. {fault.message}"]
    return []


def _lacks(run: Run) -> Iterator[str]:
    """What a step says when it needs a variable or table that has no contents."""
    yield from run.state.unready.values()
    for resource in run.state.resources.values():
        try:
            if isinstance(resource, Variable | LookupTable):
                resource.read()
        except OpError as error:
            yield error.message


def _gap(first: Run, second: Run, tolerance: float, old: Value, new: Value) -> Gap:
    gap = gap_between(old, new, tolerance)
    ours = portable(old, first.spec.sandbox.model_folder) if gap.text else old
    if ours is old:
        return gap
    return gap_between(ours, portable(new, second.spec.sandbox.model_folder), tolerance)


def _paired_steps(first: Recording, second: Recording) -> Iterator[tuple[Step, Step]]:
    fetched = {tensor.node for tensor in first.request.fetches}
    cursors: dict[str, _Cursor] = {}
    for index, instruction in enumerate(first.instructions):
        path, node = instruction.path, instruction.site.node
        if (
            (node.role in _CARRIERS or Trait.READS_VARIABLE in node.traits)
            and not instruction.is_feed
            and path not in fetched
        ):
            continue
        if path not in cursors:
            cursors[path] = _Cursor(second, second.steps_of(path))
        step = Step(first, index)
        if other := cursors[path].advance_to(iterations_of(step)):
            yield step, other


class _Cursor:
    """Goes through one node's steps, which are in the order of their iterations."""

    def __init__(self, recording: Recording, indices: Sequence[int]) -> None:
        self._steps = (Step(recording, index) for index in indices)
        self._step = next(self._steps, None)

    def advance_to(self, iterations: tuple[int, ...]) -> Step | None:
        while (step := self._step) and (found := iterations_of(step)) <= iterations:
            self._step = next(self._steps, None)
            if found == iterations:
                return step
        return None


def iterations_of(step: Step) -> tuple[int, ...]:
    return tuple([it.number for it in step.iteration.outwards() if it.visit.is_loop][::-1])


def _gap_of_steps(first: Step, second: Step, measure: _Measure) -> Gap | None:
    """None if there is nothing to compare, as between handles or between two dead steps."""
    if first.has_failed or second.has_failed or (first.is_dead and second.is_dead):
        return None
    pairs = zip(results_of(first), results_of(second), strict=False)
    gaps = [measure(*pair) for pair in pairs if all(map(_is_tensor, pair))]
    return max(gaps, key=lambda gap: gap.error, default=None)


def _is_tensor(value: Value) -> bool:
    return isinstance(value, np.ndarray) or value is DEAD


def _output_gaps(
    first: Run, second: Run, pairs: Iterable[Pair], measure: _Measure
) -> dict[Pair, Gap]:
    old, new = _results(first), _results(second)
    return {
        (name, other): measure(old[name], new[other])
        for name, other in pairs
        if _is_tensor(old[name]) and _is_tensor(new.get(other))
    }


def _results(run: Run) -> dict[str, Value]:
    return dict(zip(map(str, run.spec.request.fetches), run.results(), strict=True))


def ending(run: Run) -> str:
    fault = run.final_fault
    return f"{outcome(run)}: {fault.message}" if fault else outcome(run)


def _failure(run: Run) -> tuple[str, tuple[int, ...]]:
    last = run.at(len(run.recording)).step
    return str(run.final_fault), iterations_of(last) if last else ()
