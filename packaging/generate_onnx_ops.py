"""Lists the ops that the installed ONNX Runtime knows, and its kernels for the CPU.

With the list, a file is typed and checked without loading the runtime.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnxruntime.capi import _pybind_state as registry

TARGET = Path(__file__).parents[1] / "resources/framewalk_resources/onnx_ops.json"


def element_numbers(types: list[str]) -> list[int]:
    """From "tensor(float)" to its number in TensorProto.DataType."""
    names = [it[len("tensor(") : -1].upper() for it in types if it.startswith("tensor(")]
    return sorted(number for name, number in onnx.TensorProto.DataType.items() if name in names)


def expansion(schema: Any) -> dict[str, str]:
    """Whether the runtime can run it as other ops, when it has no kernel."""
    if not onnx.defs.has(schema.name, schema.since_version, schema.domain):
        return {}
    own: Any = onnx.defs.get_schema(schema.name, schema.since_version, schema.domain)
    if own.has_context_dependent_function:
        return {"expansion": "by type"}
    return {"expansion": "fixed"} if own.has_function else {}


def version_of(schema: Any, kernels: list[Any]) -> dict[str, Any]:
    since = schema.since_version
    allowed = {it.type_param_str: it.allowed_type_strs for it in schema.type_constraints}
    results = {it.typeStr: allowed.get(it.typeStr, [it.typeStr]) for it in schema.outputs}
    # A kernel with no last version serves only the version that it starts at.
    ranges = ((it, *it.version_range) for it in kernels)
    serving = [it for it, low, high in ranges if low == since or low < since <= high < 2**31 - 1]
    takes = [
        {n: element_numbers(types) for n, types in k.type_constraints.items()} for k in serving
    ]
    return {
        "since": since,
        "inputs": [it.typeStr for it in schema.inputs],
        "outputs": [it.typeStr for it in schema.outputs],
        "fixed": {
            name: numbers[0]
            for name, types in results.items()
            if len(types) == 1 and (numbers := element_numbers(types))
        },
        "kernels": sorted(takes, key=lambda it: sorted(it.items())),
        **expansion(schema),
    }


def main() -> None:
    kernels = defaultdict(list)
    for kernel in registry.get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            kernels[kernel.domain, kernel.op_name].append(kernel)
    domains: dict[str, dict[str, list[Any]]] = {domain: {} for domain, _ in kernels}
    for schema in sorted(registry.get_all_operator_schema(), key=lambda it: it.since_version):
        if schema.domain in domains:
            version = version_of(schema, kernels[schema.domain, schema.name])
            domains[schema.domain].setdefault(schema.name, []).append(version)
    listed = {"version": onnxruntime.__version__, "domains": domains}
    text = json.dumps(listed, sort_keys=True, separators=(",", ":"))
    TARGET.write_text(text.replace('}],"', '}],\n"') + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
