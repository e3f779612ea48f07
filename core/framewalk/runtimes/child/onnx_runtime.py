"""ONNX Runtime, as `serving.py` wants a runtime."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnxruntime

# NumPy lacks these, so they are held as their bits. Each has its number in ONNX, and its width.
_AS_BITS = {
    "bfloat16": (16, 16),
    "float8_e4m3fn": (17, 8),
    "float8_e4m3fnuz": (18, 8),
    "float8_e5m2": (19, 8),
    "float8_e5m2fnuz": (20, 8),
    "uint4": (21, 4),
    "int4": (22, 4),
    "float4_e2m1fn": (23, 4),
    "float8_e8m0fnu": (24, 8),
    "uint2": (25, 2),
    "int2": (26, 2),
}
_NAMES = {"float": "float32", "double": "float64"}
_NAMES |= {re.sub(r"_|(?<=m1)fn|(?<=m0)fnu", "", name): name for name in _AS_BITS}
_LACKS = ("NOT_IMPLEMENTED", "No Op registered", "is not a registered function")
# Its status code, and places and signatures in its own source.
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Non-zero status code .*? Status Message: "
    r"|\S+\.(?:cc|h|cpp):\d+ (?:.*?onnxruntime::\S*\(.*?\)(?: const)?(?: \[with .*?\])? |\w+ )?",
    re.DOTALL,
)


def start(_arguments: list[str]) -> tuple[str, bytes]:
    onnxruntime.set_default_logger_severity(4)
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))
    return f"ONNX Runtime {onnxruntime.__version__}", b""


def numpy_dtype(name: str) -> Any:
    if name in _AS_BITS:
        return np.uint16 if _AS_BITS[name][1] == 16 else np.uint8
    return object if name == "string" else np.dtype(name)


@contextmanager
def _plain_words() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        kind = NotImplementedError if any(it in str(error) for it in _LACKS) else RuntimeError
        raise kind(" ".join(_NOISE.sub("", str(error)).split())) from None


def _dtype(argument: Any) -> str:
    found = re.fullmatch(r"tensor\((\w+)\)", argument.type)
    if found is None:
        raise NotImplementedError(f"{argument.name} is a {argument.type}, and not a tensor")
    return _NAMES.get(found[1].lower(), found[1])


def load(model: bytes) -> Callable[[list[Any]], list[tuple[str, Any]]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # With an arena of its own, each model would keep the most that it ever needed.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    with _plain_words():
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    session.disable_fallback()
    session._model_bytes = None  # a second copy of the weights, which only a fallback needs
    taken = [(it.name, _dtype(it)) for it in session.get_inputs()]
    names = [it.name for it in session.get_outputs()]
    given = [_dtype(it) for it in session.get_outputs()]
    gives_bits = any(dtype in _AS_BITS for dtype in given)

    def run(arrays: list[Any]) -> list[tuple[str, Any]]:
        feeds = {name: _fed(dtype, it) for (name, dtype), it in zip(taken, arrays, strict=True)}
        with _plain_words():
            if gives_bits:
                values = {name: _as_value(it) for name, it in feeds.items()}
                results = list(map(_read, given, session.run_with_ort_values(names, values)))
            else:
                results = session.run(names, feeds)
        return [
            (dtype, _each(str.encode, it) if dtype == "string" else it)
            for dtype, it in zip(given, results, strict=True)
        ]

    return run


def _each(change: Callable[[Any], Any], strings: Any) -> Any:
    return np.array(list(map(change, strings.flat)), object).reshape(strings.shape)


def _fed(dtype: str, array: Any) -> Any:
    if dtype == "string":
        return _each(bytes.decode, array)
    if dtype not in _AS_BITS:
        return array
    number, bits = _AS_BITS[dtype]
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(array.shape), number)
    data = array.ravel()
    if bits < 8:
        rows = np.pad(data & (2**bits - 1), (0, -data.size % (8 // bits))).reshape(-1, 8 // bits)
        data = (rows << np.arange(0, 8, bits)).sum(1).astype(np.uint8)
    if data.size:
        ctypes.memmove(value.data_ptr(), data.ctypes.data, data.nbytes)
    return value


def _as_value(fed: Any) -> Any:
    return onnxruntime.OrtValue.ortvalue_from_numpy(fed) if isinstance(fed, np.ndarray) else fed


def _read(dtype: str, value: Any) -> Any:
    if dtype not in _AS_BITS:
        return np.array(value.numpy())
    shape, bits = value.shape(), _AS_BITS[dtype][1]
    size = int(np.prod(shape))
    content = ctypes.string_at(value.data_ptr(), -(-size * bits // 8)) if size else b""
    data: Any = np.frombuffer(content, numpy_dtype(dtype))
    if bits < 8:
        data = (data[:, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)).ravel()
    return data[:size].reshape(shape)
