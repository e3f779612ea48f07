"""Gradients of the ops on images."""

from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.gradients.backward import Backward, no_rule, sizes
from framewalk.ops.images.warping import transform_gradient
from framewalk.ops.registry import attributes_for, gradient

gradient("ResizeBilinear ResizeBicubic", lambda s: s.run(f"{s.node.op}Grad", s.dy, s.x))
gradient(
    "ResizeNearestNeighbor",
    lambda s: s.run("ResizeNearestNeighborGrad", s.dy, sizes(s.shape()[1:3])),
)
gradient(
    "ScaleAndTranslate",
    lambda s: s.run("ScaleAndTranslateGrad", s.dy, s.x, s[2], s[3]),
    None,
    no_rule,
    no_rule,
)


def _boxes(step: Backward) -> Any:
    if step.attrs["method"] == "nearest":
        return None
    return step.run("CropAndResizeGradBoxes", step.dy, step.x, step[1], step[2])


gradient(
    "CropAndResize",
    lambda s: s.run("CropAndResizeGradImage", s.dy, s[1], s[2], sizes(s.shape())),
    _boxes,
)


def _transformed(step: Backward) -> tuple[Array, Array]:
    how = attributes_for(transform_gradient, step.node)
    return transform_gradient(step.dy, step.shape(), step[1], **how)


gradient("ImageProjectiveTransformV2", lambda s: s.once(_transformed)[0], no_rule)
gradient(
    "ImageProjectiveTransformV3",
    lambda s: s.once(_transformed)[0],
    no_rule,
    None,
    lambda s: s.once(_transformed)[1],
)


def _centred(x: Array) -> Array:
    return x - x.mean((-3, -2), keepdims=True)


def _to_hsv(step: Backward) -> Array:
    """At a tie the first channel counts as the brightest or the darkest. Grey has no hue."""
    rgb, channel = step.x, np.arange(3)
    to_hue, to_saturation, to_value = np.split(step.dy, 3, -1)
    brightest = rgb.argmax(-1, keepdims=True)
    is_top, is_bottom = channel == brightest, channel == rgb.argmin(-1, keepdims=True)
    value = rgb.max(-1, keepdims=True)
    chroma, of_chroma = value - rgb.min(-1, keepdims=True), is_top * 1 - is_bottom
    of_difference = (channel == (brightest + 1) % 3) * 1 - (channel == (brightest + 2) % 3)
    difference = (of_difference * rgb).sum(-1, keepdims=True)
    of_hue = np.where(chroma > 0, (of_difference - difference / chroma * of_chroma) / chroma / 6, 0)
    of_saturation = np.where(value > 0, (of_chroma - chroma / value * is_top) / value, 0)
    return to_hue * of_hue + to_saturation * of_saturation + to_value * is_top


def _to_rgb(step: Backward) -> Array:
    hue, saturation, value = np.split(step.x, 3, -1)
    offsets, signs = 6 * hue - [3, 2, 4], np.array([1, -1, -1])
    ramps = signs * abs(offsets) + [-1, 2, 2]
    of_ramps = 6 * signs * np.sign(offsets) * ((ramps > 0) & (ramps < 1))
    lack = 1 - ramps.clip(0, 1)
    slopes = value * saturation * of_ramps, -value * lack, 1 - saturation * lack
    return np.stack([(step.dy * slope).sum(-1) for slope in slopes], -1)


gradient(
    "AdjustContrastv2",
    lambda s: s.dy + _centred(s.dy) * (s[1] - 1),
    lambda s: s.dy * _centred(s.x),
)
gradient("RGBToHSV", _to_hsv)
gradient("HSVToRGB", _to_rgb)
