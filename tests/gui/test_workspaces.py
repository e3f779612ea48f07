import errno
import hashlib
import json
import os
import shutil

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from framewalk.debug.breakpoints import Breakpoint
from framewalk.session.workspaces.file import load_workspace
from framewalk_app.gui.settings import drafts_folder
from framewalk_resources import FOLDER
from tests.formats import samples
from tests.gui import graphs


def drafts():
    return list(drafts_folder().glob("*.framewalk"))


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
    assert not tab.draft_banner.isVisible() and not tab.needs_saving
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
    user.open_graph(graphs.doubler(()))
    user.type("Value of x", "21")
    user.press("F5")
    user.wait_until(lambda: any(load_workspace(it).position for it in drafts()))
    (draft,) = drafts()
    at_the_crash = draft.read_bytes()
    user.relaunch()
    draft.write_bytes(at_the_crash)
    user.click(user.field("graph.pb  •  unsaved work"))
    user.click(user.window.tab.draft_banner.accept)
    assert user.run.now.value("out") == 42


def test_looking_around_leaves_no_draft(user):
    user.open_example("counter")
    user.press("F5", "Ctrl+W")
    assert not drafts()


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
    user.click(user.open(path).draft_banner.decline)
    user.press("Ctrl+W")
    assert not user.open(path).draft_banner.isVisible()


def test_a_workspace_whose_model_has_gone_names_it(user):
    model = user.open_graph(graphs.doubler()).path
    user.will_pick(user.folder / "work.framewalk")
    user.press("Ctrl+S", "Ctrl+W")
    model.unlink()
    tab = user.open(user.folder / "work.framewalk")
    assert str(model) in tab.opening.message.text()
    user.click(tab.opening.leave)
    assert user.window.welcome.isVisible()


def leave_a_draft(user, path):
    user.open(path)
    user.session.watches.set(["1 + 1"])
    user.press("Ctrl+W")


def test_a_draft_on_offer_survives_new_work_and_a_reload_and_joins_that_work(user):
    path = user.folder / "graph.pb"
    graphs.doubler(()).write(path)
    leave_a_draft(user, path)
    tab = user.open(path)
    user.type("Value of x", "21")
    user.session.watches.set(["x"])
    user.wait_until(lambda: len(drafts()) == 2)
    os.utime(path, (0, 0))
    user.wait_until(tab.banner.isVisible)
    user.click(tab.banner.accept)
    user.click(tab.draft_banner.accept)
    assert user.session.watches.expressions == ("1 + 1", "x") and not tab.draft_banner.isVisible()
    assert user.session.inputs.setup.inputs["x:0"].text == "21"
    assert [load_workspace(draft).watches for draft in drafts()] == [("1 + 1", "x")]


@pytest.mark.parametrize("other", ["model/saved_model.pb", "model/../model", "model/variables"])
def test_a_draft_is_offered_by_any_path_to_its_model(user, other):
    leave_a_draft(user, samples.write_saved_model(user.folder / "model", samples.meta_graph()))
    assert user.open(user.folder / other).draft_banner.isVisible()


def test_a_draft_of_the_first_release_is_offered(user):
    path = samples.write_saved_model(user.folder / "model", samples.meta_graph())
    leave_a_draft(user, path)
    (draft,) = drafts()
    fields = json.loads(draft.read_text())
    del fields["weights_hash"]
    draft.unlink()
    name = hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
    draft.with_stem(name).write_text(json.dumps(fields))
    user.click(user.open(path).draft_banner.accept)
    assert user.session.watches.expressions == ("1 + 1",) and "changed" not in user.output


def test_saving_asks_before_it_overwrites_what_something_else_wrote(user):
    tab = user.open_graph(graphs.doubler())
    user.will_pick(user.folder / "work.framewalk")
    user.press("Ctrl+S")
    theirs = tab.path.read_text().replace('"watches": []', '"watches": ["theirs"]')
    tab.path.write_text(theirs)
    user.press("Ctrl+R", "Ctrl+S")
    assert tab.path.read_text() == theirs
    buttons = user.window.findChild(QMessageBox).buttons()
    user.click(next(button for button in buttons if "Overwrite" in button.text()))
    assert load_workspace(tab.path).watches == ()


def test_other_weights_are_noticed_at_once_and_on_reopening(user):
    path = samples.write_saved_model(user.folder / "model", samples.meta_graph())
    tab = user.open(path)
    user.will_pick(path / "work.framewalk")
    user.press("Ctrl+S")
    assert not tab.banner.isVisible()
    (path / "variables").rename(user.folder / "old")
    samples.save(path / "variables" / "variables", {"a": np.float32(1), "b": np.float32(2)})
    user.wait_until(tab.banner.isVisible)
    user.relaunch()
    user.open(path / "work.framewalk")
    assert "weights have changed" in user.output


def test_a_breakpoint_on_a_node_that_has_gone_is_turned_off(user):
    tab = user.open_graph(graphs.doubler(()))
    user.session.runs.toggle_breakpoint("x")
    graphs.doubler((), name="renamed").write(tab.path)
    user.press("Ctrl+R")
    assert user.session.runs.breakpoints == (Breakpoint("node", "x", enabled=False),)
    assert "a breakpoint there was turned off" in user.output


def test_a_model_that_was_renamed_can_be_located(user):
    model = user.open_graph(graphs.doubler()).path
    user.session.watches.set(["x"])
    user.will_pick(user.folder / "work.framewalk")
    user.press("Ctrl+S", "Ctrl+W")
    user.will_pick(model.rename(user.folder / "renamed.pb"))
    tab = user.open(user.folder / "work.framewalk")
    user.click(tab.opening.locate)
    assert user.session.watches.expressions == ("x",) and tab.needs_saving
    user.press("Ctrl+S")
    assert load_workspace(tab.path).model.name == "renamed.pb"
