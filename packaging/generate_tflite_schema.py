"""Write resources/framewalk_resources/tflite_schema.json from the installed ai-edge-litert.

It lists each table's fields as [slot, name, kind, default, enum], and each enum's members. A kind
is a `struct` letter, "string", a table, a union, or one of those in square brackets.
"""

import inspect
import json
import re
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as generated

TARGET = Path(__file__).parent.parent / "resources/framewalk_resources/tflite_schema.json"
LETTERS = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int16": "h",
    "Uint16": "H",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
    "Float64": "d",
}
# The generated code does not say which union or enum a field has.
UNIONS = {
    "builtin_options": "BuiltinOptions",
    "builtin_options2": "BuiltinOptions2",
    "details": "QuantizationDetails",
    "array_segments": "SparseIndexVector",
    "array_indices": "SparseIndexVector",
}
ENUMS = {
    r".*Options\.padding": "Padding",
    r".*\.fused_activation_function": "ActivationFunctionType",
    r"Tensor\.type|.*Options\.(\w+_data_type|(idx_)?out_type|output_type|\w+_dtype)": "TensorType",
    r".*\.quantized_bias_type": "TensorType",
    r".*\.weights_format": "FullyConnectedOptionsWeightsFormat",
    r".*\.kernel_type": "LSTMKernelType",
    r".*\.combiner": "CombinerType",
    r"LSHProjectionOptions\.type": "LSHProjectionType",
    r"MirrorPadOptions\.mode": "MirrorPadMode",
    r".*\.comparison_direction": "StablehloComparisonDirection",
    r".*\.compare_type": "StablehloComparisonType",
    r".*\.algorithm": "RngAlgorithm",
    r".*\.reduce_function": "ReduceWindowFunction",
}


def field(table: str, member: str, getter: str) -> list[Any]:
    name = re.sub(r"(?<=.)(?=[A-Z])", "_", member).lower()
    slot = int(re.findall(r"Offset\((\d+)\)", getter)[0]) // 2 - 2
    default = None
    if "Union(" in getter:
        kind = UNIONS[name]
    elif inner := re.findall(r"obj = (\w+)\(\)", getter):
        kind = inner[0]
    elif ".String(" in getter:
        kind = "string"
    else:
        kind = LETTERS[re.findall(r"Get\(flatbuffers.number_types.(\w+)Flags", getter)[0]]
        default = json.loads(getter.split()[-1].lower())
    if ".Vector(" in getter:
        return [slot, name, f"[{kind}]", None, None]
    enums = [enum for it, enum in ENUMS.items() if re.fullmatch(it, f"{table}.{name}")]
    return [slot, name, kind, default, next(iter(enums), None)]


def main() -> None:
    tables, enums = {}, {}
    source = inspect.getsource(generated)
    for name, body in re.findall(r"^class (\w+)\(object\):\n((?:(?: .*)?\n)*)", source, re.M):
        if hasattr(declared := getattr(generated, name), "Init"):
            getters = dict(re.findall(r"def (\w+)\(self.*\n((?: {8}.*\n)+)", body))
            members = re.findall(rf"^def {name}Add(\w+)\(", source, re.M)
            tables[name] = [field(name, it, getters[it]) for it in members]
        elif not hasattr(declared, "Pack"):
            enums[name] = {value: it for it, value in vars(declared).items() if it[0] != "_"}
    lines = [
        ",\n".join(f"{json.dumps(name)}: {json.dumps(it)}" for name, it in part.items())
        for part in (tables, enums)
    ]
    TARGET.write_text(f'{{"tables": {{\n{lines[0]}\n}}, "enums": {{\n{lines[1]}\n}}}}\n')


if __name__ == "__main__":
    main()
