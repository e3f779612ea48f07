"""The floats that stand for an input: itself, its embedding, or what it is decoded to."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.provenance import Origin, sources, value_of
from framewalk.debug.steps import Output, Step
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.graph.traits import Trait
from framewalk.ops.values import is_inexact

_MAX_HOPS_TO_WORDS = 50


@dataclass(frozen=True)
class Driver:
    """The tensor whose saliency is shown. One that a loop makes is stacked by iteration."""

    outputs: tuple[Output, ...]
    note: str = ""  # why it is not the input itself
    tokens: Array | None = None  # the word or the id that each of its rows was looked up by
    repeats: bool = False  # each iteration looks up the whole input again

    @property
    def name(self) -> str:
        return self.outputs[0].name

    @property
    def value(self) -> Array:
        return stacked([it.contents_at(it.position) for it in self.outputs], self.outputs[0])


def stacked(arrays: list[Array], like: Output) -> Array:
    if len({it.shape for it in arrays}) > 1:
        message = "Its shape changes between iterations. Choose one of its values instead."
        raise UsageError(message, like.step.path)
    return np.stack(arrays) if len(arrays) > 1 else arrays[0]


def outline_of(output: Output) -> Array:
    """Something with its shape and dtype, which is quicker to get than its value."""
    return output.value_at(output.position, with_elements=False)


def driver_for(fed: Output, end: int) -> Driver | None:
    """None if no floats are made from it before that position."""
    if is_inexact(outline_of(fed)) or fed.resource:
        return Driver((fed,))
    firsts, made = _first_floats(fed, end)
    if not firsts:
        return None

    def merit(outputs: list[Output]) -> tuple[bool, int]:
        is_lookup = Trait.GATHERS in outputs[0].step.traits
        return is_lookup, sum(outline_of(it).size for it in outputs)

    outputs = max(firsts, key=merit)
    step, tokens = outputs[0].step, [_tokens(it, made) for it in outputs]
    note = f"{fed.step.path} has no gradient, so this is from the output of {step.path} ({step.op})"
    known = [it for it in tokens if it is not None]
    if len(known) < len(tokens):
        return Driver(tuple(outputs), f"{note} on.")
    repeats = len(known) > 1 and all(np.array_equal(it, fed.value) for it in known)
    by_token = known[0] if repeats else stacked(known, outputs[0])
    return Driver(tuple(outputs), f"{note} on.", by_token, repeats)


def _first_floats(fed: Output, end: int) -> tuple[list[list[Output]], set[Origin]]:
    """By tensor, the floats that are made from its integers or strings. Also all of those."""
    recording, made = fed.step.recording, set[Origin]([fed])
    firsts: dict[str, list[Output]] = defaultdict(list)

    def is_made(origin: Origin) -> bool:
        if isinstance(origin, Output):
            return origin in made
        return any(source in made for source in sources(origin))

    for step in (Step(recording, index) for index in range(fed.position, end)):
        check_cancelled()
        if Trait.MEASURES in step.traits or Trait.BOOKKEEPING in step.traits:
            continue
        for output in step.outputs():
            if output.is_live and any(map(is_made, sources(output))):
                if not is_inexact(outline_of(output)):
                    made.add(output)
                elif Trait.WRITES_ARRAY not in step.traits:  # which gives only a flow
                    firsts[output.name].append(output)
    return list(firsts.values()), made


def _tokens(embedded: Output, made: set[Origin]) -> Array | None:
    """The ids that a lookup was given, or the words that those came from."""
    shape, found = outline_of(embedded).shape[:-1], None
    origin: Origin | None = embedded
    for _ in range(_MAX_HOPS_TO_WORDS):
        origin = origin and next((it for it in sources(origin) if it in made), None)
        value = origin and value_of(origin)
        if not isinstance(value, np.ndarray) or value.shape != shape:
            break
        if value.dtype.hasobject:
            return value if found is not None else None
        if found is None:
            is_lookup = Trait.GATHERS in embedded.step.traits or value.dtype.kind in "iu"
            found = value if is_lookup else None
    return found
