"""In a plain run, neighbouring ops of one runtime go to its helper together.

Each is still a model of its own, so the numbers are those of a recorded run. What passes between
them stays in the helper, which saves more time than most ops take.
"""

from collections.abc import Collection, Mapping
from itertools import groupby

from numpy import ndarray

from framewalk.engine.code import Address, Code, Instruction, Slots
from framewalk.errors import FramewalkError
from framewalk.graph.traits import Role
from framewalk.ops.context import RunContext
from framewalk.runtimes.child.serving import GIVEN
from framewalk.runtimes.helper import Turn
from framewalk.runtimes.one_op import OneOp, packed
from framewalk.runtimes.runtime import RemoteKernel


def mark_stretches(code: Code, remote: Mapping[int, RemoteKernel], fixed: Collection[int]) -> None:
    """After lifetimes are planned. Both go by slot; `fixed` holds those of untouched constants."""
    kernels = {slot: it for slot, it in remote.items() if isinstance(it, OneOp) and it.may_join}

    def joins(item: object) -> bool:
        if not isinstance(item, Instruction) or item.gates:
            return False
        if kernel := kernels.get(item.slot):
            return all(item.inputs[place][0] in fixed for place in kernel.constants)
        return item.site.node.role is Role.CONSTANT and item.slot in fixed

    for is_stretch, items in groupby(code, joins):
        steps = [item for item in items if isinstance(item, Instruction)]
        if is_stretch and sum(step.slot in kernels for step in steps) > 1:
            steps[0].stretch = _Stretch(steps, kernels).run


class _Stretch:
    """Steps that are all constants, or ops of the runtime."""

    def __init__(self, steps: list[Instruction], kernels: Mapping[int, OneOp]) -> None:
        self._count = len(steps)
        self._frees = {slot for step in steps for slot in step.frees}
        self._given: dict[Address, int] = {}
        self._turns: list[Turn] = []
        self._kept: list[int] = []  # the slots that later steps read
        self._paths = [step.path for step in steps if step.slot in kernels]
        turn_of: dict[int, int] = {}
        for step in (step for step in steps if step.slot in kernels):
            kernel = kernels[step.slot]
            self._helper = kernel.runtime.helper
            constants = tuple(kernel.constants)
            sources = [
                (turn_of[slot], port)
                if slot in turn_of
                else (GIVEN, self._given.setdefault((slot, port), len(self._given)))
                for place, (slot, port) in enumerate(step.inputs)
                if place not in constants
            ]
            turn_of[step.slot] = len(self._turns)
            served = [turn_of[slot] for slot in step.frees if slot in turn_of]
            self._turns.append(Turn(kernel.model(constants), sources, served))
            if step.slot not in self._frees:
                self._kept.append(step.slot)
        self._constants = [
            step for step in steps if step.slot not in kernels and step.slot not in self._frees
        ]

    def run(self, slots: Slots, context: RunContext, computed_by: dict[str, str]) -> int:
        """The number of steps done. After a fault it is none, so that one can take the blame."""
        given = [slots[slot][port] for slot, port in self._given]
        if any(type(value) is not ndarray for value in given):
            return 0
        try:
            for step in self._constants:
                slots[step.slot] = step.execute([], context)
            name, results = self._helper.compute_all(self._turns, list(map(packed, given)), context)
        except FramewalkError:
            return 0
        for slot, outputs in zip(self._kept, results, strict=True):
            slots[slot] = outputs
        for slot in self._frees:
            slots[slot] = None
        computed_by.update(dict.fromkeys(self._paths, name))
        return self._count
