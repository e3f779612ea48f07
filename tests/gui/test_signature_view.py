"""The canvas, the outline and the search show one signature."""

import pytest
from PySide6.QtCore import Qt

from framewalk_app.gui.canvas import Aside
from framewalk_app.gui.canvas.scene import rect_of
from tests.exports import DEFAULT, SERVE, write_export


@pytest.fixture
def canvas(user, tmp_path):
    user.open(write_export(tmp_path / "export"))
    return user.window.context.canvas


def paths(canvas):
    return {item.path for item in canvas.scene.diagram.boxes}


def titles(canvas):
    return {box.caption.title for box in canvas.scene.diagram.boxes.values()}


def found(user, query):
    finder = user.panel("search").finder
    user.type("Search nodes", query)
    user.wait_until(lambda: finder.status.text()[0].isdigit())
    user.settle()
    model = finder.table.model()
    return [model.index(row, 0).data() for row in range(model.rowCount())]


def test_a_search_gives_one_name_and_its_breakpoint_hits(user, canvas):
    assert found(user, "square/Mul") == ["net/square/Mul"]
    user.press("Return", "F9")
    user.panel("inputs")
    user.type("Value of tokens", "2")
    user.press("F5")
    assert user.session.selection.node == f"{DEFAULT}net/square/Mul"
    assert canvas.view.marked.current.item.path == f"{DEFAULT}net/square/Mul"
    assert Aside.REST in canvas.aside


def test_one_toggle_brings_the_rest_to_the_canvas_and_the_search(user, canvas):
    before = titles(canvas)
    assert {"tokens", "score"} <= before and not any("Partitioned" in it for it in before)
    user.choose("aside-rest")
    assert {"StatefulPartitionedCall", f"{DEFAULT}net/square/Mul"} <= paths(canvas)
    assert sorted(found(user, "square/Mul")) == [f"{it}net/square/Mul" for it in (SERVE, DEFAULT)]
    assert "Show only serving_default" in canvas.notices.text()
    user.choose("aside-rest")
    assert titles(canvas) == before


def test_another_signature_is_drawn_listed_and_searched(qtbot, user, canvas):
    outline = user.panel("outline").finder.tree.model()
    user.panel("inputs")
    qtbot.keyClick(user.field("Signature"), Qt.Key.Key_Down)
    user.settle()
    assert f"{SERVE}net/square/Mul" in paths(canvas) and "serving_default_tokens" not in paths(
        canvas
    )
    user.wait_until(outline.rowCount)
    assert outline.entry(outline.index(0, 0)).path == "serve_tokens"
    assert found(user, "square/Mul") == ["net/square/Mul"]
    user.press("Return")
    assert user.session.selection.node == f"{SERVE}net/square/Mul"


def test_an_output_goes_by_its_key(user, canvas):
    box = canvas.scene.box_of("StatefulPartitionedCall_1:0")
    canvas.fit()
    left, top, scale = canvas.view.camera
    point = rect_of(box).translated(-left, -top).center() * scale
    assert canvas.view.describe(point).startswith("score\n")
    user.click(canvas.view, point.toPoint())
    assert user.session.selection.tensor == "StatefulPartitionedCall_1:0"
    assert canvas.view.marked.selected == [box]
    assert found(user, "score") == ["score"]


def test_selecting_a_node_of_another_signature_shows_it(user, canvas):
    user.session.selection.select(f"{SERVE}net/square/Mul")
    user.settle()
    assert [box.item.path for box in canvas.view.marked.selected] == [f"{SERVE}net/square/Mul"]
