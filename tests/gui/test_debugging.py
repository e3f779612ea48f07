import gc
import weakref

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QMessageBox, QSpinBox

import framewalk
from framewalk.builder import GraphBuilder
from framewalk_app.gui.panels.catalogue import PANELS
from framewalk_app.gui.tabs.run_overlay import overlay
from tests.gui import graphs


def written(user):
    return sum(slot is not None for slot in user.run.now.array("prepare/outputs"))


def iteration(user):
    return user.run.now.iteration.number


def test_the_walk_through_the_recurrent_example(user):
    user.click(user.field("Recurrent network"))
    assert user.window.windowTitle() == "rnn.pb – Framewalk"

    signal = np.linspace(-1, 1, 25, dtype=np.float32)[None]
    np.save(user.folder / "signal.npy", signal)
    user.will_pick(user.folder / "signal.npy")
    user.press("Ctrl+I", "F")
    assert user.field("File for signal").text() == "signal.npy"

    user.find("rnn/write")
    user.press("F9", "F5")
    assert (iteration(user), written(user)) == (0, 1)
    user.press(*["F5"] * 17)
    assert user.status == "Breakpoint at rnn/write, in iteration 17 of rnn"
    assert written(user) == 18
    assert user.run.now.value("rnn/read") == signal[0, 17]
    assert overlay(lambda: user.run).iterations["rnn"] == "iteration 17"
    assert user.panel("frames").tree.currentItem().text(0) == "iteration 17 of rnn"
    assert "in iteration 17 of rnn" in user.panel("inspector").page.toPlainText()

    slots = user.panel("arrays").table
    assert slots.currentIndex().row() == 17
    assert slots.viewport().rect().contains(slots.visualRect(slots.currentIndex()).center())

    user.click_button("step-back")
    assert (iteration(user), written(user)) == (17, 17)
    user.press("F11")
    user.click_button("previous-iteration")
    assert (user.session.selection.node, iteration(user), written(user)) == ("rnn/write", 16, 17)
    assert user.window.context.canvas.selection == ["rnn/write"]

    user.press("F9", "Shift+F11")
    assert user.run.now.iteration.frames == ()
    user.press("F5")
    (expected,) = framewalk.Model(user.session.model).run(["probabilities"], {"signal": signal})
    np.testing.assert_array_equal(user.run.now.value("probabilities"), expected)
    assert f"{expected[0, 0]:.5g}" in user.panel("output").page.toPlainText()


def test_a_click_in_the_frames_panel_goes_to_that_iteration(user):
    user.open_example("counter")
    user.type("Value of limit", "250")
    user.press("F5")
    tree = user.panel("frames").tree
    row = tree.topLevelItem(0).child(0)
    for index, count in ((2, 3), (7, 51)):  # ranges of a hundred, and then iterations
        row.setExpanded(True)
        assert row.childCount() == count
        row = row.child(index)
    tree.scrollToItem(row)
    user.click(tree.viewport(), tree.visualItemRect(row).center())
    assert iteration(user) == 207


def test_a_loop_that_has_been_left_shows_its_last_iteration(user):
    user.open_example("rnn")
    user.press("F5")
    user.find("rnn/read")
    assert "in iteration 24 of rnn" in user.panel("inspector").page.toPlainText()
    assert not overlay(lambda: user.run).is_dead("rnn/read")


def test_an_endless_loop_can_be_paused_continued_and_stopped(user):
    user.open_graph(graphs.endless())
    user.press("F5", wait=False)
    user.wait_until(lambda: "steps" in user.status)
    assert user.run is None and not user.window.commands["step"].isEnabled()
    user.press("F6")
    assert user.status.startswith("Paused at")
    paused_at = user.run.position
    user.press("F5", "F6", wait=False)
    user.settle()
    assert user.run.position > paused_at
    user.press("F5", wait=False)
    user.press("Shift+F5")
    assert user.run is None and user.status.startswith("Press F5")


def test_a_fault_shows_its_iteration_and_inputs(user):
    user.open_graph(graphs.overrun())
    user.press("F5")
    assert user.status == "Failed at while/pick, in iteration 3 of while"
    inspector = user.window.context.view.areas.panel("inspector")
    text = inspector.page.toPlainText()
    assert inspector.isVisible() and user.run.fault.message in text
    assert "[1, 2, 3]" in text and "i32[] 3" in text


def test_changed_inputs_start_a_new_run(user):
    user.open_example("counter")
    user.press("F11", "Ctrl+I")
    user.type("Value of limit", "4")
    assert "F5 starts a new run" in user.status
    user.press("F5")
    assert user.run.now.value("sum") == 6


def test_variables_start_afresh_unless_they_are_carried_on(user):
    user.open_graph(graphs.accumulator())
    form = user.panel("inputs")
    user.press("F5", "F5")
    assert user.run.now.value("out") == 1
    assert form.changes.text() == "The last run changed 1 variable:\ntotal"
    form.carry.click()
    user.press("F5", "F5")
    assert user.run.now.value("out") == 3
    assert "Run 4, with the variables of run 3" in user.output
    assert user.window.tab.store.capture().position is None  # no first run would get here
    user.click(form.reset)
    user.press("F5")
    assert user.run.now.value("out") == 1


def test_a_graph_writes_only_after_the_user_has_chosen_a_folder(user):
    folder = user.folder / "checkpoints"
    folder.mkdir()
    graph = GraphBuilder()
    graph.save(folder / "model", {"one": graph.constant(1.0, name="one")})
    user.open_graph(graph)
    assert user.panel("inputs").outputs.item(0).text() == "save  (SaveV2)"
    user.press("F5")
    box = user.window.findChild(QMessageBox)
    assert str(folder / "model") in box.text() and box.textFormat() == Qt.TextFormat.PlainText
    assert not list(folder.iterdir())
    user.will_pick(folder)
    user.click(box.defaultButton())
    assert (folder / "model.index").exists() and user.run.fault is None


def test_a_nan_that_is_left_in_a_variable_is_pointed_out(user):
    user.open_graph(graphs.accumulator(float("nan")))
    user.panel("inputs").carry.click()
    user.press("F5")
    assert "It left NaN in total. The next run starts from that" in user.output


def test_stepping_over_passes_a_whole_loop_and_stepping_enters_it(user):
    user.open_example("counter")
    user.press("F10")
    while not user.run.at_end:
        assert user.run.now.iteration.loop is None
        user.press("F10")
    user.press("Shift+F5", "F11")
    while user.run.now.iteration.loop is None:
        user.press("F11")
    user.press("F8", "F8", "Shift+F8")
    assert iteration(user) == 1


def test_a_node_that_waits_shows_no_shape_from_the_iteration_before(user):
    user.open_example("rnn")
    user.find("rnn/read")
    user.press("F9", "F5", "F5")
    shape_of = overlay(lambda: user.run).shape_of
    assert shape_of("rnn/read:0") is not None and shape_of("rnn/write:0") is None


def test_a_tensor_beyond_the_limit_stops_the_run_on_its_node(user):
    graph = GraphBuilder()
    size = graph.placeholder("int32", (2,), name="size")
    graph.op("Identity", graph.op("Fill", size, 1.0, name="huge"), name="out")
    user.open_graph(graph)
    user.type("Value of size", "100000, 100000")
    user.press("F5")
    assert user.status == "Failed at huge"
    assert "the limit is 1.0 GiB" in user.panel("inspector").page.toPlainText()


def test_stopping_frees_the_recording_even_from_hidden_panels(user):
    user.open_example("rnn")
    user.find("rnn/write")
    user.press("F9", "F5", "F5", "Ctrl+Shift+W", "Ctrl+Alt+3")
    for record in PANELS:
        user.panel(record.id)
    recording = weakref.ref(user.run.recording)
    user.press("Shift+F5")
    gc.collect()
    assert recording() is None


def test_a_long_run_takes_the_old_position_off_show(user):
    user.open_graph(graphs.endless())
    user.press("F11")
    inspector = user.panel("inspector")
    user.press("F5", wait=False)
    user.wait_until(lambda: inspector.hint.isVisible() and "Running" in inspector.hint.text())
    user.press("F6")
    assert inspector.page.isVisible()


def test_going_to_an_iteration_by_its_number(user):
    user.open_example("rnn")
    user.find("rnn/write")
    user.press("F9", "F5", "Ctrl+G")
    box = user.window.findChild(QInputDialog).findChild(QSpinBox)
    box.selectAll()
    QTest.keyClicks(box, "17\r")
    user.settle()
    assert (user.session.selection.node, iteration(user), written(user)) == ("rnn/write", 17, 18)


def test_a_breakpoint_that_is_set_during_a_run_stops_it(user):
    user.open_graph(graphs.endless())
    user.find("while/LoopCond")
    user.press("F5", wait=False)
    user.wait_until(lambda: "steps" in user.status)
    user.press("F9")
    assert user.status.startswith("Breakpoint at while/LoopCond")
