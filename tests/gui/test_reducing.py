"""Reducing a model from the window."""

import shlex

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from framewalk_app.gui.commands.reduce_dialog import ReduceDialog
from tests.reduce.commands import chain, ops_in, python


def ask(user, program):
    user.open_graph(chain(8, Erfc=3))
    user.choose("reduce")
    dialog = user.window.findChild(ReduceDialog)
    assert not dialog.start.isEnabled()
    start = "import sys, time; data = open(sys.argv[1], 'rb').read(); "
    user.type("Command that fails", shlex.join(python(start + program, "{}")))
    user.will_pick(user.folder / "small.pb")
    return dialog


def test_a_model_is_reduced_and_the_result_opened(user):
    dialog = ask(user, "print('<b>Erfc' * (b'Erfc' in data))")
    user.click(dialog.start)
    assert "does not fail on the whole model" in dialog.error.text()
    assert not dialog.open_result.isEnabled()

    user.type("Text to match", "Erfc")
    user.click(dialog.start)
    assert "2 nodes of 19" in dialog.status.text() and not dialog.error.isVisible()
    user.click(dialog.open_result)
    assert user.window.tab.title == "small.pb"
    assert len(user.session.model.graph.nodes) == 2


def test_stop_keeps_the_best_so_far(user):
    dialog = ask(user, "time.sleep(0 if b'layer2' in data else 600); sys.exit(1)")
    QTest.mouseClick(dialog.start, Qt.MouseButton.LeftButton)
    user.wait_until(
        lambda: (
            "Try" in dialog.status.text()
            and "19 nodes" not in dialog.status.text()
            and "of 19" in dialog.status.text()
        )
    )
    assert dialog.bar.isVisible() and not dialog.command.isEnabled()
    user.click(dialog.stop)
    assert dialog.status.text().startswith("Stopped.") and dialog.open_result.isEnabled()
    assert 2 < len(ops_in(user.folder / "small.pb")) < 19
