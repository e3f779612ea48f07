"""The checksum of TensorFlow's checkpoints and record files."""

import google_crc32c


def masked_crc(*parts: bytes) -> int:
    """CRC32C, rotated and offset so that data which holds checksums still checks well."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
