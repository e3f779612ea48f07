"""Why is this dead?"""

from framewalk.cancellation import check_cancelled
from framewalk.debug.moment import Moment
from framewalk.debug.steps import Output, Step
from framewalk.explain.answers import Link, link_to, producer
from framewalk.graph.calls import Site
from framewalk.graph.traits import Role, Trait
from framewalk.presentation.text import cell_text, describe_value, describe_when


def why_dead(moment: Moment, name: str) -> list[Link]:
    site, port = moment.requests.find(name)
    step = moment.last_step(site.path)
    if untaken := _untaken_branch(moment, site, step):
        return untaken
    if step is None:
        return [
            Link(f"{site.path} has not been reached, or the outputs do not need it.", site.path)
        ]
    output = Output(step, port)
    if not step.is_dead and (output.is_live or Trait.GIVES_DEAD not in step.traits):
        return [link_to(step, f"{site.path} is not dead{describe_when(step)}.")]
    links = [link_to(step, f"{output.name} is dead{describe_when(step)}.")]
    while step.is_dead:
        check_cancelled()
        dead = [it.step for it in step.inputs() if it and not it.is_live]
        dead += [it for it in step.control_inputs() if it.is_dead]
        if not dead:
            return links
        step = dead[0]
    if step.role is not Role.SWITCH or (predicate := step.inputs()[1]) is None:
        return [*links, link_to(step, f"{step.path} gave a dead value{describe_when(step)}.")]
    taken = bool(predicate.value_at(step.index))
    why = f"as its predicate was {cell_text(taken)}"
    text = f"{step.path} sent its value to output {int(taken)}, {why}"
    return [*links, link_to(step, f"{text}{describe_when(step)}."), producer(predicate)]


def _untaken_branch(moment: Moment, site: Site, ran: Step | None) -> list[Link]:
    """In TF2 the nodes of an untaken branch are not even visited."""
    body = site.body
    while body.caller is not None:
        call = moment.last_step(body.caller.path)
        if call and body.first_argument and not call.is_dead and (chooser := call.inputs()[0]):
            began = call.recording.top.innermost_at(call.index - 1).visit.start
            if ran is None or ran.index < began:
                chosen = f"took another branch, given {describe_value(chooser.value)}"
                return [
                    Link(f"{site.path} did not run{describe_when(call)}.", site.path),
                    link_to(call, f"{call.path} {chosen}."),
                    producer(chooser),
                ]
        body = body.caller.body
    return []
