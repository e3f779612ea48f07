"""A run as the tensors that it computed from its inputs, without the plumbing between them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.debug.provenance import Origin, Write, passes_on, sources, value_of
from framewalk.debug.run import Run
from framewalk.debug.steps import Output, Step, latest
from framewalk.dtypes import Array
from framewalk.graph.nodes import TensorRef
from framewalk.graph.quantisation import Quantisation
from framewalk.graph.traits import LITERALS, Trait
from framewalk.ops.registry import Category, declaration_of
from framewalk.ops.values import Value
from framewalk.presentation.text import describe_when

_MOVING = frozenset(
    {
        Trait.REARRANGES,
        Trait.CONVERTS,
        Trait.SUBSCRIPTS,
        Trait.COPIES,
        Trait.CONCATENATES,
        Trait.READS_LIST,
    }
)
_HEAVY = frozenset({Trait.LAYER, Trait.MULTIPLIES_MATRICES, Trait.CONTRACTS})


@dataclass(eq=False)
class Computed:
    """One value that depends on a run's inputs."""

    index: int  # its place in the trace, after all of its sources
    path: str  # of its node
    origin: Origin | Array  # a tensor from a dump has no step
    shape: tuple[int, ...]
    dtype: str  # empty for a list or a handle
    sources: tuple["Computed", ...] = ()
    quantisation: Quantisation | None = None
    is_random: bool = False
    readers: list["Computed"] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<Computed {self.index}: {self.path}>"

    @property
    def step(self) -> Step | None:
        return None if isinstance(self.origin, np.ndarray) else self.origin.step

    @cached_property
    def size(self) -> int:
        """Of the numbers that it holds, so 0 for strings and lists."""
        is_number = self.dtype == "bool" or dtypes.is_integer(self.dtype) or self.is_inexact
        return prod(self.shape) if is_number else 0

    @property
    def is_inexact(self) -> bool:
        is_complex = dtypes.is_complex(self.dtype)
        return self.quantisation is not None or dtypes.is_float(self.dtype) or is_complex

    @cached_property
    def traits(self) -> frozenset[Trait]:
        return self.step.traits if self.step else frozenset()

    @cached_property
    def only_moves(self) -> bool:
        declared = self.step and declaration_of(self.step.site.node)
        moves = bool(declared and declared.moves) or not _MOVING.isdisjoint(self.traits)
        return moves or isinstance(self.origin, Write)

    @property
    def is_heavy(self) -> bool:
        return not _HEAVY.isdisjoint(self.traits)

    @property
    def is_feed(self) -> bool:
        return self.step is not None and self.step.is_feed

    @property
    def when(self) -> str:
        return describe_when(self.step) if self.step else ""

    def recorded(self) -> Value:
        return self.origin if isinstance(self.origin, np.ndarray) else value_of(self.origin)

    def real(self, value: Value = None) -> Array:
        """The numbers that a value of this tensor stands for, by default the recorded one's."""
        value = self.recorded() if value is None else value
        if self.quantisation is not None:
            return self.quantisation.real(value)
        if value.dtype.kind in "fc" and value.dtype.itemsize >= 4:
            return value
        return value.astype(np.float32 if value.dtype.itemsize < 4 else np.float64)

    def stored(self, real: Array) -> Array:
        """The inverse of `real`."""
        real = real.reshape(self.shape)
        if self.quantisation is not None:
            return self.quantisation.integers(np.nan_to_num(real), self.dtype)
        if not dtypes.is_complex(self.dtype):
            real = real.real if self.is_inexact else np.rint(real.real)
        return np.asarray(real, dtypes.to_numpy(self.dtype), order="C")


class TensorTrace:
    """Tensors, each after those that it was made from."""

    def __init__(self) -> None:
        self.tensors: list[Computed] = []

    def add(self, tensor: Computed) -> Computed:
        self.tensors.append(tensor)
        for source in tensor.sources:
            source.readers.append(tensor)
            tensor.is_random |= source.is_random
        return tensor

    def named(self, name: str) -> Computed | None:
        """None if it does not depend on the inputs."""
        return next((it for it in self.tensors if it.path == name), None)

    def result(self, name: str) -> Value:
        tensor = self.named(name)
        return tensor and tensor.recorded()

    def fixed_inputs(self, tensor: Computed) -> Iterator[Origin]:
        """The weights and other inputs of its op that owe nothing to the run's inputs."""
        return iter(())

    def unseen_error(self, tensor: Computed) -> float:
        """The relative error of the ops and weights behind it that the trace does not show."""
        return 0.0


class RunTrace(TensorTrace):
    """Of a recorded run. What follows only from constants and from shapes is left out."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self._known: dict[Write | tuple[int, int], Computed | None] = {}
        recording = run.recording
        for index, instruction in enumerate(recording.instructions):
            check_cancelled()
            node, step = instruction.site.node, Step(recording, index)
            if instruction.is_feed or not (node.role in LITERALS or Trait.MEASURES in node.traits):
                for output in step.outputs():
                    if output.is_live:
                        self._known[index, output.port] = self._meet(output)
                for log in recording.touched_by(index):
                    if log.kind == "variable" and log.last_write(step.position, 0) == index:
                        self.of(Write(step, log, 0))  # now, so that no long chain is left

    def named(self, name: str) -> Computed | None:
        recording = self.run.recording
        output = latest(recording, *TensorRef.parse(name), len(recording))
        return self.of(output) if output else None

    def result(self, name: str) -> Value:
        return self.run.results()[self.run.spec.request.fetches.index(TensorRef.parse(name))]

    def of(self, origin: Origin) -> Computed | None:
        """The tensor whose elements these are."""
        if isinstance(origin, Output):
            return self._known.get((origin.step.index, origin.port))
        if origin not in self._known:
            self._known[origin] = self._meet(origin)
        return self._known[origin]

    def fixed_inputs(self, tensor: Computed) -> Iterator[Origin]:
        if isinstance(tensor.origin, Output):
            yield from (it for it in sources(tensor.origin) if self.of(it) is None)

    def _meet(self, origin: Origin) -> Computed | None:
        step, is_output = origin.step, isinstance(origin, Output)
        is_copy, earlier = passes_on(origin), sources(origin)
        found = [it for it in map(self.of, earlier[-1:] if is_copy else earlier) if it]
        declared = declaration_of(step.site.node)
        is_random = declared is not None and declared.category is Category.RANDOM
        is_random |= Trait.RANDOM in step.traits
        if not (found or step.is_feed or is_random):
            return None
        if is_copy and is_output:
            return found[0]
        value = (
            origin.value_at(step.position, False) if isinstance(origin, Output) else origin.value
        )
        is_array = isinstance(value, np.ndarray)
        if is_copy and is_array and value.size == found[0].size:
            return found[0]
        quantisation = found[0].quantisation if is_copy else None
        if isinstance(origin, Output):
            quantisation = step.site.node.quantisation(origin.port)
        return self.add(
            Computed(
                len(self.tensors),
                step.path,
                origin,
                value.shape if is_array else (),
                dtypes.name_of(value.dtype) if is_array else "",
                tuple(dict.fromkeys(found)),
                quantisation if quantisation and quantisation.applies_to(value) else None,
                is_random and not step.is_feed,
            )
        )
