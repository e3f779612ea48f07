"""JPEG decoding that gives TensorFlow's pixels exactly.

TensorFlow's default is libjpeg's fast DCT with smooth upsampling of the colour planes. Pillow
offers the fast DCT only with the planes' pixels repeated, so the smoothing is done here.
"""

from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, UnsupportedError

_BLOCK = 8
_FIXED_POINT = 2**16
# What Cb and Cr add to red, green and blue, by the JFIF standard.
_CHROMA_TO_RGB = ((0, -0.34414, 1.772), (1.402, -0.71414, 0))


def decode_jpeg(
    image: Any,
    channels: int,
    ratio: int,
    smooth: bool,
    dct_method: str,
    columns: range | None = None,
) -> Array:
    """The pixels of a JPEG file that Pillow has opened, shrunk by `ratio`.

    If only some `columns` are wanted, those are as libjpeg gives them when it decodes no others.
    """
    if ratio not in (1, 2, 4, 8):
        raise OpError(f"ratio must be 1, 2, 4 or 8, but is {ratio}.")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise OpError(f"dct_method is {dct_method}, but must be INTEGER_FAST or INTEGER_ACCURATE.")
    if channels not in (0, 1, 3):
        raise OpError(f"A JPEG image cannot be decoded to {channels} channels. Use 1 or 3.")
    if image.mode == "CMYK":
        raise UnsupportedError("Framewalk cannot decode a CMYK JPEG image. Convert it to RGB.")
    fast, grey = dct_method != "INTEGER_ACCURATE", channels == 1 or image.mode == "L"
    factors = (1, 1) if grey else _upsampling(image, ratio)
    if factors != (1, 1) and not (fast or smooth):
        raise UnsupportedError("Framewalk needs fancy_upscaling to use INTEGER_ACCURATE.")
    smooth_here = fast and smooth and factors != (1, 1)
    mode = "L" if grey else "YCbCr" if smooth_here else "RGB"
    image.draft(mode, [max(side // ratio, 1) for side in image.size])
    if image.decoderconfig[0] != ratio:
        raise UnsupportedError(f"Framewalk cannot shrink so small an image by {ratio}.")
    image.decoderconfig = (ratio, int(fast))
    pixels = np.atleast_3d(image)
    if smooth_here:
        chroma = _upsample(pixels[..., 1:], *factors)
        if columns and factors[1] == 2 and columns.start >= 0 and columns.stop <= pixels.shape[1]:
            # Decoding starts at a whole block, and smoothing sees nothing beyond what is decoded.
            block = _BLOCK * image.layer[0][1] // ratio
            part = np.s_[:, columns.start - columns.start % block : columns.stop]
            seen = pixels[..., 1:][part]
            chroma[part] = _upsample(seen, *factors) if seen.shape[1] > 2 else seen
        return _to_rgb(pixels[..., 0], chroma)
    return pixels.repeat(3, -1) if grey and channels == 3 else pixels


def _upsampling(image: Any, ratio: int) -> tuple[int, int]:
    """By how much libjpeg would smoothly enlarge the colour planes, down and across."""
    (_, across, down, _), (_, colour_across, colour_down, _), _ = image.layer
    factors = down // colour_down, across // colour_across
    too_narrow = factors[1] == 2 and image.width <= 4 * ratio
    if max(factors) > 2 or ratio == 8 or (ratio > 1 and factors == (2, 2)) or too_narrow:
        return 1, 1
    return factors


def _upsample(repeated: Array, down: int, across: int) -> Array:
    """Each new pixel is 3 parts its own sample and 1 part the nearest other, along each axis."""
    planes = repeated[::down, ::across].astype(np.int32)
    axes = [axis for axis, factor in enumerate((down, across)) if factor == 2]
    for axis in axes:
        own, half = np.divmod(np.arange(repeated.shape[axis]), 2)
        other = (own + 2 * half - 1).clip(0, planes.shape[axis] - 1)
        planes = 3 * planes.take(own, axis) + planes.take(other, axis)
    # libjpeg rounds alternate pixels up and down.
    odd = np.indices(planes.shape, sparse=True)[axes[-1]] % 2
    return (planes + 8 - odd) >> 4 if len(axes) == 2 else (planes + 1 + odd) >> 2


def _to_rgb(luma: Array, chroma: Array) -> Array:
    matrix = np.rint(np.multiply(_CHROMA_TO_RGB, _FIXED_POINT)).astype(np.int32)
    shifts = ((chroma - 128) @ matrix + _FIXED_POINT // 2) // _FIXED_POINT
    return (luma[..., None] + shifts).clip(0, 255).astype(np.uint8)
