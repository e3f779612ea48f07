"""The outline and the search."""

import pytest
from PySide6.QtCore import Qt

from framewalk_app.gui.panels.outline import OutlinePanel
from framewalk_app.gui.panels.search import SearchPanel
from tests.layout import graphs

LEFT = Qt.MouseButton.LeftButton


def opened(qtbot, panel, root):
    qtbot.addWidget(panel, before_close_func=type(panel).shutdown)
    panel.resize(320, 400)
    panel.show()
    panel.set_graph(root)
    return panel


@pytest.fixture
def search(qtbot):
    return opened(qtbot, SearchPanel(), graphs.tf2_counter())


def test_typing_and_enter_go_through_the_results(qtbot, search):
    qtbot.keyClicks(search.field, "op:neg")
    for path in ("result", "spare/Neg", "result"):
        with qtbot.waitSignal(search.activated) as chosen:
            qtbot.keyClick(search.field, Qt.Key.Key_Return)
        assert chosen.args == [path]
    assert search.status.text() == "2 nodes"


def test_regular_expressions_and_a_broken_one(qtbot, search):
    qtbot.mouseClick(search.regex, LEFT)
    qtbot.keyClicks(search.field, "name:/(add|less")
    qtbot.waitUntil(lambda: "not a regular expression" in search.status.text())
    qtbot.keyClicks(search.field, ")$")
    qtbot.waitUntil(lambda: search.status.text() == "2 nodes")


def test_a_click_in_the_outline_names_the_node(qtbot):
    panel = opened(qtbot, OutlinePanel(), graphs.tf2_counter())
    tree, model = panel.tree, panel.tree.model()
    qtbot.waitUntil(lambda: model.rowCount() == 5)
    loop = model.index(2, 0)
    tree.expand(loop)
    with qtbot.waitSignal(panel.activated) as chosen:
        qtbot.mouseClick(
            tree.viewport(), LEFT, pos=tree.visualRect(model.index(2, 0, loop)).center()
        )
    assert chosen.args == ["while/body"]


def test_the_outline_unfolds_to_a_node_inside_a_function(qtbot):
    panel = opened(qtbot, OutlinePanel(), graphs.tf2_counter())
    qtbot.waitUntil(lambda: panel.tree.model().rowCount() == 5)
    panel.show_path("while/body/add")
    current = panel.tree.currentIndex()
    assert current.data() == "add"
    assert panel.tree.isExpanded(current.parent())
