"""No flag of any command is passed over in silence."""

import shlex

import numpy as np
import pytest
from PIL import Image

import framewalk
from framewalk import GraphBuilder
from framewalk.schemas import message_class
from framewalk_app.cli import main
from framewalk_app.cli.calling import COMMANDS, parser_of
from tests.formats import samples

# A call, and flags to add that must change what it prints or writes.
HONOURED = [
    ("info two", "--tags train"),
    ("info two", "--json"),
    ("info two", "--signature half"),
    ("run two --feed x=1", "--signature half"),
    ("extract two --fetch answer --out out.pb", "--signature half"),
    ("shapes two", "--tags train"),
    ("shapes two", "--json"),
    ("shapes open.pb", "--input x=3"),
    ("check two", "--tags train"),
    ("check two", "--json"),
    ("check two", "--for tflite"),
    ("check two --for onnx", "--signature half"),
    ("run two --feed x=1", "--tags train"),
    ("run two --feed x=1", "--feed a=7"),
    ("run two --feed x=1", "--fetch ax"),
    ("run two --feed x=random", "--with seed=1"),
    ("run two --feed x=1", "--stand-in ax=7"),
    ("run two --feed x=1", "--out out.npz"),
    ("run two --feed x=1", "--json"),
    ("run two --feed x=nan", "--fail-on-nan"),
    ("run two", "--each rows.csv"),
    ("run two --each rows.csv", "--expect rows.csv"),
    ("run two --each rows.csv", "--feed-back b=y"),
    ("run two --each rows.csv", "--watch ax"),
    ("run open.pb --feed x=1 --fetch save", "--allow-write ."),
    ("render two --out out.svg", "--tags train"),
    ("render two --out out.svg", "--signature half"),
    ("render open.pb --out out.svg", "--expand-all"),
    ("diff two one", "--tags train"),
    ("diff two three.pb", "--tags train"),
    ("diff two two", "--json"),
    ("diff two three.pb", "--each rows.csv"),
    ("diff two two", "--feed x=1"),
    ("diff two two --feed x=1", "--fetch ax"),
    ("diff two three.pb --feed x=1", "--tolerance 0.9"),
    ("extract two --fetch y --out out.pb", "--tags train"),
    ("extract two --fetch y --out out.pb", "--input ax"),
    ("extract two --fetch y --out out.pb", "--freeze"),
    ("extract two --fetch y --out out.pb", "--fetch ax"),
    ("fix two -o out.pb", "--tags train"),
    ("fix two -o out.pb", "--signature half"),
    ("fix two -o out.pb", "--set a=5"),
    ("fix two -o out.pb --set a=5", "--feed x=7"),
    ("fix pinned.pb -o out.pb", "--input x=3"),
    ("fix pinned.pb -o out.pb", "--repair all"),
    ("fix pinned.pb -o out.pb", "--flatten"),
    ("ops", "--json"),
]
REFUSED = [
    ("check two --tags gpu", "No graph has the tags"),
    ("shapes open.pb --input x=1 --input x:0=2", "x:0 is given twice"),
    ("shapes two --input x=1,2", "x"),
    ("run two --feed x=1 --feed question=2", "question is given twice"),
    ("run two --feed x=1 --feed ax=1 --stand-in ax=2", "both a feed and a stand-in"),
    ("run two --feed x=1 --with rate=8000", "suits no value"),
    ("diff two two --with seed=1", "suits no value"),
    ("fix two -o a.pb --feed x=random --with colour=red", "is not an option"),
    ("run two --feed x=1 --python python", "belongs to --verify or --kernels"),
    ("run two --feed x=1 --kernels tensorflow --python absent", "absent is not a Python"),
    ("run two --feed x=1 --kernels xnnpack", "names no kernels for"),
    ("run two --feed x=1 --op-library three.pb", "Add --kernels missing"),
    ("run two --feed x=1 --kernels missing --op-library absent.so", "no op library"),
    (f"run two --feed x=1 --tolerance {parser_of('run').get_default('tolerance')}", "--verify"),
    ("run two --feed x=1 --verify --python absent", "absent"),
    ("run two --feed x=1 --labels absent.txt", "does not exist"),
    ("run two --feed x=1 --carry", "belongs to --each"),
    ("run two --feed x=1 --block 4", "belongs to --each"),
    ("run two --feed x=1 --hop 4", "belongs to --each"),
    ("run two --each rows.csv --verify", "takes one run"),
    ("run two --each x=rows.csv --feed x=1", "both --each and another value"),
    ("run two --each rows.csv --out a.wav", "not the blocks of a sound"),
    ("diff three.pb three.pb --tags train", "only one graph"),
    ("diff two two --block 4", "belong to --each"),
    ("diff two two --hop 4", "belong to --each"),
    ("diff two one --tags serve", "No graph has the tags"),
    ("extract three.pb --fetch y -o a.pb --tags train", "only one graph"),
    ("extract two --fetch ax --input b -o a.pb", "do not need this input"),
    ("fix three.pb -o three.pb", "the model itself"),
    ("fix two -o one", "exists already"),
    ("fix two -o a.pb --repair typo", "device-pin"),
    ("fix two -o a.pb --set a=1 --set a:0=2", "a:0 is given twice"),
    ("fix two -o a.pb --input x=1 --input question=2", "question is given twice"),
    ("reduce two -o small --tags gpu -- absent {}", "No graph has the tags"),
    ("reduce two -o small --signature absent -- absent {}", "serving_default"),
    ("reduce two -o small --match '' -- absent {}", "empty text"),
    ("reduce two -o small --timeout 0 -- absent {}", "above 0"),
    ("report three.pb -o a.html", "save a workspace"),
    ("--version three.pb", "opens no model"),
    ("info two --signature absent", "serving_default"),
    ("run three.pb --signature half", "It has none"),
]
# Scripts may rely on these, so they are carried out.
NOTED = [
    ("info two --tags train --tags serve", "--tags is given twice"),
    ("run two --feed x=1 --out a.npz --out b.npz", "--out is given twice"),
    ("run two --feed x=1 --allow-write one --allow-write two", "--allow-write is given twice"),
    ("run two --feed x=1 --real", "--real has no effect"),
    ("run two --feed x=1 --saturation", "--saturation has no effect"),
    ("render two -o a.svg --out b.svg", "--out is given twice"),
    ("diff two two --tolerance 1e-5", "--tolerance applies to a run"),
    ("diff two two --feed x=1 --tolerance 0.1 --tolerance 0.2", "--tolerance is given twice"),
    ("extract two --fetch y -o a.pb -o b.pb", "-o is given twice"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """In `two`, the graph for training subtracts where the one for serving adds."""
    monkeypatch.chdir(tmp_path)
    train = samples.meta_graph("train")
    train.graph_def.node[-1].op = "Sub"
    train.graph_def.node.add(name="custom", op="SomebodysOwn")
    serve = samples.meta_graph("serve")
    serve.signature_def["half"].inputs["question"].name = "x:0"
    serve.signature_def["half"].outputs["answer"].name = "ax:0"
    samples.write_saved_model(tmp_path / "two", train, serve)
    samples.write_saved_model(tmp_path / "one", train)
    (tmp_path / "three.pb").write_bytes(samples.frozen_graph().SerializeToString())
    (tmp_path / "rows.csv").write_text("1\n2\n")
    pinned = samples.frozen_graph()
    pinned.node[-1].device = "/gpu:0"
    pinned.node[0].attr["shape"].shape.unknown_rank = True
    attribute = message_class("AttrValue")
    pinned.node.add(name="phase_train", op="Placeholder", attr={"dtype": attribute(type="DT_BOOL")})
    pinned.node.add(
        name="check",
        op="Assert",
        input=["phase_train", "x"],
        attr={"T": attribute(list={"type": ["DT_FLOAT"]}), "summarize": attribute(i=3)},
    )
    (tmp_path / "pinned.pb").write_bytes(pinned.SerializeToString())
    g = GraphBuilder()
    x = g.placeholder("float32", [None], name="x")
    for index in range(40):  # enough that a picture starts with them closed
        g.while_loop(lambda i: i < 3, lambda i: [i + 1], [0], name=f"loops/loop{index}")
    g.save("saved", {"x": x}, name="save")
    g.write("open.pb")
    return tmp_path


def effect(capsys, folder, line):
    status = main(shlex.split(line))
    return status, capsys.readouterr().out, [it.read_bytes() for it in folder.glob("out.*")]


@pytest.mark.parametrize(("line", "flags"), HONOURED)
def test_a_flag_has_an_effect(qapp, capsys, folder, line, flags):
    without, again = (effect(capsys, folder, line) for _ in range(2))
    found = effect(capsys, folder, f"{line} {flags}")
    assert found[0] != 2 and again == without != found


@pytest.mark.parametrize(("line", "message"), REFUSED)
def test_a_flag_that_cannot_be_honoured_is_refused(capsys, line, message):
    assert main(shlex.split(line)) == 2
    said = capsys.readouterr()
    assert message in said.err and not said.out


@pytest.mark.parametrize(("line", "message"), NOTED)
def test_a_flag_that_has_no_effect_gets_a_note(qapp, capsys, line, message):
    assert main(shlex.split(line)) == 0
    assert f"note: {message}" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_the_tables_have_every_flag(command):
    lines = [*map(" ".join, HONOURED), *(line for line, _ in REFUSED + NOTED)]
    tried = {word for line in lines if line.split()[0] == command for word in line.split()}
    flags = [it.option_strings for it in parser_of(command)._actions if it.dest != "help"]
    assert [names for names in flags if names and tried.isdisjoint(names)] == []


def test_extract_takes_the_graph_with_the_tags():
    assert main(shlex.split("extract two --tags train --fetch y --freeze -o out.pb")) == 0
    assert framewalk.load("out.pb").run(["y"], {"x": 2}) == [-1]


@pytest.mark.parametrize("flag", ["--feed", "--stand-in"])
def test_a_value_that_is_not_needed_gets_a_note(capsys, flag):
    words = ["run", "two", "--feed", "x=1", flag, "b=1", "--fetch"]
    assert main([*words, "ax"]) == 0
    assert "do not need b," in capsys.readouterr().err
    assert main([*words, "y"]) == 0
    assert not capsys.readouterr().err


def fed(capsys, dtype, shape, word):
    g = GraphBuilder()
    g.placeholder(dtype, shape, name="x").named("out")
    g.write("echo.pb")
    assert main(["run", "echo.pb", "--feed", f"x={word}"]) == 0
    return capsys.readouterr()


@pytest.mark.parametrize("word", ["folder/typo.py", "typo.txt", "./typo", r"C:\data\typo"])
def test_text_that_looks_like_a_path_to_no_file_gets_a_warning(capsys, word):
    assert f"warning: x: There is no file {word}" in fed(capsys, "string", [None], word).err


@pytest.mark.parametrize(
    "word", ["hello", "and/or", "1/2.5", "It is good.", '"folder/typo.py"', "a://b/c.txt", "two"]
)
def test_other_text_gets_none(capsys, word):
    assert not fed(capsys, "string", [None], word).err


def test_a_fill_is_text_only_where_one_string_would_fit(capsys):
    assert fed(capsys, "string", [10], "zeros").out.count("b''") == 10
    assert "[b'zeros']" in fed(capsys, "string", [None], "zeros").out


@pytest.mark.parametrize(
    ("shape", "order"),
    [([2, 2], "grey"), ([1, 2, 2, 1], "grey"), ([1, 2, 2, 3], "RGB"), ([1, 2, 2, 4], "RGBA")],
)
def test_an_image_has_the_channels_that_the_shape_implies(capsys, shape, order):
    Image.fromarray(np.zeros((2, 2, 3), np.uint8)).save("black.png")
    assert f"read as {order}, 0..255" in fed(capsys, "float32", shape, "black.png").err
