"""Moves from box to box along the edges, for the arrow keys."""

from framewalk.layout import Box, Flow
from framewalk_app.gui.canvas.scene import Scene


class Walk:
    """Up and down follow an edge; left and right choose among the edges of the last such step."""

    def __init__(self) -> None:
        self._choices: list[Box] = []

    def along(self, scene: Scene, box: Box, downwards: bool) -> Box | None:
        if box.is_open and downwards:
            return scene.diagram.boxes.get(next(iter(scene.hierarchy.children(box.item)), box.item))
        edges = [
            edge
            for edge in scene.geometry.touching.get(box.item, ())
            if (edge.source if downwards else edge.target) is box.item
        ]
        ends = [(e.flow is not Flow.DATA, e.target if downwards else e.source) for e in edges]
        ranked = [(is_minor, scene.diagram.boxes[item]) for is_minor, item in ends]
        if not ranked:
            return None
        self._choices = sorted({end for _, end in ranked}, key=lambda end: (end.x, end.y))
        return min(ranked, key=lambda pair: (pair[0], _distance(box, pair[1])))[1]

    def across(self, scene: Scene, box: Box, step: int) -> Box | None:
        choices = self._choices
        if box not in choices or len(choices) < 2:
            siblings = scene.hierarchy.children(box.item.parent or scene.hierarchy.top)
            shown = (scene.diagram.boxes[item] for item in siblings if item in scene.diagram.boxes)
            choices = sorted(shown, key=lambda each: (each.y, each.x))
        return choices[(choices.index(box) + step) % len(choices)]


def _distance(one: Box, other: Box) -> float:
    return abs(one.x + one.width / 2 - other.x - other.width / 2) + abs(one.y - other.y)
