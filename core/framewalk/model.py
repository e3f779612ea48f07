"""A loaded model: the object behind the library, the commands and the window."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.analysis.problems import Problem, find_problems
from framewalk.debug.debugger import Debugger
from framewalk.debug.runner import Setup
from framewalk.dtypes import Array
from framewalk.engine.machine import Machine
from framewalk.engine.request import Requests
from framewalk.engine.state import Sandbox, State
from framewalk.errors import UsageError
from framewalk.formats.loading import read_model
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body
from framewalk.graph.nodes import TensorRef
from framewalk.graph.types import Dim
from framewalk.inference import Types, infer
from framewalk.ops.values import Value
from framewalk.startup import loaded_state

PathLike = str | os.PathLike[str]


def load(
    path: PathLike, writable: PathLike | None = None, *, tags: str | Iterable[str] | None = None
) -> "Model":
    """Open a model's file or folder. `writable` is the one folder in which its ops may write.

    `tags`, such as "train" or ["serve", "gpu"], choose among a SavedModel's graphs.
    """
    chosen = tags.split(",") if isinstance(tags, str) else list(tags or ())
    return Model(read_model(Path(path), chosen or None), writable)


class Model:
    def __init__(self, file: ModelFile, writable: PathLike | None = None) -> None:
        self.file = file
        self.root = Body(file.graph)
        self.requests = Requests(self.root, file.signatures.values())
        self.writable = None if writable is None else Path(writable).absolute()

    @property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.file.path and self.file.path.parent, self.writable)

    @cached_property
    def loaded_state(self) -> State:
        """The variables and tables as the files have them. Read on first use, and never changed."""
        return loaded_state(self.file, self.root, self.sandbox)

    @cached_property
    def state(self) -> State:
        """The variables and tables as the runs so far have left them."""
        return self.loaded_state.copy()

    def run(
        self,
        fetches: Iterable[str],
        feeds: Mapping[str, Any] | None = None,
        targets: Iterable[str] = (),
        *,
        stand_ins: Mapping[str, Any] | None = None,
    ) -> list[Array]:
        """The values of `fetches`. `targets` are nodes to run for their effects.

        A stand-in replaces a node's output each time that the node would run, so unlike a feed
        it also works inside a branch, a loop or a function.
        """
        request = self.requests.make(fetches, feeds or {}, targets, stand_ins)
        machine = Machine(request, self.state, self.sandbox)
        machine.advance()
        self.state.runs += 1
        return list(map(_handed_out, machine.results(), request.fetches))

    def infer(self, inputs: Mapping[str, Sequence[Dim] | None] | None = None) -> Types:
        """The type of every tensor. `inputs` gives shapes to inputs, to narrow the rest."""
        types = infer(self.root, self.requests.given_shapes(inputs or {}))
        types.aliases = self.requests.public_names
        return types

    def debug(
        self,
        fetches: Iterable[str],
        feeds: Mapping[str, Any] | None = None,
        memory_budget: int = 2**30,
        *,
        targets: Iterable[str] = (),
        stand_ins: Mapping[str, Any] | None = None,
    ) -> Debugger:
        """A debugger at the start of such a run. It works on its own copy of the variables.

        Recorded values beyond `memory_budget` bytes move to a temporary file.
        """
        request = self.requests.make(fetches, feeds or {}, targets, stand_ins)
        setup = Setup(request, self.state.copy(), self.sandbox, memory_budget)
        return Debugger(setup, self.requests)

    def check(self) -> list[Problem]:
        """What is wrong with the graph, as far as can be told without a run. Errors come first."""
        return find_problems(self.root, self.infer())

    def reset(self) -> None:
        """Put the variables back to their values just after loading."""
        vars(self).pop("state", None)


def _handed_out(value: Value, tensor: TensorRef) -> Array:
    """A copy, since the value may be a constant or a variable's own."""
    if not isinstance(value, np.ndarray):
        message = f"It is a {value}, which is not an array. Fetch an op that reads from it."
        raise UsageError(message, tensor.node)
    return value.copy()
