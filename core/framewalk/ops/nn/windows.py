"""The geometry of a sliding window, which convolutions, pools and patches share.

Kernels work with the channels last. A *tap* is one position inside the window.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError, UnsupportedError
from framewalk.graph.types import Dim, Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes

Ints = tuple[int, ...]
Dims = tuple[Dim, ...]
Index = tuple[slice, ...]


class Track(NamedTuple):
    """Where the windows lie along one spatial axis."""

    extent: int  # of the input
    size: int  # of the window, in taps
    stride: int
    dilation: int
    before: int  # how far the first window starts before the input
    steps: int  # the number of windows

    @property
    def after(self) -> int:
        """How far the last window reaches beyond the input."""
        end = (self.steps - 1) * self.stride + (self.size - 1) * self.dilation + 1
        return max(end - self.before - self.extent, 0)

    def starts(self) -> Array:
        return np.arange(self.steps) * self.stride - self.before

    def taps(self) -> Iterator[tuple[int, slice, slice]]:
        """Each tap, the windows in which it falls inside the input, and what it covers there."""
        first_tap = max((self.before - (self.steps - 1) * self.stride) // self.dilation, 0)
        for tap in range(first_tap, self.size):
            offset = tap * self.dilation - self.before
            if offset >= self.extent:
                return
            first = max(-(offset // self.stride), 0)
            last = min((self.extent - 1 - offset) // self.stride, self.steps - 1)
            if first <= last:
                start, end = offset + first * self.stride, offset + last * self.stride
                yield tap, slice(first, last + 1), slice(start, end + 1, self.stride)


Grid = tuple[Track, ...]


class Sweep(NamedTuple):
    """What a node's attributes say of its window. Each tuple covers the spatial axes."""

    strides: Ints
    dilations: Ints
    padding: str
    explicit: tuple[tuple[int, int], ...]  # zeros, unless the padding is EXPLICIT
    channels_first: bool
    size: Ints  # empty where a filter gives it

    def split(self, shape: Shape, what: str = "The input") -> tuple[Dim, Dims, Dim]:
        """The batch, the spatial sizes and the channels."""
        dims = shapes.with_rank(shape, len(self.strides) + 2, what)
        if self.channels_first:
            return dims[0], dims[2:], dims[1]
        return dims[0], dims[1:-1], dims[-1]

    def join(self, batch: Dim, spatial: Dims, channels: Dim) -> Dims:
        return (batch, channels, *spatial) if self.channels_first else (batch, *spatial, channels)

    def to_last(self, x: Array) -> Array:
        return np.moveaxis(x, 1, -1) if self.channels_first else x

    def from_last(self, x: Array) -> Array:
        return np.moveaxis(x, -1, 1) if self.channels_first else x

    def steps(self, spatial: Dims, size: Dims) -> Dims:
        """The number of windows along each axis."""
        return tuple(map(self._steps, range(len(spatial)), spatial, size))

    def _steps(self, axis: int, extent: Dim, size: Dim) -> Dim:
        stride = self.strides[axis]
        if self.padding == "SAME":
            lost = 0
        elif isinstance(size, int):
            lost = (size - 1) * self.dilations[axis] - sum(self.explicit[axis])
        else:
            return None
        if not isinstance(extent, int):
            return extent if (stride, lost) == (1, 0) else None
        # TensorFlow rounds towards zero here, so a window that nearly fits gives an empty result.
        if extent - lost <= 1 - 2 * stride:
            raise ShapeError(
                f"A window that spans {lost + 1} does not fit in an input of size {extent}. "
                "Use a larger input, or SAME padding."
            )
        return max(-((lost - extent) // stride), 0)

    def grid(self, shape: Ints, size: Ints = ()) -> Grid:
        """The windows over an input of this shape, whose channels are last."""
        return _grid(self, shape[1:-1], size or self.size)


@lru_cache(maxsize=1024)
def _grid(sweep: Sweep, spatial: Ints, sizes: Ints) -> Grid:
    tracks = []
    for axis, steps in enumerate(shapes.known(sweep.steps(spatial, sizes)) or ()):
        track = Track(
            spatial[axis], sizes[axis], sweep.strides[axis], sweep.dilations[axis], 0, steps
        )
        before = track.after // 2 if sweep.padding == "SAME" else sweep.explicit[axis][0]
        tracks.append(track._replace(before=before))
    return tuple(tracks)


@lru_cache(maxsize=1024)
def read_sweep(
    strides: Ints,
    padding: str,
    data_format: str = "",
    size: Ints = (),
    dilations: Ints = (),
    explicit_paddings: Ints = (),
) -> Sweep:
    if data_format == "NCHW_VECT_C":
        raise UnsupportedError("Framewalk cannot run the NCHW_VECT_C layout, which is for GPUs.")
    rank = len(data_format) if data_format.startswith("N") else max(len(strides), 3)
    first = is_channels_first(data_format)

    def spatial(name: str, values: Ints, neutral: int) -> Ints:
        if len(values) != rank or min(values) < neutral:
            raise OpError(f"{name} must be {rank} numbers of {neutral} or more, not {[*values]}.")
        if values[0] != neutral or values[1 if first else -1] != neutral:
            raise OpError(f"{name} must be {neutral} for batch and channels, but are {[*values]}.")
        return values[2:] if first else values[1:-1]

    if explicit_paddings and padding != "EXPLICIT":
        raise OpError(f"There are explicit paddings, but the padding is {padding}.")
    pads = explicit_paddings if padding == "EXPLICIT" else (0,) * 2 * rank
    befores = spatial("The paddings before", pads[::2], 0)
    afters = spatial("The paddings after", pads[1::2], 0)
    return Sweep(
        spatial("The strides", strides, 1),
        spatial("The dilations", dilations or (1,) * rank, 1),
        padding,
        tuple(zip(befores, afters, strict=True)),
        first,
        spatial("The window's sizes", size, 1) if size else (),
    )


def is_channels_first(data_format: str) -> bool:
    return data_format.startswith("NC") or data_format == "CHANNELS_FIRST"


def sweeping(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel or rule that hands `function` its inputs and then the node's `Sweep`."""

    def call(
        *inputs: Any,
        strides: Ints,
        padding: str,
        data_format: str = "",
        ksize: Ints | None = None,
        ksizes: Ints | None = None,
        dilations: Ints = (),
        rates: Ints = (),
        explicit_paddings: Ints = (),
    ) -> Any:
        if () in (ksize, ksizes):
            raise OpError("The window's sizes are missing. Export the graph again.")
        size = ksize or ksizes or ()
        sweep = read_sweep(
            strides, padding, data_format, size, dilations or rates, explicit_paddings
        )
        return function(*inputs, sweep)

    return call


def steps_of(grid: Grid) -> Ints:
    return tuple([track.steps for track in grid])


def taps(grid: Grid) -> Iterator[tuple[Ints, Index, Index]]:
    """`Track.taps` over all axes, in row-major order. The indices take in the batch axis."""
    for combination in itertools.product(*[track.taps() for track in grid]):
        check_cancelled()
        tap, outputs, inputs = zip(*combination, strict=True)
        yield tap, (slice(None), *outputs), (slice(None), *inputs)


def pad(x: Array, grid: Grid) -> Array:
    """The input, contiguous, with zeros wherever a window overhangs it."""
    margins = [(track.before, track.after) for track in grid]
    if not any(map(any, margins)):
        return np.ascontiguousarray(x)
    sizes = [track.extent + sum(margin) for track, margin in zip(grid, margins, strict=True)]
    padded = allocate((len(x), *sizes, x.shape[-1]), x.dtype)
    inside: Index = (slice(None),)
    for track in grid:
        end = track.before + track.extent
        padded[(*inside, slice(track.before))] = 0
        padded[(*inside, slice(end, None))] = 0
        inside = (*inside, slice(track.before, end))
    padded[inside] = x
    return padded


def windows(x: Array, grid: Grid, run: int = 1) -> Array:
    """A view of the padded input, of shape [batch, *steps, *window, channels].

    With a stride of 1 along the last axis, each `run` of windows can pass for one with more
    channels.
    """
    padded = pad(x, grid)
    shape, strides = _window_layout(padded.shape, padded.itemsize, grid, run)
    return np.ndarray(shape, padded.dtype, padded, 0, strides)


@lru_cache(maxsize=1024)
def _window_layout(padded: Ints, itemsize: int, grid: Grid, run: int) -> tuple[Ints, Ints]:
    image, *along = [itemsize * math.prod(padded[axis:]) for axis in range(1, len(padded))]
    steps, sizes = [*steps_of(grid)], [track.size for track in grid]
    between = [track.stride * stride for track, stride in zip(grid, along, strict=True)]
    within = [track.dilation * stride for track, stride in zip(grid, along, strict=True)]
    steps[-1] //= run
    between[-1] *= run
    return (padded[0], *steps, *sizes, padded[-1] * run), (image, *between, *within, itemsize)


def allocate(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    check_tensor_size(shape, dtype.itemsize)
    return np.empty(shape, dtype)
