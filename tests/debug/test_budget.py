"""A recording gives the same answers, however it is walked and wherever its values are."""

import errno
import gc
import itertools
import random
import tracemalloc
import weakref

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from framewalk.debug import survey
from framewalk.debug.spill import SpillFile
from framewalk.debug.store import ValueStore
from tests.internals import run_of
from tests.programs import random_program


def growing(elements, iterations):
    g = GraphBuilder()

    def body(i, x, kept):
        following = g.op("Mul", g.op("AddV2", x, 1.0, name="plus"), 1.0, name="next")
        return i + 1, following, kept.write(i, following[:2])

    start = (
        0,
        g.placeholder("float32", [elements], name="x"),
        g.tensor_array("float32", iterations),
    )
    g.while_loop(lambda i, *_: i < iterations, body, start)[2].stack().named("out")
    return g.model(), {"x": np.zeros(elements)}


def plain(value):
    if isinstance(value, np.ndarray):
        return (
            value.dtype.name,
            value.shape,
            value.tolist() if value.dtype == object else value.tobytes(),
        )
    return repr(value)


def state_of(debugger):
    now = debugger.now
    tensors = [
        (output.name, output.frames, plain(output.value_at(now.position)))
        for path in sorted(debugger.recording.paths())
        if (step := now.last_step(path))
        for output in step.outputs()
    ]
    arrays = [
        (
            log.name,
            log.states(now.position).tolist(),
            list(map(plain, debugger.now.array(log.name))),
        )
        for log in now.containers()
    ]
    return tensors, arrays, [(it.name, plain(it.value)) for it in now.variables()]


@pytest.mark.parametrize("seed", range(12))
def test_any_walk_under_any_budget_gives_the_state_of_a_straight_run(seed):
    program, rng = random_program(seed), random.Random(seed)
    model = program.model
    walker = run_of(model.debug(program.fetches, program.feeds, rng.choice([0, 3000, 50_000])))
    for _ in range(12):
        move = rng.choice(
            [walker.step, walker.step_back, walker.step_over, walker.step_out, walker.resume]
            + [walker.next_iteration, walker.previous_iteration]
            + [lambda: walker.seek(rng.randrange(len(walker.recording) + 60))] * 5
        )
        move()
        straight = run_of(model.debug(program.fetches, program.feeds))
        straight.seek(walker.position)
        assert state_of(walker) == state_of(straight)


def test_memory_stays_near_the_budget_and_every_value_is_reachable():
    model, feeds = growing(50_000, 200)  # 80 MB of values
    debugger = run_of(model.debug(["out"], feeds, 2_000_000))
    tracemalloc.start()
    try:
        debugger.resume()
        for name in ("plus", "next"):
            assert [it.value[-1] for it in debugger.now.history(name)] == list(range(1, 201))
        assert tracemalloc.get_traced_memory()[1] < 6_000_000
    finally:
        tracemalloc.stop()


def test_a_full_disk_pauses_the_run_and_loses_nothing(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    model, feeds = growing(5000, 30)
    debugger = run_of(model.debug(["out"], feeds, 100_000))
    with monkeypatch.context() as patch:
        patch.setattr(SpillFile, "_append", full)
        for _ in range(2):
            with pytest.raises(FramewalkError, match=r"No space left.*nothing is lost"):
                debugger.resume()
        assert debugger.now.history("next")[0].value[0] == 1
    debugger.resume()
    assert [it.value[0] for it in debugger.now.history("next")] == list(range(1, 31))


def test_a_recording_goes_with_its_debugger_without_waiting_for_the_collector():
    model, feeds = growing(50_000, 3)
    debugger = run_of(model.debug(["out"], feeds))
    debugger.resume()
    store = weakref.ref(debugger.recording.store)
    gc.disable()
    try:
        del debugger
        assert store() is None
    finally:
        gc.enable()


def test_the_budget_covers_all_that_small_steps_take():
    g = GraphBuilder()
    g.while_loop(lambda i: i > -1, lambda i: (i + 1,), (0,))[0].named("out")
    debugger, budget = run_of(g.model().debug(["out"], {}, 1_500_000)), 1_500_000
    debugger.seek(100)
    tracemalloc.start()
    try:
        debugger.seek(40_000)
        assert tracemalloc.get_traced_memory()[0] < budget
    finally:
        tracemalloc.stop()


def no_memory(*_):
    raise MemoryError


def test_a_lack_of_memory_to_spill_or_read_back_is_a_message_and_loses_nothing(monkeypatch):
    model, feeds = growing(5000, 30)
    debugger = run_of(model.debug(["out"], feeds, 100_000))
    with monkeypatch.context() as patch:
        patch.setattr(SpillFile, "_append", no_memory)
        with pytest.raises(FramewalkError, match=r"too little memory.*nothing is lost"):
            debugger.resume()
    debugger.resume()
    history = debugger.now.history("next")
    with monkeypatch.context() as patch:
        patch.setattr(SpillFile, "_read", no_memory)
        with pytest.raises(FramewalkError, match="too little memory left to read"):
            _ = history[0].value
        assert survey.first_nan(debugger.recording) is None
    assert [it.value[0] for it in history] == list(range(1, 31))


@pytest.mark.parametrize("count", range(8, 20))
def test_memory_that_runs_out_within_a_step_leaves_a_readable_recording(count, monkeypatch):
    model, feeds = growing(5000, 30)
    debugger, straight = (run_of(model.debug(["out"], feeds)) for _ in range(2))
    add, calls = ValueStore.add, itertools.count()

    def add_and_fail(store, entry):
        add(store, entry)
        if next(calls) == count:
            raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(ValueStore, "add", add_and_fail)
        debugger.resume()
    assert "run out of memory" in debugger.fault.message and debugger.now.step.has_failed
    assert debugger.recording.store.resident_bytes < 20_000  # its values have made way
    debugger.step_back()
    straight.seek(debugger.position)
    assert state_of(debugger) == state_of(straight)
