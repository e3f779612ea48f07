"""A box within a tensor, as partitioned variables are saved and restored."""

import re
from dataclasses import dataclass
from typing import Self

from framewalk.errors import OpError
from framewalk.graph.attrs import as_text
from framewalk.schemas import Proto

_WHOLE_AXIS = (0, -1)
_SPEC = re.compile(r" *((?:\d{1,18} +)+)((?:-|\d{1,18},\d{1,18})(?::(?:-|\d{1,18},\d{1,18}))*) *")


@dataclass(frozen=True)
class Slice:
    """The region of a partitioned tensor that one checkpoint entry holds."""

    full_shape: tuple[int, ...]
    extents: tuple[tuple[int, int], ...]  # a start and a length for each axis

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Self:
        return cls(shape, (_WHOLE_AXIS,) * len(shape))

    @classmethod
    def parse(cls, spec: bytes) -> Self | None:
        """Read the full shape and then the extents, as in "4 3 0,2:-". None if `spec` is empty."""
        if not spec:
            return None
        if parts := _SPEC.fullmatch(as_text(spec)):
            pairs = [text.partition(",") for text in parts[2].split(":")]
            extents = [(int(a), int(b)) if comma else _WHOLE_AXIS for a, comma, b in pairs]
            parsed = cls(tuple(map(int, parts[1].split())), tuple(extents))
            if parsed.is_valid and all(length for _, length in extents):
                return parsed
        raise OpError(
            f"{as_text(spec)!r} is not a slice. Give the full shape, and then for each axis "
            "a start and a length that lie within it, or a dash: '4 3 0,2:-'."
        )

    @classmethod
    def from_proto(cls, proto: Proto, full_shape: tuple[int, ...]) -> Self:
        extents = [(e.start, e.length if e.HasField("length") else -1) for e in proto.extent]
        return cls(full_shape, tuple(extents))

    def fill_proto(self, proto: Proto) -> None:
        for start, length in self.extents:
            proto.extent.add(**({} if length < 0 else {"start": start, "length": length}))

    @property
    def is_valid(self) -> bool:
        return len(self.extents) == len(self.full_shape) and all(
            0 <= start <= stop <= size
            for (start, stop), size in zip(self.bounds, self.full_shape, strict=True)
        )

    @property
    def bounds(self) -> list[tuple[int, int]]:
        return [
            (0, size) if length == -1 else (start, start + length)
            for (start, length), size in zip(self.extents, self.full_shape, strict=True)
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in self.bounds)

    def overlap(self, other: "Slice") -> tuple[slice, ...]:
        """The part of this slice's own array that `other` also covers."""
        return tuple(
            slice(max(other_start - start, 0), max(min(other_stop, stop) - start, 0))
            for (start, stop), (other_start, other_stop) in zip(
                self.bounds, other.bounds, strict=True
            )
        )

    def key(self, name: bytes) -> bytes:
        """Where a table keeps this slice of a tensor: an encoding that sorts as its parts do."""
        escaped = re.sub(b"[\0\xff]", lambda byte: byte[0] + bytes([byte[0][0] ^ 0xFF]), name)
        numbers = [_ordered_signed(number) for extent in self.extents for number in extent]
        return b"".join([b"\0", escaped, b"\0\1", _ordered(len(self.extents)), *numbers])


def _ordered(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size, "big")


def _ordered_signed(number: int) -> bytes:
    """Two's complement, with one leading bit flipped for each byte of its length."""
    size = max(number, ~number).bit_length() // 7 + 1
    flipped = (1 << size) - 1 << 7 * size
    return (number % (1 << 8 * size) ^ flipped).to_bytes(size, "big")
