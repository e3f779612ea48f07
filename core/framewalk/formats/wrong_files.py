"""What to say of a file that holds no graph."""

import re
from collections.abc import Iterator

from framewalk.graph.tensors import read_varint

LFS_POINTER = b"version https://git-lfs"
_HEAD_BYTES = 4096
_EXPORT = "Export the model with model.export(folder), and open that folder."
_UNPACK = "Unpack it, and open the model inside."
_PYTORCH = "is a PyTorch or pickle file, not a TensorFlow graph. Open it in Netron."

# The first pattern that matches the start of the file names it.
_SIGNS: tuple[tuple[bytes, str], ...] = (
    (rb"(\xef\xbb\xbf)?\s*\Z", "is empty. Download or export it again."),
    (LFS_POINTER, "is a Git LFS pointer, not the model. Run `git lfs pull` in its repository."),
    (
        rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)",
        "is a web page, not the model. Download it again, with the link to the raw file.",
    ),
    (rb"\x89HDF", f"is a Keras HDF5 file, which holds layers but no graph. {_EXPORT}"),
    (
        rb"PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights\.h5)",
        f"is a Keras archive, which holds layers but no graph. {_EXPORT}",
    ),
    (rb"PK\x03\x04.{26}[^\0]*/(data\.pkl|version|byteorder|data/|code/|\.format_)", _PYTORCH),
    (rb"\x80[\x02-\x05]", _PYTORCH),
    (
        rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy",
        "holds NumPy arrays, not a graph. Open a model first, and use this file as an input.",
    ),
    (rb"PK\x03\x04", f"is a zip archive. {_UNPACK}"),
    (rb"\x1f\x8b|BZh\d|\xfd7zXZ|.{257}ustar", f"is an archive. {_UNPACK}"),
    (
        rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF",
        "is an image or a sound, not a graph. Open a model first, and use this file as an input.",
    ),
    (rb"\xff\xfe|\xfe\xff", "is not UTF-8 text. Save it again as UTF-8."),
    (
        rb'\s*\{.*"class_name"',
        f"is a Keras model in JSON, which holds layers but no graph. {_EXPORT}",
    ),
    (
        rb'(\xef\xbb\xbf)?\s*[\[{]\s*[{"]',
        "is JSON, but not a TensorFlow.js model, which has a modelTopology. Open its model.json.",
    ),
    (
        rb"(\s*#[^\n]*\n)*\s*item\s*(:\s*)?\{",
        "is a label map, not a graph. Open the .pb. The .pbtxt that OpenCV takes beside it is a "
        "graph without constants, and can often be left out.",
    ),
    (
        rb"[^\0-\x08\x0e-\x1f]*\Z",
        "is text, but not a graph in protobuf's text format, which starts with `node {`. "
        "Check that it is the right file.",
    ),
)
_DTYPE_ATTRIBUTE = b"\x0a\x05dtype\x12"  # as found in nearly every graph
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_MAX_FIELDS_SCANNED = 2_000_000


def describe_wrong_file(data: bytes) -> str:
    """The rest of a sentence that starts with the file's name, and the next step."""
    for pattern, description in _SIGNS:
        if re.match(pattern, data[:_HEAD_BYTES], re.DOTALL):
            return description
    try:
        end = max(_field_ends(data))
    except ValueError:
        end = None
    if end == len(data) and _DTYPE_ATTRIBUTE not in data:
        return (
            "is a protobuf, but holds no graph with nodes. "
            "Open a GraphDef, a MetaGraph, a SavedModel or an ONNX model."
        )
    if data.startswith((b"\x0a", b"\x08\x01\x12")):
        fault = "damaged" if end in (None, len(data)) else "cut short"
        return f"starts like a graph, but is {fault}. Download or copy it again."
    return (
        "is not a GraphDef, MetaGraph, SavedModel or event file, nor a TensorFlow Lite, ONNX or "
        "TensorFlow.js model. Check that it is the right file."
    )


def _field_ends(data: bytes) -> Iterator[int]:
    """Where each top-level protobuf field claims to end. Raises ValueError at a malformed one."""
    offset = 0
    for _ in range(_MAX_FIELDS_SCANNED):
        if offset >= len(data):
            return
        tag, offset = read_varint(data, offset)
        wire_type = tag & 7
        if tag < 8 or wire_type not in (0, 2, *_FIXED_BYTES):
            raise ValueError("not a field")
        if wire_type in _FIXED_BYTES:
            offset += _FIXED_BYTES[wire_type]
        else:
            number, offset = read_varint(data, offset)
            offset += number if wire_type == 2 else 0
        yield offset
