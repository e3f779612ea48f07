"""Works out how long each value must stay in memory, in a plain run and in a recording."""

from collections import Counter
from itertools import pairwise

from framewalk.engine.code import Call, Code, FrameCode, Instruction
from framewalk.graph.traits import Trait
from framewalk.ops.strips import writer_of

_MAX_REPEATED_IN_A_ROW = 5


def plan_lifetimes(code: Code, kept: set[int]) -> None:
    """`kept` are the slots that are read after the code has run."""
    _free_after_last_use(code, kept)
    _mark_repeatable(code, kept)
    _mark_spare_inputs(code)
    _mark_continued(code)


def read_between_iterations(loop: FrameCode) -> set[int]:
    exits = (slot for (source, _), gates in loop.exits for slot in (source, *gates))
    return {*exits, *(slot for slot, _ in loop.back_edges)}


def _free_after_last_use(code: Code, kept: set[int]) -> None:
    """Lets memory go, and be reused, as soon as a value has served."""
    last_use: dict[int, Instruction | Call] = {}
    for item in code:
        if isinstance(item, FrameCode):
            kept = kept | set(item.frees)
            continue
        for slot in (*[slot for slot, _ in item.inputs], *item.gates):
            if slot in last_use:
                last_use[slot] = item
        last_use[item.result if isinstance(item, Call) else item.slot] = item
    for slot, item in last_use.items():
        if slot not in kept:
            item.frees += (slot,)


def _mark_spare_inputs(code: Code) -> None:
    """An earlier reader might have kept the array or a view of it, so there must be no other."""
    private = {item.slot for item in code if isinstance(item, Instruction) and item.is_private}
    steps = [item for item in code if not isinstance(item, FrameCode)]
    readers = Counter([slot for item in steps for slot, _ in item.inputs if slot in private])
    for item in steps if readers else ():
        if isinstance(item, Instruction):
            for place, (slot, _) in enumerate(item.inputs):
                if slot in item.frees and readers[slot] == 1:
                    item.spare_inputs += (place,)


def _mark_continued(code: Code) -> None:
    varying = [item for item in code if not (isinstance(item, Instruction) and item.is_fixed)]
    for step, reader in pairwise(varying):
        if isinstance(step, Instruction) and isinstance(reader, Instruction) and reader.is_private:
            is_spare = any(reader.inputs[place][0] == step.slot for place in reader.spare_inputs)
            step.is_continued = is_spare and writer_of(reader.site.node) is not None


def _mark_repeatable(code: Code, kept: set[int]) -> None:
    """Not a value that is handed on, since the recording would then hold it all the same."""
    handed_on = set(kept)
    for item in code:
        if isinstance(item, Call) or (isinstance(item, Instruction) and not item.computes):
            handed_on.update(slot for slot, _ in item.inputs)
    depths: dict[int, int] = {}
    for item in code:
        if isinstance(item, Instruction) and Trait.CHEAP in item.site.node.traits and item.inputs:
            depth = 1 + max(depths.get(slot, 0) for slot, _ in item.inputs)
            is_ours = not (item.is_feed or item.is_delegated)
            if depth <= _MAX_REPEATED_IN_A_ROW and item.slot not in handed_on and is_ours:
                depths[item.slot], item.is_repeatable = depth, True
