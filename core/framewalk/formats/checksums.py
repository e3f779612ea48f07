"""The checksum of TensorFlow's checkpoints and record files."""

from collections.abc import Iterable

import google_crc32c


def masked_crc(*parts: bytes) -> int:
    """CRC32C, rotated and offset so that data which holds checksums still checks well."""
    return masked_crc_of_stream(parts)


def masked_crc_of_stream(parts: Iterable[bytes]) -> int:
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
