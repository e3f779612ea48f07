"""Runs a data set, and gathers the outputs of its samples."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.agreement import Rival, agreement_text
from framewalk.debug.breakpoints import Breakpoint
from framewalk.debug.expressions import watched
from framewalk.debug.run import Run
from framewalk.dtypes import Array
from framewalk.engine.request import Request
from framewalk.errors import FramewalkError, LimitError, UsageError
from framewalk.formats.audio import Sound, save_sound
from framewalk.formats.exports import save_npz
from framewalk.formats.series import Blocks
from framewalk.limits import format_bytes
from framewalk.session.non_finite import NanCause, cause_of_non_finite, non_finite_in
from framewalk.session.samples.expected import SampleJudge
from framewalk.session.samples.rows import Digest, SampleResult
from framewalk.session.samples.sampler import Sampler, SampleTurn
from framewalk.wording import counted, listed

FAILED_KEY = "failed_samples"
_NOT_CARRIED = "Each block starts from the saved variables. If they hold state, carry them."


class SampleResults:
    """Runs a data set, and holds a row for each sample so far. It can go on after any stop."""

    def __init__(
        self,
        sampler: Sampler,
        outputs: Mapping[str, str],
        judge: SampleJudge | None = None,
        watches: Sequence[str] = (),
        budget: float = math.inf,
    ) -> None:
        """`outputs` has the tensors by name, in the requests' order. Beyond `budget` bytes of
        their values, a row keeps only their digests."""
        if judge and judge.expected is not None and len(judge.expected) != sampler.count:
            raise UsageError(
                f"It was given {counted(len(judge.expected), 'expected value')} for "
                f"{counted(sampler.count, 'sample')}. Give one for each, and head a table's "
                "column expected or label."
            )
        self.sampler, self.tensors, self.names = sampler, dict(outputs), list(outputs)
        self.judge, self.watches = judge, tuple(watches)
        self.rival: Rival | None = None
        self.rows: list[SampleResult] = []
        self.hit: Breakpoint | None = None  # what stopped it, in its last row
        self.is_real = False  # whether quantised outputs are kept as their real values
        self._budget = self._room = budget

    @property
    def is_complete(self) -> bool:
        return len(self.rows) == self.sampler.count

    @property
    def rate(self) -> int | None:
        """Of the sound that the samples are blocks of."""
        return next((it.blocks.rate for it in self.sampler.series.values() if it.blocks), None)

    @property
    def is_sound(self) -> bool:
        """Whether the outputs can be saved as a sound, as far as the first of them tells."""
        with suppress(UsageError):
            place = self.names.index(name := self._sound_name())
            first = next((it.outputs[place] for it in self.rows if it.outputs), None)
            return isinstance(first, np.ndarray) and bool(self._block_size(name, first))
        return False

    @property
    def notes(self) -> list[str]:
        """How the samples were read, since a wrong way gives no error."""
        model, sampler = self.sampler.model, self.sampler
        notes = {tensor: it.note for tensor, it in sampler.series.items() if it.note}
        return [
            f"{model.public_name(tensor, is_input=True)}: {note.removesuffix('.')}."
            for tensor, note in (*notes.items(), *sampler.clipped.items())
        ] + [_NOT_CARRIED] * bool(self.rate and model.has_variables and not sampler.is_stream)

    @property
    def summary(self) -> str:
        rows, total = self.rows[:], counted(self.sampler.count, "sample")
        parts = [f"{total} ran" if self.is_complete else f"{len(rows):,} of {total} ran"]
        for what, numbers in (
            ("failed", [str(it.number) for it in rows if it.fault]),
            ("gave NaN or infinity", [str(it.number) for it in rows if it.non_finite]),
        ):
            if numbers:
                parts.append(
                    f"{len(numbers):,} {what}: sample{'s' * (len(numbers) > 1)} {listed(numbers)}"
                )
        if self.judge and self.judge.expected is not None and rows:
            right = sum(bool(it.is_right) for it in rows)
            parts.append(f"{right:,} right ({right / len(rows):.1%}) {self.judge.rule}".strip())
        text = f"{'. '.join(parts)}."
        if self.rival and (gaps := [it.gap for it in rows if it.gap]):
            text += f" Against B, {agreement_text(gaps, self.rival.tolerance)}"
        return text

    # Running

    def run(
        self,
        breakpoints: Sequence[Breakpoint] = (),
        progress: Callable[[SampleResult], object] | None = None,
    ) -> None:
        """The samples that are left, or up to one in which a breakpoint holds."""
        self.hit, points = None, [it for it in breakpoints if it.enabled]
        if self.is_complete:
            return
        with closing(self.sampler.turns(len(self.rows))) as turns:
            for turn in turns:
                if (points or self.watches) and isinstance(turn.request, Request):
                    row = self._recorded(turn, points)
                else:
                    row = self._row(turn, self.sampler.compute(turn))
                self.rows.append(row)
                if progress:
                    progress(row)
                if self.hit:
                    return

    def _recorded(self, turn: SampleTurn, breakpoints: list[Breakpoint]) -> SampleResult:
        run, hit = self.sampler.record(turn), None
        fault: FramewalkError | None = None
        try:
            run.breakpoints = breakpoints
            run.resume()
            check_cancelled()
            hit = run.hit
            run.record_all()
            run.seek(len(run.recording))
        except LimitError as error:  # of the recording. A bad condition is no sample's fault
            fault = error
        turn.state = run.state
        try:
            turn.outputs = () if fault else run.spec.request.arrays(run.results())
        except FramewalkError as error:
            fault = error
        row = self._row(turn, fault)
        row.watches, self.hit = [_watch(it, run) for it in self.watches], hit
        return row

    def _row(self, turn: SampleTurn, fault: FramewalkError | None) -> SampleResult:
        row = SampleResult(turn.number, self.sampler.name(turn.number), turn.outputs)
        if self.rival and isinstance(turn.request, Request):
            row.gap = self.rival.gap(turn.number, turn.request, None if fault else turn.outputs)
        if fault:  # a copy, since its traceback holds the run's values
            row.fault = FramewalkError(fault.message, fault.node)
            return row
        for name, value in zip(self.names, turn.outputs, strict=True):
            if found := non_finite_in(value):
                row.non_finite = {**(row.non_finite or {}), name: found}
            self._room -= getattr(value, "nbytes", 0)
        if self.judge:
            row.judgement = self.judge.judge(turn.number, turn.outputs[self.judge.place])
        if self.is_real:
            row.outputs = list(map(self._real, self.names, turn.outputs))
        if self._room < 0:
            row.digest(0)
            row.outputs = ()
        return row

    def _real(self, name: str, value: Array) -> Array:
        quantised = self.sampler.model.root.quantised_type(self.tensors[name])
        return (
            quantised.quantisation.real(value) if quantised and value.dtype.kind in "iu" else value
        )

    def cause(self, number: int) -> NanCause:
        """Of the NaN or infinity in that sample's outputs."""
        name = next(iter(self.rows[number].non_finite or ()))
        return cause_of_non_finite(self.sampler.debug(number), self.tensors[name])

    # The outputs

    def _values(self, name: str) -> dict[int, Array]:
        if name not in self.names:
            raise UsageError(f"{name} was not fetched. Choose from {listed(self.names)}.")
        if self._room < 0:
            raise LimitError(
                f"The outputs took more than {format_bytes(int(self._budget))}, and were not "
                "kept. Fetch fewer, or save them with `framewalk run --out`."
            )
        place = self.names.index(name)
        values = {it.number: it.outputs[place] for it in self.rows if not it.fault}
        if not values:
            raise UsageError("No sample has given an output, so there is nothing to keep.")
        if not all(isinstance(it, np.ndarray) for it in values.values()):
            raise UsageError(f"{name} is not a tensor. Fetch one that is read from it.")
        return values

    def stacked(self, name: str) -> Array:
        """On a new first axis. A sample that failed has NaN, or zeros or empty strings."""
        values = self._values(name)
        first = next(iter(values.values()))
        if any(it.shape != first.shape for it in values.values()):
            raise UsageError(
                f"The shape of {name} differs between samples. Take each from its row."
            )
        blank = {"f": np.nan, "c": np.nan, "O": b""}.get(first.dtype.kind, 0)
        stack = np.full((len(self.rows), *first.shape), blank, first.dtype)
        for number, value in values.items():
            stack[number, ...] = value
        return stack

    def _block_size(self, name: str, block: Array) -> int:
        cut, sizes = self._blocks(), block.squeeze().shape
        size = next((it for it in sizes if it in (cut.size, cut.hop)), 0)
        is_real = self._real(name, block).dtype.kind == "f"
        if not size or len(sizes) > 2 or not (is_real or block.dtype == np.int16):
            raise UsageError(
                f"{name} is not a block of {cut.size:,} samples of sound. Save it as .npz."
            )
        return size

    def sound(self, name: str = "") -> Sound:
        """Its blocks, put where the input's were and added where they overlap."""
        cut, name = self._blocks(), name or self._sound_name()
        stack = self._real(name, self.stacked(name))
        size, sizes = self._block_size(name, stack[0, ...]), stack[0].squeeze().shape
        scale = np.float32(2**15 if stack.dtype == np.int16 else 1)
        blocks = stack.reshape(len(stack), sizes[0], -1) / scale
        blocks = blocks if sizes[0] == size else blocks.swapaxes(1, 2)
        # A model that looks back answers for the newest part of its block.
        start = max(cut.size - size, 0)
        whole = np.zeros((start + len(stack) * cut.hop + size, blocks.shape[2]), np.float32)
        for row in (it for it in self.rows if not it.fault):
            whole[start + row.number * cut.hop :][:size] += blocks[row.number]
        return Sound(whole[: cut.length], cut.rate)

    def save(self, path: Path) -> list[str]:
        """As .npz, or the one output that is not fed back as .wav. Returns what must be known."""
        failed = [it.number for it in self.rows if it.fault]
        self.check_destination(path)
        if path.suffix.lower() == ".wav":
            save_sound(path, sound := self.sound())
            return [f"{path.name} has {sound}.", *["A block that failed is silent."] * bool(failed)]
        arrays, notes = {}, []
        for name in self.names:
            values = self._values(name)
            if len({it.shape for it in values.values()}) == 1:
                arrays[name] = self.stacked(name)
            else:
                arrays |= {f"{name}/{number}": it for number, it in values.items()}
                notes.append(f"The shape of {name} varies, so each is saved as {name}/NUMBER.")
        if failed:
            arrays[FAILED_KEY] = np.array(failed)
            notes.append(f"The samples that failed have NaN or zeros, and {FAILED_KEY} lists them.")
        save_npz(path, arrays)
        return notes

    def check_destination(self, path: Path) -> None:
        """As far as can be told before the runs, which may be long."""
        if path.suffix.lower() == ".wav":
            self._blocks()
            self._sound_name()
        elif path.suffix.lower() != ".npz":
            raise UsageError(f"Outputs are saved as .npz or .wav. Name the file {path.stem}.npz.")

    def _blocks(self) -> Blocks:
        if cut := next((it.blocks for it in self.sampler.series.values() if it.blocks), None):
            return cut
        raise UsageError("The samples are not the blocks of a sound. Save them as .npz.")

    def joined(self) -> tuple[str, Sound, list[str]]:
        """The output that is not fed back, its `sound`, and what must be known of that."""
        name, failed = self._sound_name(), sum(bool(it.fault) for it in self.rows)
        return name, self.sound(name), [f"Blocks that failed, and are silent: {failed:,}."][:failed]

    def _sound_name(self) -> str:
        names = [
            name for name, it in self.tensors.items() if it not in self.sampler.feedback.values()
        ]
        if len(names) != 1:
            raise UsageError("A WAV file holds one output. Fetch only that one, or save as .npz.")
        return names[0]


def _watch(text: str, run: Run) -> Digest:
    try:
        return Digest.of(watched(text, run.now))
    except FramewalkError as error:
        return Digest(error.message, -math.inf)
