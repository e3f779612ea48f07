"""One finding about one node."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal[
    "shape-conflict",
    "dtype-conflict",
    "invalid-bitcast",
    "frozen-ref",
    "missing-input",
    "duplicate-name",
    "malformed-node",
    "cycle",
    "mixed-frames",
    "malformed-loop",
    "index-out-of-range",
    "invalid-value",
    "unknown-op",
    "unsupported",
    "unused-write",
    "growing-shape",
    "non-finite-constant",
    "training-flag",
    "too-large",
    "endless-recursion",
    "unreadable-weights",
    "refused",
    "needs-flex",
    "untested",
    "unrestored-variable",
    "uninitialised-table",
    "training-mode",
    "random-output",
    "device-pin",
    "gpu-only-op",
    "fixed-batch",
]


@dataclass(frozen=True)
class Problem:
    """An error must fail. A warning only looks wrong, or is something that Framewalk cannot do."""

    severity: Literal["error", "warning"]
    node: str  # its path
    message: str  # the cause, and the next step
    kind: Kind

    def __str__(self) -> str:
        return f"{self.severity}: {self.node}: {self.message}"
