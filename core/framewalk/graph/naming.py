"""One signature of a model, by the names that its author gave.

A node's path stays its one identity. A name is what a person reads and types: a signature's key,
a tensor's name in its file, or the path without the nameless calls that TensorFlow wraps around a
function. Every name that `Naming.name` gives leads back to its node.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.traits import PASSING_ON, Role
from framewalk.wording import is_wrapper_name, short_path, split_name, unfused

_PATH_IN_TEXT = re.compile(r"[\w.\-/]*PartitionedCall[\w.\-/]*(?<![.\-/])(?::\d+)?")
_TENSOR_IN_TEXT = re.compile(r"(?<![^\s(\[])[^\s(\[]\S*:\d+")


@dataclass(frozen=True)
class ModelSignature:
    """Public names for the tensors of one way to call a model."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


def is_wrapper(node: Node) -> bool:
    """Whether this is a call that only its exporter named, and that so tells a reader nothing."""
    return node.role is Role.CALL and is_wrapper_name(node.name.rpartition("/")[2])


def is_wrapping(site: Site) -> bool:
    """Whether this node only takes values into or out of a wrapper, or is one."""
    body, node = site
    if body.caller is None or not is_wrapper(body.caller.node):
        return is_wrapper(node)
    is_return = "/" not in node.name and only_returns(body, node)
    return node.role is Role.PARAMETER or is_return or is_wrapper(node) or only_gathers(body, node)


def only_returns(body: Body, node: Node) -> bool:
    is_copy = node.role is Role.IDENTITY and len(node.inputs) == 1
    return is_copy and not body.graph.consumers[node.name]


def only_gathers(body: Body, node: Node) -> bool:
    """Whether this is the NoOp that makes a function's returns wait for its stateful ops."""
    if node.role is not Role.NO_OP or body.function is None:
        return False
    return all(only_returns(body, reader) for reader in body.graph.consumers[node.name])


class Naming:
    """Which nodes take part in one signature, and what each is called. Without one, all do."""

    def __init__(self, root: Body, key: str = "", signature: ModelSignature | None = None) -> None:
        self.root, self.key = root, key
        self.signature = signature or ModelSignature({}, {})
        ends = (*self.signature.inputs.items(), *self.signature.outputs.items())
        self._keys = {canonical(tensor): key for key, tensor in reversed(ends)}

    @cached_property
    def top_nodes(self) -> frozenset[str]:
        """The top-level nodes that the signature runs."""
        graph, fed = self.root.graph, set(map(TensorRef.parse, self.signature.inputs.values()))
        if not self.signature.outputs:
            return frozenset(graph.nodes)
        ends = [TensorRef.parse(tensor).node for tensor in self.signature.outputs.values()]
        return frozenset(graph.ancestors(ends, fed) | {tensor.node for tensor in fed})

    @cached_property
    def is_wrapped(self) -> bool:
        """Whether the signature is a function that TensorFlow 2 exported."""
        ends = (TensorRef.parse(tensor).node for tensor in self.signature.outputs.values())
        return any(is_wrapper(node) for end in ends if (node := self.root.graph.nodes.get(end)))

    def holds(self, site: Site) -> bool:
        top = site.top_level
        return top.body is self.root and top.node.name in self.top_nodes

    def bodies(self) -> Iterator[Body]:
        return (it for it in self.root.walk() if it.caller is None or self.holds(it.caller))

    def sites(self) -> Iterator[Site]:
        for body in self.bodies():
            for node in body.graph.nodes.values():
                if body is not self.root or node.name in self.top_nodes:
                    yield Site(body, node)

    # From a path to a name

    def name(self, path: str) -> str:
        """For the path of a node, a tensor or a name scope."""
        if key := self._keys.get(path):
            return key
        if self.root.stated_names:
            return self._stated_name(path)
        node, port = TensorRef.parse(path)
        if node == path and path in self.root.graph.nodes and (key := self._keys.get(f"{path}:0")):
            named = self.root.graph.nodes[path]
            is_sole = len(self.root.graph.output_dtypes(named)) == 1
            return key if is_sole or is_wrapper(named) else path
        name = node
        if "PartitionedCall" in node:
            name = self._short_names.get(node) or self._scope_name(node)
        return f"{name}:{port}" if port else name

    def _stated_name(self, path: str) -> str:
        """A node that goes by its only tensor's name takes that tensor's key too."""
        if name := self.file_names.get(path):
            return path if name in self.signature.inputs or name in self.signature.outputs else name
        node, first = self.root.graph.nodes.get(path), f"{path}:0"
        is_sole = node and len(node.stated_outputs) == 1 and self.file_names.get(first) == path
        return self._keys.get(first, path) if is_sole else path

    @cached_property
    def file_names(self) -> Mapping[str, str]:
        """By "path:port", each name that the file gives a tensor, after its call path."""
        longest_last = sorted(self.root.stated_names.items(), key=lambda it: len(it[0]))
        return {str(tensor): name for name, tensor in longest_last}

    def scope_and_title(self, path: str) -> tuple[str, str]:
        """Its name in two parts, for where there is little room."""
        name, site = self.name(path), self.root.site_at(self.root.tensor_at(path).node)
        prefix = site.body.prefix if site and name.startswith(site.body.prefix) else ""
        scope, title = split_name(name.removeprefix(prefix))
        return (prefix + scope).removesuffix("/"), unfused(title)

    def brief(self, path: str) -> str:
        """Its name, less those that a converter fused into it."""
        name = self.name(path)
        return "/".join(filter(None, self.scope_and_title(path))) if ";" in name else name

    def _scope_name(self, scope: str) -> str:
        if self.root.site_at(scope) is None:
            inside = (body for body in self.bodies() if body.caller)
            if any(f"{scope}/".startswith(body.prefix) for body in inside):
                return short_path(scope)
        return scope

    def in_text(self, text: str) -> str:
        """A message with names in place of its paths."""
        if self.root.stated_names:
            return _TENSOR_IN_TEXT.sub(lambda tensor: self.name(tensor[0]), text)
        return _PATH_IN_TEXT.sub(lambda path: self.name(path[0]), text)

    @cached_property
    def _short_names(self) -> dict[str, str]:
        return {site.path: name for name, site in reversed(self._by_short_name.items())}

    @cached_property
    def _by_short_name(self) -> dict[str, Site]:
        """With every wrapper left out where that is unambiguous, or else with the outer ones."""
        inner = [site for site in self.sites() if "PartitionedCall" in site.body.prefix]
        found: dict[str, Site] = {}
        taken = {*self.signature.inputs, *self.signature.outputs}
        for shorten in (short_path, _without_outer_wrappers, _without_outermost):
            rivals = defaultdict(list)
            for site in inner:
                rivals[shorten(site.path)].append(site)
            for name, sites in rivals.items():
                is_free = name not in taken and name not in found and not self.root.site_at(name)
                if is_free and (owner := _owner(sites)):
                    found[name] = owner
            named = set(found.values())
            inner = [site for site in inner if site not in named]
        return found

    # From a name to a node

    def find(self, name: str) -> Site | None:
        """The node of this signature with this name, or with this unique ending of one."""
        if site := self._by_short_name.get(name):
            return site
        if not self.key and not self._by_short_name:
            return None  # then a path's ending is all that it can be
        ending, names = f"/{name}", self._short_names
        matches = [
            site
            for site in self.sites()
            if site.path.endswith(ending) or names.get(site.path, "").endswith(ending)
        ]
        return matches[0] if len(matches) == 1 else None


def _without_outermost(path: str) -> str:
    first, _, rest = path.partition("/")
    return rest if rest and is_wrapper_name(first) else path


def _without_outer_wrappers(path: str) -> str:
    while (shorter := _without_outermost(path)) != path:
        path = shorter
    return path


def _owner(rivals: list[Site]) -> Site | None:
    """The innermost, if the others are only its wrappers' parameters and returns."""
    *others, last = sorted(rivals, key=lambda site: site.body.depth)
    around = list(last.body.outwards())[1:]
    return last if all(it.body in around and it.node.role in PASSING_ON for it in others) else None
