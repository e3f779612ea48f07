"""From the file or folder that the user picked to the file that holds the graph."""

import os
import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from framewalk.cancellation import check_cancelled
from framewalk.errors import FileError, LimitError
from framewalk.formats.checkpoints.reader import find_v1_files
from framewalk.formats.checkpoints.table import is_table
from framewalk.formats.protos import parse_text_as
from framewalk.formats.reading import read_bytes
from framewalk.limits import MAX_JSON_MODEL_BYTES

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb")
_SAVED_MODEL_PARTS = {"variables", "assets", "assets.extra", "fingerprint.pb", "keras_metadata.pb"}
_STATE_FILE = "checkpoint"
_CHECKPOINT_SUFFIX = re.compile(r"(\.index|(\.data)?-[\d?]{5}-of-\d{5})$", re.IGNORECASE)
_STEP = re.compile(r"-(\d+)$")
_CONVERTED = re.compile(r"[^.].*\.(tflite|onnx)|model\.json", re.IGNORECASE)
_SHARD = re.compile(r".+\.bin|group\d+-shard\d+of\d+", re.IGNORECASE)
_MAX_LISTED = 5


class Location(NamedTuple):
    """The files that hold the model which the user picked."""

    graph_file: Path
    checkpoint: Path | None = None  # the prefix, where the user picked a checkpoint


def locate(path: Path) -> Location:
    if _is_converted(path):
        return Location(path)
    if _SHARD.fullmatch(path.name) and path.is_file() and (model := _model_of_shard(path)):
        return Location(model)
    for part in (path, *path.parents[:1]):
        if part.name in _SAVED_MODEL_PARTS and (saved_model := _saved_model_in(part.parent)):
            return Location(saved_model)
    if path.is_dir():
        return _in_folder(path)
    if path.name == _STATE_FILE and (prefix := _latest_prefix(path.parent)):
        return _of_checkpoint(prefix)
    prefix = checkpoint_prefix(path)
    if (prefix != path and path.exists()) or beside(prefix, ".index").exists():
        return _of_checkpoint(prefix)
    if beside(path, ".meta").is_file() and not path.exists():
        return Location(beside(path, ".meta"))
    return _of_checkpoint(path) if path.is_file() and is_table(path) else Location(path)


def checkpoint_prefix(path: Path) -> Path:
    """From a checkpoint's index or one of its shards."""
    return path.parent / _CHECKPOINT_SUFFIX.sub("", path.name)


def beside(prefix: Path, suffix: str) -> Path:
    """Not `with_suffix`, which would cut "model.ckpt" at its dot."""
    return prefix.parent / (prefix.name + suffix)


def has_checkpoint(prefix: Path) -> bool:
    return beside(prefix, ".index").is_file() or any(find_v1_files(os.fsencode(prefix)))


def checkpoint_for(meta_file: Path) -> Path:
    """The prefix of the same name, or else the latest one of the same series."""
    prefix = meta_file.with_suffix("") if meta_file.suffix else beside(meta_file, ".ckpt")
    if has_checkpoint(prefix):
        return prefix
    return max(_series(prefix, ".index"), key=_step, default=prefix)


def _of_checkpoint(prefix: Path) -> Location:
    if beside(prefix, ".meta").is_file():
        return Location(beside(prefix, ".meta"), prefix)
    # Training scripts often write the graph once, and only the weights at each step.
    if others := _series(prefix, ".meta"):
        return Location(beside(max(others, key=_step), ".meta"), prefix)
    raise FileError(
        f"{prefix} is a checkpoint, which holds weights but no graph. Put {prefix.name}.meta "
        "beside it, or export the model with tf.saved_model.save and open that."
    )


def _series(prefix: Path, suffix: str) -> list[Path]:
    """The prefixes that differ from this one only in their step, and have a file with `suffix`."""
    prefixes = [file.with_suffix("") for file in sorted(prefix.parent.glob(f"?*{suffix}"))]
    return [other for other in prefixes if _STEP.sub("", other.name) == _STEP.sub("", prefix.name)]


def _step(prefix: Path) -> int:
    step = _STEP.search(prefix.name)
    return int(step[1]) if step else -1


def _is_converted(path: Path) -> bool:
    return bool(_CONVERTED.fullmatch(path.name)) and path.is_file()


def _model_of_shard(shard: Path) -> Path | None:
    """The TensorFlow.js model beside it that lists it."""
    for file in sorted(shard.parent.glob("*.json"), key=lambda it: (it.stem != "model", it)):
        with suppress(FileError, LimitError):
            text = read_bytes(file, MAX_JSON_MODEL_BYTES)
            if b'"weightsManifest"' in text and os.fsencode(shard.name) + b'"' in text:
                return file
    return None


def _converted_in(folder: Path) -> list[Path]:
    """Those directly in it, or else those in its folders."""
    found = sorted(filter(_is_converted, folder.iterdir()))
    for entry in () if found else sorted(folder.glob("[!.]*")):
        check_cancelled()
        with suppress(OSError):
            found += sorted(filter(_is_converted, entry.iterdir()))
    return found


def _saved_model_in(folder: Path) -> Path | None:
    return next((folder / name for name in _SAVED_MODEL_FILES if (folder / name).is_file()), None)


def _latest_prefix(folder: Path) -> Path | None:
    state_file = folder / _STATE_FILE
    if not state_file.is_file():
        return None
    data = read_bytes(state_file)
    if b"model_checkpoint_path" not in data:
        return None
    # The stated folder is often on the machine that did the training, with either kind of slash.
    stated = parse_text_as("CheckpointState", data, state_file).model_checkpoint_path
    prefix = folder / (_CHECKPOINT_SUFFIX.sub("", PureWindowsPath(stated).name) or _STATE_FILE)
    if not has_checkpoint(prefix) and not beside(prefix, ".meta").is_file():
        return max(_series(prefix, ".index"), key=_step, default=None)
    return prefix


def _in_folder(folder: Path) -> Location:
    if location := _directly_in(folder):
        return location
    holders = [entry for entry in sorted(folder.iterdir()) if _holds_a_model(entry)]
    if len(holders) == 1:
        return _in_folder(holders[0])
    if holders:
        raise _several(folder, holders)
    # A converted copy is often kept beside its original, which comes first.
    if converted := _converted_in(folder):
        if len(converted) > 1:
            raise _several(folder, converted)
        return Location(converted[0])
    if indexes := sorted(folder.glob("?*.index")):
        return _of_checkpoint(indexes[-1].with_suffix(""))
    raise FileError(
        f"{folder} holds no model. Open a folder with a saved_model.pb or a checkpoint, "
        "or a .pb, .pbtxt, .meta, .tflite, .onnx, model.json or event file."
    )


def _holds_a_model(entry: Path) -> bool:
    check_cancelled()
    try:
        return entry.name[0] != "." and entry.is_dir() and _directly_in(entry) is not None
    except FileError:
        return True  # several, or a broken one, which opening it explains
    except OSError:
        return False


def _several(folder: Path, found: list[Path]) -> FileError:
    names = ", ".join(str(path.relative_to(folder)) for path in found[:_MAX_LISTED])
    return FileError(f"{folder} holds {len(found)} models, such as {names}. Open one of them.")


def _directly_in(folder: Path) -> Location | None:
    entries = sorted(folder.iterdir())
    # TensorFlow Serving keeps each version in a folder named by its number.
    versions = sorted((e for e in entries if e.name.isdecimal()), key=lambda e: -int(e.name))
    for candidate in (folder, folder / "saved_model", *versions):
        if saved_model := _saved_model_in(candidate):
            return Location(saved_model)
    graphs = [e for e in entries if e.suffix.lower() in (".pb", ".pbtxt") and e.is_file()]
    metas = [entry for entry in entries if entry.suffix.lower() == ".meta"]
    if metas and (prefix := _latest_prefix(folder)):
        return _of_checkpoint(prefix)
    if metas and len(_series(metas[0].with_suffix(""), ".meta")) == len(metas):
        return Location(max(metas, key=lambda meta: _step(meta.with_suffix(""))))
    found = (metas + graphs) or [entry for entry in entries if ".tfevents." in entry.name]
    if len(found) > 1:
        raise _several(folder, found)
    return Location(found[0]) if found else None
