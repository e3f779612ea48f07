"""Where a data set's samples come from. Like the rest of a set-up, it holds no tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from framewalk.errors import UsageError

EXPECTED_TOLERANCE = 1e-4


@dataclass(frozen=True)
class DataSet:
    """Tensors are named "path:port". With carried variables or `feedback`, it is a stream."""

    files: Mapping[str, Path] = field(default_factory=dict)  # a file or a folder, by input
    feedback: Mapping[str, str] = field(default_factory=dict)  # by input, the output that it takes
    block: int = 0  # of a sound, in its samples; 0 is what the input takes
    hop: int = 0  # from one block's start to the next one's; 0 is a whole block
    expected: Path | None = None
    judged: str = ""  # the output that `expected` is of, if there are several
    tolerance: float = EXPECTED_TOLERANCE
    opened: int | None = None  # the sample that a run is of

    def __post_init__(self) -> None:
        if min(self.block, self.hop, self.opened or 0) < 0:
            raise UsageError("A block, a hop or a sample's number cannot be below 0. Correct it.")

    @property
    def inputs(self) -> list[str]:
        """Those that it gives values to."""
        return [*self.files, *self.feedback]

    @property
    def tensors(self) -> list[str]:
        return [*self.inputs, *self.feedback.values(), *filter(None, [self.judged])]
