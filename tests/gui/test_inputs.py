import numpy as np
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from framewalk.builder import GraphBuilder
from framewalk.formats.feeds import generated_wav
from tests.exports import write_export
from tests.formats import fed_models, samples
from tests.gui import graphs


def test_a_run_asks_for_an_input_that_has_no_default(user):
    user.open_graph(graphs.doubler(()))
    user.press("F5")
    assert user.run is None and "Give a value to x" in user.output
    assert user.field("Value of x").hasFocus()
    user.type("Value of x", "1.5")
    user.press("F5")
    assert user.run.now.value("out") == 3


def test_a_bad_value_is_explained_in_its_card_and_refused(user):
    user.open_graph(graphs.doubler(()))
    user.type("Value of x", "one")
    editor = user.panel("inputs").editor("x:0")
    user.wait_until(lambda: "is not a number" in editor.status.text())
    user.press("F5")
    assert user.run is None and "is not a number" in user.output


def test_a_typed_shape_narrows_every_tensor_and_sizes_a_fill(user):
    user.open_graph(graphs.doubler())
    user.type("Shape of x", "7, 2")
    user.wait_until(lambda: user.session.analysis.types["out"].shape == (7, 2))
    user.press("F5")
    assert user.run.now.value("out").shape == (7, 2)
    user.type("Shape of x", "")
    user.wait_until(lambda: user.session.analysis.types["out"].shape == ("batch", 2))


def test_image_options_change_the_tensor_and_its_preview(user):
    Image.new("RGB", (6, 4), (255, 0, 0)).save(user.folder / "red.png")
    user.open_graph(graphs.doubler((None, None, 3)))
    user.will_pick(user.folder / "red.png")
    user.click(user.field("File for x"))
    preview = user.field("Preview of x")
    assert preview.pixmap().toImage().pixelColor(9, 9).name() == "#ff0000"
    for field in ("Channel order of x", "Pixel scale of x"):
        user.field(field).setFocus()
        user.press("Down")
    assert preview.pixmap().toImage().pixelColor(9, 9).name() == "#0000ff"
    user.press("F5")
    np.testing.assert_array_equal(user.run.now.value("x"), np.tile([0, 0, 1], (4, 6, 1)))


def test_any_top_level_tensor_can_be_an_input_or_an_output(user):
    user.open_graph(graphs.doubler(()))
    user.find("twice")
    user.choose("toggle-output")
    assert user.session.inputs.setup.outputs == ("out:0", "twice:0")
    user.choose("toggle-input")
    user.type("Value of twice", "9")
    user.press("F5")  # and x is no longer needed
    assert user.run.now.value("out") == 9
    user.click(user.field("Remove twice"))
    assert user.session.inputs.setup.fed(user.session.model.graph) == ["x:0"]


def test_so_can_a_tensor_inside_an_exports_calls(user):
    user.open(write_export(user.folder / "export"))
    user.find("square/Mul")
    user.choose("toggle-output")
    user.find("double/AddV2")
    user.choose("toggle-input")
    user.type("Value of net/double/AddV2", "3")
    user.press("F5")  # and tokens is no longer needed
    assert user.run.results() == [9, 9]
    assert user.panel("inputs").outputs.item(0).text().startswith("net/square/Mul ")


def test_a_node_in_a_loop_takes_a_stand_in_and_not_a_feed(user):
    user.open_graph(graphs.overrun())
    user.find("while/pick")
    assert not user.window.commands["toggle-input"].isEnabled()
    user.choose("toggle-stand-in")
    user.type("Value of while/pick", "10")
    user.press("F5")
    assert user.run.now.value("out") == 50


def test_unticking_an_output_drops_the_inputs_that_only_it_needs(user):
    graph = GraphBuilder()
    for name in "ab":
        graph.op("Identity", graph.placeholder("float32", (), name=name), name=f"from_{name}")
    user.open_graph(graph)
    outputs = user.panel("inputs").outputs
    user.click(outputs.viewport(), QPoint(8, outputs.visualItemRect(outputs.item(0)).center().y()))
    user.type("Value of b", "2")
    user.press("F5")
    assert user.run.at_end and user.session.inputs.setup.outputs == ("from_b:0",)


def test_why_this_shape_links_back_to_the_input(user):
    user.open_graph(graphs.doubler())
    user.find("out")
    page = user.panel("inspector").page
    user.click_link(page, "Why this shape?")
    assert "This Placeholder declares [batch,2]" in page.toPlainText()
    user.click_link(page, "x")
    assert user.window.context.canvas.selection == ["x"]


def test_the_table_of_tensors_filters_sorts_and_selects(user):
    user.open_example("rnn")
    panel = user.panel("all-tensors")
    table = panel.table
    user.type("Filter the tensors", "weights/ const")
    table.sortByColumn(4, Qt.SortOrder.DescendingOrder)
    assert [panel.rows[row].size for row in table.rows] == [256, 32, 32]
    user.click(table.viewport(), table.visualRect(table.model().index(0, 0)).center())
    assert user.session.selection.tensor == panel.rows[table.rows[0]].tensor


def test_a_problem_leads_to_its_node(user):
    path = user.folder / "broken.pbtxt"
    path.write_text('node { name: "lonely" op: "Identity" input: "gone" }')
    user.open(path)
    table = user.panel("problems").table
    user.click(table.viewport(), table.visualRect(table.model().index(0, 0)).center())
    assert user.session.selection.node == "lonely"
    text = user.panel("inspector").page.toPlainText()
    assert "gone does not exist" in text and "gone (missing)" in text
    assert user.window.context.canvas.view.marked.marks.problems == {"lonely": "error"}


def test_a_signature_names_the_inputs_and_outputs(user):
    (user.folder / "model" / "variables").mkdir(parents=True)
    user.open(samples.write_saved_model(user.folder / "model") / "saved_model.pb")
    assert user.window.windowTitle() == "model – Framewalk"
    assert user.field("Signature").currentText() == "serving_default"
    user.type("Value of question", "4")
    user.press("F5")
    assert "answer f32[]  4" in user.panel("output").page.toPlainText()


def test_a_model_without_its_weights_opens_and_says_so(user):
    path = samples.write_meta_graph(user.folder / "model")
    (shard,) = user.folder.glob("model.data-*")
    shard.unlink()
    user.open(path)
    note = user.window.findChild(QLabel, "note")
    assert note.isVisible() and shard.name in note.text()
    assert user.session.analysis.types["y"].shape == ()
    user.type("Value of question", "4")
    user.press("F5")
    assert "Variable a has no value" in user.panel("inspector").page.toPlainText()


def test_the_inspector_offers_a_stand_in_for_an_op_that_cannot_run(user):
    path = user.folder / "custom.pbtxt"
    path.write_text(
        'node { name: "custom" op: "MyOp" }'
        'node { name: "out" op: "Neg" input: "custom" attr { key: "T" value { type: DT_FLOAT } } }'
    )
    user.open(path)
    user.press("F5")
    page = user.panel("inspector").page
    assert page.toPlainText().count("is not one of TensorFlow's own ops") == 1
    user.click_link(page, "Give it a stand-in")
    assert user.field("Value of custom").hasFocus()
    user.type("Value of custom", "2.5")
    user.press("F5")
    assert user.run.now.value("out") == -2.5


def test_sound_has_a_default_and_comes_from_a_file(user):
    graph = GraphBuilder()
    audio, _ = graph.op("DecodeWav", graph.placeholder("string", (), name="wav"))
    graph.op("Identity", audio, name="out")
    user.open_graph(graph)
    user.press("F5")
    assert user.run.now.value("out").shape == (16_000, 1)
    (user.folder / "short.wav").write_bytes(generated_wav(8_000, 0.5))
    user.will_pick(user.folder / "short.wav")
    user.press("Ctrl+I", "F", "F5")
    assert user.run.now.value("out").shape == (4_000, 1)


def test_the_cards_stay_put_while_one_is_typed_in(user):
    graph = GraphBuilder()
    graph.op("AddV2", *(graph.placeholder("float32", (), name=name) for name in "ab"))
    user.open_graph(graph)
    form = user.panel("inputs")
    place = form.editor("b:0").pos()
    user.type("Value of a", "1")
    user.wait_until(lambda: form.editor("a:0").status.text() == "f32[]  1")
    user.settle()
    assert form.editor("b:0").pos() == place


def test_the_wheel_never_changes_an_input(user):
    user.open_graph(graphs.doubler())
    for name in ("Source of x", "Seed of x"):
        field = user.field(name)
        point = field.mapTo(user.window, field.rect().center())
        QTest.wheelEvent(user.window.windowHandle(), point, QPoint(0, 120))
    user.settle()
    assert user.session.inputs.setup.inputs == {}


def test_the_inspector_sets_the_inferred_shape_beside_the_actual_one(user):
    user.open_graph(graphs.doubler())
    user.press("F5")
    words = user.panel("inspector").page.toPlainText().split()
    assert "f32[batch,2] inferred, [1,2] actual" in " ".join(words)


def test_a_sounds_rate_and_length_are_shown_and_can_be_set(user):
    (user.folder / "tone.wav").write_bytes(generated_wav(8_000, 0.5))
    user.open_graph(fed_models.echo("float32", [None, None, 1]))
    user.will_pick(user.folder / "tone.wav")
    user.click(user.field("File for x"))
    status = user.panel("inputs").editor("x:0").status
    user.wait_until(lambda: "8,000 Hz, 1 channel, 4,000 samples" in status.text())
    user.type("Sample rate of x", "16000")
    user.press("Tab")
    user.wait_until(lambda: "resampled to 16,000 Hz" in status.text())
    user.press("F5")
    assert user.run.now.value("out").shape == (1, 8_000, 1)
    user.type("Sample rate of x", "")
    user.press("Tab")
    assert user.session.inputs.source_of("x:0").audio is None


def test_a_record_is_filled_in_as_a_form(user):
    user.open_graph(fed_models.reviews())
    user.type("Value of records", '{"tags": "kettle"}')
    assert user.field("Feature tags").text() == "kettle"
    user.type("Feature stars", "4.5")
    assert user.field("Value of records").text() == '{"stars": 4.5, "tags": "kettle"}'
    user.press("F5")
    assert user.run.now.value("y").tolist() == [4.5]


def test_ragged_and_sparse_inputs_have_one_card_each_or_one_for_each_part(user):
    user.open(fed_models.write_composites(user.folder / "model"))
    user.type("Value of rows/0", "[[1, 2], [3]]")
    user.type("Value of ids/indices", "[[null, 4]]")
    user.press("F5")
    assert user.run.now.value("splits_out").tolist() == [0, 2, 3]
    assert user.run.now.value("places_out").tolist() == [[0, 1]]
    user.click(user.panel("inputs").editor("flat:0").in_parts, QPoint(8, 8))
    user.type("Value of rows/0", "1, 2")
    user.type("Value of rows/1", "0, 0, 2")
    user.press("F5")
    assert user.run.now.value("splits_out").tolist() == [0, 0, 2]


def test_one_table_fills_every_input(user):
    (user.folder / "a.csv").write_text("id;FARE;age;Home town\n1;7,5;22;Cork\n")
    user.open_graph(fed_models.passengers())
    user.will_pick(user.folder / "a.csv")
    user.click(user.panel("inputs").from_file)
    user.press("F5")
    assert user.run.now.value("fare_out").tolist() == [7.5]
    assert user.run.now.value("town_out").tolist() == [b"Cork"]
    assert "no input has that name: id" in user.output


def test_a_fill_asks_for_a_shape_where_the_rank_is_unknown(user):
    user.open_graph(fed_models.echo("float32", None))
    status = user.panel("inputs").editor("x:0").status
    user.field("Source of x").setFocus()
    user.press("End")
    user.wait_until(lambda: "Type a shape" in status.text())
    assert user.field("Shape of x").hasFocus()
    user.type("Shape of x", "2, 3")
    user.wait_until(lambda: status.text().startswith("f32[2,3]"))
