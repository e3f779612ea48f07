"""What differs between two models, as Python programs see it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framewalk.compare import ConversionComparison, Dump, LayerError
from framewalk.compare.agreement import SampleGap
from framewalk.compare.models import compare_values
from framewalk.compare.runs import RunComparison
from framewalk.compare.structure import Change, StructureComparison, compare_structure
from framewalk.library.model import Model, load
from framewalk.library.samples import Each, series_for
from framewalk.loaded_model import LoadedModel, PathLike
from framewalk.session import Agreement, compare_samples, free_inputs
from framewalk.session.feeding import plain_feeds
from framewalk.wording import counted


def diff(
    a: Model | PathLike,
    b: Model | PathLike,
    feeds: Mapping[str, Any] | None = None,
    *,
    samples: Each | None = None,
) -> "Difference":
    """Compare two models' structure and saved weights and, given `feeds`, their values too.

    They may be of any formats, and `b` may be an .npz file of tensors that were dumped elsewhere.
    The feeds go by `a`'s names. Both run from their saved variables, which stay as they are.
    `samples` is a data set, as `Model.run_each` takes. The verdict is then on the worst of them.
    """
    first = _loaded(a)
    second = Dump.read(Path(b)) if not isinstance(b, Model) and Dump.is_at(Path(b)) else _loaded(b)
    named = plain_feeds(first, feeds or {}).items()
    by_tensor = {first.tensor_name(name, is_input=True): it for name, it in named}
    values = found = None
    if samples is not None:
        series = series_for(first, samples, free_inputs(first, (), by_tensor))
        found = compare_samples(first, second, series, by_tensor)
        values = found.values
    elif feeds is not None or isinstance(second, Dump):
        values = compare_values(first, second, by_tensor)
    return Difference(compare_structure(first, second), values, found)


def _loaded(model: Model | PathLike) -> LoadedModel:
    return (model if isinstance(model, Model) else load(model))._loaded


class Difference:
    """How a second model departs from a first. `diff` gives one."""

    def __init__(
        self,
        structure: StructureComparison,
        values: RunComparison | None,
        samples: Agreement | None = None,
    ) -> None:
        self._structure, self._values, self._samples = structure, values, samples

    def __repr__(self) -> str:
        unread = " Some of it could not be compared." * bool(self._structure.not_compared)
        changes = counted(len(self.changes), "change")
        return f"<Difference: {changes} of structure.{unread} {self.verdict}>"

    def _repr_html_(self) -> str:
        from framewalk.session.pages.cells import difference_cell

        return difference_cell(self._structure, self._values, self.samples, self.not_compared)

    @property
    def changes(self) -> list[Change]:
        """Of structure and weights, each with `kind`, `subject`, `name` and `text`."""
        return self._structure.changes

    @property
    def not_compared(self) -> list[str]:
        """What could not be read or run, and why. The other members say nothing of that."""
        found = self._structure.not_compared + (self._values.not_compared if self._values else [])
        return found + (self._samples.unread if self._samples else [])

    @property
    def samples(self) -> list[SampleGap]:
        """Of a data set, the worst first. Each has `number`, `error`, `text` and `same_top`."""
        return self._samples.gaps if self._samples else []

    @property
    def values_differ(self) -> bool | None:
        """Whether the runs differ beyond rounding or quantisation. None if that is not known."""
        return self._values.differs if self._values else None

    @property
    def suspects(self) -> list[str]:
        """The paths of the second model's nodes where it goes wrong, the likeliest first."""
        return self._values.suspects if self._values else []

    @property
    def verdict(self) -> str:
        """On the values, in a sentence: where they part and how, or how close they are."""
        return self._values.verdict if self._values else "Values were not compared."

    @property
    def notes(self) -> list[str]:
        """How the inputs were adapted to a converted model, and which outputs were paired."""
        return self._values.notes if isinstance(self._values, ConversionComparison) else []

    @property
    def layers(self) -> list[LayerError]:
        """A quantised model's ops, by the error that each adds, the worst first.

        Each has `node`, `added`, the shares `clipped` and `used` (of its range), and `advice`.
        """
        return self._values.layers if isinstance(self._values, ConversionComparison) else []
