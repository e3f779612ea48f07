"""Plants faults in converted models, and prints how often `diff` finds them, as a Markdown table.

    python tests/benchmarks/planted_faults.py FOLDER [--only PATTERN] [--each COUNT] [--seed SEED]

FOLDER is from conversion_models.py. A fault counts if, in the file's own runtime, it moves an
output by 1% of its spread, and by three times as much as converting did. Misses are listed.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import framewalk

Op = schema.BuiltinOperator
LITE_SWAPS = {Op.LOGISTIC: Op.TANH, Op.TANH: Op.LOGISTIC, Op.MAX_POOL_2D: Op.AVERAGE_POOL_2D}
LITE_SWAPS |= {Op.AVERAGE_POOL_2D: Op.MAX_POOL_2D, Op.ELU: Op.RELU, Op.MEAN: Op.SUM}
LITE_LAYERS = (Op.CONV_2D, Op.DEPTHWISE_CONV_2D, Op.FULLY_CONNECTED, Op.TRANSPOSE_CONV)
ONNX_SWAPS = {"Sigmoid": "Tanh", "Tanh": "Sigmoid", "Relu": "Elu", "Add": "Sub", "Mul": "Add"}
ONNX_SWAPS |= {"GlobalAveragePool": "GlobalMaxPool"}
TRIES = 4  # for each fault that is wanted


def lite_faults(model, graph, op):
    """Each kind that suits the op, with a function that plants it."""
    code = model.operatorCodes[op.opcodeIndex].builtinCode
    options, output = op.builtinOptions, graph.tensors[op.outputs[0]]
    scale = output.quantization and output.quantization.scale

    def swap_op():
        new = LITE_SWAPS[code]
        model.operatorCodes.append(schema.OperatorCodeT(min(new, 127), builtinCode=new, version=1))
        op.opcodeIndex = len(model.operatorCodes) - 1

    def change(holder, name, value):
        return lambda: setattr(holder, name, value)

    if output.type not in (schema.TensorType.FLOAT32, schema.TensorType.INT8):
        return
    if code in LITE_SWAPS:
        yield "wrong op", swap_op
    if hasattr(options, "fusedActivationFunction") and code != Op.CONCATENATION:
        other = int(not options.fusedActivationFunction)
        yield "wrong activation", change(options, "fusedActivationFunction", other)
    if code in (Op.SUB, Op.DIV, Op.CONCATENATION):
        yield "inputs swapped", change(op, "inputs", list(op.inputs)[::-1])
    if code == Op.SOFTMAX:
        yield "wrong attribute", change(options, "beta", 0.5)
    if code == Op.LEAKY_RELU:
        yield "wrong attribute", change(options, "alpha", 0.3)
    if code == Op.RESIZE_BILINEAR:
        yield "wrong attribute", change(options, "halfPixelCenters", not options.halfPixelCenters)
    if code in LITE_LAYERS:
        weights = graph.tensors[op.inputs[1]]
        buffer = model.buffers[weights.buffer]
        if buffer.data is not None:
            rows = buffer.data.reshape(max(weights.shape[:2]), -1)
            yield "weights out of order", change(buffer, "data", np.roll(rows, 1, 0).ravel())
        if scale is not None and output.type == schema.TensorType.INT8:
            yield "range too narrow", change(output.quantization, "scale", scale / 8)


def lite_sites(data):
    model = schema.ModelT.InitFromPackedBuf(data, 0)

    def saved():
        builder = flatbuffers.Builder(len(data) + 2**16)
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    sites = [
        (kind, graph.tensors[op.outputs[0]].name.decode(), plant)
        for graph in model.subgraphs
        for op in graph.operators
        if len(op.outputs)
        for kind, plant in lite_faults(model, graph, op)
    ]
    return sites, saved


def onnx_faults(node, constants):
    attributes = {it.name: it for it in node.attribute}
    weights = constants.get("".join(node.input[1:2]))

    def roll():
        rolled = np.roll(onnx.numpy_helper.to_array(weights), 1, 0)
        weights.CopyFrom(onnx.numpy_helper.from_array(rolled, weights.name))

    def pad_elsewhere():
        pads = attributes["pads"].ints
        half = len(pads) // 2
        pads[:] = [a + b for a, b in zip(pads[:half], pads[half:], strict=True)] + [0] * half

    if node.op_type in ONNX_SWAPS:
        yield "wrong op", lambda: setattr(node, "op_type", ONNX_SWAPS[node.op_type])
    if node.op_type in ("Sub", "Div", "Concat"):
        yield "inputs swapped", node.input.reverse
    if node.op_type in ("Conv", "ConvTranspose", "MatMul", "Gemm") and weights is not None:
        yield "weights out of order", roll
    if node.op_type in ("Conv", "MaxPool") and "pads" in attributes:
        yield "padding on the wrong side", pad_elsewhere
    if node.op_type == "Softmax":
        yield (
            "wrong attribute",
            lambda: node.attribute.append(onnx.helper.make_attribute("axis", -2)),
        )
    if mode := attributes.get("coordinate_transformation_mode"):
        yield "wrong attribute", lambda: setattr(mode, "s", b"align_corners")


def onnx_sites(data):
    model = onnx.load_from_string(data)
    graphs = [model.graph]
    for graph in graphs:
        graphs += [it.g for node in graph.node for it in node.attribute if it.HasField("g")]
    constants = {it.name: it for graph in graphs for it in graph.initializer}
    nodes = [node for graph in graphs for node in graph.node]
    sites = [(kind, it.name, plant) for it in nodes for kind, plant in onnx_faults(it, constants)]
    return sites, model.SerializeToString


def run_lite(data, feeds):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=data, experimental_op_resolver_type=kernels)
    return interpreter.get_signature_runner("serving_default")(**feeds)


def run_onnx(data, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(data, options)
    return dict(
        zip([it.name for it in session.get_outputs()], session.run(None, feeds), strict=True)
    )


FORMATS = {".tflite": (lite_sites, run_lite), ".onnx": (onnx_sites, run_onnx)}


def distance(first, second):
    return max(np.sqrt(np.mean((it - second[key]) ** 2)) / it.std() for key, it in first.items())


def faulty_copies(path, source, feeds, each, rng):
    """Each with its kind of fault and its node."""
    (find_sites, run), data = FORMATS[path.suffix], path.read_bytes()
    sound = run(data, feeds)
    exact = dict(zip(sound, source.run(list(sound), feeds), strict=True))
    least, places = max(0.01, 3 * distance(exact, sound)), defaultdict(list)
    for place, (kind, *_) in enumerate(find_sites(data)[0]):
        places[kind].append(place)
    for kind, listed in places.items():
        found = 0
        for place in rng.permutation(listed)[: TRIES * each]:
            sites, saved = find_sites(data)
            sites[place][2]()
            try:
                has_effect = not distance(sound, run(copy := saved(), feeds)) < least
            except Exception:  # the runtime refuses it, so nobody would be misled
                continue
            if has_effect:
                yield kind, sites[place][1], copy
                if (found := found + 1) == each:
                    break


def study(path, arguments, tally):
    source, feeds = framewalk.load(path.parent / "saved"), dict(np.load(path.parent / "feeds.npz"))
    title, rng = f"{path.parent.name}/{path.name}", np.random.default_rng(arguments.seed)
    sound = framewalk.diff(source, path, feeds)
    tally.update({"sound": 1, "alarms": bool(sound.values_differ)})
    tally["unknown"] += sound.values_differ is None
    if sound.values_differ is not False:
        print(f"{title}, sound: {sound.verdict} {sound.not_compared}", file=sys.stderr)
    for kind, node, data in faulty_copies(path, source, feeds, arguments.each, rng):
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder) / path.name).write_bytes(data)
            result = framewalk.diff(source, copy, feeds)
            suspects = result.suspects[:5] if result.values_differ else []
            hits = [f"/{it}".endswith(f"/{node}") for it in suspects]
            tally.update({"faults": 1, "first": any(hits[:1]), "five": any(hits)})
            if not any(hits[:1]):
                print(f"{title}, {kind} at {node}, {hits}: {result.verdict}", file=sys.stderr)
                if arguments.keep:
                    shutil.copy(
                        copy, arguments.keep / f"{title} {kind}{path.suffix}".replace("/", "-")
                    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*/*", help="such as ResNet50/* or */int8*")
    parser.add_argument("--each", type=int, default=2, help="faults of each kind in each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the files that were missed")
    arguments = parser.parse_args()
    tallies = defaultdict(Counter)
    for path in sorted(arguments.folder.glob(arguments.only)):
        if path.suffix in FORMATS:
            study(path, arguments, tallies[path.parent.name])
    print("| Model | Sound copies | False alarms | No verdict | Faults | First | Among five |")
    print("|---" * 7 + "|")
    for name, tally in {**tallies, "All": sum(tallies.values(), Counter())}.items():
        counts = (tally[it] for it in ("sound", "alarms", "unknown", "faults", "first", "five"))
        print(f"| {name} | {' | '.join(map(str, counts))} |")


if __name__ == "__main__":
    main()
