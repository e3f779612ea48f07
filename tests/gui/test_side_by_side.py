"""Two models side by side: dropping the second, and the links between their graphs."""

import gc
import weakref

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from framewalk import GraphBuilder
from framewalk.presentation import Form
from framewalk.session.setup import InputSource
from framewalk_app.gui.canvas import ColourBy
from tests.compare.pairs import accumulator
from tests.converted_samples import NARROW, write_quantised
from tests.gui.test_comparing import click_cell, compare_with, open_accumulator

_RECURRENCE = """
<ir_version: 8, opset_import: ["": 17]>
copy (float[6] x) => (float[6] out) <int64 n = {4}, float gain = {1.5}, float bias = {0.25}> {
    [start] first = Sin(x)
    [repeat] last = Loop(n, "", first) <body = turn (int64 i, bool go, float[6] v)
        => (bool more, float[6] next) {
        [pass] more = Identity(go)
        [times] product = Mul(v, gain)
        [plus] sum = Add(product, bias)
        [bend] next = %s(sum)
    }>
    [finish] out = Exp(last)
}
"""
X = [0.3, -1.2, 0.9, 2.0, -0.4, 1.4]


def drop(user, path, across=0.3):
    """On the graph, at this share of its width."""
    graphs, files = user.window.context.view.graphs, QMimeData()
    files.setUrls([QUrl.fromLocalFile(path)])
    point = graphs.mapTo(user.window, QPointF(graphs.width() * across, 100))
    rest = Qt.DropAction.CopyAction, files, Qt.LeftButton, Qt.NoModifier
    QApplication.sendEvent(user.window, QDragEnterEvent(point, *rest))
    QApplication.sendEvent(user.window, QDropEvent(point, *rest))
    user.settle()


def canvases(user):
    return [side.canvas for side in user.window.context.view.graphs.sides]


def click_node(user, canvas, path):
    canvas.reveal(path)
    user.settle()
    user.click(canvas.view, canvas.view.pixel_of(canvas.scene.box_of(path)))


def places(user):
    """The node that each graph points at, and the iteration of each run."""
    runs = user.run, user.session.comparison.link.other_run
    names = [it.view.marked.marks.run.current.rpartition("/")[2] for it in canvases(user)]
    return [(name, run.now.iteration.number) for name, run in zip(names, runs, strict=True)]


def tag(canvas, path):
    return float(canvas.scene.picture.shading.tags[canvas.scene.box_of(path).item])


def open_recurrence(user, bend="Softsign"):
    """Returns the path of its ONNX copy, which is right with Tanh."""
    pytest.importorskip("onnxruntime")
    from onnx.parser import parse_model

    g = GraphBuilder()
    first = g.op("Sin", g.placeholder("float32", [6], name="x"), name="wave")

    def turn(i, v):
        return i + 1, g.op("Tanh", (v * 1.5).named("scaled") + 0.25, name="squash")

    g.op("Exp", g.while_loop(lambda i, _: i < 4, turn, [0, first], name="loop")[1]).named("out")
    user.open_graph(g)
    user.type("Value of x", str(X))
    (user.folder / "copy.onnx").write_bytes(parse_model(_RECURRENCE % bend).SerializeToString())
    return user.folder / "copy.onnx"


def test_a_dropped_conversion_opens_at_its_fault_in_both_graphs(user):
    drop(user, open_recurrence(user))
    ours, theirs = canvases(user)
    panel = user.panel("compare")
    assert (
        user.window.tabs.count() == 1 and "bend (Softsign) in iteration 0" in panel.verdict.text()
    )
    assert places(user) == [("squash", 0), ("bend", 0)]
    assert tag(ours, "loop/squash") == tag(theirs, "repeat/body/bend") > 0.1
    assert tag(theirs, "repeat/body/plus") < 1e-5 and "Error up to" in theirs.legend.text()

    before = np.sin(X) * 1.5 + 0.25
    expected = np.tanh(before), before / (1 + abs(before))
    views = user.panel("difference").views
    for view, values in zip(views, (*expected, expected[1] - expected[0]), strict=True):
        np.testing.assert_allclose(view.viewed.elements(), values, atol=1e-5)
    user.will_pick(user.folder / "gap.npy")
    user.click(views[2].saver)
    assert np.array_equal(np.load(user.folder / "gap.npy"), views[2].viewed.elements())
    views[0].form.setCurrentText("Line")
    assert all(view.plot.isVisible() for view in views)


def test_a_colour_or_a_height_means_one_value_in_a_and_in_b(user):
    drop(user, open_recurrence(user))
    views = user.panel("difference").views[:2]
    views[0].form.setCurrentText(Form.HEAT_MAP)
    for _ in range(2):  # and no earlier iteration's range lingers
        both = np.array([it.viewed.elements() for it in views])
        for view in views:
            np.testing.assert_allclose(view.plot.image.getLevels(), (both.min(), both.max()))
        user.press("F8")
    views[0].form.setCurrentText(Form.LINE)
    user.settle()
    heights = [it.plot.widget.getViewBox().childrenBounds()[1] for it in views]
    np.testing.assert_allclose(*heights, atol=0.05)


def test_a_report_has_the_verdict_only_of_the_run_on_show(user):
    def report():
        user.will_pick(path := user.folder / "found.html")
        user.choose("export-report")
        return path.read_text("utf-8")

    drop(user, open_recurrence(user))
    assert "bend (Softsign) in iteration 0" in report()
    user.press("Ctrl+Shift+F5")
    assert "Softsign" not in report()


def test_stepping_is_linked_both_ways_and_through_iterations(user):
    drop(user, open_recurrence(user))
    ours, theirs = canvases(user)
    click_node(user, ours, "loop/squash")
    user.press("F8", "F8")
    assert places(user) == [("squash", 2), ("bend", 2)]
    assert tag(theirs, "repeat/body/plus") > 0.1  # it now carries the fault of the turns before

    click_node(user, theirs, "repeat/body/bend")
    user.press("Shift+F8")
    assert places(user) == [("squash", 1), ("bend", 1)]
    user.press("F7")
    assert places(user)[1] == ("plus", 1) and user.run.now.step.op == "AddV2"
    user.press("F11")
    assert places(user) == [("squash", 1), ("bend", 1)]
    user.press("Shift+F11", "F10")
    assert user.run.at_end and places(user)[1][0] == "finish"

    click_cell(user, user.panel("compare").table, 0, 1)
    assert places(user) == [("squash", 0), ("bend", 0)]


def test_selection_is_linked_both_ways(user):
    drop(user, open_recurrence(user, "Tanh"))
    ours, theirs = canvases(user)
    assert "is sound" in user.panel("compare").verdict.text()
    assert theirs.selection == ["finish"]  # A's output only hands the value on
    click_node(user, ours, "wave")
    assert theirs.selection == ["start"]
    click_node(user, theirs, "repeat/body/bend")
    assert ours.selection == ["loop/squash"] and user.session.selection.node == "loop/squash"
    click_node(user, ours, "loop/Less")
    assert theirs.selection == [] and "no counterpart" in user.panel("difference").hint.text()
    click_node(user, theirs, "start")
    user.press("Escape")
    assert ours.selection == [] and user.session.selection.node is None


def test_the_plot_takes_both_runs_to_a_step(user):
    drop(user, open_recurrence(user))
    plot = user.panel("compare").plot
    place = QPointF(plot.curve.xData[1], plot.curve.yData[1])
    point = plot.widget.mapFromScene(plot.widget.getViewBox().mapViewToScene(place))
    user.click(plot.widget.viewport(), point)
    assert places(user) == [("wave", 0), ("start", 0)]


def test_a_new_run_is_unlinked_and_ending_leaves_one_graph(user):
    drop(user, open_recurrence(user))
    ours, theirs = canvases(user)
    click_node(user, theirs, "start")
    recordings = [weakref.ref(it.recording) for it in user.session.comparison.link.pairs.runs]
    user.press("Ctrl+Shift+F5", "F7")
    gc.collect()
    assert [it() for it in recordings] == [None, None]
    assert "In an earlier run: The first wrong op" in user.panel("compare").verdict.text()
    assert not user.run.at_end and theirs.view.marked.marks.run is None
    assert not ours.scene.picture.shading.tags
    user.click(user.field("End the comparison"))
    assert canvases(user) == [ours] and ours.colour_by is ColourBy.FAMILY


def test_another_copy_takes_the_place_of_the_first(user):
    copy = open_recurrence(user)
    drop(user, copy)
    drop(user, copy)
    ours, theirs = canvases(user)
    assert abs(ours.width() - theirs.width()) <= 1 and places(user)[1] == ("bend", 0)


def test_the_other_zone_opens_a_tab(user):
    drop(user, open_recurrence(user), across=0.9)
    assert user.window.tabs.count() == 2 and user.window.drop_zones.isHidden()
    assert not user.session.comparison.has_other


def test_two_tensorflow_models_are_linked_by_their_paths(user):
    open_accumulator(user)
    user.click(compare_with(user, accumulator(4.5)).run)
    assert places(user) == [("item", 3), ("item", 3)]
    assert [it.viewed.elements() for it in user.panel("difference").views] == [4, 4.5, 0.5]
    click_node(user, canvases(user)[1], "loop/item")
    user.press("Shift+F8")
    assert places(user) == [("item", 2), ("item", 2)]
    assert tag(canvases(user)[0], "loop/item") == 0


def test_a_quantised_copy_ranks_its_layers_and_made_up_inputs_are_doubted(user):
    g = GraphBuilder()
    x = g.placeholder("float32", [1, 4], name="x")
    g.op("AddV2", g.op("AddV2", x, x, name="twice"), x, name="y")
    user.open_graph(g)
    drop(user, write_quantised(user.folder / "small.tflite"))
    panel = user.panel("compare")
    assert "made-up values of x" in panel.notes.text()

    np.save(user.folder / "x.npy", np.float32([[30, -25, 3, 8]]))
    user.session.inputs.set_source("x:0", InputSource("file", path=user.folder / "x.npy"))
    user.click(panel.run)
    user.click(panel.view.buttons["Layers"])
    assert "made-up" not in panel.notes.text() and "too narrow" in panel.table.texts(0)[-1]
    click_cell(user, panel.table, 0, 0)
    assert canvases(user)[1].selection == [NARROW] and user.session.selection.node == "twice"
    assert user.panel("difference").views[1].viewed.values.tolist() == [[31.75, -32, 6, 16]]


def test_a_dump_brings_its_inputs_and_has_no_graph(user):
    g = GraphBuilder()
    x = g.placeholder("float32", [6], name="x")
    g.op("Exp", g.op("Tanh", g.op("Sin", x, name="wave"), name="squash"), name="out")
    user.open_graph(g)
    wave = np.sin(np.float32(X))
    bent = np.tanh(wave) * 2
    np.savez(user.folder / "phone.npz", x=np.float32(X), t1=wave, squash=bent, out=np.exp(bent))
    drop(user, user.folder / "phone.npz", across=0.9)
    assert "first wrong tensor is squash" in user.panel("compare").verdict.text()
    assert len(canvases(user)) == 1 and user.session.selection.node == "squash"
    assert np.array_equal(user.panel("difference").views[1].viewed.values, bent)


def test_a_blank_input_is_asked_for(user):
    copy = open_recurrence(user)
    user.type("Value of x", "")
    drop(user, copy)
    assert "Give a value to x" in user.panel("compare").note.text() and user.run is None
