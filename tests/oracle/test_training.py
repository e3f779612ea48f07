"""Every optimiser op against TensorFlow's, with all its variables compared after the step."""

import numpy as np
import pytest

from framewalk.graph.signatures import signature_of
from framewalk.ops.registry import Category, all_ops
from tests.oracle.harness import check_op, check_op_fails, draw, seeded

OPTIMISERS = sorted(name for name, op in all_ops().items() if op.category is Category.TRAINING)
SPARSE = [name for name in OPTIMISERS if "Sparse" in name]
SIGNED = {"var", "m", "mom", "linear", "gradient_accumulator"}
FLAGS = ("use_nesterov", "update_slots", "multiply_linear_by_lr")


def draw_inputs(rng, op, shape, dtype, count=5):
    """By name. A sparse op gets `count` rows, so that some are repeated."""
    inputs = {}
    for arg in signature_of(op).inputs:
        if arg.is_ref or arg.dtype == "resource":
            low, high = (-2, 2) if arg.name in SIGNED else (0, 0.5) if arg.name == "mg" else (1, 2)
            inputs[arg.name] = draw(rng, shape, dtype, low, high)
        elif arg.name in ("grad", "delta"):
            inputs[arg.name] = draw(rng, (count, *shape[1:]) if op in SPARSE else shape, dtype)
        elif arg.name == "indices":
            inputs[arg.name] = draw(rng, (count,), rng.choice(["int32", "int64"]), 0, shape[0] - 1)
        elif arg.name == "global_step":
            inputs[arg.name] = draw(rng, (), "int64", 1, 4)
        elif arg.name == "lr_power":
            inputs[arg.name] = np.array(rng.choice([-0.5, -0.7, 0]), dtype)
        elif arg.name in ("l1", "l2", "l2_shrinkage") and rng.random() < 0.3:
            inputs[arg.name] = np.zeros((), dtype)
        else:
            inputs[arg.name] = draw(rng, (), dtype, 0.2, 0.9)
    return inputs


@pytest.mark.parametrize("op", OPTIMISERS)
def test_one_step(op):
    rng = seeded(op)
    cases = [((3, 4), "float32"), ((4,), "float64"), ((2, 1, 3), "float64")]
    if "Proximal" not in op and "DA" not in op:
        cases += [((3, 2), "float16")]
    if op not in SPARSE:
        cases += [((), "float32"), ((0, 2), "float32")]
    for number, (shape, dtype) in enumerate(cases):
        flags = {flag: number % 2 == 0 for flag in FLAGS if flag in signature_of(op).defaults}
        inputs = draw_inputs(rng, op, shape, dtype)
        tolerance = 0.05 if dtype == "float16" else None  # TensorFlow rounds after every operation
        check_op(op, *inputs.values(), tolerance=tolerance, **flags)


@pytest.mark.parametrize("op", OPTIMISERS)
def test_a_nan_gradient_spreads_in_the_same_way(op):
    inputs = draw_inputs(seeded(op), op, (3, 4), "float32", count=2)
    inputs["grad" if "grad" in inputs else "delta"][0, 1] = np.nan
    check_op(op, *inputs.values())


@pytest.mark.parametrize("op", SPARSE)
def test_sparse_rows(op):
    rng = seeded(op)
    check_op(op, *draw_inputs(rng, op, (3, 2), "float32", count=0).values())
    inputs = draw_inputs(rng, op, (3, 2), "float32")
    inputs["indices"][1] = 3
    assert "indices[1] = 3 is not in [0, 3)" in str(check_op_fails(op, *inputs.values()))


@pytest.mark.parametrize(
    ("op", "name", "value"),
    [
        ("ApplyAdam", "grad", [1.0, 2.0]),
        ("ResourceApplyAdam", "lr", [1.0, 2.0]),
        ("ResourceApplyMomentum", "accum", [1.0, 2.0]),
        ("SparseApplyAdagrad", "grad", [[1.0, 2.0]]),
        ("SparseApplyFtrl", "lr", 0.0),
        ("SparseApplyFtrl", "l1", -1.0),
        ("ResourceSparseApplyFtrlV2", "lr_power", 0.5),
        ("ResourceSparseApplyFtrlV2", "l2_shrinkage", -1.0),
        ("ApplyProximalAdagrad", "l2", -1.0),
    ],
)
def test_refusals_name_the_input(op, name, value):
    inputs = draw_inputs(seeded(op), op, (3, 2), "float32") | {name: value}
    assert name in check_op_fails(op, *inputs.values()).message
