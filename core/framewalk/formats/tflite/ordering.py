"""A file's ops run in the order listed. Where state makes that matter, it becomes control edges."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from framewalk.cancellation import check_cancelled


def keep_order(
    uses: Mapping[int, tuple[Sequence[object], bool]], sources: Mapping[int, Sequence[int]]
) -> tuple[dict[int, list[int]], Callable[[int], list[int]]]:
    """What each op waits for, and which of the last changes any one op does not come after.

    `uses` gives each op's state, with None for any, and whether it changes that.
    """
    is_one_state = any(None in states for states, _ in uses.values())
    changer: dict[object, int] = {}
    readers = defaultdict[object, list[int]](list)
    waits: dict[int, list[int]] = {}
    for op, (states, changes) in uses.items():
        earlier = set()
        for state in [None] if is_one_state and states else states:
            if state in changer:
                earlier.add(changer[state])
            if changes:
                earlier.update(readers.pop(state, ()))
                changer[state] = op
            else:
                readers[state].append(op)
        if earlier := earlier - {op, *sources[op]}:
            waits[op] = sorted(earlier)

    def unseen_by(op: int) -> list[int]:
        seen, pending = {op}, [op]
        for each in pending:
            check_cancelled()
            new = {*sources.get(each, ()), *waits.get(each, ())} - seen
            seen |= new
            pending += new
        return sorted(set(changer.values()) - seen)

    return waits, unseen_by
