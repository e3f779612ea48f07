"""The Output panel's links, and its warnings."""

from framewalk import GraphBuilder
from framewalk.session import reporting


def run_doubling(user, *values):
    g = GraphBuilder()
    (g.placeholder("float32", [], name="x") * 2).named("out")
    user.open_graph(g)
    for value in values:
        user.panel("inputs")
        user.type("Value of x", value)
        user.press("F5")


def test_an_earlier_runs_output_shows_that_runs_value(user):
    run_doubling(user, "1", "2", "3")
    user.click_link(user.panel("output").page, "out")
    panel = user.panel("tensor")
    assert (panel.when.text(), panel.view.viewed.values) == ("at the end of run 1", 2)
    assert user.session.selection.tensor is None
    user.find("out")
    assert user.panel("tensor").view.viewed.values == 6


def test_the_present_runs_output_is_selected(user):
    run_doubling(user, "1")
    user.click_link(user.panel("output").page, "out")
    assert (user.session.selection.tensor, user.session.selection.earlier) == ("out:0", None)


def test_a_value_that_had_to_make_room_is_said_to_be_gone(user, monkeypatch):
    monkeypatch.setattr(reporting, "KEPT_RESULT_BYTES", 8)
    run_doubling(user, "1", "2", "3")
    user.click_link(user.panel("output").page, "out")
    assert "Its value in run 1 is gone" in user.panel("tensor").view.message.text()


def test_text_that_looks_like_a_path_to_no_file_gets_a_warning(user):
    g = GraphBuilder()
    g.placeholder("string", [], name="x").named("out")
    user.open_graph(g)
    user.type("Value of x", "folder/typo.py")
    user.press("F5")
    assert "There is no file folder/typo.py" in user.output
