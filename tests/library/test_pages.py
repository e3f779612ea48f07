"""Notebook cells, reports, and workspaces that a program saves."""

import json
import pickle
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framewalk
from framewalk import FramewalkError, GraphBuilder, dtypes
from framewalk.library import window
from framewalk.session import Session
from framewalk.session.pages import graph as graph_page
from framewalk.session.pages.markup import tag
from framewalk.session.pages.tensors import tensor_card
from framewalk.session.workspaces import Opened, WorkspaceStore
from framewalk_app.cli import main

AWKWARD = "</title></svg><i id=\"x\" class='y'>&amp;$x$"
FEEDS = {"x": [400, 4, 900]}
OUR_TAGS = (
    "html head meta title style body h1 h2 nav a section p b span div ol li details summary "
    "table tr th td img svg g rect text path"
)


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self._open = [], [], []
        self.feed(html)
        assert not self._open

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))
        self._open += [name] * (name not in ("img", "meta"))

    def handle_endtag(self, name):
        assert self._open.pop() == name

    def handle_data(self, data):
        self.texts += [data] * (self._open[-1:] != ["style"])

    @property
    def text(self):
        return "".join(self.texts)

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]


def read(path):
    return Parsed(path.read_text("utf-8"))


def roots():
    g = GraphBuilder()
    x = g.placeholder("float32", [3], name="x")

    def body(i, x):
        return i + 1, g.op("Sqrt", x, name="root") - 1.5

    g.while_loop(lambda i, _: i < 4, body, (0, x), name="loop")[1].named("out")
    return g


@pytest.fixture
def model(tmp_path):
    roots().write(tmp_path / "roots.pb")
    return framewalk.load(tmp_path / "roots.pb")


@pytest.fixture
def debugger(model):
    debugger = model.debug(["out"], FEEDS)
    debugger.resume()
    return debugger


def reopened(path):
    opened = Opened.read(path)
    session = Session(opened.model)
    WorkspaceStore(session, opened, path, path.parent / "drafts").restore(opened.saved)
    return session


def report_of(workspace):
    page = workspace.with_suffix(".html")
    assert main(["report", str(workspace), "-o", str(page)]) == 0
    return read(page)


def test_an_explanation_is_still_a_list_and_shows_its_tensors(debugger):
    why = debugger.explain("nan")
    assert isinstance(why, list) and pickle.loads(pickle.dumps(why)) == list(why) == why
    assert str(why).splitlines()[-1] == f"{len(why)}. {why[-1].text}"
    shown = Parsed(why._repr_html_())
    assert all(link.text in shown.text for link in why)
    assert "-0.792893" in shown.texts and "NaN" in shown.texts


def test_a_model_a_debugger_and_a_diff_show_themselves(model, debugger):
    assert {"float32[3]", "Sqrt"} <= {*Parsed(model._repr_html_()).texts}
    assert "1 NaN" in Parsed(debugger._repr_html_()).texts
    debugger.seek(debugger.explain("nan")[-1].position)
    assert "after loop/root (Sqrt) in iteration 2" in Parsed(debugger._repr_html_()).text
    debugger.seek(0)
    assert "at its start" in Parsed(debugger._repr_html_()).text
    result = framewalk.diff(model, model.edited(values={"loop/root": [1, 1, 1]}), FEEDS)
    shown = Parsed(result._repr_html_())
    assert result.changes and {result.verdict, *(it.text for it in result.changes)} <= {
        *shown.texts
    }


def test_a_diff_over_a_data_set_shows_its_worst_samples(model, tmp_path):
    np.save(rows := tmp_path / "rows.npy", np.float32([[900, 900, 900], [800, 800, 800]]))
    result = framewalk.diff(model, model.edited(values={"loop/root": [1, 1, 1]}), samples=rows)
    shown = Parsed(result._repr_html_()).texts
    assert {"That is for the worst of 2 samples.", result.samples[0].text} <= {*shown}


def test_the_command_reports_what_the_library_saved(debugger, tmp_path):
    why = debugger.explain("origin", "loop/root")
    debugger.add_note("on the node", "root")
    debugger.add_note("on the\nlast step")
    debugger.seek(5)
    debugger.write_report(tmp_path / "direct.html")
    debugger.save_workspace(tmp_path / "a.framewalk")
    for page in read(tmp_path / "direct.html"), report_of(tmp_path / "a.framewalk"):
        assert {"on the node", "on the\nlast step"} <= {*page.texts}
        assert all(link.text in page.text for link in why)
        assert "at step 5," in page.text and "has not come" not in page.text
        assert {it[1:] for it in page.values("href")} <= {*page.values("id")}
        assert str(tmp_path) not in page.text


def test_awkward_text_stays_text(tmp_path):
    g = GraphBuilder()
    g.op("Sqrt", g.placeholder("float32", [2], name="x"), name="root")
    g.placeholder("string", [2], name="words").named("said")
    graph = g.graph_def()
    next(it for it in graph.node if it.name == "root").name = AWKWARD
    (path := tmp_path / "a&amp;'.pb").write_bytes(graph.SerializeToString())
    model = framewalk.load(path)
    debugger = model.debug([AWKWARD, "said"], {"x": [1, -1], "words": ["<i>", b"\xff\0"]})
    debugger.resume()
    why = debugger.explain("nan")
    debugger.add_note(f"{AWKWARD}\u202e\ud800\0", AWKWARD)
    debugger.save_workspace(tmp_path / "a.framewalk")
    report = report_of(tmp_path / "a.framewalk")
    assert {f"{AWKWARD}\\u202e\\ud800\\x00", "'<i>'", path.name} <= {*report.texts}
    shown = model, debugger, why, framewalk.diff(roots().model(), model)
    for page in (report, *(Parsed(it._repr_html_()) for it in shown)):
        assert AWKWARD in page.text
        assert {name for name, _ in page.tags} <= {*OUR_TAGS.split()}
        assert all(it.startswith(("#", "data:")) for it in page.values("href") + page.values("src"))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.sampled_from("<>&\"'/=#; \nax!-"), min_size=1))
def test_any_text_reads_back_as_itself(text):
    parsed = Parsed(tag("p", text, title=text))
    assert (parsed.text, parsed.tags) == (text, [("p", {"title": text})])


@pytest.mark.parametrize("shape", [(), (0, 3), (1, 1), (9,), (300,), (2, 1, 5), (1, 20, 20, 3)])
@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "int8", "bool", "complex64", "string"])
def test_any_tensor_has_a_card(dtype, shape):
    value = dtypes.zeros(shape, dtype)
    parsed = Parsed(tensor_card("t", value))
    cells = sum(name == "td" for name, _ in parsed.tags)
    assert framewalk.TensorType.of(value).label in parsed.text
    assert 1 < cells <= 64 if value.size > 1 else cells == 0


def test_a_card_goes_to_the_first_nan():
    value = np.arange(3 * 600 * 40, dtype=np.float32).reshape(3, 600, 40)
    value[2, 598, 17] = np.nan
    parsed = Parsed(tensor_card("t", value))
    assert "Elements [2, 592:600, 13:21]" in parsed.texts and "magenta is not finite" in parsed.text
    assert parsed.texts[parsed.texts.index("NaN") + 1] == f"{value[2, 598, 18]:.0f}"


def test_a_cause_is_shown_at_the_sample_that_it_is_about(tmp_path):
    g = GraphBuilder()
    x = g.placeholder("float32", [200, 3], name="x")
    masked = g.op("SelectV2", g.op("Greater", x, 0.0, name="mask"), x, -np.inf)
    g.op("Softmax", masked, name="out")
    value = np.ones((200, 3))
    value[137] = -7
    debugger = g.model().debug(["out"], {"x": value})
    debugger.resume()
    assert debugger.explain("nan")[-1].node == "mask"
    debugger.write_report(tmp_path / "a.html")
    shown = {it for it in read(tmp_path / "a.html").texts if it.startswith("Elements")}
    assert shown == {"Elements [133:141, 0:3]"}


def test_a_graph_too_large_for_a_page_is_left_out(model, monkeypatch):
    monkeypatch.setattr(graph_page, "MAX_PAGE_BOXES", 1)
    assert "`framewalk render` draws them" in Parsed(model._repr_html_()).text


def test_a_fault_is_explained_unasked(tmp_path):
    g = GraphBuilder()
    g.op("CheckNumerics", g.placeholder("float32", [], name="x"), message="m", name="out")
    debugger = g.model().debug(["out"], {"x": np.nan})
    debugger.resume()
    debugger.save_workspace(tmp_path / "a.framewalk")
    assert json.loads((tmp_path / "a.framewalk").read_text())["version"] == 1
    page = report_of(tmp_path / "a.framewalk")
    assert "Why did it fail?" in page.texts and "The run failed at step" in page.text


def test_a_saved_workspace_repeats_the_run_exactly(tmp_path):
    g = GraphBuilder()
    x = g.placeholder("float32", [None], name="x")
    (g.op("Mul", x, g.constant(2.0, name="k"), name="twice") + g.op("Neg", x, name="n")).named(
        "out"
    )
    value = np.random.default_rng(0).random(500, np.float32)
    model = g.model().edited(values={"k": 3.0})
    debugger = model.debug(["out"], {"x": value}, stand_ins={"n": np.ones(500, np.float32)})
    debugger.resume()
    debugger.add_breakpoint("twice")
    debugger.save_workspace(tmp_path / "a.framewalk")
    session = reopened(tmp_path / "a.framewalk")
    assert np.array_equal(session.run.results()[0], value * 3 + 1)
    assert [it.target for it in session.runs.breakpoints] == ["twice"]
    text = report_of(tmp_path / "a.framewalk").text
    assert "The model is edited" in text and "A stand-in replaces the value of n" in text


def test_a_run_that_a_workspace_cannot_repeat_is_refused(model, debugger, tmp_path):
    path, other = tmp_path / "a.framewalk", debugger.what_if("loop/root", [1, 1, 1])
    with pytest.raises(FramewalkError, match="what-if"):
        other.save_workspace(path)
    other.write_report(tmp_path / "a.html")
    assert "This is a what-if" in read(tmp_path / "a.html").text
    g = GraphBuilder()
    g.op("RandomUniform", [2], dtype="float32", name="out")
    (drawing := g.model()).run(["out"])
    (second := drawing.debug(["out"])).resume()
    with pytest.raises(FramewalkError, match=r"model\.reset"):
        second.save_workspace(path)
    model.run(["out"], FEEDS)  # which changes nothing
    (again := model.debug(["out"], FEEDS)).resume()
    again.save_workspace(path)
    (tmp_path / "roots.pb").write_bytes(b"")
    for _ in range(2):
        with pytest.raises(FramewalkError, match="changed since it was loaded"):
            again.save_workspace(path)


def test_a_report_names_the_sample_that_is_open(debugger, tmp_path):
    np.save(tmp_path / "many.npy", np.float32([[9, 9, 9], [400, 4, 777]]))
    debugger.save_workspace(path := tmp_path / "a.framewalk")
    fields = json.loads(path.read_text())
    fields["setup"]["data_set"] = {"files": {"x:0": ["many.npy"]}, "opened": 1}
    path.write_text(json.dumps(fields | {"version": 2}))
    page = report_of(path)
    assert {"Sample 1 of many.npy", "777"} <= {*page.texts} and "Typed as" not in page.text


def test_a_note_is_not_shown_with_another_step(debugger, tmp_path):
    debugger.add_note("at the end")
    debugger.save_workspace(path := tmp_path / "a.framewalk")
    fields = json.loads(path.read_text())
    fields["notes"][0]["position"] = 2
    fields["notes"].append({"text": "lost", "node": "gone"})
    path.write_text(json.dumps(fields))
    text = report_of(path).text
    assert "has not come to that step" in text and "no longer has this node" in text


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"position": None}, 0, "The run finished"),
        ({"model_hash": "sha256:0"}, 0, "Its run was not repeated"),
        ({"setup": {"outputs": ["out:0"], "inputs": {"x:0": {}}}}, 0, "Give a value to x"),
        ({"inquiry": {"question": "nan", "subject": "gone", "position": 3}}, 0, "NaN start? (out)"),
        ({"setup": {"outputs": ["out:0"], "inputs": {"x:0": {"text": "[1]"}}}}, 2, "x: "),
        ({"notes": [{"text": " ", "node": "x"}]}, 2, "needs some text"),
        ({"notes": [{"text": "a" * 10_001, "node": "x"}]}, 2, "at most 10,000"),
        ({"inquiry": {"question": "eh", "subject": "", "position": 0}}, 2, "not a question"),
    ],
)
def test_the_command_says_what_it_could_not_do(debugger, tmp_path, capsys, change, status, words):
    debugger.save_workspace(path := tmp_path / "a.framewalk")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert main(["report", str(path), "-o", str(page := tmp_path / "a.html")]) == status
    assert page.exists() == (status == 0)
    assert words in (capsys.readouterr().err if status else read(page).text)


def test_a_report_never_overwrites_its_workspace(debugger, tmp_path, capsys):
    debugger.save_workspace(path := tmp_path / "a.framewalk")
    assert main(["report", str(path), "-o", str(path)]) == 2
    assert main(["report", str(tmp_path / "roots.pb"), "-o", str(tmp_path / "a.html")]) == 2
    said = capsys.readouterr().err
    assert "End the name with .html" in said and "save a workspace" in said
    assert reopened(path).run.at_end


def test_the_window_is_started_at_the_cause(debugger, model, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    copying = f"import shutil, sys; shutil.copy(sys.argv[1], {str(tmp_path / 'got.framewalk')!r})"
    monkeypatch.setattr(window, "COMMAND", (sys.executable, "-I", "-S", "-c", copying))
    monkeypatch.setattr(window, "_STARTING_SECONDS", 60)
    why = debugger.explain("nan")
    why.open_window()
    session = reopened(tmp_path / "got.framewalk")
    assert session.run.position == why[-1].position and session.finding.links == why
    debugger.open_window()
    assert reopened(tmp_path / "got.framewalk").run.at_end
    model.open_window()
    assert reopened(tmp_path / "got.framewalk").run is None


@pytest.mark.skipif(sys.platform != "linux", reason="only there can a display be lacking")
def test_a_window_that_cannot_open_says_why(model, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(window, "_STARTING_SECONDS", 60)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(FramewalkError, match="needs a display"):
        model.open_window()
    assert not list(tmp_path.glob("framewalk-*"))
