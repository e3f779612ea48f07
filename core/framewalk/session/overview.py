"""What a user needs to know of a model beyond its shapes: as plain data, and then in words."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from framewalk.analysis import requirements
from framewalk.analysis.hazards.deployment import sites_with
from framewalk.analysis.hazards.placement import is_local_cpu, nodes_by_device
from framewalk.analysis.hazards.readiness import initialisers
from framewalk.analysis.interface import likely_outputs, required_inputs
from framewalk.analysis.structured_inputs import example_features, iterator_outputs, ragged_tensors
from framewalk.analysis.training_graphs import network_outputs
from framewalk.formats.composites import SPARSE
from framewalk.formats.examples import ExampleFeature, template
from framewalk.formats.notes import hints_on
from framewalk.graph.nodes import canonical
from framewalk.graph.traits import INPUTS
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.wording import counted, listed

_MAX_FEATURES = 40
_MAX_ATTRIBUTES = 8


class Remark(NamedTuple):
    """One thing to know, under a heading, and the node or tensor that it is about, if any."""

    heading: str
    text: str
    subject: str = ""


def overview_of(model: LoadedModel, types: Mapping[str, TensorType]) -> dict[str, Any]:
    """Of the whole file, whichever signature is chosen. Nodes and tensors go by their paths."""
    file, graph, root = model.file, model.graph, model.root
    devices: Counter[str] = Counter()
    for part in dict.fromkeys(body.graph for body in root.walk()):
        devices.update({name: len(nodes) for name, nodes in nodes_by_device(part).items()})
    stated = [canonical(it) for each in file.signatures.values() for it in each.inputs.values()]
    inputs = stated or [f"{name}:0" for name, it in graph.nodes.items() if it.role in INPUTS]
    outputs = () if file.signatures else tuple(likely_outputs(graph))
    unknown = TensorType(None, None)
    return {
        "tensorflow_version": requirements.tensorflow_version(file),
        "graph_version": requirements.graph_version(file),
        "devices": dict(devices.most_common()),
        "late_attributes": [it._asdict() for it in requirements.late_attributes(root)],
        "xla_modules": [
            {"node": site.path, "version": version, "platforms": platforms}
            for site in sites_with(root, {"XlaCallModule"})
            for version, platforms in [requirements.xla_module_of(site.node)]
        ],
        "example_inputs": {
            tensor: [it._asdict() for it in features]
            for tensor in inputs
            if (features := example_features(graph, tensor))
        },
        "ragged_tensors": [
            {"values": values, "row_splits": splits}
            for values, *splits in ragged_tensors(file, root)
        ],
        "initialisers": [it._asdict() for it in initialisers(file, root)],
        "iterator_inputs": iterator_outputs(graph, outputs),
        "network_outputs": [
            {"tensor": it, **asdict(types.get(it, unknown)), "inputs": _inputs_of(model, it)}
            for it in ([] if file.signatures else network_outputs(graph))
        ],
        "hints": list(hints_on(file)),
    }


def _inputs_of(model: LoadedModel, tensor: str) -> list[str]:
    fed = iterator_outputs(model.graph, (tensor,))
    return [*fed, *required_inputs(model.graph, [tensor], fed)]


def remarks_on(model: LoadedModel, overview: Mapping[str, Any]) -> list[Remark]:
    """Those that bear on the chosen signature, the most useful first."""
    return [*input_remarks(model, overview), *_outputs(model, overview), *_needs(model, overview)]


def input_remarks(model: LoadedModel, overview: Mapping[str, Any]) -> Iterator[Remark]:
    """How to feed each input that is not a plain tensor."""
    signature = model.naming.signature
    keys = {canonical(tensor): key for key, tensor in signature.inputs.items()}
    for tensor, listing in overview["example_inputs"].items():
        if tensor in keys or not keys:
            features = [ExampleFeature(**it) for it in listing]
            names = [f"{it.name} ({it.label})" for it in features]
            text = (
                f"Serialised tf.Example records, with {listed(names, _MAX_FEATURES)}. Framewalk "
                f"makes one from JSON, such as {template(features)}; a client sends "
                "tf.train.Example(…).SerializeToString()."
            )
            yield Remark("Records", text, tensor)
    for ragged in overview["ragged_tensors"]:
        parts = (ragged["values"], *ragged["row_splits"])
        if all(part in keys for part in parts):
            values, *splits = (keys[part] for part in parts)
            text = (
                f"A ragged input in parts: {values} takes its flat values, and {listed(splits)} "
                "its row splits. For [[1, 2], [3]], they are [1, 2, 3] and [0, 2, 3]. Framewalk "
                "makes them from such nested lists."
            )
            yield Remark("Ragged", text, parts[0])
    for whole in dict.fromkeys(model.composite_inputs.values()):
        if whole.kind == SPARSE and (not keys or whole.parts[0] in keys):
            names = [model.public_name(it, is_input=True) for it in whole.parts]
            text = (
                f"A sparse input in parts: {listed(names)} take its indices, values and dense "
                "shape. Framewalk makes them from nested lists such as [[1, null, 2], [3]]."
            )
            yield Remark("Sparse", text, whole.parts[0])
    for tensor in overview["iterator_inputs"]:
        yield Remark("Iterator", "It comes from an iterator. Feed it as an input.", tensor)


def _outputs(model: LoadedModel, overview: Mapping[str, Any]) -> Iterator[Remark]:
    keys = {canonical(tensor): key for key, tensor in model.naming.signature.outputs.items()}
    for ragged in overview["ragged_tensors"]:
        parts = (ragged["values"], *ragged["row_splits"])
        if all(part in keys for part in parts):
            values, *splits = (keys[part] for part in parts)
            text = (
                f"A ragged output in parts: fetch {values} for its flat values, and "
                f"{listed(splits)} for its row splits. A server needs dense outputs, so return "
                "the parts, or to_tensor(), from the signature."
            )
            yield Remark("Ragged", text, parts[0])
    for output in overview["network_outputs"]:
        inputs = f", from {listed(output['inputs'], 6)}" if output["inputs"] else ""
        text = (
            f"{TensorType(output['dtype'], output['shape'])}{inputs}. It goes into the loss, so "
            "it is likely the output to freeze."
        )
        yield Remark("Network output", text, output["tensor"])


def _needs(model: LoadedModel, overview: Mapping[str, Any]) -> Iterator[Remark]:
    version, graph_version = overview["tensorflow_version"], overview["graph_version"]
    if version:
        yield Remark("Written by", f"TensorFlow {version}")
    elif graph_version:
        release = requirements.release_of(graph_version)
        yield Remark("Written by", f"{release} (graph version {graph_version})")
    for is_default, advice in (
        (True, "All have their defaults, so `framewalk fix --flatten` leaves them out."),
        (False, "These are in use, and cannot be left out."),
    ):
        late = [it for it in overview["late_attributes"] if it["is_default"] is is_default]
        if names := [f"{it['op']}.{it['attribute']}" for it in late]:
            text = f"An older TensorFlow may not know {listed(names, _MAX_ATTRIBUTES)}. {advice}"
            yield Remark("Attributes", text)
    for module in overview["xla_modules"]:
        if (site := model.site(module["node"])) and model.naming.holds(site):
            yield Remark("XLA", requirements.describe_xla_module(site.node), site.path)
    if devices := overview["devices"]:
        counts = [f"{name} ({counted(count, 'node')})" for name, count in devices.items()]
        yield Remark("Devices", "CPU" if all(map(is_local_cpu, devices)) else listed(counts, 4))
    for each in overview["initialisers"]:
        readied = [counted(each[f"{it}s"], it) for it in ("variable", "table") if each[f"{it}s"]]
        when = "as the model loads" if each["runs_at_loading"] else "if a program runs it"
        yield Remark("Initialisers", f"It fills {listed(readied)} {when}.", each["node"])
    for hint in overview["hints"]:
        yield Remark("Elsewhere", hint)
