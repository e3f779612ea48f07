"""Compares a model's run with tensors that were dumped from any runtime or device."""

from dataclasses import dataclass
from pathlib import Path

from framewalk.compare.conversions import ConversionComparison, Side, compare_converted
from framewalk.compare.interfaces import inputs_of, outputs_of
from framewalk.compare.matching.dumps import DumpTrace
from framewalk.compare.matching.traces import Computed, RunTrace
from framewalk.dtypes import Array
from framewalk.formats.feeds import read_arrays
from framewalk.loaded_model import LoadedModel
from framewalk.wording import counted


@dataclass(frozen=True)
class Dump:
    """The arrays of an .npz file, in its order."""

    arrays: dict[str, Array]

    @classmethod
    def is_at(cls, path: Path) -> bool:
        return path.suffix.lower() == ".npz"

    @classmethod
    def read(cls, path: Path) -> "Dump":
        return cls(read_arrays(path))

    def feeds_for(self, model: LoadedModel) -> dict[str, Array]:
        """Those that are named after the model's inputs."""
        named = {tensor: key for key, tensor in self.tensors_in(model, is_input=True).items()}
        inputs = inputs_of(model, outputs_of(model))
        return {it: self.arrays[named[it]] for it in inputs if it in named}

    def tensors_in(self, model: LoadedModel, is_input: bool = False) -> dict[str, str]:
        """The "path:port" of each key that is a name in the model."""
        keys = filter(model.requests.has, self.arrays)
        return {key: model.tensor_name(key, is_input=is_input) for key in keys}


def compare_with_dump(
    model: LoadedModel, first: Side, dump: Dump, tolerance: float
) -> ConversionComparison:
    ours = first.trace
    assert isinstance(ours, RunTrace)
    names = {key: it for key, it in dump.tensors_in(model).items() if ours.named(it)}
    named = {key: tensor for key, it in names.items() if (tensor := ours.named(it))}
    theirs = DumpTrace(dump.arrays, ours, named)
    outputs, notes = {}, []
    for name in map(str, ours.run.spec.request.fetches):
        if (end := ours.named(name)) and (other := _output(end, theirs, named)):
            outputs[name] = other.path
        else:
            notes.append(f"The dump has nothing like the output {model.public_name(name)}.")
    if unused := len(dump.arrays) - len(theirs.tensors):
        notes.append(f"{counted(unused, 'array')} had the size of nothing that A computes.")
    kept = {it.path for it in theirs.anchors if it.path in named}
    inner = [(name, key) for key, name in names.items() if key in kept]
    second = Side(theirs, str)
    return compare_converted(first, second, inner, list(outputs.items()), tolerance, notes)


def _output(end: Computed, theirs: DumpTrace, named: dict[str, Computed]) -> Computed | None:
    """By its name, by its values, or else as the last array of its size that is like no other."""
    sized = [it for it in reversed(theirs.tensors) if it.size == end.size]
    choices = (
        *(it for it in sized if named.get(it.path) is end),
        *(it for it in sized if theirs.anchors.get(it) is end),
        *(it for it in sized if it not in theirs.anchors),
    )
    return next(iter(choices), None)
