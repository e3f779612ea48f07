"""Reaches the cells, lists and boxes of the debugging panels with the mouse and the keys."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from framewalk.builder import GraphBuilder


def click_cell(user, table, row, column=0):
    index = table.model().index(row, column)
    table.scrollTo(index)
    user.click(table.viewport(), table.visualRect(index).center())


def click_item(user, items, row):
    item = items.item(row % items.count())
    items.scrollToItem(item)
    user.click(items.viewport(), items.visualItemRect(item).center())


def pick(user, box, title):
    """Walk a combo box to a title with the arrow keys."""
    wanted = box.findText(title)
    assert box.isVisible() and wanted >= 0
    box.showPopup()
    QTest.keyClick(box.view(), Qt.Key.Key_Home)
    for key in [Qt.Key.Key_Down] * wanted + [Qt.Key.Key_Return]:
        QTest.keyClick(box.view(), key)
    user.activate()
    user.settle()


def drag_timeline(user, position):
    bar = user.window.context.view.areas.panel("timeline").bar
    start, end = (QPoint(round(bar.x_of(at)), bar.height() // 2) for at in (bar.value(), position))
    QTest.mousePress(bar, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(bar, end)
    QTest.mouseRelease(bar, Qt.MouseButton.LeftButton, pos=end)
    user.settle()
    assert user.run.position == position


def rows(table):
    return [table.texts(row) for row in range(table.model().rowCount())]


def iteration(user):
    return user.run.now.iteration.number


def run_example(user, name):
    user.open_example(name)
    user.press("F5")


def run_graph(user, graph):
    user.open_graph(graph)
    user.press("F5")


def view_of(user, value):
    """The Tensor panel's view of a constant, before any run."""
    graph = GraphBuilder()
    graph.constant(value, name="value").named("out")
    user.open_graph(graph)
    user.session.selection.select("value")
    return user.panel("tensor").view
