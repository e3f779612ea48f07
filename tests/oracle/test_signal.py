import numpy as np
import pytest

from tests.ops.harness import run_op
from tests.oracle.harness import check_op, check_op_fails, draw, seeded
from tests.oracle.verdicts import check_op_or_refusal

SUFFIXES = {"": 1, "2D": 2, "3D": 3}
PRECISIONS = [("float32", "complex64"), ("float64", "complex128")]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("op", ["FFT", "IFFT"])
def test_complex_transforms(op, suffix):
    rng = seeded(op, suffix)
    for _, dtype in PRECISIONS * 3:
        shape = rng.choice([0, 1, 2, 3, 4, 5, 8], SUFFIXES[suffix] + rng.integers(2))
        check_op(op + suffix, draw(rng, shape, dtype))
    check_op_fails(op + suffix, np.complex64(1))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("op", ["RFFT", "IRFFT"])
def test_real_transforms(op, suffix):
    rng, rank = seeded(op, suffix), SUFFIXES[suffix]
    for real, pair in PRECISIONS * 6:
        shape = rng.integers(1, 8, rank + rng.integers(2))
        lengths = np.maximum(shape[-rank:] + rng.choice([-2, -1, 0, 0, 0, 1], rank), 1)
        x = draw(rng, shape, real if op == "RFFT" else pair)
        check_op_or_refusal(op + suffix, x, np.int32(lengths), Treal=real, Tcomplex=pair)


@pytest.mark.parametrize(("shape", "length"), [((0, 4), 4), ((2, 0), 0), ((2, 4), -1)])
def test_empty_real_transforms(shape, length):
    check_op_or_refusal("RFFT", np.ones(shape, np.float32), [length])
    check_op_or_refusal("IRFFT", np.ones(shape, np.complex64), [length])


@pytest.mark.parametrize("shape", [(9, 1), (6, 3), (0, 2)])
def test_wav_files(shape):
    audio = draw(seeded(shape), shape, low=-1.2, high=1.2)
    audio[:2] = np.float32(-2.5 / 2**15)
    (wav,), _ = check_op("EncodeWav", audio, 8000)
    for channels, samples in [(-1, -1), (1, 4), (4, 12), (2, 0), (-2, 1)]:
        check_op_or_refusal("DecodeWav", wav, desired_channels=channels, desired_samples=samples)


def test_damaged_wav_files():
    wav = run_op("EncodeWav", np.ones((8, 1), np.float32), 8000).item()
    for damaged in (b"", wav[:20], wav[:-3], b"RIFX" + wav[4:], wav[:34] + b"\x08" + wav[35:]):
        check_op_fails("DecodeWav", damaged)


@pytest.mark.parametrize(
    ("window", "stride"), [(2, 1), (16, 5), (30, 40), (64, 1), (65, 1), (1, 1)]
)
def test_spectrogram(window, stride):
    audio = draw(seeded(window), (64, 2))
    for squared in (False, True):
        check_op_or_refusal(
            "AudioSpectrogram", audio, window_size=window, stride=stride, magnitude_squared=squared
        )


@pytest.mark.parametrize("trial", range(16))
def test_mfcc(trial):
    rng = seeded("mfcc", trial)
    check_op_or_refusal(
        "Mfcc",
        draw(rng, (2, rng.integers(4), rng.choice([9, 65, 257])), low=0),
        int(rng.choice([6000, 8000, 16000])),
        lower_frequency_limit=float(rng.choice([0, 20, 300])),
        upper_frequency_limit=float(rng.choice([200, 3000, 4000])),
        filterbank_channel_count=int(rng.choice([8, 13, 40])),
        dct_coefficient_count=int(rng.choice([1, 8, 13])),
    )
