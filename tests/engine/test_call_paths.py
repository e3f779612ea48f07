"""Calls that multiply: work over them is bounded, and says what it left out."""

import pytest

import framewalk
from framewalk.errors import LimitError, UsageError
from framewalk.formats.graph_defs import library_of
from framewalk.graph import calls
from framewalk.inference import infer
from framewalk.layout.composer import PictureRequest, compose
from framewalk.session.summary import summary_of
from tests.graphs import from_text
from tests.internals import loaded

CALL = "PartitionedCall({}) Tin=int32 Tout=int32 f=f{}"
TWICE = f"a = {CALL.format('x', '{0}')}\nb = {CALL.format('a:output:0', '{0}')}"
EITHER = "b = StatelessIf(x, x) Tcond=int32 Tin=int32 Tout=int32 then_branch=f{0} else_branch=f{0}"


@pytest.fixture(autouse=True)
def _few_repeats(monkeypatch):
    monkeypatch.setattr(calls, "MAX_REPEATED_CALLS", 20)


def nested(levels, body=TWICE, out=None):
    lines = ["x = Placeholder() dtype=int32", f"out = {out or CALL.format('x', levels)}"]
    lines += ["def f0(x) -> double:z:0", "double = AddV2(x, x) T=int32"]
    for level in range(levels):
        lines += [f"def f{level + 1}(x) -> b:output:0", body.format(level)]
    return from_text("\n".join(lines))


def test_every_function_is_covered_and_the_rest_is_reported(tmp_path):
    path = tmp_path / "fan.pb"
    path.write_bytes(library_of(loaded(nested(25)).graph).graph_def.SerializeToString())
    model = loaded(framewalk.load(path))
    assert len(list(model.root.walk())) == 1 + 26 + 20
    (problem,) = model.check()
    assert (problem.severity, problem.node, problem.kind) == ("warning", "out", "too-large")
    assert "do not look inside 45 calls" in problem.message
    assert summary_of(model)["notes"] == (problem.message,)
    assert set(model.infer().facts) == {site.path for site in model.root.sites()}
    assert compose(PictureRequest(model.root)) is not None


def test_functions_that_nothing_calls_share_the_limit():
    root = loaded(nested(25, out="Neg(x) T=int32")).root
    assert len(infer(root, uncalled=True).facts) < 3 * (1 + 26 + 20)


def test_an_ending_is_not_taken_for_unique_when_its_twins_are_left_out():
    root = loaded(nested(25)).root
    with pytest.raises(UsageError, match="Several nodes may end in double"):
        root.find("double")
    assert root.find("out/" + "b/" * 25 + "double").node.op == "AddV2"


def test_a_run_that_is_sure_to_pass_the_limit_is_refused_before_it_starts():
    with pytest.raises(LimitError, match="out: Its calls multiply"):
        loaded(nested(25)).requests.make(["out"], {"x": 1})


def test_a_run_enters_calls_that_are_left_out():
    assert nested(4).run(["out"], {"x": 1})[0] == 2**16
    assert nested(25, EITHER).run(["out"], {"x": 3})[0] == 6


def test_a_run_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(calls, "MAX_RUN_CALLS", 50)
    model = nested(25, out=EITHER.format(25).removeprefix("b = "))
    with pytest.raises(LimitError, match="limit for runs, of 50 call paths"):
        model.run(["out"], {"x": 1})
