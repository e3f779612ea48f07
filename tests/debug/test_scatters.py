"""A write to part of a variable costs that part, and changes no value that anyone else holds."""

import random
import tracemalloc

import numpy as np
import pytest

from framewalk import GraphBuilder
from framewalk.debug import survey
from framewalk.debug.numerics import creates_non_finite
from framewalk.debug.steps import Step
from framewalk.ops.values import Variable
from framewalk.presentation.lookup import TensorReading
from framewalk.presentation.variables import VariableEntry
from tests.internals import loaded, run_of, state_of

SHAPE = (60, 8, 5)  # a few patches' worth, so that whole versions come among them
same = np.testing.assert_array_equal


class Table:
    """A graph of ops on one variable, in a chain, in either of TensorFlow's forms."""

    def __init__(self, is_ref, shape=SHAPE):
        self.g, self.is_ref, self.last = GraphBuilder(), is_ref, []
        kind = "VariableV2" if is_ref else "VarHandleOp"
        self.handle = self.g.op(kind, dtype="float32", shape=shape, name="v")

    def then(self, op, *inputs, **attrs):
        with self.g.control_dependencies(self.last):
            result = self.g.op(op, self.handle, *inputs, **attrs)
        self.last = [result]
        return result

    def write(self, op, *inputs, **attrs):
        return self.then(op if self.is_ref else f"Resource{op}", *inputs, **attrs)

    def read(self, name):
        if self.is_ref:
            return self.then("StopGradient" if name.endswith("0") else "Snapshot", name=name)
        return self.then("ReadVariableOp", dtype="float32", name=name)

    def gather(self, rows, name):
        if self.is_ref:
            return self.then("GatherV2", rows, 0, name=name)
        return self.then("ResourceGather", rows, dtype="float32", name=name)

    def model(self, initial):
        """With `initial` as the loaded value."""
        model = self.g.model()
        loaded(model).loaded_state.resources["v"] = Variable("v", "float32", initial.shape, initial)
        return model


def numbers(rng, *shape):
    values = rng.integers(-9, 10, shape).astype(np.float32)
    if values.size and rng.random() < 0.15:
        values.flat[rng.integers(values.size)] = np.nan
    return values


def add_write(table, rng, x, name):
    """Add a random write to the graph, and do the same to a copy of `x`."""
    x, rows = x.copy(), rng.integers(0, 6, rng.integers(0, 4), np.int32)
    kind = rng.choice(["Update", "Add", "Mul", "Nd", "Slice", "Optimiser", "Assign"])
    if kind == "Assign":
        x = numbers(rng, *SHAPE)
        table.then("Assign" if table.is_ref else "AssignVariableOp", x, name=name)
    elif kind == "Slice":
        begin, end = np.int32([rng.integers(9), 7]), np.int32([rng.integers(9), 2])
        x[begin[0] : end[0], 7:2:-2] = value = numbers(rng, 5)
        table.write("StridedSliceAssign", begin, end, np.int32([1, -2]), value, name=name)
    elif kind == "Nd":
        depth = rng.integers(1, 4)
        points, updates = rng.integers(0, 2, (3, depth), np.int32), numbers(rng, 3, *SHAPE[depth:])
        np.subtract.at(x, tuple(points.T), updates)
        table.write("ScatterNdSub", points, updates, name=name)
    elif kind == "Optimiser":
        gradient = rng.integers(-9, 10, (len(rows), *SHAPE[1:])).astype(np.float32)
        np.subtract.at(x, rows, gradient)
        rates = np.float32([1, 0, 0])
        table.write("SparseApplyProximalGradientDescent", *rates, gradient, rows, name=name)
    else:
        updates = numbers(rng, len(rows), *SHAPE[1:])
        for row, update in zip(rows, updates, strict=True):
            x[row] = {"Update": update, "Add": x[row] + update, "Mul": x[row] * update}[kind]
        table.write(f"Scatter{kind}", rows, updates, name=name)
    return x


def random_table(seed):
    """A model, its loaded value, the variable after each write, and what each read gives."""
    rng, table = np.random.default_rng(seed), Table(is_ref=seed % 2)
    x = initial = rng.integers(-9, 10, SHAPE[::-1]).astype(np.float32).T
    writes, reads = {}, {}
    for number in range(40):
        x = writes[f"write{number}"] = add_write(table, rng, x, f"write{number}")
        if rng.random() < 0.3:
            reads[table.read(f"read{number}").name] = x
        if rng.random() < 0.3:
            reads[table.gather([5, 0], f"gather{number}").name] = x[[5, 0]]
    reads[table.read("last").name] = x
    return table.model(initial), initial, writes, reads


@pytest.mark.parametrize("seed", range(4))
def test_plain_runs_agree_with_copying_and_leave_other_states_alone(seed):
    model, initial, writes, reads = random_table(seed)
    original = initial.copy()
    for result, expected in zip(model.run(list(reads)), reads.values(), strict=True):
        same(result, expected)
    copied, debugger = state_of(model).copy(), model.debug(["last"])
    model.run(["last"])
    same(copied.variables["v"].value, writes["write39"])
    same(run_of(debugger).now.variables()[0].value, writes["write39"])
    same(initial, original)


@pytest.mark.parametrize(("seed", "budget"), list(enumerate([0, 20_000, 2**30] * 4)))
def test_every_position_agrees_with_copying(seed, budget):
    model, initial, writes, reads = random_table(seed)
    straight = run_of(model.debug(list(reads)))
    straight.record_all()
    paths = [instruction.path for instruction in straight.recording.instructions]
    expected = [initial]
    for path in paths:
        expected.append(writes.get(path, expected[-1]))

    run, rng, kept = run_of(model.debug(list(reads), memory_budget=budget)), random.Random(seed), []
    for _ in range(60):
        run.seek(max(run.position + rng.choice([-30, -7, -3, -1, 1, 3, 7, 40]), 0))
        (entry,) = VariableEntry.at(run.now)
        same(entry.value(), expected[run.position])
        assert entry.type.shape == SHAPE
        if entry.written_by and rng.random() < 0.3:
            reading = TensorReading.at(run.now, "v:0")
            kept.append((reading.value, expected[run.position]))
            kept.append((reading.before, expected[entry.written_by.index]))
    run.resume()
    for name, value in reads.items():
        same(run.now.value(name), value)
    for value, then in kept:
        same(value, then)

    for index in rng.sample(range(len(paths)), len(paths)):
        if paths[index] in writes:
            found = survey.first_nan(run.recording, range(index, index + 1))
            assert (found is not None) == np.isnan(expected[index + 1]).any()

    gathers = [name for name in reads if name.startswith("gather")]
    altered = run.what_if(gathers[-1], np.zeros((2, *SHAPE[1:])))
    same(altered.now.variables()[0].value, expected[altered.position])
    altered.resume()
    for each in (run, altered):
        same(each.now.variables()[0].value, expected[-1])


ROWS, WIDTH, STEPS = 4096, 256, 30
ROW = np.ones((1, WIDTH), np.float32)
WRITES = {
    "rows": lambda table, i: table.write("ScatterAdd", [i], ROW),
    "points": lambda table, i: table.write("ScatterNdUpdate", [[i, 3]], ROW[0, :1]),
    "slice": lambda table, i: table.write("StridedSliceAssign", [i], [i + 1], [1], ROW),
    "optimiser": lambda table, i: table.write(
        "SparseApplyProximalGradientDescent", 1.0, 0.0, 0.0, ROW, [i]
    ),
}


def peak_of(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("is_ref", [False, True])
@pytest.mark.parametrize("write", WRITES)
def test_many_writes_share_one_copy_and_a_search_makes_none(write, is_ref):
    table, initial = Table(is_ref, (ROWS, WIDTH)), np.zeros((ROWS, WIDTH), np.float32)
    for i in range(STEPS):
        WRITES[write](table, i)
        if i % 2 or is_ref:
            table.gather([i], f"row{i}")
        else:
            table.last = [table.g.op("GatherV2", table.read(f"all{i}"), [i], 0)]
    model, fetches = table.model(initial), [f"row{STEPS - 1}"]
    run = run_of(model.debug(fetches))
    assert peak_of(run.resume) < 1.5 * initial.nbytes
    steps = [Step(run.recording, index) for index in range(len(run.recording))]
    assert peak_of(lambda: [creates_non_finite(step) for step in steps]) < initial.nbytes / 2
    backwards = (run.at(it.position).variables()[0].value.any() for it in reversed(steps))
    assert peak_of(lambda: list(backwards)) < 1.5 * initial.nbytes

    model.run(fetches)
    assert peak_of(lambda: model.run(fetches)) < initial.nbytes / 10
    assert not initial.any()


@pytest.mark.parametrize("is_ref", [False, True])
def test_a_mapped_table_is_not_copied_to_gather_from_it(is_ref, tmp_path):
    path, values = tmp_path / "table", np.arange(ROWS * WIDTH, dtype=np.float32)
    path.write_bytes(b"x" + values.tobytes())  # a checkpoint aligns nothing
    mapped = np.asarray(np.memmap(path, np.float32, "r", 1, (ROWS, WIDTH)))
    table = Table(is_ref, mapped.shape)
    table.gather([2], "rows")
    table.then(
        "GatherNd" if is_ref else "ResourceGatherNd", [[2, 1]], name="point", **typed(is_ref)
    )
    model = table.model(mapped)
    rows, point = model.run(["rows", "point"])
    assert rows[0, 1] == point[0] == 2 * WIDTH + 1
    assert peak_of(model.debug(["rows", "point"]).resume) < mapped.nbytes / 10


def typed(is_ref):
    return {} if is_ref else {"dtype": "float32"}
