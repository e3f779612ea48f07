"""Reads a whole ONNX file."""

from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto

from framewalk.errors import FileError
from framewalk.formats.converted import Format
from framewalk.formats.model_file import ModelFile
from framewalk.formats.onnx.graphs import function_key, opsets_of, read_nodes
from framewalk.formats.onnx.nodes import Setting
from framewalk.formats.onnx.parsing import parse_model
from framewalk.formats.onnx.scope import Reading, Scope, constants_in
from framewalk.formats.onnx.tensors import text
from framewalk.formats.onnx.writing import rewire, write_piece
from framewalk.formats.reading import read_bytes
from framewalk.formats.sandbox import SideFiles
from framewalk.graph.graph import Graph
from framewalk.graph.naming import ModelSignature
from framewalk.graph.onnx_ops import ONNX

_FORMAT = Format(ONNX, ".onnx", write_piece, rewire)
_SIGNATURE = "main"


def read_file(path: Path) -> ModelFile:
    model, weights = _parse(path)
    files = SideFiles(path.parent)
    functions = {function_key(it.domain, it.name, it.overload): it for it in model.functions}
    setting = Setting(opsets_of(model), model.ir_version, functions, files)
    scope = Scope(Reading(), setting, model.graph)
    inputs = _read_inputs(scope)
    read_nodes(scope, weights)
    outputs = {
        name: str(scope.edge(name).ref) for name in (text(it.name) for it in model.graph.output)
    }
    lost = [name for name in outputs if name not in scope.edges]
    kept = {name: tensor for name, tensor in outputs.items() if name not in lost}
    return ModelFile(
        Graph(scope.nodes, scope.reading.library),
        f"ONNX, opset {setting.opsets['']}" if "" in setting.opsets else "ONNX",
        path,
        {_SIGNATURE: ModelSignature(inputs, kept)},
        notes=tuple(f"No node makes its output {it}. Export the model again." for it in lost[:3]),
        converted=_FORMAT,
        side_files=files,
        metadata={text(it.key): text(it.value) for it in model.metadata_props},
    )


def _parse(path: Path) -> tuple[ModelProto, dict[str, memoryview]]:
    again = "Download or copy it again."
    content = read_bytes(path, other_remedy=", or move its weights out")
    try:
        model, weights = parse_model(content)
    except (DecodeError, RecursionError, ValueError):
        raise FileError(
            f"{path} starts like an ONNX model, but is cut short or damaged, or nests its "
            f"subgraphs more than 30 deep. {again}"
        ) from None
    if not model.graph.node and not model.graph.output:
        raise FileError(f"{path} starts like an ONNX model, but holds no graph. {again}")
    if not model.opset_import:  # which comes after the graph
        raise FileError(f"{path} is an ONNX model that is cut short, or names no opset. {again}")
    return model, weights


def _read_inputs(scope: Scope) -> dict[str, str]:
    """One that has an initializer is a constant, which can be fed like any other."""
    constants, inputs = constants_in(scope.graph), {}
    for tensor in dict.fromkeys(text(it.name) for it in scope.graph.input):
        if tensor and tensor not in constants:
            kind, shape = scope.stated(tensor)
            attrs = {"dtype": kind.dtype or "?", "shape": None if kind.wrappers else shape}
            (edge,) = scope.add(scope.end_names[tensor], "Input", [], [(tensor, kind)], attrs=attrs)
            inputs[tensor] = str(edge.ref)
    return inputs
