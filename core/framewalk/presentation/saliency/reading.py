"""Chooses how to lay out a tensor's saliency, and puts its strongest places in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from framewalk.dtypes import Array
from framewalk.formats.images import ImageOptions
from framewalk.presentation.forms import Form
from framewalk.presentation.results.drawing import Overlay
from framewalk.presentation.results.reading import ResultReading
from framewalk.presentation.results.run_values import InputImages, RunValues
from framewalk.presentation.saliency import drawing
from framewalk.presentation.text import index_text, number_text

METHODS = {
    "gradient": "Gradient",
    "gradient_times_input": "Gradient × input",
    "integrated": "Integrated gradients",
}
_TOP = 10
_MAX_TOKENS, _TOKEN_LETTERS = 2000, 40
_LEAST_SIGNAL, _MOST_CHANNELS = 128, 2
_SIGNS = "Orange raises it, and blue lowers it."
_SIZES = "Orange is where a small change matters most, either way."


@dataclass(frozen=True, repr=False)
class Saliency(ResultReading):
    """Its `view` is "image", "signal", "frames", "tokens" or "elements"."""

    CAVEAT = "This shows what the model responds to. It does not prove a cause."

    values: Array = field(default_factory=lambda: np.zeros(()))  # shaped like `wrt`
    method: str = ""
    wrt: str = ""
    tokens: Sequence[tuple[str, float]] = ()  # each with its strength, from -1 to 1
    change: float | None = None  # from the baseline, which integrated gradients should add up to

    @property
    def title(self) -> str:
        return f"{METHODS[self.method]} of {self.output}, on {self.wrt}"


def read_saliency(
    values: Array,
    value: Array,
    method: str,
    tokens: Array | None = None,
    image: ImageOptions | None = None,
    index: tuple[int, ...] | None = None,
) -> Saliency:
    """`values` are the saliency of `value`, for the element at `index` of a later tensor."""
    has_sign = method != "gradient"
    with np.errstate(all="ignore"):
        if tokens is not None:
            found = _by_token(values, tokens, has_sign)
        elif (images := _images(value, image)) and (laid_out := _images(values, image, value)):
            found = _over_image(np.asarray(laid_out.pixels), images, has_sign)
        else:
            found = _along(values, value.astype(np.float64), has_sign, index)
    notes, headline = list(found.notes), found.headline
    if broken := int((~np.isfinite(values)).sum()):
        headline = f"{broken:,} of {values.size:,} are NaN or infinite"
        notes.append("Those are red.")
    elif not values.any():
        headline, notes = "It is zero throughout", []
    return replace(found, headline=headline, notes=notes, values=values, method=method)


def _images(
    array: Array, options: ImageOptions | None, like: Array | None = None
) -> InputImages | None:
    """Unless it was read from a picture, three axes are more often a batch of sequences."""
    if options is None and Form.suiting(array if like is None else like) is not Form.IMAGE:
        return None
    return RunValues({}, {"": array}, {"": options} if options else {}).images


def _gathered(values: Array, has_sign: bool) -> Array:
    """Over the last axis. Shares add up, but slopes along different axes do not."""
    if has_sign:
        return values.sum(-1)
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    return np.linalg.norm(values / largest, axis=-1) * largest


def _ranked(
    view: str, unit: str, amounts: Array, name: Callable[[int], str], notes: list[str]
) -> Saliency:
    sizes = np.abs(amounts).ravel()
    top = np.argsort(-np.nan_to_num(sizes, nan=np.inf), kind="stable")[:_TOP]
    top, total = top[sizes[top] != 0], sizes.sum()
    rows = [
        (
            name(int(at)),
            number_text(float(amounts.flat[at]), 3),
            f"{sizes[at] / total:.1%}" if np.isfinite(total) else "",
        )
        for at in top
    ]
    headline = f"Most at {unit.lower()} {rows[0][0]}" if rows else "Its parts cancel out"
    return Saliency(view, headline, (unit, "Saliency", "Share"), rows, notes)


def _over_image(pixels: Array, images: InputImages, has_sign: bool) -> Saliency:
    batch = _gathered(pixels, has_sign)
    weights = np.abs(batch).sum((1, 2))
    item = int(weights.argmax())
    amounts, notes = batch[item], [_SIGNS if has_sign else _SIZES]
    if len(batch) > 1:
        others = int(np.count_nonzero(weights)) - 1
        rest = f"{others:,} more matter" if others > 0 else "no other matters"
        notes.append(f"This is item {item:,} of the batch, and {rest}.")

    def name(at: int) -> str:
        return "y {}, x {}".format(*divmod(at, amounts.shape[1]))

    found = _ranked("image", "Pixel", amounts, name, notes)
    return replace(found, draw=partial(drawing.draw_over_image, Overlay(images, item), amounts))


def _part_that_matters(matters: Array, axes_kept: int) -> tuple[int | slice, ...]:
    """Cuts the axes, such as a batch's, along which only one place matters."""
    key: list[int | slice] = [slice(None)] * matters.ndim
    for axis in sorted(range(matters.ndim), key=lambda axis: matters.shape[axis] > 1):
        places = np.flatnonzero(
            np.moveaxis(matters, axis, 0).reshape(matters.shape[axis], -1).any(1)
        )
        is_spare = sum(isinstance(it, slice) for it in key) > axes_kept
        if is_spare and matters.shape[axis] == 1:
            key[axis] = 0
        elif is_spare and len(places) == 1 and axis < max(matters.ndim - 1, 1):
            key[axis] = int(places[0])
    return tuple(key)


def _cut_note(key: tuple[int | slice, ...], shape: tuple[int, ...]) -> list[str]:
    if all(isinstance(it, slice) or size == 1 for it, size in zip(key, shape, strict=True)):
        return []
    place = ", ".join(":" if isinstance(it, slice) else str(it) for it in key)
    return [f"This is [{place}], and the rest is zero."]


def _by_token(values: Array, tokens: Array, has_sign: bool) -> Saliency:
    key = _part_that_matters((values != 0).any(-1), 1)
    shown = tokens[(*key, ...)]
    amounts, words = _gathered(values[key], has_sign).ravel(), shown.ravel()

    def name(at: int) -> str:
        index = tuple(map(int, np.unravel_index(at, shown.shape)))
        return f"{index_text(index) if shown.ndim > 1 else at} ({word(at)})"

    def word(at: int) -> str:
        it = words[at]
        text = it.decode("utf-8", "backslashreplace") if isinstance(it, bytes) else str(it)
        return text[:_TOKEN_LETTERS] or "∅"

    notes = [_SIGNS if has_sign else _SIZES, *_cut_note(key, tokens.shape)]
    if len(words) > _MAX_TOKENS:
        notes.append(f"The first {_MAX_TOKENS:,} of {len(words):,} tokens are written out.")
    shares = drawing.strengths(amounts)[:_MAX_TOKENS].tolist()
    return replace(
        _ranked("tokens", "Token", amounts, name, notes),
        tokens=[(word(at), share) for at, share in enumerate(shares)],
        draw=partial(drawing.draw_along, amounts, None, None),
    )


def _along(values: Array, value: Array, has_sign: bool, index: tuple[int, ...] | None) -> Saliency:
    long = [axis for axis, size in enumerate(values.shape) if size > 1]
    rows = np.flatnonzero((values != 0).any(1)).tolist() if values.ndim == 2 else None
    is_one_row = len(long) < 2 or (index is not None and rows == [*index[:1]] and bool(rows))
    key = _part_that_matters(values != 0, 1 if is_one_row else 2)
    cells, value = np.atleast_1d(values[key]), np.atleast_1d(value[key])
    notes = _cut_note(key, values.shape)
    if cells.ndim == 1:
        is_signal = len(cells) >= _LEAST_SIGNAL
        view, unit = ("signal", "Sample") if is_signal else ("elements", "Element")
        notes = ["The value is on top." * is_signal, _SIGNS, *notes]

        def name(at: int) -> str:
            return index_text(tuple(at if isinstance(it, slice) else it for it in key))

        found = _ranked(view, unit, cells, name, [*filter(None, notes)])
        wave = value[:, None] if is_signal else None
        return replace(found, draw=partial(drawing.draw_along, cells, wave, None))
    cells, value = (it.reshape(len(it), -1) for it in (cells, value))
    axis = next(axis for axis, it in enumerate(key) if isinstance(it, slice))
    amounts = _gathered(cells, has_sign)
    is_signal = len(cells) >= _LEAST_SIGNAL and cells.shape[1] <= _MOST_CHANNELS
    lanes = "the value" if is_signal else "the value, the saliency of each element"
    legend = f"Along axis {axis}, from the top: {lanes}, and a bar for each place."
    notes = [legend, _SIGNS if has_sign else _SIZES, *notes]
    view, unit = ("signal", "Sample") if is_signal else ("frames", "Frame")
    shown = None if is_signal else cells if has_sign else np.abs(cells)
    found = _ranked(view, unit, amounts, str, notes)
    return replace(found, draw=partial(drawing.draw_along, amounts, value, shown))
