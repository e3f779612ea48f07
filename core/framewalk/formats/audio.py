"""A sound as a tensor. A wrong rate or length is silent, so each choice is an option."""

import io
import math
import os
import sys
import wave
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, UsageError
from framewalk.files import atomic_write
from framewalk.formats import fitting
from framewalk.formats.reading import opened
from framewalk.graph.types import Shape, TensorType, format_shape
from framewalk.limits import MAX_SAMPLE_RATE, check_tensor_size
from framewalk.wording import counted

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")

_MAX_CHANNELS = 8  # a longer axis is time
_BLOCK_FRAMES = 2**16


class Sound(NamedTuple):
    """Samples from -1 to 1, as tf.audio.decode_wav gives them."""

    samples: Array  # float32, [length, channels]
    rate: int

    def __str__(self) -> str:
        length, channels = self.samples.shape
        return (
            f"{self.rate:,} Hz, {counted(channels, 'channel')}, "
            f"{counted(length, 'sample')} ({length / self.rate:.2f} s)"
        )


@dataclass(frozen=True)
class AudioOptions:
    """How a sound becomes a tensor. None keeps the file's own, where the input allows it."""

    rate: int | None = None
    channels: int | None = None
    length: int | None = None  # in samples at `rate`; the end is cut, or padded with silence


def is_sound(path: Path, head: bytes = b"") -> bool:
    is_wave = head[:4] == b"RIFF" and head[8:12] == b"WAVE"
    return is_wave or path.suffix.lower() in AUDIO_SUFFIXES


def read_sound(path: Path) -> Sound:
    import soundfile

    # By its name, since an error in reading a Python file would be printed and lost.
    name = str(path) if sys.platform == "win32" else os.fsencode(path)
    with opened(path):
        try:
            with soundfile.SoundFile(name) as sound:
                _check_rate(rate := sound.samplerate)
                parts = [np.zeros((0, sound.channels), np.float32)]
                # A damaged header may state any length, so only what is there is counted.
                while len(part := sound.read(_BLOCK_FRAMES, "float32", always_2d=True)):
                    check_cancelled()
                    check_tensor_size((len(parts) * _BLOCK_FRAMES, sound.channels), 4)
                    parts.append(part)
        except (soundfile.SoundFileError, TypeError) as error:  # the latter for a .raw file
            raise FileError(
                f"{path} is damaged, or not a sound that can be read. Save it as WAV or FLAC."
            ) from error
    if len(parts) == 1:
        raise FileError(f"{path} holds no samples. Check that it is the right file.")
    return Sound(np.concatenate(parts), rate)


def save_sound(path: Path, sound: Sound) -> None:
    """As a WAV file of floats, so that nothing is rounded or clipped."""
    import soundfile

    encoded = io.BytesIO()  # an error in writing a Python file would be printed and lost
    soundfile.write(encoded, sound.samples, sound.rate, "FLOAT", format="WAV")
    with atomic_write(path) as file:
        file.write(encoded.getbuffer())


def _check_rate(rate: int) -> None:
    if not 1 <= rate <= MAX_SAMPLE_RATE:
        raise UsageError(f"A sample rate must be from 1 to {MAX_SAMPLE_RATE:,} Hz. Correct it.")


def converted(sound: Sound, options: AudioOptions) -> Sound:
    samples, rate = sound.samples, sound.rate if options.rate is None else options.rate
    _check_rate(rate)
    if any(it is not None and it < 1 for it in (options.channels, options.length)):
        raise UsageError("A sound needs 1 or more channels and samples. Correct the options.")
    have, channels = samples.shape[1], options.channels or samples.shape[1]
    resampled = math.ceil(len(samples) * rate / sound.rate)
    length = options.length or resampled
    check_tensor_size((max(length, resampled), channels), 8)
    if channels == 1 < have:
        samples = samples.mean(axis=1, keepdims=True)
    elif have not in (1, channels):
        raise UsageError(f"The sound has {have} channels, not {channels}. Mix it to that number.")
    if rate != sound.rate:
        from scipy.signal import resample_poly

        samples = resample_poly(samples, rate, sound.rate)
    fitted = np.zeros((length, channels), np.float32)
    fitted[:resampled] = samples[:length]
    return Sound(fitted, rate)


def fitted(sound: Sound, options: AudioOptions, wanted: Shape) -> Sound:
    """With the channels and the length that a tensor of this shape holds."""
    if wanted is None:
        return converted(sound, replace(options, channels=options.channels or 1))
    time, across = _axes(wanted, options.channels)
    length, channels = wanted[time], 1 if across is None else wanted[across]
    return converted(
        sound,
        AudioOptions(
            options.rate,
            options.channels or (channels if isinstance(channels, int) else None),
            options.length or (length if isinstance(length, int) else None),
        ),
    )


def story(path: Path, options: AudioOptions, wanted: Shape, is_encoded: bool) -> str:
    """What the file holds, and what was done to it."""
    sound = read_sound(path)
    made = converted(sound, options) if is_encoded else fitted(sound, options, wanted)
    length, channels = made.samples.shape
    extra = length - math.ceil(len(sound.samples) * made.rate / sound.rate)
    changes = [
        f"resampled to {made.rate:,} Hz" * (made.rate != sound.rate),
        f"mixed to {counted(channels, 'channel')}" * (channels != sound.samples.shape[1]),
        f"{'padded' if extra > 0 else 'cut'} to {counted(length, 'sample')}" * bool(extra),
    ]
    return "; ".join(filter(None, [str(sound), *changes]))


def wav_bytes(sound: Sound) -> bytes:
    """In 16 bits, which is all that DecodeWav reads."""
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((sound.samples.shape[1], 2, sound.rate, len(sound.samples), "NONE", ""))
        writer.writeframes(_sixteen_bits(sound.samples).tobytes())
    return file.getvalue()


def _sixteen_bits(samples: Array) -> Array:
    return np.rint(np.nan_to_num(samples).clip(-1, 1 - 2**-15) * 2**15).astype(np.int16)


def as_tensor(sound: Sound, wanted: TensorType) -> Array:
    samples = sound.samples
    if wanted.dtype == "int16":
        samples = _sixteen_bits(samples)
    elif wanted.dtype is not None and not dtypes.is_float(wanted.dtype):
        raise UsageError(f"A sound becomes floats or int16, not {wanted.dtype}. Use a .npy file.")
    length, channels = samples.shape
    if wanted.shape is None:
        return fitting.fit_dtype(samples[:, 0] if channels == 1 else samples, wanted.dtype)
    time, across = _axes(wanted.shape, channels)
    shape = [1] * len(wanted.shape)
    shape[time] = length
    if across is not None:
        shape[across] = channels
    ordered = samples.T if across is not None and across < time else samples
    return fitting.fit_dtype(np.ascontiguousarray(ordered).reshape(shape), wanted.dtype)


def _axes(wanted: Shape, channels: int | None) -> tuple[int, int | None]:
    """Which axis is time, and which one holds the channels if any does."""
    dims = wanted or ()
    fixed = {axis: dim for axis, dim in enumerate(dims) if isinstance(dim, int) and dim != 1}
    long = [axis for axis, dim in fixed.items() if dim > _MAX_CHANNELS]
    short = [axis for axis in fixed if axis not in long]
    unknown = [axis for axis, dim in enumerate(dims) if not isinstance(dim, int)]
    # In [batch, frames, 40] the long axis holds features, and a sound cut to it would be nonsense.
    has_frames = long and any(0 < axis < long[0] for axis in unknown)
    if len(long) > 1 or len(short) > 1 or has_frames or not (long or unknown):
        raise UsageError(
            f"The input takes {format_shape(wanted)}, which is not a waveform. Compute the "
            "features that the model expects, and save them as .npy."
        )
    if short or (channels or 1) == 1:
        return (long or unknown)[-1], short[0] if short else None
    if len(long + unknown) < 2:
        raise UsageError(f"{format_shape(wanted)} has no axis for channels. Choose 1 channel.")
    time = long[0] if long else unknown[-2]
    return time, next(axis for axis in reversed(unknown) if axis != time)
