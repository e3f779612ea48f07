"""The form in which a planned graph runs: lists of instructions over numbered slots.

A slot holds the outputs of one node: a tuple, or DEAD. Each call of a function has its own
slots; the TF1 loops within it share them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from framewalk.engine.binding import Execute
from framewalk.graph.calls import Site

Address: TypeAlias = tuple[int, int]  # slot and port
Slots: TypeAlias = list[Any]

ARGUMENTS = 0  # the slot of a function's arguments, and after them the feeds for all within it


@dataclass(slots=True, eq=False)
class Instruction:
    """One step: it runs one node."""

    site: Site
    path: str
    slot: int
    execute: Execute
    inputs: tuple[Address, ...] = ()
    gates: tuple[int, ...] = ()  # if one of these slots is dead, so is this one
    frees: tuple[int, ...] = ()  # slots that nothing needs after this step
    is_feed: bool = False
    is_delegated: bool = False  # another runtime may compute it
    is_repeatable: bool = False  # a recording may drop its output, and run it again when asked
    is_fixed: bool = False  # it is a constant, or is made from constants alone
    is_private: bool = False  # its output is a new array, which only its readers hold
    spare_inputs: tuple[int, ...] = ()  # the places of private values that only this step reads
    is_continued: bool = False  # the next step that is not fixed may overwrite its output
    computes: bool = True  # False if its outputs are values that exist anyway
    stretch: Callable[..., int] | None = None  # does this step and the next few, in a plain run


@dataclass(slots=True, eq=False)
class FrameCode:
    """Opens a TF1 frame. It is not a step."""

    name: str
    code: "Code"
    variables: list[int]  # slots of the Enters that feed only iteration 0
    back_edges: list[tuple[int, int]]  # a NextIteration's slot, and the slot that its Merge reads
    exits: list[tuple[Address, tuple[int, ...]]]  # the input and the gates of each Exit
    result: int  # the slot from which the Exits, which follow, take their values
    frees: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Call:
    """Opens a function. It is not a step; the node's own step follows, and hands on the results."""

    step: Instruction
    inputs: tuple[Address, ...]
    gates: tuple[int, ...]
    routine: "Callable[[int], Routine]"  # by position in `Body.callees`, planned on first use
    result: int
    frees: tuple[int, ...] = ()


Code: TypeAlias = list[Instruction | FrameCode | Call]


@dataclass(slots=True, eq=False)
class Routine:
    """The planned top level, or one function at one call path."""

    code: Code = field(default_factory=list)
    slot_count: int = ARGUMENTS + 1
    # A function's results, and then the fetches from within its call. None where nobody asks.
    returns: list[Address | None] = field(default_factory=list)
