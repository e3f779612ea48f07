"""Gradients of Fourier transforms. The adjoint of each is its inverse, scaled the other way."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.gradients.backward import Backward
from framewalk.ops.registry import gradient
from framewalk.ops.signal.fourier import axes_of


def _complex(step: Backward, dy: Array) -> Array:
    op = step.node.op
    if not dy.size:
        return dy
    adjoint = np.fft.fftn if op.startswith("I") else np.fft.ifftn
    return adjoint(dy, axes=axes_of(op), norm="forward")


def _with_shape(x: Array, shape: tuple[int, ...]) -> Array:
    """Cut, or padded with zeros."""
    x = x[tuple(map(slice, shape))]
    return np.pad(x, [(0, want - have) for want, have in zip(shape, x.shape, strict=True)])


def _of_real(step: Backward) -> Array:
    whole = _with_shape(step.dy, (*step.dy.shape[:-1], step[1][-1].item()))
    return _with_shape(_complex(step, whole).real, step.shape())


def _to_real(step: Backward) -> Array:
    """Most frequencies also stand for their mirror images."""
    length = step[1][-1].item()
    half = _complex(step, step.dy)[..., : length // 2 + 1]
    half[..., 1 : (length + 1) // 2] *= 2
    return _with_shape(half, step.shape())


gradient("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", lambda s: _complex(s, s.dy))
gradient("RFFT RFFT2D RFFT3D", _of_real)
gradient("IRFFT IRFFT2D IRFFT3D", _to_real)
