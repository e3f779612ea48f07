"""Which oracle a model is checked against."""

from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.loaded_model import LoadedModel
from framewalk.verify.converted import verify_converted
from framewalk.verify.verdict import TOLERANCE, Verdict, verify


def verify_model(
    model: LoadedModel,
    request: Request,
    state: State,
    python: str = "",
    tolerance: float = TOLERANCE,
) -> Verdict:
    """Against its format's own runtime, or else the TensorFlow at `python`."""
    if model.own_runtime is not None:
        return verify_converted(model, request, tolerance)
    return verify(request, state, python, tolerance).worded(model.naming)
