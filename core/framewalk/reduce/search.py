"""Chooses which smaller models to try. A try may take long, so it makes few."""

import hashlib
import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from framewalk.cancellation import check_cancelled
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import CALLING, Role
from framewalk.loaded_model import LoadedModel
from framewalk.reduce.candidates import SOURCES, Candidate, ModelFiles, Store
from framewalk.reduce.cutting import PLUMBING, Cutter, inlined
from framewalk.reduce.hollowing import Hollower, bodies_to_hollow
from framewalk.reduce.trying import DEFAULT_TIMEOUT, Judge, TryResult
from framewalk.wording import counted, listed

_MAX_GUESSES = 3
_OPS_SHOWN = 8
_Fails = Callable[[list[str]], bool]  # given the nodes to keep


@dataclass(frozen=True)
class Reduction:
    """How far a model has been shrunk. The smallest that still fails is at `path`."""

    path: Path
    nodes_before: int  # like `nodes`, with those in functions
    nodes: int
    ops: dict[str, int]  # how many are left of each, without inputs and weights
    failure: str  # what the command printed about that model
    tries: int = 1
    timeouts: int = 0
    is_smaller: bool = False

    @property
    def brief(self) -> str:
        return f"Try {self.tries}: {counted(self.nodes, 'node')} of {self.nodes_before:,} left."

    def __str__(self) -> str:
        tries = f"{self.tries} {'try' if self.tries == 1 else 'tries'}"
        tries += f", of which {self.timeouts} ran out of time" * bool(self.timeouts)
        if not self.is_smaller:
            return f"{self.path} is a copy of the model: nothing smaller failed in {tries}."
        ops = [f"{op} ×{count}" if count > 1 else op for op, count in self.ops.items()]
        return (
            f"{self.path} still fails, with {counted(self.nodes, 'node')} of {self.nodes_before:,} "
            f"after {tries}. Its ops: {listed(ops, _OPS_SHOWN)}."
        )


def reduce(
    model: LoadedModel,
    out: Path,
    command: Sequence[str],
    match: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Callable[[Reduction], object] = lambda _: None,
) -> Reduction:
    """`progress` is called after each try, when `out` holds the best model so far."""
    search = _Search(Judge(command, match, timeout), Store(model, out), model, out, progress)
    search.shrink()
    return search.state


class _Search:
    """The best model so far, and the verdicts on all that were tried."""

    def __init__(
        self,
        judge: Judge,
        store: Store,
        model: LoadedModel,
        out: Path,
        progress: Callable[[Reduction], object],
    ) -> None:
        self._judge, self._store, self._progress = judge, store, progress
        self._verdicts: dict[bytes, bool] = {}
        self._best = self._source = source = Candidate(model)
        if model.file.side_files and model.file.side_files.are_named:  # a copy would lack them
            whole = Cutter(source, model.root)
            source.data = whole.build(whole.units).data
        files = store.files_of(source)
        verdict = self._try(judge.first, source, files)
        self.state = Reduction(out, source.size.nodes, source.size.nodes, {}, "")
        self._keep(source, files, verdict)
        progress(self.state)

    def _try(
        self, judge: Callable[[dict[str, str]], TryResult], candidate: Candidate, files: ModelFiles
    ) -> TryResult:
        with TemporaryDirectory(prefix="framewalk-", ignore_cleanup_errors=True) as folder:
            path = self._store.lay_out(files, Path(folder))
            return judge({"": os.fspath(path), **candidate.fields})

    def _keep(self, candidate: Candidate, files: ModelFiles, verdict: TryResult) -> None:
        self._store.keep(candidate, files)
        self._best = candidate
        self.state = replace(
            self.state,
            nodes=candidate.size.nodes,
            ops=dict(Counter(it.op for it in candidate.nodes if it.role not in SOURCES)),
            failure=verdict.excerpt,
            is_smaller=candidate is not self._source,
        )

    def _fails(self, build: Callable[[], Candidate]) -> bool:
        """A model that cannot be made, or has a fault that the source lacks, is not tried."""
        check_cancelled()
        try:
            candidate = build()
            files = self._store.files_of(candidate)
            assert isinstance(files.main, bytes)
            key = hashlib.sha256(files.main).digest()
            if key in self._verdicts:
                return self._verdicts[key]
            if not candidate.size.ops or candidate.faults - self._source.faults:
                return False
        except FramewalkError:
            return False
        verdict = self._try(self._judge.judge, candidate, files)
        self._verdicts[key] = verdict.fails
        timeouts = self.state.timeouts + (verdict.status is None)
        self.state = replace(self.state, tries=self.state.tries + 1, timeouts=timeouts)
        if verdict.fails and candidate.size < self._best.size:
            self._keep(candidate, files, verdict)
        self._progress(self.state)
        return verdict.fails

    def _test_of(self, maker: Cutter | Hollower) -> _Fails:
        return lambda chosen: self._fails(partial(maker.build, chosen))

    def shrink(self) -> None:
        """After any gain it starts again, since the boldest steps come first."""
        steps = (self._guess, self._cut, self._lift, self._cut_weights, self._hollow)
        base = None
        while base is not self._best and self._best.size.ops > 1:
            base = self._best
            for step in steps:
                if base is self._best:
                    step(base)

    def _guess(self, base: Candidate) -> None:
        """An error often names the node or the op to blame."""
        for body, node in _named_in(self.state.failure, base.model.root)[:_MAX_GUESSES]:
            cutter = Cutter(base, body, opens=True)
            if node.name in cutter.units and self._test_of(cutter)([node.name]):
                return

    def _cut(self, base: Candidate) -> None:
        """Cut the plainest form of the model that still fails."""
        for cutter, units in _forms_of(base):
            if self._test_of(cutter)(units):
                _narrow(cutter.graph, units, self._test_of(cutter))
                return

    def _lift(self, base: Candidate) -> None:
        """Try each function that the top level calls as a model of its own."""
        bodies = {it.function: it for it in base.model.root.walk() if it.depth == 1}
        for body in sorted(bodies.values(), key=lambda it: -len(it.graph.nodes)):
            cutter = Cutter(base, body)
            if self._test_of(cutter)(cutter.units):
                _narrow(cutter.graph, cutter.units, self._test_of(cutter))
            if base is not self._best:
                return

    def _cut_weights(self, base: Candidate) -> None:
        """What is computed from weights alone may become an input too."""
        if base is not self._source:
            cutter = Cutter(base, base.model.root, freezes=False, cuts_weights=True)
            if self._test_of(cutter)(cutter.units):
                _thin(cutter.units, self._test_of(cutter))

    def _hollow(self, _base: Candidate) -> None:
        done: set[str] = set()
        while True:
            bodies = (it for it in bodies_to_hollow(self._best) if it.prefix not in done)
            if (body := next(bodies, None)) is None:
                return
            done.add(body.prefix)
            hollower = Hollower(self._best, body)
            fails = self._test_of(hollower)
            if hollower.units and not fails([]):
                _thin(hollower.units, fails)


def _named_in(failure: str, root: Body) -> list[Site]:
    """The nodes that it names, and then one for each op that it names."""
    names = set(re.findall(r"[\w./\-]+", failure))
    names |= {"/".join(parts[at:]) for it in names for parts in [it.split("/")] for at in (1, 2, 3)}
    words = set(re.findall(r"\w+", failure))
    dull = SOURCES | PLUMBING | CALLING | {Role.IDENTITY, Role.NO_OP}
    sites = [site for site in root.sites() if site.node.role not in dull]
    ranked = sorted(
        (site for site in sites if {site.node.name} & names or {site.node.op} & words),
        key=lambda it: (it.node.name not in names, not {it.node.op} & words),
    )
    firsts: dict[object, Site] = {}
    for site in ranked:
        firsts.setdefault((site.node.op,), site)
    return list(firsts.values())


def _forms_of(base: Candidate) -> Iterator[tuple[Cutter, list[str]]]:
    """From frozen and without calls or plumbing, to all as it is. Each comes with its nodes."""
    model = base.model
    needed = model.graph.ancestors(TensorRef.parse(name).node for name in base.outputs)
    choices = [True, False] if any(it.role is Role.VARIABLE for it in base.nodes) else [True]
    for freezes in choices:
        whole = Cutter(base, model.root, freezes=freezes)
        units, flat = [name for name in whole.units if name in needed], None
        if model.graph.library and not model.file.converted:
            with suppress(FramewalkError):
                flat = inlined(whole.build(units))
        for form in filter(None, (flat, base)):
            has_plumbing = any(it.role in PLUMBING for it in form.model.graph.nodes.values())
            for opens in (True, False)[not has_plumbing :]:
                cutter = Cutter(form, form.model.root, freezes=freezes, opens=opens)
                yield cutter, [name for name in cutter.units if form is flat or name in needed]
        yield whole, whole.units


def _narrow(graph: Graph, units: list[str], fails: _Fails) -> None:
    """Cut off the end, then all that is far from the new end, and then thin out the rest."""
    end = bisect_left(range(1, len(units)), True, key=lambda count: fails(units[:count])) + 1
    near = _nearest_first(graph, units[:end])
    low, high = 0, 1
    while high < len(near) and not fails(near[:high]):  # most faults need only a few nodes
        low, high = high, min(high * 2, len(near))
    count = bisect_left(range(high), True, low + 1, key=lambda count: fails(near[:count]))
    kept = set(near[:count])
    _thin([name for name in units if name in kept], fails)


def _nearest_first(graph: Graph, units: list[str]) -> list[str]:
    """From the last one, back along its inputs."""
    pending = units[-1:]
    places = dict.fromkeys(pending, 0)
    for name in pending:
        for source in graph.nodes[name].sources:
            if source not in places and source in graph.nodes:
                places[source] = len(places)
                pending.append(source)
    others = [name for name in reversed(units) if name not in places]
    return sorted(places.keys() & units, key=places.__getitem__) + others


def _thin(units: list[str], fails: _Fails) -> None:
    """Drop halves, then quarters, and so on down to single nodes."""
    step = len(units)
    while step > 1:
        step, start = (min(step, len(units)) + 1) // 2, 0
        while start < len(units):
            rest = units[:start] + units[start + step :]
            if rest and fails(rest):
                units = rest
            else:
                start += step
