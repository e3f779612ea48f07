"""The ops that ONNX Runtime computes, by family."""

from framewalk.graph import onnx_ops
from framewalk.graph.onnx_ops import ONNX
from framewalk.ops.converted import declare_plumbing
from framewalk.ops.onnx.moving import MOVERS
from framewalk.ops.onnx.rules import onnx_type, stored_type
from framewalk.ops.registry import ANY_OTHER, Category, remote

_FAMILIES = {
    Category.MATH: f"{onnx_ops.ARITHMETIC} CastLike BitCast Where Range CumSum CumProd",
    Category.REDUCTION: onnx_ops.REDUCTIONS,
    Category.ARRAY: """
        Shape Size ConstantOfShape EyeLike OneHot Compress NonZero Unique Trilu GatherND Scatter
        ScatterElements ScatterND ReverseSequence DepthToSpace SpaceToDepth Col2Im CenterCropPad
    """,
    Category.LINALG: "MatMul Gemm Einsum Det FusedMatMul FusedGemm Inverse",
    Category.NN: f"""
        {onnx_ops.ACTIVATIONS} {onnx_ops.POOLS} Conv ConvTranspose DeformConv FusedConv MaxUnpool
        BatchNormalization InstanceNormalization LayerNormalization GroupNormalization LRN
        RMSNormalization LpNormalization MeanVarianceNormalization SkipLayerNormalization
        Softmax LogSoftmax Hardmax TopK Dropout LSTM GRU RNN Attention MultiHeadAttention
        GroupQueryAttention RotaryEmbedding SoftmaxCrossEntropyLoss NegativeLogLikelihoodLoss
    """,
    Category.IMAGE: "Resize Upsample RoiAlign MaxRoiPool GridSample AffineGrid NonMaxSuppression",
    Category.SIGNAL: "DFT STFT MelWeightMatrix HannWindow HammingWindow BlackmanWindow",
    Category.RANDOM: onnx_ops.DRAWS,
    Category.STRING: """
        StringConcat StringNormalizer StringSplit RegexFullMatch TfIdfVectorizer Tokenizer
        LabelEncoder CategoryMapper
    """,
    Category.QUANTISATION: """
        QuantizeLinear DequantizeLinear DynamicQuantizeLinear ConvInteger MatMulInteger QGemm
        QLinearConv QLinearMatMul QLinearAdd QLinearMul QLinearConcat QLinearSigmoid QLinearSoftmax
        QLinearAveragePool QLinearGlobalAveragePool QLinearLeakyRelu QLinearWhere MatMulNBits
    """,
    Category.OTHER: ANY_OTHER,
}

declare_plumbing(ONNX, stored_type)
for _family, _names in _FAMILIES.items():
    remote(_names, _family, rule=onnx_type, dialect=ONNX)
for _name, _mover in MOVERS.items():
    remote(_name, Category.ARRAY, rule=onnx_type, dialect=ONNX, mover=_mover, moves=(0,))
