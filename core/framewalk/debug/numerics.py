"""Finding NaN and infinity in recorded values."""

import numpy as np

from framewalk.debug.spill import reading_back
from framewalk.debug.steps import Output, Step
from framewalk.debug.versions import Test, count_offending
from framewalk.dtypes import Array
from framewalk.graph.traits import Role
from framewalk.ops.values import Value

__all__ = ["Test", "creates_non_finite", "offending", "results_of", "results_offend"]


def offending(value: Value, test: Test) -> Array | None:
    """A mask of the elements that meet the test, or None if none does."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fcV":
        return None
    mask = np.asarray(test(value))
    return mask if mask.any() else None


def _offends(output: Output, position: int, test: Test) -> bool:
    step = output.step
    if found := step.recording.version_of(step.index, output.port, position):
        return found[0].offends(found[1], test)
    return count_offending(output.value_at(position), test) > 0


def results_offend(step: Step, test: Test) -> bool:
    """Whether an element of `results_of` it meets the test, without rebuilding any variable."""
    with reading_back():
        return any(_offends(output, step.position, test) for output in step.outputs()) or any(
            log.versions is not None and log.versions.offends(log.version_at(step.position), test)
            for log in step.recording.touched_by(step.index)
        )


def results_of(step: Step) -> list[Value]:
    """Its outputs, and what it wrote to variables."""
    logs = step.recording.touched_by(step.index)
    written = [log.value(step.position) for log in logs if log.kind == "variable"]
    return [*(output.value for output in step.outputs()), *written]


def creates_non_finite(step: Step) -> bool:
    """Whether a step has a NaN, or an infinity, that none of its inputs had.

    A constant infinity is meant, as in a mask, and what is read back from an array is not new.
    """
    tests: list[Test] = [np.isnan] if step.role is Role.CONSTANT else [np.isnan, np.isinf]
    tests = [test for test in tests if results_offend(step, test)]
    if not tests or step.site.body.calls_functions(step.site.node):
        return False
    if any(log.kind != "variable" for log in step.recording.touched_by(step.index)):
        return False
    inputs = [source for source in step.inputs() if source]
    with reading_back():
        return not all(any(_offends(it, step.index, test) for it in inputs) for test in tests)
