"""Conversion between dtypes."""

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import float_info
from framewalk.ops.maths.sizes import SIZE_DTYPES, without_overflow
from framewalk.ops.maths.to_integer import to_integer
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import elementwise
from framewalk.ops.values import Value

_NOT_NUMBERS = frozenset({"string", "resource", "variant"})


@elementwise
def cast_type(x: Fact, *, DstT: str) -> Shape | Fact:
    if x.partial is None or DstT not in SIZE_DTYPES:
        return x.shape
    return Fact.of_elements(np.frompyfunc(without_overflow, 1, 1)(x.partial))


@op("Cast", Category.MATH, rule=cast_type)
def cast(x: Value, *, SrcT: str, DstT: str, Truncate: bool) -> Value:
    if SrcT == DstT:
        return x
    if SrcT in _NOT_NUMBERS or DstT in _NOT_NUMBERS:
        raise OpError(
            f"Cast cannot turn {SrcT} into {DstT}. For text, use AsString or StringToNumber."
        )
    target = dtypes.to_numpy(DstT)
    if x.ndim and target.itemsize > x.itemsize:
        check_tensor_size(x.shape, target.itemsize)
    if x.dtype.kind == "c" and not dtypes.is_complex(DstT):
        x = x.real
    if target.kind in "iu" and dtypes.is_float(dtypes.name_of(x.dtype)):
        return to_integer(x, SrcT, target)
    if (SrcT, DstT) == ("bfloat16", "bool"):  # by its bits, so a subnormal is true
        return x.view(np.uint16) << 1 != 0
    if Truncate and _can_truncate(SrcT, DstT):
        x = _drop_low_bits(x, float_info(target).nmant)
    if x.dtype.kind == "V":  # ml_dtypes cannot convert between every pair of its own types
        x = x.astype(np.float32)
    return x.astype(target)


def _can_truncate(source: str, target: str) -> bool:
    if target == "bfloat16":
        return source == "float32"  # from any other dtype, TensorFlow rounds regardless
    return all(dtypes.is_float(name) or dtypes.is_complex(name) for name in (source, target))


def _drop_low_bits(x: Array, kept: int) -> Array:
    """Clear all but the first bits of each mantissa, so that narrowing has nothing to round."""
    dropped = float_info(x.dtype).nmant - kept
    if dropped <= 0:
        return x
    bits = np.ravel(x).view(f"u{x.real.itemsize}")
    cleared = (bits >> dropped << dropped).view(x.dtype).reshape(x.shape)
    return np.where(np.isnan(x), x, cleared)
