"""Notes, and explanations that are copied or kept in the workspace."""

import json
from html import escape

from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QLineEdit

from tests.gui.panels.reach import click_cell, click_item, rows, run_example

AWKWARD = "<b>bold</b> & $x$"


def explained(user):
    run_example(user, "nan_loop")
    user.press("Ctrl+Alt+2")
    return user.panel("explain")


def with_notes(user):
    """One on the cause's node, and one on its step."""
    click_item(user, explained(user).chain, -1)
    user.press("Ctrl+Shift+N")
    panel = user.window.context.view.areas.panel("notes")
    assert panel.entry.hasFocus() and not panel.to_step.isEnabled()
    user.type("Note", AWKWARD)
    user.press("Return")
    user.type("Note", "here first")
    user.click(panel.to_step)
    return panel


def save(user):
    user.will_pick(path := user.folder / "work.framewalk")
    user.press("Ctrl+S")
    return path


def test_notes_are_kept_and_lead_back_to_their_step(user):
    before = rows(with_notes(user).table)
    position, node = user.run.position, user.session.selection.node
    assert before[0] == [node, AWKWARD]
    assert before[1][0].startswith(f"{node}, step {position}, in iteration")
    user.session.runs.seek(3)
    path = save(user)
    assert json.loads(path.read_text())["version"] == 2
    user.relaunch()
    tab = user.open(path)
    panel = user.panel("notes")
    assert rows(panel.table) == before and not tab.needs_saving
    click_cell(user, panel.table, 0)
    assert (user.run.position, user.session.selection.node) == (3, node)
    click_cell(user, panel.table, 1)
    assert user.run.position == position
    user.press("Delete")
    assert rows(panel.table) == before[:1] and tab.needs_saving


def test_a_note_is_edited(user):
    panel = with_notes(user)
    click_cell(user, panel.table, 1)
    user.click(panel.edit)
    field = panel.findChild(QInputDialog).findChild(QLineEdit)
    QTest.keyClicks(field, "reworded\r")
    user.settle()
    assert [text for _, text in rows(panel.table)] == [AWKWARD, "reworded"]
    assert user.session.notes.all[1].position == user.run.position


def test_notes_that_were_not_saved_are_in_the_draft(user):
    with_notes(user)
    notes = user.session.notes.all
    user.relaunch()
    tab = user.open_example("nan_loop")
    tab.store.restore_draft(next(tab.store.drafts.left_over()))
    user.settle()
    assert user.session.notes.all == notes and len(notes) == 2


def test_an_explanation_is_copied_whole(user):
    panel = explained(user)
    user.click(panel.copy)
    title, *lines = (whole := QGuiApplication.clipboard().text()).splitlines()
    assert title.startswith("Where did this NaN start? (")
    assert lines == [f"{n}. {link.text}" for n, link in enumerate(panel.links, 1)] and lines
    QGuiApplication.clipboard().clear()
    panel.chain.setFocus()
    user.press("Ctrl+C")
    assert QGuiApplication.clipboard().text() == whole


def test_an_explanation_comes_back_with_its_workspace_which_stays_at_version_1(user):
    panel = explained(user)
    links = panel.links
    click_item(user, panel.chain, -1)
    position, path = user.run.position, save(user)
    assert json.loads(path.read_text())["version"] == 1
    user.relaunch()
    user.open(path)
    panel = user.window.context.view.areas.panel("explain")
    assert panel.chain.isVisible() and panel.links == links and user.run.position == position


def test_the_menu_exports_a_report(user):
    with_notes(user)
    cause = user.session.finding.links[-1].text
    user.will_pick(path := user.folder / "found.html")
    user.choose("export-report")
    page = path.read_text("utf-8")
    assert all(escape(it) in page for it in (AWKWARD, "here first", cause)) and "<svg" in page
    assert user.window.context.view.areas.panel("output").isVisible()
    assert f"Wrote {path}" in user.output


def test_a_report_needs_no_run(user):
    user.open_example("nan_loop")
    user.will_pick(path := user.folder / "found.html")
    user.choose("export-report")
    page = path.read_text("utf-8")
    assert "The graph was not run" in page and "Typed as" in page
