"""Einstein summation."""

import math
import re
from functools import lru_cache

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops.facts import Fact
from framewalk.ops.linalg.blocked import product
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import broadcast, concat, merge_dim

_TERM = r"([a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?)"
_EQUATION = re.compile(f"{_TERM}(?:,{_TERM})?->{_TERM}")
_MIN_WORK_FOR_BLAS = 100_000  # below this, planning the product takes longer than doing it


@lru_cache(maxsize=256)
def _parse(equation: str) -> tuple[tuple[str, ...], str]:
    """The labels of each input, and of the output."""
    match = _EQUATION.fullmatch(equation.replace(" ", ""))
    if match is None:
        raise ShapeError(f'The equation "{equation}" must have a form such as "...ij,jk->...ik".')
    *terms, output = [term for term in match.groups() if term is not None]
    if missing := set(output) - set("".join(terms)) - {"."}:
        raise ShapeError(f'In "{equation}", no input has the output\'s label {min(missing)}.')
    return tuple(terms), output


def _bind(term: str, shape: Shape, sizes: dict[str, Dim]) -> Shape:
    """Note the size of each label. Returns the axes that the ellipsis stands for."""
    before, ellipsis, after = term.partition("...")
    if shape is None:
        return None if ellipsis else ()
    end = len(shape) - len(after)
    if end < len(before) or (end > len(before) and not ellipsis):
        raise ShapeError(f'The labels "{term}" do not fit shape {format_shape(shape)}.')
    for label, dim in zip(before + after, shape[: len(before)] + shape[end:], strict=True):
        sizes[label] = merge_dim(sizes.get(label), dim, f"The sizes of label {label}")
    return shape[len(before) : end]


def einsum_type(inputs: list[Fact], *, equation: str) -> Shape:
    terms, output = _parse(equation)
    if len(terms) != len(inputs):
        raise ShapeError(f'"{equation}" takes {len(terms)} inputs, but there are {len(inputs)}.')
    sizes: dict[str, Dim] = {}
    batch: Shape = ()
    for term, tensor in zip(terms, inputs, strict=True):
        batch = broadcast(batch, _bind(term, tensor.shape, sizes))
    before, ellipsis, after = output.partition("...")
    if batch and not ellipsis:
        raise ShapeError(f'The output of "{equation}" needs "..." for {format_shape(batch)}.')
    middle = batch if ellipsis else ()
    return concat(tuple(map(sizes.get, before)), middle, tuple(map(sizes.get, after)))


def _as_product(a: Array, b: Array, terms: tuple[str, ...], output: str) -> Array:
    """Each label is an axis of the batch, the rows, the columns or the sum between them."""
    first, second = (dict.fromkeys(term.replace(".", "")) for term in terms)
    batch = "".join(label for label in first if label in second and label in output)
    inner = "".join(label for label in first if label in second and label not in output)
    rows = "".join(label for label in first if label not in second and label in output)
    columns = "".join(label for label in second if label not in first and label in output)
    sizes: dict[str, int] = {}

    def matrices(x: Array, term: str, down: str, across: str) -> Array:
        x = np.einsum(f"{term}->...{batch}{down}{across}", x)
        start = x.ndim - len(down + across)
        sizes.update(zip(down + across, x.shape[start:], strict=True))
        return x.reshape(*x.shape[:start], -1, math.prod(sizes[label] for label in across))

    result = product(matrices(a, terms[0], rows, inner), matrices(b, terms[1], inner, columns))
    result = result.reshape(result.shape[:-2] + tuple(sizes[label] for label in rows + columns))
    return np.einsum(f"...{batch}{rows}{columns}->{output}", result)


@op("Einsum", Category.LINALG, rule=einsum_type)
def einsum(inputs: list[Array], *, equation: str) -> Array:
    terms, output = _parse(equation)
    distinct = "".join(dict.fromkeys(output)).replace(".", "...")
    if len(inputs) == 2 and inputs[0].size * inputs[1].size >= _MIN_WORK_FOR_BLAS:
        result = _as_product(widen(inputs[0]), widen(inputs[1]), terms, distinct)
    else:
        result = np.einsum(f"{','.join(terms)}->{distinct}", *map(widen, inputs))
    if distinct == output:
        return result
    # A label that the output repeats makes a diagonal, which einsum can give a writable view of.
    shape = einsum_type([Fact(x.shape) for x in inputs], equation=equation)
    inflated: Array = np.zeros(shape, result.dtype)  # type: ignore[arg-type]
    np.einsum(f"{output}->{distinct}", inflated)[...] = result
    return inflated
