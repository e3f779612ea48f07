"""The Results panel."""

import json

import numpy as np
import pytest
import soundfile
from PIL import Image
from PySide6.QtGui import QColor

from framewalk import GraphBuilder
from framewalk.session.setup import InputSource
from tests.readable_graphs import amplifier, classifier, detector


def in_front(user):
    current = user.window.context.view.areas.group_of("results").current
    return current.record.id if current and current.isVisible() else None


def is_offered(user):
    slots = user.window.context.view.areas.group_of("results").open_slots
    return "results" in [slot.record.id for slot in slots]


def pick(user, name, words):
    box = user.field(name)
    user.click(box)
    view = box.view()
    place = view.visualRect(view.model().index(box.findText(words), 0)).center()
    user.qtbot.mouseMove(view.viewport(), place)
    view.setCurrentIndex(view.indexAt(place))
    user.press("Return")


def feed_file(user, tensor, path):
    user.session.inputs.set_source(tensor, InputSource("file", path=path))
    user.settle()


@pytest.fixture
def pets(user):
    user.open_graph(classifier())
    user.session.inputs.set_source("x:0", InputSource(text="[[1, 7, 2], [5, 1, 1]]"))
    (user.folder / "pets.txt").write_text("cat\n<b>dog</b> & co\nfish\n")
    user.will_pick(user.folder / "pets.txt")
    user.settle()


def test_it_leads_after_a_run_and_labels_stay_text(user, pets):
    assert not is_offered(user)
    user.press("F5")
    assert in_front(user) == "results"
    panel = user.panel("results")
    assert (panel.headline.text(), user.field("View").currentText()) == (
        "class 1",
        "Suggested: Classes",
    )
    user.click(panel.labels)
    assert panel.headline.text() == "<b>dog</b> & co"
    assert panel.table.texts(0)[:3] == ["1", "<b>dog</b> & co", "70.00%"]
    user.field("Item of the batch").setFocus()
    user.press("Up")
    assert panel.headline.text() == "cat"
    user.click(panel.no_labels)
    assert panel.headline.text() == "class 0"


def test_it_does_not_interrupt_stepping(user, pets):
    user.press("F11")
    assert not is_offered(user)
    user.press("F5")
    assert is_offered(user) and in_front(user) == "tensor"
    user.press("F5")
    assert in_front(user) == "results"
    user.click_button("step-back")
    assert user.panel("results").headline.text() == "class 1"


def test_it_stays_behind_or_away_once_the_user_has_put_it_there(user, pets):
    user.press("F5")
    user.panel("tensor")
    user.window.context.view.areas.focus_canvas()
    user.press("F5")
    assert in_front(user) == "tensor"
    user.window.context.view.areas.close_panel("results")
    user.press("F5")
    assert not is_offered(user)


def test_plain_numbers_do_not_bring_it_out(user):
    user.open_example("counter")
    user.press("F5")
    assert user.run.at_end and not is_offered(user)
    user.press("Ctrl+Shift+A")
    assert user.panel("results").title.text() == "Values"


def test_labels_or_a_view_that_do_not_fit_say_why_and_hide_nothing(user, pets):
    (user.folder / "pets.txt").write_text("cat\ndog\n")
    user.press("F5")
    panel = user.panel("results")
    user.click(panel.labels)
    assert "has 2 labels, but there are 3 classes" in panel.trouble.text()
    assert panel.headline.text() == "class 1"
    (user.folder / "pets.txt").write_text("cat\ndog\nfish\n")
    user.click(panel.labels)
    assert (panel.headline.text(), panel.trouble.isVisible()) == ("dog", False)
    pick(user, "View", "Boxes")
    assert "needs an image among the inputs" in panel.trouble.text()
    assert panel.table.texts(0)[0] == "y:0"


def test_a_box_is_drawn_in_the_chosen_order_which_the_workspace_keeps(user):
    Image.new("RGB", (64, 64), "blue").save(user.folder / "photo.png")
    user.open_graph(detector())
    feed_file(user, "image:0", user.folder / "photo.png")
    user.press("F5")

    def left_edge():
        """As a share of the picture on the screen."""
        shot = user.panel("results").picture.grab().toImage()
        line = [shot.pixelColor(x, shot.height() * 6 // 10) for x in range(shot.width())]
        start, width = line.index(QColor("blue")), line[::-1].index(QColor("blue"))
        return (line.index(QColor("#00e676")) - start) / (len(line) - width - start)

    assert user.field("Box order").currentText() == "Suggested: top, left, bottom, right"
    assert left_edge() == pytest.approx(20 / 64, abs=0.02)
    pick(user, "Box order", "left, top, right, bottom")
    assert left_edge() == pytest.approx(10 / 64, abs=0.02)
    user.will_pick(user.folder / "out.png")
    user.click(user.panel("results").saver)
    with Image.open(user.folder / "out.png") as saved:
        assert saved.getpixel((50, 200)) == (0, 230, 118)

    user.will_pick(workspace := user.folder / "a.framewalk")
    user.press("Ctrl+S")
    assert json.loads(workspace.read_text())["results"]["box_order"] == "xyxy"
    user.relaunch()
    user.open(workspace)
    assert in_front(user) == "results"
    assert user.field("Box order").currentText() == "left, top, right, bottom"
    assert left_edge() == pytest.approx(10 / 64, abs=0.02)


def test_a_sound_is_saved_at_the_rate_of_the_input(user):
    tone = np.sin(np.arange(800) / 5, dtype=np.float32) / 4
    soundfile.write(user.folder / "in.wav", tone, 8000, "FLOAT")
    user.open_graph(amplifier())
    feed_file(user, "x:0", user.folder / "in.wav")
    user.press("F5")
    panel = user.panel("results")
    assert panel.headline.text() == "8,000 Hz, 1 channel, 800 samples (0.10 s)"
    user.will_pick(user.folder / "lost" / "out.wav")
    user.click(panel.saver)
    assert "Cannot write" in panel.trouble.text()
    user.will_pick(user.folder / "out.wav")
    user.click(panel.saver)
    samples, rate = soundfile.read(user.folder / "out.wav")
    assert rate == 8000
    np.testing.assert_allclose(samples, tone * 2, atol=2**-15)


def test_an_answer_to_noise_says_so(user):
    user.open_graph(classifier())
    user.press("F5")
    user.press("Ctrl+Shift+A")
    pick(user, "View", "Classes")
    assert "a made-up value of x, not real data" in user.panel("results").notes.toPlainText()


def test_a_long_score_is_not_cut_short(user):
    g = GraphBuilder()
    (g.placeholder("float32", [1, 2], name="x") * 1).named("logits")
    user.open_graph(g)
    user.session.inputs.set_source("x:0", InputSource(text="[[1, -1.234e-7]]"))
    user.press("F5")
    table = user.panel("results").table
    assert table.texts(1)[1] == "-1.234e-07"
    assert table.columnWidth(1) >= table.sizeHintForColumn(1)
