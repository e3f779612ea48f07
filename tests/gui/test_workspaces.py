import errno
import os
import shutil

from PySide6.QtWidgets import QMessageBox

from framewalk.debug.breakpoints import Breakpoint
from framewalk.session.workspaces.file import load_workspace
from framewalk.session.workspaces.store import draft_path
from framewalk_app.gui.settings import drafts_folder
from framewalk_resources import FOLDER
from tests.formats import samples
from tests.gui import graphs


def test_a_workspace_reopens_where_it_was_even_after_a_move(user):
    first, second = user.folder / "here", user.folder / "there é"
    first.mkdir()
    user.open(first / shutil.copy(FOLDER / "examples" / "rnn.pb", first))
    user.find("rnn/write")
    user.press("F9", "F5", "F5", "F5")
    before = user.window.tab.store.capture()
    user.will_pick(first / "walk.framewalk")
    user.press("Ctrl+S")
    user.relaunch()
    tab = user.open(first.rename(second) / "walk.framewalk")
    assert user.status == "Paused at rnn/write, in iteration 2 of rnn"
    after = tab.store.capture()
    assert (after.setup, after.breakpoints) == (before.setup, before.breakpoints)
    assert (after.position, after.open_groups) == (before.position, before.open_groups)
    assert not tab.banner.isVisible() and not tab.needs_saving
    user.press("F9")
    assert user.window.tabs.tabText(0) == "walk.framewalk •"


def test_a_workspace_keeps_the_graph_that_was_chosen_by_its_tags(user):
    both = samples.meta_graph("train"), samples.meta_graph("serve")
    user.open(samples.write_saved_model(user.folder / "model", *both))
    assert user.session.model.file.tags == ("serve",)
    user.choose("choose-graph")
    user.click(user.window.findChild(QMessageBox).defaultButton())
    user.activate()
    user.will_pick(user.folder / "training.framewalk")
    user.press("Ctrl+R", "Ctrl+S")
    user.relaunch()
    user.open(user.folder / "training.framewalk")
    assert user.session.model.file.tags == ("train",)


def test_unsaved_work_is_on_disk_before_a_crash_and_offered_after_it(user):
    tab = user.open_graph(graphs.doubler(()))
    user.type("Value of x", "21")
    user.press("F5")
    user.wait_until(lambda: (work := tab.store.unsaved_work()) and work.position)
    draft = draft_path(drafts_folder(), tab.path)
    at_the_crash = draft.read_bytes()
    user.relaunch()
    draft.write_bytes(at_the_crash)
    user.click(user.field("graph.pb  •  unsaved work"))
    user.click(user.window.tab.banner.accept)
    assert user.run.now.value("out") == 42


def test_looking_around_leaves_no_draft(user):
    path = user.open_example("counter").path
    user.press("F5", "Ctrl+W")
    assert not draft_path(drafts_folder(), path).exists()


def test_a_save_that_fails_says_so_and_keeps_the_work(user):
    tab = user.open_graph(graphs.doubler())
    user.session.runs.toggle_breakpoint("twice")
    user.will_pick(user.folder / "no such folder" / "work.framewalk")
    user.press("Ctrl+S")
    assert "Cannot write" in user.window.findChild(QMessageBox).text()
    assert tab.store.is_modified and not tab.store.has_file


def test_a_workspace_is_never_saved_over_the_model(user):
    tab = user.open_graph(graphs.doubler())
    before = tab.path.read_bytes()
    user.will_pick(tab.path)
    user.press("Ctrl+S")
    assert (user.folder / "graph.pb").read_bytes() == before


def test_a_change_on_disk_offers_a_reload_that_keeps_breakpoints(user):
    tab = user.open_graph(graphs.doubler(()))
    user.type("Value of x", "1")
    user.session.runs.toggle_breakpoint("twice")
    user.press("F5")
    graphs.doubler((), name="renamed").write(tab.path)
    user.wait_until(tab.banner.isVisible)
    user.click(tab.banner.accept)
    assert "renamed" in user.session.model.graph.nodes
    assert user.session.runs.breakpoints == (Breakpoint("node", "twice"),)
    assert user.run is None and "The graph has no x:0" in user.output


def test_a_failed_reload_keeps_the_model_on_show(user):
    tab = user.open_graph(graphs.doubler())
    tab.path.write_bytes(b"")
    user.wait_until(tab.banner.isVisible)
    user.press("Ctrl+R")
    assert "empty" in tab.banner.label.text() and "twice" in user.session.model.graph.nodes


def test_a_full_disk_is_reported_and_loses_nothing(user, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tab = user.open_graph(graphs.doubler(()))
    user.will_pick(user.folder / "work.framewalk")
    user.press("Ctrl+S")
    before = tab.path.read_bytes()
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", refuse)
        user.type("Value of x", "7")
        user.wait_until(lambda: "would not survive a crash" in user.output)
        user.press("Ctrl+S")
    box = user.window.findChild(QMessageBox)
    assert "No space left" in box.text() and tab.path.read_bytes() == before and tab.needs_saving
    user.click(box.buttons()[0])
    user.activate()
    user.press("Ctrl+S")
    assert load_workspace(tab.path).setup.inputs["x:0"].text == "7"


def test_unsaved_work_can_be_discarded(user):
    path = user.open_graph(graphs.doubler(())).path
    user.type("Value of x", "21")
    user.press("Ctrl+W")
    user.click(user.open(path).banner.decline)
    user.press("Ctrl+W")
    assert not user.open(path).banner.isVisible()


def test_a_workspace_whose_model_has_gone_names_it(user):
    model = user.open_graph(graphs.doubler()).path
    user.will_pick(user.folder / "work.framewalk")
    user.press("Ctrl+S", "Ctrl+W")
    model.unlink()
    tab = user.open(user.folder / "work.framewalk")
    assert str(model) in tab.opening.message.text()
    user.click(tab.opening.leave)
    assert user.window.welcome.isVisible()
