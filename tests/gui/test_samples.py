"""The Samples panel."""

import json

import numpy as np
import soundfile
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest

from framewalk.debug import Breakpoint
from framewalk.session.setup import InputSource
from tests import sample_models as models


def pick(user, button, text, path=None):
    """From a button's menu, which has an event loop of its own."""
    menu = button.menu()

    def choose():
        found = [it for it in menu.actions() if text in it.text()]
        if not found:
            menu.close()
        QTest.mouseClick(
            menu, Qt.MouseButton.LeftButton, pos=menu.actionGeometry(found[0]).center()
        )

    user.will_pick(path)
    QTimer.singleShot(0, choose)
    user.click(button)
    user.activate()


def with_samples(user, builder, values):
    user.open_graph(builder)
    np.save(user.folder / "x.npy", values)
    user.press("Ctrl+Shift+L")
    panel = user.panel("samples")
    pick(user, panel.choices.source, "A File", user.folder / "x.npy")
    return panel


def click_line(user, table, line):
    table.scrollTo(index := table.model().index(line, 0))
    user.click(table.viewport(), table.visualRect(index).center())


def sort_by(user, table, title):
    header, model = table.horizontalHeader(), table.model()
    titles = [model.headerData(at, header.orientation()) for at in range(header.count())]
    place = header.sectionViewportPosition(titles.index(title)) + 30
    user.click(header.viewport(), QPoint(place, header.height() // 2))


def test_an_input_that_the_samples_feed_asks_for_no_value(user):
    panel = with_samples(user, models.classifier(), models.POINTS)
    form = user.panel("inputs")
    assert form.editor("x:0").status.text().startswith("Run All takes it from x.npy. Otherwise:")
    user.session.inputs.set_source("x:0", InputSource("literal"))
    user.settle()
    assert form.editor("x:0").status.text() == "Run All takes it from x.npy."
    pick(user, panel.choices.source, "Forget")
    assert form.editor("x:0").status.text() == "It needs a value."


def test_a_nan_is_found_opened_and_kept_in_a_workspace(user):
    values = np.tile(models.POINTS, (50, 1))
    values[137, 0] = np.nan
    panel = with_samples(user, models.classifier(), values)
    user.click(panel.choices.start)
    assert "1 gave NaN or infinity: sample 137" in panel.summary.text()
    sort_by(user, panel.table, "Status")
    click_line(user, panel.table, 0)
    assert panel.isVisible() and "of sample 137" in user.output
    assert np.isnan(user.run.results()[0]).all()

    user.will_pick(path := user.folder / "a.framewalk")
    user.press("Ctrl+S")
    assert json.loads(path.read_text())["version"] == 2
    user.relaunch()
    user.open(path)
    assert np.array_equal(user.run.now.value("x"), values[137:138], equal_nan=True)


def test_expected_values_mark_the_rows_and_a_column_is_plotted(user):
    panel = with_samples(user, models.classifier(), models.POINTS)
    (user.folder / "want.csv").write_text("label\n0\n1\n2\n1\n")
    pick(user, panel.choices.expected, "A File", user.folder / "want.csv")
    user.click(panel.choices.start)
    assert [panel.table.texts(at)[1] for at in (2, 3)] == ["right", "wrong: 0, not 1"]
    QTest.keyClick(panel.plotted, Qt.Key.Key_End)
    user.settle()
    assert panel.plot.curve.getData()[1].tolist() == [2.5, 3.5, 3.5, 4]
    user.type("Filter the samples", "wrong")
    assert list(panel.table.rows) == [3]


def test_a_breakpoint_stops_a_stream_which_then_goes_on(user):
    values = np.arange(100, dtype=np.float32)
    panel = with_samples(user, models.accumulator(), values)
    user.click(panel.choices.carry, QPoint(8, panel.choices.carry.height() // 2))
    user.session.runs.set_breakpoints([Breakpoint("node", "x", condition="value == 41")])
    user.session.watches.set(["x * 2"])
    user.click(panel.choices.start)
    assert len(panel.table.rows) == 42 and user.run.now.step.path == "x"
    assert user.run.now.value("x") == 41 and "82" in panel.table.texts(41)
    user.click(user.panel("samples").choices.go_on)
    model = models.accumulator().model()
    plain = [model.run(["y"], {"x": it})[0] for it in values]
    name = user.session.samples.results.names[0]
    assert np.array_equal(user.session.samples.results.stacked(name), plain)
    click_line(user, panel.table, 70)
    assert user.run.results()[0] == plain[70]


def test_a_sound_streams_and_is_saved(user):
    sound = models.write_sound(user.folder / "in.wav")
    user.open_graph(models.echo())
    panel = user.panel("samples")
    pick(user, panel.choices.source, "A File", user.folder / "in.wav")
    assert "Say which of" in panel.error.text()
    user.session.samples.choose(user.folder / "in.wav", "x:0")
    user.settle()
    pick(user, panel.choices.feed_back, "next:0 → state")
    user.click(panel.choices.start)
    assert user.field("Picture of the results") and not panel.isVisible()
    results = user.panel("results")
    assert results.title.text().endswith(", joined") and "100 samples" in results.headline.text()
    for name, saver in (("results", results.saver), ("samples", panel.save)):
        user.panel(name)
        user.will_pick(user.folder / f"{name}.wav")
        user.click(saver)
        saved = soundfile.read(user.folder / f"{name}.wav", dtype="float32")[0]
        assert np.array_equal(saved, sound + 0.5 * np.pad(sound, (16, 0))[:100])


def test_the_inputs_form_shows_that_a_sample_is_open(user):
    panel = with_samples(user, models.classifier(), models.POINTS)
    user.click(panel.choices.start)
    click_line(user, panel.table, 1)
    inputs = user.panel("inputs")
    assert "sample 1" in inputs.sample.text().lower() and not inputs.editor("x:0").isVisible()
    user.click(inputs.close_sample)
    user.press("F5")
    assert inputs.editor("x:0").isVisible() and not inputs.sample.isVisible()
    assert "sample" not in user.output.rpartition("Run 2")[2] and "Run 2" in user.output


def test_a_compared_model_gets_a_column(user):
    models.classifier(models.WEIGHTS * np.float32([1, 3, 1])).write(user.folder / "b.pb")
    panel = with_samples(user, models.classifier(), models.POINTS)
    user.session.comparison.choose_model(user.folder / "b.pb")
    user.settle()
    user.click(user.panel("samples").choices.start)
    assert "The top class is the same in 3" in panel.summary.text()
    assert panel.table.texts(0)[2] == "0.67"
