"""The table of each format's ops, and how a node's attributes reach an op's functions.

    @op("Tile", Category.ARRAY, rule=tile_type, moves=(0,))
    def tile(x: Array, multiples: Array) -> Array: ...

An op's role and traits are listed in its `Dialect`, which is TensorFlow's unless one is given.
Its gradient is declared in `ops/gradients/`, which loads only when one is asked for.

A kernel and its rule take one positional parameter per input argument of TensorFlow's
signature (a list, where the argument is one), and as keyword-only parameters the attributes
that they need. More keywords can be asked for: `op`, the op's name; `node`; and `context`, which
is the `RunContext` for a kernel and the `RuleContext` for a rule.

A kernel takes arrays and never changes them. It returns an array, or a flat sequence with one
per output, which the executor casts to the declared dtypes.

A rule takes `Fact`s. It returns a shape or a `Fact`, or a flat *list* with one per output, and
raises `ShapeError` only where the op must fail. The executor also runs the rule before the
kernel, so a kernel need not repeat its checks of shapes, nor check the size of a result that
the rule can predict from shapes, scalars and short integer vectors.
"""

import inspect
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

import numpy as np

from framewalk import ops
from framewalk.errors import GraphError, UnsupportedError
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Dialect, Role
from framewalk.ops.shapes import BROADCASTING_RULES

Kernel: TypeAlias = Callable[..., Any]
Rule: TypeAlias = Callable[..., Any]
Derivatives: TypeAlias = tuple[Callable[..., Any] | None, ...]
_K = TypeVar("_K", bound=Kernel)
ANY_OTHER = "*"
_OF_ONE_FORMAT = {"tflite": "TensorFlow Lite", "onnx": "ONNX"}  # packages that load only for it
_GRADIENT_PACKAGE = f"{ops.__name__}.gradients"

# These tune TensorFlow's speed or placement, and never change a result.
_HINTS = frozenset({"use_cudnn_on_gpu", "use_locking", "parallel_iterations", "grad_a", "grad_b"})


class Category(Enum):
    """The family under which an op is listed and coloured."""

    SOURCE = "Inputs and constants"
    CONTROL = "Control flow"
    CONTAINER = "TensorArrays, lists and stacks"
    VARIABLE = "Variables"
    MATH = "Maths"
    REDUCTION = "Reductions and segments"
    ARRAY = "Arrays"
    LINALG = "Linear algebra"
    NN = "Neural networks"
    IMAGE = "Images and detection"
    SIGNAL = "FFT and audio"
    RANDOM = "Random"
    STRING = "Strings, tables and parsing"
    SPARSE = "Sparse and ragged"
    QUANTISATION = "Quantisation"
    TRAINING = "Optimisers"
    IO = "Files and summaries"
    OTHER = "Other"


@dataclass(frozen=True, slots=True)
class Op:
    """How one op of one format is typed and run."""

    name: str
    category: Category
    rule: Rule
    kernel: Kernel | None
    moves: tuple[int, ...] = ()
    ignores: tuple[str, ...] = ()
    is_built_in: bool = False  # the executor runs it by itself
    dialect: Dialect = TENSORFLOW  # which gives its role and traits
    is_remote: bool = False  # its format's own runtime computes it

    @property
    def only_broadcasts(self) -> bool:
        """Whether its rule checks no more than broadcasting, so that the executor may skip it."""
        return self.rule in BROADCASTING_RULES

    @property
    def runs(self) -> bool:
        return self.kernel is not None or self.is_built_in or self.is_remote

    @property
    def gradient(self) -> Derivatives | None:
        """None if it has no rule, which is not to say that its gradient is zero."""
        return _all_gradients().get(self.name) if self.dialect is TENSORFLOW else None


_OPS: defaultdict[Dialect, dict[str, Op]] = defaultdict(dict)
_GRADIENTS: dict[str, Derivatives] = {}


def op(
    names: str,
    category: Category,
    *,
    rule: Rule,
    moves: tuple[int, ...] = (),
    ignores: tuple[str, ...] = (),
    dialect: Dialect = TENSORFLOW,
) -> Callable[[_K], _K]:
    """Declare the decorated function as the kernel of `names`, which are separated by spaces.

    `moves` lists the input arguments whose elements the kernel only rearranges. Inference then
    runs it on object arrays of sizes and symbols, to follow partly known values.
    `ignores` lists attributes that make no difference to this kernel. Any other attribute that
    the kernel does not take is refused, unless it has its default value.
    """

    def declare(kernel: _K) -> _K:
        for name in names.split():
            _add(Op(name, category, rule, kernel, moves, ignores, dialect=dialect))
        return kernel

    return declare


def type_only(names: str, category: Category, *, rule: Rule, dialect: Dialect = TENSORFLOW) -> None:
    """Declare ops that inference can see through although they cannot run."""
    for name in names.split():
        _add(Op(name, category, rule, None, dialect=dialect))


def built_in(
    names: Iterable[str], category: Category, *, rule: Rule, dialect: Dialect = TENSORFLOW
) -> None:
    """Declare ops that need no kernel, since they only steer values through the executor."""
    for name in names:
        _add(Op(name, category, rule, None, is_built_in=True, dialect=dialect))


def remote(
    names: str,
    category: Category,
    *,
    rule: Rule,
    dialect: Dialect,
    mover: Kernel | None = None,
    moves: tuple[int, ...] = (),
) -> None:
    """Declare ops that their format's runtime computes. `ANY_OTHER` stands for the undeclared.

    A `mover` is a kernel that no run uses. Inference and explanations follow elements with it.
    """
    for name in names.split():
        _add(Op(name, category, rule, mover, moves, dialect=dialect, is_remote=True))


def gradient(names: str, *derivatives: Callable[..., Any] | None) -> None:
    """Declare how a gradient goes back through ops, with a function for each input argument.

    Each takes the step, as a `Backward`, and gives that argument's gradient, or a list of them
    for a list. The sweep undoes any broadcasting. An argument with None, or past the last
    function, has no gradient: it is an index, say, or the op is flat in it.
    """
    for name in names.split():
        if name not in all_ops() or _GRADIENTS.setdefault(name, derivatives) is not derivatives:
            raise ValueError(f"{name} is no op, or has two gradients")


@cache
def _all_gradients() -> Mapping[str, Derivatives]:
    package = import_module(_GRADIENT_PACKAGE)
    for module in pkgutil.iter_modules(package.__path__, f"{_GRADIENT_PACKAGE}."):
        import_module(module.name)
    return _GRADIENTS


def _add(declared: Op) -> None:
    if _OPS[declared.dialect].setdefault(declared.name, declared) is not declared:
        raise ValueError(f"{declared.name} is declared twice")


@cache
def all_ops(dialect: Dialect = TENSORFLOW) -> Mapping[str, Op]:
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        is_needed = _OF_ONE_FORMAT.get(module.name.split(".")[2], dialect.name) == dialect.name
        if is_needed and not module.name.startswith(_GRADIENT_PACKAGE):
            import_module(module.name)
    return _OPS[dialect]


def declaration_of(node: Node) -> Op | None:
    declared = all_ops(node.dialect)
    return declared.get(node.op) or declared.get(ANY_OTHER)


def runnable_ops() -> dict[Category, list[str]]:
    """The names that a graph file may use, by family."""
    declared, internal = all_ops(), TENSORFLOW.ops_with(Role.PARAMETER)
    listed = sorted(name for name, it in declared.items() if it.runs and name not in internal)
    return {
        family: [name for name in listed if declared[name].category is family]
        for family in Category
        if family is not Category.OTHER
    }


@cache
def keywords_of(function: Callable[..., Any]) -> Mapping[str, bool]:
    """A function's keyword-only parameters, and whether each is required."""
    if isinstance(function, np.ufunc):
        return {}
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default is p.empty for p in parameters if p.kind is p.KEYWORD_ONLY}


def attributes_for(function: Callable[..., Any], node: Node) -> dict[str, Any]:
    """The keywords to call a kernel or rule with, except `context`.

    A parameter with a default serves the versions of an op that lack that attribute.
    """
    keywords: dict[str, Any] = {}
    for name, required in keywords_of(function).items():
        if name in ("op", "node"):
            keywords[name] = node.op if name == "op" else node
        elif name in node.attrs and (required or name not in node.unknown_attributes):
            node.check_attribute(name)
            keywords[name] = node.attrs[name]
        elif required and name != "context":
            raise GraphError(f"This {node.op} lacks its attribute {name}. Export the graph again.")
    return keywords


def check_attributes(declared: Op, node: Node) -> None:
    """Refuse a node with an attribute that its kernel would get wrong by not looking at it."""
    assert declared.kernel is not None and node.signature is not None
    if node.dialect is not TENSORFLOW:
        return  # only its signatures list the attributes
    signature = node.signature
    taken = keywords_of(declared.kernel)
    for name in node.stated_attributes:
        if name.startswith("_") or name in _HINTS or name in declared.ignores:
            continue
        kind = signature.attr_kinds.get(name)
        if kind is None:
            continue  # newer than our op list: TensorFlow ignores it too, and a note says so
        value = node.attrs[name]
        if kind in ("string", "type") and value not in signature.allowed.get(name, (value,)):
            choices = ", ".join(signature.allowed[name])
            raise GraphError(f"Its attribute {name} is {value}, but must be one of {choices}.")
        if name in taken or kind in ("type", "list(type)") or value == signature.defaults.get(name):
            continue
        if all(arg.number_attr != name for arg in (*signature.inputs, *signature.outputs)):
            raise UnsupportedError(f"Framewalk cannot run {node.op} with {name}={value!r}.")
