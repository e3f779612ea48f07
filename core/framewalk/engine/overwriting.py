"""Lets a plain run do a chain of cheap ops in one array, such as the three after a convolution."""

from framewalk.cancellation import CancellationToken
from framewalk.dtypes import Array
from framewalk.ops.pool import block_count
from framewalk.ops.strips import WRITER_COST, Pass, in_strips


class Overwriter:
    """Holds back the passes over one array until the last, to make them while a strip is in cache.

    The machine says what the planner found out about the step in progress.
    """

    def __init__(self) -> None:
        self.spare_inputs: tuple[int, ...] = ()
        self.is_continued = False
        self._array: Array | None = None
        self._passes: list[Pass] = []

    def overwrite(self, step: Pass, shape: tuple[int, ...]) -> Array | None:
        """The input that now stands for the step's result, or None if it has none to spare."""
        inputs = step[1]
        spares = [inputs[place] for place in self.spare_inputs if inputs[place].shape == shape]
        if not any(spare is self._array for spare in spares):
            self.catch_up()
            self._array = spares[0] if spares else None
        array = self._array
        if array is not None:
            self._passes.append(step)
            if not self.is_continued:
                self.catch_up()
        return array

    def catch_up(self) -> None:
        array, passes = self._array, self._passes
        if array is not None:
            self._array, self._passes = None, []
            count = block_count(array.size * len(passes) * WRITER_COST)
            # Half done, it could not be done again, so nothing may cancel it.
            CancellationToken().run(lambda: in_strips(passes, array, count))
