import numpy as np
from PIL import Image
from PySide6.QtCore import Qt

from framewalk.builder import GraphBuilder
from tests.gui import graphs


def test_a_run_asks_for_an_input_that_has_no_default(user):
    user.open_graph(graphs.doubler(()))
    user.press("F5")
    assert user.debugger is None and "Give a value to x" in user.output
    assert user.field("Value of x").hasFocus()
    user.type("Value of x", "1.5")
    user.press("F5")
    assert user.debugger.value("out") == 3


def test_a_bad_value_is_explained_in_its_card_and_refused(user):
    user.open_graph(graphs.doubler(()))
    user.type("Value of x", "one")
    editor = user.panel("inputs").editor("x:0")
    user.wait_until(lambda: "is not a number" in editor.status.text())
    user.press("F5")
    assert user.debugger is None and "is not a number" in user.output


def test_a_typed_shape_narrows_every_tensor_and_sizes_a_fill(user):
    user.open_graph(graphs.doubler())
    user.type("Shape of x", "7, 2")
    user.wait_until(lambda: user.document.types["out"].shape == (7, 2))
    user.press("F5")
    assert user.debugger.value("out").shape == (7, 2)
    user.type("Shape of x", "")
    user.wait_until(lambda: user.document.types["out"].shape == ("batch", 2))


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
    np.testing.assert_array_equal(user.debugger.value("x"), np.tile([0, 0, 1], (4, 6, 1)))


def test_any_top_level_tensor_can_be_an_input_or_an_output(user):
    user.open_graph(graphs.doubler(()))
    user.find("twice")
    user.choose("toggle-output")
    assert user.document.setup.outputs == ("out:0", "twice:0")
    user.choose("toggle-input")
    user.type("Value of twice", "9")
    user.press("F5")  # and x is no longer needed
    assert user.debugger.value("out") == 9
    user.click(user.field("Remove twice"))
    assert user.document.setup.fed(user.document.graph) == ["x:0"]


def test_a_node_in_a_loop_takes_a_stand_in_and_not_a_feed(user):
    user.open_graph(graphs.overrun())
    user.find("while/pick")
    assert not user.window.commands["toggle-input"].isEnabled()
    user.choose("toggle-stand-in")
    user.type("Value of while/pick", "10")
    user.press("F5")
    assert user.debugger.value("out") == 50


def test_unticking_an_output_drops_the_inputs_that_only_it_needs(user):
    graph = GraphBuilder()
    for name in "ab":
        graph.op("Identity", graph.placeholder("float32", (), name=name), name=f"from_{name}")
    user.open_graph(graph)
    user.panel("inputs").outputs.item(0).setCheckState(Qt.CheckState.Unchecked)
    user.type("Value of b", "2")
    user.press("F5")
    assert user.debugger.at_end and user.document.setup.outputs == ("from_b:0",)


def test_why_this_shape_links_back_to_the_input(user):
    user.open_graph(graphs.doubler())
    user.find("out")
    page = user.panel("inspector").page
    user.click_link(page, "Why this shape?")
    assert "This Placeholder declares [batch,2]" in page.toPlainText()
    user.click_link(page, "x")
    assert user.window.canvas.selection == ["x"]


def test_the_table_of_tensors_filters_sorts_and_selects(user):
    user.open_example("rnn")
    table = user.panel("all-tensors").table
    user.type("Filter the tensors", "weights/ const")
    table.sortByColumn(4, Qt.SortOrder.DescendingOrder)
    assert [row.size for row in table.rows] == [256, 32, 32]
    user.click(table.viewport(), table.visualRect(table.model().index(0, 0)).center())
    assert user.document.tensor == table.rows[0].name


def test_a_problem_leads_to_its_node(user):
    path = user.folder / "broken.pbtxt"
    path.write_text('node { name: "lonely" op: "Identity" input: "gone" }')
    user.open(path)
    table = user.panel("problems").table
    user.click(table.viewport(), table.visualRect(table.model().index(0, 0)).center())
    assert user.document.node == "lonely"
    assert "gone does not exist" in user.panel("inspector").page.toPlainText()
