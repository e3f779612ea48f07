"""The builder's public face."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from framewalk.builder import control_flow
from framewalk.builder.arguments import as_output, check_owner, fit_arguments
from framewalk.builder.checks import known_signature
from framewalk.builder.draft import GraphDraft
from framewalk.builder.literals import as_shape, dtype_name
from framewalk.builder.tensor_arrays import Elements, TensorArrayHandle
from framewalk.builder.tensors import Operand, Operation, Tensor
from framewalk.builder.variables import VariableHandle
from framewalk.errors import UsageError
from framewalk.files import atomic_write
from framewalk.formats.graph_defs import proto_of
from framewalk.formats.model_file import INITIALISER_MARK, from_graph_def
from framewalk.graph.signatures import op_defs
from framewalk.library.debugger import Debugger
from framewalk.library.model import Model
from framewalk.loaded_model import LoadedModel, PathLike
from framewalk.schemas import Proto, message_class

_PRODUCER = 1000  # a GraphDef version from the time of TensorFlow 2.8


class GraphBuilder:
    """Makes a GraphDef, node by node. A mistake raises at once, and adds nothing to the graph.

    `writable` is the one folder in which the graph's ops may write when Framewalk runs it.
    """

    def __init__(self, writable: PathLike | None = None) -> None:
        self._draft = GraphDraft()
        self._writable = writable
        self._running: tuple[int, Model] | None = None  # with the number of nodes that it has

    def op(self, op: str, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Any:
        """Add any of TensorFlow's ops, with a list for each input that is one.

        Returns its tensor; a list, if it may have several; or an Operation, if it has none.
        """
        signature, draft = known_signature(op), self._draft
        with draft.all_or_nothing():
            path = draft.reserve(op.lstrip("_") if name is None else name)
            outputs = draft.add(op, path, *fit_arguments(draft, signature, path, inputs, attrs))
        tensors = [Tensor(self, output) for output in outputs]
        if len(signature.outputs) == 1 and not signature.outputs[0].is_list:
            return tensors[0]
        return tensors or Operation(self, path)

    def placeholder(
        self, dtype: Any, shape: Sequence[int | None] | None = None, name: str = "Placeholder"
    ) -> Tensor:
        with self._draft.at(region=self._draft.top, waits_for=()):  # only there can it be fed
            return self.op("Placeholder", dtype=dtype, shape=shape, name=name)

    def constant(self, value: Any, dtype: Any = None, name: str = "Const") -> Tensor:
        draft = self._draft
        with draft.all_or_nothing():
            dtype = None if dtype is None else dtype_name(dtype)
            return Tensor(self, draft.constant(value, dtype, draft.reserve(name)))

    def variable(self, initial: Any, dtype: Any = None, name: str = "Variable") -> VariableHandle:
        with self._draft.all_or_nothing():
            return VariableHandle(self, initial, None if dtype is None else dtype_name(dtype), name)

    def tensor_array(
        self,
        dtype: Any,
        size: Any = 0,
        *,
        element_shape: Sequence[int | None] | None = None,
        dynamic_size: bool = False,
        clear_after_read: bool = True,
        identical_element_shapes: bool = True,
        name: str = "TensorArray",
    ) -> TensorArrayHandle:
        elements = Elements(dtype_name(dtype), as_shape(element_shape), identical_element_shapes)
        handle, flow = self.op(
            "TensorArrayV3",
            size,
            dtype=dtype,
            element_shape=element_shape,
            dynamic_size=dynamic_size,
            clear_after_read=clear_after_read,
            identical_element_shapes=identical_element_shapes,
            name=name,
        )
        return TensorArrayHandle(handle, flow, elements)

    def cast(self, value: Any, dtype: Any, name: str = "Cast") -> Tensor:
        return self.op("Cast", value, DstT=dtype, name=name)

    def bitcast(self, value: Any, dtype: Any, name: str = "Bitcast") -> Tensor:
        """The same bytes, read as another dtype."""
        return self.op("Bitcast", value, type=dtype, name=name)

    def save(
        self, prefix: Any, tensors: Mapping[str, Any] | Iterable[Operand], name: str = "save"
    ) -> Operation:
        """A SaveV2 op, which writes a checkpoint. A list is saved under its nodes' names."""
        if not isinstance(tensors, Mapping):
            tensors = {self._node_of(tensor): tensor for tensor in tensors}
        prefix = str(prefix) if isinstance(prefix, Path) else prefix
        whole = [""] * len(tensors)
        return self.op("SaveV2", prefix, list(tensors), whole, list(tensors.values()), name=name)

    def scope(self, name: str) -> AbstractContextManager[None]:
        """In a `with` block, names start with `name/`."""
        return self._draft.at(scope=f"{self._draft.scoped(name)}/")

    def control_dependencies(self, nodes: Iterable[Any]) -> AbstractContextManager[None]:
        """What is made in a `with` block waits for these tensors, operations or arrays."""
        names = map(
            self._node_of, (n.flow if isinstance(n, TensorArrayHandle) else n for n in nodes)
        )
        return self._draft.at(waits_for=(*self._draft.place.waits_for, *names))

    def cond(
        self,
        predicate: Any,
        if_true: Callable[[], Any],
        if_false: Callable[[], Any],
        name: str = "cond",
    ) -> Any:
        """What the chosen function returns: one value, or a list or tuple of them."""
        with self._draft.all_or_nothing():
            return control_flow.cond(self, predicate, if_true, if_false, name)

    def while_loop(
        self,
        condition: Callable[..., Any],
        body: Callable[..., Any],
        variables: Sequence[Any] | Mapping[str, Any],
        shape_invariants: Sequence[Sequence[int | None] | None] | None = None,
        name: str = "while",
    ) -> list[Any]:
        """The variables' last values. Both functions take one argument for each variable.

        A dict of variables gives names to their nodes. A variable keeps its starting shape,
        unless `shape_invariants`, which has one shape for each, leaves some of it open.
        """
        with self._draft.all_or_nothing():
            return control_flow.while_loop(self, condition, body, variables, shape_invariants, name)

    def graph_def(self) -> Proto:
        """The graph so far. If it has variables, its last node, `init`, initialises them."""
        draft = self._draft
        if draft.place.region is not draft.top:
            raise UsageError("The graph has an unfinished loop or branch. Finish that first.")
        nodes = draft.nodes.values()
        graph_def = message_class("GraphDef")(node=[proto_of(node) for node in nodes])
        retirements = {op_defs()[node.op].deprecation.version for node in nodes} - {0}
        graph_def.versions.producer = min([_PRODUCER, *[version - 1 for version in retirements]])
        if draft.initialisers:
            name = "init"
            while name in draft.nodes:
                name += "_"
            waits = [f"^{initialiser}" for initialiser in draft.initialisers.values()]
            graph_def.node.add(name=name, op="NoOp", input=waits).attr[INITIALISER_MARK].b = True
        return graph_def

    def model(self) -> Model:
        """The graph so far as a new model, with its variables at their initial values."""
        return Model(LoadedModel(from_graph_def(self.graph_def()), self._writable))

    def run(
        self, fetches: Any, feeds: Mapping[Any, Any] | None = None, targets: Iterable[Any] = ()
    ) -> Any:
        """The value of a tensor, or of each in a list. Variables keep their values between runs."""
        names, fed = self._request(fetches, feeds)
        results = self._current().run(names, fed, self._targets(targets))
        return results if isinstance(fetches, list | tuple) else results[0]

    def debug(self, fetches: Any, feeds: Mapping[Any, Any] | None = None) -> Debugger:
        """A debugger at the start of the run that `run` would make."""
        names, fed = self._request(fetches, feeds)
        return self._current().debug(names, fed)

    def write(self, path: PathLike) -> None:
        """Write the GraphDef: as text if the name ends in .pbtxt, and otherwise in binary."""
        graph_def, path = self.graph_def(), Path(path)
        with atomic_write(path) as file:
            if path.suffix == ".pbtxt":
                file.write(text_format.MessageToString(graph_def).encode())
            else:
                file.write(graph_def.SerializeToString(deterministic=True))

    def show(self) -> "subprocess.Popen[bytes]":
        """Open the graph in Framewalk's window, from a temporary file. Returns the new process."""
        path = Path(tempfile.mkdtemp(prefix="framewalk-")) / "graph.pb"
        self.write(path)
        return subprocess.Popen([sys.executable, "-P", "-m", "framewalk_app", str(path)])

    def _current(self) -> Model:
        size = len(self._draft.nodes)
        if self._running is None or self._running[0] != size:
            model = self.model()
            if self._running is not None:
                before, after = (it._session.variables.state for it in (self._running[1], model))
                after.resources.update(before.resources)
                after.runs = before.runs
            self._running = size, model
        return self._running[1]

    def _request(
        self, fetches: Any, feeds: Mapping[Any, Any] | None
    ) -> tuple[list[str], dict[str, Any]]:
        listed = fetches if isinstance(fetches, list | tuple) else [fetches]
        fed = {self._name_of(tensor): value for tensor, value in (feeds or {}).items()}
        return list(map(self._name_of, listed)), fed

    def _targets(self, targets: Iterable[Any]) -> list[str]:
        return [node if isinstance(node, str) else self._node_of(node) for node in targets]

    def _name_of(self, tensor: Any) -> str:
        if isinstance(tensor, str):
            return tensor
        if isinstance(tensor, Operation):
            raise UsageError("It has no output. Put it among the targets.", tensor.name)
        self._node_of(tensor)
        return str(as_output(self._draft, tensor, None, "").ref)

    def _node_of(self, value: Any) -> str:
        if not isinstance(value, Operand | Operation):
            raise UsageError(f"{value!r} is not a tensor or an operation of this graph.")
        return check_owner(self._draft, value)
