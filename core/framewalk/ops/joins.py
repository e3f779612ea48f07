"""What is still known of a tensor that may be either of two, as after a Merge.

Each join returns its first argument itself when that already covers the second. That is how
inference sees that it has reached a fixed point.
"""

from typing import Any, Self

import numpy as np

from framewalk import dtypes
from framewalk.ops import shapes
from framewalk.ops.facts import Fact


class Content:
    """The base of `Fact.content` that can be joined with less loss than all or nothing."""

    def join(self, other: Self) -> Self | None:
        raise NotImplementedError


def join_facts(a: Fact, b: Fact) -> Fact:
    if a is b:
        return a
    joined = Fact(
        shapes.join(a.shape, b.shape), a.dtype, content=_join_content(a.content, b.content)
    )
    if a.value is not None and b.value is not None and _same_value(a, b):
        joined.value = a.value
    elif joined.shape == a.shape and dtypes.is_integer(a.dtype):
        joined.partial = _common_elements(a, b)
    unchanged = (
        joined.shape == a.shape
        and joined.value is a.value
        and joined.partial is a.partial
        and joined.content is a.content
    )
    return a if unchanged else joined


def _same_value(a: Fact, b: Fact) -> bool:
    assert a.value is not None and b.value is not None
    if a.value is b.value:
        return True
    if a.value.dtype == object:
        return np.array_equal(a.value, b.value)
    return a.value.shape == b.value.shape and a.value.tobytes() == b.value.tobytes()


def _common_elements(a: Fact, b: Fact) -> Any:
    if any(fact.value is None and fact.partial is None for fact in (a, b)):
        return None
    first, second = a.elements(), b.elements()
    if first is None or second is None or first.shape != second.shape:
        return None
    common = np.where(first == second, first, np.array(None))
    if all(element is None for element in common.flat):
        return None
    return a.partial if a.partial is not None and np.array_equal(common, a.partial) else common


def _join_content(a: Any, b: Any) -> Any:
    if isinstance(a, Content) and type(a) is type(b):
        joined = a.join(b)
        return a if joined == a else joined
    return a if a == b else None
