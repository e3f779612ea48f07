"""For TensorFlow only: the user's own, as a runtime."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, GraphError, OpError, UsageError
from framewalk.formats.graph_defs import TensorFlowNode, library_of, proto_of
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node
from framewalk.graph.signatures import Signature, signature_of
from framewalk.ops.context import RunContext
from framewalk.ops.registry import Category, declaration_of
from framewalk.ops.values import Resource
from framewalk.runtimes.child.serving import Packed
from framewalk.runtimes.helper import SCRIPTS, Helper, Loadable, RuntimeFault
from framewalk.runtimes.pythons import NoTensorFlow, find_python
from framewalk.runtimes.runtime import LibraryLacking, OpRefused, RemoteKernel
from framewalk.runtimes.safety import why_not_alone
from framewalk.runtimes.tensorflow_errors import tensorflow_fault
from framewalk.schemas import Proto, message_class

SCRIPT = SCRIPTS / "tensorflow_runtime.py"
_OF_THE_MACHINE = (Category.SOURCE, Category.CONTROL, Category.VARIABLE, Category.IO)


class TensorFlowRuntime:
    """The TensorFlow at `python`, for the ops that Framewalk lacks or for all that it may have."""

    is_own = False

    def __init__(self, takes_all: bool, python: str, libraries: Iterable[Path]) -> None:
        self._takes_all, self._python = takes_all, python
        self._libraries = [os.fspath(library) for library in libraries]
        for library in self._libraries:
            if not Path(library).is_file():
                raise UsageError(f"There is no op library {library}. Name its .so or .dll file.")
        self.helper = Helper(partial(find_python, python), SCRIPT, self._libraries)

    def close(self) -> None:
        self.helper.close()

    def takes_over(self, node: Node) -> bool:
        declared = declaration_of(node)
        if not self._takes_all or declared is None or declared.category in _OF_THE_MACHINE:
            return False
        assert node.signature is not None
        # A seeded stream lives in TensorFlow's kernel, where it could not be wound back.
        is_replayable = not node.signature.is_stateful or _seeds(node) == (0, 0)
        return is_replayable and not why_not_alone(node, proto_of(node))

    def kernel(self, site: Site) -> RemoteKernel:
        node, proto = site.node, proto_of(site.node)
        from_library = None if signature_of(node.op) else self._library_signature(site)
        if from_library:  # whatever the file says of it
            node = TensorFlowNode(proto, from_library)
        if reason := why_not_alone(node, proto, from_library):
            raise OpRefused(f"It {reason}, so it is not handed to TensorFlow.")
        names = [dtype or "?" for dtype in node.input_dtypes]
        if len(names) != len(site.node.inputs):
            count = len(site.node.inputs)
            raise GraphError(f"{node.op} takes {len(names)} inputs here, but has {count}.")
        graph_def = _alone(proto, names, library_of(site.body.graph).graph_def.versions.producer)
        model, seeds = graph_def.SerializeToString(deterministic=True), _seeds(node)

        def compute(inputs: list[Array], context: RunContext) -> tuple[Array, ...]:
            packed = list(map(_packed, names, inputs))
            try:
                if seeds is None:
                    return self.helper.compute(Loadable(model, lambda: model), packed, context)
                # The very first draw keeps the node's seeds, and so gives what a new session would.
                draws = context.shared(f"draws of {context.node}", partial(_Draws, context.node))
                is_first = any(seeds) and not draws.has_drawn
                drawn = model if is_first else _reseeded(graph_def, context.random(*seeds))
                outputs = self.helper.compute(Loadable(None, lambda: drawn), packed, context)
                draws.has_drawn = True
                return outputs
            except RuntimeFault as fault:
                raise self._explained(fault) from None

        return compute

    def _library_signature(self, site: Site) -> Signature:
        op = site.node.op
        try:
            described = self.helper.description() if self._libraries else b""
        except RuntimeFault as fault:
            raise self._explained(fault) from None
        op_def = {it.name: it for it in message_class("OpList").FromString(described).op}.get(op)
        if op_def is None:
            raise LibraryLacking(
                f"{op} is not one of TensorFlow's own ops, and no op library that is named "
                "defines it. Name the one that does (in a shell: --op-library)."
            )
        if site.node.signature is None and site.body.function and len(op_def.output_arg) > 1:
            raise OpRefused(
                "Its function reads its outputs by name, and the file does not list those names, "
                "as a SavedModel would."
            )
        return Signature.from_proto(op_def)

    def _explained(self, fault: RuntimeFault) -> FramewalkError:
        if fault.absent_module in ("tensorflow", "numpy"):
            return NoTensorFlow(f"{find_python(self._python)} has no TensorFlow.")
        text = f"TensorFlow says: {tensorflow_fault(fault.message).message}"
        return OpRefused(text.rstrip(".") + ".") if fault.is_lacking else OpError(text)


def _packed(dtype: str, array: Array) -> Packed:
    if array.dtype != dtypes.to_numpy(dtype):  # planning cannot check the edges of an unknown op
        given = dtypes.name_of(array.dtype)
        raise GraphError(f"An input must be {dtype}, but is {given}. Add a Cast.")
    return Packed.of(dtype, array)


def _alone(proto: Proto, input_dtypes: list[str], version: int) -> Proto:
    """With no name, device or private attribute, so that nodes which are alike share a model."""
    graph_def = message_class("GraphDef")(versions={"producer": version})
    for index, dtype in enumerate(input_dtypes):
        placeholder = graph_def.node.add(name=f"input_{index}", op="Placeholder")
        placeholder.attr["dtype"].type = dtypes.to_enum(dtype)
    node = graph_def.node.add(name="op", op=proto.op, input=[it.name for it in graph_def.node])
    for name in (name for name in proto.attr if not name.startswith("_")):
        node.attr[name].CopyFrom(proto.attr[name])
    return graph_def


def _seeds(node: Node) -> tuple[int, int] | None:
    """None unless it is a random op that has a stream of its own."""
    if node.signature is None or not {"seed", "seed2"} <= node.signature.attr_kinds.keys():
        return None
    return node.attrs.get("seed", 0), node.attrs.get("seed2", 0)


class _Draws(Resource):
    """Whether a seeded op has drawn yet. It is part of the state, so it is wound back with it."""

    has_drawn = False


def _reseeded(graph_def: Proto, random: np.random.Generator) -> bytes:
    """Each draw is the first of a new kernel, seeded by its place in the run, so it replays."""
    drawn = type(graph_def)()
    drawn.CopyFrom(graph_def)
    node = drawn.node[-1]
    node.attr["seed"].i, node.attr["seed2"].i = random.integers(1, 2**31, 2).tolist()
    if node.op.startswith("Fractional"):  # which otherwise refuses seeds
        node.attr["deterministic"].b = True
    return drawn.SerializeToString()
