"""The pictures of saliency. Orange raises the element in question, and blue lowers it."""

from typing import TYPE_CHECKING

import numpy as np

from framewalk.dtypes import Array
from framewalk.presentation.pictures import finite_range, rgb
from framewalk.presentation.results.drawing import Overlay, draw_waveform
from framewalk.presentation.results.reading import Room

if TYPE_CHECKING:
    from PIL.Image import Image

RAISES, LOWERS, BROKEN = "#ff9100", "#2f9bff", "#e5484d"
_AXIS = "#8a93a1"  # on a light page or a dark one
_FULL_PERCENTILE = 99  # so that a few pixels do not put out all the others
_GAP, _RULER = 6, 14
_ROOM = (900, 300)
_LEAST_CLOSE_UP = 16  # pixels


def strengths(amounts: Array, percentile: float = 100) -> Array:
    """From -1 to 1, and NaN for what is not finite."""
    is_finite = np.isfinite(amounts)
    sizes = np.abs(amounts[is_finite & (amounts != 0)])
    full = np.percentile(sizes, percentile) if sizes.size else 1
    return np.where(is_finite, amounts / full, np.nan).clip(-1, 1)


def colour_of_strength(share: float) -> tuple[str, float]:
    """With its opacity."""
    return (BROKEN, 1) if np.isnan(share) else (LOWERS if share < 0 else RAISES, abs(share))


def _tints(shares: Array) -> "Image":
    from PIL import Image

    palette = np.array([[*bytes.fromhex(it[1:])] for it in (RAISES, LOWERS, BROKEN)], np.uint8)
    colours = palette[np.where(np.isnan(shares), 2, shares < 0)]
    opacity = (np.nan_to_num(np.abs(shares), nan=1) * 255).round().astype(np.uint8)
    return Image.fromarray(np.dstack([colours, opacity]))


def _fitted(image: "Image", size: tuple[int, int]) -> "Image":
    from PIL import Image

    is_shrunk = size[0] < image.width or size[1] < image.height
    return image.resize(size, Image.Resampling.BOX if is_shrunk else Image.Resampling.NEAREST)


def draw_over_image(overlay: Overlay, amounts: Array, room: Room) -> "Image":
    """The image, a dim grey copy under the colours, and a close-up if a small part has them."""
    from PIL import Image, ImageDraw

    box = _busiest(amounts)
    count = 2 if box is None else 3
    plain = overlay.draw(room and (max((room[0] + _GAP) // count - _GAP, 1), room[1]))
    tiles = [plain, _under(plain, amounts)]
    if box is not None:
        (left, top, right, bottom), zoom = box, plain.width / amounts.shape[1]
        part = Image.fromarray(overlay.images.colours(overlay.item, 1)).crop(box)
        tiles.append(_under(_fitted(part, plain.size), amounts[top:bottom, left:right]))
        ImageDraw.Draw(tiles[1]).rectangle([it * zoom for it in box], outline="white")
    row = Image.new("RGBA", (count * (plain.width + _GAP) - _GAP, plain.height))
    for number, tile in enumerate(tiles):
        row.paste(tile, (number * (plain.width + _GAP), 0))
    return row


def _under(image: "Image", amounts: Array) -> "Image":
    """Pixels are pooled before they are coloured, or scattered ones would fade as it shrinks."""
    for axis, side in enumerate((image.height, image.width)):
        if (size := amounts.shape[axis]) > side:
            starts = np.arange(side) * size // side
            counts = np.expand_dims(np.diff(starts, append=size), 1 - axis)
            amounts = np.add.reduceat(amounts, starts, axis) / counts
    dimmed = image.convert("L").point(lambda shade: shade // 2).convert("RGBA")
    dimmed.alpha_composite(_fitted(_tints(strengths(amounts, _FULL_PERCENTILE)), image.size))
    return dimmed


def _busiest(amounts: Array) -> tuple[int, int, int, int] | None:
    """A box in the image's proportions around most of the saliency, unless that is a large one."""
    sizes = np.abs(amounts)
    if not 0 < (total := sizes.sum()) < np.inf:
        return None
    spans = [np.searchsorted(sizes.sum(axis).cumsum() / total, (0.03, 0.97)) for axis in (0, 1)]
    (left, right), (top, bottom), (height, width) = *spans, amounts.shape
    share = max((right - left + 1) / width, (bottom - top + 1) / height) * 1.2
    share = max(share, _LEAST_CLOSE_UP / min(height, width))
    if share > 0.5:
        return None
    across, down = round(share * width), round(share * height)
    x = min(max((left + right + 1 - across) // 2, 0), width - across)
    y = min(max((top + bottom + 1 - down) // 2, 0), height - down)
    return int(x), int(y), int(x + across), int(y + down)


def draw_along(amounts: Array, value: Array | None, cells: Array | None, room: Room) -> "Image":
    """From the top: the value, the saliency of its cells, a bar for each place, and a ruler.

    `value` and `cells` have a row for each place. A value without cells is drawn as a waveform.
    """
    from PIL import Image

    width, height = max((room or _ROOM)[0], 2), max((room or _ROOM)[1], 3 * _RULER)
    count = 1 + (value is not None) + (cells is not None)
    size = width, max((height - _RULER - _GAP * (count - 1)) // count, 2)
    lanes = []
    if value is not None and cells is not None:
        shades = rgb(value.T[::-1, :, None], *finite_range(value))
        lanes = [Image.fromarray(shades), _tints(strengths(cells.T[::-1], _FULL_PERCENTILE))]
    elif value is not None:
        lanes = [draw_waveform(value, size)]
    image = Image.new("RGBA", (width, height))
    for number, lane in enumerate([*lanes, _bars(amounts, *size)]):
        image.paste(_fitted(lane, size), (0, number * (size[1] + _GAP)))
    _rule(image, len(amounts))
    return image


def _bars(amounts: Array, width: int, height: int) -> "Image":
    """Where places share a column it shows the largest, so no peak is lost."""
    shares, starts = strengths(amounts), np.arange(width) * len(amounts) // width
    high = np.maximum.reduceat(shares, starts).clip(0, None)
    low = np.minimum.reduceat(shares, starts).clip(None, 0)
    top, bottom = np.nan_to_num(high).max(), np.nan_to_num(low).min()
    levels = np.linspace(top or (bottom == 0), bottom, height)[:, None]
    is_inside = (low <= levels) & (levels <= high) & (levels != 0)
    if width >= 4 * len(amounts):
        is_inside[:, np.flatnonzero(np.diff(starts))] = False
    image = _tints(np.where(np.isnan(high), np.nan, np.sign(levels) * is_inside))
    zero = int(np.abs(levels).argmin())
    image.paste(_AXIS, (0, zero, width, zero + 1))
    return image


def _rule(image: "Image", count: int) -> None:
    from PIL import ImageDraw, ImageFont

    pen, font = ImageDraw.Draw(image), ImageFont.load_default(_RULER - 3)
    spacings = (it * 10**power for power in range(12) for it in (1, 2, 5))
    spacing = next(it for it in spacings if it * image.width >= 50 * count)
    for place in range(0, count, spacing):
        x, half = (place + 0.5) * image.width / count, pen.textlength(str(place), font) / 2
        x = min(max(x, half), image.width - half)
        pen.text((x, image.height - 1), str(place), _AXIS, font, "mb")
