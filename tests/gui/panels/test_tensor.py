import csv
import errno
import os

import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMessageBox

from framewalk.builder import GraphBuilder
from framewalk.presentation import Form
from tests.gui.panels.reach import pick, run_graph, view_of


def test_a_slice_is_chosen_and_its_cells_are_copied(user):
    view = view_of(user, np.arange(24).reshape(2, 3, 4))
    view.axes.indices[0].setFocus()
    user.press("Up")
    assert view.grid.visible_texts()[0] == ["12", "13", "14", "15"]
    pick(user, view.axes.roles[1], "1: columns")
    assert view.grid.visible_texts()[0] == ["12", "16", "20"]
    user.click(view.grid.viewport(), view.grid.cell_rect(0, 1).center())
    assert view.element.text() == "[1, 1, 0] = 16"
    user.press("Shift+Right", "Shift+Down", "Ctrl+C")
    assert QGuiApplication.clipboard().text().splitlines() == ["16\t20", "17\t21"]


@pytest.mark.parametrize(
    ("value", "first"),
    [
        (np.array([[1 + 2j, np.nan]], np.complex64), "1+2j"),
        (np.array([b"<b>", b"\xff"], object), "'<b>'"),
        (np.full((2, 1, 2, 3, 2), np.nan), "NaN"),
        (np.array([[1e308, -1e308], [np.inf, 0]]), "1e+308"),
        (np.ones((3, 3), bool), "true"),
    ],
)
def test_every_form_takes_every_kind_of_tensor(user, value, first):
    view = view_of(user, value)
    assert view.grid.visible_texts()[0][0] == first
    for form in list(Form)[1:]:
        pick(user, view.form, form)
        assert view.plot.isVisible() and not view.plot.grab().isNull()


def test_an_image_has_its_true_colours(user):
    view = view_of(user, np.broadcast_to(np.float32([200, 100, 50]), (1, 8, 8, 3)))
    for forms in (["Image"], ["Heat map", "Image"]):
        for form in forms:
            pick(user, view.form, form)
        widget = view.plot.widget
        middle = widget.mapFromScene(view.plot.image.mapToScene(QPointF(4, 4)))
        assert widget.grab().toImage().pixelColor(middle).getRgb()[:3] == (200, 100, 50)


def test_each_tensor_opens_as_it_suits_and_on_the_chosen_sample(user):
    g = GraphBuilder()
    g.constant(np.linspace(-5, 5, 768).reshape(4, 8, 8, 3), name="picture")
    g.constant(np.arange(4 * 500.0).reshape(4, 10, 10, 5), name="features")
    g.constant(np.ones((4, 6, 6, 9)), name="more").named("out")
    user.open_graph(g)
    user.find("picture")
    view = user.panel("tensor").view
    assert view.form.currentText() == "Image" and "Contrast stretched" in view.figures.text()
    view.axes.indices[0].setFocus()
    user.press("Up", "Up")
    user.find("features")
    assert (view.form.currentText(), view.axes.indices[0].value()) == ("Channel grid", 2)
    pick(user, view.form, "Table")
    assert view.grid.visible_texts()[0][0] == "1000"
    user.find("more")
    assert view.grid.isVisible()


def test_a_nan_is_counted_and_found_in_another_slice(user):
    value = np.ones((4, 50, 60), np.float32)
    value[2, 40, 55] = np.nan
    view = view_of(user, value)
    assert view.offenders.text() == "⚠ 1 NaN" and "mean 1" in view.figures.text()
    user.click(view.offenders)
    assert view.element.text() == "[2, 40, 55] = NaN"
    assert any("NaN" in row for row in view.grid.visible_texts())


def test_a_pinned_tensor_shows_its_change_from_the_last_iteration(user):
    user.open_example("nan_loop")
    user.find("new_level")
    user.press("Ctrl+F10", "F8")
    panel = user.panel("tensor")
    user.click(panel.pin)
    user.press("F11")
    assert "2 changed from iteration 0" in panel.view.figures.text()
    user.click(panel.view.change)
    first, second = (it.value for it in user.run.now.history("new_level"))
    shown = np.float32(panel.view.grid.visible_texts())[:, 0]
    assert shown == pytest.approx(second - first, rel=1e-5)


def test_the_end_of_100_million_elements_is_a_key_away(user):
    g = GraphBuilder()
    g.op("BroadcastTo", np.int8(7), [100_000_000], name="out")
    run_graph(user, g)
    view = user.panel("tensor").view
    view.grid.setFocus()
    user.press("Ctrl+End")
    assert view.element.text() == "[99999999] = 7"


def test_a_saved_csv_holds_no_formula(user):
    view = view_of(user, np.array([b"=1+1", b"-2", b"a,=3"], object))
    user.will_pick(user.folder / "saved.csv")
    user.click(view.saver)
    with (user.folder / "saved.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["'=1+1"], ["'-2"], ["a,=3"]]


@pytest.mark.parametrize("name", ["saved.npy", "saved.csv"])
def test_a_full_disk_keeps_the_old_file_and_the_tensor(user, monkeypatch, name):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    view, path = view_of(user, np.arange(3.0)), user.folder / "out" / name
    path.parent.mkdir()
    path.write_text("old")
    user.will_pick(path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        user.click(view.saver)
    box = user.window.findChild(QMessageBox)
    assert "No space left on device. Nothing was changed" in box.text()
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"
    user.click(box.buttons()[0])
    user.click(view.saver)
    assert (np.load if name.endswith("npy") else np.loadtxt)(path).tolist() == [0, 1, 2]


def test_the_axes_wrap_in_a_narrow_panel(user):
    view = view_of(user, np.zeros((2, 3, 4, 5, 6)))
    view.setFixedWidth(300)
    user.settle()
    assert len(view.axes.roles) == 5
    for box in view.axes.roles:
        assert box.isVisible() and box.width() >= box.sizeHint().width()
        assert view.rect().contains(box.mapTo(view, box.rect().bottomRight()))
