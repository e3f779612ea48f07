"""Checks what a caller asks to run, and plans it."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from framewalk.dtypes import Array
from framewalk.engine.code import Routine
from framewalk.engine.excess import refuse_certain_excess
from framewalk.engine.feeding import as_tensor
from framewalk.engine.needs import runs_once
from framewalk.engine.planner import StandIns, plan_request
from framewalk.errors import UsageError
from framewalk.formats.onnx.nodes import OnnxNode
from framewalk.graph.calls import Body, Site
from framewalk.graph.naming import ModelSignature, Naming
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role
from framewalk.ops.state.tensor_list import Optional, TensorList
from framewalk.ops.values import Value, Variant
from framewalk.runtimes.runtime import Runtime

_PLANS_KEPT = 8
_T = TypeVar("_T")


@dataclass(frozen=True)
class Request:
    """A planned run, with its feeds. Its tensors and targets go by their paths."""

    root: Body
    routine: Routine
    fetches: tuple[TensorRef, ...]
    fed: tuple[TensorRef, ...]
    feeds: list[Array]  # in the order of `fed`
    stand_ins: tuple[str, ...] = ()  # the paths of the nodes that have one
    targets: tuple[str, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)  # of what quantising clipped, by tensor

    def arrays(self, results: Iterable[Value]) -> list[Array]:
        """Its results for a caller to keep: copies, since one may be a constant or a variable's."""
        arrays = []
        for tensor, value in zip(self.fetches, results, strict=True):
            if isinstance(value, Variant) and isinstance(
                self.root.find(tensor.node).node, OnnxNode
            ):
                arrays.append(_contents(value))
                continue
            if not isinstance(value, np.ndarray):
                message = f"It is a {value}, which is not an array. Fetch an op that reads from it."
                raise UsageError(message, tensor.node)
            arrays.append(value.copy())
        return arrays


def _contents(value: Value) -> Any:
    """As ONNX Runtime gives them: a sequence as a list, and an empty optional as None."""
    if isinstance(value, Optional):
        return value.values and _contents(value.values[0])
    return list(map(_contents, value)) if isinstance(value, TensorList) else value.copy()


def _plan(
    root: Body,
    runtime: Runtime | None,
    fetches: tuple[TensorRef, ...],
    targets: tuple[str, ...],
    fed: tuple[TensorRef, ...],
    stand_ins: StandIns | None = None,
) -> Routine:
    routine = plan_request(root, fetches, targets, fed, stand_ins or {}, runtime)
    if root.left_out and not stand_ins:  # which may spare a run some of its calls
        refuse_certain_excess(routine, root)
    return routine


class Requests:
    """Makes requests for one model, planning each combination of names once.

    A key or a short name that several signatures share means the one in `naming`'s signature.
    """

    def __init__(
        self,
        root: Body,
        signatures: Mapping[str, ModelSignature] | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self.root = root
        named = [Naming(root, key, signature) for key, signature in (signatures or {}).items()]
        self.namings = named or [Naming(root)]
        self._prefer(self.namings[0])
        self.use(runtime)

    def use(self, runtime: Runtime | None) -> None:
        """Later requests hand ops to this runtime."""
        self.runtime = runtime
        self._plan = lru_cache(_PLANS_KEPT)(partial(_plan, self.root, runtime))

    def _prefer(self, naming: Naming) -> None:
        self.naming = naming
        signatures = [each.signature for each in reversed([naming, *self.namings])]
        self._inputs = {key: it for each in signatures for key, it in each.inputs.items()}
        self._outputs = {key: it for each in signatures for key, it in each.outputs.items()}

    def of_signature(self, key: str) -> "Requests":
        """The same model, as this one of its signatures names it."""
        if key == self.naming.key:
            return self
        keys = [naming.key for naming in self.namings]
        if key not in keys:
            advice = f"Choose one of {', '.join(keys)}." if keys[0] else "It has none."
            raise UsageError(f"The model has no signature {key}. {advice}")
        other = copy(self)
        other._prefer(self.namings[keys.index(key)])
        return other

    def running(self, names: Iterable[str]) -> "Requests":
        """Of the signature that these fetches and feeds belong to; this one if that is unclear."""
        if len(self.namings) == 1:
            return self
        listed = [name for name in names if isinstance(name, str)]
        fitting = (it for it in (self.naming, *self.namings) if self._all_in(it, listed))
        return self.of_signature(next(fitting, self.naming).key)

    def _all_in(self, naming: Naming, names: list[str]) -> bool:
        own = naming.signature.inputs.keys() | naming.signature.outputs.keys()
        others = [name for name in names if name not in own]
        tensors = (self.root.stated_names.get(it) or self.root.tensor_at(it) for it in others)
        sites = (self.root.site_at(tensor.node) for tensor in tensors)
        is_foreign = any(name in self._inputs or name in self._outputs for name in others)
        return not is_foreign and all(map(naming.holds, filter(None, sites)))

    @property
    def public_names(self) -> dict[str, str]:
        return {**self._inputs, **self._outputs}

    def given_shapes(self, inputs: Mapping[str, _T]) -> dict[TensorRef, _T]:
        """Shapes by name, as shapes of top-level tensors."""
        shapes = {}
        for name, shape in inputs.items():
            site, port = self.find(name, is_input=True)
            if site.body is not self.root or not runs_once(site):
                message = "It is inside a loop or a function. Give the shape of an input before it."
                raise UsageError(message, site.path)
            shapes[TensorRef(site.path, port)] = shape
        return shapes

    def find(self, name: str, is_input: bool = False) -> tuple[Site, int]:
        """The tensor with this key, path or name, or a unique ending of one."""
        if not isinstance(name, str):
            raise UsageError(f'A tensor is named by a string such as "out:0", not by {name!r}.')
        first, second = (self._inputs, self._outputs) if is_input else (self._outputs, self._inputs)
        if name in first:
            name = first[name]
        elif name not in self.root.graph.nodes and name not in self.root.stated_names:
            name = second.get(name, name)
        node, port = self.root.stated_names.get(name) or self.root.tensor_at(name)
        site = self._site(node)
        count = len(site.body.graph.output_dtypes(site.node))
        if port >= count and site.node.signature is not None:
            advice = f"The last is {site.path}:{count - 1}." if count else "Run it as a target."
            raise UsageError(f"This {site.node.op} has no output {port}. {advice}", site.path)
        return site, port

    def _site(self, name: str) -> Site:
        if site := self.root.site_at(name):
            return site
        is_whole = not self.root.left_out  # or else a name that looks unique may not be
        return (self.naming.find(name) if is_whole else None) or self.root.find(name)

    def has(self, name: str) -> bool:
        try:
            self.find(name)
        except UsageError:
            return False
        return True

    def find_node(self, name: str) -> Site:
        """The node with this name, or that makes the tensor with it."""
        if name in self.root.stated_names and (site := self.root.site_at(name)):
            return site
        return self._site(name) if self.has_no_outputs(name) else self.find(name)[0]

    def _node_of(self, target: str) -> Site:
        is_stated = target in self.root.stated_names
        return self.find_node(target) if is_stated else self._site(self.root.tensor_at(target).node)

    def has_no_outputs(self, name: str) -> bool:
        """Whether this names a node that can only be a target."""
        is_tensor = name in self.public_names or name in self.root.stated_names
        if is_tensor or name != self.root.tensor_at(name).node:
            return False
        site = self._site(name)
        return not site.body.graph.output_dtypes(site.node)

    def make(
        self,
        fetches: Iterable[str],
        feeds: Mapping[str, Any],
        targets: Iterable[str] = (),
        stand_ins: Mapping[str, Any] | None = None,
    ) -> Request:
        if isinstance(fetches, str) or isinstance(targets, str):
            raise UsageError('Give fetches and targets as lists of names, such as ["out:0"].')
        fetches, targets = list(fetches), list(targets)
        if (other := self.running([*fetches, *feeds, *targets])) is not self:
            return other.make(fetches, feeds, targets, stand_ins)
        wanted = tuple(self._fetched(*self.find(name)) for name in fetches)
        ran = tuple(self._target(self._node_of(name)) for name in targets)
        values: dict[TensorRef, Array] = {}
        notes: dict[str, str] = {}

        def fitted(value: Any, site: Site, port: int) -> Array:
            return as_tensor(value, site, port, partial(notes.setdefault, f"{site.path}:{port}"))

        for name, value in feeds.items():
            site, port = self.find(name, is_input=True)
            tensor = self._fed(site, port)
            if tensor in values:
                raise UsageError("It is fed twice, under two names. Leave one out.", site.path)
            values[tensor] = fitted(value, site, port)
        if replaced := self._stand_ins(stand_ins or {}, fitted):
            routine = _plan(self.root, self.runtime, wanted, ran, tuple(values), replaced)
        else:
            routine = self._plan(wanted, ran, tuple(values))
        fed, arrays = tuple(values), list(values.values())
        said = {tensor: note for tensor, note in notes.items() if note}
        return Request(self.root, routine, wanted, fed, arrays, tuple(replaced), ran, said)

    def _stand_ins(
        self, values: Mapping[str, Any], fitted: Callable[[Any, Site, int], Array]
    ) -> dict[str, dict[int, Array]]:
        stand_ins: dict[str, dict[int, Array]] = {}
        for name, value in values.items():
            site, port = self.find(name, is_input=True)
            if site.node.role in (Role.EXIT, Role.MERGE, Role.SWITCH):
                message = f"A {site.node.op} cannot have a stand-in. Give it to the node before."
                raise UsageError(message, site.path)
            stand_ins.setdefault(site.path, {})[port] = fitted(value, site, port)
        return stand_ins

    def runs_once(self, site: Site) -> bool:
        """Whether it can be fetched and fed."""
        return list(site.body.outwards())[-1] is self.root and runs_once(site)

    def _fetched(self, site: Site, port: int) -> TensorRef:
        if not runs_once(site):
            raise UsageError(
                "It is inside a loop, so it has no single value. "
                "Fetch a result of the loop, or use the debugger to see its values.",
                site.path,
            )
        return TensorRef(site.path, port)

    def _target(self, site: Site) -> str:
        if site.body is not self.root and not runs_once(site):
            raise UsageError("It is inside a loop. Make the loop the target.", site.path)
        return site.path

    def _fed(self, site: Site, port: int) -> TensorRef:
        if not runs_once(site):
            message = "It is inside a loop, so it cannot be fed. Give it a stand-in."
            raise UsageError(message, site.path)
        return TensorRef(site.path, port)
