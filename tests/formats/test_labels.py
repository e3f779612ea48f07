"""Label files as people save them, and the labels that a model carries."""

import zipfile

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framewalk.errors import FramewalkError
from framewalk.formats.labels import labels_within, parse_labels, read_labels
from framewalk.formats.loading import read_model
from tests.formats import onnx_samples, samples, tflite_samples

PETS = {0: "cat", 1: "guinea pig", 2: "bête"}
SAVED = [
    "cat\nguinea pig\nbête",
    "\ufeffcat\r\nguinea pig\r\nbête\r\n\r\n",
    "\n cat \r\rguinea pig\t\rbête\r",
    '"cat",\n"guinea pig",\n"bête"\n',
    "Label\ncat\nguinea pig\nbête\n",
    "My pets\n\nname\ncat\nguinea pig\nbête\n",
    '```json\n// pets\n["cat",\n"guinea pig",\n"bête"]\n```\n',
    "# pets\ncat\nguinea pig\nbête\n",
    "```\ncat\nguinea pig\nbête\n```\n",
    "cat;;\nguinea pig;;\n;;\nbête;;\n",
    "cat, guinea pig, bête\n",
    "0 cat\n1 guinea pig\n2 bête\n",
    "2: bête\n0: cat\n1: 'guinea pig'\n",
    "names:\n  0: cat\n  1: guinea pig\n  2: bête\n",
    "cat=0\nguinea pig=1\nbête=2\n",
    "0,cat\n,\n1,guinea pig\n2,bête\n",
    "0.0\tcat\n1.0\tguinea pig\n2.0\tbête\n",
    "bête;2\ncat;0\nguinea pig;1\n",
    'index,mid,display_name\n0,/m/a,cat\n2,/m/c,bête\n1,/m/b,"guinea pig"\n',
    "sep=;\nMy pets\n\nName;Count;ID\ncat;7;0\nguinea pig;1;1\nbête;4;2\n",
    "name,count\ncat,2\nguinea pig,0\nbête,1\n",
    ",label\n0,cat\n1,guinea pig\n2,bête\n",
    "label,name\n0,cat\n1,guinea pig\n2,bête\n",
    '["cat", "guinea pig", "b\\u00eate"]',
    '{"2": "bête", "0": "cat", "1": "guinea pig"}',
    '{"bête": 2, "cat": 0, "guinea pig": 1}',
    '{"0": ["n1", "cat"], "1": ["n2", "guinea pig"], "2": ["n3", "bête"]}',
    '{"hidden": 4, "id2label": {"0": "cat", "1": "guinea pig", "2": "bête"}}',
    "{0: 'cat',\n 1: 'guinea pig',\n 2: 'bête'}",
    "item { id: 0 name: 'cat' }\nitem {\n name: '/m/b'\n id: 1\n display_name: \"guinea pig\"\n}\n"
    "# item { id: 2 name: 'old' }\nitem { id: 2 name: 'bête' }",
]


@pytest.mark.parametrize("text", SAVED)
def test_each_way_to_save_them_gives_the_same_labels(text, tmp_path):
    (tmp_path / "labels").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels").of_classes(3) == (PETS, "")


@pytest.mark.parametrize(
    "lines",
    [
        ["tench, Tinca tinca", "goldfish", "shark, man-eater, white shark"],
        ["1 star", "2 stars", "3 stars"],
        ["5 euros", "10 euros", "20 euros"],
        ["2", "1", "0"],
        ["#", '"', ","],
        ["[PAD]", "<b>x</b>", "=1+1"],
        ["label", "name", "class"],
        ["a", "", "b"],
    ],
)
def test_labels_that_look_like_something_else_stay_as_they_are(lines):
    assert list(parse_labels("\n".join(lines), "it").of_classes(3)[0].values()) == lines


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("background\ncat\nguinea pig\nbête", "Its first line, background, is left out."),
        ("id,name\n1,cat\n2,guinea pig\n3,bête", "Its number 1 is taken for class 0."),
    ],
)
def test_a_shift_is_told(text, note):
    assert parse_labels(text, "it").of_classes(3) == (PETS, note)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"cat\ndog", "has 2 labels, but there are 3 classes"),
        (b"My pets\ncat\ndog\nfish", "has 4 labels, but there are 3 classes. Remove any title"),
        (b"0 cat\n1 dog\n7 fish", "from 0 to 7, but the classes go from 0 to 2"),
        (b"0,cat\n1,dog\n1,fish", "gives the number 1 to two labels"),
        (b"id,name\n0,cat\n1,dog, big\n2,fish", "in quotes if it holds the separator"),
        (b'["cat", "dog"', "starts like JSON"),
        (b'{"cat": "dog"}', "not a list of labels"),
        (b"item { name: 'cat' }", "lacks its id"),
        (b"[" * 100_000, "starts like JSON"),
        (b"\n\n", "holds no labels"),
        ("cat\ndog\nfish".encode("utf-16"), "not UTF-8"),
        (b"a\n" * 2**22, "the limit for such a file is 4.0 MiB"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_file_that_does_not_fit_names_the_cause(data, cause, tmp_path):
    (tmp_path / "labels").write_bytes(data)
    with pytest.raises(FramewalkError, match=cause):
        read_labels(tmp_path / "labels").of_classes(3)


@pytest.mark.parametrize("text", ["label\ncat\ndog", "cat\n\ndog", "# pets\ncat"])
def test_with_no_count_to_settle_it_a_line_that_would_shift_the_rest_is_refused(text):
    with pytest.raises(FramewalkError, match="may or may not stand for a class"):
        parse_labels(text, "it").of_ids()


PIECES = [*"\n\n\n,,;\t:= \"'[]{}#012", "name", "id", "cat", "item {", "1e3", "nan", "sep="]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join), st.integers(2, 4))
def test_any_text_gives_labels_of_those_classes_or_a_message(text, count):
    try:
        names, _ = parse_labels(text, "it").of_classes(count)
    except FramewalkError as error:
        assert "it " in error.message
    else:
        assert names and {*names} <= {*range(count)}


def carried(path):
    return {it.origin: it.of_classes(3)[0] for it in labels_within(read_model(path))}


def test_a_saved_model_has_them_among_its_assets_and_never_outside_its_folder(tmp_path):
    samples.write_saved_model(tmp_path / "model")
    (assets := tmp_path / "model" / "assets").mkdir(exist_ok=True)
    for path in (assets / "Labels.txt", assets / "vocabulary.txt", tmp_path / "private.txt"):
        path.write_text(SAVED[0], "utf-8")
    (assets / "damaged_labels.txt").write_bytes(b"\xff")
    (assets / "linked_labels.txt").symlink_to(tmp_path / "private.txt")
    assert carried(tmp_path / "model") == {"the model's asset Labels.txt": PETS}


def test_a_lite_file_has_them_appended(tmp_path):
    path = tflite_samples.chain().write(tmp_path)
    assert carried(path) == {}
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labelmap.txt", SAVED[0])
    assert carried(path) == {"the model's file labelmap.txt": PETS}


def test_an_onnx_file_has_them_in_its_metadata(tmp_path):
    model = onnx_samples.model_of("g (float[3] x) => (float[3] y) { y = Relu(x) }")
    onnx.helper.set_model_props(model, {"names": str(PETS), "author": "a\nb\nc"})
    assert carried(onnx_samples.write(tmp_path, model)) == {"the model's metadata names": PETS}
