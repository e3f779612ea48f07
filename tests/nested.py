"""Random programs of nested calls, each with the same program written flat."""

import random
from dataclasses import dataclass, field

from tests.graphs import graph_def_of

INPUTS = ("a", "b", "c")
_OPS = ("AddV2", "Sub", "Mul", "Maximum")

BRANCHES = """
    x = Placeholder() dtype=int32
    y = Placeholder() dtype=int32
    flag = Placeholder() dtype=bool
    which = Placeholder() dtype=int32
    if = If(flag, x, y) Tcond=bool Tin=int32,int32 Tout=int32 then_branch=f else_branch=g
    case = Case(which, x, y) Tin=int32,int32 Tout=int32 branches=f,g
    def f(p, q) -> twice:z:0
    twice = AddV2(p, p) T=int32
    def g(p, q) -> square:z:0
    square = Mul(q, q) T=int32
"""


@dataclass
class Nested:
    """Every tensor of `text` is a node of `flat`, which is named by its path."""

    seed: int
    functions: list[str] = field(default_factory=list)
    flat: list[str] = field(default_factory=list)
    tensors: dict[str, str] = field(default_factory=dict)  # each with its twin in `flat`

    def __post_init__(self):
        self.rng = random.Random(self.seed)
        inputs = [f"{name} = Placeholder() dtype=int32" for name in INPUTS]
        self.flat += inputs
        lines, _ = self._body("", {name: name for name in INPUTS}, 0)
        self.text = "\n".join([*inputs, *lines, *self.functions])

    def graph_defs(self):
        return graph_def_of(self.text), graph_def_of("\n".join(self.flat))

    def _twin(self, tensor, op, *inputs):
        name = self.tensors[tensor] = tensor.replace(":", "_")
        self.flat.append(f"{name} = {op}({', '.join(inputs)}) T=int32")
        return name

    def _body(self, prefix, known, depth):
        """`known` gives the flat twin of each tensor that this body can name."""
        lines, rng = [], self.rng
        for index in range(rng.randint(2, 4)):
            name, path = f"n{index}", f"{prefix}n{index}"
            given = rng.choices(list(known), k=2)
            twins = [known[it] for it in given]
            if depth < 3 and rng.random() < 0.5:
                function, results = self._function(path, twins, depth)
                types = "Tin=int32,int32 Tout=int32,int32"
                lines.append(f"{name} = PartitionedCall({', '.join(given)}) {types} f={function}")
                for port, result in enumerate(results):
                    edge = f"{name}:output:{port}" if prefix else f"{name}:{port}"
                    known[edge] = self._twin(f"{path}:{port}", "Identity", result)
            else:
                op = rng.choice(_OPS)
                lines.append(f"{name} = {op}({', '.join(given)}) T=int32")
                known[f"{name}:z:0" if prefix else name] = self._twin(f"{path}:0", op, *twins)
        return lines, known

    def _function(self, path, arguments, depth):
        pairs = zip("pq", arguments, strict=True)
        parameters = {name: self._twin(f"{path}/{name}:0", "Identity", it) for name, it in pairs}
        lines, known = self._body(f"{path}/", parameters, depth + 1)
        results, name = self.rng.choices(list(known), k=2), path.replace("/", "_")
        self.functions += [f"def {name}(p, q) -> {', '.join(results)}", *lines]
        return name, [known[it] for it in results]

    def choose(self):
        """Tensors to fetch, at least one of them in a call, and others to feed."""
        inner = [name for name in self.tensors if "/" in name]
        if not inner:
            return [], []
        fetches = [self.rng.choice(inner), *self.rng.sample(list(self.tensors), 1)]
        return fetches, self.rng.sample(list(self.tensors), self.rng.randint(0, 3))
