"""Every error that Framewalk raises on purpose. A message names the cause and the next step."""

from collections.abc import Mapping
from pathlib import Path


class FramewalkError(Exception):
    """The base of every error. `node` is the name of the node to blame, or None."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.node = node

    def __str__(self) -> str:
        return self.message if self.node is None else f"{self.node}: {self.message}"


class FileError(FramewalkError):
    """A file cannot be read or written."""


class UsageError(FramewalkError):
    """The caller asked for something that makes no sense, such as a tensor that does not exist."""


class MissingInputs(UsageError):
    """A run lacks values for inputs, which are given by name with the types that they need."""

    def __init__(self, types: Mapping[str, object]) -> None:
        listed = ", ".join(f"{name} ({wanted})" for name, wanted in types.items())
        super().__init__(f"These inputs need values: {listed}.")
        self.names = list(types)


class GraphError(FramewalkError):
    """The graph is malformed."""


class OpError(FramewalkError):
    """An op refuses its inputs. Kernels leave `node` out; the executor fills it in."""


class ShapeError(OpError):
    """Shapes conflict with each other, or with what an op needs."""


class UnsupportedError(OpError):
    """TensorFlow may be able to do this, but Framewalk cannot."""


class LimitError(FramewalkError):
    """Something is beyond one of the limits in `framewalk.limits`."""


class AccessRefused(OpError):
    """An op asked for a file outside the allowed folders."""

    def __init__(self, message: str, path: Path, is_write: bool) -> None:
        super().__init__(message)
        self.path = path
        self.is_write = is_write
