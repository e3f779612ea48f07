"""Editing a model in the window, keeping the edits, and saving the result."""

import json

import numpy as np
import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QInputDialog, QLineEdit, QMessageBox

import framewalk
from framewalk import GraphBuilder
from tests.exports import DEFAULT, write_export


def scaling(has_factor=True):
    g = GraphBuilder()
    x = g.placeholder("float32", [2], name="x")
    factor = g.constant(np.float32(3), name="factor" if has_factor else "other")
    g.op("Neg", g.op("Mul", x, factor, name="scale"), name="out")
    return g


@pytest.fixture
def opened(user):
    user.open_graph(scaling())
    user.type("Value of x", "[1, 2]")


def answer(user, text):
    (dialog,) = (it for it in user.window.findChildren(QInputDialog) if it.isVisible())
    field = dialog.findChild(QLineEdit)
    before = field.text()
    field.selectAll()
    QTest.keyClicks(field, text)
    dialog.accept()
    user.settle()
    if not QApplication.activeModalWidget():
        user.activate()
    return before


def dismiss(user):
    (box,) = (it for it in user.window.findChildren(QMessageBox) if it.isVisible())
    text = box.text()
    box.reject()
    user.activate()
    return text


def result(user):
    user.press("F5")
    return user.run.results()[0].tolist()


def set_factor(user, text):
    user.session.selection.select("factor")
    user.press("Ctrl+E")
    return answer(user, text)


def test_an_edit_is_made_shown_undone_and_redone(user, opened):
    assert set_factor(user, "10") == "3.0"
    assert result(user) == [-10, -20]
    assert user.panel("edits").table.texts(0) == ["Set factor to 10."]
    assert user.window.context.canvas._marks.problems == {"factor": "edit"}
    user.window.context.canvas.setFocus()
    user.press("Ctrl+Z")
    assert result(user) == [-3, -6]
    user.choose("redo-edit")
    assert result(user) == [-10, -20]


def test_an_edit_that_does_not_fit_changes_nothing(user, opened):
    set_factor(user, "[1, 2, 3]")
    assert "does not fit" in dismiss(user)
    assert result(user) == [-3, -6] and not user.session.editing.edits


def test_a_what_if_is_kept_and_a_node_is_bypassed(user, opened):
    user.press("F5")
    user.session.what_if.change(user.run.now.live_output("scale"), "[7, 8]")
    user.settle()
    user.choose("keep-value")
    assert result(user) == [-7, -8]
    user.choose("undo-edit")
    user.session.selection.select("scale")
    user.choose("bypass")
    assert result(user) == [-1, -2]


def test_a_renamed_output_stays_ticked(user, opened):
    user.session.selection.select("out")
    user.choose("rename-output")
    answer(user, "logits")
    assert user.session.inputs.setup.outputs == ("logits:0",)
    user.choose("undo-edit")
    assert user.session.inputs.setup.outputs == ("out:0",)


def test_edits_are_kept_in_the_workspace_and_through_a_reload(user, opened):
    path = user.folder / "work.framewalk"
    user.will_pick(path)
    user.press("Ctrl+S")
    assert json.loads(path.read_text())["version"] == 1
    set_factor(user, "10")
    assert user.window.tab.needs_saving
    user.press("Ctrl+R")
    assert result(user) == [-10, -20]
    user.press("Ctrl+S")
    assert json.loads(path.read_text())["version"] == 2 and not user.window.tab.needs_saving
    user.relaunch()
    user.open(path)
    assert result(user) == [-10, -20]
    scaling(has_factor=False).write(user.folder / "graph.pb")
    user.press("Ctrl+R")
    assert "Edit 1 does not fit the model" in user.output and result(user) == [-3, -6]


def test_edits_come_back_with_a_draft(user, opened):
    set_factor(user, "10")
    user.relaunch()
    tab = user.open(user.folder / "graph.pb")
    user.click(tab.draft_banner.accept)
    assert result(user) == [-10, -20]
    assert not tab.draft_banner.isVisible()


def test_a_saved_model_has_the_edit_in_every_signature(user):
    user.open(write_export(user.folder / "export"))
    user.type("Value of tokens", "3")
    user.session.selection.select(f"{DEFAULT}net/square/Mul")
    user.choose("bypass")
    user.will_pick(user.folder / "fixed")
    user.click(user.panel("edits").buttons["save-model"])
    assert "score changed" in dismiss(user)
    for key in ("serve", "serving_default"):
        assert framewalk.load(user.folder / "fixed", signature=key).run(
            ["score"], {"tokens": 3}
        ) == [6]
    user.will_pick(user.folder / "export")
    user.choose("save-model")
    assert "own folder" in dismiss(user)


def test_a_problem_is_fixed_by_its_button(user):
    graph_def = scaling().graph_def()
    graph_def.node[-1].device = "/device:GPU:1"
    (user.folder / "pinned.pb").write_bytes(graph_def.SerializeToString())
    user.open(user.folder / "pinned.pb")
    problems = user.panel("problems")
    assert problems.remedy.text().startswith("Drop the device pins")
    user.click(problems.fix)
    assert user.session.analysis.problems == []
    assert not user.panel("problems").fix.isVisible()


def test_a_refused_value_is_there_to_correct(user, opened):
    set_factor(user, "[1, 2, 3]")
    dismiss(user)
    assert set_factor(user, "1e1") == "[1, 2, 3]"
    assert set_factor(user, "2") == "10.0"


def test_a_second_search_replaces_the_first_and_its_result_is_edited(user, opened):
    for name in ("scale", "factor"):
        user.press("Ctrl+F")
        field = QApplication.focusWidget()
        QTest.keyClicks(field, name)
        assert field.text() == name
        user.press("Return")
        user.wait_until(lambda name=name: user.session.selection.node == name)
    user.press("Ctrl+E")
    assert answer(user, "10") == "3.0"
