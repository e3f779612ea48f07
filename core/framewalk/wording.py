"""Small turns of phrase that messages share."""

import re
from collections.abc import Sequence

_WRAPPER = re.compile(r"(Stateful)?PartitionedCall(_\d+)?")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b, c and 2 more"."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def shortened(path: str, length: int = 48) -> str:
    """The end of a long name, which is the part that tells it from its neighbours."""
    return path if len(path) <= length else f"…{path[1 - length :]}"


def is_wrapper_name(name: str) -> bool:
    return _WRAPPER.fullmatch(name) is not None


def short_path(path: str) -> str:
    """Without the calls that a SavedModel wraps around everything."""
    *scopes, name = path.split("/")
    return "/".join([*(scope for scope in scopes if not is_wrapper_name(scope)), name])


def split_name(name: str) -> tuple[str, str]:
    """Its scope and the rest. A name that a converter fused from several is in the first's."""
    scope = name.partition(";")[0].rpartition("/")[0]
    return scope, name[len(scope) :].removeprefix("/")


def unfused(name: str) -> str:
    """The first of the names that a converter fused, with a sign that there are others."""
    first, _, others = name.partition(";")
    return f"{first};…" if first and others else name
