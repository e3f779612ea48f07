"""The parts of picture files that Pillow reads otherwise than TensorFlow does."""

import struct
import zlib

import numpy as np

from framewalk.dtypes import Array

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_PNG_CHUNK = struct.Struct(">I4s")  # its length and kind, which its data and a checksum follow
# Where the pixels start, the width, the height, the bits of a pixel, and the compression.
_BMP_HEADER = struct.Struct("<10xI4xii2xHI")
_BMP_UNCOMPRESSED = (0, 3)


def without_png_metadata(data: bytes) -> bytes:
    """Drop a PNG's text, and any optional chunk that is damaged. Pillow refuses the file for them.

    Any other kind of file is returned as it is.
    """
    if not data.startswith(_PNG_SIGNATURE):
        return data
    kept, start = bytearray(_PNG_SIGNATURE), len(_PNG_SIGNATURE)
    while start + _PNG_CHUNK.size <= len(data):
        length, kind = _PNG_CHUNK.unpack_from(data, start)
        chunk = data[start : start + _PNG_CHUNK.size + length + 4]
        is_damaged = kind[:1].islower() and zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:])
        if kind not in _PNG_METADATA and not is_damaged:
            kept += chunk
        start += len(chunk)
    return bytes(kept)


def bmp_pixels(data: bytes) -> Array:
    """As they are stored: a palette's indices, RGB, or RGB and a fourth byte.

    Raises ValueError for a file that holds anything else.
    """
    if len(data) < _BMP_HEADER.size:
        raise ValueError("its header is cut short.")
    start, width, height, bits, compression = _BMP_HEADER.unpack_from(data)
    if bits not in (8, 24, 32) or compression not in _BMP_UNCOMPRESSED:
        raise ValueError("a BMP must be uncompressed, with 8, 24 or 32 bits a pixel. Use a PNG.")
    depth = bits // 8
    row = (width * depth + 3) // 4 * 4
    if width <= 0 or not height or len(data) < start + row * abs(height):
        raise ValueError("it does not hold the pixels that its header states.")
    rows = np.frombuffer(data, np.uint8, row * abs(height), start).reshape(-1, row)
    pixels = rows[:: -1 if height > 0 else 1, : width * depth].reshape(-1, width, depth)
    return pixels[..., [2, 1, 0, 3][:depth] if depth > 1 else [0]]
