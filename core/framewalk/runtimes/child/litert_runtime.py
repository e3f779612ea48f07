"""LiteRT, as a runtime. Its argument names a set of kernels."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import ai_edge_litert
import ml_dtypes  # LiteRT needs its bfloat16, too
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

_RESOLVERS = {
    "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
    "xnnpack": OpResolverType.BUILTIN,
}
_NO_KERNEL = re.compile("unresolved custom op|Didn't find op for|Select TensorFlow op")
_PLACE = re.compile(r"\s*Node number \d+ \(.*?\) failed to \w+\.")  # in a model of one op, 0
_TENSOR = re.compile(r"\b([Tt]ensor) \d+")  # nor are its tensors' numbers the file's
_REPEATS = re.compile(r"^(.{20,400}?)\1+", re.DOTALL)  # one fault, found in many tensors
_MAX_KEPT_BYTES = 2**19
_resolver = _RESOLVERS["builtin"]


def start(arguments: list[str]) -> tuple[str, bytes]:
    global _resolver
    (kernels,) = arguments
    _resolver = _RESOLVERS[kernels]
    np.empty(31 * 2**20, np.uint8)  # so that glibc reuses large blocks: see engine/allocator.py
    return f"LiteRT {ai_edge_litert.__version__} ({kernels} kernels)", b""


def numpy_dtype(name: str) -> Any:
    if name.startswith(("bfloat", "float8")) or name.endswith(("int2", "int4")):
        return getattr(ml_dtypes, name)
    return object if name == "string" else np.dtype(name)


def load(model: bytes) -> Callable[[list[Any]], list[tuple[str, Any]]]:
    loaded = _in_own_words(_Loaded, model)
    return lambda arrays: _in_own_words(loaded.run, arrays)


def _in_own_words(work: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return work(argument)
    except (RuntimeError, ValueError) as error:
        said = _REPEATS.sub(r"\1", _TENSOR.sub(r"\1", _PLACE.sub(" ", str(error))))
        said = re.sub(r"\.(?=[A-Z][a-z])", ". ", said)
        message = " ".join(said.split()) or "The op failed, and gave no reason"
        lacks = _NO_KERNEL.search(message)
        raise (NotImplementedError if lacks else RuntimeError)(message) from None


def _widened(array: Any) -> Any:
    """LiteRT takes and gives packed integers as bytes."""
    name = array.dtype.name
    return array.astype(f"{name[:-1]}8") if name.endswith(("int2", "int4")) else array


class _Loaded:
    """It takes the shapes that it is given.

    An interpreter holds its own tensors and a packed copy of its weights, where a whole model's
    ops would share that memory. So a large one is made anew for each call, which costs little
    beside its work. XNNPACK's are kept, since most of their work is in the making.
    """

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._interpreter: Any = self._new_interpreter()
        self._inputs = [it["index"] for it in self._interpreter.get_input_details()]
        self._outputs = [it["index"] for it in self._interpreter.get_output_details()]
        self._shapes: list[Any] | None = None

    def _new_interpreter(self) -> Any:
        return Interpreter(
            model_content=self._model, num_threads=1, experimental_op_resolver_type=_resolver
        )

    def run(self, arrays: list[Any]) -> list[tuple[str, Any]]:
        interpreter = self._interpreter or self._new_interpreter()
        self._interpreter, shapes = None, [array.shape for array in arrays]  # unless all goes well
        old_shapes, self._shapes = self._shapes, None
        if shapes != old_shapes:
            for index, shape in zip(self._inputs, shapes, strict=True):
                interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
        for index, array in zip(self._inputs, arrays, strict=True):
            if array.size:
                interpreter.set_tensor(index, _widened(array))
        interpreter.invoke()
        outputs = [self._output(interpreter, place) for place in range(len(self._outputs))]
        size = len(self._model) + sum(it.nbytes for it in (*arrays, *(it for _, it in outputs)))
        if size <= _MAX_KEPT_BYTES or _resolver is _RESOLVERS["xnnpack"]:
            self._interpreter, self._shapes = interpreter, shapes
        return outputs

    def _output(self, interpreter: Any, place: int) -> tuple[str, Any]:
        try:
            array = interpreter.get_tensor(self._outputs[place])
        except ValueError:
            details = interpreter.get_output_details()[place]
            if 0 not in details["shape"]:
                raise
            array = np.zeros(details["shape"], details["dtype"])  # it has no memory to read
        array = np.asarray(array)
        if array.dtype.kind in "OS":
            return "string", array.astype(object)
        return array.dtype.name, array
