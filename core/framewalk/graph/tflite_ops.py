"""The roles and traits of TensorFlow Lite's ops.

INPUT, PARAMETER, CONSTANT and VARIABLE stand for a file's tensors. An OUTPUT hands one on once the
run has changed its state. No op is cheap, since to repeat one is a trip to the helper process.
"""

from framewalk.graph.traits import Dialect, Role, Trait

_ROLES = {
    Role.INPUT: "INPUT",
    Role.PARAMETER: "PARAMETER",
    Role.CONSTANT: "CONSTANT",
    Role.VARIABLE: "VARIABLE VAR_HANDLE",
    Role.TABLE: "HASHTABLE",
    Role.IDENTITY: "OUTPUT",
    Role.WHILE: "WHILE STABLEHLO_WHILE",
    Role.IF: "IF",
    Role.CASE: "STABLEHLO_CASE",
    Role.CALL: "CALL_ONCE STABLEHLO_COMPOSITE",
}

UNARY = """
    ABS NEG SIGN CEIL FLOOR ROUND SQRT RSQRT SQUARE EXP LOG SIN COS TANH LOGISTIC LOGICAL_NOT
    RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU ELU GELU HARD_SWISH REAL IMAG COMPLEX_ABS
    QUANTIZE DEQUANTIZE FAKE_QUANT DENSIFY BUCKETIZE
"""
_COMPARISONS = "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"
BINARY = f"""
    DIV FLOOR_DIV FLOOR_MOD POW ATAN2 SQUARED_DIFFERENCE MAXIMUM MINIMUM PRELU
    LOGICAL_AND LOGICAL_OR BITWISE_XOR RIGHT_SHIFT {_COMPARISONS}
"""
RANDOM = frozenset({"RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"})
STATEFUL = RANDOM | {
    *("VARIABLE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"),
    *("HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE"),
}

_TRAITS = {
    Trait.KEEPS_PLACES: f"{UNARY} {BINARY} ADD SUB MUL ADD_N CAST OUTPUT",
    Trait.REDUCES: """
        SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ALL REDUCE_ANY ARG_MAX ARG_MIN
    """,
    Trait.PICKS_EXTREME: "REDUCE_MAX REDUCE_MIN MAXIMUM MINIMUM",
    Trait.SCANS: "CUMSUM",
    Trait.MIXES_ROWS: "SOFTMAX LOG_SOFTMAX TOPK_V2 L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION",
    Trait.KEEPS_SAMPLES: """
        CONV_2D CONV_3D DEPTHWISE_CONV_2D FULLY_CONNECTED AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D
        RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
    """,
    Trait.MULTIPLIES_MATRICES: "BATCH_MATMUL",
    Trait.REARRANGES: """
        PAD MIRROR_PAD DEPTH_TO_SPACE SPACE_TO_DEPTH BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND
    """,
    Trait.OVERWRITES: "PADV2",
    Trait.GATHERS: "GATHER GATHER_ND",
    Trait.TAKES_COORDINATES: "GATHER_ND SCATTER_ND",
    Trait.ADDS: "ADD",
    Trait.SUBTRACTS: "SUB",
    Trait.CONCATENATES: "CONCATENATION",
    Trait.SUBSCRIPTS: "STRIDED_SLICE",
    Trait.MEASURES: "SHAPE RANK",
    Trait.SELECTS: "SELECT SELECT_V2",
    Trait.SELECTS_ROWS: "SELECT",
    Trait.COMPARES: _COMPARISONS,
    Trait.CONVERTS: "CAST",
    Trait.MULTIPLIES: "MUL REDUCE_PROD",
    Trait.DIVIDES: "DIV FLOOR_DIV FLOOR_MOD RSQRT",
    Trait.AND: "LOGICAL_AND",
    Trait.OR: "LOGICAL_OR",
    Trait.CONNECTIVE: "REDUCE_ALL REDUCE_ANY LOGICAL_AND LOGICAL_OR LOGICAL_NOT",
    Trait.REINTERPRETS: "BITCAST",
    Trait.LAYER: """
        CONV_2D CONV_3D CONV_3D_TRANSPOSE DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED
        BATCH_MATMUL SVDF RNN LSTM *DIRECTIONAL_SEQUENCE_*
    """,
    Trait.FINDS: "WHERE",
    Trait.SUPPRESSES: "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5",
    Trait.READS_VARIABLE: "READ_VARIABLE",
    Trait.ONLY_READS: "READ_VARIABLE HASHTABLE_FIND HASHTABLE_SIZE",
    Trait.CHANGES_VARIABLE: "ASSIGN_VARIABLE",
    Trait.ASSIGNS: "ASSIGN_VARIABLE",
    Trait.INITIALISES: "HASHTABLE_IMPORT",
    Trait.BOOKKEEPING: "ASSIGN_VARIABLE",
    Trait.TESTS_ELEMENT: "WHILE STABLEHLO_WHILE IF",
}
# A node loses these if it is quantised, or has an activation fused into it.
EXACT_ARITHMETIC = frozenset({Trait.ADDS, Trait.SUBTRACTS, Trait.MULTIPLIES})

# The file does not say what an op's inputs are for. These are often constants, or to blame.
INPUT_NAMES = {
    op: tuple(names.split())
    for names, ops in {
        "input filter bias": "CONV_2D CONV_3D DEPTHWISE_CONV_2D",
        "input weights bias": "FULLY_CONNECTED",
        "output_shape filter input bias": "TRANSPOSE_CONV CONV_3D_TRANSPOSE",
        "x y": f"ADD SUB MUL BATCH_MATMUL {BINARY}",
        "input axis": f"{_TRAITS[Trait.REDUCES]} CUMSUM EXPAND_DIMS REVERSE_V2",
        "input shape": "RESHAPE BROADCAST_TO",
        "input perm": "TRANSPOSE",
        "input paddings": "PAD MIRROR_PAD",
        "input size": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        "input multiples": "TILE",
        "input begin size": "SLICE",
        "input begin end strides": "STRIDED_SLICE",
        "axis input": "SPLIT",
        "params indices": _TRAITS[Trait.GATHERS],
        "boxes scores max_output_size iou_threshold score_threshold": _TRAITS[Trait.SUPPRESSES],
        "input size_splits axis": "SPLIT_V",
    }.items()
    for op in ops.split()
}

TFLITE = Dialect("TensorFlow Lite", _ROLES, _TRAITS)
