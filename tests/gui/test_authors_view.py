"""A model by its author's names, layers and source lines."""

import numpy as np
import pytest
from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtWidgets import QInputDialog

from framewalk import GraphBuilder, limits
from framewalk.presentation import Span
from framewalk_app.gui import settings
from tests.exports import DEFAULT, SERVE, SOURCE, add_debug_info, network, write_export
from tests.gui.panels.reach import click_cell


def rows_of(table):
    model = table.model()
    headings = [
        model.headerData(it, Qt.Orientation.Horizontal) for it in range(model.columnCount())
    ]
    return [
        {title: model.index(row, place).data() for place, title in enumerate(headings)}
        for row in range(model.rowCount())
    ]


@pytest.fixture
def export(user):
    user.open(add_debug_info(write_export(user.folder / "export")))
    user.type("Value of tokens", "1")


def test_a_layer_is_inspected_and_stepped_over(user):
    user.open_graph(network())
    user.session.selection.select("net/first")
    page = user.panel("inspector").page
    assert all(it in page.toPlainText() for it in ("16 parameters", "kernel", "f32[3,4]"))
    user.click_link(page, "Step over it")
    assert user.run.now.step.path == "net/first/Add"
    user.press("Alt+F10")
    assert (user.run.now.step.path, user.session.selection.place) == ("net/act/Relu", "net/act")
    assert "actual" in page.toPlainText()


def test_the_panels_use_keys_and_leave_out_wrappers(user, export):
    user.press("F5")
    assert user.panel("loop").column.itemText(0) == "score"
    names = [row["Tensor"] for row in rows_of(user.panel("all-tensors").table)]
    assert names.count("net/square/Mul") == 1 and "score" in names
    frames = user.panel("frames").tree.topLevelItem(0)
    assert frames.child(0).text(0).startswith("net/while")
    outputs = user.panel("inputs").outputs
    assert [outputs.isRowHidden(row) for row in range(outputs.count())].count(False) == 1
    texts = [*names, user.panel("inspector").page.toPlainText(), user.status]
    assert not [text for text in texts if "PartitionedCall" in text]


def test_a_breakpoint_in_another_signature_says_so(user, export):
    user.session.runs.toggle_breakpoint(f"{SERVE}net/square/Mul")
    user.session.runs.toggle_breakpoint(f"{DEFAULT}net/square/Mul")
    assert user.output.count("no part of the signature serving_default") == 1
    user.press("F5")
    points = user.panel("breakpoints").points
    assert points.item(0).text().endswith("(not reached)")
    assert points.item(1).text() == "▶ net/square/Mul"


def test_all_tensors_has_the_figures_of_the_run(user):
    g = GraphBuilder()
    g.op("Log", g.constant(np.float32([-1, 0, 1, np.e]), name="x"), name="log")
    user.open_graph(g)
    table = user.panel("all-tensors").table
    assert "NaN" not in rows_of(table)[0]
    user.press("F5")
    user.panel("all-tensors")
    user.wait_until(lambda: rows_of(table)[1].get("NaN"))
    wanted = {"Tensor": "log", "Actual": "[4]", "Min": "0", "Max": "1", "NaN": "1", "Infinite": "1"}
    assert wanted.items() <= rows_of(table)[1].items()


def test_a_node_leads_to_its_line_and_a_line_to_its_nodes(user, export):
    user.session.selection.select(f"{DEFAULT}net/square/Mul")
    user.click_link(user.panel("inspector").page, "net.py:3")
    source = user.panel("source")
    assert rows_of(source.code)[0]["Code"].startswith("Locate C:\\work\\net.py")
    (user.folder / "net.py").write_text(SOURCE)
    user.will_pick(user.folder / "net.py")
    user.click(source.locate)
    marked = rows_of(source.code)[source.code.currentIndex().row()]
    assert marked == {"Line": "3", "Made": "2 nodes", "Code": SOURCE.splitlines()[2]}
    click_cell(user, source.code, 1)
    assert user.session.selection.node == f"{DEFAULT}net/double/AddV2"
    assert [row["Node"] for row in rows_of(source.nodes)] == ["net/double/AddV2"]


def test_the_limit_on_a_tensor_is_set_and_remembered(user, monkeypatch):
    monkeypatch.setattr(limits, "_chosen_tensor_limit", None)
    user.choose("tensor-limit")
    dialog = user.window.findChild(QInputDialog)
    dialog.setIntValue(3)
    dialog.accept()
    assert limits.tensor_limit() == settings.tensor_limit() == 3 * 2**20


def test_a_loops_parameters_come_last_in_the_outline(user, export):
    model = user.panel("outline").finder.tree.model()

    def under(parent):
        rows = [model.index(row, 0, parent) for row in range(model.rowCount(parent))]
        yield parent.data(), [row.data() for row in rows]
        for row in rows:
            yield from under(row)

    body = next(titles for title, titles in under(QModelIndex()) if title == "body")
    assert len(body) > 1 and body[-1] == "Parameters"


def test_the_timeline_leaves_out_wrappers(user, export):
    user.press("F5")
    spans = list(Span.inside(user.run.recording.top, range(user.run.position), grain=1))
    assert (spans[0].visit.title, spans[0].depth) == ("net/while", 0)
    assert not any("PartitionedCall" in span.visit.title for span in spans)


def test_a_binary_attribute_is_shown_in_escapes(user):
    g = GraphBuilder()
    g.op("PrintV2", g.constant(np.array(b"a", object)), end="\x07CPU\x10", name="say")
    user.open_graph(g)
    user.find("say")
    assert r"\x07CPU\x10" in user.panel("inspector").page.toPlainText()
