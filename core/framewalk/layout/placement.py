"""Horizontal coordinates, after Brandes and Köpf, with real widths and ports.

Vertices are lined up in columns along the median wires, in each of four directions; each result
is packed tight; and every vertex takes the mean of its two middle coordinates.
"""

from collections import defaultdict
from itertools import pairwise

from framewalk.layout.layers import Segment, Vertex

_BLOCK_GAP = 22.0
_WIRE_GAP = 11.0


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
    left = min(vertex.x for vertex in vertices)
    for vertex in vertices:
        vertex.x -= left
    return max(vertex.x + vertex.width for vertex in vertices)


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
                upper, outlet, lower, inlet = segment
                other = upper if downwards else lower
                if other.order * sign > taken:
                    taken = other.order * sign
                    head, offset = columns[other]
                    step = upper.outlets[outlet] - lower.inlets[inlet]
                    columns[vertex] = (head, offset + step if downwards else offset - step)
                    break
    return columns


def _medians(vertex: Vertex, bent: set[Segment], downwards: bool) -> list[Segment]:
    segments = [s for s in (vertex.ups if downwards else vertex.downs) if s not in bent]
    if len(segments) > 1:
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
            gap = _BLOCK_GAP if left.width or right.width else _WIRE_GAP
            if not leftwards:
                near, far = far, near
            beyond[near].append((far, near_offset + left.width + gap - far_offset))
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
