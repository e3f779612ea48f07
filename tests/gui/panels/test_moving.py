"""The timeline, the loop table, breakpoints and watches."""

import errno

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from framewalk.debug.spill import SpillFile
from framewalk_app.gui.panels.breakpoint_editor import BreakpointEditor
from tests.gui import graphs
from tests.gui.panels.reach import (
    click_cell,
    click_item,
    drag_timeline,
    iteration,
    pick,
    rows,
    run_example,
    run_graph,
)


def marks(user):
    panel = user.window.context.view.areas.panel("timeline")
    user.wait_until(lambda: not panel.search.is_active)
    return panel.bar, {mark.kind: mark.position for mark in panel.bar.marks}


def test_every_panel_follows_the_timeline(user):
    run_example(user, "nan_loop")
    write = user.run.now.history("drain/write")[4]
    arrays = user.panel("arrays")
    drag_timeline(user, write.position)
    assert "15 unwritten" in arrays.summary.text()
    assert user.window.context.canvas.selection == ["drain/write"]
    assert user.panel("loop").table.current_row == 4
    assert user.panel("tensor").when.text() == "iteration 4"


def test_a_click_on_a_mark_goes_to_it(user):
    run_example(user, "nan_loop")
    bar, found = marks(user)
    user.click(bar, QPoint(round(bar.x_of(found["First NaN"])) + 3, 5))
    assert (user.session.selection.node, iteration(user)) == ("drain/speed", 11)


def test_faults_and_breakpoints_are_marked_and_can_be_run_back_to(user):
    run_graph(user, graphs.overrun())
    user.press("F9")
    last_good = user.run.now.history("pick")[-1].position
    assert marks(user)[1]["Fault"] == user.run.position
    assert last_good in [mark.position for mark in marks(user)[0].marks]
    user.press("Shift+F7")
    assert user.run.position == last_good


def test_the_loop_table_lists_plots_and_goes_to_iterations(user):
    run_example(user, "counter")
    panel = user.panel("loop")
    assert rows(panel.table)[4] == ["4", "4", "6"] and rows(panel.table)[-1][0] == "final test"
    click_cell(user, panel.table, 7, 2)
    assert (user.session.selection.node, iteration(user)) == ("count/total", 7)
    user.wait_until(lambda: len(panel.points) == 11)
    assert panel.points == [(n, sum(range(n))) for n in range(11)]


def test_a_watch_is_worked_out_plotted_edited_and_removed(user):
    run_example(user, "counter")
    panel = user.panel("watches")
    for text in ("add +", "count/add"):
        user.type("Watch expression", text)
        user.press("Return")
        assert panel.error.isVisible() == (text == "add +")
    assert rows(panel.table) == [['t("count/add")', "i32[]", "45"]]
    user.click(panel.edit)
    user.type("Watch expression", "add * 2")
    user.press("Return")
    drag_timeline(user, user.run.now.history("add")[3].position)
    assert rows(panel.table) == [["add * 2", "i64[]", "12"]]
    loop = user.panel("loop")
    assert loop.column.currentText() == "add * 2" and rows(loop.table)[3][1] == "12"
    click_cell(user, user.panel("watches").table, 0)
    user.press("Delete")
    assert user.session.watches.expressions == ()


def add_breakpoint(user, kind, target="", number="", condition=""):
    user.click(user.panel("breakpoints").add)
    editor = user.window.findChild(BreakpointEditor)
    pick(user, editor.kind, kind)
    fields = editor.target.lineEdit(), editor.number, editor.condition
    for field, text in zip(fields, (target, number, condition), strict=True):
        if text:
            field.selectAll()
            QTest.keyClicks(field, text)
    editor.target.completer().popup().hide()
    QTest.keyClick(editor.condition, Qt.Key.Key_Return)
    user.settle()
    return editor


@pytest.mark.parametrize(
    ("form", "node", "number"),
    [
        (("A node", "new_level", "", "iteration == 17"), "drain/new_level", 17),
        (("Every node of an op", "Sub", "", "min(value) < 0"), "drain/new_level", 10),
        (("Entering a loop or call", "drain"), "drain/hour", 0),
        (("The start of an iteration", "", "5"), "drain/hour", 5),
        (("A write to an array or variable", "record", "3"), "drain/write", 3),
        (("A new NaN or infinity", "", "", "iteration >= 0"), "drain/speed", 11),
    ],
)
def test_each_kind_of_breakpoint_stops_the_run(user, form, node, number):
    user.open_example("nan_loop")
    add_breakpoint(user, *form)
    user.activate()
    user.press("F5")
    assert (user.session.selection.node, iteration(user)) == (node, number)
    points = user.panel("breakpoints").points
    assert points.item(0).text().startswith("▶")


def test_a_breakpoint_that_could_never_stop_is_refused(user):
    user.open_example("nan_loop")
    editor = add_breakpoint(user, "Leaving a loop or call", "drian")
    assert "drian is not a frame" in editor.error.text() and not user.session.runs.breakpoints


def test_a_breakpoint_is_switched_off_and_removed(user):
    user.open_example("counter")
    user.find("count/add")
    user.press("F9")
    panel = user.panel("breakpoints")
    click_item(user, panel.points, 0)
    user.press("Space", "F5")
    assert user.run.at_end
    user.click(panel.remove)
    assert user.session.runs.breakpoints == ()


def test_a_full_disk_pauses_the_run_with_a_message_and_it_goes_on(user, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("framewalk.session.runs.RECORDING_BUDGET", 20_000)
    user.open_example("rnn")
    with monkeypatch.context() as patch:
        patch.setattr(SpillFile, "_append", full)
        user.press("F5")
    output = user.window.context.view.areas.panel("output")
    assert output.isVisible() and not user.run.at_end
    assert "No space left on device. The run is paused and nothing is lost" in user.output
    user.press("F5")
    states = np.stack([it.value for it in user.run.now.history("new_state")], axis=1)
    np.testing.assert_array_equal(states, user.run.now.value("states"))
