"""For TensorFlow only: which TensorFlow wrote a file, and what a reader of it must have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from framewalk.analysis.hazards.deployment import sites_with
from framewalk.formats.graph_defs import TensorFlowLibrary
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.wording import listed

_FOLLOWED = "2.22"
_NEWEST_GRAPH = 2474
_NEWEST_XLA_MODULE = 10
# The first release that wrote each graph version. Builds between releases have those between.
_RELEASES = {
    21: "1.0",
    22: "1.2",
    24: "1.3 to 1.5",
    26: "1.7 to 1.11",
    27: "1.12 or 1.13",
    38: "1.14",
    119: "2.0",
    134: "1.15",
    175: "2.1 or 2.2",
    440: "2.3",
    561: "2.4",
    716: "2.5",
    808: "2.6",
    898: "2.7",
    987: "2.8",
    1087: "2.9",
    1205: "2.10",
    1286: "2.11",
    1395: "2.12",
    1482: "2.13",
    1575: "2.14",
    1645: "2.15",
    1766: "2.16",
    1882: "2.17",
    1994: "2.18",
    2129: "2.19",
    2288: "2.20",
    _NEWEST_GRAPH: _FOLLOWED,
}
# Attributes that common ops gained after their first release.
_GAINED = {
    "dilations": "Conv2D Conv3D Conv2DBackpropInput DepthwiseConv2dNative",
    "explicit_paddings": "Conv2D Conv2DBackpropInput DepthwiseConv2dNative MaxPool",
    "Truncate": "Cast",
    "half_pixel_centers": "ResizeBilinear ResizeBicubic ResizeNearestNeighbor",
    "batch_dims": "GatherV2 ResourceGather",
    "incompatible_shape_error": "Equal NotEqual",
    "exponential_avg_factor": "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    "index_type": "Fill TopKV2",
    "Tk": "TopKV2",
    **dict.fromkeys(("grad_a", "grad_b"), "MatMul"),
    **dict.fromkeys(("grad_x", "grad_y"), "BatchMatMul BatchMatMulV2 BatchMatMulV3"),
    "allowed_devices": "VarHandleOp",
    "bad_indices_policy": "GatherNd ScatterNd TensorScatterUpdate",
}


def _package(name: str, module: str) -> str:
    return (
        f"It comes from the {name} package: install the version that matches your TensorFlow, "
        f"and `import {module}` before loading the model."
    )


# The first pattern that matches the whole of an op's name says where it is from.
_SUPPLIERS = {
    r"TFText>.*|CaseFoldUTF8|NormalizeUTF8.*|FindSourceOffsets|RegexSplitWithOffsets"
    r"|TFSentencepiece.*|SentenceFragments.*"
    r"|Sentencepiece\w+Op|\w+TokenizeWithOffsets|Fast(Wordpiece|BertNormalize).*"
    r"|ConstrainedSequence|MaxSpanningTree|RougeL|TokenizerFromLogits": _package(
        "tensorflow-text", "tensorflow_text"
    ),
    r"SentencepieceEncode(Sparse|Dense)|Sentencepiece(Decode|GetPieceSize|PieceToId|IdToPiece)": (
        _package("tf-sentencepiece", "tf_sentencepiece")
    ),
    r"Addons>.*": _package("tensorflow-addons", "tensorflow_addons"),
    r"IO>.*|Io[A-Z]\w+": _package("tensorflow-io", "tensorflow_io"),
    r"SimpleML.*": _package("tensorflow-decision-forests", "tensorflow_decision_forests"),
    r"Scann>.*": _package("scann", "scann"),
    r"TFRA>.*": _package("tensorflow-recommenders-addons", "tensorflow_recommenders_addons"),
    r"Tfq[A-Z]\w+": _package("tensorflow-quantum", "tensorflow_quantum"),
    r"(Unbounded\w*)?Range(En|De)code|PmfToQuantizedCdf|Entropy(En|De)code\w+|CreateRange\w+": (
        _package("tensorflow-compression", "tensorflow_compression")
    ),
    r"Horovod[A-Z]\w+": _package("horovod", "horovod.tensorflow"),
    r"TRTEngineOp|\w+TRTResource\w*|GetCalibrationDataOp": (
        "It comes from TF-TRT, and needs an NVIDIA GPU and a TensorFlow that was built with "
        "TensorRT. Elsewhere, use the model that this was converted from."
    ),
    r"TFLite_Detection_PostProcess": (
        "Only TensorFlow Lite has it. Convert the graph with allow_custom_ops=True, or export it "
        "without the post-processing op."
    ),
    r"GatherTree|Resampler|ImageProjectiveTransform|ImageConnectedComponents|BipartiteMatch"
    r"|AdjustHsvInYiq|FusedConv2DBiasActivation|PeriodicResample|ReduceSlice\w+"
    r"|(De|En)code(Audio|Video)(V2)?|DecisionTree\w+|FertileStats\w+|TreePredictionsV4"
    r"|SparseFeatureCross\w*|ZeroInitializer|MaxBytesInUse|BytesInUse|BytesLimit": (
        "It comes from tf.contrib, which only TensorFlow 1 has. There, import its module of "
        "tensorflow.contrib before loading the model."
    ),
}


class LateAttribute(NamedTuple):
    """An attribute that the file states, and for which an older TensorFlow refuses it."""

    op: str
    attribute: str
    is_default: bool  # in every node, so that it can be left out


def tensorflow_version(file: ModelFile) -> str | None:
    return (file.meta_graph.meta_info_def.tensorflow_version or None) if file.meta_graph else None


def graph_version(file: ModelFile) -> int | None:
    library = file.graph.library
    if not isinstance(library, TensorFlowLibrary):
        return None
    return library.graph_def.versions.producer or None


def release_of(version: int) -> str:
    """For a file that states only the version of its graph."""
    if version > _NEWEST_GRAPH:
        return f"A TensorFlow later than {_FOLLOWED}"
    earlier = [it for it in _RELEASES if it <= version]
    return f"TensorFlow {_RELEASES[max(earlier)] if earlier else 0.12}, or one near it"


def late_attributes(root: Body) -> Iterator[LateAttribute]:
    for name, ops in _GAINED.items():
        stated: dict[str, bool] = {}
        for _, node in sites_with(root, ops.split()):
            if name in node.stated_attributes and node.signature is not None:
                is_default = node.attrs[name] == node.signature.defaults.get(name)
                stated[node.op] = stated.get(node.op, True) and is_default
        yield from (LateAttribute(op, name, is_default) for op, is_default in stated.items())


def requirement_of(node: Node) -> str:
    """What TensorFlow, or its user, needs for an op that Framewalk cannot run; or ""."""
    if node.dialect is not TENSORFLOW:
        return ""
    if node.op == "XlaCallModule":
        return describe_xla_module(node)
    if node.op.startswith("IteratorGetNext"):
        return "Its outputs are the model's inputs, which a data pipeline gave it in training."
    return next((text for ops, text in _SUPPLIERS.items() if re.fullmatch(ops, node.op)), "")


def xla_module_of(node: Node) -> tuple[int | None, list[str]]:
    """Its version and its platforms, as far as they are well stated."""
    version, platforms = node.attrs.get("version"), node.attrs.get("platforms")
    names = list(map(str, platforms)) if type(platforms) is tuple else []
    return version if isinstance(version, int) else None, names


def describe_xla_module(node: Node) -> str:
    version, platforms = xla_module_of(node)
    targets = listed(platforms or ["any platform"])
    what = f"It holds a compiled module of version {version}, for {targets}."
    if version and version > _NEWEST_XLA_MODULE:
        return (
            f"{what} TensorFlow {_FOLLOWED} takes versions up to {_NEWEST_XLA_MODULE}, so it needs "
            "a later TensorFlow, or an export with a lower JAX_EXPORT_CALLING_CONVENTION_VERSION."
        )
    return f"{what} TensorFlow {_FOLLOWED} takes that version; an older one may not."
