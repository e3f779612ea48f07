"""How the debugging panels name a place in the run, and go there."""

from functools import partial
from typing import Any

import numpy as np

from framewalk.debug import Step
from framewalk.graph import TensorType
from framewalk.presentation.text import FEW, describe_when, in_brief
from framewalk_app.gui.document import Document
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell


def go_to(document: Document, position: int) -> None:
    """Without running any further, and not at all while the worker has the debugger."""
    if document.session.run is not None:
        document.session.runs.seek(min(position, len(document.session.run.recording)))


def step_cell(document: Document, step: Step) -> Cell:
    loop = step.iteration.loop
    name = step.path.rpartition("/")[2]
    text = f"#{loop.number:,} {name}" if loop else name
    tip = f"Go to {document.session.model.naming.name(step.path)}"
    tip += f"{describe_when(step)}, step {step.position:,}"
    return Cell(text, current_theme().accent, tip, partial(go_to, document, step.position))


def typed_cell(value: Any) -> Cell:
    """Where a range stands for the elements, their shape goes with it."""
    cell = value_cell(value)
    if not isinstance(value, np.ndarray) or 0 < value.size <= FEW:
        return cell
    return cell._replace(text=f"{TensorType.of(value).label}  {cell.text}")


def value_cell(value: Any) -> Cell:
    """A few elements, or else the range. Any NaN is named first, so it is never cut off."""
    text, is_spoilt = in_brief(value)
    return Cell(text, current_theme().error if is_spoilt else "")
