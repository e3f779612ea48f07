"""What the canvas shows of a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class RunOverlay:
    """One position of a run. The callables are asked only about what is on screen."""

    current: str | None = None
    failed: str | None = None
    is_dead: Callable[[str], bool] = lambda path: False
    is_pending: Callable[[str], bool] = lambda path: False  # has not run yet
    # By a TF1 frame_name or the path of a While node: "iteration 17 of 25".
    iterations: Mapping[str, str] = field(default_factory=dict)
    # From "path:port" to the shape of its latest value, if it has one.
    shape_of: Callable[[str], tuple[int, ...] | None] = lambda tensor: None
