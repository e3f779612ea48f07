"""Runs, breakpoints and problems on the picture."""

import pytest
from PySide6.QtCore import QPointF

from framewalk.graph.types import TensorType
from framewalk_app.gui.canvas import ColourBy, RunOverlay
from framewalk_app.gui.canvas.camera import Camera
from framewalk_app.gui.canvas.marks import RunState
from framewalk_app.gui.canvas.scene import rect_of
from framewalk_app.gui.theme import DARK, LIGHT
from tests.internals import loaded
from tests.layout import graphs
from tests.layout.graphs import body_of


@pytest.mark.parametrize(("raw", "marked"), [(False, "while/i"), (True, "while/i_next")])
def test_the_canvas_follows_and_marks_the_current_node_in_both_views(show, raw, marked):
    user = show(loaded(graphs.tf1_counter().model()).root)
    user.canvas.set_raw(raw)
    user.canvas.collapse_all()
    user.canvas.set_run_state(RunOverlay(current="while/i_next"))
    assert marked in user.shown and user.is_in_sight(marked)
    assert user.view.marked.current.item.path == marked
    assert user.colour_at(user.pixel(marked, -14, 15)) == LIGHT.current


def test_breakpoints_and_problems_show_on_the_closed_group_that_hides_them(show):
    user = show(graphs.tf2_counter())
    user.canvas.collapse_all()
    user.canvas.set_breakpoints(["while/body/add", "no/such/node"])
    user.canvas.set_problems({"while/body/add": "warning", "while/cond/Less": "error"})
    assert user.colour_at(user.pixel("while", 0, 0)) == LIGHT.error
    assert user.view.marked.problems == {user.box("while"): "error"}


def test_the_branch_that_is_not_entered_is_dimmed_like_a_dead_one(show):
    user = show(graphs.tf2_choice())
    user.canvas.set_run_state(RunOverlay(is_pending=lambda path: "else" in path))
    state = user.view.marked.state
    assert state(user.box("cond/then/Square").item) is RunState.LIVE
    assert state(user.box("cond/else/Neg").item) is RunState.DEAD


def test_labels_give_types_and_during_a_run_actual_shapes(show):
    user = show(graphs.tf2_counter())
    user.canvas.set_types({"n:0": TensorType("float32", (None, 3))})
    assert user.view.marked.edge_label(("n:0",)) == "f32[?,3]"
    run = RunOverlay(shape_of=lambda _: (8, 3), iterations={"while": "iteration 17 of 25"})
    user.canvas.set_run_state(run)
    assert user.view.marked.edge_label(("n:0",)) == "f32[8,3]"
    assert user.view.marked.iteration(user.box("while").item) == "iteration 17 of 25"


def test_the_pointer_finds_out_about_edges_and_rows(show):
    user = show(graphs.tf2_counter())
    edge = next(edge for edge in user.canvas.scene.diagram.edges if edge.source.path == "n")
    left, top, scale = user.view.camera
    on_edge = (QPointF(*edge.points[0]) + QPointF(-left, 8 - top)) * scale
    assert user.view.describe(on_edge).startswith("n ")
    row = user.view.describe(QPointF(user.view.pixel_of(user.box("while/body/i"))))
    assert "Loop variable" in row and "while/cond/i" in row


@pytest.mark.parametrize("scale", [2, 0.6, 0.3, 0.1])
@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=lambda theme: theme.name)
def test_every_level_of_detail_draws_the_boxes(show, theme, scale):
    user = show(loaded(graphs.tf1_counter().model()).root)
    user.canvas.set_theme(theme)
    user.canvas.set_run_state(RunOverlay("while/i", "while/total", lambda path: "else" in path))
    user.view.look(Camera.centred(rect_of(user.box("n")).center(), scale, user.view.extent))
    assert user.colour_at(user.pixel("n", 90, 18)) != theme.canvas
    assert user.colour_at(user.pixel("n", 90, -20)) == theme.canvas


def test_markup_in_names_stays_text(show):
    user = show(
        body_of(("<b>x</b>/<img> Neg", 'device: "<i>gpu"'), "<b>x</b>/y Neg <b>x</b>/<img>")
    )
    user.canvas.set_colour_by(ColourBy.DEVICE)
    user.click("<b>x</b>/<img>")
    assert "&lt;img&gt;" in user.canvas.breadcrumbs.text()
    assert "&lt;i&gt;gpu" in user.canvas.legend.text()
