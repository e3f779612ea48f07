"""Finds one model's inputs and outputs in another, which may name them differently."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from framewalk.analysis.interface import default_outputs, required_inputs
from framewalk.debug.run import Run
from framewalk.engine.request import Request
from framewalk.errors import UsageError
from framewalk.graph.nodes import canonical
from framewalk.graph.traits import Role
from framewalk.loaded_model import LoadedModel

Pair = tuple[str, str]  # a tensor of the first model, and one of the second


def is_across_formats(first: LoadedModel, second: LoadedModel) -> bool:
    """TensorFlow's own formats count as one."""
    return len({it.file.format if it.file.is_conversion else "" for it in (first, second)}) > 1


def is_conversion(first: LoadedModel, second: LoadedModel) -> bool:
    """Whether a converter has been at work, so that paths say nothing and only values count."""
    return first.file.is_conversion or second.file.is_conversion


def counterpart(
    name: str, home: LoadedModel, other: LoadedModel, is_input: bool = False
) -> str | None:
    """The tensor of `other` that has the same public name, or else the same path."""
    site, port = home.requests.find(name, is_input)
    tensor = f"{site.path}:{port}"
    ours, theirs = _public(home, is_input), _public(other, is_input)
    keys = [key for key, it in ours.items() if it == tensor]
    for signature, key in keys:
        if found := theirs.get((signature, key)) or _exactly(other, key, is_input):
            return found
    if keys and theirs and site.node.role is Role.CALL:
        # An exporter numbers its calls as it goes, so the same path may be the save function's.
        alike = {it for (signature, _), it in theirs.items() if signature == keys[0][0]}
        return tensor if tensor in alike else None
    if site.body is not home.root:  # exporters number their wrappers differently, so by its name
        return _inner(other, home.naming.name(site.path), port)
    return (
        _exactly(other, tensor, is_input)
        or _exactly(other, site.path, is_input, public=True)
        or _inner(other, site.path, port)
    )


def _inner(model: LoadedModel, name: str, port: int) -> str | None:
    with suppress(UsageError):
        site, _ = model.requests.find(f"{name}:{port}")
        if name in (site.path, model.naming.name(site.path)):  # and not merely an ending
            return f"{site.path}:{port}"
    return None


def _public(model: LoadedModel, is_input: bool) -> dict[tuple[str, str], str]:
    """Its inputs or its outputs, by signature and key."""
    return {
        (name, key): canonical(tensor)
        for name, signature in model.file.signatures.items()
        for key, tensor in (signature.inputs if is_input else signature.outputs).items()
    }


def _exactly(model: LoadedModel, name: str, is_input: bool, public: bool = False) -> str | None:
    is_public = name in model.requests.public_names
    is_node = canonical(name).rpartition(":")[0] in model.file.graph.nodes
    if is_public or (is_node and not public):
        with suppress(UsageError):
            site, port = model.requests.find(name, is_input)
            return f"{site.path}:{port}"
    return None


def is_only_in(home: LoadedModel, other: LoadedModel, name: str) -> bool:
    return home.requests.has(name) and not other.requests.has(name)


def pair_outputs(first: LoadedModel, second: LoadedModel, wanted: Sequence[str] = ()) -> list[Pair]:
    """The `wanted` tensors of `first`, or else the likely outputs that both models have.

    If the models have one output each, the two are a pair whatever their names.
    """
    ours = list(wanted or default_outputs(first.file))
    theirs = default_outputs(second.file)
    forwards = [(name, counterpart(name, first, second)) for name in ours]
    pairs = [(name, found) for name, found in forwards if found]
    if not wanted:
        backwards = [(counterpart(name, second, first), name) for name in theirs]
        shared = [(found, name) for found, name in backwards if found]
        # The smaller model knows best: the other may be a training graph with many more ends.
        is_second_smaller = len(second.file.graph.nodes) < len(first.file.graph.nodes)
        pairs = (shared or pairs) if is_second_smaller else (pairs or shared)
    if not pairs and len(ours) == len(theirs) == 1 and ours == default_outputs(first.file):
        return [(ours[0], theirs[0])]
    if wanted and len(pairs) < len(wanted):
        missing = next(name for name, found in forwards if not found)
        raise UsageError(f"The second model has no {missing}. Choose outputs that both have.")
    if not pairs:
        raise UsageError("The models share no likely output. Choose outputs that both have.")
    return pairs


def same_run(first: LoadedModel, request: Request, second: LoadedModel) -> tuple[Run, list[Pair]]:
    """A run of `second` with the inputs of `request`, and those of its outputs that both have."""
    fetches = list(map(str, request.fetches))
    shared = [name for name in fetches if counterpart(name, first, second)]
    targets = [name for name in request.targets if second.root.site_at(name)]
    outputs = pair_outputs(first, second, shared or fetches) if fetches else []
    ends = [other for _, other in outputs]
    values = dict(zip(map(str, request.fed), request.feeds, strict=True))
    inputs = pair_inputs(first, second, values, [*ends, *targets])
    feeds = {other: values[name] for name, other in inputs}
    return second.debug(ends, feeds, targets=targets), outputs


def pair_inputs(
    first: LoadedModel, second: LoadedModel, fed: Iterable[str], ends: Sequence[str]
) -> list[Pair]:
    """The `fed` tensors of `first` that `second` has too. `ends` are what `second` is to run.

    If one is left over, and `second` lacks exactly one input, the two are a pair.
    """
    found = {name: counterpart(name, first, second, is_input=True) for name in fed}
    pairs = [(name, other) for name, other in found.items() if other]
    spare = [name for name, other in found.items() if not other]
    lacking = required_inputs(second.file.graph, ends, [other for _, other in pairs])
    return [*pairs, (spare[0], lacking[0])] if len(spare) == len(lacking) == 1 else pairs
