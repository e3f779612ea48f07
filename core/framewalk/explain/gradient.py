"""Why is this gradient NaN, infinite or zero?"""

import numpy as np

from framewalk.debug.gradients import Backpropagation
from framewalk.debug.gradients.adjoints import Mishap
from framewalk.debug.gradients.sweep import End
from framewalk.debug.steps import Step
from framewalk.explain.answers import Link, link_to
from framewalk.graph.traits import Trait
from framewalk.presentation.text import describe_call, describe_when

_VANISHED = 1e-30


def why_gradient(sweep: Backpropagation, name: End | None = None) -> list[Link]:
    """About a sweep that has run, and by default the first of its `wrt`."""
    name = next(iter(sweep.wrt)) if name is None else name
    wrt, found = sweep.wrt[name], sweep.found.get(name)
    subject = f"The gradient of {sweep.of.step.path} with respect to {wrt.step.path}"
    if found is None:
        return [link_to(wrt, f"{subject} is zero."), _unreached(sweep, name)]
    if found.spoiled:
        what = "NaN" if np.isnan(found.size or 0) else "infinity"
        return [link_to(wrt, f"{subject} holds {what}."), *_spoiled(sweep, found.spoiled)]
    if found.zeroed:
        return [link_to(wrt, f"{subject} is zero."), _zeroed(sweep, found.zeroed)]
    return [link_to(wrt, f"{subject} is finite and not zero. Its norm is {found.size:.3g}.")]


def _named(step: Step) -> str:
    return f"{step.path} ({step.op}){describe_when(step)}"


def _unreached(sweep: Backpropagation, name: End) -> Link:
    if step := sweep.flat_at if len(sweep.wrt) == 1 else None:
        made = step.site.node.output_dtypes
        is_whole = made and str(made[0]).startswith(("int", "uint", "bool"))
        reason = f"gives {made[0]}, which has no gradient" if is_whole else "lets no gradient back"
        return link_to(step, f"No way between them has a slope. {_named(step)} {reason}.")
    wrt = sweep.wrt[name]
    if wrt.position > sweep.of.position:
        return link_to(wrt, f"This value of {wrt.step.path} was made later.")
    return link_to(
        sweep.of, f"In this run, no gradient leads back to it from {sweep.of.step.path}."
    )


def _spoiled(sweep: Backpropagation, mishap: Mishap) -> list[Link]:
    recording = sweep.moment.recording
    step, what = Step(recording, mishap.step), "NaN" if mishap.is_nan else "infinite"
    if mishap.input is None:
        return [link_to(step, f"It became {what} when the share from {_named(step)} was added.")]
    cause = link_to(step, f"It became {what} going back through {_named(step)}{_at(step, mishap)}.")
    if mishap.masked_by is None:
        return [cause]
    select = Step(recording, mishap.masked_by)
    text = (
        f"{_named(select)} did not choose that element, and sent back 0 for it. But 0 times an "
        "infinite or NaN slope is NaN. Make the input of the unchosen side safe as well."
    )
    return [link_to(select, text), cause]


def _at(step: Step, mishap: Mishap) -> str:
    """The elements that did it, where elements keep their places."""
    values = [source.contents_at(step.index) for source in step.inputs() if source]
    shapes = [value.shape if isinstance(value, np.ndarray) else None for value in values]
    shape = shapes[mishap.input or 0]
    if Trait.KEEPS_PLACES not in step.traits or shape is None or set(shapes) - {shape, ()}:
        return f", which computed {describe_call(step)}"
    index = ",".join(map(str, np.unravel_index(mishap.element, shape)))
    place = f" at [{index}]" if index else ""
    found = " and ".join(
        str(np.broadcast_to(np.asarray(it), shape).flat[mishap.element]) for it in values
    )
    return (
        f", where its input{'s' * (len(values) > 1)}{place} {'are' if values[1:] else 'is'} {found}"
    )


def _zeroed(sweep: Backpropagation, mishap: Mishap) -> Link:
    step = Step(sweep.moment.recording, mishap.step)
    if mishap.input is None:
        return link_to(step, f"Its shares add up to zero at {_named(step)}.")
    if mishap.size_before and mishap.size_before < _VANISHED:
        reason = (
            f"It had shrunk to {mishap.size_before:.3g} by then, which is near the least float."
        )
    elif Trait.SELECTS in step.traits or Trait.PICKS_EXTREME in step.traits:
        reason = "It chose no element that matters from that input."
    else:
        reason = f"Wherever a gradient reached it, {describe_call(step)} has no slope."
    return link_to(step, f"It became zero going back through {_named(step)}. {reason}")
