"""WAV files, spectrograms and mel-frequency cepstral coefficients."""

import io
import wave
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op

_FULL_SCALE = 2**15
_SAMPLE = np.dtype(np.int16)  # the wave module converts to and from the machine's byte order
_ENERGY_FLOOR = 1e-12  # keeps the logarithm of a silent band finite


def decode_wav_type(contents: Fact, *, desired_channels: int, desired_samples: int) -> list[Shape]:
    shapes.with_rank(contents.shape, 0, "The WAV data")
    sizes = (desired_samples, desired_channels)
    if min(sizes) < -1:
        raise ShapeError(f"The desired samples and channels must be -1 or more, but are {sizes}.")
    return [tuple([None if size == -1 else size for size in sizes]), ()]


@op("DecodeWav", Category.SIGNAL, rule=decode_wav_type)
def decode_wav(
    contents: Array, *, desired_channels: int, desired_samples: int
) -> tuple[Array, Array]:
    recorded, rate = _read_wav(contents.item())
    length = len(recorded) if desired_samples == -1 else desired_samples
    channels = recorded.shape[1] if desired_channels == -1 else desired_channels
    check_tensor_size((max(length, 1), channels), 4)
    sources = np.minimum(np.arange(channels), recorded.shape[1] - 1)  # the last channel repeats
    audio = np.zeros((length, channels), np.float32)
    audio[: len(recorded)] = recorded[:length, sources]
    return audio / _FULL_SCALE, np.array(rate)


def _read_wav(data: bytes) -> tuple[Array, int]:
    advice = "Feed the bytes of a 16-bit PCM WAV file."
    try:
        with wave.open(io.BytesIO(data)) as reader:
            header = reader.getparams()
            frames = reader.readframes(header.nframes)
    except (wave.Error, EOFError, RuntimeError) as error:
        raise OpError(f"This is not WAV data ({str(error) or 'cut short'}). {advice}") from None
    if header.sampwidth != _SAMPLE.itemsize:
        raise OpError(f"The WAV data has {8 * header.sampwidth}-bit samples. {advice}")
    if len(frames) != header.nframes * header.nchannels * header.sampwidth:
        raise OpError(f"The WAV data ends before its {header.nframes} samples do. {advice}")
    return np.frombuffer(frames, _SAMPLE).reshape(-1, header.nchannels), header.framerate


def encode_wav_type(audio: Fact, sample_rate: Fact) -> Shape:
    shapes.with_rank(audio.shape, 2, "The audio")
    return shapes.with_rank(sample_rate.shape, 0, "The sample rate")


@op("EncodeWav", Category.SIGNAL, rule=encode_wav_type)
def encode_wav(audio: Array, sample_rate: Array) -> Array:
    channels, rate = audio.shape[1], int(sample_rate)
    if not (0 < channels < 2**15 and 0 < rate * channels < 2**31):
        raise OpError(f"A WAV file cannot have {channels} channels at {rate} samples a second.")
    scaled = audio.astype(np.float64) * _FULL_SCALE
    samples = np.clip(np.trunc(scaled + np.copysign(0.5, scaled)), -_FULL_SCALE, _FULL_SCALE - 1)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setnchannels(channels)
        writer.setsampwidth(_SAMPLE.itemsize)
        writer.setframerate(rate)
        writer.writeframes(samples.astype(_SAMPLE).tobytes())
    return np.array(file.getvalue(), object)


def _fft_length(window_size: int) -> int:
    return 1 << (window_size - 1).bit_length()


def spectrogram_type(audio: Fact, *, window_size: int, stride: int) -> Shape:
    if window_size < 2 or stride < 1:
        raise ShapeError(
            f"The window must be over 1 and the stride over 0, not {window_size} and {stride}."
        )
    length, channels = shapes.with_rank(audio.shape, 2, "The audio")
    windows: Dim = max((length - window_size) // stride + 1, 0) if isinstance(length, int) else None
    return channels, windows, _fft_length(window_size) // 2 + 1


@op("AudioSpectrogram", Category.SIGNAL, rule=spectrogram_type)
def spectrogram(audio: Array, *, window_size: int, stride: int, magnitude_squared: bool) -> Array:
    fft_length = _fft_length(window_size)
    if len(audio) < window_size:
        return np.zeros((audio.shape[1], 0, fft_length // 2 + 1), np.float32)
    windows = sliding_window_view(audio.T, window_size, axis=1)[:, ::stride]
    check_tensor_size((*windows.shape[:2], fft_length), 8)
    hann = np.hanning(window_size + 1)[:-1]  # the periodic form
    spectrum = np.fft.rfft(windows * hann, fft_length)
    power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32)
    return power if magnitude_squared else np.sqrt(power)


def mfcc_type(spectrogram: Fact, sample_rate: Fact, *, dct_coefficient_count: int) -> Shape:
    shapes.with_rank(sample_rate.shape, 0, "The sample rate")
    if dct_coefficient_count < 1:
        raise ShapeError(f"dct_coefficient_count must be positive, not {dct_coefficient_count}.")
    return *shapes.with_rank(spectrogram.shape, 3, "The spectrogram")[:2], dct_coefficient_count


@op("Mfcc", Category.SIGNAL, rule=mfcc_type)
def mfcc(
    spectrogram: Array,
    sample_rate: Array,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Array:
    bands, bins, rate = filterbank_channel_count, spectrogram.shape[2], int(sample_rate)
    low, high = lower_frequency_limit, upper_frequency_limit
    if dct_coefficient_count > bands:
        raise OpError(f"{bands} bands cannot give {dct_coefficient_count} coefficients.")
    if rate < 1 or bins < 2 or not 0 <= low < high < np.inf:
        raise OpError(
            f"There are no mel bands from {low:g} to {high:g} Hz in {bins} frequencies "
            f"at a sample rate of {rate}."
        )
    check_tensor_size((max(bins, dct_coefficient_count, spectrogram[..., 0].size), bands), 8)
    bin_width = 0.5 * rate / (bins - 1)
    first, last = int(1.5 + low / bin_width), int(high / bin_width)
    if last >= bins:  # TensorFlow logs an error and gives zeros
        return np.zeros((*spectrogram.shape[:2], dct_coefficient_count), np.float32)
    magnitudes = np.sqrt(spectrogram[..., first : last + 1].astype(np.float64))
    energies = magnitudes @ _mel_weights(first, last, bin_width, low, high, bands)
    angles = np.outer(np.arange(bands) + 0.5, np.arange(dct_coefficient_count)) * np.pi / bands
    return np.log(np.maximum(energies, _ENERGY_FLOOR)) @ (np.sqrt(2 / bands) * np.cos(angles))


@lru_cache(maxsize=4)
def _mel_weights(
    first: int, last: int, bin_width: float, low: float, high: float, bands: int
) -> Array:
    """Overlapping triangles, evenly spaced in mels: a row per frequency and a column per band."""
    mels = np.log1p(np.arange(first, last + 1) * bin_width / 700)
    edges, spacing = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2, retstep=True)
    return np.maximum(1 - np.abs(mels[:, None] - edges[1:-1]) / spacing, 0)
