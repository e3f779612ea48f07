"""The model's summary in the Inspector, and an input's remark in the form."""

from tests.formats.fed_models import reviews
from tests.graphs import graph_def_of
from tests.session.test_overview import TRAINING


def test_the_summary_leads_to_the_networks_output(user, tmp_path):
    (tmp_path / "training.pb").write_bytes(graph_def_of(TRAINING).SerializeToString())
    user.open(tmp_path / "training.pb")
    page = user.panel("inspector").page
    assert "4 parameters, 11 nodes." in page.toPlainText()
    user.click_link(page, "answer")
    assert user.session.selection.node == "answer"
    assert "Tanh" in page.toPlainText()


def test_records_are_typed_as_json(user, tmp_path):
    reviews().write(tmp_path / "records.pb")
    user.open(tmp_path / "records.pb")
    editor = user.panel("inputs").editor("records:0")
    assert editor.remark.isVisible()
    assert "stars (float32[])" in editor.remark.text()
    user.type("Value of records", '{"stars": 4.5}')
    user.press("F5")
    assert "4.5" in user.output
