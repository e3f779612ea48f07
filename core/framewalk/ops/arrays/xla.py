"""The small XLA ops that Keras writes into ordinary graphs, as when it updates a decoder's cache.

A start that would put a slice out of bounds is moved until the slice fits.
"""

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import vector, view_of
from framewalk.ops.control import identity, identity_n, same_fact, same_facts
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def _fitted(whole: Shape, part: Shape, starts: Fact) -> tuple[Shape, Shape]:
    """Both shapes, with the rank that any of the three tells."""
    listed = vector(starts, "The start indices")
    ranks = {len(it) for it in (whole, part, listed) if it is not None}
    if len(ranks) > 1:
        raise ShapeError(
            f"The input is {format_shape(whole)}, the slice {format_shape(part)} and the start "
            f"indices {format_shape(starts.shape)}. Give one size and one start for each axis."
        )
    for size, extent in zip(part or (), whole or (), strict=False):
        if isinstance(size, int) and isinstance(extent, int) and size > extent:
            raise ShapeError(f"A slice of {format_shape(part)} is beyond {format_shape(whole)}.")
    unknown = shapes.unknown(min(ranks, default=None))
    return shapes.merge(whole, unknown), shapes.merge(part, unknown)


def _window(x: Array, starts: Array, sizes: tuple[int, ...]) -> Array:
    axes = zip(starts.tolist(), sizes, x.shape, strict=True)
    ends = [min(max(start, 0) + size, extent) for start, size, extent in axes]
    return view_of(x, *[slice(end - size, end) for end, size in zip(ends, sizes, strict=True)])


def slice_type(x: Fact, starts: Fact, sizes: Fact) -> Shape:
    vector(sizes, "The sizes")
    return _fitted(x.shape, sizes.as_shape(), starts)[1]


@op("XlaDynamicSlice", Category.ARRAY, rule=slice_type, moves=(0,))
def dynamic_slice(x: Array, starts: Array, sizes: Array) -> Array:
    return _window(x, starts, tuple(sizes.tolist()))


def update_type(x: Fact, update: Fact, starts: Fact) -> Shape:
    return _fitted(x.shape, update.shape, starts)[0]


@op("XlaDynamicUpdateSlice", Category.ARRAY, rule=update_type, moves=(0, 1))
def dynamic_update(x: Array, update: Array, starts: Array) -> Array:
    result = x.copy()
    _window(result, starts, update.shape)[...] = update
    return result


# These only steer the compiler.
op("XlaSharding", Category.ARRAY, rule=same_fact, ignores=("sharding", "unspecified_dims"))(
    identity
)
op("XlaOptimizationBarrier", Category.ARRAY, rule=same_facts)(identity_n)
