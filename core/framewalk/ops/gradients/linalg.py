"""Gradients of products and other linear algebra."""

from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UnsupportedError
from framewalk.ops.gradients.backward import Backward, conj
from framewalk.ops.linalg.blocked import product
from framewalk.ops.registry import gradient


def _adjoint(x: Array) -> Array:
    return conj(x).mT


def left_factor(step: Backward, dy: Array) -> Array:
    flipped = step[1] if step.attrs["transpose_b"] else step[1].T
    result = product(dy, conj(flipped))
    return result.T if step.attrs["transpose_a"] else result


def right_factor(step: Backward, dy: Array) -> Array:
    flipped = step.x if step.attrs["transpose_a"] else step.x.T
    result = product(conj(flipped), dy)
    return result.T if step.attrs["transpose_b"] else result


def _left_batch(step: Backward) -> Array:
    result = step.run(
        "BatchMatMulV2", step.dy, step[1], adj_x=False, adj_y=not step.attrs["adj_y"], Tout=None
    )
    return _adjoint(result) if step.attrs["adj_x"] else result


def _right_batch(step: Backward) -> Array:
    x, dy = step.x if step.attrs["adj_x"] else _adjoint(step.x), step.dy
    if len(step.shape(1)) == 2:  # one product sums over the batch too
        result = product(
            np.moveaxis(x, -2, 0).reshape(x.shape[-2], -1), dy.reshape(-1, dy.shape[-1])
        )
    else:
        result = product(x, dy)
    return _adjoint(result) if step.attrs["adj_y"] else result


gradient("MatMul SparseMatMul", lambda s: left_factor(s, s.dy), lambda s: right_factor(s, s.dy))
gradient("BatchMatMul BatchMatMulV2 BatchMatMulV3", _left_batch, _right_batch)


def _einsum(step: Backward, place: int) -> Any:
    """Swap the input's labels with the output's. One that only it has was summed over."""
    given, output = step.attrs["equation"].replace(" ", "").split("->")
    terms, shape = given.split(","), step.shape()[place]
    mine = terms.pop(place)
    before, _, after = mine.partition("...")
    dims = shape[: len(before)] + shape[len(shape) - len(after) :]
    size_of = dict(zip(before + after, dims, strict=True))
    others = [conj(step.input(1 - place)).astype(step.dy.dtype, copy=False)] if terms else []
    known = "".join(it for it in size_of if it in output or it in "".join(terms))
    equation = f"{','.join([output, *terms])}->...{known}"
    result = step.run("Einsum", [step.dy, *others], equation=equation)
    for label in (it for it in size_of if it not in known):
        result = np.broadcast_to(result[..., None], (*result.shape, size_of[label]))
        known += label
    batch = shape[len(before) : len(shape) - len(after)]
    result = result.sum(tuple(range(result.ndim - len(known) - len(batch))))
    result = result.sum(tuple([at for at, dim in enumerate(batch) if dim == 1]), keepdims=True)
    return step.run("Einsum", [result], equation=f"{'...' * ('...' in mine)}{known}->{mine}")


gradient("Einsum", lambda s: s.each(0, lambda at: _einsum(s, at) if at in s.wanted else None))


def _inverse(step: Backward) -> Array:
    flipped = _adjoint(step.y)
    result = -flipped @ step.dy @ flipped
    return _adjoint(result) if step.attrs["adjoint"] else result


def _to_right_side(step: Backward) -> Array:
    return step.run(step.node.op, step.x, step.dy, adjoint=not step.attrs["adjoint"])


def _to_matrix(step: Backward) -> Array:
    result = -step.once(_to_right_side) @ _adjoint(step.y)
    if step.attrs["adjoint"]:
        result = _adjoint(result)
    if "lower" not in step.attrs:
        return result
    return np.tril(result) if step.attrs["lower"] else np.triu(result)


def _determinant(step: Backward, dy: Array) -> Array:
    """`dy` is that of its logarithm."""
    return dy[..., None, None] * step.run("MatrixInverse", step.x, adjoint=True)


def _log_determinant(step: Backward) -> Array:
    if np.iscomplexobj(step.x):
        raise UnsupportedError("Framewalk has a rule for real matrices only.")
    return _determinant(step, step.filled(1))


def _cholesky(step: Backward) -> Array:
    """Symmetric, though the op reads only the lower triangle."""
    inverse = np.linalg.inv(step.y)
    middle = np.tril(_adjoint(step.y) @ step.dy) * (1 - np.eye(step.y.shape[-1]) / 2)
    result = _adjoint(inverse) @ middle @ inverse
    return (result + _adjoint(result)) / 2


gradient("MatrixInverse", _inverse)
gradient("MatrixSolve MatrixTriangularSolve", _to_matrix, lambda s: s.once(_to_right_side))
gradient("MatrixDeterminant", lambda s: _determinant(s, s.dy * conj(s.y)))
gradient("LogMatrixDeterminant", _log_determinant)
gradient("Cholesky", _cholesky)
