"""Pictures in files, from the canvas and from `framewalk render`."""

import argparse
from xml.etree import ElementTree

import pytest
from PIL import Image

from framewalk.errors import FileError, UsageError
from framewalk_app.cli import render
from framewalk_app.gui.canvas import export
from tests.layout import graphs
from tests.layout.graphs import body_of


def texts_of(path):
    return {element.text for element in ElementTree.parse(path).findall(".//{*}text")}


@pytest.fixture
def run_render(qapp, tmp_path):
    graph = graphs.graph_def_of("x Placeholder", *(f"s{i // 9}/n{i} Neg x" for i in range(54)))
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())

    def run(name, *flags):
        parser = argparse.ArgumentParser()
        render.add_arguments(parser)
        words = [str(tmp_path / "graph.pb"), "-o", str(tmp_path / name), *flags]
        assert render.run(parser.parse_args(words)) == 0
        return tmp_path / name

    return run


def test_render_opens_everything_only_when_asked(run_render):
    assert "n17" not in texts_of(run_render("first.svg"))
    assert {"n17", "Placeholder"} <= texts_of(run_render("all.svg", "--expand-all"))


def test_render_passes_on_the_tags(run_render):
    with pytest.raises(UsageError, match="only one graph"):
        run_render("graph.svg", "--tags", "train")


def test_render_writes_png_and_pdf(run_render):
    assert run_render("graph.PDF").read_bytes().startswith(b"%PDF")
    with Image.open(run_render("graph.png")) as image:
        assert image.width > 1000 and len(image.getcolors(2**24)) > 50


def test_a_png_beyond_the_limit_is_reduced_and_says_so(run_render, monkeypatch, capsys):
    monkeypatch.setattr(export, "MAX_PICTURE_PIXELS", 40_000)
    with Image.open(run_render("graph.png")) as image:
        assert image.width * image.height < 42_000
    assert ".svg" in capsys.readouterr().err


def test_a_bad_place_or_format_is_refused(run_render):
    with pytest.raises(UsageError, match=r"\.png, \.svg or \.pdf"):
        run_render("graph.gif")
    with pytest.raises(FileError, match="Cannot write"):
        run_render("no/folder.png")


def test_names_stay_text_in_an_svg(show, tmp_path):
    show(body_of("<script>&\x01 Neg")).canvas.draw(tmp_path / "graph.svg").write()
    assert "<script>&\ufffd" in texts_of(tmp_path / "graph.svg")
