"""Image and detection ops: tricky values, and messages."""

import struct
import zlib

import numpy as np
import pytest

from framewalk import FramewalkError
from tests.ops.harness import run_op

IMAGE = np.ones((1, 2, 2, 1), np.float32)


@pytest.mark.parametrize(
    ("attrs", "want"),
    [
        ({}, [0, 6, 12, 12]),
        ({"align_corners": True}, [0, 4, 8, 12]),
        ({"half_pixel_centers": True}, [0, 3, 9, 12]),
    ],
)
def test_the_three_alignments(attrs, want):
    resized = run_op("ResizeBilinear", np.uint8([0, 12]).reshape(1, 1, 2, 1), [1, 4], **attrs)
    np.testing.assert_allclose(resized.ravel(), want, rtol=1e-6)


def test_suppression_takes_flipped_corners_and_keeps_an_overlap_at_the_threshold():
    boxes = np.float32([[0, 0, 1, 1], [1, 1, 0, 0], [0, 0, 1, 0.5]])
    assert run_op("NonMaxSuppressionV2", boxes, [0.9, 0.9, 0.1], 3, 0.5).tolist() == [0, 2]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_round_trip(channels):
    pixels = np.random.default_rng(channels).integers(256, size=(5, 4, channels), dtype=np.uint8)
    np.testing.assert_array_equal(run_op("DecodePng", run_op("EncodePng", pixels)), pixels)


def png_header(side, bit_depth):
    """A colour PNG that ends where its pixels would begin."""
    chunks = b"IHDR" + struct.pack(">IIBBBBB", side, side, bit_depth, 2, 0, 0, 0), b"IDAT"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("DecodePng", [png_header(9000, 8)], {}, "the limit is"),
        ("DecodePng", [png_header(2**20, 8)], {}, "exceeds limit"),
        ("DecodePng", [png_header(4, 8)], {}, "cannot be decoded"),
        ("DecodePng", [png_header(4, 16)], {"dtype": "uint16"}, "only 8 bits"),
        ("DecodeJpeg", [b"text"], {}, "not a JPEG or PNG or GIF"),
        ("ResizeBilinear", (IMAGE, [2**20, 2**20]), {}, "the limit is"),
        (
            "ResizeBilinear",
            (IMAGE, [3, 3]),
            {"align_corners": True, "half_pixel_centers": True},
            "cannot both",
        ),
        ("CropAndResize", (IMAGE, [[0.0, 0, 1, 1]], [-1], [2, 2]), {}, "Box index -1"),
    ],
)
def test_bad_inputs_are_named(op, inputs, attrs, message):
    with pytest.raises(FramewalkError, match=message):
        run_op(op, *inputs, **attrs)
