"""The mouse and the keys on the canvas."""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from framewalk_app.gui.canvas import Aside, Trace
from tests.layout import graphs
from tests.layout.graphs import body_of, scalar

Key = Qt.Key
LEFT = Qt.MouseButton.LeftButton


def fork():
    return body_of(
        *("x Placeholder", "left Neg x", ("k Const", scalar(2)), "right Mul x k"),
        "sum AddV2 left right",
    )


def layers():
    return graphs.chain(60, lambda index: f"layer{index // 6}/")


def test_clicks_select_add_and_clear(show):
    user = show(fork())
    user.click("left")
    user.click("sum", Qt.KeyboardModifier.ControlModifier)
    assert user.canvas.selection == ["left", "sum"]
    user.click_at(QPoint(3, 3))
    assert user.heard == ["left", "sum", ""]


def test_a_folded_constant_is_selected_by_its_line(show):
    user = show(fork())
    user.click_at(user.pixel("right", 30, user.box("right").height - 10))
    assert user.canvas.selection == ["k"]


def test_a_selected_group_stands_for_all_its_nodes(show):
    user = show(layers())
    user.click("scope:layer1")
    assert user.heard == ["layer1"]
    assert user.canvas.selection == [f"layer1/n{index}" for index in range(6, 12)]
    assert "layer1" in user.canvas.breadcrumbs.text()


def test_opening_and_closing_a_group_keeps_its_corner_in_place(show):
    user = show(layers())
    corner = user.pixel("scope:layer4", 0, 0)
    user.double_click("scope:layer4")
    assert "layer4/n25" in user.shown and user.canvas.open_groups == ["scope:layer4"]
    assert (user.pixel("scope:layer4", 0, 0) - corner).manhattanLength() <= 1
    user.click_at(user.pixel("scope:layer4", 14, 12))
    assert "layer4/n25" not in user.shown
    assert (user.pixel("scope:layer4", 0, 0) - corner).manhattanLength() <= 1


def test_the_arrow_keys_walk_the_edges(show):
    user = show(fork())
    user.press(Key.Key_Down, Key.Key_Down, Key.Key_Right, Key.Key_Down, Key.Key_Down)
    first, one, other, last = user.heard
    assert (first, {one, other}, last) == ("x", {"left", "right"}, "sum")


def test_the_keys_go_into_a_group_and_out_again(show):
    user = show(layers())
    user.click("scope:layer0")
    user.press(Key.Key_Return, Key.Key_Down, Key.Key_Down, Key.Key_Backspace, Key.Key_Return)
    assert user.heard == ["layer0", "layer0/n0", "layer0/n1", "layer0"]
    assert user.canvas.open_groups == []


def test_dragging_pans_and_selects_nothing(show, qtbot):
    user = show(fork())
    start = user.view.pixel_of(user.box("x"))
    qtbot.mousePress(user.view, LEFT, pos=start)
    qtbot.mouseMove(user.view, start + QPoint(60, 40))
    qtbot.mouseRelease(user.view, LEFT, pos=start + QPoint(60, 40))
    assert user.view.pixel_of(user.box("x")) == start + QPoint(60, 40)
    assert user.heard == []


def test_the_wheel_zooms_around_the_pointer(show):
    user = show(fork())
    pixel = user.view.pixel_of(user.box("sum"))
    plain = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase)
    turn = QWheelEvent(QPointF(pixel), QPointF(pixel), QPoint(), QPoint(0, 360), *plain, False)
    QApplication.sendEvent(user.view, turn)
    assert user.view.camera.scale > 1.9
    assert (user.view.pixel_of(user.box("sum")) - pixel).manhattanLength() <= 2


def test_the_minimap_appears_when_needed_and_moves_the_view(show, qtbot):
    user = show(layers())
    minimap = user.canvas.minimap
    assert not minimap.isVisible()
    user.canvas.expand_all()
    assert not user.is_in_sight("layer9/n59") and minimap.isVisible()
    qtbot.mouseClick(minimap, LEFT, pos=QPoint(minimap.width() // 2, minimap.height() - 3))
    assert user.is_in_sight("layer9/n59")


def test_back_and_forward_restore_the_selection_the_groups_and_the_view(show):
    user = show(layers())
    user.click("x")
    camera = user.view.camera
    user.canvas.select("layer9/n57")
    assert "layer9/n57" in user.shown and user.is_in_sight("layer9/n57")
    user.canvas.back()
    assert "layer9/n57" not in user.shown
    assert (user.canvas.selection, user.view.camera) == (["x"], camera)
    user.canvas.forward()
    assert "layer9/n57" in user.shown and user.canvas.selection == ["layer9/n57"]


def test_isolating_and_escape(show):
    user = show(fork())
    user.click("left")
    user.canvas.isolate(Trace.UPSTREAM)
    assert user.shown == {"x", "left"} and "Isolated" in user.canvas.notices.text()
    user.press(Key.Key_Escape)
    assert user.shown == {"x", "left", "right", "sum"}


def test_highlighting_fades_the_rest(show):
    user = show(fork())
    inside = {name: user.pixel(name, 95, 8) for name in ("left", "right")}
    before = {name: user.colour_at(pixel) for name, pixel in inside.items()}
    user.click("left")
    user.canvas.highlight(Trace.DOWNSTREAM)
    user.settle()
    assert user.colour_at(inside["left"]) == before["left"]
    assert user.colour_at(inside["right"]) != before["right"]


def test_a_right_click_selects_and_asks_for_a_menu(show, qtbot):
    user = show(fork())
    pixel = user.view.pixel_of(user.box("sum"))
    with qtbot.waitSignal(user.canvas.context_requested) as asked:
        event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, pixel, pixel)
        QApplication.sendEvent(user.view, event)
    assert asked.args[0] == "sum" and user.canvas.selection == ["sum"]


def test_selecting_what_is_set_aside_brings_it_back(show):
    user = show(body_of("v VariableV2", "y Neg v", "save/SaveV2 SaveV2 v"))
    assert "savers" in user.canvas.notices.text()
    user.canvas.select("save/SaveV2")
    assert "save/SaveV2" in user.shown and Aside.SAVERS not in user.canvas.aside


def test_commands_given_before_the_first_picture_all_take_effect(show):
    user = show(fork())
    user.canvas.set_graph(graphs.chain(6000, lambda index: f"layer{index // 6}/"))
    user.canvas.open_groups = ["scope:layer0", "scope:gone"]
    user.canvas.select("layer900/n5400")
    user.canvas.set_types({})
    assert "layer900/n5400" in user.shown and user.is_in_sight("layer900/n5400")
    assert "scope:layer0" in user.canvas.open_groups


def test_an_empty_graph_says_so(show):
    user = show(body_of())
    user.press(Key.Key_Down, Key.Key_Return)
    user.canvas.fit()
    assert user.view.message == "This graph has no nodes." and not user.view.grab().isNull()


def test_the_first_view_of_a_long_graph_starts_at_its_input(show):
    user = show(graphs.chain(38))
    assert user.is_in_sight("x") and not user.is_in_sight("n37")
    assert abs(user.view.pixel_of(user.box("x")).x() - user.view.width() / 2) < 2


def test_the_first_view_of_a_wide_graph_shows_all_of_it(show):
    readers = [f"n{index}" for index in range(16)]
    user = show(graphs.body_of("x Placeholder", *(f"{name} Neg x" for name in readers)))
    assert all(map(user.is_in_sight, readers))
