import numpy as np
import pytest

from framewalk.errors import OpError, ShapeError
from tests.ops.harness import run_op


def test_decoding_pads_the_samples_and_repeats_the_last_channel():
    wav = run_op("EncodeWav", [[0.5], [-2.0]], 8000)
    audio, rate = run_op("DecodeWav", wav, desired_channels=2, desired_samples=3)
    assert (audio.tolist(), rate) == ([[0.5, 0.5], [-1, -1], [0, 0]], 8000)


def test_other_bytes_are_not_taken_for_audio():
    with pytest.raises(OpError, match="16-bit PCM WAV"):
        run_op("DecodeWav", b"speech.wav")


def test_a_tone_peaks_at_its_frequency():
    tone = np.sin(2 * np.pi * np.arange(256, dtype=np.float32) * 5 / 64)[:, None]
    spectrogram = run_op("AudioSpectrogram", tone, window_size=64, stride=64)
    assert spectrogram.argmax(axis=2).tolist() == [[5, 5, 5, 5]]
    np.testing.assert_allclose(spectrogram.max(), 16, rtol=1e-4)


def test_a_short_signal_is_not_padded_silently():
    with pytest.raises(ShapeError, match="needs 4 elements along an axis that has 2"):
        run_op("RFFT", [1.0, 2.0], [4])
