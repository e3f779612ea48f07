"""What must hold for every hierarchy and every diagram."""

from itertools import combinations, pairwise

from framewalk.layout.items import Flow, fork
from framewalk.layout.metrics import LABEL_HEIGHT, TURN_RADIUS

SLACK = 0.02


def bounds(box):
    return box.x, box.y, box.x + box.width, box.y + box.height


def overlap(one, other):
    return (
        one[0] < other[2] - SLACK
        and other[0] < one[2] - SLACK
        and one[1] < other[3] - SLACK
        and other[1] < one[3] - SLACK
    )


def check_every_node_is_accounted_for(hierarchy):
    for site in hierarchy.root.sites():
        assert hierarchy.home(site.path) or hierarchy.role_of(site.path), site.path
    for item in hierarchy.walk(hierarchy.top):
        assert all(child.parent is item for child in hierarchy.children(item))


def check_boxes(hierarchy, diagram):
    """Siblings do not overlap, and each lies inside its group."""
    for group in (hierarchy.top, *diagram.boxes):
        inside = [bounds(diagram.boxes[c]) for c in hierarchy.children(group) if c in diagram.boxes]
        assert not any(overlap(*pair) for pair in combinations(inside, 2)), group
        is_top = group is hierarchy.top
        around = (0, 0, diagram.width, diagram.height) if is_top else bounds(diagram.boxes[group])
        for left, top, right, bottom in inside:
            assert around[0] - SLACK <= left and right <= around[2] + SLACK, group
            assert around[1] - SLACK <= top and bottom <= around[3] + SLACK, group


def check_labels(diagram):
    labels = [
        (each.x, each.y, each.x + each.width, each.y + LABEL_HEIGHT) for each in diagram.labels
    ]
    closed = [bounds(box) for box in diagram.boxes.values() if not box.is_open]
    assert not any(overlap(*pair) for pair in combinations(labels, 2))
    assert not any(overlap(label, box) for label in labels for box in closed)


def check_edges(diagram):
    """Edges join their boxes, point down unless they lead back, and pass no box."""
    closed = [box for box in diagram.boxes.values() if not box.is_open]
    for edge in (edge for edge in diagram.edges if edge.is_routed):
        source, target = diagram.boxes[edge.source], diagram.boxes[edge.target]
        (first_x, first_y), (last_x, last_y) = edge.points[0], edge.points[-1]
        assert source.x <= first_x <= source.x + source.width
        assert target.x <= last_x <= target.x + target.width
        assert abs(first_y - source.y - source.height) < SLACK
        if leads_back(edge):
            assert edge.flow is not Flow.DATA
            assert abs(last_y - target.y - target.height) < SLACK
        else:
            assert abs(last_y - target.y) < SLACK
            assert all(upper[1] < lower[1] for upper, lower in pairwise(edge.points))
        for (x0, y0), (x1, y1) in pairwise(edge.points):
            hull = (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1) + TURN_RADIUS * (y0 == y1))
            assert not any(overlap(hull, bounds(box)) for box in closed), edge


def leads_back(edge):
    start, end = edge.source.lineage(), edge.target.lineage()
    depth = min(fork(start, end), len(start) - 1)
    return end[depth].position <= start[depth].position


def check_diagram(hierarchy, diagram):
    check_boxes(hierarchy, diagram)
    check_labels(diagram)
    check_edges(diagram)


def geometry_of(diagram):
    boxes = [(box.item.path, bounds(box), box.caption) for box in diagram.boxes.values()]
    return boxes, [edge.points for edge in diagram.edges]
