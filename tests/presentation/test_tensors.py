"""What the panels work out about one tensor."""

import csv
import io
import itertools

import ml_dtypes
import numpy as np
import pytest

from framewalk import FramewalkError
from framewalk.cancellation import Cancelled
from framewalk.compare import ValuePair
from framewalk.limits import MAX_COPIED_ELEMENTS
from framewalk.presentation import AxisRole, BitView, Statistics, bits, pictures
from framewalk.presentation.elements import Viewed
from framewalk.presentation.pictures import thinned
from framewalk.presentation.slicing import Slicing
from framewalk.presentation.text import clipboard_text, in_brief
from tests.internals import cancelled

PLANE, CUBE = (
    (AxisRole.ROWS, AxisRole.COLUMNS),
    (AxisRole.ROWS, AxisRole.COLUMNS, AxisRole.CHANNELS),
)


def strings(*texts):
    return np.array(texts, object)


@pytest.mark.parametrize(
    ("shape", "roles", "axes"),
    [
        ((), PLANE, (None, None)),
        ((7,), PLANE, (0, None)),
        ((1, 7), PLANE, (1, None)),
        ((8, 1, 28, 28), CUBE, (2, 3, 1)),
        ((7, 1), PLANE, (0, None)),
        ((1, 25, 10), PLANE, (1, 2)),
        ((4, 25, 10), PLANE, (1, 2)),
        ((32, 28, 28, 1), PLANE, (1, 2)),
        ((32, 28, 28, 1), CUBE, (1, 2, 3)),
        ((1, 30, 40, 3), CUBE, (1, 2, 3)),
        ((1, 3, 30, 40), CUBE, (2, 3, 1)),
        ((1, 64, 14, 14), CUBE, (2, 3, 1)),
        ((2, 300, 5), ("along",), (1,)),
    ],
)
def test_the_usual_layouts_are_recognised(shape, roles, axes):
    assert Slicing.suggested(shape, roles).axes == axes


def test_every_choice_of_axes_shows_each_element_at_its_own_index():
    array = np.arange(120).reshape(2, 3, 4, 5)
    start = Slicing.suggested(array.shape, PLANE).with_index(0, 1).with_index(1, 2)
    for first, second in itertools.product(range(4), repeat=2):
        slicing = start.with_role(first, AxisRole.ROWS).with_role(second, AxisRole.COLUMNS)
        for place, element in np.ndenumerate(slicing.cut(array)):
            assert array[slicing.index_of(place)] == element
            assert slicing.place_of(slicing.index_of(place)) == place


def test_a_slicing_survives_a_change_of_shape():
    slicing = Slicing.suggested((9, 4, 5), PLANE).with_role(1, AxisRole.COLUMNS).with_index(0, 8)
    smaller = slicing.adapted((3, 6, 7), PLANE)
    assert (smaller.axes, smaller.indices[0]) == ((2, 1), 2)


def test_thinning_says_which_places_it_kept():
    shown, (kept,) = thinned(Viewed(np.arange(1000)), (range(-5, 100),), 10)
    assert shown.values.tolist() == list(kept) == list(range(0, 100, 10))


def test_statistics_in_pieces_equal_numpys():
    array = np.random.default_rng(0).normal(3, 2, (700, 3, 300)).T
    array[200, 1, 5], array[100, 0, 0], array[0, 0, 0] = np.nan, np.inf, 0
    found, finite = Statistics.measure(Viewed(array)), array[np.isfinite(array)]
    assert (found.nans, found.infinities, found.zeros) == (1, 1, 1)
    assert (found.low, found.high) == (finite.min(), finite.max())
    assert (found.mean, found.deviation) == pytest.approx((finite.mean(), finite.std()))
    assert np.unravel_index(found.first_offender, array.shape) == (200, 1, 5)


def test_statistics_neither_overflow_nor_round_integers():
    assert Statistics.measure(Viewed(np.array([1e308, -1e308]))).deviation == pytest.approx(1e308)
    assert Statistics.measure(Viewed(np.array([2**63 + 1, 0], np.uint64))).high == 2**63 + 1


def test_a_huge_tensor_is_sampled_and_says_so():
    huge = np.broadcast_to(np.float32(2), (10_000, 10_000))
    assert in_brief(huge) == ("2 to 2 (sampled)", False)
    with pytest.raises(Cancelled):
        cancelled().run(lambda: Statistics.measure(Viewed(huge)))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.array(1.5), "1.5"),
        (np.zeros((0, 3)), "empty"),
        (np.array([1 - 2j]), "[1-2j]"),
        (np.array([True, False] * 3), "3 of 6 true"),
        (np.array([1, 2, 3, 4, np.nan]), "1 NaN; 1 to 4"),
        (np.array([-np.inf, 0.5], ml_dtypes.bfloat16), "[-Inf, 0.5]"),
        (strings("é\n".encode(), b"\xff"), r"['é\n', b'\xff']"),
    ],
)
def test_a_value_in_one_line(value, text):
    assert in_brief(value)[0] == text


def test_whole_numbers_get_a_bin_each():
    counts, edges = pictures.histogram(Viewed(np.array([1, 1, 3, np.nan])))
    assert (counts.tolist(), edges.tolist()) == ([2, 0, 1], [0.5, 1.5, 2.5, 3.5])


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint64", "int64", "float16"])
def test_a_change_does_not_wrap(dtype):
    now, before = np.array([1, 100], dtype), np.array([100, 1], dtype)
    assert Viewed(now, before, as_change=True).elements().tolist() == [-99, 99]


def test_a_nan_that_stays_has_not_changed():
    now, before = np.array([np.nan, np.nan, 1]), np.array([np.nan, 1, 1])
    assert Viewed(now, before).changed().tolist() == [False, True, False]


def pasted_cells(array):
    return list(csv.reader(io.StringIO(clipboard_text(Viewed(array))), "excel-tab"))


def test_nothing_copied_becomes_a_formula():
    risky = strings(b"=1+1", b" @a", b'"=1"', b"a\t=1", b"a\n+1")
    assert pasted_cells(risky) == [["'=1+1", "' @a", '"=1"', "a\t=1", "a\n+1"]]
    numbers = np.array([[-1.5, -np.inf], [np.inf, 2]], ml_dtypes.bfloat16)
    assert pasted_cells(numbers) == [["-1.5", "'-inf"], ["inf", "2.0"]]


def test_too_much_for_the_clipboard_is_refused():
    with pytest.raises(FramewalkError, match="save the tensor to a file"):
        clipboard_text(Viewed(np.zeros(MAX_COPIED_ELEMENTS + 1)))


@pytest.mark.parametrize(
    ("ends", "scale"), [((0.1, 0.9), (0, 1)), ((-0.5, 1), (-1, 1)), ((3, 200), (0, 255))]
)
def test_a_picture_gets_its_usual_scale(ends, scale):
    assert pictures.colour_range(np.array(ends)) == scale


def test_each_pixel_of_a_channel_grid_leads_back_to_its_element():
    cube = np.arange(3 * 4 * 7).reshape(3, 4, 7)
    grid = pictures.mosaic(Viewed(cube), aspect=2)
    shown = {
        place: number
        for pixel, number in np.ndenumerate(grid.numbers)
        if (place := grid.place_at(*pixel))
    }
    assert shown == dict(np.ndenumerate(cube))


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        (np.float32(-6), [("1", "−"), ("10000001", "2^2"), ("1" + "0" * 22, "1.5")]),
        (np.float16(2**-15), [("0", "+"), ("00000", "2^-14"), ("1" + "0" * 9, "0.5, subnormal")]),
        (ml_dtypes.bfloat16(np.inf), [("0", "+"), ("1" * 8, "infinity"), ("0" * 7, "")]),
        (np.int8(-2), [("1", "−"), ("1111110", "")]),
    ],
)
def test_the_fields_of_an_element(element, expected):
    assert [(field.bits, field.meaning) for field in bits.fields(element)] == expected


@pytest.mark.parametrize("dtype", ["uint8", "float16", "int64", "complex64"])
def test_both_sides_of_a_bitcast_spell_the_same_bits(dtype):
    source = np.array([[1.5, -2], [3, 1e-40]], np.float32)
    result = source.view(dtype)
    for number in range(BitView(source, result).word_count):
        word = BitView(source, result).word(number)
        for side in (word.source, word.result):
            spelt = "".join(field.bits for reading in side for field in reading.fields)
            assert spelt == "".join(f"{byte:08b}" for byte in word.data)


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        (np.array([1.0, np.nan]), np.array([1.0, np.nan]), "the same"),
        (np.array([1, 2]), np.array([1, 5]), "1 of 2 differs; [1] is 2 against 5"),
        (
            np.array([1.0, 2, 3]),
            np.array([np.nan, 2, 3.5]),
            "2 of 3 differ; [0] is 1.0 against NaN",
        ),
        (np.array(True), np.array(False), "true against false"),
        (np.zeros(2), np.zeros(3), "float64[2] against float64[3]"),
    ],
)
def test_the_gap_between_two_runs(first, second, text):
    assert ValuePair("", first, second).gap == text
