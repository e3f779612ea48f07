import numpy as np
import pytest

from tests.ops.harness import run_op
from tests.oracle.harness import check_op, check_op_fails, draw, seeded
from tests.oracle.verdicts import check_op_or_refusal

PIECES = [piece.encode() for piece in (*"aB,;éÉßΣ😀1 \0", "ab", "\t\n")]
BROKEN = [*PIECES, b"\xff", b"\x80", b"\xe2\x82", b"\xed\xa0\x80", b"\xc0\xaf"]
SHAPES = [(), (0,), (9,), (2, 3)]


def texts(rng, shape, pieces=PIECES, least=0):
    def one():
        return b"".join(pieces[i] for i in rng.integers(len(pieces), size=rng.integers(least, 7)))

    return np.array([one() for _ in range(int(np.prod(shape)))], object).reshape(shape)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("StringLength", {}),
        ("StringLength", {"unit": "UTF8_CHAR"}),
        *[(op, {"encoding": e}) for op in ("StringLower", "StringUpper") for e in ("", "utf-8")],
        ("StringStrip", {}),
        ("EncodeBase64", {}),
        ("EncodeBase64", {"pad": True}),
        ("StringToHashBucket", {"num_buckets": 2**62 + 1}),
        ("StringToHashBucketFast", {"num_buckets": 2**62 + 1}),
        ("StringToHashBucketStrong", {"num_buckets": 2**62 + 1, "key": [-7, 2**40]}),
    ],
)
def test_elementwise(op, attrs):
    rng = seeded(op, attrs)
    for shape in [*SHAPES, (80,)]:
        check_op(op, texts(rng, shape, BROKEN), **attrs)
    check_op(op, np.array([rng.bytes(size) for size in range(0, 300, 7)], object), **attrs)


def test_fingerprint():
    rng = seeded("fingerprint")
    for dtype in ("string", "float32", "uint8"):
        for shape in [(), (0,), (3,), (3, 1), (2, 3, 9)]:
            check_op_or_refusal("Fingerprint", draw(rng, shape, dtype), b"farmhash64")
    check_op_fails("Fingerprint", [1], b"md5")


def test_joins():
    rng = seeded("joins")
    for shape in SHAPES:
        check_op("StringJoin", [texts(rng, s) for s in (shape, (), shape)], separator="é")
    check_op_fails("StringJoin", [texts(rng, (1,)), texts(rng, (2,))])
    for shape in [(2, 3, 2), (2, 0, 1)]:
        for axes in (1, [], [0, 2], [-1, 0], [2, 0, 1], [1, 1], [3]):
            attrs = {"separator": "-", "keep_dims": bool(rng.integers(2))}
            check_op_or_refusal("ReduceJoin", texts(rng, shape), np.int32(axes), **attrs)


@pytest.mark.parametrize("separator", [b"", b" ", b",;", b"ab", "é".encode()])
def test_splits(separator):
    x = texts(seeded(separator), (60,))
    for skip_empty in (False, True):
        check_op("StringSplit", x, separator, skip_empty=skip_empty)
    for maxsplit in (-1, 0, 1, 2):
        check_op("StringSplitV2", x, separator, maxsplit=maxsplit)
    check_op("StringSplitV2", x[:0], separator)
    check_op_fails("StringSplit", x.reshape(2, -1), separator)


@pytest.mark.parametrize("trial", range(20))
def test_ngrams(trial):
    rng = seeded("ngrams", trial)
    splits = np.cumsum([0, *rng.integers(5, size=rng.integers(5))])
    check_op_or_refusal(
        "StringNGrams",
        texts(rng, (splits[-1],)),
        splits + (trial == 0),
        separator="|",
        ngram_widths=rng.integers(1, 7, rng.integers(1, 3)).tolist(),
        left_pad="<",
        right_pad=">",
        pad_width=int(rng.integers(-1, 3)),
        preserve_short_sequences=bool(rng.integers(2)),
    )


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substrings(unit):
    rng = seeded(unit)
    for shape, bounds in [((), ()), ((9,), ()), ((30,), (30,)), ((4, 3), (3,)), ((1,), (5,))]:
        start, length = draw(rng, bounds, "int32", -3, 3), draw(rng, bounds, "int32", -1, 9)
        check_op("Substr", texts(rng, shape, least=3), start, length, unit=unit)
    for start in (-4, -3, 3, 4):
        check_op_or_refusal("Substr", "aéb".encode(), start, 1, unit=unit)


@pytest.mark.parametrize(
    "pattern", ["", "a*", ".", r"(a)|(B)", r"\pL+", r"^|$", r"\b", "[[:punct:]]?", "a??", "(?=a)"]
)
def test_regular_expressions(pattern):
    x = texts(seeded(pattern), (60,), BROKEN)
    check_op_or_refusal("StaticRegexFullMatch", x, pattern=pattern)
    check_op_or_refusal("RegexFullMatch", x, pattern.encode())
    for rewrite, everywhere in [(r"<\0\\>", True), (r"\2-\1", True), ("_", False)]:
        attrs = {"replace_global": everywhere}
        check_op_or_refusal("StaticRegexReplace", x, pattern=pattern, rewrite=rewrite, **attrs)
    check_op_or_refusal("RegexReplace", x, pattern.encode(), b"")


NUMERALS = "0|-0|+5| 12 |1.5|1e3|.5|5.|1e99|1e999|-inf|Infinity|nan|0x1A|1_0||-|1 2|1f|2147483648"


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "uint32"])
def test_string_to_number(dtype):
    for numeral in NUMERALS.encode().split(b"|"):
        check_op_or_refusal("StringToNumber", [numeral], out_type=dtype)


@pytest.mark.parametrize(
    "dtype",
    ["float16", "float32", "float64", "complex64", "int8", "int64", "uint32", "bool", "string"],
)
def test_as_string(dtype):
    rng = seeded(dtype)
    x = draw(rng, (20,), dtype, -99, 99, edges=True) if dtype != "string" else [b"", b"abc"]
    for attrs in [
        {},
        {"precision": 2},
        {"scientific": True, "width": 15, "fill": "0"},
        {"shortest": True, "fill": "#"},
        *[{"width": 12, "fill": fill} for fill in ("", "0", "-", "+", " ", "x")],
    ]:
        check_op_or_refusal("AsString", x, **attrs)


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int8", "uint64", "bool", "string"]
)
def test_string_format(dtype):
    rng = seeded(dtype)
    for summarize in (-1, 0, 1, 3):
        inputs = [draw(rng, shape, dtype, edges=True) for shape in [*SHAPES, (3, 2, 4), (2, 0)]]
        check_op("StringFormat", inputs, template="<%s> " * len(inputs), summarize=summarize)
    check_op_fails("StringFormat", inputs, template="%s")


def test_decode_base64():
    for text in b"|QQ|QQ==|QQ=|Q|QUI|QUI=|-_-_|+/+/|QU I|QR|====".split(b"|"):
        check_op_or_refusal("DecodeBase64", [text])


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float16", "bfloat16", "int64", "complex64"])
@pytest.mark.parametrize("little_endian", [False, True])
def test_raw_bytes(dtype, little_endian):
    rng, attrs = seeded(dtype), {"out_type": dtype, "little_endian": little_endian}
    for sizes in ([], [0, 0], [16, 16], [3], [8, 16]):
        x = np.array([rng.bytes(size) for size in sizes], object)
        check_op_or_refusal("DecodeRaw", x, **attrs)
        if dtype not in ("complex64", "float16"):  # TensorFlow has no kernel
            check_op_or_refusal("DecodePaddedRaw", x, 8, **attrs)


@pytest.mark.parametrize("trial", range(60))
def test_csv_fields(trial):
    rng = seeded("csv", trial)
    fields = [
        b"",
        b"a",
        b"NA",
        b" b ",
        b'"c,d"',
        b'"e""f"',
        b'""',
        b'"g\nh"',
        b'i"',
        b'"j"k',
        b"\n",
    ]
    record = b",".join(fields[i] for i in rng.integers(len(fields), size=rng.choice([2, 2, 2, 3])))
    attrs = {"use_quote_delim": trial % 4 > 0, "na_value": "NA"}
    check_op_or_refusal("DecodeCSV", [record], [[b"x"], [b"y"]], **attrs)
    check_op_or_refusal("DecodeCSV", record, [[b"x"]], select_cols=[trial % 2], **attrs)


def test_csv_types():
    defaults = [np.int32([]), np.float32(2), np.int64([3]), np.float64([4])]
    for records in ([[b"1;2.5; 3 ;1e3"], [b"7;;;"]], [b";1;1;1"], [b"1.5;1;1;1"], [b""]):
        check_op_or_refusal("DecodeCSV", records, defaults, field_delim=";")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool", "string"])
def test_serialised_tensors(dtype):
    for shape in SHAPES:
        (serialised,), _ = check_op("SerializeTensor", draw(seeded(shape), shape, dtype))
        check_op("ParseTensor", serialised, out_type=dtype)
    check_op_fails("ParseTensor", serialised, out_type="int8")
    check_op_fails("ParseTensor", b"\xff", out_type=dtype)


@pytest.mark.parametrize("errors", ["strict", "replace", "ignore"])
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16-BE", "UTF-32-LE", "US-ASCII", "ISO-8859-1"])
def test_unicode_decoding(encoding, errors):
    rng = seeded(encoding, errors)
    valid = [piece.decode().encode(encoding, "replace") for piece in PIECES]
    for pieces, controls in [(valid, False), (valid, True), (valid + BROKEN, False)]:
        x = texts(rng, (2, 9), pieces)
        attrs = {"input_encoding": encoding, "errors": errors, "replacement_char": 63}
        attrs["replace_control_characters"] = controls
        check_op_or_refusal("UnicodeDecode", x, Tsplits="int32", **attrs)
        check_op_or_refusal("UnicodeDecodeWithOffsets", x, **attrs)
        check_op_or_refusal("UnicodeTranscode", x, output_encoding="UTF-8", **attrs)


@pytest.mark.parametrize("errors", ["strict", "replace", "ignore"])
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16-BE", "UTF-32-BE"])
def test_unicode_encoding(encoding, errors):
    for code in (0, 0x1F600, 0xD800, 0xFFFE, 0xFDD0, 0x110000, -1):
        attrs = {"output_encoding": encoding, "errors": errors, "replacement_char": 63}
        check_op_or_refusal("UnicodeEncode", [65, code, 233], np.int64([0, 2, 2, 3]), **attrs)


def test_printing_passes_its_input_on():
    check_op("Print", [1.0, 2.0], [[b"a"], 3], first_n=0)
    check_op_fails("PrintV2", [b"a", b"b"])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_summaries(dtype):
    rng = seeded(dtype)
    (scalars,), _ = check_op("ScalarSummary", [b"a", b"b"], draw(rng, (2,), dtype, edges=True))
    for size in (0, 1, 50):
        values = np.round(draw(rng, (size,), dtype) * 4)  # so that sums are exact in any order
        check_op("HistogramSummary", b"h", values)
    check_op("MergeSummary", [scalars, [run_op("HistogramSummary", b"h", values).item(), b""]])
    check_op_fails("MergeSummary", [scalars, scalars])
    check_op_fails("HistogramSummary", b"h", [np.nan])
    check_op_fails("ScalarSummary", b"a", [1.0, 2.0])
