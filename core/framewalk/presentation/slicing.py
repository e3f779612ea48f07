"""Which axes of a tensor are spread out on screen, and where the others are cut."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from framewalk.dtypes import Array

COLOUR_COUNTS = (1, 3, 4)


class AxisRole(StrEnum):
    """How an axis is spread out on screen."""

    ROWS = "rows"
    COLUMNS = "columns"
    CHANNELS = "channels"


@dataclass(frozen=True)
class Slicing:
    """One way to cut a line, a plane or a cube out of a tensor."""

    shape: tuple[int, ...]
    roles: tuple[str, ...]
    axes: tuple[int | None, ...]  # the axis in each role; None if the tensor has too few
    indices: tuple[int, ...]  # where each axis is cut, when it has no role

    @classmethod
    def suggested(cls, shape: tuple[int, ...], roles: tuple[str, ...]) -> "Slicing":
        return cls(shape, roles, _suggested_axes(shape, roles), (0,) * len(shape))

    def adapted(self, shape: tuple[int, ...], roles: tuple[str, ...]) -> "Slicing":
        """Keep the user's choices as far as they fit, as when a shape changes in a loop."""
        fresh = Slicing.suggested(shape, roles)
        if len(shape) != len(self.shape):
            return fresh
        indices = (max(min(i, size - 1), 0) for i, size in zip(self.indices, shape, strict=True))
        is_chosen = roles == self.roles and self.axes != _suggested_axes(self.shape, roles)
        return replace(fresh, axes=self.axes if is_chosen else fresh.axes, indices=tuple(indices))

    def role_of(self, axis: int) -> str | None:
        return self.roles[self.axes.index(axis)] if axis in self.axes else None

    def with_role(self, axis: int, role: str | None) -> "Slicing":
        """The axis that had the role takes this one's place."""
        axes = list(self.axes)
        displaced = None if role is None else axes[self.roles.index(role)]
        if axis in axes:
            axes[axes.index(axis)] = displaced
        if role is not None:
            axes[self.roles.index(role)] = axis
        return replace(self, axes=tuple(axes))

    def with_index(self, axis: int, index: int) -> "Slicing":
        return replace(self, indices=(*self.indices[:axis], index, *self.indices[axis + 1 :]))

    def cut(self, array: Array) -> Array:
        """A view with one axis for each role, in their order."""
        free = [axis for axis in self.axes if axis is not None]
        key = (slice(None) if axis in free else index for axis, index in enumerate(self.indices))
        spread = array[(*key, ...)].transpose([sorted(free).index(axis) for axis in free])
        return np.expand_dims(spread, [n for n, axis in enumerate(self.axes) if axis is None])

    def index_of(self, place: tuple[int, ...]) -> tuple[int, ...]:
        """From a place in the cut to an index in the tensor."""
        by_axis = dict(zip(self.axes, place, strict=True))
        return tuple(by_axis.get(axis, index) for axis, index in enumerate(self.indices))

    def place_of(self, index: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(0 if axis is None else index[axis] for axis in self.axes)


def _suggested_axes(shape: tuple[int, ...], roles: tuple[str, ...]) -> tuple[int | None, ...]:
    long = [axis for axis, size in enumerate(shape) if size > 1]
    if len(roles) == 1:
        return (max(reversed(long), key=shape.__getitem__, default=None),)
    if len(shape) == 4 and shape[3] == 1 and min(shape[1:3]) > 1:  # a batch of grey pictures
        return (1, 2, 3)[: len(roles)]
    if len(shape) == 4 and shape[1] == 1 and shape[2] == shape[3] > 1:  # and with channels first
        return (2, 3, 1)[: len(roles)]
    if len(long) < 3:
        return (*long, None, None, None)[: len(roles)]  # so a vector runs down the page
    first, middle, last = long[-3:]
    is_channels_first = shape[middle] == shape[last] != shape[first] or (
        shape[first] in COLOUR_COUNTS and shape[last] > max(COLOUR_COUNTS)
    )
    if is_channels_first or (len(roles) == 2 and len(shape) < 4 and shape[last] != 3):
        return (middle, last, first)[: len(roles)]
    return (first, middle, last)[: len(roles)]
