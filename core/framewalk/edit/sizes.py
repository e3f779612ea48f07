"""For TensorFlow only: an input's shape, and the sizes that an exporter baked in after it.

Each round infers the shapes that now arrive, and corrects the sizes that no longer suit them.
An open axis is given a trial size meanwhile, which shows what depends on it.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import TypeAlias

import numpy as np

from framewalk.edit.element_shapes import loosen_element_shapes, settle_element_shapes
from framewalk.edit.kinds import SetInputShape
from framewalk.edit.noted_shapes import sizes
from framewalk.edit.reach import Downstream, fact_at, set_operand
from framewalk.edit.signatures import same_inputs
from framewalk.edit.workbench import Rewiring, Workbench
from framewalk.errors import LimitError, UnsupportedError, UsageError
from framewalk.extract.draft import node_def
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.tensors import encode_shape
from framewalk.graph.traits import INPUTS, Role, Trait
from framewalk.graph.types import format_shape
from framewalk.inference import Types, infer

Sizes: TypeAlias = tuple[int | None, ...]

_MAX_ROUNDS = 500
_TRIAL_BATCH, _TRIAL_SIZE = 2, 256
# The input in which each of these takes the shape of its result.
_SHAPE_OPERANDS = {
    **dict.fromkeys(("Fill", "Conv2DBackpropInput", "Conv3DBackpropInputV2", "Empty"), 0),
    **dict.fromkeys(("RandomUniform", "RandomStandardNormal", "TruncatedNormal"), 0),
    **dict.fromkeys(("StatelessRandomUniformV2", "StatelessRandomNormalV2"), 0),
    "BroadcastTo": 1,
}


def set_input_shape(bench: Workbench, edit: SetInputShape) -> None:
    site, new = bench.site(edit.path), edit.shape
    inputs = [it.path for it in same_inputs(bench.model, site)]
    old = sizes(site.node.declared_shape)
    if any(size is not None and not 0 < size < 2**31 for size in new):
        raise UsageError("A size is from 1 to 2,147,483,647, or open. Correct it.", site.path)
    if old is not None and len(old) != len(new):
        message = f"It has {len(old)} axes, as in {format_shape(old)}. Give a size for each."
        raise UsageError(message, site.path)
    old = old or (None,) * len(new)
    loosened = loosen_element_shapes(bench, inputs)
    # First the sizes that become others, and then those that become open.
    resized = tuple(was and (size or was) for was, size in zip(old, new, strict=True))
    opened = tuple(was and size for was, size in zip(old, new, strict=True))
    for start, end in ((old, resized), (resized, opened)):
        if start != end:
            _Resizing(bench, inputs, start, end, new).run()
            _declare(bench, inputs, end)
    _declare(bench, inputs, new)
    settle_element_shapes(bench, loosened)


def _declare(bench: Workbench, inputs: list[str], shape: Sizes) -> None:
    for body, node in map(bench.site, inputs):
        bench.at(body).change(node).attr["shape"].shape.CopyFrom(encode_shape(shape))
    bench.commit()


class _Resizing:
    """One change of an input's fixed sizes: either all to other sizes, or all to open ones."""

    def __init__(
        self, bench: Workbench, inputs: list[str], old: Sizes, new: Sizes, final: Sizes
    ) -> None:
        self._bench, self._inputs = bench, inputs
        trial = [size or (_TRIAL_SIZE if axis else _TRIAL_BATCH) for axis, size in enumerate(final)]
        self._start = [was or size for was, size in zip(old, trial, strict=True)]
        self._end = [
            size or start * (2 if was else 1)
            for was, size, start in zip(old, new, self._start, strict=True)
        ]
        self._opens = new.count(None) > old.count(None)
        self._declared = bench.model.infer()
        self._before = self._declared if None not in old else self._infer(self._start)
        self._batches: set[str] = set()  # the nodes whose leading size has been changed

    def _infer(self, shape: Sequence[int]) -> Types:
        _declare(self._bench, self._inputs, tuple(shape))
        return infer(self._bench.model.root)

    def run(self) -> None:
        bench, reach = self._bench, Downstream(self._bench.model.root, self._inputs)
        paths = [it.path for it in reach.sites() if it.node.op in ("Reshape", "EnsureShape")]
        for _ in range(_MAX_ROUNDS):
            now = self._infer(self._end)
            wrong = {bench.site(it).node: found for it in paths if (found := self._wrong(it, now))}
            faults = [
                path
                for path, error in now.errors.items()
                if path not in self._before.errors and not isinstance(error, UnsupportedError)
            ]
            for site, shape in wrong.values():
                self._reshape(site, shape)
            if not wrong and not self._rebatch(faults, now):
                break
        else:
            raise LimitError("Its sizes do not settle. Export it with this shape.", self._inputs[0])
        for path in faults:
            reason = bench.model.naming.in_text(now.errors[path].message)
            message = f"It needs the input's old shape: with {format_shape(tuple(self._end))} it"
            raise UsageError(f"{message} would fail. {reason}", path)

    def _wrong(self, path: str, now: Types) -> tuple[Site, tuple[int, ...]] | None:
        """The shape that a node should give, if it does not."""
        site = self._bench.site(path)
        source, own = site.node.inputs[0], TensorRef(site.node.name)
        was, gave, given, gives = (
            sizes(fact_at(types, site.body, it).shape)
            for types in (self._before, now)
            for it in (source, own)
        )
        if was is None or gave is None or given is None or None in (*was, *gave, *given):
            return None
        is_followed = path not in now.errors and self._is_computed(site)
        if len(was) != len(given) or is_followed:
            return None
        wanted = given if site.node.op == "EnsureShape" else _regrouped(was, gave, given)  # type: ignore[arg-type]
        is_right = gives == wanted and path not in now.errors
        return None if wanted is None or is_right else (site, wanted)  # type: ignore[return-value]

    def _is_computed(self, site: Site) -> bool:
        """Whether a Reshape takes its shape from a tensor's, and so looks after itself."""
        if site.node.op != "Reshape":
            return False
        graph = site.body.graph
        sources = [graph.nodes.get(site.node.inputs[1].node)]
        for node in sources:
            if node is None or node.op in ("Shape", "ShapeN", "Size"):
                return True
            sources += [
                found for it in node.inputs if (found := graph.nodes.get(it.node)) not in sources
            ]
        return False

    def _reshape(self, site: Site, wanted: tuple[int, ...]) -> None:
        own = TensorRef(site.node.name)
        declared = sizes(fact_at(self._declared, site.body, own).shape) or (None,) * len(wanted)
        gave = fact_at(self._before, site.body, own).shape or ()
        shape = tuple(
            None if stated is None or (self._opens and size != was) else size
            for stated, was, size in zip(declared, gave, wanted, strict=True)
        )
        if site.node.op == "EnsureShape":
            for changes, node in self._bench.each(site):
                changes.change(node).attr["shape"].shape.CopyFrom(encode_shape(shape))
        elif shape.count(None) > 1:
            raise UsageError(
                f"It would have to give {format_shape(shape)}, and a Reshape works out only one "
                "size. Give the input more of its sizes.",
                site.path,
            )
        else:
            set_operand(self._bench, site, 1, shape)

    def _rebatch(self, faults: list[str], now: Types) -> bool:
        """Change the batch of the filled tensors that lead to a fault, such as a first state."""
        bench, old, new = self._bench, self._start[0], self._end[0]
        done = {bench.site(it).node for it in self._batches}
        found = {
            site.node: site
            for path in (faults if old != new else ())
            for site in _before(bench.site(path))
            if site.node not in done and self._holds_batch(site, now)
        }
        for site in found.values():
            self._batches.add(site.path)
            rest = fact_at(now, site.body, TensorRef(site.node.name)).shape[1:]  # type: ignore[index]
            leader = self._leader(site, now) if self._opens else None
            for changes, node in bench.each(site):
                waits = changes.waits(node)
                dtype = (
                    "int32"
                    if node.role is Role.CONSTANT
                    else node.input_dtypes[_SHAPE_OPERANDS[node.op]] or ""
                )
                if leader:
                    source = bench.copies.node_in(changes.body, leader)
                    shape = _batch_and(changes, node, source, rest, dtype, waits)
                else:
                    shape = changes.constant(f"{node.name}/shape", [new, *rest], dtype, waits)
                if node.role is Role.CONSTANT:
                    literal = node.attrs["value"]
                    value = changes.constant(
                        f"{node.name}/value", literal.array.flat[0], literal.dtype, waits
                    )
                    changes.put(
                        node_def(
                            "Fill", node.name, [shape, value], T=literal.dtype, index_type=dtype
                        )
                    )
                else:
                    changes.change(node).input[_SHAPE_OPERANDS[node.op]] = shape
        return bool(found)

    def _holds_batch(self, site: Site, now: Types) -> bool:
        body, node = site
        if node.role is not Role.CONSTANT and node.op not in _SHAPE_OPERANDS:
            return False
        was = sizes(fact_at(self._before, body, TensorRef(node.name)).shape)
        if not was or None in was or was[0] != self._start[0]:
            return False
        if node.role is not Role.CONSTANT:
            operand = fact_at(now, body, node.inputs[_SHAPE_OPERANDS[node.op]])
            return operand.as_ints() == was
        value = node.attrs["value"].array
        return bool(value.size and np.all(value == value.flat[0])) and not _is_weight(site)

    def _leader(self, site: Site, now: Types) -> Site:
        """An input of the same body, whose leading size is the batch."""
        for node in site.body.graph.nodes.values():
            if node.role in INPUTS or node.role is Role.PARAMETER:
                was, shape = (
                    fact_at(it, site.body, TensorRef(node.name)).shape for it in (self._before, now)
                )
                if was and shape and (was[0], shape[0]) == (self._start[0], self._end[0]):
                    return Site(site.body, node)
        raise UsageError(
            "It holds the batch size, which no input here gives. Fix a size.", site.path
        )


def _batch_and(
    changes: Rewiring,
    node: Node,
    leader: Node,
    rest: Sequence[object],
    dtype: str,
    waits: list[str],
) -> str:
    """A shape of the leader's first size, and then `rest`."""
    name, output = node.name, changes.output
    edge, kind = changes.edge(TensorRef(leader.name)), leader.output_dtypes[0]
    whole = output(
        changes.add("Shape", f"{name}/input_shape", edge, *waits, T=kind, out_type=dtype)
    )
    first, one = (
        changes.constant(f"{name}/{key}", [it], "int32", waits)
        for key, it in (("begin", 0), ("size", 1))
    )
    batch = output(changes.add("Slice", f"{name}/batch", whole, first, one, T=dtype, Index="int32"))
    others = changes.constant(f"{name}/rest", list(rest), dtype, waits)
    axis = changes.constant(f"{name}/axis", 0, "int32", waits)
    return output(
        changes.add("ConcatV2", f"{name}/shape", batch, others, axis, T=dtype, N=2, Tidx="int32")
    )


def _is_weight(site: Site) -> bool:
    """A bias or a kernel of zeros, whose first size may be the batch's by chance."""
    body, node = site
    readers = body.graph.consumers[node.name]
    is_operand = any(Trait.LAYER in it.traits and it.inputs[0].node != node.name for it in readers)
    return is_operand or len(node.attrs["value"].shape) < 2


def _before(site: Site) -> Iterator[Site]:
    """The nodes that lead to this one, in its own body and in those around it."""
    for body, node in site.outwards():
        for name in body.graph.ancestors([node.name]):
            yield Site(body, body.graph.nodes[name])


def _regrouped(
    was: Sequence[int], gave: Sequence[int], given: Sequence[int]
) -> tuple[int, ...] | None:
    """What a Reshape that made `gave` of `was` should make of `given`.

    Each axis of the input that changed scales the axis of the result that it went into.
    """
    if 0 in was or math.prod(was) != math.prod(gave):
        return None
    result = list(gave)
    starts, ends = ([1, *accumulate(it, mul)] for it in (was, gave))
    for axis, (old, new) in enumerate(zip(was, given, strict=True)):
        if old == new:
            continue
        low, high = starts[axis], starts[axis + 1]
        spans = list(enumerate(pairwise(ends)))
        ones = sum(starts[it] == low and was[it] == 1 for it in range(axis))
        same = [i for i, span in spans if span == (low, high)][ones * (old == 1) :]
        around = [i for i, (a, b) in spans if a <= low < b or (old == 1 and low == b == ends[-1])]
        within = [i for i, (a, b) in spans if a < high and b > low and a < b]
        fitting = (i for i in (*same, *around, *within) if result[i] * new % old == 0)
        if (place := next(fitting, None)) is None:
            return None
        result[place] = result[place] * new // old
    return tuple(result)
