"""Loop, Scan and SequenceMap as a loop with a condition and a body, as TensorFlow's are.

The variables are, in order: those that the file carries, a list for each output that gains an
item in every iteration, the counter, and the rest. So a carried value keeps its output's number.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto

from framewalk.formats.onnx.nodes import SEQUENCE, ValueKind
from framewalk.formats.onnx.scope import Readable, Scope, captured_by
from framewalk.formats.onnx.tensors import text
from framewalk.graph.nodes import TensorRef
from framewalk.graph.types import Shape

_COUNT, _TRUTH = ValueKind("int64"), ValueKind("bool")
_UNKNOWN = Readable(TensorRef(""))


class _Gathered(NamedTuple):
    """An output of the body whose values are gathered."""

    item: Readable
    shape: Shape  # as stated, which is all that there is to go by if no iteration runs


class LoopReader:
    """One node. Each of its three methods gives False if the node does not fit its body."""

    def __init__(
        self,
        scope: Scope,
        name: str,
        proto: NodeProto,
        attrs: dict[str, Any],
        graph: GraphProto,
        fill: Callable[[Scope], None],
    ) -> None:
        self.outer, self.name, self.proto, self.attrs, self.fill = scope, name, proto, attrs, fill
        self.body = scope.inner(graph)
        self.given = [scope.edge(text(it)) if it else None for it in proto.input]
        self.taken = [text(it.name) for it in graph.input]
        self.returned = [text(it.name) for it in graph.output]
        self.results = [text(it) for it in proto.output]
        self.starts: list[Readable] = []
        self.currents: list[Readable] = []

    def loop(self) -> bool:
        limit, condition, *starts = [*self.given, None, None][: max(len(self.given), 2)]
        count = len(starts)
        if None in starts or len(self.taken) != count + 2 or len(self.returned) <= count:
            return False
        (counter, goes_on, *carried), (verdict, *following) = self.taken, self.returned
        if not count <= len(self.results) <= len(following):
            return False
        self._begin(carried, starts, following[count : len(self.results)])
        step = self._counter(counter)
        truth = self._variable(goes_on, condition or self._first(goes_on, True, "cond"), goes_on)
        most = self._variable("trip_count", limit) if limit else None
        items = self._read_body(following[count : len(self.results)])
        ends = {truth: self.body.edge(verdict)}
        self._finish(following[:count], items, step, most, ends, truth)
        return True

    def scan(self) -> bool:
        scanned = self.attrs.get("num_scan_inputs")
        if not isinstance(scanned, int) or not 0 < scanned <= len(self.given) or None in self.given:
            return False
        count = len(self.given) - scanned
        if len(self.taken) != len(self.given):
            return False
        if not count <= len(self.results) <= len(self.returned):
            return False
        slices = [
            self.outer.implicit(
                f"{self.name}/{self.taken[count + at]}_slices",
                "ScanSlices",
                [edge],
                edge.kind.within(SEQUENCE),
                axis=self._listed("scan_input_axes", at),
                reverse=self._listed("scan_input_directions", at),
            )
            for at, edge in enumerate(filter(None, self.given[count:]))
        ]
        self._over(count, slices)
        return True

    def sequence_map(self) -> bool:
        given = [edge for edge in self.given if edge]
        if not given or len(given) != len(self.taken) or SEQUENCE not in given[0].kind.wrappers:
            return False
        if len(self.results) > len(self.returned):
            return False
        self._over(0, given)
        return True

    def _over(self, count: int, sources: Sequence[Readable]) -> None:
        """The body takes `count` carried values, and then an item of each source that is a list."""
        gathered = self.returned[count : len(self.results)]
        self._begin(self.taken[:count], self.given[:count], gathered)
        step = self._counter("")
        lists = [edge for edge in sources if edge.kind.wrappers]
        length = self.outer.implicit(f"{self.name}/length", "ScanLength", lists, _COUNT)
        most = self._variable("length", length)
        for tensor, source in zip(self.taken[count:], sources, strict=True):
            if not source.kind.wrappers:
                self._variable(tensor, source, tensor)
                continue
            items = self.currents[self._variable(f"{tensor}_slices", source)]
            outputs = [(tensor, source.kind.without(SEQUENCE))]
            name = self.body.end_names[tensor]
            self.body.add(name, "SequenceAt", [items, self.currents[step]], outputs)
        self._finish(self.returned[:count], self._read_body(gathered), step, most, {})

    def _listed(self, attribute: str, place: int) -> int:
        listed = self.attrs.get(attribute)
        found = listed[place] if isinstance(listed, tuple) and place < len(listed) else 0
        return found if isinstance(found, int) else 0

    def _variable(
        self, wish: str, start: Readable, tensor: str = "", is_fixed: bool = False
    ) -> int:
        self.starts.append(start)
        self.currents.append(self.body.parameter(wish, start, tensor, is_fixed))
        return len(self.starts) - 1

    def _begin(
        self, carried: Sequence[str], starts: Sequence[Readable | None], gathered: Sequence[str]
    ) -> None:
        for tensor, start in zip(carried, starts, strict=True):
            self._variable(tensor, start or _UNKNOWN, tensor)
        for tensor in gathered:  # its start waits until its dtype is known
            items = _UNKNOWN._replace(kind=ValueKind("variant"))
            self._variable(f"{tensor.removesuffix(':0')}_list", items)

    def _first(self, tensor: str, value: int | bool, wish: str) -> Readable:
        """ONNX Runtime makes it a vector if the body says that it has axes."""
        shape = (1,) if self.body.stated(tensor)[1] else ()
        return self.outer.literal(f"{self.name}/{wish}", np.full(shape, value))

    def _counter(self, tensor: str) -> int:
        return self._variable("iteration", self._first(tensor, 0, "iteration"), tensor)

    def _read_body(self, gathered: Sequence[str]) -> list[_Gathered]:
        for tensor in captured_by(self.proto):
            self._variable(tensor, self.outer.edge(tensor), tensor, is_fixed=True)
        self.fill(self.body)
        return [_Gathered(self.body.edge(it), self.body.stated(it)[1]) for it in gathered]

    def _finish(
        self,
        following: Sequence[str],
        gathered: Sequence[_Gathered],
        step: int,
        most: int | None,
        others: dict[int, Readable],
        truth: int | None = None,
    ) -> None:
        body, outer, count = self.body, self.outer, len(following)
        ends = dict(enumerate(self.currents)) | dict(enumerate(map(body.edge, following))) | others
        for at, (item, _) in enumerate(gathered, count):
            kind, title = item.kind.within(SEQUENCE), body.parameters[at]
            self.starts[at] = outer.implicit(f"{self.name}/{title}", "SequenceEmpty", [], kind)
            ends[at] = body.implicit(f"{title}_append", "SequenceInsert", [ends[at], item], kind)
        one = body.literal("next_iteration/one", 1)
        ends[step] = body.implicit("next_iteration", "LoopAdd", [ends[step], one], _COUNT)
        attrs = self.attrs | {
            "cond": self._condition(step, most, truth),
            "body": body.as_function(f"{self.name}_body", list(ends.values())),
        }
        is_stacked = self.proto.op_type != "SequenceMap"
        names = self.results[:count] if is_stacked else self.results
        kinds = [
            end.kind if end.kind.is_known else start.kind
            for end, start in zip(ends.values(), self.starts, strict=True)
        ]
        outputs = [("".join(names[at : at + 1]), kind) for at, kind in enumerate(kinds)]
        edges = outer.add(self.name, self.proto.op_type, self.starts, outputs, self.proto, attrs)
        for at, (item, shape) in enumerate(gathered if is_stacked else ()):
            if tensor := self.results[count + at]:
                outer.implicit(
                    f"{self.name}/{body.parameters[count + at]}_stack",
                    "ScanStack",
                    [edges[count + at]],
                    item.kind,
                    tensor,
                    axis=self._listed("scan_output_axes", at),
                    reverse=self._listed("scan_output_directions", at),
                    shape=shape,
                )

    def _condition(self, step: int, most: int | None, truth: int | None) -> Any:
        test = self.outer.inner(GraphProto())
        taken = [test.parameter(it.ref.node, it) for it in self.currents]
        terms = [] if truth is None else [taken[truth]]
        if most is not None:
            terms.append(test.implicit("Less", "LoopLess", [taken[step], taken[most]], _TRUTH))
        if len(terms) == 2:
            terms = [test.implicit("And", "LoopAnd", terms, _TRUTH)]
        return test.as_function(f"{self.name}_cond", terms)
