"""The pictures of readings. The window, a report and a saved file all get the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.results.reading import Room
from framewalk.presentation.results.run_values import InputImages

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageDraw import ImageDraw

# Black text can be read on each, and each stands out from a photograph.
_COLOURS = ("#00e676", "#ffd600", "#40c4ff", "#ff6e9c", "#ff9100", "#c792ff", "#1de9d6", "#d4ff4d")
_MIN_SIDE = 320  # a smaller image is enlarged, so that what is drawn on it can be read
_WAVEFORM_ROOM = (900, 200)
_WAVE, _BROKEN, _AXIS = "#3d85e0", "#e5484d", "#8a93a1"  # on a light page or a dark one


def colour_of(number: int) -> str:
    return _COLOURS[int(number) % len(_COLOURS)]


@dataclass(frozen=True)
class Overlay:
    """An input image and what is drawn on it, in its own pixels."""

    images: InputImages
    item: int
    colours: Sequence[str] = ()  # of each box, and of each group of points
    boxes: Array | None = None  # left, top, right and bottom
    captions: Sequence[str] = ()
    points: Array | None = None  # x and y, by group and point
    mask: Array | None = None  # of classes, at any size

    def draw(self, room: Room) -> "Image":
        from PIL import Image, ImageDraw

        rows, columns = self.images.size(self.item)
        zoom = max(_MIN_SIDE / max(rows, columns), 1)
        if room is not None:
            zoom = max(min(room[0] / columns, room[1] / rows), 1 / max(rows, columns))
        size = max(round(columns * zoom), 1), max(round(rows * zoom), 1)
        image = Image.fromarray(self.images.colours(self.item, step=max(int(0.5 / zoom), 1)))
        image = image.resize(size, Image.Resampling.NEAREST if zoom > 3 else None)
        if self.mask is not None:
            palette = np.array([[*bytes.fromhex(it[1:]), 140] for it in _COLOURS], np.uint8)
            tints = palette[self.mask % len(palette)] * (self.mask != 0)[..., None]
            layer = Image.fromarray(tints).resize(size, Image.Resampling.NEAREST)
            image.paste(layer, mask=layer)
        pen, width = ImageDraw.Draw(image), max(round(max(size) / 250), 2)

        def placed(coordinates: Array) -> Array:
            return (coordinates * zoom).clip(-max(size), 2 * max(size))

        for at in reversed(range(len(self.colours))):  # so that the best lies on top
            if self.boxes is not None and np.isfinite(self.boxes[at]).all():
                _draw_box(pen, placed(self.boxes[at]), self.captions[at], self.colours[at], width)
            if self.points is not None:
                for x, y in placed(self.points[at][np.isfinite(self.points[at]).all(axis=1)]):
                    pen.circle((x, y), width + 0.5, self.colours[at], "black")
        return image


def _draw_box(pen: "ImageDraw", corners: Array, caption: str, colour: str, width: int) -> None:
    from PIL import ImageFont

    (left, top), (right, bottom) = np.sort(corners.reshape(2, 2), axis=0).round().tolist()
    pen.rectangle((left, top, right, bottom), outline=colour, width=width)
    # Pillow's own font has only these letters. The table has the label beside the same number.
    text = caption[:30] if caption.isascii() and caption.isprintable() else caption.split()[0]
    font = ImageFont.load_default(height := 6 * width)
    x, y = max(left, 0), max(top - height - 2, 0)
    pen.rectangle((x, y, x + pen.textlength(text, font) + 4, y + height + 2), fill=colour)
    pen.text((x + 2, y), text, "black", font)


def draw_waveform(samples: Array, room: Room) -> "Image":
    """Each column spans its samples' lowest and highest, so no click is lost. It fills its room."""
    from PIL import Image, ImageDraw

    width, height = (max(it, 2) for it in room or _WAVEFORM_ROOM)
    image = Image.new("RGBA", (width, height))
    pen, lane = ImageDraw.Draw(image), height / samples.shape[1]
    is_finite = np.isfinite(samples)
    finite = np.where(is_finite, samples, 0)
    shares = finite / (float(np.abs(finite).max()) or 1)
    starts = np.arange(width) * len(samples) // width
    ends = shares[np.append(starts[1:], len(samples) - 1)]  # which joins each column to the next
    low = np.minimum(np.minimum.reduceat(shares, starts), ends)
    high = np.maximum(np.maximum.reduceat(shares, starts), ends)
    is_whole = np.logical_and.reduceat(is_finite, starts)
    for channel in range(samples.shape[1]):
        middle, reach = lane * (channel + 0.5), lane * 0.45
        pen.line((0, middle, width, middle), _AXIS)
        for x in range(width):
            span = (high[x, channel], low[x, channel]) if is_whole[x, channel] else (1, -1)
            top, bottom = (middle - reach * float(it) for it in span)
            pen.line((x, top, x, bottom), _WAVE if is_whole[x, channel] else _BROKEN)
    return image
