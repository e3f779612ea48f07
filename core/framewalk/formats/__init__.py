"""Files to graphs and tensors, and back. These serve to offer inputs and save results."""

from framewalk.formats.exports import save_array, save_npz
from framewalk.formats.feeds import FILLS
from framewalk.formats.images import CHANNEL_ORDERS, IMAGE_SUFFIXES, LAYOUTS, SCALES, ImageOptions

__all__ = [
    "CHANNEL_ORDERS",
    "FILLS",
    "IMAGE_SUFFIXES",
    "LAYOUTS",
    "SCALES",
    "ImageOptions",
    "save_array",
    "save_npz",
]
