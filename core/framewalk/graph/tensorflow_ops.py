"""The roles and traits of TensorFlow's ops, including some that have no kernel or rule here."""

from framewalk.graph.traits import Dialect, Role, Trait

_ROLES = {
    Role.INPUT: "Placeholder PlaceholderV2",
    Role.INPUT_WITH_DEFAULT: "PlaceholderWithDefault",
    Role.PARAMETER: "_Arg",
    Role.CONSTANT: "Const HostConst",
    Role.VARIABLE: "Variable VariableV2 VarHandleOp",
    Role.TABLE: """
        HashTable HashTableV2 MutableHashTable MutableHashTableV2
        MutableHashTableOfTensors MutableHashTableOfTensorsV2
        MutableDenseHashTable MutableDenseHashTableV2
    """,
    Role.IDENTITY: "Identity RefIdentity",
    Role.NO_OP: "NoOp",
    Role.ENTER: "Enter RefEnter",
    Role.EXIT: "Exit RefExit",
    Role.MERGE: "Merge RefMerge",
    Role.SWITCH: "Switch RefSwitch",
    Role.NEXT_ITERATION: "NextIteration RefNextIteration",
    Role.LOOP_CONDITION: "LoopCond",
    Role.WHILE: "While StatelessWhile",
    Role.IF: "If StatelessIf",
    Role.CASE: "Case StatelessCase",
    Role.CALL: "PartitionedCall StatefulPartitionedCall BatchFunction",
}

_TRAITS = {
    Trait.CHEAP: "Add AddV2 BiasAdd Sub Mul Relu Relu6 Pad",
    Trait.KEEPS_PLACES: """
        Enter RefEnter Exit RefExit NextIteration RefNextIteration Switch RefSwitch Merge RefMerge
        Identity RefIdentity StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst
        DebugGradientIdentity CheckNumerics CheckNumericsV2 Cast Bucketize _UnaryOpsComposition
        XlaSharding _MklSwish _MklFusedMish
        Abs ComplexAbs Neg Sign Ceil Floor Round Rint Reciprocal Inv Sqrt Rsqrt Square Sigmoid
        Exp Expm1 Log Log1p Sin Sinh Cos Cosh Tan Tanh Asin Asinh Acos Acosh Atan Atanh Atan2
        Complex Conj Real Imag Angle IsFinite IsInf IsNan NextAfter Maximum Minimum
        Add AddV2 Sub Mul Div RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod Pow
        SquaredDifference DivNoNan MulNoNan Xdivy Xlogy Xlog1py
        Equal NotEqual Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr LogicalNot
        Invert BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift PopulationCount
        Bessel* Dawsn Erf Erfc Erfinv Ndtri Spence Expint FresnelSin FresnelCos
        Digamma Lgamma Igamma Igammac IgammaGradA RandomGammaGrad Polygamma Zeta Betainc
        Relu Relu6 LeakyRelu Prelu Elu Selu Softplus Softsign ClipByValue AddN AccumulateNV2
        ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad
        InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad ApproximateEqual EnsureShape
    """,
    Trait.ADDS_BIAS: "BiasAdd BiasAddV1",
    Trait.REDUCES: "Sum Mean Prod Max Min All Any EuclideanNorm ArgMax ArgMin",
    Trait.PICKS_EXTREME: "Max Min Maximum Minimum ClipByValue",
    Trait.SCANS: "Cumsum Cumprod CumulativeLogsumexp",
    Trait.MIXES_ROWS: "Softmax LogSoftmax TopK TopKV2 LRN _MklLayerNorm",
    Trait.MIXES_CHANNELS: "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    Trait.KEEPS_SAMPLES: """
        Conv2D Conv3D DepthwiseConv2dNative _FusedConv2D _FusedDepthwiseConv2dNative Dilation2D
        FusedDepthwiseConv2dNative _FusedConv3D _MklFusedInstanceNorm
        AvgPool AvgPool3D MaxPool MaxPoolV2 MaxPool3D ExtractImagePatches
        ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor
        SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
    """,
    Trait.MULTIPLIES_MATRICES: "MatMul SparseMatMul BatchMatMul BatchMatMulV2 BatchMatMulV3",
    Trait.CONTRACTS: "Einsum",
    Trait.REARRANGES: """
        Pad MirrorPad MatrixBandPart DepthToSpace SpaceToDepth
        BatchToSpace BatchToSpaceND SpaceToBatch SpaceToBatchND
    """,
    Trait.OVERWRITES: "TensorScatterUpdate PadV2",
    Trait.GATHERS: "Gather GatherV2 GatherNd ResourceGather ResourceGatherNd",
    Trait.TAKES_COORDINATES: "*GatherNd *ScatterNd* TensorScatter*",
    Trait.COPIES: "IdentityN StopGradient XlaOptimizationBarrier",
    Trait.ADDS: "Add AddV2",
    Trait.SUBTRACTS: "Sub",
    Trait.CONCATENATES: "Concat ConcatV2 TensorArrayConcat*",
    Trait.SUBSCRIPTS: "StridedSlice",
    Trait.MEASURES: "Shape Rank Size",
    Trait.SELECTS: "Select SelectV2",
    Trait.SELECTS_ROWS: "Select",
    Trait.COMPARES: "Equal NotEqual Greater GreaterEqual Less LessEqual ApproximateEqual",
    Trait.CONVERTS: "Cast",
    Trait.MULTIPLIES: "Mul Prod",
    Trait.DIVIDES: "Div RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod Reciprocal Inv Rsqrt",
    Trait.AND: "LogicalAnd",
    Trait.OR: "LogicalOr",
    Trait.CONNECTIVE: "All Any LogicalAnd LogicalOr LogicalNot",
    Trait.REINTERPRETS: "Bitcast",
    Trait.LAYER: "*Conv2* *Conv3* *MatMul* *Einsum* *LSTM* *GRU* *CudnnRNN*",
    Trait.SIZED_BY_KERNEL: """
        Where ListDiff BroadcastGradientArgs DynamicPartition
        Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2
    """,
    Trait.FINDS: "Where",
    Trait.SUPPRESSES: "NonMaxSuppression*",
    Trait.SAFE_FOR_ANY_VALUE: "StridedSlice Pack",  # which loops feed a counter
    Trait.READS_VARIABLE: "ReadVariableOp",
    Trait.ONLY_READS: """
        ReadVariableOp ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp
        LookupTableFindV2 LookupTableSizeV2
    """,
    Trait.CHANGES_VARIABLE: "Assign*",
    Trait.ASSIGNS: "Assign AssignVariableOp",
    Trait.APPLIES_GRADIENT: "*Apply*",
    Trait.INITIALISES: "VarIsInitializedOp IsVariableInitialized InitializeTable*",
    Trait.MAKES_CONTAINER: """
        TensorArray TensorArrayV2 TensorArrayV3 TensorArrayGradV3 Stack StackV2 EmptyTensorList
        TensorListReserve TensorListFromTensor TensorListSplit TensorListScatter TensorListScatterV2
    """,
    Trait.USES_ARRAY: "TensorArray*",
    Trait.MAKES_FLOW: "TensorArrayV3",
    Trait.WRITES_ARRAY: "TensorArrayWrite* TensorArrayScatter* TensorArraySplit*",
    Trait.READS_LIST: """
        TensorListGetItem TensorListGather TensorListStack TensorListConcat TensorListConcatV2
        TensorListPopBack
    """,
    Trait.POPS: "TensorListPopBack",
    Trait.PUSHES: "StackPush StackPushV2",
    Trait.BOOKKEEPING: """
        Assign* Apply* SparseApply* TensorArrayWrite* TensorArrayScatter*
        *Initialized *InitializedOp
    """,
    Trait.ASSERTS: "Assert",
    Trait.CHECKS_NUMERICS: "CheckNumerics CheckNumericsV2",
    Trait.GIVES_DEAD: "Switch RefSwitch _SwitchN",
    Trait.IGNORES_DEAD: "ControlTrigger",
    Trait.SUMMARY: "*Summary*",
    Trait.SAVES: "Save SaveV2 SaveSlices",
    Trait.RESTORES: "Restore RestoreV2 RestoreSlice",
    Trait.WRITES_FILES: "SaveV2 MergeV2Checkpoints WriteFile",
    Trait.RUNS_PYTHON: "*PyFunc*",
}

TENSORFLOW = Dialect("TensorFlow", _ROLES, _TRAITS)
