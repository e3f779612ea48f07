"""Outputs read as classes, boxes, points, masks and waveforms."""

import io
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from PIL import Image

from framewalk.errors import FramewalkError
from framewalk.formats import ImageOptions
from framewalk.presentation import RESULT_OPTIONS, ResultChoices, RunValues, read_results

PHOTO = np.zeros((1, 200, 400, 3), np.float32)
PHOTO[0, 0, 0] = 255
PLANAR = PHOTO.transpose(0, 3, 1, 2)
GREEN, YELLOW, BLACK = (0, 230, 118), (255, 214, 0), (0, 0, 0)
TONE = np.sin(np.arange(16_000) / 9, dtype=np.float32) / 2


def floats(values):
    return np.array(values, np.float32)


def read(outputs, image=None, **choices):
    inputs = {} if image is None else {"image": image}
    return read_results(RunValues(outputs, inputs), ResultChoices.of(**choices))


def table(reading, *columns):
    return [tuple(row[reading.columns.index(it)] for it in columns) for row in reading.rows]


def pixel(reading, x, y):
    return Image.open(io.BytesIO(reading.png())).getpixel((x, y))


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "pets.txt").write_text("cat\ndog\nfish\n")
    return tmp_path / "pets.txt"


@pytest.mark.parametrize(
    ("outputs", "image", "view"),
    [
        ({"y": floats([[0.1, 0.2, 0.3, 0.4]])}, PHOTO, "classes"),
        ({"y": floats([[1, 5, -3, 2]])}, PHOTO, "classes"),
        ({"y": floats([[1, 5, -3, 2]])}, None, "values"),
        ({"logits": floats([[1, 5, -3, 2]])}, None, "classes"),
        ({"y": floats([0.5, 0.25, 0.25]).reshape(1, 3, 1, 1)}, PLANAR, "classes"),
        ({"score": floats([1, 5, -3])}, np.ones((3, 6), np.int32), "values"),
        ({"prob": floats([0.6, 0.4])}, np.array([b"good", b"bad"], object), "values"),
        ({"scores": floats([[1, 5, -3]])}, np.ones((1, 3), np.int32), "values"),
        ({"scores": floats([1, 5, -3])}, np.ones((1, 6), np.int32), "classes"),
        ({"logits": floats([1, 5, -3])}, floats([1, 2, 3]), "classes"),
        ({"y": floats([[0.6, 0.3, 0.1]])}, np.ones((1, 3), np.int32), "classes"),
        ({"sum": np.array(7, np.int32)}, None, "values"),
        ({"a": floats([[[1, 2, 30, 40]] * 2]), "b": floats([[0.9, 0.8]])}, PHOTO, "boxes"),
        ({"boxes": floats([[1, 2, 30, 40]])}, None, "values"),
        ({"y": np.full((1, 1, 17, 3), 0.7, np.float32)}, PHOTO, "points"),
        ({"y": np.ones((1, 100, 200, 21), np.float32)}, PHOTO, "mask"),
        ({"y": np.ones((1, 200, 400), np.int64)}, PHOTO, "mask"),
        ({"y": PHOTO + 7}, PHOTO, "values"),
        ({"y": PHOTO[..., :1] + 7.5}, PHOTO, "values"),
        ({"y": np.ones((1, 7, 14, 1280), np.float32)}, PHOTO, "values"),
        ({"y": TONE[None, :, None]}, None, "waveform"),
        ({"y": TONE[None, :512]}, None, "values"),
    ],
)
def test_the_view_is_suggested_and_says_so(outputs, image, view):
    reading = read(outputs, image)
    assert (reading.view, "(suggested)" in reading.title) == (view, view != "values")


def test_the_top_classes_have_their_labels(labels):
    reading = read({"y": floats([[0.2, 0.7, 0.1], [0.99999, 0.00001, 0]])}, labels=labels)
    assert reading.headline == "dog"
    assert reading.rows == [("1", "dog", "70.00%"), ("0", "cat", "20.00%"), ("2", "fish", "10.00%")]
    second = read({"y": floats([[0.2, 0.7, 0.1], [0.99999, 0.00001, 0]])}, view="classes", item=1)
    assert second.title == "Classes of y, item 1 of 0 to 1"
    assert table(second, "Score") == [(">99.99%",), ("<0.01%",), ("0.00%",)]


def test_labels_come_from_a_string_output_and_classes_from_the_indices_of_a_top_k(labels):
    scores, words = floats([[0.3, 0.7]]), np.array([[b"no", b"\xffyes"]], object)
    reading = read({"logits": scores * 9, "scores": scores, "classes": words})
    assert (reading.output, reading.headline) == ("scores", "\\xffyes")
    assert reading.notes == ["Labels are suggested, from the output classes."]
    top = {"scores": floats([[5, 4]]), "indices": np.array([[2, 0]])}
    assert table(read(top, labels=labels), "Label", "Score") == [("fish", "5"), ("cat", "4")]
    assert read({"y": np.array([1])}, labels=labels).headline == "dog"


def test_no_winner_is_named_where_there_is_none(labels):
    assert (
        read({"y": floats([0.4, 0.4, 0.2])}, labels=labels).headline == "A tie between cat and dog"
    )
    broken = read({"y": floats([np.nan, 0.9, 0.1])}, labels=labels)
    assert broken.headline == "No answer: 1 of 3 scores are NaN"
    assert read({"y": floats([0.4, 0.3, 0.3])}).notes == ["The model is unsure."]


@pytest.mark.parametrize("scale", [(1, 1), (400, 200)])
@pytest.mark.parametrize(
    ("order", "numbers"),
    [
        ("yxyx", [40, 100, 160, 300]),
        ("xyxy", [100, 40, 300, 160]),
        ("xywh", [100, 40, 200, 120]),
        ("cxcywh", [200, 100, 200, 120]),
    ],
)
def test_a_box_is_drawn_in_the_same_place_from_each_order_and_unit(order, numbers, scale):
    divisor = np.tile(scale[::-1] if order == "yxyx" else scale, 2)
    reading = read({"box": floats([numbers]) / divisor}, PHOTO, box_order=order)
    assert table(reading, "Left", "Top", "Right", "Bottom") == [("100.0", "40.0", "300.0", "160.0")]
    places = [(100, 100), (300, 100), (200, 40), (200, 160), (200, 100), (97, 100)]
    assert [pixel(reading, *it) for it in places] == [GREEN] * 4 + [BLACK] * 2
    assert not any("box order" in note for note in reading.notes)


def test_the_suggested_order_is_the_usual_one_unless_the_boxes_rule_it_out():
    def order(numbers, image):
        reading = read({"box": floats([numbers])}, image)
        assert any(note.startswith("Suggested box order") for note in reading.notes)
        return reading.settings["box_order"]

    assert order([10, 20, 90, 80], PHOTO) == "yxyx"
    assert order([10, 20, 90, 80], PLANAR) == "xyxy"
    assert order([250, 20, 390, 80], PHOTO) == "xyxy"
    assert order([200, 100, 50, 30], PLANAR) == "cxcywh"
    wrong = read({"box": floats([[200, 100, 50, 30]])}, PHOTO, box_order="xyxy")
    assert "Inside out or beyond the image: 1. Check the box order and the units." in wrong.notes


def test_a_detector_with_nameless_outputs_has_its_scores_classes_and_count(labels):
    outputs = {
        "a": floats([[2, 1, 0, 0]]),
        "b": floats([[[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1], [0, 0, 1, 1], [0, 0, 1, 1]]]),
        "c": floats([3]),
        "d": floats([[0.6, 0.9, 0.2, 0.99]]),
    }
    reading = read(outputs, PHOTO, labels=labels)
    assert table(reading, "Box", "Label", "Score") == [("1", "dog", "0.9"), ("0", "fish", "0.6")]
    assert "Left out: 1 with scores below 0.5, up to 0.2." in reading.notes
    assert "Suggested: the count from c, scores from d, classes from a." in reading.notes
    assert read(outputs, PHOTO, min_score=0.1).headline == "3 boxes"
    assert read(outputs, PHOTO, min_score=0.95).headline == "No boxes"


def test_scores_may_be_in_the_boxes_rows_or_one_for_each_class(labels):
    rows = read({"y": floats([[[9, 9, 50, 50, 0.8, 2], [0] * 6]])}, PLANAR, labels=labels)
    assert table(rows, "Label", "Score") == [("fish", "0.8")]
    each = {"boxes": floats([[[9, 9, 50, 50]]]), "scores": floats([[[0.1, 0.7, 0.2]]])}
    assert table(read(each, PHOTO, labels=labels), "Label", "Score") == [("dog", "0.7")]


def test_landmarks_take_the_order_that_puts_them_in_their_box():
    faces = {
        "box": floats([[20, 200, 120, 300]]),
        "prob": floats([1]),
        "landmarks": floats([[40, 50, 100, 220, 280, 250]]),
    }
    reading = read(faces, PHOTO)
    assert reading.settings["point_order"] == "yyxx"
    assert [pixel(reading, *it) for it in [(220, 40), (280, 50), (250, 100)]] == [GREEN] * 3
    assert read({name: it[:0] for name, it in faces.items()}, PHOTO).headline == "No boxes"


def test_points_are_placed_and_the_unsure_ones_left_out():
    pose = {"y": floats([[[[0.5, 0.25, 0.9], [0.1, 0.1, 0.1], [0.2, 0.5, 0.6]]]])}
    reading = read(pose, PHOTO)
    assert reading.rows == [("0", "100.0", "100.0", "0.9"), ("2", "200.0", "40.0", "0.6")]
    assert (pixel(reading, 200, 40), pixel(reading, 40, 20)) == (GREEN, BLACK)
    assert table(read(pose, PHOTO, point_order="xy"), "X", "Y")[0] == ("200.0", "50.0")


def test_a_mask_is_the_same_from_scores_in_either_layout_numbers_and_one_channel():
    ids = np.zeros((1, 50, 100), np.int32)
    ids[:, :, 75:] = 1
    scores = np.eye(2, dtype=np.float32)[ids]
    for output, image in (
        (ids, PHOTO),
        (scores, PHOTO),
        (scores.transpose(0, 3, 1, 2), PLANAR),
        (scores[..., 1:] * 8 - 4, PHOTO),
    ):
        reading = read({"mask": output}, image)
        assert reading.rows == [("0", "75%"), ("1", "25%")]
        assert pixel(reading, 299, 100) == BLACK
        assert pixel(reading, 300, 100) == pytest.approx(np.array(YELLOW) * 140 / 255, abs=1)


def test_the_image_is_shown_as_it_was_read():
    red = np.zeros((3, 16, 16), np.float32) - 1
    red[2] = 1
    options = {"x": ImageOptions(channel_order="BGR", scale="-1..1", layout="CHW")}
    values = RunValues({"y": floats([[0.2, 0.8]])}, {"x": red}, options)
    assert pixel(read_results(values, ResultChoices()), 5, 5) == (255, 0, 0)
    Image.new("RGB", (16, 16), "red").save(encoded := io.BytesIO(), "PNG")
    assert pixel(read(values.outputs, np.array(encoded.getvalue(), object)), 5, 5) == (255, 0, 0)


def test_a_waveform_is_saved_with_its_channels_and_rate(tmp_path):
    stereo = np.stack([TONE, -TONE])[None]
    assert "Suggested sample rate: 16,000 Hz" in read({"y": stereo}).notes[0]
    read({"y": stereo}, rate=8000).save(tmp_path / "a.wav")
    samples, rate = soundfile.read(tmp_path / "a.wav", dtype="float32")
    assert rate == 8000
    np.testing.assert_allclose(samples, stereo[0].T, atol=2**-15)
    with pytest.raises(FramewalkError, match=r"End the name with \.wav or \.png"):
        read({"y": stereo}).save(tmp_path / "a.mp3")


def test_one_nan_in_a_long_waveform_shows():
    broken = TONE.copy()
    broken[8000] = np.nan
    reading = read({"y": broken})
    assert "NaN or infinity, in red: 1, from sample 8,000." in reading.notes
    assert pixel(reading, 450, 20) == (229, 72, 77, 255)


@pytest.mark.parametrize("seed", range(8))
def test_any_outputs_give_a_reading_that_draws_or_a_message(seed, labels):
    random = np.random.default_rng(seed)
    images = [None, PHOTO[:, :16, :16], PLANAR[..., :8, :8].repeat(2, 0)]

    def tensor(shape):
        numbers = random.choice(
            [0, 0.3, 1, 7, -2, 1e30, np.nan, np.inf][: random.integers(1, 9)], shape
        )
        dtype = random.choice(["float32", "float32", "float16", "int16", "uint8", "bool", "O"])
        with np.errstate(all="ignore"):
            return np.full(shape, b"a", object) if dtype == "O" else np.asarray(numbers, dtype)

    for _ in range(60):
        shape = tuple(random.choice([0, 1, 1, 2, 3, 4, 4, 6, 16], random.integers(5)))
        shapes = [shape, shape[:-1], shape[:1], (*shape[:-1], 6), shape]
        names = random.choice(["boxes", "scores", "classes", "landmarks", "num", "y"], 5, False)
        outputs = {str(name): tensor(it) for name, it in zip(names, shapes, strict=True)}
        image, item = images[random.integers(3)], int(random.integers(3))
        readings = [read(outputs, image, item=item)]
        for view in RESULT_OPTIONS["view"]:
            with suppress(FramewalkError):
                chosen = labels if random.integers(2) else None
                readings.append(read(outputs, image, view=view, item=item, labels=chosen))
        for reading in readings:
            assert reading.headline in str(reading)
            assert {*map(len, reading.rows)} <= {len(reading.columns)}
            assert reading.draw is None or max(reading.draw((30, 30)).size) == 30
