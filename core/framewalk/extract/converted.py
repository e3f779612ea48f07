"""Parts of a TensorFlow Lite or ONNX model, which that format's own writer puts in a file."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from framewalk.debug.run import Run
from framewalk.debug.steps import latest
from framewalk.dtypes import Array
from framewalk.errors import GraphError, UsageError
from framewalk.extract.edges import Edges
from framewalk.extract.ends import UNUSED_INPUT, check_outside_loops
from framewalk.extract.writing import Part, Reproducer
from framewalk.formats.converted import Format, Piece
from framewalk.graph.calls import Body, Site
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import INPUTS, Role
from framewalk.graph.types import TensorType
from framewalk.limits import MAX_TRIAL_STEPS
from framewalk.loaded_model import LoadedModel

_GIVEN = INPUTS | {Role.PARAMETER}


def converted_part(
    model: LoadedModel, format: Format, fetches: Iterable[str], inputs: Iterable[str]
) -> Part:
    ends = [model.requests.find(name) for name in fetches]
    given = [model.requests.find(name, is_input=True) for name in inputs]
    body = ends[0][0].body
    for site, _ in (*ends, *given):
        check_outside_loops(site)
        if site.body is not body:
            message = "It is in another subgraph than the first output. Choose tensors of one."
            raise UsageError(message, site.path)
    wanted, cut = ([TensorRef(site.node.name, port) for site, port in it] for it in (ends, given))
    for tensor in (it for it in (*wanted, *cut) if _is_implied(body.graph, it)):
        message = "It is a loop's bookkeeping, which the file does not hold. Choose another."
        raise UsageError(message, body.prefix + tensor.node)
    piece = piece_of(body, wanted, cut, model.infer())
    for tensor in (it for it in cut if it not in piece.inputs):
        raise UsageError(UNUSED_INPUT, body.prefix + tensor.node)
    contents = format.write(piece)
    written = reopened(contents, format)
    signature = written.naming.signature
    types = {key: written.declared_type(tensor) for key, tensor in signature.inputs.items()}
    return Part(contents, types, tuple(signature.outputs), ())


def _is_implied(graph: Graph, tensor: TensorRef) -> bool:
    """Whether its reader added it, so that no file can begin or end there."""
    node = graph.nodes[tensor.node]
    is_listed = node.number is not None or node.role in _GIVEN | {Role.CONSTANT, Role.VARIABLE}
    return not is_listed and not node.stated_outputs[tensor.port].name


def piece_of(
    body: Body,
    wanted: Sequence[TensorRef],
    cut: Iterable[TensorRef],
    types: Mapping[str, TensorType],
) -> Piece:
    """All that `wanted` needs, back to `cut` and to the body's own inputs."""
    graph, edges, cut = body.graph, Edges(body), set(cut)
    needed = graph.ancestors([it.node for it in wanted if it not in cut], cut)
    nodes = [it for name, it in graph.nodes.items() if name in needed and it.role not in _GIVEN]
    kept = {node.name for node in nodes}
    read = (*(tensor for node in nodes for tensor in node.inputs), *wanted)
    for lost in (it for it in read if it.node not in graph.nodes):
        raise GraphError(f"This part reads {lost.node}, which no node makes. Cut it further on.")
    inputs = [it for it in dict.fromkeys(read) if it in cut or it.node not in kept]

    def typed(tensor: TensorRef) -> TensorType:
        known = types.get(body.prefix + str(tensor), TensorType(edges.dtype(tensor), None))
        if not edges.is_plain(tensor) or known.dtype is None:
            message = "It is not known to be a plain tensor, so a part cannot begin or end there."
            raise UsageError(f"{message} Choose another.", body.prefix + tensor.node)
        return known

    return Piece(graph, nodes, *({it: typed(it) for it in ends} for ends in (inputs, wanted)))


def reopened(contents: bytes, format: Format) -> LoadedModel:
    """Its reader gives the names by which the written file's tensors go."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, f"part{format.suffix}")
        path.write_bytes(contents)
        return LoadedModel.read(path)


def converted_reproducer(run: Run, format: Format, site: Site, start: int) -> Reproducer:
    """One node, with the tensors that it was given at the position `start`."""
    body, node = site
    graph, edges = body.graph, Edges(body)
    if node.role in _GIVEN:
        raise UsageError("It only passes a value on. Step to a node that computes.", site.path)
    ports = [TensorRef(node.name, port) for port in range(len(graph.output_dtypes(node)))]
    lists = [it for it in ports if not edges.is_plain(it) and _is_implied(graph, it)]
    stacks = (it for it in graph.consumers[node.name] if {*it.inputs} & {*lists})
    ports += [TensorRef(it.name, 0) for it in stacks if it.role is Role.COMPUTE]  # scan outputs
    wanted = [it for it in ports if edges.is_plain(it) and not _is_implied(graph, it)]
    if not wanted:
        raise UsageError("It gives no tensor of the file. Step to a node that does.", site.path)
    values = _recorded_inputs(run, body, node, start)
    types = {body.prefix + str(it): TensorType(edges.dtype(it), None) for it in wanted}
    types |= {body.prefix + str(it): TensorType.of(value) for it, value in values.items()}
    piece = piece_of(body, wanted, values, types)
    contents = format.write(piece)
    written = reopened(contents, format)
    signature = written.naming.signature
    feeds = {key: values[it] for key, it in zip(signature.inputs, piece.inputs, strict=True)}
    trial = written.debug(list(signature.outputs), feeds)
    trial.seek(MAX_TRIAL_STEPS)
    notes = [f"It fails: {trial.fault}" if trial.fault else "It runs to its end."]
    if not trial.at_end:
        notes = [f"It was still running after {trial.position:,} steps."]
    if any(it.role is Role.VARIABLE for it in piece.nodes):
        notes.append("Its state starts as in the file, and not as it was at this step.")
    return Reproducer(contents, feeds, tuple(signature.outputs), tuple(notes))


def _recorded_inputs(run: Run, body: Body, node: Node, start: int) -> dict[TensorRef, Array]:
    """Also those of the nodes that made a list or a handle, or that it waits for."""
    values: dict[TensorRef, Array] = {}
    nodes, pending, seen = body.graph.nodes, [node.name], {node.name}
    while pending:
        reader = nodes[pending.pop()]
        earlier = set(reader.control_inputs)
        for tensor in reader.inputs:
            output = latest(run.recording, body.prefix + tensor.node, tensor.port, start)
            is_stored = nodes[tensor.node].role in (Role.CONSTANT, Role.VARIABLE)
            is_cut = not is_stored and not _is_implied(body.graph, tensor)
            if is_cut and output and isinstance(value := output.value_at(start), np.ndarray):
                values[tensor] = value
            else:
                earlier.add(tensor.node)
        pending += earlier - seen
        seen |= earlier
    return values
