"""Orders each layer so that few wires cross: barycentre sweeps, and swaps of neighbours."""

from bisect import bisect_left, bisect_right, insort
from random import Random

from framewalk.layout.layers import Vertex

_MAX_SWEEPS = 12
_PATIENCE = 4  # sweeps without a gain
_EFFORT = 24_000  # vertices visited, beyond which only two sweeps are made
_SWAP_PASSES = 4
_MAX_RESTARTS = 16
_RESTART_EFFORT = 500  # vertices, over all restarts


def reduce_crossings(layers: list[list[Vertex]]) -> None:
    """Sweeps get stuck in local minima, so a small group is tried from several starts."""
    _order_by_search(layers)
    size = sum(map(len, layers))
    fewest, best = _sweep(layers, max(2, min(_MAX_SWEEPS, _EFFORT // size)))
    generator = Random(0)
    for _ in range(min(_MAX_RESTARTS, _RESTART_EFFORT // size)):
        if fewest == 0:
            break
        for layer in layers:
            layer.sort(key=lambda _: generator.random())
            _number(layer)
        crossings, order = _sweep(layers, _PATIENCE)
        if crossings < fewest:
            fewest, best = crossings, order
    for layer, chosen in zip(layers, best, strict=True):
        layer[:] = chosen
        _number(layer)


def _sweep(layers: list[list[Vertex]], sweeps: int) -> tuple[int, list[list[Vertex]]]:
    """The fewest crossings met on the way down and up, and the order that had them."""
    best, fewest, idle = [list(layer) for layer in layers], count_crossings(layers), 0
    for sweep in range(sweeps):
        if fewest == 0 or idle == _PATIENCE:
            break
        downwards = sweep % 2 == 0
        for layer in layers[1:] if downwards else layers[-2::-1]:
            _sort_by_neighbours(layer, downwards)
        for layer in layers[::-1] if downwards else layers:
            _swap_neighbours(layer)
        crossings = count_crossings(layers)
        idle += 1
        if crossings < fewest:
            best, fewest, idle = [list(layer) for layer in layers], crossings, 0
    return fewest, best


def count_crossings(layers: list[list[Vertex]]) -> int:
    crossings = 0
    for layer in layers:
        seen: list[float] = []
        for _, end in sorted((s.upper_place, s.lower_place) for v in layer for s in v.downs):
            crossings += len(seen) - bisect_right(seen, end)
            insort(seen, end)
    return crossings


def _number(layer: list[Vertex]) -> None:
    for order, vertex in enumerate(layer):
        vertex.order = order


def _order_by_search(layers: list[list[Vertex]]) -> None:
    """Start from a depth-first search, which keeps what is connected together."""
    found: dict[Vertex, int] = {}
    pending = [vertex for layer in layers for vertex in layer]
    pending = sorted(pending, key=lambda vertex: not (vertex.ups or vertex.downs))[::-1]
    while pending:
        vertex = pending.pop()
        if vertex not in found:
            found[vertex] = len(found)
            pending += [segment.upper for segment in reversed(vertex.ups)]
            pending += [segment.lower for segment in reversed(vertex.downs)]
    for layer in layers:
        layer.sort(key=found.__getitem__)
        _number(layer)


def _sort_by_neighbours(layer: list[Vertex], downwards: bool) -> None:
    """A vertex with no neighbour on that side keeps its place."""
    centres = {}
    for vertex in layer:
        if downwards:
            places = [segment.upper_place for segment in vertex.ups]
        else:
            places = [segment.lower_place for segment in vertex.downs]
        if places:
            centres[vertex] = sum(places) / len(places)
    movers = iter(sorted(centres, key=centres.__getitem__))
    layer[:] = [next(movers) if vertex in centres else vertex for vertex in layer]
    _number(layer)


def _swap_neighbours(layer: list[Vertex]) -> None:
    if len(layer) < 2:
        return
    ups = {vertex: sorted([s.upper_place for s in vertex.ups]) for vertex in layer}
    downs = {vertex: sorted([s.lower_place for s in vertex.downs]) for vertex in layer}
    for _ in range(_SWAP_PASSES):
        swapped = False
        for index in range(len(layer) - 1):
            left, right = layer[index], layer[index + 1]
            if _gain(ups[left], ups[right]) + _gain(downs[left], downs[right]) > 0:
                layer[index], layer[index + 1] = right, left
                swapped = True
        if not swapped:
            break
    _number(layer)


def _gain(left: list[float], right: list[float]) -> int:
    """How many fewer crossings there are when the owners of these sorted ends change places."""
    gain = 0
    for end in left:
        gain += bisect_left(right, end) + bisect_right(right, end) - len(right)
    return gain
