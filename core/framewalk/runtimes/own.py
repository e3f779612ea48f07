"""Which runtime each format has. One is imported only for a file that needs it."""

from importlib import import_module
from typing import TYPE_CHECKING

from framewalk.formats.model_file import ModelFile

if TYPE_CHECKING:
    from framewalk.runtimes.one_op import OwnRuntime

_RUNTIMES = {".tflite": ("litert", "LiteRT"), ".onnx": ("onnx_runtime", "OnnxRuntime")}


def own_runtime(file: ModelFile, *settings: str) -> "OwnRuntime | None":
    """None for a TensorFlow graph. Nothing starts until an op is computed."""
    if file.converted is None:
        return None
    module, name = _RUNTIMES[file.converted.suffix]
    return getattr(import_module(f"{__package__}.{module}"), name)(*settings)
