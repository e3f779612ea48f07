"""What a model is, and what goes in and out, as plain data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from framewalk.analysis.caveats import model_notes
from framewalk.engine.binding import why_it_cannot_run
from framewalk.graph.calls import Body, Site
from framewalk.graph.naming import is_wrapper
from framewalk.graph.nodes import Node, canonical
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.session.overview import overview_of
from framewalk.session.setup import RunSetup


@dataclass(frozen=True)
class LayerSummary:
    """A layer, with its tensors by names that any call takes."""

    name: str
    kind: str | None  # its class, where the file says
    inputs: list[str]
    outputs: list[str]
    weights: list[str]
    parameters: int


def layer_summaries(model: LoadedModel) -> list[LayerSummary]:
    name = model.naming.name
    return [
        LayerSummary(
            name(layer.path),
            layer.kind or None,
            list(map(name, layer.inputs)),
            list(map(name, layer.outputs)),
            [name(weight.site.path) for weight in layer.weights],
            layer.parameter_count,
        )
        for layer in model.layers.main
    ]


def summary_of(model: LoadedModel) -> dict[str, Any]:
    file, graph, types = model.file, model.root.graph, model.infer()
    naming, chosen = model.naming, model.naming.signature
    setup = RunSetup().calling(graph, chosen) if naming.key else RunSetup.suggested(file)
    own = list(naming.sites())
    sites = list(model.root.sites())
    graphs = [graph, *(function.graph for function in graph.library.values())]
    every = (node for part in graphs for node in part.nodes.values())
    ops = Counter(node.op for node in every if node.role is not Role.PARAMETER)
    return {
        "format": file.format,
        "path": str(file.path),
        "nodes": len(graph.nodes),
        "functions": len(graph.library),
        "tags": file.tags,
        "other_tags": file.other_tags,
        "signatures": {
            name: {
                "inputs": {key: model.file_name(it) for key, it in signature.inputs.items()},
                "outputs": {key: model.file_name(it) for key, it in signature.outputs.items()},
            }
            for name, signature in file.signatures.items()
        },
        "inputs": _tensors(
            model, setup.feeding_iterators(graph).offered(graph), chosen.inputs, types
        ),
        "outputs": _tensors(model, setup.outputs, chosen.outputs, types),
        "frames": _frames(model.root.walk(), sites),
        "ops": dict(ops.most_common()),
        "cannot_run": dict(Counter(site.node.op for site in sites if _cannot_run(site))),
        "signature": {
            "key": naming.key,
            "loops": [naming.name(path) for path in _frames(naming.bodies(), own)],
            "ops": dict(Counter(it.node.op for it in own if _is_own_op(it.node)).most_common()),
            "cannot_run": dict(Counter(site.node.op for site in own if _cannot_run(site))),
        }
        if naming.key
        else None,
        "parameters": model.layers.parameter_count,
        "layers": [asdict(layer) for layer in layer_summaries(model)],
        **overview_of(model, types),
        "notes": (*file.notes, *model_notes(graph)),
    }


def _tensors(
    model: LoadedModel,
    tensors: Iterable[str],
    public: Mapping[str, str],
    types: Mapping[str, TensorType],
) -> list[dict[str, Any]]:
    names = {canonical(tensor): name for name, tensor in public.items()}
    return [
        {"name": names.get(it, name), "tensor": name, **type_summary(model, it, types)}
        for it in tensors
        for name in [model.file_name(it)]
    ]


def type_summary(
    model: LoadedModel, tensor: str, types: Mapping[str, TensorType]
) -> dict[str, Any]:
    found = asdict(types.get(tensor, TensorType(None, None)))
    if model.file.converted and (quantised := model.root.quantised_type(tensor)):
        it = quantised.quantisation
        found["quantisation"] = {
            "scales": it.scales.ravel().tolist(),
            "zero_points": it.zero_points.ravel().tolist(),
            "axis": it.axis,
        }
    return found


def _frames(bodies: Iterable[Body], sites: list[Site]) -> list[str]:
    """The loops of both dialects."""
    frames = (frame for body in bodies for frame in body.schedule.root.walk())
    whiles = [site.path for site in sites if site.node.role is Role.WHILE]
    return [frame.name for frame in frames if frame.parent] + whiles


def _is_own_op(node: Node) -> bool:
    return node.role is not Role.PARAMETER and not is_wrapper(node)


def _cannot_run(site: Site) -> bool:
    return not site.body.calls_functions(site.node) and why_it_cannot_run(site.node) is not None
