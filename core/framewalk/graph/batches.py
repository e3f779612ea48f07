"""Lets a loop over a large graph be cancelled, without the cost of asking at every node."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from framewalk.cancellation import check_cancelled

_BATCH = 1024
_T = TypeVar("_T")


def checked(items: Iterable[_T]) -> Iterator[_T]:
    """The same items. It reads ahead, so they must not change meanwhile."""
    rest = iter(items)

    def batch() -> list[_T]:
        check_cancelled()
        return list(islice(rest, _BATCH))

    return chain.from_iterable(iter(batch, []))
