"""What is fuzzed. Each target takes any bytes, and may raise only FramewalkError."""

import gzip
import io
import json
import struct
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from google.protobuf import text_format
from PIL import Image

import framewalk
from framewalk import dtypes
from framewalk.debug import expressions
from framewalk.errors import FramewalkError
from framewalk.extract import extract
from framewalk.formats import numpy_files
from framewalk.formats.checkpoints import bundle, table
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.checkpoints.slices import Slice
from framewalk.formats.checkpoints.writer import SavedTensor, write_checkpoint
from framewalk.formats.checksums import masked_crc
from framewalk.formats.feeds import parse_literal, read_feed
from framewalk.formats.loading import read_model
from framewalk.graph.tensors import encode_shape
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType
from framewalk.schemas import message_class
from framewalk.session.workspaces.file import load_workspace, save_workspace
from framewalk_resources import FOLDER
from tests.formats import fed_models, onnx_samples, samples, tfjs_samples, tflite_samples
from tests.internals import loaded, run_of

# Checksums would turn nearly every input away, so the targets add them around the fuzzed parts.
SEPARATOR = b"<|>"
DTYPES = (None, *dtypes.NAMES)
SHAPES = (None, (), (None,), (None, 3), ("batch", 2, 2, 3), (0, None))
SUFFIXES = (".csv", ".json", ".npy", ".npz", ".png")
STRUCTURED_SUFFIXES = (".csv", ".json", ".wav", ".tfrecord")


class Target(NamedTuple):
    check: Callable[[bytes, Path], None]
    seeds: Callable[[Path], list[bytes]]


def check_model(data, folder):
    (folder / "model.pb").write_bytes(data)
    model = framewalk.load(folder / "model.pb")
    for job in (
        lambda: list(map(str, model.infer().values())),
        model.check,
        lambda: loaded(model).loaded_state,
        lambda: loaded(model).requests.make((), {}, list(loaded(model).file.graph.nodes)),
    ):
        with suppress(FramewalkError):
            job()


def model_seeds(_folder):
    messages = samples.frozen_graph(), samples.meta_graph(), samples.saved_model()
    text = text_format.MessageToBytes(messages[0])
    return [text, *(message.SerializeToString() for message in messages)]


def check_tfjs(data, folder):
    """The input is a model.json, and then its shard."""
    document, _, shard = data.partition(SEPARATOR)
    (folder / "group1-shard1of1.bin").write_bytes(shard)
    check_model(document, folder)


def tfjs_seeds(folder):
    seeds = []
    for write in (tfjs_samples.write_weights_of_each_kind, tfjs_samples.write_table):
        files = write(folder), folder / "group1-shard1of1.bin"
        seeds.append(SEPARATOR.join(map(Path.read_bytes, files)))
    return seeds


def check_converted(data, folder):
    """Also reads each constant, and writes the whole out again."""
    check_model(data, folder)
    model = loaded(framewalk.load(folder / "model.pb"))
    for node in model.graph.nodes.values():
        with suppress(FramewalkError):
            assert node.role is not Role.CONSTANT or node.attrs["value"].array is not None
    for signature in model.file.signatures.values():
        with suppress(FramewalkError):
            extract(model, signature.outputs.values())


def tflite_seeds(_folder):
    return [make().encoded() for make in tflite_samples.FUZZED]


def onnx_seeds(_folder):
    return [model.SerializeToString() for model in onnx_samples.all_models()]


def check_events(data, folder):
    (folder / "events").write_bytes(b"".join(map(samples.record, data.split(SEPARATOR))))
    read_model(folder / "events")


def event_seeds(_folder):
    graph = samples.frozen_graph().SerializeToString()
    function = b"\x12" + table.varint(len(graph)) + graph
    trace = {
        "metadata": {"plugin_data": {"plugin_name": "graph_run_metadata_graph"}},
        "tensor": {"string_val": [b"\x22" + table.varint(len(function)) + function]},
    }
    events = [
        {"graph_def": graph},
        {"meta_graph_def": samples.meta_graph().SerializeToString()},
        {"summary": {"value": [trace]}},
    ]
    return [message_class("Event")(**event).SerializeToString() for event in events]


def check_table(data, folder):
    """The input is a data block with its compression byte, and may go on to the list of blocks."""
    block, _, listing = data.partition(SEPARATOR)
    handle = b"\0" + table.varint(max(len(block) - 1, 0))
    listing = listing or bytes([0, 0, len(handle)]) + handle + bytes(5)
    sealed = [part + struct.pack("<I", masked_crc(part)) for part in (block, listing)]
    footer = b"\0\0" + table.varint(len(sealed[0])) + table.varint(len(listing) - 1)
    magic = table.build_table({})[-8:]
    (folder / "table").write_bytes(b"".join([*sealed, footer.ljust(40, b"\0"), magic]))
    table.read_table(folder / "table")


def table_seeds(_folder):
    block = b"\0\2\1abX\1\1\1cY" + struct.pack("<II", 0, 1)
    as_snappy = bytes([len(block), len(block) - 1 << 2]) + block
    return [block + b"\0", as_snappy + b"\1"]


def check_checkpoint(data, folder):
    """The input is a shard and then keys and values. With no shard, it is the first version."""
    shard, *parts = data.split(SEPARATOR)
    prefix = folder / ("bundle" if shard else "old")
    entries = table.build_table(dict(zip(parts[::2], parts[1::2], strict=False)))
    (folder / "bundle.data-00000-of-00001").write_bytes(shard)
    (folder / ("bundle.index" if shard else "old")).write_bytes(entries)
    checkpoint = Checkpoint(prefix)
    list(checkpoint.shard_faults())
    for name, stored in checkpoint.tensors.items():
        with suppress(FramewalkError):
            assert checkpoint.read(name).shape == stored.shape


def checkpoint_seeds(folder):
    saved = [SavedTensor(b"s", "string", np.array([b"ab", b""], object))]
    for spec in (b"2 2 0,1:-", b"2 2 1,1:-"):
        saved.append(SavedTensor(b"v", "int32", np.ones((1, 2), np.int32), Slice.parse(spec)))
    write_checkpoint(bytes(folder / "seed"), saved, bundle.unconfined)
    parts = [part for entry in table.read_table(folder / "seed.index").items() for part in entry]
    shard = (folder / "seed.data-00000-of-00001").read_bytes()
    old = message_class("SavedTensorSlices")
    listed = {"name": "v", "type": 1, "shape": encode_shape((2,)), "slice": [{"extent": [{}]}]}
    listing = old(meta={"tensor": [listed]}).SerializeToString()
    values = old(data={"data": {"float_val": [1, 2]}}).SerializeToString()
    old_parts = [b"", b"", listing, Slice.whole((2,)).key(b"v"), values]
    return [SEPARATOR.join([shard, *parts]), SEPARATOR.join(old_parts)]


def check_feed(data, folder):
    """The first three bytes choose the dtype, the shape and the file's suffix."""
    picks = zip((DTYPES, SHAPES, SUFFIXES), data.ljust(3), strict=False)
    dtype, shape, suffix = (choices[byte % len(choices)] for choices, byte in picks)
    wanted = TensorType(dtype, shape)
    with suppress(FramewalkError):
        parse_literal(data[3:].decode(errors="surrogateescape"), wanted)
    (folder / f"feed{suffix}").write_bytes(data[3:])
    array = read_feed(folder / f"feed{suffix}", wanted)
    assert dtype is None or array.dtype == dtypes.to_numpy(dtype)


def feed_seeds(_folder):
    files = []

    def new_file():
        files.append(io.BytesIO())
        return files[-1]

    for array in (np.ones((2, 3)), np.array([b"a\0"], object), np.array(["é"])):
        numpy_files.write_npy(new_file(), array)
    with zipfile.ZipFile(new_file(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("x.npy"), files[0].getvalue(), zipfile.ZIP_DEFLATED)
    for kind in ("PNG", "JPEG", "BMP", "GIF", "TIFF", "PPM"):
        Image.new("RGB", (2, 2), "orange").save(new_file(), kind)
    texts = [b'a;b;c\n1,5;"2";-inf\n', b'{"x": [[1, 2.5, true]]}', b"[1+2j, 1e3]", b"[b'a', 'b']"]
    return [b"\0\0\4" + file.getvalue() for file in files] + [b"\0\0\0" + text for text in texts]


def check_structured(data, folder):
    """The first byte chooses the file's suffix. Each model reads it with no name."""
    suffix = STRUCTURED_SUFFIXES[data.ljust(1)[0] % len(STRUCTURED_SUFFIXES)]
    parts = data[1:].split(SEPARATOR)
    stored = b"".join(map(samples.record, parts)) if len(parts) > 1 else parts[0]
    # A new name each time, since a file is known again by its name, time and size.
    (path := folder / f"{masked_crc(data)}{suffix}").write_bytes(stored)
    if not (folder / "composites").exists():
        fed_models.write_composites(folder / "composites")
    graphs = fed_models.passengers(), fed_models.reviews(), fed_models.echo("float32", [None, 2])
    errors, models = [], [framewalk.load(folder / "composites"), *(it.model() for it in graphs)]
    for model in models:
        try:
            with warnings.catch_warnings(action="ignore"):
                model.read(path)
        except FramewalkError as error:
            errors.append(error)
    path.unlink()
    if len(errors) == len(models):
        raise errors[0]


def structured_seeds(_folder):
    sounds = []
    for kind in ("WAV", "FLAC", "AIFF"):
        soundfile.write(file := io.BytesIO(), np.eye(4, 2) / 2, 8000, format=kind)
        sounds.append(b"\2" + file.getvalue())
    return [
        b'\0Title\nAge;fare;home_town;stars;rows\n1;2,5;"a;b";4;[1, 2]\n3;4;c;5;[]\n',
        b'\1{"rows": [[1, 2], []], "ids": [[null, 3]], "Age": [1], "records": [{"stars": 1}]}',
        b'\1{"stars": 4, "tags": ["a"]}\n{"features": {"feature": {"stars": {"floatList": {}}}}}',
        b"\3first" + SEPARATOR + b"second",
        b"\3" + gzip.compress(samples.record(b"first"), mtime=0),
        *sounds,
    ]


def check_workspace(data, folder):
    """Opens it, saves it again, and uses it on an example. It reads no file that it names."""
    (folder / "fuzzed.framewalk").write_bytes(data)
    workspace = load_workspace(folder / "fuzzed.framewalk")
    save_workspace(folder / "again.framewalk", workspace)
    model = framewalk.load(FOLDER / "examples" / "counter.pb")
    setup, _ = workspace.setup.within(loaded(model).root)
    setup.shapes(model.infer())
    setup.offered(loaded(model).root.graph)
    debugger = run_of(model.debug(["sum"], {"limit": 1}))
    debugger.resume()
    for text in (*workspace.watches, *(point.condition for point in workspace.breakpoints)):
        with suppress(FramewalkError):
            expressions.evaluate(text, debugger.now)
    for source in (*workspace.setup.inputs.values(), *workspace.setup.stand_ins.values()):
        source = replace(source, path=folder / "picture.png")
        with suppress(FramewalkError):
            source.value(loaded(model).root.graph, "limit:0", TensorType("float32", None))


def workspace_seeds(folder):
    Image.new("RGB", (2, 2), "orange").save(folder / "picture.png")
    kept = sorted(Path(__file__).parents[1].glob("session/workspaces/*.framewalk"))
    texts = [json.dumps(json.loads(path.read_bytes())) for path in kept]
    return [text.replace("state", "sum").replace("noise", "limit").encode() for text in texts]


TARGETS = {
    "model": Target(check_model, model_seeds),
    "tfjs": Target(check_tfjs, tfjs_seeds),
    "tflite": Target(check_converted, tflite_seeds),
    "onnx": Target(check_converted, onnx_seeds),
    "events": Target(check_events, event_seeds),
    "table": Target(check_table, table_seeds),
    "checkpoint": Target(check_checkpoint, checkpoint_seeds),
    "feed": Target(check_feed, feed_seeds),
    "structured": Target(check_structured, structured_seeds),
    "workspace": Target(check_workspace, workspace_seeds),
}
