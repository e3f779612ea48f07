"""PNG files with chunks that a strict reader refuses."""

import zlib

_AFTER_HEADER = 33


def _chunk(kind, data, checksum=None):
    checksum = zlib.crc32(kind + data) if checksum is None else checksum
    return len(data).to_bytes(4) + kind + data + checksum.to_bytes(4)


AWKWARD_CHUNKS = {
    "large text": _chunk(b"zTXt", b"note\0\0" + zlib.compress(b"a" * 3_000_000)),
    "damaged text": _chunk(b"tEXt", b"note\0words", checksum=1),
    "text packed in an unknown way": _chunk(b"zTXt", b"note\0\7words"),
    "damaged resolution": _chunk(b"pHYs", bytes(9), checksum=1),
}


def with_chunk(png, chunk):
    return png[:_AFTER_HEADER] + chunk + png[_AFTER_HEADER:]
