"""Files to graphs and tensors, and back. These serve to offer inputs and save results."""

from framewalk.formats.audio import AUDIO_SUFFIXES, AudioOptions, is_sound
from framewalk.formats.examples import ExampleFeature, form_as_json, json_as_form
from framewalk.formats.exports import save_array, save_npz
from framewalk.formats.feeds import FILLS
from framewalk.formats.images import CHANNEL_ORDERS, IMAGE_SUFFIXES, LAYOUTS, SCALES, ImageOptions

__all__ = [
    "AUDIO_SUFFIXES",
    "CHANNEL_ORDERS",
    "FILLS",
    "IMAGE_SUFFIXES",
    "LAYOUTS",
    "SCALES",
    "AudioOptions",
    "ExampleFeature",
    "ImageOptions",
    "form_as_json",
    "is_sound",
    "json_as_form",
    "save_array",
    "save_npz",
]
