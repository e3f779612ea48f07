import numpy as np
import pytest

from tests.oracle.harness import check_op, check_op_fails, draw, seeded
from tests.oracle.verdicts import check_op_or_refusal

TRIALS = pytest.mark.parametrize("trial", range(8))
NUMBERS = ["float32", "int32", "float64", "complex64", "int64", "float16"]


def sparse(rng, shape, dtype="float32", shuffled=False):
    indices = np.argwhere(rng.random(shape) < rng.choice([0, 0.3, 0.6, 0.6]))
    indices = rng.permutation(indices) if shuffled else indices
    return indices, draw(rng, (len(indices),), dtype), np.int64(shape)


def some_shape(rng, least_rank=1):
    return rng.integers(1, 5, rng.integers(least_rank, 4))


def ragged(rng, depth, element=(), dtype="float32", splits=np.int64):
    nested, count = [], rng.integers(1, 5)
    for _ in range(depth):
        nested.append(np.cumsum([0, *rng.integers(4, size=count)]).astype(splits))
        count = nested[-1][-1]
    return nested, draw(rng, (count, *element), dtype)


@TRIALS
def test_moving_elements(trial):
    rng = seeded("moving", trial)
    dtype, shape = ["float32", "string", "int64", "bool"][trial % 4], some_shape(rng)
    indices, values, dense_shape = tensor = sparse(rng, shape, dtype, shuffled=trial > 3)
    default = draw(rng, (), dtype)
    for validate in (False, True):
        check_op_or_refusal(
            "SparseToDense", indices, dense_shape, values, default, validate_indices=validate
        )
    check_op("SparseReorder", *tensor)
    check_op("SparseFillEmptyRows", *tensor, default)
    check_op("SparseSlice", *tensor, *rng.integers(4, size=(2, len(shape))))
    for new_shape in ([-1], shape[::-1], [2, -1], [1, -1, shape[0]], [-1, -1], [7], [0, -1]):
        check_op_or_refusal("SparseReshape", indices, dense_shape, np.int64(new_shape))
    axis = int(rng.integers(-len(shape), len(shape)))
    for count in (1, 2, 3):
        check_op_or_refusal("SparseSplit", np.int64(axis), *tensor, num_split=count)
    shape[axis] += 1
    parts = map(list, zip(tensor, sparse(rng, shape, dtype), tensor, strict=True))
    check_op("SparseConcat", *parts, concat_dim=axis)


def test_fill_empty_rows_gradient():
    check_op("SparseFillEmptyRowsGrad", np.int64([3, 0]), [1.0, 2.0, 4.0, 8.0])
    check_op_fails("SparseFillEmptyRowsGrad", np.int64([-1]), [1.0])


@TRIALS
def test_crosses(trial):
    rng = seeded("cross", trial)
    for kind, hashed in [("int64", True), ("string", False)]:
        columns = [sparse(rng, (4, 3), dtype) for dtype in ("string", kind)]
        dense = [draw(rng, (4, 2), "string"), draw(rng, (4, 1), kind)][: trial % 3]
        inputs = *map(list, zip(*columns, strict=True)), dense
        check_op("SparseCrossV2", *inputs, b"+")
        attrs = {"num_buckets": [0, 1000][trial % 2], "hash_key": 956888297470}
        attrs |= {"hashed_output": hashed, "out_type": kind, "internal_type": kind}
        check_op("SparseCross", *inputs, **attrs)


def test_short_forms_and_bad_indices():
    check_op("SparseToDense", 2, [4], 5.0, 1.0)
    check_op("SparseToDense", [0, 3], [4], b"x", b"")
    check_op_fails("SparseToDense", [1, 1], [4], 5.0, 1.0)
    check_op_fails("SparseToDense", [0, 1], [4], [5.0], 1.0)
    for index in (-1, 2):
        tensor = np.int64([[index, 0]]), [1.0], np.int64([2, 2])
        dense = np.ones((2, 2), np.float32)
        check_op_fails("SparseToDense", tensor[0], tensor[2], 1.0, 0.0, validate_indices=False)
        check_op_fails("SparseFillEmptyRows", *tensor, 0.0)
        for op in ("SparseTensorDenseAdd", "SparseTensorDenseMatMul", "SparseDenseCwiseMul"):
            check_op_fails(op, *tensor, dense)
    check_op("SparseFillEmptyRows", np.zeros((0, 2), np.int64), np.int32([]), np.int64([0, 3]), 0)
    check_op("SparseReshape", np.zeros((0, 2), np.int64), np.int64([0, 3]), np.int64([-1, 2]))


@pytest.mark.parametrize("dtype", NUMBERS * 2)
def test_arithmetic(dtype, request):
    rng = seeded(request.node.name)
    shape = some_shape(rng)
    tensor = sparse(rng, shape, dtype)
    threshold = np.abs(draw(rng, (), dtype))
    if dtype != "float16":
        check_op("SparseAdd", *tensor, *sparse(rng, shape, dtype, shuffled=True), threshold)
    check_op("SparseTensorDenseAdd", *tensor, draw(rng, shape, dtype))
    if dtype != "complex64":
        smaller = np.where(rng.random(len(shape)) < 0.3, 1, shape)[rng.integers(len(shape)) :]
        for op in ("Add", "Mul", "Div"):
            check_op(f"SparseDenseCwise{op}", *tensor, draw(rng, smaller, dtype, low=1))
    axes = np.int32(rng.integers(-len(shape), len(shape), rng.integers(3)))
    for op in ["SparseReduceSum"] + ["SparseReduceMax"] * (dtype != "complex64"):
        check_op(op, *tensor, axes, keep_dims=bool(rng.integers(2)))
        check_op_fails(op, *tensor, [len(shape)])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "complex64"])
@pytest.mark.parametrize("adjoint_a", [False, True])
def test_matmul(dtype, adjoint_a):
    rng = seeded(dtype, adjoint_a)
    for adjoint_b in (False, True):
        a = sparse(rng, (4, 3) if adjoint_a else (3, 4), dtype, shuffled=True)
        b = draw(rng, (2, 4) if adjoint_b else (4, 2), dtype)
        check_op("SparseTensorDenseMatMul", *a, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)
    check_op_fails("SparseTensorDenseMatMul", *a, b, adjoint_a=adjoint_a)


@TRIALS
def test_softmax(trial):
    rng = seeded("softmax", trial)
    dtype = ["float32", "float64"][trial % 2]
    check_op("SparseSoftmax", *sparse(rng, some_shape(rng, 2), dtype, shuffled=trial > 3))


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_ragged_range(dtype):
    rng = seeded(dtype)
    for _ in range(6):
        bounds = [draw(rng, [(), (4,)][rng.integers(2)], dtype, -9, 9) for _ in range(3)]
        check_op_or_refusal("RaggedRange", *bounds, Tsplits=str(rng.choice(["int32", "int64"])))
    check_op("RaggedRange", *[draw(rng, (0,), dtype)] * 3)
    check_op_fails("RaggedRange", *[draw(rng, (size,), dtype, 1) for size in (1, 2, 2)])


@TRIALS
def test_ragged_gather_and_to_sparse(trial):
    rng = seeded("ragged", trial)
    depth, dtype = 1 + trial % 2, ["float32", "string"][trial // 4]
    element = rng.integers(1, 3, rng.integers(3))
    nested, values = ragged(rng, depth, element, dtype, [np.int32, np.int64][trial % 2])
    check_op("RaggedTensorToSparse", nested, values)
    for shape in [(), (0,), (4,), (2, 3), (2, 1, 2)]:
        indices = np.asarray(rng.integers(len(nested[0]) - 1, size=shape))
        check_op("RaggedGather", nested, values, indices, OUTPUT_RAGGED_RANK=depth + len(shape) - 1)
    check_op_fails("RaggedGather", nested, values, [-1], OUTPUT_RAGGED_RANK=depth)
    check_op_fails("RaggedTensorToSparse", [nested[0] + 1, *nested[1:]], values)


@pytest.mark.parametrize("trial", range(16))
def test_ragged_to_tensor(trial):
    rng = seeded("dense", trial)
    depth, dtype, element = (
        1 + trial % 2,
        ["int32", "string"][trial // 8],
        [(), (2,)][trial % 3 > 1],
    )
    partitions, values = ragged(rng, depth, element, dtype)
    kinds = ["ROW_SPLITS"] * depth
    if trial % 4 > 1:
        rows = [np.repeat(np.arange(len(splits) - 1), np.diff(splits)) for splits in partitions]
        partitions = [np.int64(len(partitions[0]) - 1), *rows]
        kinds = ["FIRST_DIM_SIZE"] + ["VALUE_ROWIDS"] * depth
    default = draw(rng, [(), element][rng.integers(2)], dtype)
    for shape in (-1, [*rng.choice([-1, -1, 0, 2, 5], depth + 1), *element]):
        check_op(
            "RaggedTensorToTensor",
            *(np.int64(shape), values, default, partitions),
            row_partition_types=kinds,
        )


@TRIALS
@pytest.mark.parametrize("operation", ["a-b", "b-a", "intersection", "union"])
def test_sets(operation, trial):
    rng = seeded("sets", operation, trial)
    shape, dtype = some_shape(rng, 2), ["int32", "string", "int64"][trial % 3]
    dense, other = draw(rng, tuple(shape), dtype), draw(rng, (*shape[:-1], 3), dtype)
    a, b = sparse(rng, shape, dtype), sparse(rng, shape, dtype, shuffled=trial == 7)
    check_op("DenseToDenseSetOperation", dense, other, set_operation=operation)
    check_op_or_refusal("DenseToSparseSetOperation", dense, *b, set_operation=operation)
    check_op_or_refusal("SparseToSparseSetOperation", *a, *b, set_operation=operation)
    check_op("SetSize", *a)


@TRIALS
@pytest.mark.parametrize("normalize", [False, True])
def test_edit_distance(normalize, trial):
    rng = seeded("edits", trial)
    shape = some_shape(rng, 2)
    guess, truth = (sparse(rng, [*shape[:-1], length], "int32") for length in (5, 7))
    check_op("EditDistance", *guess, *truth, normalize=normalize)
