"""Samples as a sound."""

from functools import partial

import numpy as np

from framewalk.dtypes import Array
from framewalk.formats.audio import Sound
from framewalk.presentation.results.choices import ResultChoices
from framewalk.presentation.results.drawing import draw_waveform
from framewalk.presentation.results.reading import ResultReading, item_of
from framewalk.presentation.results.run_values import RunValues, is_float, is_named
from framewalk.presentation.text import number_text

NEEDS = "floats or int16 along one long axis"
_USUAL_RATE = 16_000
_MIN_SUGGESTED, _SURELY_LONG = 128, 8000


def likelihood(name: str, values: RunValues) -> int:
    if (batch := _batch(values.numbers[name])) is None:
        return 0
    length, first = batch.shape[1], _samples(batch[0])
    if length < _MIN_SUGGESTED or values.images is not None:
        return 1
    if is_named(name, "audio|wav|speech|pcm"):
        return 8
    finite = first[np.isfinite(first)]
    swings = -2 <= finite.min(initial=0) < 0 < finite.max(initial=0) <= 2
    is_like_input = any(it.size == batch.size for it in values.inputs.values())
    if is_like_input and values.rate is not None:
        return 5
    return 5 if swings and (is_like_input or length >= _SURELY_LONG) else 1


def _batch(value: Array) -> Array | None:
    """By item, time and channel. Only an axis of 2 that is not the first holds channels."""
    if not value.size or not value.ndim or not (is_float(value) or value.dtype == np.int16):
        return None
    time = int(np.argmax(value.shape))
    others = [(axis, size) for axis, size in enumerate(value.shape) if axis != time and size > 1]
    across = [axis for axis, size in others if axis and size == 2]
    if value.shape[time] < 2 or len(across) > 1 or any(it and it not in across for it, _ in others):
        return None
    ordered = np.moveaxis(value, [time, *across], range(-1 - len(across), 0))
    return ordered.reshape(-1, value.shape[time], 1 + len(across))


def _samples(value: Array) -> Array:
    return value.astype(np.float32) / (1 if is_float(value) else 2**15)


def read(name: str, values: RunValues, choices: ResultChoices) -> ResultReading:
    batch = _batch(values.numbers[name])
    assert batch is not None
    item = item_of(len(batch), choices.item)
    sound = Sound(_samples(batch[item]), choices.rate or values.rate or _USUAL_RATE)
    notes = []
    if choices.rate is None:
        reason = "as in the input" if values.rate else "since nothing states one"
        notes.append(f"Suggested sample rate: {sound.rate:,} Hz, {reason}.")
    is_finite = np.isfinite(sound.samples)
    peak = float(np.abs(sound.samples[is_finite]).max(initial=0))
    notes.append(f"Its peak is {number_text(peak, 3)}{', and a player clips at 1' * (peak > 1)}.")
    if not is_finite.all():
        first = np.flatnonzero(~is_finite.all(axis=1))[0]
        notes.append(f"NaN or infinity, in red: {(~is_finite).sum():,}, from sample {first:,}.")
    return ResultReading(
        "waveform",
        str(sound),
        notes=notes,
        settings={"item": item, "rate": sound.rate},
        draw=partial(draw_waveform, sound.samples),
        sound=sound,
        items=len(batch),
    )
