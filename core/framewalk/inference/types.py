"""The result of inference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.types import Shape, TensorType
from framewalk.ops.facts import Fact


@dataclass(eq=False, repr=False)
class Types(Mapping[str, TensorType]):
    """The type of every tensor, by "path:port". As a key, "path" means "path:0"."""

    root: Body
    facts: dict[str, list[Fact]] = field(default_factory=dict)  # by path, one per output
    # By path. An OpError or a GraphError means that the node fails whenever it runs; an
    # UnsupportedError, only that it could not be typed.
    errors: dict[str, FramewalkError] = field(default_factory=dict)
    from_file: set[str] = field(default_factory=set)  # tensors whose shape rests on the file's word
    given: set[str] = field(default_factory=set)  # tensors whose shape the user gave
    # For a loop variable (a Merge's output, or a While's): its shape before and after an iteration.
    changes: dict[str, tuple[Shape, Shape]] = field(default_factory=dict)
    writers: dict[str, dict[Site, None]] = field(default_factory=dict)  # of each resource's cell
    aliases: Mapping[str, str] = field(default_factory=dict)  # public names of tensors

    def fact(self, name: str) -> Fact:
        named = self.root.stated_names.get(name)
        path, port = named or (TensorRef(name) if name in self.facts else TensorRef.parse(name))
        if path not in self.facts and name in self.aliases:
            path, port = TensorRef.parse(self.aliases[name])
        outputs = self.facts.get(path, ())
        if port >= len(outputs):
            raise KeyError(name)
        return outputs[port]

    def __getitem__(self, name: str) -> TensorType:
        fact = self.fact(name)
        return TensorType(fact.dtype, fact.shape)

    def __iter__(self) -> Iterator[str]:
        return (
            f"{path}:{port}" for path, facts in self.facts.items() for port in range(len(facts))
        )

    def __len__(self) -> int:
        return sum(map(len, self.facts.values()))

    def __repr__(self) -> str:
        return f"<types of {len(self)} tensors>"
