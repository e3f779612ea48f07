"""For TensorFlow only: which ops may be handed to it. It has no sandbox.

Verifying and `--kernels` both ask here. An op that nobody has looked at is refused, since neither
a signature nor `is_stateful` tells: MatchingFiles and ImmutableConst read the disk.
"""

import re
from fnmatch import fnmatchcase
from itertools import chain

from framewalk.formats.tfjs.own_ops import is_of_tfjs
from framewalk.graph.nodes import Node
from framewalk.graph.signatures import Signature, signature_of
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Role, Trait
from framewalk.ops.registry import Category, all_ops
from framewalk.schemas import Proto

_NAMES_A_FILE = re.compile(r"file|(^|_)(path|dir|directory|prefix|url|address)s?$")
# The only ops of their family that leave files alone, so that a new one is refused.
_HARMLESS = frozenset({"Print", "PrintV2", "ShardedFilename", "ShardedFilespec"}) | {
    f"{kind}Summary" for kind in ("Scalar", "Histogram", "Merge")
}
# Ops of TensorFlow's list that only compute, although Framewalk may have no declaration of them.
_ONLY_COMPUTE = """
    AdjustContrast AllCandidateSampler ApproxTopK AudioMicrofrontend BatchCholesky* BatchFFT*
    BatchIFFT* BatchMatrix* BatchNormWith* BatchSelfAdjointEig* BatchSvd BoostedTrees*Stats
    BoostedTreesBucketize BoostedTreesCalculate* BoostedTreesMake* BoostedTreesSparseCalculate*
    *CountSparseOutput CTCLossV2 CudnnRNN* DecodeCompressed DecodeJSONExample DecodeJxl
    DeserializeManySparse ExtractGlimpse* *FFTND Fractional*Pool* GenerateBoundingBoxProposals
    IsotonicRegression KMC2ChainInitialization KmeansPlusPlusInitialization KthOrderStatistic
    LogUniformCandidateSampler MakeUnique NearestNeighbors Quantize* RaggedFillEmptyRows*
    RandomCrop RandomIndexShuffle Requantiz* SampleDistortedBoundingBox* SdcaFprint SdcaOptimizer*
    SelfAdjointEig SobolSample SparseCrossHashed SparseReduce* SparseSparse* StatelessMultinomial
    StatelessParameterized* StatelessRandom* StatelessSample* StochasticCastToInt TileGrad TopK*
    UnicodeScript UniformCandidateSampler UniformDequantize UniformQuantize* UniformRequantize
    XlaBroadcastHelper XlaCallModule XlaConcatND XlaConv* XlaDequantize XlaDot* XlaDynamic*
    XlaEinsum XlaGather XlaKeyValueSort XlaOptimizationBarrier XlaPad XlaReducePrecision
    XlaRngBitGenerator XlaSelfAdjointEig XlaSharding XlaSort XlaSplitND XlaSvd
    _Fused* _TensorToHashBucketFast
"""
# The custom calls by which a StableHLO module leaves XLA. Its bytecode holds their names as text.
_CALLS_OUT = re.compile(rb"call_tf_function|python_[a-z]+_callback|GenericTfCallback")


def danger(node: Proto, from_library: Signature | None = None) -> str:
    """What a NodeDef might do to the computer, such as "runs Python"; empty if nothing.

    `from_library` is its signature, if a library that the user has named defines its op.
    """
    declared, signature = all_ops().get(node.op), from_library or signature_of(node.op)
    if Trait.RUNS_PYTHON in TENSORFLOW.meaning(node.op).traits:
        return "runs Python"
    if is_of_tfjs(node) and not from_library:
        return "is TensorFlow.js's own"
    if not (declared or from_library or (signature and _only_computes(node.op))):
        return "is unknown to Framewalk and may touch files"
    names = [*signature.attr_kinds, *(arg.name for arg in signature.inputs)] if signature else []
    is_suspect = any(map(_NAMES_A_FILE.search, names))
    if (is_suspect or (declared and declared.category is Category.IO)) and node.op not in _HARMLESS:
        return "touches files" if declared and declared.runs else "may touch files"
    if "output_stream" in node.attr and b"://" in node.attr["output_stream"].s:
        return "prints to a file"
    if node.op == "XlaCallModule" and _calls_functions(node):
        return "calls functions outside its module"
    return ""


def _only_computes(op: str) -> bool:
    return any(fnmatchcase(op, pattern) for pattern in _ONLY_COMPUTE.split())


def _calls_functions(node: Proto) -> bool:
    if "function_list" in node.attr and node.attr["function_list"].list.func:
        return True
    return "module" in node.attr and bool(_CALLS_OUT.search(node.attr["module"].s))


def why_not_alone(node: Node, proto: Proto, from_library: Signature | None = None) -> str:
    """Why TensorFlow may not compute this one node, such as "holds a resource"; empty if it may."""
    signature, declared = from_library or node.signature, all_ops().get(node.op)
    if signature is not None and (from_library or signature_of(node.op)):
        args = (*signature.inputs, *signature.outputs)
        held = set(chain.from_iterable(arg.dtypes(node.attrs) for arg in args))
        is_container = declared is not None and declared.category is Category.CONTAINER
        if "resource" in held or "shared_name" in signature.attr_kinds:
            return "holds a resource"
        if "variant" in held:
            return "holds a variant, such as a list or a data set"
        if is_container or any(arg.is_ref for arg in args):
            return "holds a resource"
    if reason := danger(proto, from_library):
        return reason
    if any(it.HasField("func") or it.list.func for it in proto.attr.values()):
        return "calls a function"
    return "" if node.role is Role.COMPUTE else "steers the run"
