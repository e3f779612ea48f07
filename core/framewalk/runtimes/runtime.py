"""What the engine asks of any runtime."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from framewalk.dtypes import Array
from framewalk.errors import UnsupportedError
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node
from framewalk.ops.context import RunContext

WAY_ROUND = "Feed its output, or give it a stand-in value."
RemoteKernel: TypeAlias = Callable[[list[Array], RunContext], tuple[Array, ...]]


class OpRefused(UnsupportedError):
    """A runtime may not be handed an op, or has no kernel for it."""


class KernelLacking(UnsupportedError):
    """Framewalk cannot compute an op that the user's TensorFlow may be handed."""


class LibraryLacking(KernelLacking):
    """And that would need the library that defines it."""


class Runtime(Protocol):
    """Computes single ops. Control flow, calls and state stay with the machine."""

    is_own: bool  # a format's, which has the ops that it takes over to itself

    def takes_over(self, node: Node) -> bool:
        """Whether it should compute a node that Framewalk has a kernel for."""

    def kernel(self, site: Site) -> RemoteKernel:
        """Asked when the node is first reached alive. It or the kernel may raise `OpRefused`."""

    def close(self) -> None:
        """End its helper, from any thread. Another starts when one is next needed."""
