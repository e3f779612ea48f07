"""What differs between two models, as Python programs see it."""

from collections.abc import Mapping
from typing import Any

from framewalk.compare.models import compare_values
from framewalk.compare.runs import RunComparison
from framewalk.compare.structure import Change, StructureComparison, compare_structure
from framewalk.library.model import Model, load
from framewalk.loaded_model import PathLike
from framewalk.wording import counted


def diff(
    a: Model | PathLike, b: Model | PathLike, feeds: Mapping[str, Any] | None = None
) -> "Difference":
    """Compare two models' structure and saved weights and, given `feeds`, their values too.

    The feeds go by `a`'s names. Both run from their saved variables, which stay as they are.
    """
    first, second = ((it if isinstance(it, Model) else load(it))._loaded for it in (a, b))
    values = None
    if feeds is not None:
        by_tensor = {first.tensor_name(name, is_input=True): it for name, it in feeds.items()}
        values = compare_values(first, second, by_tensor)
    return Difference(compare_structure(first, second), values)


class Difference:
    """How a second model departs from a first. `diff` gives one."""

    def __init__(self, structure: StructureComparison, values: RunComparison | None) -> None:
        self._structure, self._values = structure, values

    def __repr__(self) -> str:
        unread = " Some of it could not be compared." * bool(self._structure.not_compared)
        values = self._values.verdict if self._values else "Values were not compared."
        return (
            f"<Difference: {counted(len(self.changes), 'change')} of structure.{unread} {values}>"
        )

    @property
    def changes(self) -> list[Change]:
        """Of structure and weights, each with `kind`, `subject`, `name` and `text`."""
        return self._structure.changes

    @property
    def not_compared(self) -> list[str]:
        """What could not be read or run, and why. The other members say nothing of that."""
        return self._structure.not_compared + (self._values.not_compared if self._values else [])

    @property
    def values_differ(self) -> bool | None:
        """Whether the runs differ beyond rounding; None without feeds, or if that is not known."""
        return self._values.differs if self._values else None

    @property
    def suspects(self) -> list[str]:
        """The paths of the second model's nodes where it goes wrong, the likeliest first."""
        return self._values.suspects if self._values else []
