"""What is laid over the picture: the selection, a run, breakpoints, problems and types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from framewalk.graph import TensorType
from framewalk.layout import Box, Edge, Item, Kind
from framewalk_app.gui.canvas.overlay import RunOverlay
from framewalk_app.gui.canvas.scene import Scene

_LONG_LABEL = 22
_SEVERITIES = ("error", "warning")  # worst first; any other is a note


class RunState(Enum):
    """How a box stands in the run on show."""

    LIVE = auto()
    PENDING = auto()
    DEAD = auto()


@dataclass(frozen=True)
class Marks:
    """By name, so that they outlast any one picture."""

    selection: tuple[str, ...] = ()
    run: RunOverlay | None = None
    breakpoints: frozenset[str] = frozenset()
    problems: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, TensorType] = field(default_factory=dict)


class MarkedScene:
    """Marks brought to the boxes of one scene. A closed group takes on those of its nodes."""

    def __init__(self, scene: Scene, marks: Marks) -> None:
        self.scene = scene
        self.marks = marks
        self.selected = [box for name in marks.selection if (box := scene.box_of(name))]
        self.current = scene.box_of(marks.run.current) if marks.run else None
        self.failed = scene.box_of(marks.run.failed) if marks.run else None
        self._states: dict[Item, RunState] = {}

    @cached_property
    def breakpoints(self) -> set[Box]:
        return {box for path in self.marks.breakpoints if (box := self.scene.box_of(path))}

    @cached_property
    def problems(self) -> dict[Box, str]:
        """The worst severity in each box."""
        worst: dict[Box, str] = {}
        for path, severity in self.marks.problems.items():
            box = self.scene.box_of(path)
            if box is not None and (box not in worst or _rank(severity) < _rank(worst[box])):
                worst[box] = severity
        return worst

    def type_label(self, tensor: str, is_brief: bool = False) -> str:
        """With the shape of the latest value, during a run. A brief one drops long symbols."""
        known = self.marks.types.get(tensor)
        shape = self.marks.run.shape_of(tensor) if self.marks.run else None
        if shape is not None:
            return TensorType(known.dtype if known else None, tuple(shape)).label
        if known is None:
            return ""
        if is_brief and len(known.label) > _LONG_LABEL and known.shape:
            dims = (None if len(str(d)) > 5 and isinstance(d, str) else d for d in known.shape)
            return TensorType(known.dtype, tuple(dims)).label
        return known.label

    def edge_label(self, tensors: tuple[str, ...]) -> str:
        if len(tensors) > 1:
            return f"{len(tensors):,} tensors"
        port = tensors[0].rpartition(":")[2]
        label = self.type_label(tensors[0], is_brief=True)
        return label if port == "0" else f":{port} {label}".strip()

    def iteration(self, item: Item) -> str:
        run = self.marks.run
        return run.iterations.get(item.frame, "") if run and item.kind is Kind.LOOP else ""

    def state(self, item: Item) -> RunState:
        run = self.marks.run
        if run is None:
            return RunState.LIVE
        if item not in self._states:
            self._states[item] = self._find_state(item, run)
        return self._states[item]

    def edge_state(self, edge: Edge) -> RunState:
        source = self.state(edge.source)
        return RunState.DEAD if self.state(edge.target) is RunState.DEAD else source

    def _find_state(self, item: Item, run: RunOverlay) -> RunState:
        if any(box and item in box.item.lineage() for box in (self.current, self.failed)):
            return RunState.LIVE
        if item.parent is not None and self.state(item.parent) is RunState.DEAD:
            return RunState.DEAD
        state = self._own_state(item, run)
        if item.kind is Kind.BRANCH and state is RunState.PENDING and item.parent is not None:
            # A TF2 branch that is not taken is never entered, so its nodes are not dead.
            others = (c for c in self.scene.hierarchy.children(item.parent) if c.kind is item.kind)
            if any(self._own_state(other, run) is RunState.LIVE for other in others):
                return RunState.DEAD
        return state

    def _own_state(self, item: Item, run: RunOverlay) -> RunState:
        """A group is judged by its two ends, since it may hold thousands of nodes."""
        paths = {self.scene.hierarchy.edge_leaf(item, end).path for end in (0, -1)}
        if item.parent is None:
            return RunState.LIVE
        if all(map(run.is_dead, paths)):
            return RunState.DEAD
        return RunState.PENDING if all(map(run.is_pending, paths)) else RunState.LIVE


def _rank(severity: str) -> int:
    return _SEVERITIES.index(severity) if severity in _SEVERITIES else len(_SEVERITIES)
