"""Moves a run by a layer at a time."""

from framewalk.cancellation import current_token
from framewalk.debug.run import Run
from framewalk.errors import UsageError
from framewalk.graph.layers import Layer, Layers
from framewalk.graph.nodes import TensorRef


def step_over_layer(run: Run, layers: Layers, layer: Layer | None = None) -> Layer | None:
    """Go to where a layer next gives its result: `layer`, or else the one that runs next.

    Returns the layer, unless a breakpoint or the run's end came first.
    """
    if layer is None:
        while layer is None or not last_node_of(layer, run):
            if run.at_end or current_token().is_cancelled:
                return None
            run.step_live()
            step = run.now.step
            layer = layers.around(step.path) if step else None
            layer = layer if layer in layers.main else None
        if is_at_end_of(layer, run):
            return layer
    if not (last := last_node_of(layer, run)):
        name = run.requests.naming.name(layer.path)
        raise UsageError(f"The outputs do not need {name}. Make its result an output to run it.")
    run.run_to(last)
    return layer if is_at_end_of(layer, run) else None


def last_node_of(layer: Layer, run: Run) -> str:
    """The last to make one of its outputs, of those that this run can reach."""
    sites = (run.requests.root.site_at(TensorRef.parse(it).node) for it in reversed(layer.outputs))
    return next((site.path for site in sites if site and site in run.reach), "")


def is_at_end_of(layer: Layer, run: Run) -> bool:
    step = run.now.step
    return step is not None and step.path == last_node_of(layer, run)
