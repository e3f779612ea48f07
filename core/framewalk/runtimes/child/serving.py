"""The helper's program, and the messages on its pipes.

    python serving.py RUNTIME.py ARGUMENT...

A message is a line of JSON, and then the bytes of the tensors that it lists. The helper begins
with a greeting, and then answers each request. A request either brings a model of one op to
load, or lists loaded ones to run in turn and brings their inputs. A runtime is a file with three
functions:

    start(arguments)    its name and version, and bytes that describe it further
    numpy_dtype(name)   how it holds a dtype
    load(model)         a function from a list of arrays to a list of (dtype's name, array)

It raises NotImplementedError for an op that it has no kernel for.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from importlib import util
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

READY = b"framewalk helper\n"  # what comes before this line was printed as Python started
GIVEN = -1  # stands for a request's own tensors, among the sources of an input


class Packed(NamedTuple):
    """A tensor on a pipe. Strings are their lengths as int64, and then their bytes."""

    dtype: str
    shape: Sequence[int]
    data: Any

    @classmethod
    def of_bytes(cls, data: bytes) -> Packed:
        return cls("uint8", [len(data)], data)

    @classmethod
    def of(cls, dtype: str, array: Any) -> Packed:
        import numpy as np

        if dtype == "string":
            lengths = np.array([len(item) for item in array.flat], np.int64)
            return cls(dtype, array.shape, b"".join([lengths.tobytes(), *array.flat]))
        flat = np.ascontiguousarray(array).reshape(-1)
        return cls(dtype, array.shape, flat.view(np.uint8).data)

    def array(self, held: Any) -> Any:
        import numpy as np

        if self.dtype != "string":
            return np.frombuffer(self.data, held).reshape(self.shape)
        strings, data = np.empty(self.shape, object), memoryview(self.data)
        end = 8 * strings.size
        for index, length in enumerate(np.frombuffer(data[:end], np.int64).tolist()):
            strings.reshape(-1)[index] = bytes(data[end : end + length])
            end += length
        return strings


def send(pipe: IO[bytes], words: dict[str, Any], tensors: Sequence[Packed] = ()) -> None:
    listed = [(it.dtype, it.shape, len(it.data)) for it in tensors]
    pipe.write(json.dumps([words, listed]).encode() + b"\n")
    for tensor in tensors:
        pipe.write(tensor.data)
    pipe.flush()


def receive(
    pipe: IO[bytes], check_size: Callable[[Any, int], None] | None = None
) -> tuple[dict[str, Any], list[Packed]]:
    """Raises EOFError if the other side has gone."""
    line = pipe.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    words, listed = json.loads(line)
    tensors = []
    for dtype, shape, size in listed:
        if check_size is not None:
            check_size(shape, size)
        tensors.append(Packed(dtype, shape, pipe.read(size)))
        if len(tensors[-1].data) < size:
            raise EOFError
    return words, tensors


def _listen(pipe: IO[bytes], requests: SimpleQueue[Any]) -> None:
    """The pipe closes however the program ends, and then so does this, even in a long op."""
    try:
        while True:
            requests.put(receive(pipe))
    finally:
        os._exit(0)


def _answer(
    runtime: Any, models: dict[int, Any], words: dict[str, Any], tensors: list[Packed]
) -> tuple[dict[str, Any], list[Packed]]:
    if "load" in words:
        models[words["load"]] = runtime.load(tensors[0].data)
        return {}, []
    made = {GIVEN: [(it.dtype, it.array(runtime.numpy_dtype(it.dtype))) for it in tensors]}
    for turn, (number, inputs, frees) in enumerate(words["turns"]):
        if turn and any(array.nbytes > words["limit"] for _, array in made.get(turn - 1, ())):
            raise MemoryError  # alone, that op is refused with a message
        made[turn] = models[number]([made[source][port][1] for source, port in inputs])
        for served in frees:
            del made[served]
    del made[GIVEN]
    counts = [len(outputs) for outputs in made.values()]
    return {"counts": counts}, [Packed.of(*it) for outputs in made.values() for it in outputs]


def main() -> None:
    # The pipes move aside, so that nothing that a runtime prints or reads can come between.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sink.write(b"\n" + READY)
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(source, requests), daemon=True).start()
    spec = util.spec_from_file_location("runtime", sys.argv[1])
    assert spec is not None and spec.loader is not None
    runtime = util.module_from_spec(spec)
    try:
        spec.loader.exec_module(runtime)
        name, description = runtime.start(sys.argv[2:])
        send(sink, {"name": name}, [Packed.of_bytes(description)])
    except Exception as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        send(sink, {"error": str(error), "absent": absent})
    models: dict[int, Any] = {}
    while True:
        try:
            send(sink, *_answer(runtime, models, *requests.get()))
        except Exception as error:
            message = str(getattr(error, "message", error)) or type(error).__name__
            send(sink, {"error": message, "is_lacking": isinstance(error, NotImplementedError)})


if __name__ == "__main__":
    main()
