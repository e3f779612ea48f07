"""What a node keeps of its ONNX file."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from framewalk.formats.converted import ConvertedNode
from framewalk.formats.sandbox import SideFiles

SEQUENCE, OPTIONAL, MAP = "sequence", "optional", "map"


class ValueKind(NamedTuple):
    """A tensor's dtype, and the containers around it, outermost first."""

    element: str | None = None
    wrappers: tuple[str, ...] = ()

    @property
    def dtype(self) -> str | None:
        return "variant" if self.wrappers else self.element

    @property
    def is_known(self) -> bool:
        return self.element is not None

    def within(self, wrapper: str) -> "ValueKind":
        return ValueKind(self.element, (wrapper, *self.wrappers))

    def without(self, wrapper: str) -> "ValueKind":
        return ValueKind(self.element, self.wrappers[self.wrappers[:1] == (wrapper,) :])


class Setting(NamedTuple):
    """What the nodes of one file or one function share."""

    opsets: Mapping[str, int]  # by domain
    ir_version: int
    functions: Mapping[tuple[str, str, str], Any]  # by domain, name and overload
    files: SideFiles


class OnnxNode(ConvertedNode):
    """Its source is a NodeProto, or None if ONNX leaves the node implicit."""

    __slots__ = ("captured", "kinds", "obstacle", "setting")

    setting: Setting
    kinds: tuple[ValueKind, ...]  # of its outputs
    captured: tuple[str, ...]  # the names by which its subgraphs read its last inputs

    @property
    def opset(self) -> int:
        domain = self.source.domain if self.source else ""
        return self.setting.opsets.get(domain, 0)

    @property
    def stated_attributes(self) -> Collection[str]:
        if self.source is None:
            return self.attrs.keys()
        stated = {attribute.name for attribute in self.source.attribute}
        return [name for name in self.attrs if name in stated or name in _OURS]


_OURS = frozenset({"domain", "value", "cond", "body", "f", "_output_shapes"})
