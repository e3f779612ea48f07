"""What the user chose to run, and where each input comes from. It holds recipes, not tensors."""

import mimetypes
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from framewalk.analysis import interface
from framewalk.analysis.encoded_inputs import decodes_wav
from framewalk.analysis.structured_inputs import example_features, iterator_outputs
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats import audio as sounds
from framewalk.formats import feeds
from framewalk.formats.audio import AudioOptions
from framewalk.formats.columns import TABLE_SUFFIXES
from framewalk.formats.examples import encode_examples, examples_in_table, holds_objects
from framewalk.formats.fitting import fit_dtype, fit_shape
from framewalk.formats.images import IMAGE_SUFFIXES, ImageOptions
from framewalk.formats.model_file import ModelFile
from framewalk.formats.records import RECORD_SUFFIXES, as_batch
from framewalk.graph.calls import Body
from framewalk.graph.graph import Graph
from framewalk.graph.naming import ModelSignature
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.quantisation import QuantisedType, is_real
from framewalk.graph.traits import Role
from framewalk.graph.types import Dim, Shape, TensorType, format_shape
from framewalk.session.data_set import DataSet

_FILE_SUFFIXES = (
    *IMAGE_SUFFIXES,
    ".npy",
    ".npz",
    ".json",
    ".csv",
    ".tsv",
    ".wav",
    *RECORD_SUFFIXES,
)
_MAX_PATH_LETTERS = 1024
_SHAPE_ADVICE = "Type sizes such as 1, 28, 28; a name or ? leaves an axis open."


@dataclass(frozen=True)
class InputSource:
    """`kind` is "literal", "file", one of `feeds.FILLS`, "generated" (what the graph suggests,
    such as a WAV file) or "default" (not fed at all). Each kind ignores the others' fields."""

    kind: str = "literal"
    text: str = ""
    path: Path | None = None
    image: ImageOptions | None = None
    seed: int = 0
    shape: str = ""  # as typed. It narrows inference, and sizes a fill
    audio: AudioOptions | None = None
    by_name: bool = False  # the file has a column, an array or a key for each of several inputs
    is_whole: bool = False  # nested lists for a ragged or sparse input, of which this is part

    @classmethod
    def suggested(cls, graph: Graph, tensor: str, wanted: TensorType) -> Self:
        value = interface.default_feed(graph, tensor, wanted)
        if value is None:
            return cls("file" if len(wanted.shape or ()) > 2 else "literal")
        if wanted.dtype == "string":
            return cls("generated")
        return cls("random") if value.ndim else cls(text=str(value).lower())

    @classmethod
    def from_word(cls, word: str, wanted: TensorType) -> Self:
        """What one word of a command line stands for: a file, a fill or a literal."""
        suffixes = _FILE_SUFFIXES + sounds.AUDIO_SUFFIXES * (wanted.dtype != "string")
        if os.path.isfile(word) or Path(word).suffix.lower() in suffixes:  # noqa: PTH113 (a literal may be too long)
            return cls("file", path=Path(word))
        takes_several = any(isinstance(dim, int) and dim != 1 for dim in wanted.shape or ())
        if word in feeds.FILLS and (wanted.dtype != "string" or takes_several):
            return cls(word)
        return cls(text=word or '""' * (wanted.dtype == "string"))

    def doubt(self, wanted: TensorType) -> str:
        """A warning, if this is text that may have been meant as a file's name."""
        text = self.text
        if self.kind != "literal" or wanted.dtype != "string" or not _looks_like_path(text):
            return ""
        if any(map(os.path.exists, (text, f"{text}.index"))):
            return ""
        return f"There is no file {text}, so this text itself is fed. Correct it, or quote it."

    def image_options(self, wanted: TensorType) -> ImageOptions | None:
        """How its picture is read, if it is a picture that becomes numbers."""
        if self._suffix in IMAGE_SUFFIXES and wanted.dtype != "string":
            return self.image or ImageOptions.suggested(wanted)
        return None

    @property
    def is_sound(self) -> bool:
        return self._suffix in sounds.AUDIO_SUFFIXES

    def sound_story(self, wanted: TensorType) -> str:
        """Its rate, channels and length, and what is done to them. Empty if it is no sound."""
        if self.path and self.is_sound:
            with suppress(FramewalkError):  # a string input takes any file
                shape, options = self.narrowed(wanted).shape, self.audio or AudioOptions()
                return sounds.story(self.path, options, shape, wanted.dtype == "string")
        return ""

    @property
    def _suffix(self) -> str:
        return self.path.suffix.lower() if self.kind == "file" and self.path else ""

    @property
    def is_blank(self) -> bool:
        return (self.kind, self.text) == ("literal", "") or (self.kind, self.path) == ("file", None)

    def narrowed(self, wanted: TensorType) -> TensorType:
        """`wanted` with the shape that was typed, which must not contradict it."""
        if not self.shape.strip():
            return wanted
        typed = parse_shape(self.shape)
        stated = (None,) * len(typed) if wanted.shape is None else wanted.shape
        pairs = list(zip(typed, stated, strict=False))
        if len(typed) != len(stated) or any(
            isinstance(new, int) and isinstance(old, int) and new != old for new, old in pairs
        ):
            raise UsageError(
                f"The shape {format_shape(typed)} does not fit {format_shape(stated)}. "
                "Correct the sizes."
            )
        merged = (old if isinstance(old, int) or new is None else new for new, old in pairs)
        return replace(wanted, shape=tuple(merged))

    def value(self, graph: Graph, tensor: str, wanted: TensorType, name: str = "") -> Array:
        """`name` is the input's public name, which picks it from a file of several.

        For a quantised tensor it gives either its integers, or floats that a request quantises.
        """
        wanted = self.narrowed(wanted)
        if not isinstance(wanted, QuantisedType):
            return self._value(graph, tensor, wanted, name)
        image = self.image_options(wanted)
        takes_pixels = image and image.scale == "0..255" and wanted.dtype == "uint8"
        as_given = TensorType(wanted.dtype if takes_pixels else None, wanted.shape)
        value = replace(self, image=image or self.image)._value(graph, tensor, as_given, name)
        return value if is_real(value) else fit_dtype(value, wanted.dtype)

    def _value(self, graph: Graph, tensor: str, wanted: TensorType, name: str) -> Array:
        if self.kind == "literal" and self.text:
            is_record = wanted.dtype == "string" and holds_objects(self.text)
            if is_record and (features := example_features(graph, tensor)):
                return encode_examples(self.text, features, wanted)
            return feeds.parse_literal(self.text, wanted)
        if self.kind == "file" and self.path is not None:
            if wanted.dtype == "string":
                with feeds.naming(self.path):
                    if (value := self._encoded(self.path, graph, tensor, wanted)) is not None:
                        return value
            return feeds.read_feed(self.path, wanted, name or tensor, self.image, self.audio)
        if self.kind in feeds.FILLS:
            sizes = [dim if isinstance(dim, int) else 1 for dim in wanted.shape or ()]
            return feeds.filled(self.kind, wanted, sizes, self.seed)
        value = interface.default_feed(graph, tensor, wanted) if self.kind == "generated" else None
        if value is None:
            raise UsageError("It needs a value. Type one, or choose a file or a fill.")
        return value

    def _encoded(self, path: Path, graph: Graph, tensor: str, wanted: TensorType) -> Array | None:
        """The strings that the graph decodes, unless those are the file's own bytes."""
        # A WAV file stays as it is, so that one which TensorFlow refuses is refused here too.
        if self.is_sound and (
            self.audio or (self._suffix != ".wav" and decodes_wav(graph, tensor))
        ):
            sound = sounds.converted(sounds.read_sound(path), self.audio or AudioOptions())
            return fit_shape(np.array(sounds.wav_bytes(sound), object), wanted)
        features = example_features(graph, tensor)
        if features and self._suffix in TABLE_SUFFIXES:
            return as_batch(examples_in_table(path, features), wanted)
        is_json = features and self._suffix in feeds.JSON_SUFFIXES
        if is_json and holds_objects(text := feeds.read_text(path)):
            return encode_examples(text, features, wanted)
        return None


@dataclass(frozen=True)
class RunSetup:
    """Tensors are named "path:port", and targets by their node."""

    outputs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    # Placeholders that the outputs do not need stay here, in case they are needed again.
    inputs: Mapping[str, InputSource] = field(default_factory=dict)
    stand_ins: Mapping[str, InputSource] = field(default_factory=dict)
    carry_variables: bool = False
    data_set: DataSet | None = None

    @classmethod
    def suggested(cls, file: ModelFile) -> Self:
        for signature in file.signatures.values():
            return cls().calling(file.graph, signature)
        outputs = tuple(interface.likely_outputs(file.graph))
        return cls(outputs, () if outputs else tuple(interface.suggested_targets(file.graph)[:1]))

    @classmethod
    def of_literals(cls, outputs: Iterable[str], feeds: Mapping[str, str]) -> Self:
        inputs = {canonical(name): InputSource(text=text) for name, text in feeds.items()}
        return cls(tuple(map(canonical, outputs)), inputs=inputs)

    def calling(self, graph: Graph, signature: ModelSignature) -> Self:
        """With the outputs and inputs of `signature` in place of these."""
        inputs = {name: it for name, it in self.inputs.items() if _is_placeholder(graph, name)}
        for name in map(canonical, signature.inputs.values()):
            if not _is_placeholder(graph, name):
                inputs[name] = self.inputs.get(name, InputSource())
        outputs = tuple(dict.fromkeys(map(canonical, signature.outputs.values())))
        data_set = self.data_set if outputs == self.outputs else None
        return replace(self, outputs=outputs, targets=(), inputs=inputs, data_set=data_set)

    def feeding_iterators(self, graph: Graph) -> Self:
        """With an input for each tensor that the outputs take from an iterator."""
        fed = dict.fromkeys(iterator_outputs(graph, self.outputs), InputSource())
        return replace(self, inputs={**fed, **self.inputs})

    def within(self, root: Body) -> tuple[Self, list[str]]:
        """Without the nodes that this graph lacks, and the names of those."""

        def exists(name: str) -> bool:
            return root.site_at(root.tensor_at(name).node) is not None

        sampled = self.data_set.tensors if self.data_set else []
        named = dict.fromkeys(
            (*self.outputs, *self.targets, *self.inputs, *self.stand_ins, *sampled)
        )
        kept = replace(
            self,
            outputs=tuple(map(canonical, filter(exists, self.outputs))),
            targets=tuple(filter(exists, self.targets)),
            inputs={canonical(name): it for name, it in self.inputs.items() if exists(name)},
            stand_ins={canonical(name): it for name, it in self.stand_ins.items() if exists(name)},
            data_set=self.data_set if all(map(exists, sampled)) else None,
        )
        return kept, [name for name in named if not exists(name)]

    def chosen_inputs(self, graph: Graph) -> list[str]:
        """The tensors that are fed although they could be computed."""
        fed = (name for name, source in self.inputs.items() if source.kind != "default")
        return [name for name in fed if not _is_placeholder(graph, name)]

    @property
    def sampled(self) -> list[str]:
        """The inputs that an open sample gives values to."""
        data = self.data_set
        return data.inputs if data and data.opened is not None else []

    def fed(self, graph: Graph) -> list[str]:
        chosen = self.chosen_inputs(graph)
        return [*chosen, *interface.required_inputs(graph, self.outputs + self.targets, chosen)]

    def offered(self, graph: Graph) -> list[str]:
        """What is fed, and the placeholders that could be although they have a default."""
        chosen = self.chosen_inputs(graph)
        optional = interface.optional_inputs(graph, self.outputs + self.targets, chosen)
        return sorted([*self.fed(graph), *optional], key=lambda name: has_default(graph, name))

    def shapes(self, declared: Mapping[str, TensorType]) -> dict[str, Shape]:
        """The typed shapes that make sense, for narrowing inference."""
        shapes = {}
        for name, source in self.inputs.items():
            if source.shape.strip() and name in declared:
                with suppress(UsageError):
                    shapes[name] = source.narrowed(declared[name]).shape
        return shapes


def _looks_like_path(text: str) -> bool:
    if len(text) > _MAX_PATH_LETTERS or re.search(r"""^["'\[{<]|://|\n""", text):
        return False
    suffix = Path(text).suffix.lower()
    has_folder = re.match(r"[^ ]*[/\\]", text) and re.fullmatch(r"\.[a-z]\w{0,9}", suffix)
    is_named_file = " " not in text and suffix in mimetypes.MimeTypes().types_map[True]
    return bool(has_folder or is_named_file or re.match(r"(\.{0,2}|~|[A-Za-z]:)[/\\]\w", text))


def has_default(graph: Graph, tensor: str) -> bool:
    node = graph.nodes.get(TensorRef.parse(tensor).node)
    return node is not None and node.role is Role.INPUT_WITH_DEFAULT


def _is_placeholder(graph: Graph, tensor: str) -> bool:
    node = graph.nodes.get(TensorRef.parse(tensor).node)
    return node is not None and node.role is Role.INPUT


def parse_shape(text: str) -> tuple[Dim, ...]:
    words = re.split(r"[\s,×]+|(?<=\d)x(?=\d)", text.strip().strip("[]()"))
    return tuple(_parse_dim(word) for word in words if word)


def _parse_dim(word: str) -> Dim:
    if word in ("?", "-1", "None"):
        return None
    if re.fullmatch(r"[0-9]{1,18}", word):
        return int(word)
    if word.isidentifier():
        return word
    raise UsageError(f"{word[:20]} is not a size. {_SHAPE_ADVICE}")
