"""A small graph for each gradient rule. Its `loss` is a weighted sum of its results."""

import zlib
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pytest

from framewalk import GraphBuilder, dtypes
from tests.ops.harness import OpGraph, add_node, model_of

# By convention, their gradients are not their slopes.
CONVENTIONS = ("StopGradient", "FakeQuant", "QuantizeAndDequantize", "Cholesky")
_RNG = np.random.default_rng(0)


def f(*shape, low=-1.0, high=1.0, dtype=np.float64):
    return np.asarray(_RNG.uniform(low, high, shape), dtype)


def c(*shape):
    return f(*shape) + 1j * f(*shape)


single, positive = partial(f, dtype=np.float32), partial(f, low=0.2, high=0.9)
i32, i64 = np.int32, np.int64


@dataclass(frozen=True)
class Case:
    graph_def: object
    feeds: dict

    @property
    def wrt(self):
        return [name for name, value in self.feeds.items() if value.dtype.kind in "fc"]

    def gradients(self):
        debugger = model_of(self.graph_def).debug(["loss"], self.feeds)
        debugger.resume()
        debugger.results()
        return {name: debugger.gradient("loss", name) for name in self.wrt}


def assert_slope(gradient, loss, feeds, wrt):
    """Hold a gradient to central differences of `loss(feeds)`, in a random direction."""
    value, rng = feeds[wrt], np.random.default_rng(1)
    assert (gradient.dtype, gradient.shape) == (value.dtype, value.shape)
    step, tolerance = (1e-3, 5e-3) if value.dtype == np.float32 else (1e-6, 1e-6)
    way = rng.uniform(-1, 1, value.shape)
    if value.dtype.kind == "c":
        way = way + 1j * rng.uniform(-1, 1, value.shape)
    ends = [np.asarray(value + sign * step * way, value.dtype) for sign in (1, -1)]
    above, below = (loss(feeds | {wrt: end}) for end in ends)
    slope = np.vdot(gradient, ends[0] - ends[1]).real / (2 * step)
    assert slope == pytest.approx((above - below) / (2 * step), tolerance, tolerance), wrt


def _with_loss(graph_def, feeds, fetches):
    rng, terms = np.random.default_rng(zlib.crc32(repr(fetches).encode())), []

    def node(op, *inputs, **attrs):
        add_node(graph_def, name := f"loss{len(graph_def.node)}", op, *inputs, **attrs)
        return name

    for fetch, value in zip(fetches, model_of(graph_def).run(fetches, feeds), strict=True):
        if value.dtype.kind in "fc":
            dtype, weights = dtypes.name_of(value.dtype), rng.uniform(0.5, 1.5, value.shape)
            turns = np.exp(1j * rng.uniform(0, 6, value.shape)) if value.dtype.kind == "c" else 1
            weights = node("Const", dtype=dtype, value=np.asarray(weights * turns, value.dtype))
            term = node("Cast", node("Mul", fetch, weights, T=dtype), SrcT=dtype, DstT="float64")
            axes = node("Const", dtype="int32", value=np.arange(value.ndim, dtype=i32))
            terms.append(node("Sum", term, axes, T="float64", Tidx="int32"))
    add_node(graph_def, "loss", "AddN", *terms, T="float64", N=len(terms))
    return Case(graph_def, feeds)


def op_case(op, *inputs, ports=None, fixed=(), **attrs):
    """`ports` are the results that count, and `fixed` the inputs that are left constant."""
    built = OpGraph(op, inputs, attrs)
    fed = {i: it for i, it in enumerate(built.values) if it.dtype.kind in "fc" and i not in fixed}
    graph_def = built.graph_def({index: value.shape for index, value in fed.items()})
    fetches = built.fetches if ports is None else [built.fetches[port] for port in ports]
    return _with_loss(graph_def, {f"in{index}:0": it for index, it in fed.items()}, fetches)


CASES = {}  # by a name that starts with the op's; each makes its Case when called


def case(ops, *inputs, **options):
    for op in ops.split():
        count = sum(name.partition("-")[0] == op for name in CASES)
        CASES[f"{op}-{count}"] = cache(partial(op_case, op, *inputs, **options))


def program(name, *inputs):
    """A function of a builder and of placeholders for `inputs`, which gives some results."""

    def build(function):
        g = GraphBuilder()
        given = [g.placeholder(it.dtype, it.shape, f"in{at}") for at, it in enumerate(inputs)]
        fetches = [result.name for result in function(g, *given)]
        feeds = {tensor.name: value for tensor, value in zip(given, inputs, strict=True)}
        return _with_loss(g.graph_def(), feeds, fetches)

    return lambda function: CASES.__setitem__(name, cache(partial(build, function)))


# Maths
_ANALYTIC = """Neg Sigmoid Tanh Sqrt Rsqrt Reciprocal Inv Square Exp Expm1 Log Log1p Sin Cos Tan
    Sinh Cosh Asin Acos Atan Asinh Atanh Sign"""
case(_ANALYTIC, positive(2, 3))
case(_ANALYTIC + " Conj", c(2, 3) / 2)
case("Acosh", positive(2, 3) + 1)
case("Abs Erf Erfc Erfinv BesselI0 BesselI0e Floor Ceil Round Rint ZerosLike OnesLike", f(2, 3))
case("Ndtri Lgamma Digamma", positive(2, 3))
case("Snapshot DeepCopy GuaranteeConst DebugGradientIdentity StopGradient XlaSharding", f(2))
case("EnsureShape PlaceholderWithDefault", f(2), shape=(2,))
case("CheckNumerics CheckNumericsV2", f(2), message="")
case("Print", f(2), [i32(1)], first_n=0)
case("IdentityN XlaOptimizationBarrier", [f(2), f(3)])
case("_SwitchN", f(2), 1, num_outs=3, ports=[1])
case("Cast", f(2, 3), DstT="complex128")
case("Cast", c(2, 3), DstT="float64")
case("Real Imag Angle ComplexAbs", c(2, 3), Tout="float64")
case("Complex", f(2, 1), f(3), Tout="complex128")
case("Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan SquaredDifference Xdivy", f(2, 1), f(3) + 2)
case("Mul RealDiv DivNoNan MulNoNan Pow Xlogy", c(2, 1), c(3) + 2)
case("Pow Xlogy Xlog1py", positive(2, 1), positive(3))
case("Maximum Minimum Atan2 NextAfter", f(2, 3), f(3))
case("FloorMod Mod TruncateMod FloorDiv TruncateDiv", f(2, 3) * 4, positive(3))
case("AddN", [f(2), f(2), f(2)])
case("AccumulateNV2", [f(2), f(2)], shape=(2,))
case("ClipByValue", f(4, 3), np.float64(-0.3), np.float64(0.4))
case("Select", f(3) > 0, f(3, 2), f(3, 2))
case("SelectV2", f(3) > 0, f(2, 3), f(2, 1))
case("Cross", f(2, 3), f(2, 3))
case("TanhGrad SigmoidGrad ReluGrad Relu6Grad", f(2, 3), f(2, 3))

# Reductions
_HAS_ZEROS = f(3, 4) * [[1, 0, 1, 1], [1, 0, 0, 1], [1, 1, 1, 1]]
case("Sum Mean Max Min Prod EuclideanNorm", f(2, 3, 4), [0, -1])
case("Sum Mean Max Min Prod EuclideanNorm", f(2, 3, 4), 1, keep_dims=True)
case("Sum Mean Prod", c(2, 3), np.zeros(0, i32))
case("Prod", _HAS_ZEROS, 1)
for _flags in np.ndindex(2, 2):
    _how = dict(zip(("exclusive", "reverse"), map(bool, _flags), strict=True))
    case("Cumsum Cumprod" + " CumulativeLogsumexp" * (not _flags[0]), f(3, 4), -1, **_how)
    case("Cumprod", _HAS_ZEROS, 1, **_how)
case("SegmentSum SegmentMean SegmentMax SegmentMin", f(4, 2), [0, 0, 2, 2])
case("SegmentSumV2 SegmentMaxV2 SegmentMinV2", f(4, 2), [0, 0, 1, 1], 2)
case("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin", f(2, 2, 3), [[1, 0], [-1, 1]], 2)
for _kind in ("Sum", "Mean", "SqrtN"):
    case(f"SparseSegment{_kind}", f(4, 2), [3, 0, 3], [0, 0, 2])
    case(f"SparseSegment{_kind}WithNumSegments", f(4, 2), [3, 0, 3], [0, 0, 2], 4)

# Arrays
_POINTS, _MARGINS = [[0, 1], [2, 0], [0, 1]], [[1, 0], [2, 1]]
_SLICE = ([1, 0, 3], [2, 0, 0], [1, 1, -2]), {"shrink_axis_mask": 1, "new_axis_mask": 2}
case("Reshape", f(2, 3), [3, -1])
case("ExpandDims", f(2, 3), 1)
case("Squeeze", f(2, 1, 3))
case("BroadcastTo", f(3, 1), [2, 3, 2])
case("Fill", [2, 3], f())
case("Tile", f(2, 3), [2, 3])
case("Transpose ConjugateTranspose", c(2, 3, 4), [1, 2, 0])
case("Reverse", f(2, 3), [False, True])
case("ReverseV2", f(2, 3), [1])
case("ReverseSequence", f(2, 3), i64([2, 3]), seq_dim=1)
case("Roll", f(2, 3), 1, 1)
case("Pad", f(2, 3), _MARGINS)
case("PadV2", f(2, 3), _MARGINS, f())
case("MirrorPad", f(2, 3), _MARGINS, mode="REFLECT")
case("Slice", f(3, 4), [1, 1], [-1, 2])
case("XlaDynamicSlice", f(3, 4), [1, 1], [2, 2])
case("XlaDynamicUpdateSlice", f(3, 4), f(2, 2), [1, 1])
case("StridedSlice", f(3, 4, 2), *_SLICE[0], **_SLICE[1])
case("StridedSliceGrad", [3, 4, 2], *_SLICE[0], f(1, 2, 2), **_SLICE[1])
case("TensorStridedSliceUpdate", f(3, 4, 2), *_SLICE[0], f(1, 2, 2), **_SLICE[1])
case("ConcatV2", [f(2, 1), f(2, 0), f(2, 3)], -1)
case("Concat", 0, [f(1, 2), f(3, 2)])
case("ParallelConcat", [f(1, 2), f(1, 2)], shape=(2, 2))
case("Split", -1, f(2, 6), num_split=3, ports=[0, 2])
case("SplitV", f(2, 6), [1, -1, 2], 1, num_split=3)
case("Pack", [f(2, 3), f(2, 3)], axis=-2)
case("Unpack", f(2, 3), num=3, axis=-1, ports=[1])
case("Gather", f(3, 2), [[2, 0], [2, 2]])
case("GatherV2", f(2, 3, 2), [[2, 0], [2, 2]], -2)
case("GatherV2", f(2, 3, 2), 1, 1)
case("GatherV2", f(2, 2, 3), [[2, 0], [2, 2]], 2, batch_dims=1)
case("GatherNd", f(3, 2, 2), _POINTS)
case("GatherNd", f(3, 2, 2), [2, 1])
case("ScatterNd", _POINTS, f(3, 2), [3, 2, 2])
case("TensorScatterAdd TensorScatterSub ScatterNdNonAliasingAdd", f(3, 2), _POINTS, f(3))
case("TensorScatterUpdate", f(3, 2), _POINTS[:2], f(2))
case("InplaceUpdate", f(3, 2), [2, 0], f(2, 2))
case("DynamicPartition", f(4, 2), [1, 0, 1, 1], num_partitions=2)
case("DynamicStitch ParallelDynamicStitch", [[0, 2], [1]], [f(2, 2), f(1, 2)])
case("OneHot", [0, 2, -1], 3, f(), f())
case("TopK", f(2, 5), k=2)
case("TopKV2", f(2, 5), 2)
case("SpaceToDepth DepthToSpace", f(1, 2, 4, 4), block_size=2)
case("SpaceToBatch BatchToSpace", f(4, 3, 3, 1), [[1, 0], [0, 1]], block_size=2)
case("SpaceToBatchND BatchToSpaceND", f(4, 3, 3, 1), [2, 2], [[1, 0], [0, 1]])
_PATCHES = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": "SAME"}
case("ExtractImagePatches", f(1, 4, 4, 2), ksizes=[1, 2, 2, 1], **_PATCHES)
_CUBES = {"ksizes": [1, 2, 2, 2, 1], "strides": [1] * 5, "padding": "SAME"}
case("ExtractVolumePatches", f(1, 2, 3, 2, 2), **_CUBES)
case("MatrixBandPart", f(3, 4), 1, 0)
case("Diag MatrixDiag DiagPart MatrixDiagPart", f(3, 3))
case("MatrixDiagV2 MatrixDiagV3", f(2, 3), 1, -1, -1, f())
case("MatrixDiagPartV2 MatrixDiagPartV3", f(3, 3), [-1, 1], f())
case("MatrixSetDiag", f(3, 4), f(3))
case("MatrixSetDiagV2 MatrixSetDiagV3", f(3, 4), f(3), 1)

# Linear algebra and Fourier transforms
for _a, _b in np.ndindex(2, 2):
    case("MatMul", c(3, 3), c(3, 3), transpose_a=bool(_a), transpose_b=bool(_b))
    case("BatchMatMulV2", c(2, 1, 3, 3), c(2, 3, 3), adj_x=bool(_a), adj_y=bool(_b))
    case("BatchMatMulV2", c(2, 3, 3), c(3, 3), adj_x=bool(_a), adj_y=bool(_b))
    _how = {"adjoint_a": bool(_a), "adjoint_b": bool(_b)}
    case("SparseTensorDenseMatMul", i64(_POINTS[:2]), c(2), i64([3, 3]), c(3, 3), **_how)
    case(
        "MatrixTriangularSolve", c(3, 3) + 3 * np.eye(3), c(3, 2), lower=bool(_a), adjoint=bool(_b)
    )
case("SparseMatMul", single(2, 3), single(3, 4))
case("BatchMatMul", f(2, 2, 3), f(2, 3, 4))
case("BatchMatMulV3", f(2, 2, 3), f(3, 4), Tout="float64")
case("Einsum", [c(2, 3, 4), c(4, 2, 5)], equation="abc,cad->dba")
case("Einsum", [f(2, 1, 3, 4), f(5, 4, 2)], equation="...ij,...jk->i...k")
case("Einsum", [f(2, 3, 4), f(4, 2)], equation="...j,jk->...")
case("Einsum", [f(3, 3, 2), f(4)], equation="iij,k->k")
case("Einsum", [f(2, 3, 3)], equation="...ii->...i")
for _flag in (False, True):
    case("MatrixInverse", c(2, 3, 3) + 2 * np.eye(3), adjoint=_flag)
    case("MatrixSolve", c(3, 3) + 2 * np.eye(3), c(3, 2), adjoint=_flag)
case("MatrixDeterminant LogMatrixDeterminant", f(2, 3, 3) + 2 * np.eye(3))
case("Cholesky", np.cov(f(3, 9)))
case("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", c(2, 3, 4))
for _rank, _suffix in enumerate(("", "2D", "3D"), 1):
    for _lengths in ([2, 3, 6], [2, 3, 5], [2, 2, 4]):
        case(f"RFFT{_suffix}", f(2, 3, 6), _lengths[-_rank:], Tcomplex="complex128")
        case(f"IRFFT{_suffix}", c(2, 3, 4), _lengths[-_rank:], Treal="float64")

# Networks
_STEP, _STEP3 = {"strides": [1, 2, 2, 1], "padding": "SAME"}, {"strides": [1, 1, 2, 1, 1]}
_STEP3 |= {"padding": "SAME"}
_IMAGES, _FILMS = single(2, 5, 4, 2), single(1, 3, 4, 3, 2)
case("Relu Relu6 Elu Selu LeakyRelu Softplus Softsign Softmax LogSoftmax L2Loss", f(3, 4) * 8)
case("Prelu", single(2, 3), single(3))
case("BiasAdd BiasAddV1", f(2, 2, 3), f(3))
case("BiasAdd", f(2, 3, 2, 2), f(3), data_format="NCHW")
case("BiasAddGrad", f(2, 2, 3))
case("Conv2D DepthwiseConv2dNative", _IMAGES, single(3, 2, 2, 3), **_STEP)
case("Conv2D DepthwiseConv2dNative", _IMAGES, single(1, 1, 2, 1), strides=[1] * 4, padding="VALID")
case("Conv2D DepthwiseConv2dNative", _IMAGES, single(3, 3, 2, 1), strides=[1] * 4, padding="SAME")
_PADDED = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
case("Conv2D", _IMAGES, single(2, 2, 2, 3), strides=[1] * 4, dilations=[1, 2, 1, 1], **_PADDED)
case("Conv2D", single(1, 3, 3, 4), single(2, 2, 2, 6), **_STEP)
case("Conv2DBackpropInput", _IMAGES.shape, single(3, 2, 2, 3), single(2, 3, 2, 3), **_STEP)
_DEPTHWISE = _IMAGES.shape, single(3, 2, 2, 2), single(2, 3, 2, 4)
case("DepthwiseConv2dNativeBackpropInput", *_DEPTHWISE, **_STEP)
case("Conv3D", _FILMS, single(2, 2, 2, 2, 3), **_STEP3)
case("Conv3DBackpropInputV2", _FILMS.shape, single(2, 2, 2, 2, 3), single(1, 3, 2, 3, 3), **_STEP3)
case("Dilation2D", f(1, 4, 4, 2), f(2, 2, 2), rates=[1] * 4, **_STEP)
case("AvgPool MaxPool MaxPoolWithArgmax", f(2, 5, 4, 2), ksize=[1, 3, 2, 1], **_STEP)
case("MaxPoolV2", f(2, 5, 4, 2), [1, 3, 2, 1], [1, 2, 2, 1], padding="SAME")
case("AvgPool3D MaxPool3D", _FILMS, ksize=[1, 2, 2, 2, 1], **_STEP3)
case("LRN", single(1, 2, 2, 5), depth_radius=1)
_STATISTICS = single(2), single(2), single(2), positive(2, dtype=np.float32)
for _flag in (False, True):
    case("FusedBatchNorm", _IMAGES, *_STATISTICS, is_training=_flag, ports=[0])
    case("FusedBatchNormV2 FusedBatchNormV3", _IMAGES, *_STATISTICS, is_training=_flag, ports=[0])
    _how = {"is_training": _flag, "exponential_avg_factor": 0.5, "data_format": "NCHW"}
    case("FusedBatchNorm", single(2, 2, 3, 2), *_STATISTICS, **_how, ports=[0, 1, 2])
case("SoftmaxCrossEntropyWithLogits", f(2, 3), np.array([[0.2, 0.3, 0.5], [1, 0, 0]]), fixed=[1])
case("SoftmaxCrossEntropyWithLogits", f(2, 3), np.array([[0.2, 0.3, 0.5], [1, 0, 0]]), ports=[0])
case("SparseSoftmaxCrossEntropyWithLogits", f(2, 3), [2, 0])
case("CTCLoss", single(4, 2, 3), i64([[0, 0], [0, 1], [1, 0]]), [0, 1, 1], [4, 3], ports=[0])
_CELL = single(2, 2), single(2, 2), single(5, 8), single(2), single(2), single(2), single(8)
case("LSTMBlockCell", single(2, 3), *_CELL, use_peephole=True, ports=[1, 6])
case("BlockLSTM BlockLSTMV2", i64(3), single(3, 2, 3), *_CELL, use_peephole=True, ports=[1, 6])
_GRU = single(2, 3), single(2, 2), single(5, 4), single(5, 2), single(4), single(2)
case("GRUBlockCell", *_GRU, ports=[3])
for _last in ("Relu", "Relu6", "Elu", "Tanh", "Sigmoid", "LeakyRelu", "Prelu", "Add"):
    _extra = [single(2), *[single(2)] * (_last in ("Prelu", "Add"))]
    case("_FusedMatMul", single(2, 3), single(3, 2), _extra, fused_ops=["BiasAdd", _last])
_FUSED = {"fused_ops": ["BiasAdd", "Elu"], "num_args": 1, **_STEP}
case("_FusedConv2D", _IMAGES, single(2, 2, 2, 3), [single(3)], [], **_FUSED)
_FUSED_DEPTHWISE = "_FusedDepthwiseConv2dNative FusedDepthwiseConv2dNative"
case(_FUSED_DEPTHWISE, _IMAGES, single(2, 2, 2, 1), [single(2)], **_FUSED)

# Images and quantisation
case("ResizeBilinear ResizeBicubic ResizeNearestNeighbor", _IMAGES, [3, 7], half_pixel_centers=True)
case("ScaleAndTranslate", _IMAGES, [3, 7], [0.6, 1.5], [0.5, 0.0], fixed=[2, 3])
for _method in ("bilinear", "nearest"):
    _boxes = [[0.11, 0.21, 0.82, 0.93], [0.61, -0.2, 0.21, 0.72]]
    case("CropAndResize", _IMAGES, _boxes, [1, 0], [3, 2], method=_method)
    _warp = _IMAGES, [[0.9, 0.2, -0.3, 0.1, 1.1, 0.4, 0.01, 0.02]], [4, 5]
    _how = {"interpolation": _method.upper(), "fixed": [1]}
    case("ImageProjectiveTransformV2", *_warp, fill_mode="REFLECT", **_how)
    case("ImageProjectiveTransformV3", *_warp, 0.5, **_how)
case("AdjustContrastv2", _IMAGES, 1.5)
case("RGBToHSV HSVToRGB", f(20, 3, low=0.05))
case("FakeQuantWithMinMaxArgs", single(9), min=-0.5, max=0.5)
case("FakeQuantWithMinMaxVars", single(9), -0.5, 0.5)
case("FakeQuantWithMinMaxVarsPerChannel", single(9, 2), [-0.5, -0.2], [0.5, 0.1])
case("QuantizeAndDequantize", single(9))
case("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", single(9), -0.5, 0.5, range_given=True)
case("QuantizeAndDequantizeV3", single(9), -0.5, 0.5, 8)

# Sparse and ragged tensors
_PLACES, _SPLITS = i64([[0, 1], [2, 0], [2, 1]]), i64([0, 2, 2, 3])
_SPARSE = _PLACES, f(3), i64([3, 2])
case("SparseReorder", _PLACES[::-1], *_SPARSE[1:])
case("SparseSlice", *_SPARSE, i64([1, 0]), i64([2, 2]))
case("SparseConcat", *[[part, part] for part in _SPARSE], concat_dim=1)
case("SparseFillEmptyRows", *_SPARSE, f())
case("SparseToDense", _PLACES, i64([3, 2]), f(3), f())
case("SparseTensorDenseAdd", *_SPARSE, f(3, 2))
case("RaggedFillEmptyRows", _PLACES[:, 0], f(3), i64(3), f())
case("RaggedGather", [_SPLITS], f(3), [2, 0, 2], OUTPUT_RAGGED_RANK=1)
case("RaggedTensorToSparse", [_SPLITS], f(3))
case("RaggedTensorToTensor", i64(-1), f(3), f(), [_SPLITS], row_partition_types=["ROW_SPLITS"])


# Variables
def _both(names):
    return " ".join(f"{name} Resource{name}" for name in names.split())


case("Assign AssignAdd AssignSub", f(3), f(3))
case("AssignVariableOp AssignAddVariableOp AssignSubVariableOp", f(3), f(3))
case("ResourceGather", f(3, 2), [2, 0, 2], dtype="float64", ports=[0])
case("ResourceGather", f(2, 3), [[2, 2], [0, 1]], dtype="float64", batch_dims=1, ports=[0])
case("ResourceGatherNd", f(3, 2), _POINTS, dtype="float64", ports=[0])
case(_both("ScatterUpdate ScatterAdd ScatterSub"), f(3, 2), [2, 0, 2], f(3, 2))
case(_both("ScatterUpdate ScatterAdd"), f(3, 2), [2, 0], f())
case(_both("ScatterNdUpdate ScatterNdAdd ScatterNdSub"), f(3, 2), _POINTS, f(3))
case(_both("StridedSliceAssign"), f(3, 4, 2), *_SLICE[0], f(1, 2, 2), **_SLICE[1])
case("DestroyTemporaryVariable", f(2), var_name="it", ports=[0])


# Containers
@program("lists", f(4, 2), f(2), f(2, 2))
def _lists(g, rows, item, more):
    def op(name, *inputs):
        return g.op(f"TensorList{name}", *inputs, element_dtype="float64")

    items = op("SetItem", op("FromTensor", rows, [2]), 1, item)
    items, last = op("PopBack", op("PushBack", op("PushBack", items, item * item), item), [2])
    items = op("ScatterIntoExistingList", items, more, [3, 0])
    pieces = op("Split", rows, [-1, 2], i64([1, 3]))
    empty = g.op("EmptyTensorList", [2], -1, element_dtype="float64")
    return [
        last,
        op("Stack", items, [2]),
        op("GetItem", items, 2, [2]),
        op("Gather", op("Scatter", more, [1, 0], [2]), [1, 0], [2]),
        op("Stack", g.op("TensorListResize", op("ScatterV2", more, [2, 0], [2], 3), 2), [2]),
        op("Stack", op("SetItem", op("Reserve", [2], 2), 0, item), [2]),
        op("Stack", op("PushBack", empty, item), [2]),
        op("Concat", pieces)[0],
        op("ConcatV2", pieces, [-1, 2], np.zeros(0, i64))[0],
    ]


@program("lists-repeated", f(3, 2))
def _repeated(g, rows):
    how = {"element_dtype": "float64"}
    items = g.op("TensorListScatter", rows, [1, 0, 1], [2], **how)
    return [g.op("TensorListGather", g.op("AddN", [items, items]), [1, 1, 0], [2], **how)]


@program("optionals", f(2), f(3))
def _optionals(g, a, b):
    types = {"output_types": ["float64"] * 2, "output_shapes": [(2,), (3,)]}
    return g.op("OptionalGetValue", g.op("OptionalFromValue", [a, b]), **types)


def _arrays(version, g, rows, item):
    def op(name, *inputs, **attrs):
        return g.op(f"TensorArray{name}{version}", *inputs, **attrs)

    def new(size):
        made = op("", size, dtype="float64", clear_after_read=False)
        return made if version == "V3" else (made, g.constant(0.0))

    (first, flow), (second, start) = new(6), new(2)
    flow = op("Scatter", first, [3, 1, 0, 2], rows, op("Write", first, 4, item, flow))
    flow = op("Write", first, 5, item * item, flow)
    split = op("Split", second, rows, i64([1, 3]), start)
    results = [op("Read", first, 4, flow, dtype="float64")]
    results += [op("Gather", first, [4, 0, 0], flow, dtype="float64")]
    results += [op("Concat", second, split, dtype="float64")[0]]
    twin = op("Grad", second, split, source="it")
    twin, split = twin if version == "V3" else (twin, split)
    for scale in (1.0, 2.0):  # these writes add up
        split = op("Split", twin, rows * scale, i64([1, 3]), split)
    results += [op("Read", twin, 1, split, dtype="float64")]
    if version == "V3":
        twin, flow = g.op("TensorArrayGradWithShape", first, flow, [2], source="rows")
        results += [op("Read", twin, 4, op("Write", twin, 4, rows[:2], flow), dtype="float64")]
    if not version:
        third, flow = new(4)
        flow = op("Unpack", third, rows, flow)
        results += [op("Pack", third, flow, dtype="float64")]
    return results


@program("unpacking", f(2, 2), f(2))
def _unpacking(g, rows, item):
    array = g.op("TensorArray", 3, dtype="float64")
    flow = g.op("TensorArrayUnpack", array, rows, g.op("TensorArrayWrite", array, 2, item, 0.0))
    return [g.op("TensorArrayPack", array, flow, dtype="float64")]


def _stacks(version, g, a, b):
    stack = g.op(f"Stack{version}", *[-1] * bool(version), elem_type="float64")
    results = []
    for item in (a, b, None, a * b, None, None):
        name = f"Stack{'Pop' if item is None else 'Push'}{version}"
        with g.control_dependencies(results[-1:]):
            popped = item is None
            results.append(
                g.op(name, stack, elem_type="float64") if popped else g.op(name, stack, item)
            )
    return results


for _version in ("", "V2", "V3"):
    program(f"arrays-{_version or 'V1'}", f(4, 2), f(2))(partial(_arrays, _version))
for _version in ("", "V2"):
    program(f"stacks-{_version or 'V1'}", f(2), f(2))(partial(_stacks, _version))
