"""What drives this? From a right-click to the picture, the canvas, the loop and the cause."""

import gc
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from framewalk import GraphBuilder
from framewalk.session.setup import InputSource
from framewalk_app.gui.canvas import ColourBy
from tests.gui.panels.reach import click_cell, pick, rows, run_example


def run_on(user, make, value, dtype="float32"):
    g = GraphBuilder()
    make(g, g.placeholder(dtype, np.shape(value), name="x")).named("y")
    user.open_graph(g)
    user.session.inputs.set_source("x:0", InputSource("literal", text=str(value)))
    user.press("F5")


def tensor_panel(user, name):
    user.session.selection.select(name)
    return user.panel("tensor")


def click_menu(user, menu, title):
    (action,) = (it for it in menu.actions() if it.text().startswith(title))
    assert menu.isVisible()
    user.click(menu, menu.actionGeometry(action).center())
    user.activate()
    panel = user.window.context.view.areas.panel("saliency")
    assert panel.isVisible()
    return panel


def ask(user, name, row=0, title="What drives this?"):
    """The platform follows a right-click with this event, and Qt's tests do not."""
    panel = tensor_panel(user, name)
    viewport, point = panel.view.grid.viewport(), panel.view.grid.cell_rect(row, 0).center()
    user.click(viewport, point, Qt.MouseButton.RightButton)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, viewport.mapToGlobal(point))
    QApplication.sendEvent(viewport, event)
    return click_menu(user, panel.menu, title)


def tags(user):
    shading = user.window.context.canvas.scene.picture.shading
    return {item.path: tag for item, tag in shading.tags.items()}


def test_a_report_has_the_saliency_until_it_is_forgotten(user):
    def report():
        user.will_pick(path := user.folder / "found.html")
        user.choose("export-report")
        return path.read_text("utf-8")

    run_on(user, lambda g, x: g.op("Square", x) * 100, [1.0, -2.0, 3.0])
    ask(user, "y", 1)
    assert all(it in report() for it in ("Gradient of y[1], on x", "400", "not prove a cause"))
    user.session.gradients.forget()
    assert "Gradient of" not in report()


def test_an_element_is_traced_to_the_input_and_the_canvas_shows_the_way(user):
    run_on(user, lambda g, x: g.op("Square", x, name="square") * 100, [1.0, -2.0, 3.0])
    canvas = user.window.context.canvas
    assert not tensor_panel(user, "y").mode.isVisible()
    panel = ask(user, "y", 1)
    assert panel.title.text() == "Gradient of y[1], on x"
    assert rows(panel.table) == [["[1]", "-400", "100.0%"]]
    assert (tags(user)["x"], tags(user)["square"]) == ("4e+02", "1e+02")
    assert "size up to" in user.field("Legend").text()
    pick(user, panel.method, "Gradient × input")
    assert rows(panel.table)[0][1] == "800"
    pick(user, panel.method, "Integrated gradients")
    assert "add up to 400. The element changes by 400" in panel.notes.toPlainText()
    user.will_pick(user.folder / "saliency.png")
    user.click(panel.saver)
    assert (user.folder / "saliency.png").read_bytes().startswith(b"\x89PNG")

    tensor = tensor_panel(user, "square")
    user.click(tensor.mode.buttons["Gradient"])
    assert tensor.view.grid.visible_texts() == [["0"], ["100"], ["0"]]
    assert "gradient of y[1]" in tensor.when.text()
    user.click(tensor.mode.buttons["Value"])
    assert tensor.view.grid.visible_texts() == [["1"], ["4"], ["9"]]
    panel = ask(user, "square", title="Show the saliency on this")
    assert panel.title.text().endswith("of y[1], on square")
    pick(user, panel.input, "On x")
    assert panel.title.text().endswith("of y[1], on x")

    user.click(panel.closer)
    assert canvas.colour_by is ColourBy.FAMILY and panel.hint.isVisible()
    assert not tensor_panel(user, "y").mode.isVisible()


def test_a_weight_has_a_gradient_and_a_saliency(user):
    run_on(user, lambda g, x: x * g.variable([5.0, 6.0], name="w"), [2.0, 3.0])
    ask(user, "y", title="What drives the sum")
    tensor = tensor_panel(user, "w")
    user.click(tensor.mode.buttons["Gradient"])
    assert tensor.view.grid.visible_texts() == [["2"], ["3"]]
    panel = ask(user, "w", title="Show the saliency on this")
    pick(user, panel.method, "Gradient × input")
    assert [row[1] for row in rows(panel.table)] == ["18", "10"]


def test_a_point_of_a_plot_is_asked_about(user):
    run_on(user, lambda g, x: x * x, [1.0, 2.0, 3.0, 4.0])
    panel = tensor_panel(user, "y")
    pick(user, panel.view.form, "Line")
    plot = panel.view.plot.widget
    point = plot.mapFromScene(plot.getPlotItem().vb.mapViewToScene(QPointF(2, 9)))
    user.click(plot.viewport(), point, Qt.MouseButton.RightButton)
    assert click_menu(user, panel.menu, "What drives this?").headline.text().endswith("[2]")


def test_a_class_is_asked_about_and_the_loop_plots_its_gradient(user):
    run_example(user, "rnn")
    results = user.panel("results")
    click_cell(user, results.table, 1)
    user.click(results.drives)
    second = int(np.argsort(user.run.now.value("probabilities")[0])[-2])
    assert (
        user.panel("saliency").title.text() == f"Gradient of probabilities[0, {second}], on signal"
    )
    loop = user.panel("loop")
    assert (loop.column.currentText(), loop.summary.currentText()) == ("state", "gradient's size")
    scores, weights = map(user.run.now.value, ("probabilities", "classify/weights"))
    slopes = scores[0, second] * (np.eye(3)[second] - scores[0])
    assert loop.points[-1] == (25, pytest.approx(np.linalg.norm(weights @ slopes), rel=1e-4))
    assert len(loop.points) == 26
    pick(user, loop.column, "time")
    assert not loop.points and "int32, so it has no gradient" in loop.note.text()

    recording = weakref.ref(user.run.recording)
    user.press("Shift+F5")
    gc.collect()
    assert recording() is None and loop.summary.findText("gradient's size") == -1


@pytest.mark.parametrize(
    ("make", "oddity", "cause"),
    [
        (lambda g, x: g.op("Sqrt", x + 1), "infinite", "Sqrt"),
        (lambda g, x: g.op("SelectV2", x > 0, g.op("Log", x + 1), x), "NaN", "Log"),
        (lambda g, x: g.op("Relu", x), "zero", "Relu"),
        (lambda g, x: g.cast(g.cast(x, "int32", name="whole"), "float32"), "zero", "whole"),
    ],
)
def test_an_odd_gradient_leads_to_its_op(user, make, oddity, cause):
    run_on(user, make, [-1.0, -1.0])
    panel = ask(user, "y")
    assert panel.why.text() == f"Why is this gradient {oddity}?"
    assert cause in panel.notes.toPlainText()
    user.click(panel.why)
    explain = user.window.context.view.areas.panel("explain")
    assert explain.isVisible() and explain.links[-1].node == cause
    tensor = tensor_panel(user, "x")
    user.click(tensor.mode.buttons["Gradient"])
    user.click(tensor.why_odd)
    assert explain.isVisible() and explain.links[-1].node == cause


def test_an_op_with_no_rule_is_named_and_nothing_before_it_looks_like_zero(user):
    def features(g, x):
        return g.op("Mfcc", x, 8000, dct_coefficient_count=2, name="mfcc") * 2

    run_on(user, features, [[[1.0] * 9] * 3])
    assert "no gradient rule for Mfcc" in ask(user, "y").notes.toPlainText()
    assert "mfcc" in tags(user) and "x" not in tags(user)
    tensor = tensor_panel(user, "x")
    user.click(tensor.mode.buttons["Gradient"])
    assert tensor.view.viewed is None and "rule for Mfcc" in tensor.view.message.text()


def test_tokens_stay_text(user):
    def embed(g, x):
        ids = g.op("StringLength", x)
        return g.op("Square", g.op("GatherV2", np.arange(16, dtype="f").reshape(8, 2), ids, 0))

    run_on(user, embed, ["a", "<b>big"], "string")
    user.session.selection.select("y")
    user.press("Ctrl+Alt+G")
    panel = user.panel("saliency")
    assert panel.words.toPlainText().split() == ["a", "<b>big"]
    assert panel.headline.text() == "Most at token 1 (<b>big)"


def test_an_integral_shows_progress_and_stops_without_losing_the_run(user):
    run_example(user, "rnn")
    run, panel = user.run, ask(user, "probabilities")
    user.session.gradients.steps = 4096
    panel.method.setFocus()
    user.press("End", wait=False)
    user.wait_until(lambda: panel.stopper.isVisible() and user.session.gradients.share_done)
    assert panel.progress.isVisible() and "Taking the gradient" in user.status
    QTest.mouseClick(panel.stopper, Qt.MouseButton.LeftButton)
    user.settle()
    assert user.run is run and panel.trouble.text() == "It was stopped." and panel.again.isVisible()
    panel.steps.selectAll()
    QTest.keyClicks(panel.steps, "3\r")
    user.settle()
    assert "Over 3 steps" in panel.notes.toPlainText() and not panel.trouble.isVisible()
