"""Inputs as a command line or a program gives them: words, files, and options for those."""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from framewalk.errors import UsageError
from framewalk.formats import CHANNEL_ORDERS, FILLS, LAYOUTS, AudioOptions
from framewalk.formats.composites import SPARSE
from framewalk.formats.fitting import quoted
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.session.feeding import features_of, gives_whole, values_by_name
from framewalk.session.setup import InputSource, has_default, parse_shape
from framewalk.wording import listed

OPTIONS = ("shape", "seed", "size", "channels", "scale", "layout", "batch", "rate", "length")

_MAX_LISTED = 8


class Feed(NamedTuple):
    """One NAME=LITERAL|FILE."""

    name: str  # as typed
    source: InputSource


def feeds_from(
    model: LoadedModel,
    named: Iterable[tuple[str, str | Path]],
    files: Iterable[Path] = (),
    note: Callable[[str], object] = lambda _: None,
    in_parts: Container[str] = (),
) -> dict[str, Feed]:
    """By their tensors. `files` serve the inputs that `named` leaves.

    `in_parts` are tensors that have values already, as parts of a ragged or sparse input.
    """
    feeds: dict[str, Feed] = {}
    for name, word in named:
        if (tensor := model.input_tensor(name)) in feeds:
            raise UsageError(f"{name} is given twice. Leave one out.")
        whole = model.composite_inputs.get(tensor)
        wanted = model.declared_type(whole.values if whole and name == whole.name else tensor)
        source = InputSource.from_word(str(word), wanted)
        feeds[tensor] = Feed(
            name, InputSource("file", path=word) if isinstance(word, Path) else source
        )
    given, unmatched = set(feeds), []
    for path in files:
        if (values := values_by_name(model, path)) is None:
            unmatched.append(path)
            continue
        inputs = model.named_inputs()
        for name in (it for it in values.names if inputs[it] not in given):
            if inputs[name] in feeds:
                raise UsageError(f"{name} is given twice, once in {path}. Leave one out.")
            feeds[inputs[name]] = Feed(name, InputSource("file", path=path, by_name=True))
        if values.ignored:
            ignored = listed(values.ignored, _MAX_LISTED)
            note(f"Ignored in {path}, since no input has that name: {ignored}.")
    for path in unmatched:
        name, tensor = _only_input_left(model, feeds, path)
        feeds[tensor] = Feed(name, InputSource("file", path=path))
        is_text = model.declared_type(tensor).dtype == "string" and not features_of(model, tensor)
        if is_text and path.suffix.lower() in (".csv", ".tsv"):
            note(f"{path} has no column named {name}, so the whole file is one string.")
    for whole in dict.fromkeys(model.composite_inputs.values()):
        # Nothing tells a sparse input's lists from its indices, if those have its name.
        is_indices = whole.kind == SPARSE and whole.parts[1] in in_parts
        if [it for it in whole.parts if it in feeds] == [whole.parts[0]]:
            feed = feeds[whole.parts[0]]
            is_indices &= feed.name == model.public_name(whole.parts[0], is_input=True)
            if not is_indices and gives_whole(model, whole.parts[0], feed.source, feed.name):
                source = replace(feed.source, is_whole=True)
                feeds |= dict.fromkeys(whole.parts, Feed(feed.name, source))
    return feeds


def _only_input_left(model: LoadedModel, feeds: Mapping[str, Feed], path: Path) -> tuple[str, str]:
    wholes = model.composite_inputs
    left = {
        tensor: name
        for name, tensor in model.named_inputs().items()
        if tensor not in feeds and not has_default(model.graph, tensor)
        if tensor not in wholes or wholes[tensor].parts[0] == tensor
    }
    if not left:
        raise UsageError(f"No input is left for {path}. Leave it out, or write NAME={path}.")
    if len(left) > 1 and not path.stat().st_size:
        raise UsageError(f"{path} is empty. Check that it is the right file.")
    if len(left) > 1:
        raise UsageError(
            f"Nothing in {path} is named after an input, and it could be for "
            f"{listed(list(left.values()), _MAX_LISTED)}. Write NAME={path}, or give its columns "
            "those names."
        )
    ((tensor, name),) = left.items()
    return name, tensor


def with_options(
    model: LoadedModel, sources: Mapping[str, InputSource], options: Iterable[tuple[str, str]]
) -> dict[str, InputSource]:
    """Each option is ([NAME.]KEY, value). With no name it is for every input that has that key."""
    changed = dict(sources)
    for label, text in options:
        name, _, key = label.rpartition(".")
        if key not in OPTIONS:
            raise UsageError(f"{quoted(key)} is not an option. Choose from {', '.join(OPTIONS)}.")
        chosen = [model.input_tensor(name)] if name else list(changed)
        made = {
            it: source
            for it in chosen
            if it in changed and (source := _with(changed[it], model.declared_type(it), key, text))
        }
        if not made:
            raise UsageError(f"The option {label} suits no value that is given. Leave it out.")
        changed |= made
    return changed


def _with(source: InputSource, wanted: TensorType, key: str, text: str) -> InputSource | None:
    image, audio = source.image_options(wanted), source.audio or AudioOptions()
    if key == "shape":
        is_open = wanted.shape is None or not all(isinstance(it, int) for it in wanted.shape)
        is_shaped = source.kind in (*FILLS, "file") and not source.is_whole
        return replace(source, shape=text or "[]") if is_shaped and is_open else None
    if key == "seed":
        return replace(source, seed=_whole(key, text)) if source.kind == "random" else None
    if source.is_sound and key in ("rate", "length", "channels"):
        if key == "channels" and not text.isdecimal():  # it is for a picture
            return None
        return replace(source, audio=replace(audio, **{key: _whole(key, text)}))
    if image is None or key in ("rate", "length") or (key == "channels" and text.isdecimal()):
        return None
    return replace(source, image=replace(image, **_image_field(key, text)))


def _image_field(key: str, text: str) -> dict[str, Any]:
    spellings = {it.lower(): it for it in (*CHANNEL_ORDERS, *LAYOUTS)} | {"gray": "grey"}
    if key == "size":
        size = parse_shape(text)
        if len(size) != 2 or not all(isinstance(it, int) for it in size):
            raise UsageError(f"{quoted(text)} is not a height and a width. Write size=224x224.")
        return {"size": size}
    if key == "batch":
        answers = {"on": True, "true": True, "off": False, "false": False}
        if text.lower() not in answers:
            raise UsageError(f"{quoted(text)} is neither on nor off. Write batch=on or batch=off.")
        return {"batch_axis": answers[text.lower()]}
    return {"channel_order" if key == "channels" else key: spellings.get(text.lower(), text)}


def _whole(key: str, text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise UsageError(f"{key} takes a whole number, and not {quoted(text)}. Correct it.")
    return int(text)
