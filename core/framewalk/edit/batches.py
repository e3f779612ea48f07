"""For TensorFlow only: tensors that are made with a batch size, such as a loop's first state."""

from collections.abc import Iterator, Sequence

from framewalk.analysis.reading import fact_of
from framewalk.edit.workbench import Rewiring, Workbench
from framewalk.errors import UsageError
from framewalk.extract.draft import node_def
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import INPUTS, Role, Trait
from framewalk.inference import Types

# The input in which each of these takes the size of its result.
_SHAPE_INPUTS = {
    **dict.fromkeys(("Fill", "Empty", "Conv2DBackpropInput", "Conv3DBackpropInputV2"), 0),
    **dict.fromkeys(("RandomUniform", "RandomStandardNormal", "TruncatedNormal"), 0),
    **dict.fromkeys(("StatelessRandomUniformV2", "StatelessRandomNormalV2"), 0),
    **dict.fromkeys(("BroadcastTo", "Tile"), 1),
}


class Rebatching:
    """Changes one batch size, only in the nodes that lead to a fault. `opens` lets it be any."""

    def __init__(self, bench: Workbench, before: Types, old: int, new: int, opens: bool) -> None:
        self._bench, self._before = bench, before
        self._old, self._new, self._opens = old, new, opens

    def correct(self, faults: list[str], now: Types) -> bool:
        """Whether there was any to change."""
        bench = self._bench
        earlier = {site.node: site for path in faults for site in _leading_to(bench.site(path))}
        found = {
            site: rest for site in earlier.values() if (rest := self._rest(site, now)) is not None
        }
        for site, rest in found.items():
            leader = self._leader(site, now) if self._opens else None
            for changes, node in bench.each(site):
                place, waits = _SHAPE_INPUTS.get(node.op), changes.waits(node)
                dtype = "int32" if place is None else node.input_dtypes[place] or ""
                if leader:
                    source = bench.copies.node_in(changes.body, leader)
                    shape = _batch_and(changes, node.name, source, rest, dtype, waits)
                else:
                    shape = changes.constant(f"{node.name}/shape", [self._new, *rest], dtype, waits)
                if place is None:
                    _fill(changes, node, shape, waits)
                else:
                    changes.change(node).input[place] = shape
        return bool(found)

    def _rest(self, site: Site, now: Types) -> tuple[int, ...] | None:
        """The sizes that it states after the old batch size; None if it does not state that."""
        body, node = site
        stated = None
        if node.op in _SHAPE_INPUTS:
            stated = fact_of(now, body, node.inputs[_SHAPE_INPUTS[node.op]]).as_ints()
        elif node.role is Role.CONSTANT and node.attrs["value"].shape[:1] == (self._old,):
            value = node.attrs["value"].array
            is_state = value.size and (value == value.flat[0]).all() and not _is_weight(site)
            stated = value.shape if is_state else None
        was = fact_of(self._before, body, TensorRef(node.name)).shape
        return stated[1:] if stated and was and stated[0] == was[0] == self._old else None

    def _leader(self, site: Site, now: Types) -> Site:
        """An input of the same body, whose first size is the batch's."""
        body = site.body
        for node in body.graph.nodes.values():
            if node.role in INPUTS or node.role is Role.PARAMETER:
                was, shape = (
                    fact_of(it, body, TensorRef(node.name)).shape for it in (self._before, now)
                )
                if was and shape and (was[0], shape[0]) == (self._old, self._new):
                    return Site(body, node)
        message = "It holds the batch size, which no input of its function gives. Choose a size."
        raise UsageError(message, site.path)


def _fill(changes: Rewiring, constant: Node, shape: str, waits: list[str]) -> None:
    name, literal = constant.name, constant.attrs["value"]
    value = changes.constant(f"{name}/value", literal.array.flat[0], literal.dtype, waits)
    changes.put(node_def("Fill", name, [shape, value], T=literal.dtype, index_type="int32"))


def _batch_and(
    changes: Rewiring, name: str, leader: Node, rest: Sequence[int], dtype: str, waits: list[str]
) -> str:
    """A shape of the leader's first size, and then `rest`."""

    def add(op: str, *inputs: str, **attrs: object) -> str:
        return changes.output(changes.add(op, f"{name}/{op}", *inputs, **attrs))

    def constant(value: object, kind: str = "int32") -> str:
        return changes.constant(f"{name}/Const", value, kind, waits)

    source = changes.edge(TensorRef(leader.name))
    whole = add("Shape", source, *waits, T=leader.output_dtypes[0], out_type=dtype)
    batch = add("Slice", whole, constant([0]), constant([1]), T=dtype, Index="int32")
    return add("ConcatV2", batch, constant(rest, dtype), constant(0), T=dtype, N=2, Tidx="int32")


def _is_weight(site: Site) -> bool:
    """A bias or a kernel of zeros, whose first size may be the batch's by chance."""
    body, node = site
    names = [node.name]
    for name in names:
        for reader in body.graph.consumers[name]:
            if Trait.LAYER in reader.traits and reader.inputs[0].node != name:
                return True
            names += [reader.name] * (reader.role is Role.IDENTITY and reader.name not in names)
    return len(node.attrs["value"].shape) < 2


def _leading_to(site: Site) -> Iterator[Site]:
    """In its own body, and in those around it."""
    for body, node in site.outwards():
        names = body.graph.ancestors([node.name])
        yield from (Site(body, it) for name, it in body.graph.nodes.items() if name in names)
