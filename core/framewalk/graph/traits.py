"""What an op means, whatever its format calls it.

Code asks `node.role is Role.MERGE` or `Trait.CHEAP in node.traits`, and never tests an op's
name. This half of an op's declaration lies below the kernels, so that a graph can be read and
drawn without loading them.
"""

from collections.abc import Mapping
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

_OPS_REMEMBERED = 4096


class Role(Enum):
    """A node's one part in the flow of a graph. Comments name the attributes that it needs."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and these are asked of every node

    COMPUTE = auto()
    INPUT = auto()  # shape
    INPUT_WITH_DEFAULT = auto()  # shape
    PARAMETER = auto()  # index
    CONSTANT = auto()  # value
    VARIABLE = auto()
    TABLE = auto()
    IDENTITY = auto()
    NO_OP = auto()

    ENTER = auto()  # frame_name, is_constant
    EXIT = auto()
    MERGE = auto()
    SWITCH = auto()
    NEXT_ITERATION = auto()
    LOOP_CONDITION = auto()

    WHILE = auto()  # cond, body
    IF = auto()  # then_branch, else_branch
    CASE = auto()  # branches
    CALL = auto()  # f
    FUNCTION = auto()  # a call whose op is the function's name


INPUTS = frozenset({Role.INPUT, Role.INPUT_WITH_DEFAULT})
LITERALS = frozenset({Role.CONSTANT, Role.VARIABLE})
BRANCHING = frozenset({Role.IF, Role.CASE})
CALLING = BRANCHING | {Role.WHILE, Role.CALL, Role.FUNCTION}
CROSSING = frozenset({Role.ENTER, Role.EXIT, Role.NEXT_ITERATION})
FORWARDING = CROSSING | {Role.IDENTITY, Role.LOOP_CONDITION}
PASSING_ON = FORWARDING | {Role.SWITCH, Role.MERGE, Role.PARAMETER}  # these compute no new value


class Trait(Enum):
    """Something that is known of an op. To lack one is always safe."""

    __hash__ = object.__hash__

    # Values
    CHEAP = auto()  # quicker to repeat than to keep, and exactly rounded, so the bits are the same
    KEEPS_PLACES = auto()  # each element comes only from those at its own place in the inputs
    ADDS_BIAS = auto()  # the same, with its second input laid along the channels
    REDUCES = auto()  # its first input, along the axes that its second lists
    PICKS_EXTREME = auto()  # each element is the largest or the smallest of those that it is from
    SCANS = auto()  # a running total along the axis in its second input; reverse, exclusive
    MIXES_ROWS = auto()  # each element comes from the whole of its row, along the last axis
    MIXES_CHANNELS = auto()  # each comes from the whole of its own channel
    CHANNELS_FIRST = auto()  # its channels are always its second axis
    KEEPS_SAMPLES = auto()  # item n of its output owes nothing to other items of its first input
    MULTIPLIES_MATRICES = auto()  # transpose_a and transpose_b, or adj_x and adj_y
    CONTRACTS = auto()  # as its equation says
    REARRANGES = auto()  # as `moves` says of an op's first input, but only for arrays of numbers
    OVERWRITES = auto()  # the same, of its first and last inputs
    GATHERS = auto()  # from its first input, at the indices in its second
    TAKES_COORDINATES = auto()  # the last axis of its indices holds one for each axis
    COPIES = auto()  # each output is the input of the same number
    ADDS = auto()
    SUBTRACTS = auto()
    COUNTS_BACK = auto()  # from the end of an axis, given a negative index
    CONCATENATES = auto()
    SUBSCRIPTS = auto()  # x[begin:end:stride], with a mask for each of Python's other forms
    MEASURES = auto()  # gives a shape, a rank or a size
    SELECTS = auto()  # from its second or third input, as its first says
    SELECTS_ROWS = auto()  # and a vector picks whole rows
    COMPARES = auto()
    CONVERTS = auto()  # to another dtype
    MULTIPLIES = auto()  # its inputs, or the elements of one
    DIVIDES = auto()  # by its last input
    AND = auto()
    OR = auto()
    CONNECTIVE = auto()  # makes one truth of others
    REINTERPRETS = auto()  # the same bytes as another dtype
    RANDOM = auto()  # it draws new numbers each time
    LAYER = auto()  # the heart of a layer of a network

    # Sizes
    MAKES_MAPS = auto()  # which are shown as the table that it is given
    GROWS = auto()  # a few numbers can make its result huge, and another runtime computes it
    SIZED_BY_KERNEL = auto()  # only its result tells its size, which its inputs' sizes bound
    FINDS = auto()  # the places where its input is true
    SUPPRESSES = auto()  # keeps the best of the boxes whose scores, its second input, are enough
    SAFE_FOR_ANY_VALUE = auto()  # no value makes its result large or its kernel unsafe

    # State
    READS_VARIABLE = auto()
    ONLY_READS = auto()  # it is stateful, but changes nothing
    CHANGES_VARIABLE = auto()  # its first input
    ASSIGNS = auto()  # and the variable then holds its second input, unchanged
    APPLIES_GRADIENT = auto()
    INITIALISES = auto()  # fills a table, or asks whether a variable has a value
    MAKES_CONTAINER = auto()  # an array, a list or a stack
    USES_ARRAY = auto()  # works on a TensorArray
    MAKES_FLOW = auto()  # gives a new TensorArray and its first flow
    WRITES_ARRAY = auto()
    READS_LIST = auto()  # gives items of a TensorList
    POPS = auto()  # the last item of one
    PUSHES = auto()  # on a stack
    BOOKKEEPING = auto()  # its output is no result of the model

    # Effects
    TESTS_ELEMENT = auto()  # its predicate is a tensor of one element, of any rank
    ASSERTS = auto()
    CHECKS_NUMERICS = auto()
    GIVES_DEAD = auto()  # on all but one of its outputs
    IGNORES_DEAD = auto()  # runs even after a dead control input
    SUMMARY = auto()
    SAVES = auto()
    RESTORES = auto()
    WRITES_FILES = auto()
    RUNS_PYTHON = auto()


class Meaning(NamedTuple):
    """An op's role and traits."""

    role: Role
    traits: frozenset[Trait]


class Dialect:
    """One format's ops, and the key under which their kernels and rules are declared.

    Ops are listed with spaces between them, and `*` stands for any letters.
    """

    def __init__(self, name: str, roles: Mapping[Role, str], traits: Mapping[Trait, str]) -> None:
        self.name = name
        self.roles = {op: role for role, ops in roles.items() for op in ops.split()}
        self.traits = {trait: frozenset(ops.split()) for trait, ops in traits.items()}
        self._patterns = [(t, op) for t, ops in self.traits.items() for op in ops if "*" in op]
        self.meaning = lru_cache(_OPS_REMEMBERED)(self._meaning)

    def __repr__(self) -> str:
        return f"<Dialect {self.name}>"

    def ops_with(self, *roles: Role) -> list[str]:
        return [op for op, role in self.roles.items() if role in roles]

    def _meaning(self, op: str) -> Meaning:
        traits = [trait for trait, ops in self.traits.items() if op in ops]
        traits += [trait for trait, pattern in self._patterns if fnmatchcase(op, pattern)]
        return Meaning(self.roles.get(op, Role.COMPUTE), frozenset(traits))
