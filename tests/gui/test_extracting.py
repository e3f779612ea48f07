"""Cutting out a part, and exporting a step, from the window."""

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

import framewalk
from framewalk import GraphBuilder
from framewalk.session.setup import InputSource
from framewalk_app.gui.commands.extract_dialog import ExtractDialog
from tests.exports import write_export
from tests.internals import loaded


def halving():
    """Halves its input three times, in a loop."""
    g = GraphBuilder()
    start = (g.placeholder("float32", [], "x") + 1).named("start")
    half = g.variable(0.5, name="half")

    def step(i, y):
        return i + 1, g.op("Mul", y, half, name="halve")

    g.while_loop(lambda i, _: i < 3, step, [0, start], name="loop")[1].named("out")
    return g


def shown(user, kind):
    (found,) = (it for it in user.window.findChildren(kind) if it.isVisible())
    return found


def open_what_was_written(user):
    user.click(shown(user, QMessageBox).defaultButton())
    user.activate()


def result(user):
    user.press("F5")
    return [value.tolist() for value in user.run.results()]


def stop_in_second_iteration(user):
    user.open_graph(halving())
    user.type("Value of x", "7")
    user.find("halve")
    user.press("F9", "F5", "F5")


def test_a_selected_node_is_extracted_with_its_loop_and_opened(user):
    user.open_graph(halving())
    assert not user.window.commands["extract"].isEnabled()
    user.find("halve")
    user.press("Ctrl+Shift+X")
    dialog = shown(user, ExtractDialog)
    assert dialog.inputs.names == ["start:0"]
    assert dialog.freeze.isChecked()

    user.will_pick(user.folder / "part.pb")
    user.type("Outputs of the part", "halve")
    user.click(dialog.save)
    assert "loops are kept whole" in dialog.error.text()

    user.type("Outputs of the part", "out")
    user.click(dialog.save)
    part = framewalk.load(user.folder / "part.pb")
    assert part.run(["out"], {"start": 8}) == [1]
    assert loaded(part).graph.nodes["half"].op == "Const"
    open_what_was_written(user)
    assert user.window.tab.title == "part.pb"
    assert user.session.inputs.setup.outputs == ("out:0",)


@pytest.mark.parametrize(("tensor", "is_in_part"), [("loop/halve", True), ("start", False)])
def test_a_stand_in_that_the_part_leaves_out_is_named(user, tensor, is_in_part):
    user.open_graph(halving())
    user.session.inputs.set_source(f"{tensor}:0", InputSource(text="1"), is_stand_in=True)
    user.find("halve")
    user.press("Ctrl+Shift+X")
    user.will_pick(user.folder / "part.pb")
    user.click(shown(user, ExtractDialog).save)
    assert "Wrote" in user.output
    assert (f"you gave to {tensor} is not in the file" in user.output) == is_in_part
    open_what_was_written(user)


def test_a_node_of_an_export_is_extracted_by_its_authors_names(user):
    user.open(write_export(user.folder / "export"))
    user.find("square/Mul")
    user.press("Ctrl+Shift+X")
    dialog = shown(user, ExtractDialog)
    assert (dialog.inputs.names, dialog.outputs.names) == (["net/double/AddV2"], ["net/square/Mul"])
    user.will_pick(user.folder / "part.pb")
    user.click(dialog.save)
    open_what_was_written(user)
    user.type("Value of net/double/AddV2", "3")
    assert result(user) == [9]


def test_the_current_node_is_exported_and_opens_ready_to_run(user):
    stop_in_second_iteration(user)
    user.will_pick(user.folder / "case.pb")
    user.choose("export-node")
    assert "framewalk run" in user.output
    with np.load(user.folder / "case.npz") as inputs:
        assert sorted(float(value) for value in inputs.values()) == [0.5, 4]
    open_what_was_written(user)
    assert result(user) == [2]


def test_the_current_loop_is_exported_from_its_start(user):
    stop_in_second_iteration(user)
    user.will_pick(user.folder / "case.pb")
    user.choose("export-loop")
    open_what_was_written(user)
    assert not user.window.commands["export-loop"].isEnabled()
    assert 1 in result(user)


def test_the_model_itself_is_not_overwritten(user):
    stop_in_second_iteration(user)
    before = user.window.tab.path.read_bytes()
    user.will_pick(user.window.tab.path)
    user.choose("export-node")
    assert "the model itself" in shown(user, QMessageBox).text()
    assert user.window.tab.path.read_bytes() == before
