"""Titles for a loop's variables, whose own names an exporter makes up."""

import re
from collections import Counter
from collections.abc import Iterator

from framewalk.graph.calls import Body, Site
from framewalk.graph.loops import Loop, LoopVariable, while_loop
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.origins import SiteOutput, origin_of
from framewalk.graph.traits import INPUTS, Role, Trait
from framewalk.wording import split_name, unfused

# What TensorFlow or a converter calls an unnamed node, where that is not the start of its op.
_UNNAMED = re.compile(
    r"(zeros|ones)(_like)?|.*(placeholder|resource)|input|args|start|stack|truediv|unknown|\d*"
    r"|(arith|std|tfl)\.\w+|arg\d+|const_\w+",
    re.IGNORECASE,
)


def titled_variables(loop: Loop, naming: Naming) -> list[tuple[LoopVariable, str]]:
    """Each variable with a title of its own. Those that never change come last."""
    ends = map(TensorRef.parse, naming.signature.outputs.values())
    origins = (origin_of(naming.root, tensor) for tensor in ends)
    keys = dict(zip(map(str, origins), naming.signature.outputs, strict=True))
    variables = sorted(loop.variables, key=lambda variable: variable.is_unchanged)
    titled, repeats = [], Counter[str]()
    for variable in variables:
        key = keys.get(f"{loop.outer.prefix}{_result(loop.outer, variable)}")
        title = key or next(filter(None, _titles(loop, variable, naming)))
        repeats[title] += 1
        titled.append((variable, title if repeats[title] == 1 else f"{title} ({repeats[title]})"))
    return titled


def argument_name(parameter: Site, naming: Naming) -> str:
    """An exporter makes up the names of parameters, so one goes by what it stands for."""
    body, node = parameter
    origin = origin_of(body, TensorRef(node.name))
    if origin and origin.site == parameter and body.caller and body.caller.node.role is Role.WHILE:
        for variable, title in titled_variables(while_loop(body.caller), naming):
            if TensorRef(node.name) == (
                variable.tested if body.role == "cond" else variable.current
            ):
                return title
    return naming.name(str(origin or parameter.path))


def _titles(loop: Loop, variable: LoopVariable, naming: Naming) -> Iterator[str | None]:
    """The most telling first."""
    start = variable.start and origin_of(loop.outer, variable.start)
    feeder = variable.following and origin_of(loop.body, variable.following)
    own = loop.condition.graph.nodes.get(variable.tested.node)
    if own is not None and (own.role is not Role.PARAMETER or own.name.count("_") < 2):
        yield _given_name(own)
    if start is not None:
        node = start.site.node
        is_public = node.role in INPUTS or node.role is Role.VARIABLE
        yield naming.name(start.site.path) if is_public else _given_name(node)
    result = _result(loop.outer, variable)
    for node in loop.outer.graph.consumers.get(result.node, ()):
        yield _given_name(node) if node.role is Role.IDENTITY and node.inputs == (result,) else None
    if feeder is not None and not variable.is_unchanged:
        yield _given_name(feeder.site.node)
        yield "counter" if _counts(feeder, start) else None
    if start is not None and (
        variable.is_unchanged or Trait.MAKES_CONTAINER in start.site.node.traits
    ):
        yield unfused(split_name(start.site.node.name)[1])
    if feeder is not None:
        yield f"from {_within_loop(unfused(feeder.site.node.name))}"
    yield variable.tested.node


def _given_name(node: Node) -> str | None:
    """The end of its name, if its author chose that."""
    name = split_name(node.name)[1].partition(";")[0]
    stem = re.sub(r"(_\d+)+$", "", name)
    is_after_op = len(stem) > 2 and node.op.lower().startswith(stem.replace("_", "").lower())
    is_after_op |= stem[:1].isupper() and not stem.isupper()
    return None if is_after_op or _UNNAMED.fullmatch(stem) else name


def _result(outer: Body, variable: LoopVariable) -> TensorRef:
    """The variable as it leaves the loop."""
    exits = (TensorRef(node.name) for node in variable.readers if node.role is Role.EXIT)
    return next(exits, TensorRef.parse(variable.name.removeprefix(outer.prefix)))


def _counts(feeder: SiteOutput, start: SiteOutput | None) -> bool:
    """Whether an integer starts at a constant, and has one added each time."""
    body, node = feeder.site
    terms = [start, *(origin_of(body, tensor) for tensor in node.inputs)]
    constants = [it.site for it in terms if it and it.site.node.role is Role.CONSTANT]
    dtypes = body.graph.output_dtypes(node)
    return Trait.ADDS in node.traits and len(constants) == 2 and dtypes in (("int32",), ("int64",))


def _within_loop(name: str) -> str:
    return "/".join(re.split(r"(?:^|/)while(?:_\d+)?/", name)[-1].split("/")[-2:])
