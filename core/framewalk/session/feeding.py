"""From a recipe to the value of one of a model's inputs, and what to tell of how it was read."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any

from framewalk.analysis.structured_inputs import example_features
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats import composites, feeds, fitting
from framewalk.formats.columns import TABLE_SUFFIXES
from framewalk.formats.examples import ExampleFeature, examples_from, feature_table
from framewalk.formats.literals import parse_nested
from framewalk.formats.named_values import NamedValues, named_values
from framewalk.graph.quantisation import QuantisedType, is_real
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.session.setup import InputSource
from framewalk.wording import listed


def read_input(
    model: LoadedModel,
    tensor: str,
    source: InputSource,
    name: str = "",
    wanted: TensorType | None = None,
) -> Array:
    """`name` picks it from a file of several, and takes the blame. It defaults to its own."""
    key = name or model.public_name(tensor, is_input=True)
    try:
        wanted = wanted or model.declared_type(tensor)
        if source.is_whole and (whole := model.composite_inputs.get(tensor)):
            return _parts(model, whole, _nested(model, whole, source, key))[tensor]
        if source.kind == "file" and source.path and source.by_name:
            return _named_value(model, tensor, source.path, source.narrowed(wanted))
        return source.value(model.graph, tensor, wanted, key)
    except FramewalkError as error:
        raise UsageError(error.message, name or tensor) from error


def features_of(model: LoadedModel, tensor: str) -> list[ExampleFeature]:
    """What is parsed from it, if it holds tf.Example records."""
    is_string = model.declared_type(tensor, {}).dtype == "string"
    return example_features(model.graph, tensor) if is_string else []


def unused_columns(model: LoadedModel, tensor: str, source: InputSource) -> str:
    """A note for a table that makes tf.Examples, where a misspelt heading would drop a feature."""
    path = source.path if source.kind == "file" and not source.by_name else None
    if path and path.suffix.lower() in TABLE_SUFFIXES and (features := features_of(model, tensor)):
        with suppress(FramewalkError):  # reading its value tells of that
            if ignored := feature_table(path, features).ignored:
                return f"Ignored in {path.name}, since no feature has that name: {listed(ignored)}."
    return ""


def values_by_name(model: LoadedModel, path: Path) -> NamedValues | None:
    """What a file has under the names of the model's inputs. None if it has no such name."""
    wanted = {}
    for name, tensor in model.named_inputs().items():
        whole = model.composite_inputs.get(tensor)
        is_whole = whole is not None and name == whole.name
        wanted[name] = model.declared_type(whole.values if whole and is_whole else tensor)
    return named_values(path, wanted)


def _entry(model: LoadedModel, tensor: str, path: Path) -> tuple[NamedValues, str]:
    values, inputs = values_by_name(model, path), model.named_inputs()
    for name in values.names if values else ():
        if values and inputs[name] == tensor:
            return values, name
    name = model.public_name(tensor, is_input=True)
    raise UsageError(f"Nothing in {path} is named {name}. Name it so, or choose another file.")


def _named_value(model: LoadedModel, tensor: str, path: Path, wanted: TensorType) -> Array:
    values, name = _entry(model, tensor, path)
    with feeds.naming(path):
        features = features_of(model, tensor)
        if features and _holds_records(nested := values.nested(name, "string")):
            return examples_from(nested, features, wanted)
        if not isinstance(wanted, QuantisedType):
            return values.array(name, wanted)
        value = values.array(name, TensorType(None, wanted.shape))
        return value if is_real(value) else fitting.fit_dtype(value, wanted.dtype)


def _nested(model: LoadedModel, whole: composites.Composite, source: InputSource, key: str) -> Any:
    dtype = model.declared_type(whole.values).dtype
    if source.kind == "literal" and source.text:
        return parse_nested(source.text, dtype)
    if source.kind != "file" or source.path is None:
        raise UsageError(f"It is {whole.kind}. Type nested lists, or choose a JSON file of them.")
    if not source.by_name:
        return feeds.read_nested(source.path, key)
    values, name = _entry(model, whole.parts[0], source.path)
    with feeds.naming(source.path):
        return values.nested(name, dtype)


def _parts(model: LoadedModel, whole: composites.Composite, nested: Any) -> dict[str, Array]:
    types = [model.declared_type(it) for it in whole.parts]
    return dict(zip(whole.parts, composites.split(nested, whole, types), strict=True))


def _is_whole(model: LoadedModel, whole: composites.Composite, name: str, nested: Any) -> bool:
    """Lists that fit a ragged tensor's flat values are just those. Indices go by their name."""
    if whole.kind == composites.SPARSE:
        return name == whole.name
    if isinstance(nested, list | tuple) and not nested:
        return True
    flat = model.declared_type(whole.values)
    with suppress(FramewalkError):
        return not fitting.matches(
            fitting.from_nested(nested, flat.dtype).shape, flat.shape or (None,)
        )
    return composites.depth_of(nested) > 1


def _holds_records(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, dict)


def gives_whole(model: LoadedModel, tensor: str, source: InputSource, name: str) -> bool:
    """Whether this, given to a first part alone, is nested lists that serve all the parts."""
    whole = model.composite_inputs[tensor]
    with suppress(FramewalkError):
        return _is_whole(model, whole, name, _nested(model, whole, source, name))
    return source.kind == "literal"  # so that the mistake is told of in those terms


def plain_feeds(
    model: LoadedModel, given: Mapping[str, Any], fetches: Iterable[str] = ()
) -> Mapping[str, Any]:
    """A program's feeds, with nested lists split into parts, and dicts made into tf.Examples."""
    if not model.composite_inputs and not any(map(_holds_records, given.values())):
        return given
    model, found = copy(model), {}
    model.follow([*fetches, *given])
    for name, value in given.items():
        if not isinstance(value, list | tuple | dict):
            found[name] = value
            continue
        tensor = model.input_tensor(name)
        whole = model.composite_inputs.get(tensor)
        try:
            if _holds_records(value) and (features := features_of(model, tensor)):
                found[name] = examples_from(value, features, model.declared_type(tensor))
            elif (
                whole
                and [it for it in map(model.input_tensor, given) if it in whole.parts]
                == [whole.parts[0]]
                and _is_whole(model, whole, name, value)
            ):
                found |= _parts(model, whole, value)
            else:
                found[name] = value
        except FramewalkError as error:
            raise UsageError(error.message, name) from error
    return found
