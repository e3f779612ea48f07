"""The roles and traits of ONNX's ops.

An op goes by its type alone, unless two domains have that type. A few are Framewalk's own: the
ends of a graph, and the parts that ONNX leaves implicit in a Loop or a Scan.
"""

from framewalk.graph.traits import Dialect, Role, Trait

OWN_OPS = frozenset(
    {"Input", "Initializer", "Parameter"}
    | {"LoopAdd", "LoopLess", "LoopAnd", "ScanLength", "ScanSlices", "ScanStack"}
)
REDUCTIONS = """
    ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceSumSquare ArgMax ArgMin
"""
COMPARISONS = "Equal Greater GreaterOrEqual Less LessOrEqual"
ARITHMETIC = f"""
    Abs Neg Sign Ceil Floor Round Reciprocal Sqrt Exp Log Erf IsInf IsNaN Cast
    Sin Sinh Cos Cosh Tan Tanh Asin Asinh Acos Acosh Atan Atanh
    Add Sub Mul Div Mod Pow Max Min Mean Sum Clip {COMPARISONS} And Or Xor Not
    BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor
"""
ACTIVATIONS = """
    Relu LeakyRelu PRelu ThresholdedRelu Elu Celu Selu Gelu Mish Shrink Sigmoid HardSigmoid
    HardSwish Swish Softplus Softsign FastGelu QuickGelu BiasGelu com.microsoft.Gelu
"""
POOLS = "AveragePool MaxPool LpPool GlobalAveragePool GlobalMaxPool GlobalLpPool"
DRAWS = "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial"

_ROLES = {
    Role.INPUT: "Input",
    Role.PARAMETER: "Parameter",
    Role.CONSTANT: "Constant Initializer",
    Role.IDENTITY: "Identity",
    Role.WHILE: "Loop Scan SequenceMap",
    Role.IF: "If",
}

_TRAITS = {
    Trait.KEEPS_PLACES: f"Identity ZipMap LoopAdd LoopLess LoopAnd {ARITHMETIC} {ACTIVATIONS}",
    Trait.REDUCES: REDUCTIONS,
    Trait.PICKS_EXTREME: "ReduceMax ReduceMin Max Min Clip",
    Trait.SCANS: "CumSum CumProd",
    Trait.MIXES_CHANNELS: "BatchNormalization",
    Trait.CHANNELS_FIRST: "BatchNormalization",
    Trait.KEEPS_SAMPLES: f"""
        Conv ConvTranspose ConvInteger QLinearConv FusedConv InstanceNormalization
        GroupNormalization LRN {POOLS}
    """,
    Trait.MULTIPLIES_MATRICES: "MatMul Gemm",
    Trait.CONTRACTS: "Einsum",
    Trait.GATHERS: "Gather",
    Trait.COUNTS_BACK: "Gather",
    Trait.ADDS: "Add LoopAdd",
    Trait.SUBTRACTS: "Sub",
    Trait.CONCATENATES: "Concat ConcatFromSequence",
    Trait.MEASURES: "Shape Size",
    Trait.SELECTS: "Where",
    Trait.COMPARES: f"{COMPARISONS} LoopLess",
    Trait.CONVERTS: "Cast",
    Trait.MULTIPLIES: "Mul ReduceProd",
    Trait.DIVIDES: "Div Mod Reciprocal",
    Trait.AND: "And LoopAnd",
    Trait.OR: "Or",
    Trait.CONNECTIVE: "And Or Not LoopAnd",
    Trait.REINTERPRETS: "BitCast",
    Trait.LAYER: """
        Conv ConvTranspose ConvInteger QLinearConv FusedConv DeformConv Gemm FusedGemm QGemm
        *MatMul* Einsum LSTM GRU RNN *Attention
    """,
    Trait.FINDS: "NonZero",
    Trait.SUPPRESSES: "NonMaxSuppression",
    Trait.SAFE_FOR_ANY_VALUE: "LoopAdd LoopLess",
    Trait.MAKES_CONTAINER: "SequenceEmpty SequenceConstruct SplitToSequence ScanSlices",
    Trait.TESTS_ELEMENT: "If Loop Scan SequenceMap",
    Trait.MAKES_MAPS: "ZipMap",
    Trait.GROWS: "ConstantOfShape Expand Tile Range",
    Trait.RANDOM: DRAWS,
}

ONNX = Dialect("ONNX", _ROLES, _TRAITS)
