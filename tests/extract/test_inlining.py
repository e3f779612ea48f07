"""Parts that begin or end inside calls."""

import pytest

import framewalk
from framewalk.errors import UsageError
from framewalk.extract import boundary_of, extract
from tests.exports import DEFAULT, write_export
from tests.extract.extraction import assert_branches_are_cut, assert_nested_parts_agree
from tests.internals import loaded
from tests.ops.harness import model_of


def run(graph_def, fetches, feeds):
    return model_of(graph_def).run(fetches, feeds)


@pytest.fixture
def export(tmp_path):
    return loaded(framewalk.load(write_export(tmp_path / "model")))


@pytest.mark.parametrize("seed", range(30))
def test_a_part_of_nested_calls_gives_what_the_model_does(seed):
    assert_nested_parts_agree(run, seed)


def test_a_part_can_end_or_begin_in_a_branch():
    assert_branches_are_cut(run)


def test_a_part_of_an_export_has_its_authors_names(export):
    part = extract(export, ["net/square/Mul"])
    assert [it.name for it in part.contents.node] == [
        "tokens",
        "net/double/AddV2",
        "net/square/Mul",
    ]
    assert run(part.contents, part.outputs, {"tokens": 2}) == [16]
    part = extract(export, ["score"], ["net/double/AddV2"], replaced=[DEFAULT + "net/square/Mul:0"])
    assert (list(part.inputs), part.outputs) == (["net/double/AddV2:0"], ("score:0",))
    assert run(part.contents, part.outputs, {"net/double/AddV2": 3}) == [9]
    assert "gave to net/square/Mul is not in the file" in part.notes[0]


def test_whole_paths_in_one_function_give_that_function_alone(export):
    assert list(extract(export, [DEFAULT + "net/square/Mul"]).inputs) == [DEFAULT + "tokens:0"]


def test_an_input_that_is_not_needed_is_refused(export):
    with pytest.raises(UsageError, match="do not need"):
        extract(export, ["net/double/AddV2"], ["net/square/Mul"])


def test_a_selection_reaches_through_wrappers(export):
    boundary = boundary_of(export.root, ["serving_default_tokens", DEFAULT + "net/double/AddV2"])
    assert boundary == ([DEFAULT + "net/double/AddV2:0"], [])
