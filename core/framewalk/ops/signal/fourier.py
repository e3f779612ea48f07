"""Fourier transforms over the last one, two or three axes."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def axes_of(op: str) -> tuple[int, ...]:
    count = int(op[-2]) if op.endswith("D") else 1
    return tuple(range(-count, 0))


def _bins(length: Dim) -> Dim:
    """How many frequencies a real signal of this length has."""
    if not isinstance(length, int):
        return None
    return length // 2 + 1 if length else 0


def complex_fft_type(x: Fact, *, op: str) -> Shape:
    return shapes.with_min_rank(x.shape, len(axes_of(op)))


@op("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", Category.SIGNAL, rule=complex_fft_type)
def complex_fft(x: Array, *, op: str) -> Array:
    transform = np.fft.ifftn if op.startswith("I") else np.fft.fftn
    return transform(x, axes=axes_of(op)) if x.size else x


def real_fft_type(x: Fact, fft_length: Fact, *, op: str) -> Shape:
    count = len(axes_of(op))
    shapes.merge(fft_length.shape, (count,), f"The shape of fft_length and [{count}]")
    if shapes.with_min_rank(x.shape, count) is None or x.shape is None:
        return None
    signal = fft_length.as_shape() or (None,) * count
    spectrum = (*signal[:-1], _bins(signal[-1]))
    source, result = (spectrum, signal) if op.startswith("I") else (signal, spectrum)
    for have, need in zip(x.shape[-count:], source, strict=True):
        if isinstance(have, int) and isinstance(need, int) and 0 < have < need:
            raise ShapeError(
                f"This fft_length needs {need} elements along an axis that has {have}. "
                "Pad the input."
            )
    return (*x.shape[:-count], *result)


@op("RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D", Category.SIGNAL, rule=real_fft_type)
def real_fft(x: Array, fft_length: Array, *, op: str) -> Array:
    if not (x.size and fft_length.all()):
        shape = shapes.known(real_fft_type(Fact.of(x), Fact.of(fft_length), op=op))
        assert shape is not None
        return np.zeros(shape, np.float32)
    transform = np.fft.irfftn if op.startswith("I") else np.fft.rfftn
    return transform(x, fft_length.tolist(), axes_of(op))
