"""A format's own runtime, which computes each node as a model of one op."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from numpy import ndarray

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, UnsupportedError
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.traits import Role
from framewalk.ops.context import RunContext
from framewalk.ops.registry import declaration_of
from framewalk.ops.state.variables import assign
from framewalk.ops.values import Value, Variable
from framewalk.runtimes.child.serving import Packed
from framewalk.runtimes.helper import Helper, Loadable, RuntimeFault
from framewalk.runtimes.runtime import WAY_ROUND, RemoteKernel


class OwnRuntime(ABC):
    """It holds no state, so its helper may end at any time, and a run can be wound back."""

    is_own = True
    name: str
    package: str  # as pip knows it

    def __init__(self, script: Path, arguments: Sequence[str] = ()) -> None:
        self.helper = Helper(lambda: sys.executable, script, arguments)

    @abstractmethod
    def write(self, site: Site, constants: Collection[int]) -> bytes:
        """A model of this node, which holds the inputs at these places and takes the others.

        It gives the node's outputs, and then the new value of each input that is a variable.
        """

    @abstractmethod
    def run_whole(
        self, file: ModelFile, feeds: Mapping[TensorRef, Array], wanted: Sequence[TensorRef]
    ) -> list[Array]:
        """Top-level tensors as the runtime's own first run of the file gives them."""

    def takes_over(self, node: Node) -> bool:
        declared = declaration_of(node)
        return declared is not None and declared.is_remote

    def kernel(self, site: Site) -> RemoteKernel:
        return OneOp(self, site)

    def close(self) -> None:
        self.helper.close()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except RuntimeFault as fault:
            if fault.absent_module:
                raise UnsupportedError(
                    f"This op needs {self.name}, which is not installed. Install it with "
                    f"`pip install {self.package}`. Where it has no wheel, as on an Intel Mac, "
                    "the file can be opened and checked, but not run."
                ) from None
            said = f"{self.name} says: {fault.message.strip().rstrip('.')}."
            if fault.is_lacking:
                raise UnsupportedError(f"{said} {WAY_ROUND}") from None
            raise OpError(said) from None


def packed(array: Array) -> Packed:
    return Packed.of(dtypes.name_of(array.dtype), array)


class OneOp:
    """One node's kernel. Its constants are part of its model, for as long as they are unchanged."""

    may_join = True  # whether it may go to the helper together with its neighbours

    def __init__(self, runtime: OwnRuntime, site: Site) -> None:
        self.runtime, self.site = runtime, site
        sources = (site.body.graph.nodes[tensor.node] for tensor in site.node.inputs)
        self.constants: dict[int, StoredTensor] = {
            place: source.attrs["value"]
            for place, source in enumerate(sources)
            if source.role is Role.CONSTANT
        }

    def model(self, constants: tuple[int, ...]) -> Loadable:
        key = (self.site.node, constants)
        return Loadable(key, partial(self.runtime.write, self.site, constants))

    def __call__(self, inputs: list[Value], context: RunContext) -> tuple[Array, ...]:
        constants = tuple([at for at, it in self.constants.items() if inputs[at] is it.array])
        variables = [value for value in inputs if isinstance(value, Variable)]
        given = [array_of(value) for place, value in enumerate(inputs) if place not in constants]
        with self.runtime.explaining():
            results = self.runtime.helper.compute(
                self.model(constants), list(map(packed, given)), context
            )
        count = len(results) - len(variables)
        for variable, value in zip(variables, results[count:], strict=True):
            assign(context, variable, value)
        return results[:count]


def array_of(value: Value) -> Array:
    if isinstance(value, Variable):
        return value.read()
    if type(value) is not ndarray:
        raise UnsupportedError(f"It is given a {value}, where only a tensor can go. {WAY_ROUND}")
    return value
