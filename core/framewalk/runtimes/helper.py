"""The process in which a runtime lives, so that its crash is a fault on one node."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from importlib.resources import files
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeAlias

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import LimitError, OpError
from framewalk.limits import check_tensor_size, tensor_limit
from framewalk.ops.context import RunContext
from framewalk.runtimes.child.serving import GIVEN, READY, Packed, receive, send
from framewalk.runtimes.pythons import last_words, start_python

SCRIPTS = Path(str(files("framewalk.runtimes.child")))
_PATIENCE_SECONDS = 0.15  # a pause waits this long for an op, which saves starting again

_Message: TypeAlias = tuple[dict[str, Any], list[Packed]]


class Loadable(NamedTuple):
    """A model for the helper to load. It is written only if the helper does not have it yet."""

    key: Hashable  # None if it is to run only once
    write: Callable[[], bytes]


class Turn(NamedTuple):
    """One model's place among several that run together."""

    model: Loadable
    inputs: Sequence[tuple[int, int]]  # an earlier turn or GIVEN, and which of its tensors
    frees: Sequence[int] = ()  # the turns whose outputs have then served


class RuntimeFault(OpError):
    """A runtime's own error, in its own words."""

    def __init__(self, words: dict[str, Any]) -> None:
        super().__init__(words["error"])
        self.is_lacking = bool(words.get("is_lacking"))  # it has no kernel for the op
        self.absent_module: str | None = words.get("absent")


def _check_size(shape: list[int], size: int) -> None:
    check_tensor_size(shape, size // max(1, math.prod(shape)))


class _Child:
    """One life of a helper. A thread works its pipes, so that no caller is ever stuck in one."""

    def __init__(self, command: Sequence[str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (the thread closes it)
        self.process = start_python(command, SCRIPTS, self._log, has_pipes=True)
        self.requests: SimpleQueue[_Message | None] = SimpleQueue()
        self._replies: SimpleQueue[_Message | Exception] = SimpleQueue()
        self.greeting: _Message | None = None
        self.keys: dict[Hashable, int] = {}  # of the models that it has loaded
        self.last_run: Callable[[], object] = lambda: None
        self.is_ended = False  # on purpose
        threading.Thread(None, self._work_pipes, "framewalk helper", daemon=True).start()

    def _work_pipes(self) -> None:
        source, sink = self.process.stdout, self.process.stdin
        assert source is not None and sink is not None
        error: Exception | None = None
        try:
            while source.readline() not in (READY, b""):
                pass
            while True:
                self._replies.put(receive(source, _check_size))
                if (request := self.requests.get()) is None:
                    break
                send(sink, *request)
                del request
        except (LimitError, MemoryError) as excess:
            error = excess
        except (EOFError, OSError, ValueError):
            with suppress(Exception):  # its own status says more than that of our kill
                self.process.wait(_PATIENCE_SECONDS)
        self.process.kill()
        self._replies.put(error or self._death(self.process.wait()))
        for file in (source, sink, self._log):
            with suppress(OSError):
                file.close()

    def _death(self, status: int) -> OpError:
        self._log.seek(0)
        how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
        said = f" It last said: {last_words(log)}" if (log := self._log.read().strip()) else ""
        return OpError(
            f"The helper process that was to compute it {how}. If it crashed, check this node's "
            f"inputs, and that there is enough memory. The next run starts a new helper.{said}"
        )

    def reply(self) -> _Message:
        while True:
            try:
                reply = self._replies.get(timeout=_PATIENCE_SECONDS)
            except Empty:
                check_cancelled()
                continue
            if not isinstance(reply, Exception):
                return reply
            self.end()
            check_cancelled()  # Stop does both
            raise reply

    def ask(self, words: dict[str, Any], tensors: list[Packed]) -> _Message:
        try:
            self.requests.put((words, tensors))
            reply = self.reply()
        except BaseException:  # there is no other way to stop an op
            self.end()
            raise
        if "error" in reply[0]:
            raise RuntimeFault(reply[0])
        return reply

    def number_of(self, model: Loadable) -> int:
        """By which the helper knows it."""
        if model.key in self.keys:
            return self.keys[model.key]
        check_cancelled()
        number = -1 if model.key is None else len(self.keys)
        self.ask({"load": number}, [Packed.of_bytes(model.write())])
        return number if model.key is None else self.keys.setdefault(model.key, number)

    def end(self) -> None:
        self.is_ended = True
        self.process.kill()
        self.requests.put(None)


class Helper:
    """Runs models of one op in a runtime. It starts when first needed, and again after its end."""

    def __init__(self, python: Callable[[], str], runtime: Path, arguments: Sequence[str]) -> None:
        self._python = python
        self._arguments = [str(SCRIPTS / "serving.py"), str(runtime), *arguments]
        self._child: _Child | None = None
        self._end: Callable[[], object] = lambda: None
        self._lock = threading.Lock()  # one request at a time

    @property
    def process_id(self) -> int | None:
        child = self._child
        return None if child is None or child.is_ended else child.process.pid

    def close(self) -> None:
        self._end()

    def description(self) -> bytes:
        """What the runtime says of itself as it starts."""
        return self._in_turn(lambda: self._started(None)[1][1][0].data)

    def compute(
        self, model: Loadable, inputs: list[Packed], context: RunContext | None
    ) -> tuple[Array, ...]:
        turn = Turn(model, [(GIVEN, place) for place in range(len(inputs))])
        name, (outputs,) = self.compute_all([turn], inputs, context)
        if context is not None:
            context.note_runtime(name)
        return outputs

    def compute_all(
        self, turns: Sequence[Turn], inputs: list[Packed], context: RunContext | None
    ) -> tuple[str, list[tuple[Array, ...]]]:
        """The runtime's name, and the outputs of each turn that none frees."""
        return self._in_turn(lambda: self._compute(turns, inputs, context))

    def _in_turn(self, work: Callable[[], Any]) -> Any:
        while not self._lock.acquire(timeout=_PATIENCE_SECONDS):
            check_cancelled()
        try:
            return work()
        finally:
            self._lock.release()

    def _started(self, run: RunContext | None) -> tuple[_Child, _Message]:
        """A pause leaves it starting. A death is a fault only in the run that was using it."""
        child = self._child
        is_in_use = child is not None and run is not None and child.last_run() is run
        if child is None or child.is_ended or not (is_in_use or child.process.poll() is None):
            self._end()
            check_cancelled()
            child = self._child = _Child([self._python(), *self._arguments])
            self._end = weakref.finalize(self, child.end)
        child.greeting = child.greeting or child.reply()
        if "error" in child.greeting[0]:
            child.end()
            raise RuntimeFault(child.greeting[0])
        return child, child.greeting

    def _compute(
        self, turns: Sequence[Turn], inputs: list[Packed], context: RunContext | None
    ) -> tuple[str, list[tuple[Array, ...]]]:
        child, (greeting, _) = self._started(context)
        if context is not None:
            child.last_run = weakref.ref(context)
        listed = [(child.number_of(it.model), it.inputs, it.frees) for it in turns]
        if context is not None:
            context.start_clock()
        words, tensors = child.ask({"turns": listed, "limit": tensor_limit()}, inputs)
        arrays = (it.array(dtypes.to_numpy(it.dtype)) for it in tensors)
        return greeting["name"], [tuple(islice(arrays, count)) for count in words["counts"]]
