"""Writes the example graphs and their index: `python packaging/generate_examples.py [FOLDER]`."""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framewalk import GraphBuilder
from framewalk.files import atomic_write
from framewalk_resources import FOLDER

TIME_STEPS = 25
UNITS = 8
HOURS = 20


def counter(g: GraphBuilder) -> None:
    limit = g.placeholder("int32", [], name="limit")
    _, total = g.while_loop(
        lambda i, _: g.op("Less", i, limit, name="below_limit"),
        lambda i, total: (
            g.op("AddV2", i, 1, name="increment"),
            g.op("AddV2", total, i, name="add"),
        ),
        {"i": 0, "total": 0},
        name="count",
    )
    total.named("sum")


def nested_loops(g: GraphBuilder) -> None:
    numbers = g.placeholder("int32", [None], name="numbers")
    count = g.op("Size", numbers, name="count")

    def collatz_step(n: Any, steps: Any) -> tuple[Any, Any]:
        following = g.cond(
            g.op("Equal", g.op("FloorMod", n, 2, name="remainder"), 0, name="is_even"),
            lambda: g.op("FloorDiv", n, 2, name="halve"),
            lambda: g.op("AddV2", g.op("Mul", n, 3, name="triple"), 1, name="add_one"),
            name="even_or_odd",
        )
        return following, g.op("AddV2", steps, 1, name="count_step")

    def measure(index: Any, lengths: Any) -> tuple[Any, Any]:
        _, steps = g.while_loop(
            lambda n, _: g.op("Greater", n, 1, name="above_one"),
            collatz_step,
            {"n": g.op("GatherV2", numbers, index, 0, name="number"), "steps": 0},
            name="collatz",
        )
        return g.op("AddV2", index, 1, name="increment"), lengths.write(index, steps)

    _, lengths = g.while_loop(
        lambda index, _: g.op("Less", index, count, name="any_left"),
        measure,
        {"index": 0, "lengths": g.tensor_array("int32", count, name="lengths")},
        name="each_number",
    )
    lengths.stack().named("steps")


def weights(rows: int, columns: int, seed: int) -> Any:
    """Scattered between -0.5 and 0.5 by integer arithmetic, which is the same everywhere."""
    places = np.arange(seed, seed + rows * columns).reshape(rows, columns)
    return ((places**2 * 37 + places * 11) % 101 - 50).astype(np.float32) / 100


def rnn(g: GraphBuilder) -> None:
    signal = g.placeholder("float32", [None, TIME_STEPS], name="signal")
    with g.scope("weights"):
        from_input = g.constant(weights(1, UNITS, 1) * 3, name="input")
        from_state = g.constant(weights(UNITS, UNITS, 9), name="recurrent")
        bias = g.constant(weights(1, UNITS, 73)[0] / 4, name="bias")
    with g.scope("prepare"):
        by_time = g.op("Transpose", signal, [1, 0], name="time_major")
        samples = g.op("ExpandDims", by_time, 2, name="samples")
        inputs = g.tensor_array("float32", TIME_STEPS, name="inputs").unstack(samples)
        batch = g.op("Shape", signal, name="shape")[0]
        at_rest = g.op("Fill", [batch, UNITS], 0.0, name="zero_state")
        outputs = g.tensor_array("float32", TIME_STEPS, name="outputs")

    def step(time: Any, state: Any, outputs: Any) -> tuple[Any, Any, Any]:
        sample = inputs.read(time)
        with g.scope("cell"):
            seen = g.op("MatMul", sample, from_input, name="from_input")
            remembered = g.op("MatMul", state, from_state, name="from_state")
            mixed = g.op("BiasAdd", g.op("AddV2", seen, remembered, name="sum"), bias, name="bias")
            state = g.op("Tanh", mixed, name="new_state")
        return g.op("AddV2", time, 1, name="tick"), state, outputs.write(time, state)

    _, last, outputs = g.while_loop(
        lambda time, *_: g.op("Less", time, TIME_STEPS, name="any_left"),
        step,
        {"time": 0, "state": at_rest, "outputs": outputs},
        name="rnn",
    )
    g.op("Transpose", outputs.stack(), [1, 0, 2], name="batch_major").named("states")
    with g.scope("classify"):
        logits = g.op(
            "MatMul", last, g.constant(weights(UNITS, 3, 81) * 4, name="weights"), name="logits"
        )
        scores = g.op("Softmax", logits, name="softmax")
    scores.named("probabilities")


def bitcast(g: GraphBuilder) -> None:
    x = g.placeholder("float32", [None], name="x")
    g.bitcast(x, "uint8", name="as_bytes").named("bytes")
    bits = g.bitcast(x, "int32", name="as_integer")
    with g.scope("decode"):
        biased = g.op("BitwiseAnd", g.op("RightShift", bits, 23, name="shift"), 0xFF, name="mask")
        exponent = g.op("Sub", biased, 127, name="remove_bias")
    exponent.named("exponent")
    with g.scope("estimate"):
        halved = g.op("RightShift", bits, 1, name="halve")
        negated = g.op("Sub", g.constant(0x5F3759DF, name="magic"), halved, name="negate")
        guess = g.bitcast(negated, "float32", name="as_float")
    with g.scope("newton_step"):
        refined = guess * (1.5 - 0.5 * x * g.op("Square", guess))
    refined.named("inverse_root")


def nan_loop(g: GraphBuilder) -> None:
    """The last step before a tank is empty takes out more than is left."""
    levels = g.placeholder("float32", [3], name="start_levels")
    pipes = g.placeholder("float32", [3], name="pipe_lengths")
    with g.scope("pipes"):
        # A length of 0 means no pipe. Its infinite reciprocal is masked, and does no harm.
        inverse = g.op("Reciprocal", pipes, name="inverse_length")
        has_pipe = g.op("Greater", pipes, 0, name="has_pipe")
        rate = g.op("SelectV2", has_pipe, inverse, 0, name="rate")

    def drain(hour: Any, level: Any, record: Any) -> tuple[Any, Any, Any]:
        outflow = g.op("Mul", rate, g.op("Sqrt", level, name="speed"), name="outflow")
        level = g.op("Sub", level, outflow, name="new_level")
        return g.op("AddV2", hour, 1, name="tick"), level, record.write(hour, level)

    _, last, record = g.while_loop(
        lambda hour, *_: g.op("Less", hour, HOURS, name="any_left"),
        drain,
        {"hour": 0, "level": levels, "record": g.tensor_array("float32", HOURS, name="record")},
        name="drain",
    )
    record.stack().named("levels")
    g.op("Sum", last, 0, name="all_tanks").named("water_left")


class Example(NamedTuple):
    build: Callable[[GraphBuilder], None]
    title: str
    description: str
    feeds: dict[str, Any]
    fetches: list[str]


EXAMPLES = [
    Example(
        counter,
        "Counter",
        "The smallest loop: it adds up the numbers below a limit. Step forwards and backwards.",
        {"limit:0": 10},
        ["sum:0"],
    ),
    Example(
        nested_loops,
        "Nested loops",
        "A branch in a loop in a loop: how many Collatz steps take each number down to 1.",
        {"numbers:0": [3, 6, 7, 16]},
        ["steps:0"],
    ),
    Example(
        rnn,
        "Recurrent network",
        "A cell reads 25 samples from one TensorArray, and writes its states to another.",
        {"signal:0": [[round(math.sin(time / 2), 2) for time in range(TIME_STEPS)]]},
        ["probabilities:0", "states:0"],
    ),
    Example(
        bitcast,
        "Bitcast",
        "Floats read as bytes and integers, to estimate an inverse square root from their bits.",
        {"x:0": [0.25, 1.0, 2.0, 100.0]},
        ["inverse_root:0", "exponent:0", "bytes:0"],
    ),
    Example(
        nan_loop,
        "Find the NaN",
        "Three tanks drain for 20 hours, and the water that is left comes out as NaN. Why?",
        {"start_levels:0": [9.0, 4.0, 6.0], "pipe_lengths:0": [5.0, 3.0, 0.0]},
        ["water_left:0", "levels:0"],
    ),
]


def generate(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    index = []
    for example in EXAMPLES:
        graph, file = GraphBuilder(), f"{example.build.__name__}.pb"
        example.build(graph)
        graph.write(folder / file)
        index.append(
            {
                "file": file,
                "title": example.title,
                "description": example.description,
                "feeds": {name: json.dumps(value) for name, value in example.feeds.items()},
                "fetches": example.fetches,
            }
        )
    with atomic_write(folder / "index.json") as output:
        output.write(f"{json.dumps(index, indent=2)}\n".encode())


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else FOLDER / "examples")
