"""Input pipelines: queues, readers and tf.data iterators. They are typed, but never run.

They need threads and files that a graph does not bring along, so the user feeds what they give.
"""

import re
from dataclasses import dataclass

from framewalk import dtypes
from framewalk.graph.signatures import op_defs
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, type_only
from framewalk.ops.shapes import concat, no_outputs, scalar_shape

_QUEUES = "FIFOQueue PaddingFIFOQueue PriorityQueue RandomShuffleQueue"
_READERS = "FixedLengthRecordReader IdentityReader TextLineReader TFRecordReader WholeFileReader"


@dataclass(frozen=True)
class QueueContent:
    """What inference knows of a queue's elements."""

    shapes: tuple[Shape, ...]  # of an element's components; empty if they are not declared


def _both_versions(names: str) -> str:
    return " ".join(f"{name} {name}V2" for name in names.split())


def _dataset_makers() -> str:
    return " ".join(
        name
        for name, op_def in op_defs().items()
        if re.search(r"Dataset(V\d)?$", name)
        and [arg.type for arg in op_def.output_arg] == [dtypes.to_enum("variant")]
    )


def handle_type(*, op: str) -> Shape:
    """A TF1 handle is a pair of strings."""
    return () if op.endswith("V2") else (2,)


def queue_type(*, op: str, shapes: tuple[Shape, ...]) -> Fact:
    priority = ((),) if op.startswith("Priority") and shapes else ()
    return Fact(handle_type(op=op), content=QueueContent(priority + shapes))


def dequeue_type(
    queue: Fact, count: Fact | None = None, *, op: str, component_types: tuple[str, ...]
) -> list[Shape]:
    element = queue.content.shapes if isinstance(queue.content, QueueContent) else ()
    if len(element) != len(component_types):
        return [None] * len(component_types)
    batch = () if count is None else (count.as_dim() if "Many" in op else None,)
    return [concat(batch, shape) for shape in element]


def records_type(*_: Fact, op: str) -> list[Shape]:
    return [shapes.unknown(int("UpTo" in op))] * 2


def element_type(*_: object, output_shapes: tuple[Shape, ...]) -> list[Shape]:
    return list(output_shapes)


type_only(_both_versions(_QUEUES), Category.IO, rule=queue_type)
type_only(_both_versions(_READERS), Category.IO, rule=handle_type)
type_only(
    _both_versions("QueueDequeue QueueDequeueMany QueueDequeueUpTo"), Category.IO, rule=dequeue_type
)
type_only(_both_versions("ReaderRead ReaderReadUpTo"), Category.IO, rule=records_type)
type_only(
    "IteratorGetNext IteratorGetNextSync ReduceDataset DatasetToSingleElement",
    Category.IO,
    rule=element_type,
)
type_only(
    _both_versions("QueueEnqueue QueueEnqueueMany QueueClose ReaderReset") + " MakeIterator",
    Category.IO,
    rule=no_outputs,
)
type_only(
    _both_versions(
        "QueueSize QueueIsClosed ReaderNumRecordsProduced ReaderNumWorkUnitsCompleted "
        "Iterator IteratorFromStringHandle"
    )
    + " OneShotIterator AnonymousIteratorV3 IteratorToStringHandle IteratorGetNextAsOptional",
    Category.IO,
    rule=scalar_shape,
)
type_only(_dataset_makers(), Category.IO, rule=scalar_shape)
