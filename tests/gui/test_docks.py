import json

import pytest
from PySide6.QtCore import QByteArray, QPoint, Qt
from PySide6.QtTest import QTest

from framewalk_app.gui import settings
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.catalogue import PANELS
from tests.gui import graphs


def docks(user):
    return user.window.context.view.areas


def in_sight(user):
    return {it.current.record.id for it in docks(user).groups if it.isVisible()}


def places(user):
    return {it.current.record.id: it.geometry() for it in docks(user).groups if it.isVisible()}


def stop_in_loop(user):
    user.open_example("rnn")
    user.find("rnn/write")
    user.press("F9", "F5")


def test_the_canvas_has_most_of_the_first_view_and_only_two_panels_are_made(user):
    user.open_example("rnn")
    canvas = user.window.context.canvas
    assert in_sight(user) == {"outline", "inputs"}
    assert len(user.window.findChildren(Panel)) == 2
    assert canvas.width() * canvas.height() > 1280 * 720 / 2


def test_a_run_opens_its_panels_once_and_not_for_the_next_model(user):
    stop_in_loop(user)
    assert in_sight(user) == {"search", "inspector", "frames", "tensor"}
    user.click(docks(user).group_of("frames").closer)
    user.click(docks(user).group_of("inspector").closer)
    user.press("F8")
    assert in_sight(user) == {"search", "inputs", "tensor"}
    user.open_example("counter")
    assert in_sight(user) == {"outline", "inputs"}


def test_a_dragged_edge_is_remembered_for_a_panel_that_opened_by_itself(user):
    stop_in_loop(user)
    before = places(user)["tensor"]
    edge, left = QPoint(before.center().x(), before.top() - 1), Qt.MouseButton.LeftButton
    QTest.mousePress(docks(user), left, pos=edge)
    QTest.mouseMove(docks(user), edge - QPoint(0, 90))
    user.settle()
    QTest.mouseRelease(docks(user), left, pos=edge - QPoint(0, 90))
    user.relaunch()
    stop_in_loop(user)
    assert places(user)["tensor"].height() == before.height() + 90


def test_three_panels_lie_side_by_side_and_do_again_after_a_relaunch(user):
    stop_in_loop(user)
    height = places(user)["tensor"].height()
    user.press("Alt+2", "Ctrl+\\", "Alt+3", "Ctrl+\\")
    before = [places(user)[id] for id in ("tensor", "loop", "arrays")]
    assert all(place.width() > 300 and place.height() == height for place in before)
    assert before[0].right() < before[1].left() < before[1].right() < before[2].left()
    user.relaunch()
    stop_in_loop(user)
    after = [places(user)[id] for id in ("tensor", "loop", "arrays")]
    assert [(it.x(), it.width()) for it in after] == [(it.x(), it.width()) for it in before]
    user.choose("reset-layout")
    assert in_sight(user) == {"outline", "inputs"}


def test_a_panel_is_maximised_through_steps_and_then_all_is_as_it_was(user):
    stop_in_loop(user)
    user.press("Alt+3")
    before = places(user)
    user.press("F12", "F8")
    assert places(user) == {"loop": docks(user).rect()}
    QTest.mouseDClick(docks(user).group_of("loop").titleBarWidget(), Qt.MouseButton.LeftButton)
    user.settle()
    assert places(user) == before
    user.press("Ctrl+L", "F12")
    assert in_sight(user) == set()
    user.press("Alt+3")
    assert places(user) == before


def test_a_floating_panel_keeps_the_keys_and_hides_with_its_tab(user):
    user.open_example("counter")
    stop_in_loop(user)
    user.press("Alt+3", "Ctrl+Shift+F")
    group = docks(user).group_of("loop")
    user.wait_until(group.isActiveWindow)
    user.press("F8")
    assert group.isFloating() and user.run.now.iteration.number == 1
    user.press("Ctrl+PgUp")
    assert not group.isVisible()
    user.activate()
    user.press("Ctrl+PgDown")
    assert group.isVisible()
    user.relaunch()
    user.open_example("rnn")
    assert docks(user).group_of("loop").isFloating() and "loop" in in_sight(user)


def test_a_panel_moves_to_a_side_and_joins_a_group_by_keys(user):
    user.open_example("rnn")
    user.press("Alt+1", "Alt+Shift+R")
    tensor, inputs = places(user)["tensor"], places(user)["inputs"]
    assert tensor.x() == inputs.x() and tensor.top() > inputs.bottom()
    user.press("Ctrl+Shift+J")
    assert docks(user).group_of("tensor") is docks(user).group_of("inputs")
    user.press("Shift+Esc")
    assert in_sight(user) == {"outline", "inputs"}


def test_tabs_that_do_not_fit_are_counted_and_in_the_menu(user):
    user.open_example("rnn")
    user.window.resize(900, 720)
    for record in PANELS:
        user.choose(f"show-{record.id}")
    group = docks(user).group_of("tensor")
    assert group.tabs.tabRect(group.tabs.count() - 1).right() < group.tabs.width()
    assert group.more.text() == f"+{len(group.slots) - group.tabs.count()}" != "+0"
    user.click(group.more)
    offered = {action.objectName() for action in user.window.context_menu.actions()}
    assert {"show-tensor", "show-all-tensors", "split-panel"} <= offered
    user.press("Escape")


def test_the_status_bar_counts_problems_and_opens_them(user):
    path = user.folder / "graph.pbtxt"
    path.write_text('node { name: "out" op: "Identity" input: "missing" }')
    user.open(path)
    assert "problem" in user.window.status.problems.text()
    user.click(user.window.status.problems)
    assert "problems" in in_sight(user)


@pytest.mark.parametrize(
    "groups",
    [
        "",  # as the first release left it
        "[{",
        '[{"name": 1, "members": 2}]',
        json.dumps(
            [
                {"name": "LEFT", "members": ["outline", "gone"], "opened": ["outline", "gone"]},
                {"name": "RIGHT", "members": ["inputs", "outline"], "opened": ["inputs"]},
                {"name": "BOTTOM", "members": ["tensor"]},
            ]
        ),
    ],
)
def test_old_and_damaged_layouts_still_give_every_panel_a_place(user, groups):
    for part in ("outer", "main", "docks"):
        settings.set_layout(part, QByteArray(b"\0\0\0\xff\0\0\0\1"))
    settings.set_panel_groups(groups)
    user.open_graph(graphs.doubler())
    assert in_sight(user) == {"outline", "inputs"}
    assert docks(user).group_of("loop") is docks(user).group_of("tensor")
    assert all(user.panel(record.id).isVisible() for record in PANELS)
