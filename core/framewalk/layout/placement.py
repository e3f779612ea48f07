"""Horizontal coordinates, after Brandes and Köpf, with real widths and ports.

Vertices are lined up in columns along the median wires, in each of four directions; each result
is packed tight; and every vertex takes the mean of its two middle coordinates. A last pass
takes out the small bends that the mean leaves.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

from framewalk.layout.layers import Segment, Vertex

_BLOCK_GAP = 22.0
_WIRE_GAP = 11.0
_BEND_COST = 30.0  # a bend is as bad as this much distance sideways
_STRAIGHTENING_PASSES = 5
_MAX_PULLS = 8  # among more wires, the middle is the best place
_WIDE = 600.0  # an open group, as a rule


def place(layers: list[list[Vertex]]) -> float:
    """Set each vertex's `x`, from 0, and return the width of the whole."""
    bent = _segments_to_bend(layers)
    variants = []
    for leftwards in (True, False):
        for downwards in (True, False):
            columns = _line_up(layers, bent, downwards, leftwards)
            xs = _pack(layers, columns, leftwards)
            left, right = min(xs.values()), max(x + vertex.width for vertex, x in xs.items())
            variants.append((xs, left if leftwards else right, right - left, leftwards))
    narrowest = min(width for _, _, width, _ in variants)
    shifts = [(xs, (0 if leftwards else narrowest) - edge) for xs, edge, _, leftwards in variants]
    vertices = [vertex for layer in layers for vertex in layer]
    for vertex in vertices:
        _, low, high, _ = sorted([xs[vertex] + shift for xs, shift in shifts])
        vertex.x = (low + high) / 2
    _straighten(layers)
    left = min(vertex.x for vertex in vertices)
    for vertex in vertices:
        vertex.x -= left
    return max(vertex.x + vertex.width for vertex in vertices)


def _spacing(left: Vertex, right: Vertex) -> float:
    """The least distance between the left edges of two neighbours."""
    return left.width + (_BLOCK_GAP if left.width or right.width else _WIRE_GAP)


def _straighten(layers: list[list[Vertex]]) -> None:
    """Slide single blocks and stretches of wire, and then the whole columns that they form."""
    for holds in (_is_upright_wire, _is_spine):
        for _ in range(_STRAIGHTENING_PASSES):
            moves = [
                _slide(layers, _run_from(vertex, holds))
                for layer in layers
                for vertex in layer
                if not any(map(holds, vertex.ups))
            ]
            if not any(moves):
                break


def _is_upright_wire(segment: Segment) -> bool:
    upper, lower = segment.upper, segment.lower
    return not upper.width and not lower.width and abs(upper.x - lower.x) < 0.01


def _is_spine(segment: Segment) -> bool:
    is_upright = abs(segment.upper_x - segment.lower_x) < 0.01
    return _is_upright_wire(segment) or (is_upright and not segment.is_minor)


def _run_from(vertex: Vertex, holds: Callable[[Segment], bool]) -> list[Vertex]:
    run = [vertex]
    while onward := next(filter(holds, run[-1].downs), None):
        run.append(onward.lower)
    return run


def _slide(layers: list[list[Vertex]], run: list[Vertex]) -> bool:
    """Move these vertices as one, to where the wires to others bend least."""
    low, high = float("-inf"), float("inf")
    for vertex in run:
        layer, order = layers[vertex.rank], vertex.order
        if order > 0:
            low = max(low, layer[order - 1].x + _spacing(layer[order - 1], vertex) - vertex.x)
        if order + 1 < len(layer):
            high = min(high, layer[order + 1].x - _spacing(vertex, layer[order + 1]) - vertex.x)
    moving = set(run)
    joints = [s for vertex in run for s in vertex.ups if s.upper not in moving]
    joints += [s for v in run for s in v.downs if not (s.lower in moving or s.lower.is_footer)]
    pulls = [(s.upper_x - s.lower_x) * (1 if s.lower in moving else -1) for s in _major(joints)]
    if not pulls or len(pulls) > _MAX_PULLS:
        return False

    def distance(move: float) -> float:
        return sum([abs(pull - move) for pull in pulls])

    def cost(move: float) -> float:
        return distance(move) + _BEND_COST * sum([abs(pull - move) > 0.01 for pull in pulls])

    moves = [min(max(pull, low), high) for pull in pulls]
    if width := max(vertex.width for vertex in run):
        # A block gives up its place between two wires only for a small correction, or a real gain.
        worthwhile = distance(0) - _BEND_COST if width <= _WIDE else -1
        moves = [move for move in moves if abs(move) < _BEND_COST or distance(move) < worthwhile]
    move = min((0, *moves), key=cost)
    if cost(move) > cost(0) - 0.5:
        return False
    for vertex in run:
        vertex.x += move
    return True


def _segments_to_bend(layers: list[list[Vertex]]) -> set[Segment]:
    """Those that would cost a long wire its straightness: by crossing it, or branching off it."""
    bent = set()
    for layer in layers[1:]:
        trunks = [v.ups[0] for v in layer if not v.width and v.ups and not v.ups[0].upper.width]
        low, upcoming = -1, iter(trunks)
        trunk = next(upcoming, None)
        for vertex in layer:
            if trunk is not None and trunk.lower is vertex:
                low, trunk = trunk.upper.order, next(upcoming, None)
                continue
            for segment in vertex.ups:
                order = segment.upper.order
                if order <= low or (trunk is not None and order >= trunk.upper.order):
                    bent.add(segment)
    return bent


def _line_up(
    layers: list[list[Vertex]], bent: set[Segment], downwards: bool, leftwards: bool
) -> dict[Vertex, tuple[Vertex, float]]:
    """For each vertex, the head of its column and its own distance from that."""
    columns: dict[Vertex, tuple[Vertex, float]] = {}
    sign = 1 if leftwards else -1
    for layer in layers if downwards else layers[::-1]:
        taken = float("-inf")
        for vertex in layer[::sign]:
            columns[vertex] = (vertex, 0.0)
            for segment in _medians(vertex, bent, downwards)[::sign]:
                other = segment.upper if downwards else segment.lower
                if other.order * sign > taken:
                    taken = other.order * sign
                    head, offset = columns[other]
                    step = _step(segment)
                    columns[vertex] = (head, offset + step if downwards else offset - step)
                    break
    return columns


def _step(segment: Segment) -> float:
    """How far right of its upper end's vertex the lower one lies, when they share a column."""
    upper, lower = segment.upper, segment.lower
    if min(upper.width, lower.width) > _WIDE:  # lined up by their ports, these would drift
        return (upper.width - lower.width) / 2
    return upper.outlets[segment.outlet] - lower.inlets[segment.inlet]


def _major(segments: list[Segment]) -> list[Segment]:
    return [segment for segment in segments if not segment.is_minor] or segments


def _medians(vertex: Vertex, bent: set[Segment], downwards: bool) -> list[Segment]:
    segments = [s for s in (vertex.ups if downwards else vertex.downs) if s not in bent]
    if len(segments) > 1:
        segments = _major(segments)
        segments.sort(key=lambda s: s.upper_place if downwards else s.lower_place)
    return segments[(len(segments) - 1) // 2 : len(segments) // 2 + 1]


def _pack(
    layers: list[list[Vertex]], columns: dict[Vertex, tuple[Vertex, float]], leftwards: bool
) -> dict[Vertex, float]:
    """Push the columns to one side, then let each close up on its neighbours on the other."""
    beyond: defaultdict[Vertex, list[tuple[Vertex, float]]] = defaultdict(list)
    waiting = {head: 0 for head, _ in columns.values()}
    for layer in layers:
        for left, right in pairwise(layer):
            (near, near_offset), (far, far_offset) = columns[left], columns[right]
            if not leftwards:
                near, far = far, near
            beyond[near].append((far, near_offset + _spacing(left, right) - far_offset))
            waiting[far] += 1
    distance = dict.fromkeys(waiting, 0.0)
    order = [head for head, count in waiting.items() if not count]
    for near in order:
        for far, least in beyond[near]:
            distance[far] = max(distance[far], distance[near] + least)
            waiting[far] -= 1
            if not waiting[far]:
                order.append(far)
    for near in reversed(order):
        if beyond[near]:
            distance[near] = min(distance[far] - least for far, least in beyond[near])
    sign = 1 if leftwards else -1
    return {vertex: sign * distance[head] + offset for vertex, (head, offset) in columns.items()}
