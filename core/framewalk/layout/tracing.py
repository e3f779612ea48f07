"""What feeds a node, what it feeds, and the paths between nodes."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum

from framewalk.layout.hierarchy import Hierarchy
from framewalk.layout.items import Flow, Item


class Trace(Enum):
    """Which way to follow the edges from a selection."""

    UPSTREAM = "What feeds it"
    DOWNSTREAM = "What it feeds"
    BETWEEN = "Paths between"


def trace(hierarchy: Hierarchy, kind: Trace, names: Sequence[str]) -> frozenset[Item]:
    """The items found from these nodes or groups, and the groups around them."""
    starts = [_holders(hierarchy, name) for name in names]
    everywhere = set().union(*starts)
    if kind is Trace.BETWEEN:
        found = set(everywhere)
        for start in starts:
            below = _reach(hierarchy, start, downstream=True)
            found |= below & _reach(hierarchy, everywhere - start, downstream=False)
    else:
        found = _reach(hierarchy, everywhere, downstream=kind is Trace.DOWNSTREAM)
    parents = {item.parent for item in found}
    return frozenset(found.union(*(group.lineage() for group in parents if group)))


def _holders(hierarchy: Hierarchy, name: str) -> set[Item]:
    """A constant may be folded into several items."""
    item = hierarchy.find(name)
    if item is None:
        return set()
    if name in item.folded:
        return {holder for holder in hierarchy.walk(hierarchy.top) if name in holder.folded}
    return set(hierarchy.walk(item))


def _reach(hierarchy: Hierarchy, starts: set[Item], downstream: bool) -> set[Item]:
    onward: defaultdict[Item, list[Item]] = defaultdict(list)
    for source, target, flow, _ in hierarchy.links:
        near, far = (source, target) if downstream else (target, source)
        if flow is Flow.CONTROL and (near.is_group or far.is_group):
            # A call's own control edges hold for all that is inside it.
            for inner in hierarchy.walk(near):
                onward[inner] += hierarchy.walk(far) if inner is near else [near]
        else:
            onward[near].append(far)
    found, pending = set(starts), list(starts)
    while pending:
        for item in onward[pending.pop()]:
            if item not in found:
                found.add(item)
                pending.append(item)
    return found
