"""The type of a tensor: a dtype and a shape, either of which may be partly unknown."""

from dataclasses import dataclass
from typing import TypeAlias

from framewalk import dtypes

Dim: TypeAlias = int | str | None  # a size, a symbol such as "batch", or unknown
Shape: TypeAlias = tuple[Dim, ...] | None  # None when even the rank is unknown


def format_shape(shape: Shape) -> str:
    if shape is None:
        return "[…]"
    return f"[{','.join('?' if dim is None else str(dim) for dim in shape)}]"


@dataclass(frozen=True, slots=True)
class TensorType:
    """What is known of a tensor before a run."""

    dtype: str | None
    shape: Shape

    @classmethod
    def of(cls, array: dtypes.Array) -> "TensorType":
        return cls(dtypes.name_of(array.dtype), array.shape)

    def __str__(self) -> str:
        return f"{self.dtype or '?'}{format_shape(self.shape)}"

    @property
    def label(self) -> str:
        """The short form that goes on an edge: f32[1,10]."""
        return f"{dtypes.short_name(self.dtype)}{format_shape(self.shape)}"
