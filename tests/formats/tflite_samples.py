"""Writes small TensorFlow Lite files, and runs them whole in LiteRT for comparison."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from framewalk.formats.tflite.flat import encode, schema
from framewalk.schemas import message_class

_OPTIONS = {
    "ADD": "AddOptions",
    "MUL": "MulOptions",
    "WHILE": "WhileOptions",
    "IF": "IfOptions",
    "CALL_ONCE": "CallOnceOptions",
    "VAR_HANDLE": "VarHandleOptions",
    "HASHTABLE": "HashtableOptions",
    "SVDF": "SVDFOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTMOptions",
    "RANDOM_UNIFORM": "RandomOptions",
}


class Subgraph:
    """Its tensors go by name."""

    def __init__(self, file, name):
        self.file, self.index, self.places = file, len(file.model["subgraphs"]), {None: -1}
        self.record = {"name": name, "tensors": [], "operators": [], "inputs": [], "outputs": []}
        file.model["subgraphs"].append(self.record)

    def tensor(self, name, shape=(), dtype="float32", **fields):
        record = {"name": name, "type": dtype.upper(), "shape": np.abs(shape), "has_rank": True}
        record |= {"shape_signature": shape} if -1 in shape else {}
        self.places[name] = len(self.record["tensors"])
        self.record["tensors"].append(record | fields)
        return name

    def input(self, *details, **fields):
        name = self.tensor(*details, **fields)
        self.record["inputs"].append(self.places[name])
        return name

    def constant(self, name, value, held="float32", **fields):
        """`fields` may state another shape or dtype than that of the bytes."""
        value, buffers = np.asarray(value, held), self.file.model["buffers"]
        buffers.append({"data": np.frombuffer(value.tobytes(), np.uint8)})
        stated = {"shape": value.shape, "dtype": held, "buffer": len(buffers) - 1}
        return self.tensor(name, **stated | fields)

    def op(self, op, inputs, *outputs, custom=None, **options):
        """Each output is the arguments of `tensor`. The result is the first one's name."""
        names = [self.tensor(*it) for it in outputs]
        codes, number = self.file.model["operator_codes"], schema().numbers["BuiltinOperator"]
        code = number.get(op, number["CUSTOM"])
        codes.append({"builtin_code": code, "deprecated_builtin_code": min(code, 127)})
        codes[-1] |= {} if op in number else {"custom_code": op}
        record = {"opcode_index": len(codes) - 1, "custom_options": custom}
        record["inputs"], record["outputs"] = (
            [*map(self.places.get, it)] for it in (inputs, names)
        )
        if op in _OPTIONS:
            record |= {"builtin_options_type": _OPTIONS[op], "builtin_options": options}
        elif op == "STABLEHLO_COMPOSITE":
            record["builtin_options2_type"] = "StableHLOCompositeOptions"
            record["builtin_options2"] = options | {"composite_attributes": [0, 0, 1, 0, 0, 36, 1]}
        self.record["operators"].append(record)
        return names[0] if names else None

    def flex(self, op, inputs, *outputs, **types):
        attrs = {name: message_class("AttrValue")(type=number) for name, number in types.items()}
        proto = message_class("NodeDef")(op=op, attr=attrs).SerializeToString()
        builder = flexbuffers.Builder()
        with builder.Vector():
            builder.String(op)
            builder.String(proto.decode())
        return self.op(f"Flex{op}", inputs, *outputs, custom=list(builder.Finish()))

    def returns(self, *names, signature=None):
        self.record["outputs"] = [self.places[name] for name in names]
        if signature:
            ends = {
                side: [{"name": f"{key}{n}", "tensor_index": it} for n, it in enumerate(listed)]
                for side, key in (("inputs", "in"), ("outputs", "out"))
                for listed in [self.record[side]]
            }
            defined = {"signature_key": signature, "subgraph_index": self.index}
            self.file.model["signature_defs"].append(ends | defined)
        return self.file


class Sample:
    def __init__(self):
        self.model = {"version": 3, "buffers": [{}]}
        self.model |= {"operator_codes": [], "subgraphs": [], "signature_defs": []}
        self.main = self.subgraph("main")

    def subgraph(self, name):
        return Subgraph(self, name)

    def encoded(self):
        return encode(self.model)

    def write(self, folder):
        (folder / "model.tflite").write_bytes(self.encoded())
        return folder / "model.tflite"


def whole_runs(path, *feeds):
    """The outputs, for each list of inputs in turn."""
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    kernels = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = litert.Interpreter(str(path), experimental_op_resolver_type=kernels)
    inputs = [it["index"] for it in interpreter.get_input_details()]
    for index, value in zip(inputs, feeds[0], strict=True):
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()
    results = []
    for values in feeds:
        for index, value in zip(inputs, values, strict=True):
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        results.append(
            [interpreter.get_tensor(it["index"]) for it in interpreter.get_output_details()]
        )
    return results


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def chain():
    """y = |x + 1|², for any number of rows."""
    g, rows = Sample().main, (-1, 2)
    more = g.op("ADD", [g.input("x", rows), g.constant("one", 1)], ("more", rows))
    size = g.op("ABS", [more], ("size", rows))
    return g.returns(g.op("MUL", [size, size], ("y", rows)), signature="serving_default")


def loop():
    """Doubles x while it is below 20."""
    file = Sample()
    cond, body = file.subgraph("below"), file.subgraph("double")
    cond.returns(cond.op("LESS", [cond.input("v"), cond.constant("end", 20)], ("go", (), "bool")))
    body.returns(body.op("ADD", [body.input("v")] * 2, ("twice",)))
    g, calls = file.main, {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    return g.returns(g.op("WHILE", [g.input("x")], ("y",), **calls))


def branch():
    file = Sample()
    for op in ("SQRT", "NEG"):
        arm = file.subgraph(op.lower())
        arm.returns(arm.op(op, [arm.input("v")], ("result",)))
    g, calls = file.main, {"then_subgraph_index": 1, "else_subgraph_index": 2}
    test = g.op("LESS", [g.constant("zero", 0), g.input("x")], ("positive", (), "bool"))
    return g.returns(g.op("IF", [test, "x"], ("y",), **calls))


def composite():
    file = Sample()
    g, inner = file.main, file.subgraph("cube")
    square = inner.op("SQUARE", [inner.input("v")], ("square",))
    inner.returns(inner.op("MUL", [square, "v"], ("result",)))
    options = {"name": "my.cube", "decomposition_subgraph_index": 1}
    return g.returns(g.op("STABLEHLO_COMPOSITE", [g.input("x")], ("y",), **options))


def accumulator():
    """Adds x to a total that starts at 10. y is the old total, and z the new."""
    file = Sample()
    g, start = file.main, file.subgraph("start")
    g.op("CALL_ONCE", [], init_subgraph_index=1)
    for it in (g, start):
        it.op("VAR_HANDLE", [], ("total", (), "resource"), container="", shared_name="total")
    start.op("ASSIGN_VARIABLE", ["total", start.constant("ten", 10)])
    old = g.op("READ_VARIABLE", ["total"], ("y",))
    g.op("ASSIGN_VARIABLE", ["total", g.op("ADD", [old, g.input("x")], ("sum",))])
    return g.returns(old, g.op("READ_VARIABLE", ["total"], ("z",)))


def _filtered(g, name):
    weights = [g.constant(name, noise(*it)) for name, it in (("w", (2, 2)), ("time", (2, 4)))]
    inputs = [g.input("x", (1, 2)), *weights, None, g.tensor("state", (1, 8), is_variable=True)]
    return g.op("SVDF", inputs, (name, (1, 2)), rank=1)


def svdf():
    g = Sample().main
    return g.returns(_filtered(g, "y"))


def svdf_called_twice():
    file = Sample()
    g, inner = file.main, file.subgraph("filter")
    inner.returns(_filtered(inner, "result"))
    value, options = g.input("x", (1, 2)), {"name": "my.filter", "decomposition_subgraph_index": 1}
    for name in ("first", "y"):
        value = g.op("STABLEHLO_COMPOSITE", [value], (name, (1, 2)), **options)
    return g.returns(value)


def svdf_in_loop():
    file = Sample()
    cond, body = file.subgraph("below"), file.subgraph("filter")
    cond.input("v", (1, 2))
    cond.returns(cond.op("LESS", [cond.input("i"), cond.constant("end", 3)], ("go", (), "bool")))
    result = _filtered(body, "result")
    body.returns(result, body.op("ADD", [body.input("i"), body.constant("one", 1)], ("next",)))
    g, calls = file.main, {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    inputs = [g.input("x", (1, 2)), g.constant("zero", 0)]
    return g.returns(g.op("WHILE", inputs, ("y", (1, 2)), ("turns",), **calls))


def lstm():
    g = Sample().main
    shapes = [(3, 2)] * 4 + [(3, 3)] * 4 + [None] * 3 + [(3,)] * 4 + [None] * 2
    weights = [it and g.constant(f"w{n}", noise(*it, seed=n)) for n, it in enumerate(shapes)]
    state = [g.tensor(name, (1, 3), is_variable=True) for name in ("state", "cell")]
    inputs = [g.input("x", (1, 2, 2)), *weights, *state, *[None] * 4]
    op = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    return g.returns(g.op(op, inputs, ("y", (1, 2, 3)), fused_activation_function="TANH"))


def _dense_layer(g, weights):
    return g.returns(g.op("FULLY_CONNECTED", [g.input("x", (1, 4)), weights, None], ("y", (1, 2))))


def half_weights():
    g = Sample().main
    stored = g.constant("w", [[1, 0, 0, -2], [0, 3, 0, 0]], "float16")
    return _dense_layer(g, g.op("DEQUANTIZE", [stored], ("wide", (2, 4))))


def int4_weights():
    g, scale = Sample().main, {"scale": [1], "zero_point": [0]}
    packed = [0x01, 0xE0, 0x30, 0x00]
    return _dense_layer(
        g, g.constant("w", packed, "uint8", dtype="int4", shape=(2, 4), quantization=scale)
    )


def _sparse(g):
    listed = {"array_segments": [0, 2, 3], "array_indices": [0, 3, 1]}
    columns = {key: {"values": it} for key, it in listed.items()}
    columns |= {f"{key}_type": "Int32Vector" for key in listed} | {"format": 1}
    sparsity = {"traversal_order": [0, 1], "dim_metadata": [{"dense_size": 2}, columns]}
    return g.constant("w", [1, -2, 3], shape=(2, 4), sparsity=sparsity)


def sparse_weights():
    g = Sample().main
    return _dense_layer(g, _sparse(g))


def densified_weights():
    g = Sample().main
    return _dense_layer(g, g.op("DENSIFY", [_sparse(g)], ("dense", (2, 4))))


def flex_list():
    """y is the negated rows of x, by way of a TensorList."""
    g, types = Sample().main, {"element_dtype": 1}
    row, rows = (
        g.constant("row", [2], "int32"),
        g.op("NEG", [g.input("x", (3, 2))], ("rows", (3, 2))),
    )
    items = g.flex(
        "TensorListFromTensor", [rows, row], ("items", (), "variant"), shape_type=3, **types
    )
    return g.returns(g.flex("TensorListStack", [items, row], ("y", (3, 2)), **types))


def custom():
    """y needs an op that LiteRT lacks, which has scratch memory. z does not."""
    g = Sample().main
    made = g.op("Mystery", [g.input("x"), g.tensor("scratch", (8,), "uint8")], ("made",))
    return g.returns(g.op("NEG", [made], ("y",)), g.op("SQUARE", ["x"], ("z",)))


FUZZED = (
    chain,
    loop,
    branch,
    composite,
    accumulator,
    svdf,
    int4_weights,
    sparse_weights,
    flex_list,
)
