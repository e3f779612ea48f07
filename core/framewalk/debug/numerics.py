"""Finding NaN and infinity in recorded values."""

from collections.abc import Callable, Iterable

import numpy as np

from framewalk.debug.steps import Step
from framewalk.dtypes import Array
from framewalk.graph.traits import Role
from framewalk.ops.values import Value

Test = Callable[[Array], Array]  # np.isnan or np.isinf


def offending(value: Value, test: Test) -> Array | None:
    """A mask of the elements that meet the test, or None if none does."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fcV":
        return None
    mask = np.asarray(test(value))
    return mask if mask.any() else None


def _any_offending(values: Iterable[Value], test: Test) -> bool:
    return any(offending(value, test) is not None for value in values)


def results_of(step: Step) -> list[Value]:
    """Its outputs, and what it wrote to variables."""
    logs = step.recording.touched_by(step.index)
    written = [log.value(step.position) for log in logs if log.kind == "variable"]
    return [*(output.value for output in step.outputs()), *written]


def creates_non_finite(step: Step) -> bool:
    """Whether a step has a NaN, or an infinity, that none of its inputs had.

    A constant infinity is meant, as in a mask, and what is read back from an array is not new.
    """
    results = results_of(step)
    tests: list[Test] = [np.isnan] if step.role is Role.CONSTANT else [np.isnan, np.isinf]
    tests = [test for test in tests if _any_offending(results, test)]
    if not tests or step.site.body.calls_functions(step.site.node):
        return False
    if any(log.kind != "variable" for log in step.recording.touched_by(step.index)):
        return False
    inputs = [source.value_at(step.index) for source in step.inputs() if source]
    return not all(_any_offending(inputs, test) for test in tests)
