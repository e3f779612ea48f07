"""What differs between two models, as Python programs see it."""

from collections.abc import Mapping
from typing import Any

from framewalk.compare.models import compare_values
from framewalk.compare.runs import RunComparison
from framewalk.compare.structure import Change, compare_structure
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

    def __init__(self, changes: list[Change], values: RunComparison | None) -> None:
        self._changes, self._values = changes, values

    def __repr__(self) -> str:
        values = self._values.verdict if self._values else "Values were not compared."
        return f"<Difference: {counted(len(self._changes), 'change')} of structure. {values}>"

    @property
    def changes(self) -> list[Change]:
        """Of structure and weights, each with `kind`, `subject`, `name` and `text`."""
        return self._changes

    @property
    def values_differ(self) -> bool | None:
        """Whether the runs differ beyond rounding; None if there were no feeds."""
        return self._values.differs if self._values else None

    @property
    def suspects(self) -> list[str]:
        """The paths of the second model's nodes where it goes wrong, the likeliest first."""
        return self._values.suspects if self._values else []
