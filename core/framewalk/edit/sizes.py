"""For TensorFlow only: an input's shape, and the sizes that an exporter baked in after it.

Each round infers the shapes that now arrive, and corrects the sizes that no longer suit them.
An open axis is given a trial size meanwhile, which shows what depends on it.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import TypeAlias

from framewalk.analysis.hazards import Deployment, fixed_batches
from framewalk.analysis.reading import fact_of
from framewalk.edit.batches import Rebatching
from framewalk.edit.element_shapes import loosen_element_shapes, settle_element_shapes
from framewalk.edit.kinds import SetInputShape
from framewalk.edit.noted_shapes import sizes
from framewalk.edit.signatures import same_inputs
from framewalk.edit.workbench import Workbench
from framewalk.errors import LimitError, UnsupportedError, UsageError
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.origins import origin_of
from framewalk.graph.tensors import encode_shape
from framewalk.graph.traits import INPUTS
from framewalk.graph.types import format_shape
from framewalk.inference import Types
from framewalk.loaded_model import LoadedModel

Sizes: TypeAlias = tuple[int | None, ...]
Shapes: TypeAlias = Mapping[str, Sizes]  # by the input's path

_MAX_ROUNDS = 500
_TRIAL_BATCH, _TRIAL_SIZE = 2, 256


def set_input_shapes(bench: Workbench, edits: Sequence[SetInputShape]) -> None:
    """Together, since inputs that share a size can only change it at once."""
    old, new = {}, {}
    for edit in edits:
        site = bench.site(edit.path)
        for twin in same_inputs(bench.model, site):
            old[twin.path], new[twin.path] = _old_shape(bench.model, site, edit.shape), edit.shape
    loosened = loosen_element_shapes(bench, list(new))
    pairs = {path: list(zip(old[path], new[path], strict=True)) for path in new}
    # First the sizes that become others, and then those that become open.
    resized = {path: tuple(a and (b or a) for a, b in it) for path, it in pairs.items()}
    opened = {path: tuple(a and b for a, b in it) for path, it in pairs.items()}
    for start, end in ((old, resized), (resized, opened)):
        if start != end:
            _Resizing(bench, start, end, new).run()
    _declare(bench, new)
    settle_element_shapes(bench, loosened)
    bench.commit()


def _old_shape(model: LoadedModel, site: Site, new: Sizes) -> Sizes:
    """With the batch size that a later node insists on, where the input leaves it open."""
    old = sizes(site.node.declared_shape)
    if any(size is not None and not 0 < size < 2**31 for size in new):
        raise UsageError("A size is from 1 to 2,147,483,647, or open. Correct it.", site.path)
    if old is None:
        return (None,) * len(new)
    if len(old) != len(new):
        message = f"It has {len(old)} axes, as in {format_shape(old)}. Give a size for each."
        raise UsageError(message, site.path)
    if old[:1] == (None,):
        after = model.graph.descendants([site.path])
        for size, holders in fixed_batches(Deployment(model.file, model.root, model.infer())):
            readers = (it.reader.top_level.node.name for it in holders if it.reader)
            if not any(it.site.node.role in INPUTS for it in holders) and after & {*readers}:
                return (size, *old[1:])
    return old


def _declare(bench: Workbench, shapes: Shapes) -> Types:
    for path, shape in shapes.items():
        body, node = bench.site(path)
        bench.at(body).change(node).attr["shape"].shape.CopyFrom(encode_shape(shape))
    bench.commit()
    return bench.model.infer()


class _Resizing:
    """One change of the inputs' fixed sizes: either all to other sizes, or all to open ones."""

    def __init__(self, bench: Workbench, old: Shapes, new: Shapes, final: Shapes) -> None:
        self._bench = bench
        self._opens = any(new[path].count(None) > old[path].count(None) for path in new)
        start, self._end = {}, {}
        for path, was in old.items():
            trial = (_TRIAL_BATCH, *[_TRIAL_SIZE] * len(was))
            start[path] = tuple(
                a or b or c for a, b, c in zip(was, final[path], trial, strict=False)
            )
            triples = zip(was, new[path], start[path], strict=True)
            self._end[path] = tuple(b or c * (2 if a else 1) for a, b, c in triples)
        self._declared = _declare(bench, old)
        self._before = self._declared if start == old else _declare(bench, start)
        firsts = ((it[0], self._end[path][0]) for path, it in start.items() if it)
        self._batches = [
            Rebatching(bench, self._before, was, size, self._opens)
            for was, size in dict.fromkeys(firsts)
            if was != size
        ]

    def run(self) -> None:
        bench = self._bench
        ops = ("Reshape", "EnsureShape", "Slice", "StridedSlice")
        paths = [it.path for it in bench.sites_after(self._end) if it.node.op in ops]
        for _ in range(_MAX_ROUNDS):
            now = _declare(bench, self._end)
            faults = [
                path
                for path, error in now.errors.items()
                if path not in self._before.errors and not isinstance(error, UnsupportedError)
            ]
            corrected = [self._correct(bench.site(path), now) for path in paths]
            if not any(corrected) and not any(it.correct(faults, now) for it in self._batches):
                break
        else:
            raise LimitError("The sizes do not settle. Export the model with the new shape.")
        for path in faults:
            shapes = " and ".join(dict.fromkeys(map(format_shape, self._end.values())))
            reason = bench.model.naming.in_text(now.errors[path].message)
            raise UsageError(f"It needs the old shape, and would fail on {shapes}. {reason}", path)

    def _correct(self, site: Site, now: Types) -> bool:
        """Whether it had to be changed."""
        body, node = site
        own = TensorRef(node.name)
        was, gave = (_whole(self._before, site, it) for it in (node.inputs[0], own))
        given = _whole(now, site, node.inputs[0])
        if was is None or gave is None or given is None or len(was) != len(given):
            return False
        if node.op.endswith("Slice"):
            changed = [axis for axis, size in enumerate(was) if size != given[axis]]
            return self._slice_whole(site, was, changed)
        wanted = given if node.op == "EnsureShape" else _regrouped(was, gave, given)
        has_failed = site.path in now.errors
        if wanted is None or (
            not has_failed and (_whole(now, site, own) == wanted or _measures(site))
        ):
            return False
        declared = sizes(fact_of(self._declared, body, own).shape) or (None,) * len(wanted)
        shape = tuple(
            None if stated is None or (self._opens and size != old) else size
            for stated, old, size in zip(declared, gave, wanted, strict=True)
        )
        if node.op == "EnsureShape":
            for changes, each in self._bench.each(site):
                changes.change(each).attr["shape"].shape.CopyFrom(encode_shape(shape))
        elif shape.count(None) > 1:
            raise UsageError(
                f"It would have to give {format_shape(shape)}, and a Reshape works out only one "
                "size. Give the input more of its sizes.",
                site.path,
            )
        else:
            self._bench.set_shape_input(site, 1, shape)
        return True

    def _slice_whole(self, site: Site, was: tuple[int, ...], changed: list[int]) -> bool:
        """A slice that took all of an axis, by stating its size, goes on taking all of it."""
        body, node = site
        origins = (origin_of(body, tensor) for tensor in node.inputs[1:])
        literals = [it and it.site.node.attrs.get("value") for it in origins]
        if not all(literals) or node.attrs.get("ellipsis_mask") or node.attrs.get("new_axis_mask"):
            return False
        begin, end, *strides = (it.array.ravel().tolist() for it in literals if it)
        masked = node.attrs.get("end_mask", 0) | node.attrs.get("shrink_axis_mask", 0)
        whole = [
            axis
            for axis in changed
            if (begin[axis:][:1], end[axis:][:1]) == ([0], [was[axis]]) and was[axis] > 1
            if not masked >> axis & 1 and all(it[axis] == 1 for it in strides)
        ]
        if whole and strides:
            for changes, each in self._bench.each(site):
                changes.change(each).attr["end_mask"].i |= sum(1 << axis for axis in whole)
        elif whole:
            size = [None if axis in whole else it for axis, it in enumerate(end)]
            self._bench.set_shape_input(site, 2, size)
        return bool(whole)


def _whole(types: Types, site: Site, tensor: TensorRef) -> tuple[int, ...] | None:
    """Its shape, if all of it is known."""
    fact = fact_of(types, site.body, tensor)
    return None if fact.size is None else tuple(map(int, fact.shape or ()))  # type: ignore[arg-type]


def _measures(site: Site) -> bool:
    """Whether a Reshape works its shape out from a tensor's, and so looks after itself."""
    body, node = site
    tensors = list(node.inputs[1:])
    for tensor in tensors:
        source = body.graph.nodes.get(tensor.node)
        if source is None or source.op in ("Shape", "ShapeN", "Size", "_Arg"):
            return True
        tensors += [it for it in source.inputs if it not in tensors]
    return False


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
    spans = list(enumerate(pairwise(ends)))
    for axis, (old, new) in enumerate(zip(was, given, strict=True)):
        low, high = starts[axis : axis + 2]
        ones = starts[:axis].count(low) if old == 1 else 0  # the axes of size 1 just before it
        same = [place for place, span in spans if span == (low, high)][ones:]
        around = [place for place, (a, b) in spans if a <= low < b or a < low <= high <= b]
        within = [place for place, (a, b) in spans if low < a < b and a < high]
        around.sort(key=lambda place: ends[place + 1] <= low)
        fitting = (it for it in (*same, *around, *within) if result[it] * new % old == 0)
        if (place := next(fitting, None)) is not None:
            result[place] = result[place] * new // old
    return tuple(result) if math.prod(result) == math.prod(given) else None
