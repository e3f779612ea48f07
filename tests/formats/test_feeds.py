import io
import wave
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from framewalk import dtypes
from framewalk.errors import FileError, FramewalkError, LimitError, UsageError
from framewalk.formats.exports import save_csv, save_npy, save_npz
from framewalk.formats.feeds import (
    FILLS,
    ImageOptions,
    filled,
    generated_wav,
    parse_literal,
    read_feed,
)
from framewalk.graph.types import TensorType

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)
MATRIX = TensorType("float32", (None, 3))
ANY = TensorType(None, None)
VALUES = [[1.5, -2, 3], [4, 5.25, 6]]


def assert_same(actual, expected, dtype):
    expected = np.array(expected, dtypes.to_numpy(dtype))
    assert isinstance(actual, np.ndarray)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if dtype == "string":
        assert actual.tolist() == expected.tolist()
    else:
        assert actual.tobytes() == expected.tobytes()


@pytest.fixture
def feed(tmp_path):
    def read(content, wanted=MATRIX, file="x.csv", **options):
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_feed(tmp_path / file, wanted, **options)

    return read


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "expected"),
    [
        ("3", "int32", (), 3),
        ("3.0", "int32", (), 3),
        ("1e3", "int32", None, 1000),
        ("-0.0", "float32", (), -0.0),
        ("−2.5", "float32", (), -2.5),
        ("9007199254740993", "int64", (), 2**53 + 1),
        ("9007199254740993.0", "int64", (), 2**53 + 1),
        ("18446744073709551615", "uint64", (), 2**64 - 1),
        ("0.6, 0.7, 0.7", "float32", (3,), [0.6, 0.7, 0.7]),
        ("1 2 3", "float32", ("batch", 3), [[1, 2, 3]]),
        ("7", "float32", (None,), [7]),
        ("[[1. 2.]\n [3. 4.]]", "float64", (2, 2), [[1, 2], [3, 4]]),
        ("(1, 2,)", "int8", None, [1, 2]),
        ("[inf, -Infinity]", "float16", (2,), [np.inf, -np.inf]),
        ("[True, false, 1]", "bool", (3,), [True, False, True]),
        ("[1+2j, (3-4j), 5]", "complex64", (3,), [1 + 2j, 3 - 4j, 5]),
        ("[[], []]", "int32", (2, None), [[], []]),
        ("1.5", "bfloat16", (), 1.5),
        ("héllo, [x]", "string", (), "héllo, [x]".encode()),
        ("[1]", "string", (), b"[1]"),
        ("print(1)", "string", (None,), [b"print(1)"]),
        ('["a", "b"]', "string", (None,), [b"a", b"b"]),
        (r"b'\xff\0'", "string", (), b"\xff\0"),
        ("", "string", (), b""),
    ],
)
def test_literals(text, dtype, shape, expected):
    assert_same(parse_literal(text, TensorType(dtype, shape)), expected, dtype)


@pytest.mark.parametrize(
    ("text", "dtype"), [("1", "int32"), ("1.0", "float32"), ("true", "bool"), ('"a"', "string")]
)
def test_a_literal_of_unknown_dtype_gets_that_of_tf_constant(text, dtype):
    assert parse_literal(text, ANY).dtype == dtypes.to_numpy(dtype)


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "message"),
    [
        ("3.5", "int32", (), "3.5 does not fit int32"),
        ("300", "uint8", (), "from 0 to 255"),
        ("-1", "uint64", (), "does not fit"),
        ("nan", "int32", (), "does not fit"),
        ("2", "bool", (), "true or false"),
        ("1e40", "float32", (), "does not fit float32"),
        ("1e999", "float64", (), "too large"),
        ("1j", "float32", (), "real number"),
        ("0,5", "float32", (), "decimal point"),
        ("0,5 1,5", "float32", None, "commas and some by spaces"),
        ("1,,2", "float32", None, "missing before a comma"),
        ("[[1], [2, 3]]", "float32", None, "differ in length"),
        ("[1, 2", "float32", None, "] is missing"),
        ("1]", "float32", None, "closes nothing"),
        ("[1, 2]", "float32", (None, 2), r"shape \[2\], but the input takes \[\?,2\]"),
        ("abc", "float32", (), "not a number"),
        (" ", "float32", (), "no value"),
        ("[a, b]", "string", (2,), "list of strings"),
        ("[" * 100 + "]" * 100, "float32", None, "nest"),
    ],
)
def test_a_literal_that_does_not_fit_is_refused(text, dtype, shape, message):
    with pytest.raises(UsageError, match=message):
        parse_literal(text, TensorType(dtype, shape))


@quick
@given(st.text("[](),.-+ej0189 '\"b\\nafi"), st.sampled_from([None, *dtypes.NAMES]))
def test_any_literal_gives_the_wanted_dtype_or_a_message(text, dtype):
    try:
        array = parse_literal(text, TensorType(dtype, None))
    except FramewalkError as error:
        assert error.message.endswith(".")
    else:
        assert dtype is None or array.dtype == dtypes.to_numpy(dtype)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n4,5.25,6",
        "\ufeff1.5,-2,3\r\n4,5.25,6\r\n",
        "1.5,-2,3\r4,5.25,6\r",
        "1.5;-2;3\n4;5.25;6\n",
        "1,5;-2;3\n4;5,25;6\n",
        '"1,5","-2","3"\n"4","5,25","6"\n',
        "1.5\t-2\t3\n4\t5.25\t6\n",
        " 1.5  -2 3\n 4  5.25 6 \n",
        "\n1.5, -2, 3,,\n,,,\n\n4, 5.25, 6,,\n,,\n",
        "Run 7, as measured\n\na,b,c\n1.5,-2,3\n4,5.25,6\n",
        "sep=;\na;b;c\n1.5;-2;3\n4;5.25;6\n",
        "# 2 3\n1.5 -2 3\n4 5.25 6\n",
        "[[1.5, -2, 3],\r\n [4, 5.25, 6]]",
    ],
)
def test_tables_as_people_save_them(feed, text):
    assert_same(feed(text, file="X.CSV"), VALUES, "float32")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3\n4,x,6", "Line 2, column 2 holds 'x'"),
        ("x,2,3\n4,5,6", "Line 1, column 1 holds 'x'"),
        ("1.o\n2\n3", "Line 1, column 1"),
        ("N/A\n2\n3", "Line 1, column 1"),
        ("1,(2),3", r"holds '\(2\)'"),
        ('1\n""\n3', "Line 2, column 1 is empty"),
        ("0,1,2\n0.5,1.0,2.0", "Line 1 looks like column numbers"),
        ("1,,3", "column 2 is empty"),
        (",0,1\n0,5,6", "column 1 is empty"),
        ("1,2,3\n4,5", "Line 2 has 2 values, but line 1 has 3"),
        ("1,234;2;3", "decimals or thousands"),
        ("1.234;2,5;3", "decimals or thousands"),
        ("1,2\n3,4", r"shape \[2,2\]"),
        ("", "no row of numbers"),
        ("1,2,3".encode("utf-16"), "not UTF-8"),
        ("é,b,c\n1,2,3".encode("cp1252"), "not UTF-8"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(feed, content, message):
    with pytest.raises(FramewalkError, match=message) as raised:
        feed(content)
    assert str(raised.value).count("x.csv") == 1


@pytest.mark.parametrize(
    ("height", "width", "wanted", "shape"),
    [
        (1, 1, (), ()),
        (1, 4, (None,), (4,)),
        (4, 1, (None,), (4,)),
        (4, 1, (None, None), (4, 1)),
        (4, 1, (1, 4), (1, 4)),
        (5, 2, (None, None, 2), (1, 5, 2)),
        (3, 4, (None, 2, 2, 1), (3, 2, 2, 1)),
        (4, 1, None, (4,)),
    ],
)
def test_a_table_takes_the_shape_of_the_input(feed, height, width, wanted, shape):
    values = np.arange(height * width).reshape(height, width)
    text = "\n".join(",".join(map(str, row)) for row in values)
    assert_same(feed(text, TensorType("int32", wanted)), values.reshape(shape), "int32")


def test_json(feed):
    assert_same(feed(f"\ufeff{VALUES}", file="x.JSON"), VALUES, "float32")
    assert_same(feed(f'{{"y": 1, "x": {VALUES}}}', file="x.json", name="x:0"), VALUES, "float32")
    assert_same(
        feed('["a", "é"]', TensorType("string", (2,)), "x.json"), [b"a", b"\xc3\xa9"], "string"
    )
    with pytest.raises(FileError, match="Line 2, column 1"):
        feed("[1,\n}", file="x.json")
    with pytest.raises(UsageError, match="None does not fit"):
        feed("[[1, null, 3]]", file="x.json")


@pytest.mark.parametrize("file", ["a.wav", "a.png", "a.csv", "a.json"])
def test_a_string_input_takes_the_bytes_of_any_file(feed, file):
    assert_same(feed(b"\xff\r\n\0", TensorType("string", ()), file), b"\xff\r\n\0", "string")


def npy_bytes(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_numpy_files_are_converted_exactly_or_refused(feed):
    integers = TensorType("int64", None)
    assert_same(feed(npy_bytes(np.array(VALUES, ">f8", order="F"))), VALUES, "float32")
    assert_same(feed(npy_bytes(np.array([2.0])), integers), [2], "int64")
    assert_same(feed(npy_bytes(np.array(["é"])), ANY), [b"\xc3\xa9"], "string")
    halves = npy_bytes(np.array([1.5], ml_dtypes.bfloat16))
    assert_same(feed(halves, TensorType("bfloat16", None)), [1.5], "bfloat16")
    for misfit in (2.5, 2.0**63, np.uint64(2**63), np.inf, 1j, "1"):
        with pytest.raises(UsageError, match="does not fit int64"):
            feed(npy_bytes(np.array(misfit)), integers)


def test_bad_numpy_files(feed):
    with pytest.raises(FileError, match="pickled"):
        feed(npy_bytes(np.array([b"a"], object)), ANY)
    with pytest.raises(FileError, match="cut short"):
        feed(npy_bytes(np.zeros(9))[:-1], ANY)
    with pytest.raises(FileError, match="damaged"):
        feed(npy_bytes(np.array("a"))[:-1] + b"\xff", ANY)
    with pytest.raises(FileError, match="not a NumPy file"):
        feed(b"", TensorType("string", ()), "x.npy")
    with pytest.raises(LimitError):
        feed(npy_bytes(np.zeros(1)).replace(b"(1,), }" + b" " * 11, b"(100000000000,), }"), ANY)
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    with pytest.raises(FileError, match="spreadsheet as CSV"):
        feed(workbook.getvalue(), ANY, "x.xlsx")


def test_npz_picks_by_name(tmp_path):
    path = tmp_path / "x.npz"
    save_npz(path, {"file": np.array(1), "a/b:0": np.array(2)})
    assert [read_feed(path, ANY, name) for name in ("file:0", "a/b")] == [1, 2]
    assert dict(np.load(path)) == {"file": 1, "a/b:0": 2}
    with pytest.raises(UsageError, match=r"named 'c'; it has \['file', 'a/b:0'\]"):
        read_feed(path, ANY, "c")


@pytest.mark.parametrize("dtype", dtypes.NUMPY)
@pytest.mark.parametrize("shape", [(), (3,), (2, 2, 3)])
def test_exports_read_back_exactly(tmp_path, dtype, shape):
    wanted = TensorType(dtype, shape)
    for kind in FILLS:
        array = filled(kind, wanted, shape)
        assert_same(array, filled(kind, wanted, shape), dtype)
        for save, file in [(save_npy, "x.npy"), (save_csv, "x.csv")][: 2 - (dtype == "string")]:
            save(tmp_path / file, array)
            assert_same(read_feed(tmp_path / file, wanted), array, dtype)


@quick
@given(st.lists(st.binary(max_size=4) | st.just(b"a\0\0"), max_size=4))
def test_strings_keep_their_bytes(tmp_path_factory, strings):
    path = tmp_path_factory.getbasetemp() / "strings.npz"
    save_npz(path, {"s": np.array(strings, object)})
    assert read_feed(path, ANY).tolist() == strings


def test_no_cell_is_a_formula(tmp_path):
    path = tmp_path / "x.csv"
    save_csv(path, np.array([[b"=1+1", b" @x", b"-2", b"a;=b", b"\xff"]], object))
    assert path.read_text() == """"'=1+1","' @x","'-2","a;=b","\\xff"\n"""
    numbers = np.array([[-0.1, -np.inf, np.nan]], np.float32)
    save_csv(path, numbers)
    assert path.read_text() == "-0.1,'-inf,nan\n"
    assert_array_equal(read_feed(path, MATRIX), numbers)


def test_a_failed_export_keeps_the_old_file(tmp_path):
    path = tmp_path / "x.npz"
    path.write_text("old")
    with pytest.raises(UsageError):
        save_npz(path, {"a": np.zeros(1), "handle": object()})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_filled_refuses_wrong_and_huge_shapes():
    with pytest.raises(UsageError, match="does not fit"):
        filled("zeros", MATRIX, (2, 2))
    with pytest.raises(LimitError):
        filled("random", MATRIX, (10**12, 3))
    assert (filled("random", MATRIX, (2, 3), 1) != filled("random", MATRIX, (2, 3), 2)).all()


def png(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return file.getvalue()


ORANGE = png(np.tile(np.array([255, 51, 0], np.uint8), (4, 6, 1)))


@pytest.mark.parametrize(
    ("wanted", "shape"),
    [
        ((None, None, 3), (4, 6, 3)),
        ((None, 8, 5, 3), (1, 8, 5, 3)),
        ((1, 3, 8, 5), (1, 3, 8, 5)),
        (("batch", 8, 5, 1), (1, 8, 5, 1)),
        ((None, 8, 5), (1, 8, 5)),
        ((None, 784), (1, 784)),
        ((8, 5), (8, 5)),
        (None, (1, 4, 6, 3)),
    ],
)
def test_an_image_takes_the_shape_of_the_input(feed, wanted, shape):
    image = feed(ORANGE, TensorType("uint8", wanted), "x.PNG")
    assert (image.shape, image.dtype) == (shape, np.uint8)


def test_image_options(feed):
    options = ImageOptions((1, 1), "BGR", "-1..1")
    assert_same(feed(ORANGE, ANY, image=options), [[[-1, -0.6, 1]]], "float32")
    with pytest.raises(UsageError, match=r"Choose 0\.\.255"):
        feed(ORANGE, TensorType("uint8", None), image=options)
    with pytest.raises(FileError, match="damaged"):
        feed(ORANGE[:50], ANY)


def test_deep_and_rotated_images(feed):
    grey = TensorType("uint8", (None, None))
    assert_same(
        feed(png(np.array([[0, 0x8080, 0xFFFF]], np.uint16)), grey), [[0, 128, 255]], "uint8"
    )
    exif = Image.Exif()
    exif[0x0112] = 6  # turn right to view
    assert_same(feed(png(np.array([[1, 2]], np.uint8), exif=exif), grey), [[1], [2]], "uint8")


def test_generated_wav():
    with wave.open(io.BytesIO(generated_wav(8000, 0.5))) as sound:
        assert sound.getparams()[:4] == (1, 2, 8000, 4000)
        assert np.frombuffer(sound.readframes(4000), "<i2").max() > 16000


@pytest.mark.parametrize(
    "text",
    [
        '"1,200.25","-3,000",0.5',
        'a,b,c\n"1,200.25","-3,000",0.5',
        "1,200.25\t-3,000\t.5",
        "1.200,25;-3.000;0,5",
        "1\xa0200,25;-3\u202f000;0,5",
    ],
)
def test_separators_between_thousands(feed, text):
    assert_same(feed(text), [[1200.25, -3000, 0.5]], "float32")


@pytest.mark.parametrize("text", ["1,200.25;2,5;3", "1.200,25;2.5;3", "1,200.25;1.200,25;3"])
def test_separators_that_disagree(feed, text):
    with pytest.raises(UsageError, match="is not written like"):
        feed(text)


def test_zeros_for_strings_are_empty():
    assert_same(filled("zeros", TensorType("string", (10,)), [10]), [b""] * 10, "string")
