"""Where did this value come from?"""

from framewalk.debug.moment import Moment
from framewalk.debug.provenance import sources, trace
from framewalk.explain.answers import (
    MAX_LINKS,
    Link,
    crossing,
    link_to,
    no_value,
    producer,
    shortened,
)
from framewalk.explain.empty import is_empty, why_empty
from framewalk.presentation.text import describe_value, describe_when


def value_origin(moment: Moment, name: str) -> list[Link]:
    output = moment.live_output(name)
    if output is None:
        return no_value(moment, name)
    if is_empty(output):
        return why_empty(moment, name)
    *hops, made = trace(output)
    if not hops:  # it was computed right here, so the question passes to its inputs
        return list(dict.fromkeys(map(producer, [made, *sources(made)[:MAX_LINKS]])))
    first = link_to(
        output, f"{output.name} is {describe_value(output.value)}{describe_when(output.step)}."
    )
    return shortened([first, *filter(None, map(crossing, hops[1:])), producer(made)])
