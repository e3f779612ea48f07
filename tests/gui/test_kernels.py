"""Handing ops to another runtime, in the window. A fake one takes TensorFlow's place."""

import os
import signal
import sys

import pytest
from PySide6.QtWidgets import QInputDialog

from framewalk.explain.fault import why_failed
from framewalk_app.gui import settings
from tests.runtimes.faking import LACKING, fake, has_ended, until

__all__ = ["fake"]

pytestmark = pytest.mark.skipif(os.name == "nt", reason="They signal processes.")
CONSTANT = LACKING.replace("Placeholder() dtype=float32", "Const() dtype=float32 value=1")


def test_a_lacking_op_offers_tensorflow_and_its_values_are_marked(user, fake):
    settings.set_tensorflow_python(str(fake.folder / "absent"))
    user.open(fake.write(CONSTANT))
    user.press("F5")
    user.click_link(user.panel("inspector").page, "Let TensorFlow compute it")
    assert "absent is not a Python" in user.run.fault.message
    assert len(why_failed(user.run)) == 1  # no input is blamed
    user.click_link(user.panel("inspector").page, "Choose TensorFlow's Python")
    dialog = user.window.findChild(QInputDialog)
    dialog.setTextValue(sys.executable)
    dialog.accept()
    user.settle()
    user.activate()
    assert user.run.results() == [0] and "Fake 1.0 computed 1 of them" in user.output
    assert user.window.commands["kernels-missing"].isChecked()
    for node, is_marked in (("module", True), ("negate", False)):
        user.find(node)
        assert ("Fake 1.0" in user.panel("inspector").page.toPlainText()) == is_marked
        assert "has no kernel" not in user.panel("inspector").page.toPlainText()
        assert ("Fake 1.0" in user.panel("tensor").when.text()) == is_marked
    user.choose("kernels-tensorflow")
    assert user.run is None
    user.press("F5")
    assert user.run.results() == [100]


def test_an_unknown_op_offers_its_library_which_no_workspace_keeps(user, fake):
    tab = user.open(fake.write("x = Const() dtype=int32 value=5\nhalves = Halves(x)"))
    user.press("F5")
    user.will_pick(fake.library())
    user.click_link(user.panel("inspector").page, "Load its op library")
    assert user.run.results() == [2] and "with ops.so" in user.output
    tab.load()
    user.settle()
    assert user.session.kernels.libraries == (fake.library(),)
    tab.save(saved := fake.folder / "work.framewalk")
    assert b"ops.so" not in saved.read_bytes()
    user.window.close_tab(tab)
    user.open(saved)
    assert user.session.kernels.choice == "own"


def test_the_helper_may_be_killed_and_ends_with_stop_and_the_tab(user, fake):
    def held_run():
        (fake.folder / "computing").write_text("")
        user.press("F5", wait=False)
        user.wait_until(lambda: fake.held("computing"))
        return fake.held("computing")

    tab = user.open(fake.write(CONSTANT))
    user.choose("kernels-missing")
    os.kill(held_run(), signal.SIGKILL)
    user.settle()
    assert user.run.fault.node == "module" and "signal 9" in user.output
    second = held_run()
    user.press("Shift+F5")
    until(lambda: has_ended(second))
    fake.release("computing")
    user.press("F5")
    assert user.run.results() == [0]
    third = user.session.model.requests.runtime.helper.process_id
    user.window.close_tab(tab)
    until(lambda: has_ended(third))
