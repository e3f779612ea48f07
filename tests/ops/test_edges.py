"""TensorFlow's values at the edges. tests/oracle/test_extremes.py draws many more."""

import io

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

from framewalk.formats.images import ImageOptions, read_image
from tests.ops.harness import run_op
from tests.ops.pictures import AWKWARD_CHUNKS, with_chunk

RGBA = np.arange(60, dtype=np.uint8).reshape(3, 5, 4)


def file_of(pixels, file_format, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, file_format, **options)
    return file.getvalue()


def test_a_cast_saturates_whole_vectors_and_wraps_the_rest():
    assert run_op("Cast", [300.0, -1.0] * 33, DstT="uint8").tolist() == [255, 0] * 32 + [44, 255]


@pytest.mark.parametrize(
    ("dtype", "first", "last"),
    [("int8", -128, 0), ("uint16", 0, 0), ("int32", -(2**31), -(2**31)), ("uint32", 2**31, 0)],
)
@pytest.mark.parametrize("value", [np.nan, np.inf, -1e30])
def test_a_cast_of_what_no_integer_holds(value, dtype, first, last):
    assert run_op("Cast", [value] * 33, DstT=dtype).tolist() == [first] * 32 + [last]


def test_float16_reductions_overflow():
    hundreds = np.full(5000, 100, np.float16)
    assert run_op("Mean", hundreds, 0) == run_op("EuclideanNorm", hundreds, 0) == np.inf
    assert run_op("Mean", hundreds.astype(ml_dtypes.bfloat16), 0) == 100


@pytest.mark.parametrize(("dtype", "stall"), [(np.float16, 2048), (ml_dtypes.bfloat16, 256)])
def test_running_totals_of_halves_stall(dtype, stall):
    ones, ids = np.ones(5000, dtype), np.zeros(5000, np.int32)
    assert run_op("Cumsum", ones, 0)[-1] == stall
    assert run_op("SegmentSum", ones, ids) == run_op("UnsortedSegmentSum", ones, ids, 1) == stall
    assert run_op("AddN", [dtype(stall), dtype(1), dtype(1)]) == stall


def test_area_resizing_keeps_an_infinity():
    resized = run_op("ResizeArea", np.full((1, 7, 7, 1), -np.inf, np.float32), [3, 5])
    assert (resized == -np.inf).all()


@pytest.mark.parametrize(
    "file",
    [file_of(RGBA, "BMP"), file_of(RGBA, "WEBP", lossless=True)]
    + [with_chunk(file_of(RGBA, "PNG"), chunk) for chunk in AWKWARD_CHUNKS.values()],
    ids=["BMP", "WebP", *AWKWARD_CHUNKS],
)
def test_pictures_that_tensorflow_decodes(file):
    assert (
        run_op("DecodeImage", file, channels=4, expand_animations=False).tolist() == RGBA.tolist()
    )
    fed = read_image(io.BytesIO(file), ImageOptions(channel_order="RGBA"), "uint8")
    assert fed.tolist() == RGBA.tolist()
