"""What the phases of the layered layout work on."""

from typing import NamedTuple


class Vertex:
    """A block, or with no width, a place where a wire passes a rank or the group's border."""

    __slots__ = (
        "downs",
        "height",
        "inlets",
        "is_footer",
        "order",
        "outlets",
        "rank",
        "ups",
        "width",
        "x",
    )

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.order = 0  # within its layer
        self.x = 0.0  # of its left edge
        self.width = 0.0
        self.height = 0.0
        self.is_footer = False
        self.inlets = [0.0]  # distances from the left edge
        self.outlets = [0.0]
        self.ups: list[Segment] = []
        self.downs: list[Segment] = []

    def join(self, outlet: int, lower: "Vertex", inlet: int, is_minor: bool) -> "Segment":
        segment = Segment(self, outlet, lower, inlet, is_minor)
        self.downs.append(segment)
        lower.ups.append(segment)
        return segment


class Segment(NamedTuple):
    """The piece of a wire between two neighbouring layers."""

    upper: Vertex
    outlet: int
    lower: Vertex
    inlet: int
    is_minor: bool

    @property
    def upper_x(self) -> float:
        return self.upper.x + self.upper.outlets[self.outlet]

    @property
    def lower_x(self) -> float:
        return self.lower.x + self.lower.inlets[self.inlet]

    @property
    def upper_place(self) -> float:
        """The order of the upper vertex, and as a fraction, how far along it the port is."""
        upper = self.upper
        return upper.order + (upper.outlets[self.outlet] + 1) / (upper.width + 2)

    @property
    def lower_place(self) -> float:
        lower = self.lower
        return lower.order + (lower.inlets[self.inlet] + 1) / (lower.width + 2)
