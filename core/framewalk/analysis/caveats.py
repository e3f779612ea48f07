"""For TensorFlow only: where Framewalk's numbers may not be the ones that TensorFlow gives.

A caveat is no fault of the model's, so it is not a `Problem`. docs/ops.md lists the same cases.
"""

from collections.abc import Iterator
from contextlib import suppress

from framewalk import dtypes
from framewalk.errors import GraphError
from framewalk.formats.graph_defs import TensorFlowLibrary
from framewalk.graph.calls import Body, Site
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Trait
from framewalk.inference import Types
from framewalk.wording import counted, listed

_MUST_COMPILE = "_XlaMustCompile"
_XLA = (
    "XLA clamps an index that is out of range, drops assertions, rounds otherwise and draws other "
    "random numbers. Framewalk runs the ops as TensorFlow does without XLA."
)
_REDUCTIONS = ("Sum", "Mean", "Prod", "EuclideanNorm")
_SUMS_IN_BOTH = (
    *("SegmentSum", "SegmentProd", "SparseTensorDenseMatMul", "BiasAddGrad", "Einsum"),
    *("AvgPool", "AvgPool3D", "DepthwiseConv2dNative", "Softmax", "LogSoftmax"),
)
# The ops whose running total TensorFlow keeps in that dtype.
_SUMS_IN = {"bfloat16": _SUMS_IN_BOTH, "float16": (*_SUMS_IN_BOTH, *_REDUCTIONS, "SparseReduceSum")}
_UNEVEN = (("Log", "bfloat16"), ("Pow", "float64"))  # whose remainder differs from their vectors
_BY_OP = {
    "CumulativeLogsumexp SparseReduceMax": "A NaN spreads here. In TensorFlow it may vanish.",
    "RGBToHSV HSVToRGB AdjustHue AdjustSaturation": (
        "TensorFlow may give other channels for a pixel that holds NaN, infinity or a huge number."
    ),
    "Expint Spence BesselY1 BesselK0 BesselK0e BesselK1 BesselK1e": (
        "At the very ends of its domain TensorFlow may give NaN or infinity, where Framewalk "
        "gives the true value."
    ),
    "Atan2 Lgamma": "TensorFlow may give another result for an input that is subnormal.",
    "RandomGamma RandomPoisson RandomPoissonV2 Multinomial ParameterizedTruncatedNormal": (
        "TensorFlow draws other numbers from the same distribution, even with a seed."
    ),
    "Svd Eig SelfAdjointEigV2": "TensorFlow may give vectors of the other sign.",
    "InplaceUpdate InplaceAdd InplaceSub": (
        "Framewalk gives a new tensor. In TensorFlow, other readers of the input see the change."
    ),
    "EncodePng": "TensorFlow writes the same pixels in other bytes.",
}
_ALWAYS = {op: text for ops, text in _BY_OP.items() for op in ops.split()}


def model_notes(graph: Graph) -> list[str]:
    """The few caveats that bear on a whole run. It is quick, as it reads no node."""
    library = graph.library
    if not isinstance(library, TensorFlowLibrary):
        return []
    compiled = [name for name in library.function_defs if _is_compiled(graph, name)]
    if not compiled:
        return []
    functions = f"{counted(len(compiled), 'function')} ({listed(compiled)})"
    return [f"The file has {functions} with jit_compile=True. {_XLA}"]


def caveats_of(site: Site, types: Types) -> list[str]:
    """How TensorFlow's result for this node may differ, given the same inputs."""
    node = site.node
    if node.dialect is not TENSORFLOW:
        return []
    found = []
    with suppress(GraphError):  # malformed attributes are a problem, and are shown as one
        if node.attrs.get(_MUST_COMPILE) is True or any(map(runs_in_xla, site.body.outwards())):
            found.append(f"TensorFlow compiles this with XLA (jit_compile=True). {_XLA}")
        found += _of_op(node)
        found += _of_precision(site, types)
    return found


def _is_compiled(graph: Graph, function: str) -> bool:
    if not isinstance(graph.library, TensorFlowLibrary):  # around a Flex op
        return False
    attrs = graph.library.function_defs[function].attr
    return _MUST_COMPILE in attrs and bool(attrs[_MUST_COMPILE].b)


def runs_in_xla(body: Body) -> bool:
    if body.caller is not None and body.caller.node.attrs.get(_MUST_COMPILE) is True:
        return True
    return body.function is not None and _is_compiled(body.graph, body.function.name)


def _of_op(node: Node) -> Iterator[str]:
    if node.op in _ALWAYS:
        yield _ALWAYS[node.op]
    if node.op == "Erf" and node.attrs.get("T") == "float64":
        yield "For infinity or a huge number TensorFlow gives NaN, where Framewalk gives ±1."
    if node.op == "SigmoidGrad" or (node.op, node.attrs.get("T")) in _UNEVEN:
        yield "For a subnormal or a huge number, TensorFlow's last few elements may differ."
    if node.op == "DecodeAndCropJpeg" and node.attrs["dct_method"] == "INTEGER_ACCURATE":
        yield "TensorFlow may give other colours in the window's first and last columns."
    if node.op == "Cast" and _may_saturate(*node.input_dtypes, *node.output_dtypes):
        yield (
            f"A number that {node.output_dtypes[0]} cannot hold has no defined result. Framewalk "
            "gives TensorFlow's on one x86-64 thread, where the last few elements are treated "
            "otherwise than the rest. More threads or another processor change it, so clip first."
        )


def _may_saturate(source: str | None, target: str | None) -> bool:
    is_inexact = dtypes.is_float(source) or dtypes.is_complex(source)
    return is_inexact and target in ("int8", "uint8", "int16", "uint16", "uint32")


def _of_precision(site: Site, types: Types) -> Iterator[str]:
    node, dtype = site.node, site.node.attrs.get("T")
    if not isinstance(dtype, str) or dtype not in _SUMS_IN:
        return
    if Trait.APPLIES_GRADIENT in node.traits:
        yield f"TensorFlow rounds to {dtype} after each operation, and Framewalk only once."
    if node.op in _SUMS_IN[dtype] and not _has_few_terms(site, types):
        limit = " or overflow past 65,504" if dtype == "float16" else ""
        yield (
            f"TensorFlow keeps a running total in {dtype} here, so it may lose small terms{limit}. "
            "That depends on the shape and on its threads, and Framewalk may not show it. "
            "Casting to float32 first avoids it."
        )


def _has_few_terms(site: Site, types: Types) -> bool:
    """Whether each element of a reduction's result is known to come from two terms at most."""
    if site.node.op not in _REDUCTIONS or not site.node.inputs:
        return False
    names = site.body.prefix + str(site.node.inputs[0]), site.path
    terms, results = (types.fact(name).size if name in types else None for name in names)
    return terms is not None and results is not None and terms <= 2 * results
