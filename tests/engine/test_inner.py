"""Fetches, feeds and targets inside calls."""

import numpy as np
import pytest

import framewalk
from framewalk.analysis.interface import required_inputs
from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.engine.code import Call
from framewalk.engine.machine import Machine
from framewalk.errors import FramewalkError, OpError, UsageError
from tests.exports import DEFAULT, SERVE, write_export
from tests.graphs import CALLING, from_text, graph_def_of
from tests.internals import loaded, state_of
from tests.nested import BRANCHES, INPUTS, Nested
from tests.ops.harness import model_of


@pytest.fixture
def export(tmp_path):
    return framewalk.load(write_export(tmp_path / "model"))


def test_a_tensor_is_fetched_by_its_authors_name_in_either_signature(export):
    assert export.run(["net/double/AddV2", "score", "Mul"], {"tokens": 2}) == [4, 16, 16]
    assert export.run([SERVE + "net/square/Mul"], {"tokens": 1}) == [4]


def test_a_feed_spares_the_signatures_input(export):
    assert export.run(["score"], {"net/double/AddV2": 3}) == [9]
    assert export.run(["net/double/AddV2"], {"net/double/AddV2": 3}) == [3]


def test_a_loop_stays_closed(export):
    for fetches, feeds, targets in (
        (["add"], {}, []),
        (["score"], {"add": 1}, []),
        ([], {}, ["add"]),
    ):
        with pytest.raises(UsageError, match="inside a loop") as caught:
            export.run(fetches, {"tokens": 1, **feeds}, targets)
        assert caught.value.node == DEFAULT + "net/while/body/add"


def test_the_debugger_steps_through_only_what_is_needed(export):
    debugger = export.debug(["net/square/Mul"], {"net/double/AddV2": 3})
    debugger.step()
    assert debugger.node == DEFAULT + "net/double/AddV2"
    debugger.resume()
    assert debugger.results() == [9] and debugger.position == 4
    assert debugger.explain("origin", "net/square/Mul")


def test_a_what_if_changes_what_is_fetched_from_a_call(export):
    debugger = export.debug(["net/double/AddV2", "score"], {"tokens": 1})
    debugger.resume()
    changed = debugger.what_if("net/double/AddV2", 3)
    changed.resume()
    assert (debugger.results(), changed.results()) == ([2, 4], [3, 9])


@pytest.mark.parametrize("seed", range(60))
def test_nested_calls_run_as_the_same_program_does_flat(seed):
    program = Nested(seed)
    nested, flat = map(model_of, program.graph_defs())
    for _ in range(4):
        fetches, fed = program.choose()
        twins, cut = ([program.tensors[it] for it in names] for names in (fetches, fed))
        needed = required_inputs(loaded(flat).graph, twins, cut)
        assert required_inputs(loaded(nested).graph, fetches, fed) == needed
        inputs = {name: INPUTS.index(name[0]) + 2 for name in needed}
        expected = flat.run(twins, inputs | {name: 7 + i for i, name in enumerate(cut)})
        feeds = inputs | {name: 7 + i for i, name in enumerate(fed)}
        assert nested.run(fetches, feeds) == expected
        debugger = nested.debug(fetches, feeds)
        debugger.resume()
        assert debugger.results() == expected == [debugger.value(name) for name in fetches]


def test_a_branch_gives_its_tensor_only_if_it_is_taken():
    model = from_text(BRANCHES)
    assert model.run(["if/then/twice"], {"x": 3, "flag": True}) == [6]
    assert model.run(["case/branch1/square"], {"y": 3, "which": 5}) == [9]
    for flag, expected in (True, 10), (False, 9):
        assert model.run(["if"], {"y": 3, "flag": flag, "if/then/twice": 10}) == [expected]
    with pytest.raises(OpError, match="branch that was not taken") as caught:
        model.run(["if/then/twice"], {"x": 3, "flag": False})
    assert caught.value.node == "if/then/twice"
    debugger = model.debug(["if/then/twice"], {"x": 3, "flag": False})
    debugger.resume()
    with pytest.raises(OpError, match="dead"):
        debugger.results()
    assert "took another branch" in debugger.explain("fault")[1].text


def test_a_call_in_an_untaken_tf1_branch_is_dead_even_where_it_needs_no_argument():
    model = from_text("""
        flag = Placeholder() dtype=bool
        x = Const() dtype=int32 value=1
        switch = Switch(x, flag) T=int32
        call = PartitionedCall(switch:1) Tin=int32 Tout=int32 f=f
        def f(p) -> p
        five = Const() dtype=int32 value=5
    """)
    assert model.run(["call/five"], {"flag": True}) == [5]
    with pytest.raises(OpError, match="dead"):
        model.run(["call/five"], {"flag": False})


def stateful():
    """Each call adds its argument to a variable, between two reads, as tf.function orders them."""
    graph = graph_def_of("""
        x = Placeholder() dtype=int32
        y = Placeholder() dtype=int32
        first = StatefulPartitionedCall(x, y) Tin=int32,int32 Tout=int32 f=f
        second = StatefulPartitionedCall(x, y, ^first) Tin=int32,int32 Tout=int32 f=f
        def f(p, q) -> out:output:0
        v = VarHandleOp() dtype=int32 shape=() shared_name=v
        set = AssignVariableOp(v:resource:0, p) dtype=int32
        add = AssignAddVariableOp(v:resource:0, p, ^before) dtype=int32
        before = ReadVariableOp(v:resource:0) dtype=int32
        after = ReadVariableOp(v:resource:0, ^add) dtype=int32
        row = ResourceGather(v:resource:0, q, ^add) dtype=int32 Tindices=int32
        sum = AddV2(row:output:0, after:value:0) T=int32
        done = NoOp(^row, ^after)
        out = Identity(sum:z:0, ^done) T=int32
    """)
    graph.library.function[0].control_ret["done"] = "done"
    model = model_of(graph)
    model.run([], {"x": 100}, ["first/set"])
    return model


def test_effects_before_a_tensor_happen_and_those_after_it_do_not():
    model = stateful()
    assert model.run(["first/before"]) == model.run(["first/before"]) == [100]
    assert model.run(["first/after", "first/before"], {"x": 1}) == [101, 100]


def test_a_read_that_only_a_fed_tensor_needed_is_not_run_but_a_write_is():
    model = stateful()  # its gathers would fail, and need y
    assert model.run(["second/before"], {"x": 1, "first/sum": 0}) == [101]
    assert model.run(["second"], {"x": 1, "first/sum": 0, "second/sum": 5}) == [5]
    assert model.run(["first/before"]) == [103]


def test_an_op_that_cannot_run_matters_only_if_it_is_needed():
    graph = graph_def_of("""
        x = Placeholder() dtype=int32
        call = StatefulPartitionedCall(x) Tin=int32 Tout=int32 f=f
        def f(p) -> after:y:0
        before = Neg(p) T=int32
        odd = Unknown(before:y:0)
        after = Neg(odd:out:0) T=int32
    """)
    graph.library.function[0].control_ret["odd"] = "odd"
    model = model_of(graph)
    with pytest.raises(FramewalkError, match="Feed its output"):
        model.run(["call"], {"x": 1})
    assert model.run(["before"], {"x": 1}) == [-1]
    assert model.run(["call"], {"odd": np.int32(4)}) == [-4]
    assert model.run(["after"], {"x": 1}, stand_ins={"odd": 5}) == [-5]


@pytest.mark.parametrize("callee", [0, 1])
def test_a_run_goes_on_after_a_pause_while_a_function_was_being_planned(callee):
    model = from_text(CALLING)
    request, token = loaded(model).requests.make(["while"], {"n": 3}), CancellationToken()
    (call,) = (item for item in request.routine.code if isinstance(item, Call))
    plan = call.routine

    def cancelling(index):
        if index == callee:
            token.cancel()
        return plan(index)

    call.routine = cancelling
    machine = Machine(request, state_of(model), loaded(model).sandbox)
    with pytest.raises(Cancelled):
        token.run(machine.advance)
    machine.advance()
    assert machine.results() == [3]
