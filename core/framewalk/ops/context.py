"""What a kernel or rule that is not pure may ask for, through its `context` keyword."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from framewalk.ops.facts import Fact
from framewalk.ops.values import Access, Resource, Value

R = TypeVar("R", bound=Resource)


class RunContext(Protocol):
    """What a kernel may ask of the run that it is part of."""

    @property
    def node(self) -> str:
        """The path of the node that is running."""

    @property
    def iteration(self) -> int:
        """Of the innermost frame that the node is in, which is 0 unless that is a loop."""

    @property
    def replaying(self) -> bool:
        """True while a run is repeated up to a what-if. No file is written a second time."""

    @property
    def is_loading(self) -> bool:
        """True while a model's own initialisers run, before its first run."""

    def shared(self, name: str, create: Callable[[], R]) -> R:
        """The resource with this name, which outlives the run. It is created on first use."""

    def log(self, resource: Resource, access: Access, slot: int = 0, value: Value = None) -> None:
        """Tell the recording, if there is one, what has just happened to a resource."""

    def random(self, *seeds: int) -> np.random.Generator:
        """A generator seeded by the run, the node, the iteration and `seeds`."""

    def readable(self, path: bytes) -> Path:
        """The resolved path, if it is in the model's folder or the granted one; else an error."""

    def writable(self, path: bytes) -> Path:
        """The resolved path, if it is in the granted folder; else an error."""

    def emit(self, text: str) -> None:
        """Show what a Print op prints."""

    def note_runtime(self, name: str) -> None:
        """Note that another runtime has computed this step."""

    def start_clock(self) -> None:
        """What this step has done so far was setting up, which a profile leaves out."""


class RuleContext(Protocol):
    """Lets the rule of a write tell the rule of a read what it may find."""

    @property
    def node(self) -> str:
        """The path of the node that is being typed."""

    def store(self, cell: str, item: Fact) -> None:
        """Note that `item` may be put in a cell."""

    def load(self, cell: str) -> Fact | None:
        """What holds for all that may be put in a cell, or None if nothing is, so far."""

    def wait(self) -> None:
        """Give up on this node for now, if more may yet be learned; otherwise return."""
