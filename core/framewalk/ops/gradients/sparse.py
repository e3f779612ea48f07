"""Gradients of the values of sparse and ragged tensors."""

from typing import Any

from framewalk.dtypes import Array
from framewalk.ops.gradients.arrays import copies
from framewalk.ops.gradients.backward import Backward, conj, unchanged
from framewalk.ops.registry import gradient

copies("SparseReorder SparseSlice SparseConcat RaggedGather RaggedTensorToSparse", 1)
copies("SparseFillEmptyRows RaggedFillEmptyRows", 1, 3)
copies("RaggedTensorToTensor", 1, 2)
copies("SparseToDense", 2, 3)
gradient("SparseTensorDenseAdd", None, lambda s: s.dy[tuple(s.x.T)], None, unchanged)


def _to_values(step: Backward) -> Array:
    is_flipped = step.attrs["adjoint_a"]
    rows, inner = step.x.T[:: -1 if is_flipped else 1]
    factor = step[3].T if step.attrs["adjoint_b"] else conj(step[3])
    result = (step.dy[rows] * factor[inner]).sum(1)
    return conj(result) if is_flipped else result


def _to_dense(step: Backward) -> Any:
    sparse, flip = (step.x, step[1], step[2]), not step.attrs["adjoint_a"]
    result = step.run(step.node.op, *sparse, step.dy, adjoint_a=flip, adjoint_b=False)
    return conj(result).T if step.attrs["adjoint_b"] else result


gradient("SparseTensorDenseMatMul", None, _to_values, None, _to_dense)
