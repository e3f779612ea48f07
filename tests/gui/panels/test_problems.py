from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from framewalk import GraphBuilder


def test_choosing_a_target_lists_what_it_refuses(user):
    g = GraphBuilder()
    g.op("Atan", g.placeholder("float32", [3], name="x"), name="angle")
    user.open_graph(g)
    panel = user.panel("problems")
    assert panel.verdict.text() == "No problems were found in this graph."

    QTest.keyClick(user.field("Check for"), Qt.Key.Key_Down)
    user.wait_until(lambda: "needs Flex" in panel.verdict.text())
    assert panel.table.texts(0)[:2] == ["Error", "angle"]

    QTest.keyClick(user.field("Check for"), Qt.Key.Key_Down)
    user.wait_until(lambda: "No obstacle was found for tf2onnx" in panel.verdict.text())
    assert panel.table.model().rowCount() == 0
