"""Arrays, variables, bits and costs."""

import gc
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QGuiApplication

import framewalk
from framewalk.builder import GraphBuilder
from tests.gui import graphs
from tests.gui.panels.reach import click_cell, iteration, pick, rows, run_example, run_graph

PANELS = ("tensor", "arrays", "loop", "explain", "watches", "variables", "what-if", "bits")


def states(panel):
    return [row[1].split()[1] for row in rows(panel.table)]


def test_slots_fill_and_empty_as_the_debugger_steps(user):
    user.open_example("rnn")
    user.find("rnn/write")
    user.press("Ctrl+F10", "F8", "F8")
    panel = user.panel("arrays")
    assert states(panel) == ["written"] * 3 + ["unwritten"] * 22
    user.press("F7")
    assert states(panel)[:3] == ["written", "written", "unwritten"]
    pick(user, panel.arrays, "prepare/inputs  (TensorArray)")
    assert states(panel)[:4] == ["cleared"] * 3 + ["written"]
    click_cell(user, panel.table, 1, 4)
    assert (user.session.selection.node, iteration(user)) == ("rnn/read", 1)


def test_an_array_is_shown_as_a_chart_a_stack_and_a_slot(user):
    run_example(user, "nan_loop")
    panel, levels = user.panel("arrays"), user.run.now.value("levels")
    user.click(panel.chart, QPoint(panel.chart.width() // 2, panel.chart.height() // 2))
    written = states(panel).count("written")
    assert 5 < written < 12
    user.click(panel.mode.buttons["Stacked"])
    assert panel.stack.plot.isVisible() and panel.stack.statistics.count == 3 * written
    click_cell(user, panel.table, 2)
    np.testing.assert_array_equal(panel.slot.viewed.values, levels[2])


def test_selecting_a_node_shows_the_array_that_it_uses(user):
    run_example(user, "rnn")
    user.press("Shift+F7")
    user.find("rnn/write")
    user.press("Ctrl+F10")
    user.find("rnn/read")
    assert user.panel("arrays").arrays.currentText().startswith("prepare/inputs")


def test_a_variable_is_shown_at_the_position(user):
    user.open_graph(graphs.accumulator())
    panel = user.panel("variables")
    assert rows(panel.table) == [["total", "f32[]", "0", ""]]
    user.press("F5")
    assert rows(panel.table) == [["total", "f32[]", "1", "assign_add"]]
    click_cell(user, panel.table, 0, 3)
    assert user.session.selection.node.endswith("assign_add") and panel.view.viewed.values == 1
    user.press("F7")
    assert rows(panel.table)[0][2] == "0"


@pytest.fixture
def checkpoint(tmp_path):
    g = GraphBuilder()
    saved = g.save(tmp_path / "model", {"=kernel": g.constant([[1.0, 2.0]]), "bias": g.constant(3)})
    g.write(tmp_path / "saver.pb")
    framewalk.load(tmp_path / "saver.pb", writable=tmp_path).run([], targets=[saved.name])
    return tmp_path / "model.index"


def test_a_variable_without_a_value_is_marked(user):
    g = GraphBuilder()
    g.variable(1.0, name="known").assign_add(1.0).named("out")
    g.op("VarHandleOp", dtype="float32", shape=[2], name="unset")
    user.open_graph(g)
    panel = user.panel("variables")
    assert "1 missing" in panel.summary.text()
    user.type("Filter", "missing")
    assert rows(panel.table) == [["unset", "f32[2]", "⚠ missing", ""]]
    click_cell(user, panel.table, 0)
    assert "Run its initialiser first" in panel.view.message.text()


def test_a_checkpoint_is_browsed_and_its_damage_is_reported(user, checkpoint):
    user.open_example("counter")
    panel = user.panel("variables")
    user.will_pick(checkpoint)
    user.click(panel.browse)
    assert rows(panel.table) == [["=kernel", "f32[1,2]"], ["bias", "i32[]"]]
    click_cell(user, panel.table, 0)
    assert panel.view.grid.visible_texts() == [["1"], ["2"]]
    user.press("Ctrl+C")
    assert QGuiApplication.clipboard().text().startswith("'=kernel\t")
    (data,) = checkpoint.parent.glob("model.data*")
    data.write_bytes(bytes(data.stat().st_size))
    user.click(panel.browse)
    click_cell(user, panel.table, 1)
    assert panel.view.viewed is None and "bias" in panel.view.message.text()


def test_a_bitcast_is_shown_word_by_word(user):
    run_example(user, "bitcast")
    user.find("as_bytes")
    panel = user.panel("bits")
    assert rows(panel.table)[1] == ["1", "1.0", "0, 0, 128, 63"]
    click_cell(user, panel.table, 2)
    (reading,) = panel.strip.word.source
    assert [field.meaning for field in reading.fields] == ["+", "2^1", "1"]
    assert not panel.strip.grab().isNull()


def test_costs_are_listed_by_node_and_by_frame(user):
    run_example(user, "counter")
    panel = user.panel("profile")
    user.wait_until(panel.table.isVisible)
    user.type("Filter", "count/add")
    click_cell(user, panel.table, 0)
    assert user.session.selection.node == "count/add"
    user.type("Filter", "count")
    user.click(panel.by.buttons["Frames"])
    model = panel.table.model()
    assert [model.index(0, column).data() for column in range(3)] == ["count", "loop", "11"]


@pytest.mark.parametrize("id", PANELS)
def test_a_panel_lets_go_of_a_run_that_is_stopped(user, id):
    run_graph(user, graphs.overrun())
    user.session.watches.set(["pick"])
    user.panel(id)
    user.panel("problems")
    recording = weakref.ref(user.run.recording)
    user.press("Shift+F5")
    gc.collect()
    assert recording() is None
