import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import framewalk
from framewalk.formats.literals import parse_literal
from framewalk_resources import FOLDER
from tests.internals import loaded

EXAMPLES = FOLDER / "examples"
INDEX = {entry["file"]: entry for entry in json.loads((EXAMPLES / "index.json").read_bytes())}


def run_example(file, fetches=None):
    model, entry = framewalk.load(EXAMPLES / file), INDEX[file]
    types = loaded(model).infer()
    feeds = {name: parse_literal(text, types[name]) for name, text in entry["feeds"].items()}
    return model.run(fetches or entry["fetches"], feeds)


def test_the_committed_files_are_what_the_script_makes(tmp_path):
    script = Path(__file__).parents[2] / "packaging" / "generate_examples.py"
    runpy.run_path(str(script))["generate"](tmp_path)
    made = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert made == {path.name: path.read_bytes() for path in EXAMPLES.iterdir()}


@pytest.mark.parametrize("file", INDEX)
def test_an_example_has_no_problems_and_a_rank_on_every_edge(file):
    model = framewalk.load(EXAMPLES / file)
    assert model.check() == []
    assert all(found.shape is not None for found in loaded(model).infer().values())


def test_counter():
    assert run_example("counter.pb") == [45]


def test_nested_loops():
    assert run_example("nested_loops.pb")[0].tolist() == [7, 8, 16, 4]


def test_rnn():
    probabilities, states = run_example("rnn.pb")
    assert probabilities.sum() == pytest.approx(1)
    assert states.shape == (1, 25, 8)
    assert loaded(framewalk.load(EXAMPLES / "rnn.pb")).infer()["states"].shape == ("batch", 25, 8)


def test_bitcast():
    root, exponent, raw = run_example("bitcast.pb")
    np.testing.assert_allclose(root, [2, 1, 0.5**0.5, 0.1], rtol=2e-3)
    assert exponent.tolist() == [-2, 0, 1, 6]
    assert raw[1].tolist() == [0, 0, 0x80, 0x3F]


def test_one_tank_goes_below_zero_and_then_nan_halfway():
    total, levels = run_example("nan_loop.pb")
    assert np.isnan(total)
    first = int(np.isnan(levels[:, 1]).argmax())
    assert first == 11
    assert levels[first - 1, 1] < 0
    assert np.isfinite(levels[:, [0, 2]]).all()


def test_the_infinity_beside_the_nan_is_masked():
    inverse, rate = run_example("nan_loop.pb", ["pipes/inverse_length", "pipes/rate"])
    assert (inverse[2], rate[2]) == (np.inf, 0)
