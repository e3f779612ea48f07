"""The expected values are TensorFlow's."""

import numpy as np
import pytest

from framewalk.errors import LimitError, OpError
from tests.ops.harness import run_op

NO_STRINGS = np.array([], object)


def test_hash_buckets():
    words = [b"a", b"b", b"c", b"d"]
    assert run_op("StringToHashBucketFast", words, num_buckets=10).tolist() == [9, 2, 2, 5]
    assert run_op("StringToHashBucket", words[:3], num_buckets=10).tolist() == [8, 0, 7]
    strong = run_op("StringToHashBucketStrong", words[:3], num_buckets=10, key=[98765, 132])
    assert strong.tolist() == [4, 2, 8]


def test_an_empty_match_beside_another_match_is_not_replaced():
    assert run_op("RegexReplace", b"baac", b"a*", b"-").item() == b"-b-c-"


def test_patterns_are_those_of_re2():
    assert run_op("RegexFullMatch", ["é".encode(), b"1"], rb"\pL").tolist() == [True, False]
    with pytest.raises(OpError, match="not an RE2 pattern"):
        run_op("RegexFullMatch", b"a", b"(?=a)a")


def test_splitting_at_whitespace_keeps_an_empty_remainder():
    _, values, shape = run_op("StringSplitV2", [b" a ", b""], b"", maxsplit=1)
    assert (values.tolist(), shape.tolist()) == ([b"a", b""], [2, 2])


def test_the_first_listed_axis_is_joined_first():
    assert run_op("ReduceJoin", [[b"a", b"b"], [b"c", b"d"]], [0, 1]).item() == b"acbd"


def test_numbers_are_written_as_c_writes_them():
    written = run_op("AsString", [1.5, np.inf], width=6, precision=1, fill="0")
    assert written.tolist() == [b"0001.5", b"   inf"]


@pytest.mark.parametrize("text", [b"1_0", b"2147483648", b"1.0", b""])
def test_a_bad_number_is_named(text):
    with pytest.raises(OpError, match=f"'{text.decode()}' is not a valid int32"):
        run_op("StringToNumber", text, out_type="int32")


def test_huge_strings_are_refused_before_they_are_built():
    with pytest.raises(LimitError):
        run_op("AsString", [1], width=2**31)
    padding = {"separator": "", "left_pad": "<", "right_pad": ">", "pad_width": -1}
    with pytest.raises(LimitError):
        run_op(
            "StringNGrams",
            *([b"a"], [0, 1]),
            ngram_widths=[2**20],
            preserve_short_sequences=False,
            **padding,
        )


def test_print_shows_the_first_elements(capsys):
    assert run_op("Print", 7, [[1.5, 2.0, 3.0], b"a"], message="x: ", summarize=2) == 7
    assert capsys.readouterr().err == "x: [1.5 2...][a]\n"


def test_print_never_opens_a_file(tmp_path, capsys):
    run_op("PrintV2", b"hello", output_stream=f"file://{tmp_path}/log")
    assert capsys.readouterr().err == "hello\n"
    assert not list(tmp_path.iterdir())


def test_a_missing_feature_is_named():
    inputs = [b""], NO_STRINGS, [], [b"age"], [np.float32([])]
    with pytest.raises(OpError, match="Example 0 lacks the feature 'age'"):
        run_op("ParseExample", *inputs, sparse_types=[], dense_shapes=[()])
