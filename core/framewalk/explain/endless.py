"""Why won't this loop end?"""

from framewalk.debug.moment import Moment
from framewalk.debug.provenance import Origin, maker, sources
from framewalk.debug.steps import latest
from framewalk.debug.survey import loop_condition
from framewalk.debug.visits import Iteration
from framewalk.explain.answers import Link, link_to
from framewalk.graph.traits import Trait
from framewalk.presentation.text import describe_call, describe_value

_LAST_ITERATIONS = 5


def why_endless(moment: Moment) -> list[Link]:
    """A loop's condition over its last iterations, newest first.

    Of nested loops, it is the unfinished one that has gone round most often.
    """
    around = (it for it in moment.iteration.outwards() if it.visit.is_loop)
    loop = max(around, key=lambda it: (it.visit.end is None, len(it.visit.starts)), default=None)
    condition = loop and loop_condition(moment.recording, loop.visit)
    if loop is None or condition is None:
        return []
    links, operands = [], []
    for number in range(loop.number, max(loop.number - _LAST_ITERATIONS, -1), -1):
        iteration = Iteration(loop.visit, number)
        end = min(iteration.end or moment.position, moment.position)
        tested = latest(moment.recording, condition.node, condition.port, end)
        if tested and tested.is_live and tested.step.index >= iteration.start:
            parts = _comparisons(tested)
            operands.append([describe_call(part.step) for part in parts])
            text = f"{iteration.description}: {', '.join(operands[-1])}"
            links.append(link_to(parts[0], f"In {text} gave {describe_value(tested.value)}."))
    if len(operands) > 1:
        stuck = [part for part in operands[0] if all(part in other for other in operands)]
        if stuck:
            text = f"{' and '.join(stuck)} has not changed in {len(operands)} iterations."
            links.append(Link(text, links[0].node, links[0].position))
    return links


def _comparisons(condition: Origin) -> list[Origin]:
    made = maker(condition)
    if made.step.traits & {Trait.AND, Trait.OR}:
        return [part for operand in sources(made) for part in _comparisons(operand)]
    return [made]
