"""Gradients through lists, TensorArrays, stacks, optionals and variables."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.gradients.backward import Backward, Slots, kept, unchanged
from framewalk.ops.registry import gradient


def _versions(*names: str) -> str:
    return " ".join(f"TensorArray{name}{version}" for name in names for version in ("", "V2", "V3"))


def _by_slot(slots: Iterable[int], items: Iterable[Array]) -> Slots:
    found: Slots = {}
    for slot, item in zip(slots, items, strict=True):
        found[slot] = found[slot] + item if slot in found else item
    return found


def _rows(x: Array) -> list[Array]:
    return [x[row, ...] for row in range(len(x))]


def _stacked(step: Backward, argument: int, found: Slots, slots: Sequence[int]) -> Array | None:
    """The gradient of a tensor whose rows went to slots. Of two in one slot, the later stays."""
    rows = {slot: row for row, slot in enumerate(slots) if slot in found}
    if not rows:
        return None
    whole = np.zeros(step.shape(argument), found[next(iter(rows))].dtype)
    for slot, row in rows.items():
        whole[row] = found[slot]
    return whole


def _joined(step: Backward, argument: int, found: Slots, lengths: Array) -> Array | None:
    if not found:
        return None
    whole = np.zeros(step.shape(argument), next(iter(found.values())).dtype)
    for slot, part in enumerate(_cut(whole, lengths)):
        part[...] = found.get(slot, 0)
    return whole


def _cut(x: Array, lengths: Array) -> list[Array]:
    return np.split(x, np.cumsum(lengths)[:-1]) if len(lengths) else []


def _concatenation(step: Backward) -> Slots:
    return dict(enumerate(_cut(step.dy, step.output(1))))


# Lists. The sweep asks for an op's last argument first, so an item is taken before its list.


def _without(found: Slots, slots: Iterable[int]) -> Slots:
    for slot in slots:
        found.pop(slot, None)
    return found


def _before_pop(step: Backward) -> Slots:
    rest, item = step.dys[0] or {}, step.dys[1]
    if item is not None:
        rest[len(step.x) - 1] = item
    return rest


def _length(step: Backward) -> int:
    return len(step.input(0, with_elements=False))


gradient("TensorListFromTensor", lambda s: _stacked(s, 0, s.dy, range(s.shape()[0])))
gradient("TensorListScatter TensorListScatterV2", lambda s: _stacked(s, 0, s.dy, s[1].tolist()))
gradient(
    "TensorListScatterIntoExistingList",
    lambda s: _without(s.dy, s[2].tolist()),
    lambda s: _stacked(s, 1, s.dy, s[2].tolist()),
)
gradient("TensorListSplit", lambda s: _joined(s, 0, s.dy, s[2]))
gradient(
    "TensorListSetItem",
    lambda s: _without(s.dy, [s[1].item()]),
    None,
    lambda s: s.dy.get(s[1].item()),
)
gradient(
    "TensorListPushBack", lambda s: _without(s.dy, [_length(s)]), lambda s: s.dy.get(_length(s))
)
gradient("TensorListPopBack", _before_pop)
gradient("TensorListGetItem", lambda s: {s[1].item(): s.dy})
gradient("TensorListGather", lambda s: _by_slot(s[1].tolist(), _rows(s.dy)))
gradient("TensorListStack", lambda s: dict(enumerate(_rows(s.dy))))
gradient("TensorListConcat TensorListConcatV2", _concatenation)
gradient("TensorListResize", lambda s: _without(s.dy, range(_length(s), s[1].item())))
gradient("EmptyTensorList TensorListReserve")

gradient("OptionalFromValue", lambda s: s.each(0, s.dy.get))
gradient("OptionalGetValue", lambda s: {at: dy for at, dy in enumerate(s.dys) if dy is not None})


def _each_term(step: Backward) -> Any:
    """For a sum of tensors or of lists."""
    return step.each(0, lambda _: deepcopy(step.dy) if isinstance(step.dy, dict) else step.dy)


gradient("AddN AccumulateNV2", _each_term)


def _pushed(step: Backward) -> Any:
    """A push also hands its item on."""
    popped, handed_on = (step.held or {}).get(step.slots[0]), step.dys[0]
    if popped is None or handed_on is None:
        return handed_on if popped is None else popped
    return popped + handed_on


# A TensorArray's slot is written once, or else is added to, so a write leaves its gradient be.
gradient(_versions("Write"), kept, None, lambda s: s.held.get(s.slots[0]))
gradient(_versions("Scatter"), kept, None, lambda s: _stacked(s, 2, s.held, s.slots))
gradient("TensorArrayUnpack", kept, lambda s: _stacked(s, 1, s.held, s.slots))
gradient(_versions("Split"), kept, lambda s: _joined(s, 1, s.held, s[2]))
gradient(_versions("Read") + " StackPop StackPopV2", lambda s: {s.slots[0]: s.dy})
gradient(_versions("Gather") + " TensorArrayPack", lambda s: _by_slot(s.slots, _rows(s.dy)))
gradient(_versions("Concat"), _concatenation)
gradient(_versions("Grad") + " TensorArrayGradWithShape")
gradient("StackPush StackPushV2", lambda s: _without(s.held or {}, s.slots), _pushed)

gradient("ReadVariableOp DestroyTemporaryVariable", unchanged)
gradient("Assign AssignVariableOp", None, kept)
gradient("AssignAdd AssignAddVariableOp", kept, kept)
gradient("AssignSub AssignSubVariableOp", kept, lambda s: -s.held)
