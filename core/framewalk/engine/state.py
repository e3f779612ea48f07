"""What outlives a run, and the part of the disk that a run may touch."""

from dataclasses import dataclass, field

from framewalk.formats.sandbox import Sandbox as Sandbox
from framewalk.ops.values import Resource, Variable


@dataclass
class State:
    """The variables and tables that outlive a run."""

    resources: dict[str, Resource] = field(default_factory=dict)
    runs: int = 0  # seeds the random ops, so that each run draws anew
    unready: dict[str, str] = field(default_factory=dict)  # why a table failed to load, by name
    is_loading: bool = False

    def copy(self) -> "State":
        resources = {name: item.copy() for name, item in self.resources.items()}
        return State(resources, self.runs, self.unready)

    @property
    def variables(self) -> dict[str, Variable]:
        return {name: item for name, item in self.resources.items() if isinstance(item, Variable)}
