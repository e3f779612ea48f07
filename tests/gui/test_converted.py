"""TensorFlow Lite and ONNX files in the window."""

import json

import pytest
from PySide6.QtCore import QPoint

from framewalk.debug import recording
from framewalk.runtimes import helper
from tests.converted_samples import NARROW, OUTPUT, write_loop, write_quantised
from tests.gui.panels.reach import pick, rows
from tests.gui.test_authors_view import rows_of
from tests.runtimes.faking import has_ended, until


@pytest.fixture
def quantised(user):
    tab = user.open(write_quantised(user.folder / "model.tflite"))
    pick(user, user.field("Source of x"), "Value")
    user.type("Value of x", "[[1.0, 2, 20, -30]]")
    user.press("F5")
    return tab


@pytest.fixture
def loop(user):
    user.open(write_loop(user.folder / "model.onnx"))
    user.type("Value of x", "[2, -8]")
    user.type("Value of n", "3")


def search(user, text):
    user.session.selection.select(None)
    user.press("Ctrl+F")
    user.type("Search nodes", text)
    user.press("Return")
    user.wait_until(lambda: user.session.selection.node)
    user.settle()
    return user.session.selection.node


def test_the_saturated_tensor_is_found_and_shown_both_ways(user, quantised):
    table = user.panel("all-tensors").table
    user.wait_until(lambda: rows_of(table)[0].get("Saturated"))
    shares = {row["Tensor"]: row["Saturated"] for row in rows_of(table)}
    assert shares == {"x": "0%", NARROW: "50%", "y": "0%"}
    heading = table.horizontalHeader()
    user.click(heading.viewport(), QPoint(heading.sectionViewportPosition(1) + 20, 8))
    assert rows_of(table)[0]["Tensor"] == NARROW
    assert table.model().cell(0, 0).brief == "net/twice/Relu;…"
    assert search(user, "#0") == NARROW
    inspector = user.panel("inspector").page.toPlainText()
    assert "ADD #0" in inspector and "scale 0.25, zero point 0, range -32 to 31.75" in inspector
    view = user.panel("tensor").view
    assert "1 (25%) at the high end" in view.quantisation.text()
    assert view.viewed.values.tolist() == [[8, 16, 127, -128]]
    user.click(view.real)
    assert view.viewed.values.tolist() == [[2, 4, 31.75, -32]]


def test_the_profile_does_not_blame_an_op_for_the_helpers_start(user, quantised, monkeypatch):
    clock, load = [0], helper._Child.number_of

    def load_slowly(child, model):
        clock[0] += 60
        return load(child, model)

    monkeypatch.setattr(helper._Child, "number_of", load_slowly)
    monkeypatch.setattr(recording, "perf_counter", lambda: clock[0])
    user.press("Shift+F5", "F5")
    user.panel("profile")
    user.wait_until(lambda: user.session.costs.nodes)
    assert clock == [120] and user.session.costs.nodes[NARROW].seconds == 0


def test_a_what_if_takes_real_values(user, quantised):
    search(user, "#0")
    user.press("F2")
    user.type("New value", "1.0")
    user.press("Return", "F5")
    assert user.run.results()[0].tolist() == [[2, 3, 21, -29]]


def test_a_workspace_keeps_the_kernels_and_names_with_colons(user, quantised):
    path = user.folder / "work.framewalk"
    user.will_pick(path)
    user.press("Ctrl+S")
    saved = json.loads(path.read_text())
    assert saved["version"] == 1 and "kernel_set" not in saved
    user.choose("kernels-reference")
    assert user.run is None and quantised.needs_saving
    assert search(user, OUTPUT) == OUTPUT
    user.press("F9", "Ctrl+Shift+W", "F5", "Ctrl+S")
    saved = json.loads(path.read_text())
    assert (saved["version"], saved["kernel_set"]) == (2, "reference")
    position = user.run.position
    user.window.close_tab(quantised)
    user.open(path)
    assert user.window.commands["kernels-reference"].isChecked()
    assert (user.run.position, user.run.now.step.path) == (position, OUTPUT)
    assert [it.target for it in user.session.runs.breakpoints if it.enabled] == [OUTPUT]
    assert "52" in rows(user.panel("watches").table)[0][2]


def test_only_what_suits_the_format_is_offered(user, quantised):
    search(user, "#0")
    commands = user.window.commands
    assert not any(commands[it].isEnabled() for it in ("bypass", "save-model", "kernels-missing"))
    assert commands["verify"].text() == "&Verify in LiteRT"
    user.open_example("counter")
    assert commands["kernels-missing"].isVisible() and not commands["kernels-xnnpack"].isVisible()
    assert commands["verify"].text() == "&Verify in TensorFlow"


def test_the_helper_ends_with_stop_and_with_the_window(user, quantised):
    helper = user.session.model.requests.runtime.helper
    first = helper.process_id
    user.press("Shift+F5")
    until(lambda: has_ended(first))
    user.press("F5")
    second = helper.process_id
    assert not has_ended(second)
    user.relaunch()
    until(lambda: has_ended(second))


def test_an_onnx_loop_steps_both_ways(user, loop):
    user.find("twice")
    user.press("F9")
    seen = []
    for key in ("F5", "F8", "F8", "Shift+F8"):
        user.press(key)
        seen.append(user.panel("tensor").view.viewed.values.tolist())
    assert seen == [[4, 16], [8, 32], [16, 64], [8, 32]]


def test_a_watch_goes_by_the_tensors_name(user, loop):
    user.press("F5")
    panel = user.panel("watches")
    for text in ("first", "/pre/Neg:0"):
        user.type("Watch expression", text)
        user.press("Return")
    assert [row[2] for row in rows(panel.table)] == ["[2, 8]", "[-2, 8]"]
