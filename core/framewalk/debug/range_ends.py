"""Which quantised tensors of a run are pressed against the ends of their ranges."""

from framewalk.cancellation import check_cancelled
from framewalk.debug.moment import Moment
from framewalk.debug.steps import Output
from framewalk.graph.quantisation import RangeEnds
from framewalk.graph.traits import Role


def ends_of(output: Output) -> RangeEnds | None:
    """None also for a constant, whose range was chosen so that it reaches the ends."""
    node = output.step.site.node
    quantisation = None if node.role is Role.CONSTANT else node.quantisation(output.port)
    if quantisation is None or not quantisation.applies_to(value := output.value):
        return None
    return quantisation.ends(value)


def saturation(moment: Moment) -> dict[str, RangeEnds]:
    """Of each tensor's latest value, by its name. The most saturated come first."""
    found, naming = {}, moment.requests.naming
    for site in naming.root.sites():
        check_cancelled()
        for port in range(len(site.node.stated_outputs)):
            output = moment.live_output(f"{site.path}:{port}")
            if output and (ends := ends_of(output)):
                found[naming.name(output.name)] = ends
    return dict(sorted(found.items(), key=lambda it: -it[1].share))
