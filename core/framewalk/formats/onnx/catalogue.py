"""The ops that ONNX Runtime has, from the list that `packaging/generate_onnx_ops.py` makes."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from framewalk.graph.onnx_ops import ONNX, OWN_OPS
from framewalk_resources import FOLDER

# By their numbers in TensorProto.DataType.
_DTYPES = """
    float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64
    complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz
    uint4 int4 float4_e2m1fn float8_e8m0fnu uint2 int2
"""
DTYPE_NAMES = dict(enumerate(_DTYPES.split(), 1))
DTYPE_NUMBERS = {name: number for number, name in DTYPE_NAMES.items()}
# Each names a file of compiled code, which the runtime would load.
LOADING_CODE = frozenset({"EPContext", "Snpe"})


class OpVersion(NamedTuple):
    """One version of an op. Its inputs and outputs are type variables. The last repeats."""

    since: int
    inputs: Sequence[str]
    outputs: Sequence[str]
    fixed: Mapping[str, int]  # the variables that stand for only one dtype
    kernels: Sequence[Mapping[str, Sequence[int]]]
    # How it runs as other ops if no kernel fits. "by type" may need its inputs' shapes.
    expansion: Literal["fixed", "by type"] | None = None

    def bound(self, dtypes: Sequence[str | None]) -> dict[str, str]:
        """What these inputs make of the variables."""
        pairs = zip(_repeating(self.inputs, len(dtypes)), dtypes, strict=False)
        return {variable: dtype for variable, dtype in reversed(list(pairs)) if dtype}

    def output_dtypes(self, dtypes: Sequence[str | None], count: int) -> list[str | None]:
        known = self.bound(dtypes) | {it: DTYPE_NAMES.get(n) for it, n in self.fixed.items()}
        return [known.get(variable) for variable in _repeating(self.outputs or [""], count)]

    def has_kernel(self, dtypes: Sequence[str | None]) -> bool:
        bound = {it: DTYPE_NUMBERS.get(dtype) for it, dtype in self.bound(dtypes).items()}
        return any(
            all(n is None or n in kernel.get(variable, [n]) for variable, n in bound.items())
            for kernel in self.kernels
        )


def _repeating(variables: Sequence[str], count: int) -> list[str]:
    return [*variables, *list(variables[-1:]) * count][:count]


@cache
def _listed() -> Any:
    return json.loads((FOLDER / "onnx_ops.json").read_bytes())


def runtime_version() -> str:
    return _listed()["version"]


def own_domain(domain: str) -> str:
    """ONNX's own has two names."""
    return "" if domain == "ai.onnx" else domain


def op_version(domain: str, kind: str, opset: int) -> OpVersion | None:
    versions = _listed()["domains"].get(domain, {}).get(kind, ())
    return next((OpVersion(**it) for it in reversed(versions) if it["since"] <= opset), None)


def op_name(domain: str, kind: str) -> str:
    """With its domain, where the type alone would be taken for another op."""
    domains = _listed()["domains"]
    if kind in domains.get(domain, ()):
        is_taken = bool(domain) and kind in domains[""]
    else:
        is_known = any(kind in ops for ops in domains.values())
        is_taken = is_known or kind in OWN_OPS or bool(ONNX.meaning(kind).traits)
    return f"{domain or 'ai.onnx'}.{kind}" if is_taken and (domain or kind in OWN_OPS) else kind
