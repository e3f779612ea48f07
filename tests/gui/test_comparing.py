"""The Compare panel and the Verify command."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog

from framewalk import GraphBuilder
from framewalk.runtimes.pythons import find_python
from framewalk.verify.verdict import Verdict
from framewalk_app.gui import settings
from tests.compare.damaged import damaged
from tests.compare.pairs import accumulator


def click_cell(user, table, row, column):
    user.click(table.viewport(), table.visualRect(table.model().index(row, column)).center())


def compare_with(user, builder):
    builder.write(user.folder / "other.pb")
    user.will_pick(user.folder / "other.pb")
    user.press("Ctrl+Shift+D")
    return user.panel("compare")


def open_accumulator(user):
    user.open_graph(accumulator())
    user.type("Value of x", "2")


def test_a_changed_weight_leads_to_its_first_use(user):
    open_accumulator(user)
    panel = compare_with(user, accumulator(4.5))
    assert panel.table.texts(0) == ["Weights", "table", "1 of 4 differs; [3] is 4.0 against 4.5"]
    click_cell(user, panel.table, 0, 1)
    assert user.session.selection.node == "table"

    user.click(user.panel("compare").run)
    assert panel.table.texts(0)[1:] == ["loop/item", "3", "4.0 against 4.5"]
    assert panel.table.texts(1)[1::2] == ["Output out", "20.0 against 21.0"]
    assert 10 ** panel.plot.curve.yData.max() > 0.1
    click_cell(user, panel.table, 0, 1)
    step = user.run.now.step
    assert (step.path, step.iteration.number) == ("loop/item", 3)

    user.type("Tolerance", "0.5")
    user.press("Return")
    assert "agree within the tolerance" in panel.verdict.text()
    user.type("Tolerance", "lots")
    user.press("Return")
    assert "such as 1e-4" in panel.error.text()


def test_unread_weights_are_a_problem_and_are_not_the_same(user):
    user.open(damaged(user.folder / "a"))
    assert user.panel("problems").table.texts(0)[:2] == ["Warning", "a"]
    user.panel("inputs")
    user.type("Value of question", "1")
    user.will_pick(damaged(user.folder / "b") / "saved_model.pb")
    user.press("Ctrl+Shift+D")
    panel = user.panel("compare")
    assert "could not compare everything" in panel.note.text() and "corrupt" in panel.error.text()
    user.click(panel.run)
    assert panel.verdict.text().startswith("Could not compare")


def test_a_kept_run_is_compared_with_the_next(user):
    open_accumulator(user)
    user.press("F5")
    user.choose("keep-run")
    user.panel("inputs")
    user.type("Value of x", "3")
    panel = user.panel("compare")
    user.click(panel.run)
    assert panel.table.texts(0)[1:] == ["x", "", "3.0 against 2.0"]
    user.press("Ctrl+Shift+F5")
    assert user.panel("compare").verdict.text().startswith("In an earlier run")


def test_a_file_that_is_no_model_is_reported(user):
    open_accumulator(user)
    user.will_pick(user.folder / "absent.pb")
    user.press("Ctrl+Shift+D")
    assert "absent.pb" in user.panel("compare").hint.text()


def test_stop_cancels_a_comparison(user):
    g = GraphBuilder()
    g.while_loop(lambda i: i < 1, lambda i: i * 1, [0])[0].named("out")
    user.open_graph(g)
    panel = compare_with(user, g)
    QTest.mouseClick(panel.run, Qt.MouseButton.LeftButton)
    user.wait_until(lambda: "Comparing the runs" in user.status)
    user.press("Shift+F5")
    assert panel.comparison.values is None and not user.document.worker.jobs


def test_verify_asks_where_tensorflow_is_and_then_shows_the_verdict(user, monkeypatch):
    def verify(request, _state, python, _tolerance):
        if python != "tf":
            find_python(str(user.folder / "nowhere"))
        return Verdict(False, f"It disagrees, given {request.feeds[0]}.", "table", ("A note.",))

    monkeypatch.setattr("framewalk.verify.models.verify", verify)
    open_accumulator(user)
    user.press("Ctrl+Shift+T")
    assert "pip install tensorflow" in user.output
    dialog = user.window.findChild(QInputDialog)
    QTest.keyClicks(dialog.focusWidget(), "tf")
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    user.settle()
    assert "It disagrees, given 2.0." in user.output and "A note." in user.output
    assert (settings.tensorflow_python(), user.session.selection.node) == ("tf", "table")


def test_verify_refuses_a_graph_that_reads_a_file(user):
    g = GraphBuilder()
    g.op("ReadFile", b"a.txt", name="text").named("out")
    user.open_graph(g)
    user.press("Ctrl+Shift+T")
    assert "text This ReadFile touches files" in user.output
