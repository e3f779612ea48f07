"""Checks of parts and reproducers, for the tests here and for TensorFlow to repeat.

`run(graph_def, fetches, feeds)` runs a written graph, and raises `Failed` if it fails.
"""

import random

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from framewalk.debug.steps import Step
from framewalk.extract import boundary_of, current_loop, extract, reproduce_loop, reproduce_node
from framewalk.formats.model_file import from_graph_def
from framewalk.graph.nodes import TensorRef
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import PASSING_ON, Role
from tests.builder.graphs import X
from tests.graphs import from_text
from tests.internals import loaded, model_from, run_of
from tests.nested import BRANCHES, Nested
from tests.ops.harness import model_of

_STEERING = TENSORFLOW.ops_with(Role.INPUT, *PASSING_ON)


class Failed(Exception):
    pass


def run_in_framewalk(graph_def, fetches, feeds):
    try:
        return model_from(from_graph_def(graph_def)).run(fetches, feeds)
    except FramewalkError as error:
        raise Failed(str(error)) from error


def built(build):
    """A model, fetches and feeds, from one of `tests.builder.graphs`."""
    g = GraphBuilder()
    pairs = build(g, g.placeholder("float32", [None, 2], "x"))
    return g.model(), [tensor.name for tensor, _ in pairs], {"x:0": X}


def finished(model, fetches, feeds):
    debugger = run_of(model.debug(fetches, feeds))
    debugger.resume()
    return debugger


def live_steps(debugger):
    steps = (Step(debugger.recording, index) for index in range(len(debugger.recording)))
    return [step for step in steps if not step.is_dead]


def assert_close(got, want, name):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, 1e-3, 1e-4, err_msg=name)
    else:
        np.testing.assert_array_equal(got, want, name)


def assert_part_agrees(run, part, debugger):
    """Given what its inputs were in the whole run, it gives what its outputs were."""
    feeds = {name: debugger.now.value(name) for name in part.inputs}
    for name, got in zip(part.outputs, run(part.contents, part.outputs, feeds), strict=True):
        assert_close(got, debugger.now.value(name), name)


def assert_selections_agree(run, model, fetches, feeds, count=4):
    """Parts made from random nodes of the top level and of its loops."""
    debugger, rng = finished(model, fetches, feeds), random.Random(0)
    ends = {name.partition(":")[0] for name in fetches}
    for _ in range(count):
        between = loaded(model).root.graph.ancestors([rng.choice(sorted(ends))])
        selection = between & loaded(model).root.graph.descendants([rng.choice(sorted(between))])
        boundary = boundary_of(loaded(model).root, selection)
        part = extract(loaded(model), boundary.fetches, boundary.inputs)
        renamed = [name for name in boundary.inputs if name not in part.inputs]
        made = [
            name for name in part.inputs if not loaded(model).root.site_at(name.partition(":")[0])
        ]
        sources = dict(zip(made, renamed, strict=True))
        given = {name: debugger.now.live_output(sources.get(name, name)) for name in part.inputs}
        wanted = {name: it for name in part.outputs if (it := debugger.now.live_output(name))}
        assert wanted
        if all(given.values()):  # one in a branch that was not taken has no value
            values = {name: output.value for name, output in given.items()}
            for name, got in zip(wanted, run(part.contents, list(wanted), values), strict=True):
                assert_close(got, wanted[name].value, name)


def assert_reproduces(run, reproducer, expected):
    """`expected` has values by name. What it lacks must be as in Framewalk."""
    arguments = reproducer.contents, reproducer.fetches, reproducer.feeds
    assert reproducer.notes[0] == "It runs to its end."
    ours = dict(zip(reproducer.fetches, run_in_framewalk(*arguments), strict=True))
    for name, got in zip(reproducer.fetches, run(*arguments), strict=True):
        assert_close(got, expected.get(name, ours[name]), name)


def assert_each_op_reproduces(run, debugger):
    """The last step of each op that computes."""
    last = {step.op: step for step in live_steps(debugger) if step.op not in _STEERING}
    for step in last.values():
        debugger.seek(step.position)
        expected = {output.name: output.value for output in step.outputs()}
        assert_reproduces(run, reproduce_node(debugger), expected)


def assert_each_loop_reproduces(run, debugger):
    """The last visit to each loop. Returns how many loops there were."""
    end, last = debugger.at(len(debugger.recording)), {}
    for step in live_steps(debugger):
        if step.op == "LoopCond" or step.role is Role.WHILE:
            debugger.seek(step.position)
            visit = current_loop(debugger)
            last[visit.name] = visit, step
    for visit, step in last.values():
        debugger.seek(step.position)
        reproducer = reproduce_loop(debugger)
        expected = {  # a result that the run did not need has no history
            name: output.value
            for name in reproducer.fetches
            if not name.startswith("after/")
            for output in reversed(end.history(name))
            if output.position >= visit.end
        }
        assert_reproduces(run, reproducer, expected)
    return len(last)


def _reads_twice(g, x):
    rows = g.tensor_array("float32", 4).unstack(x)
    return g.while_loop(lambda i, _: i < 4, lambda i, _: (i + 1, rows.read(i // 2)), [0, X[0]])[1]


def _writes_past_the_end(g, x):
    def step(i, rows):
        return i + 1, rows.write(i, x[i])

    return g.while_loop(lambda i, _: i < 4, step, [0, g.tensor_array("float32", 3)])[1].stack()


def _shapes_conflict(g, x):
    def step(i, total):
        return i + 1, total + g.op("Sum", x[:1] @ x[: 2 + i], [0, 1])

    return g.while_loop(lambda i, _: i < 4, step, [0, 0.0])[1]


FAULTS = [_reads_twice, _writes_past_the_end, _shapes_conflict]


def assert_fault_reproduces(run, build, reproduce):
    g = GraphBuilder()
    out = build(g, g.placeholder("float32", [None, 2], "x"))
    debugger = finished(g.model(), [out.name], {"x:0": X})
    reproducer = reproduce(debugger)
    assert reproducer.notes[0].startswith(f"It fails: {debugger.fault.node}: ")
    with pytest.raises(Failed, match=debugger.fault.node):
        run(reproducer.contents, reproducer.fetches, reproducer.feeds)


def assert_nested_parts_agree(run, seed):
    program = Nested(seed)
    model, flat = map(model_of, program.graph_defs())
    graph = loaded(flat).graph
    for _ in range(3):
        fetches, fed = program.choose()
        fetches = list(dict.fromkeys([*fetches, "n0:0"]))  # so that it is not one function's
        twins = [program.tensors[name] for name in fetches]
        cut = {TensorRef(program.tensors[name]) for name in fed}
        run_nodes = graph.ancestors((it for it in twins if TensorRef(it) not in cut), cut)
        used = {*twins, *(it.node for name in run_nodes for it in graph.nodes[name].inputs)}
        fed = [name for name in fed if program.tensors[name] in used]
        part = extract(loaded(model), fetches, fed)
        feeds = {name: index + 2 for index, name in enumerate(part.inputs)}
        names = [*(program.tensors[name] for name in fed), *list(feeds)[len(fed) :]]
        expected = flat.run(twins, dict(zip(names, feeds.values(), strict=True)))
        assert list(run(part.contents, part.outputs, feeds)) == expected


def assert_branches_are_cut(run):
    model = from_text(BRANCHES)
    for fetches, fed in (
        (["if/then/twice"], ["x"]),
        (["if"], ["if/then/twice"]),
        (["case"], ["case/branch1/q"]),
    ):
        part = extract(loaded(model), fetches, fed)
        for choice in (1,) if "/" in fetches[0] else (0, 1, -3):
            known = {"flag:0": bool(choice), "which:0": choice}
            feeds = {name: known.get(name, len(name)) for name in part.inputs}
            assert list(run(part.contents, part.outputs, feeds)) == model.run(fetches, feeds)
