import numpy as np
import pytest

from framewalk.presentation import Form, ViewChoices, pictures


def zeros(*shape, dtype=np.float32):
    return np.broadcast_to(np.zeros((), dtype), shape)


@pytest.mark.parametrize(
    ("value", "form"),
    [
        (zeros(), Form.TABLE),
        (zeros(1, 10), Form.TABLE),
        (zeros(20, 3), Form.TABLE),
        (zeros(3, 3, 3, 10), Form.TABLE),
        (zeros(1, 500, dtype=np.int32), Form.TABLE),
        (zeros(100, 100, dtype=object), Form.TABLE),
        (zeros(1, 224, 224, 3), Form.IMAGE),
        (zeros(3, 32, 32, dtype=np.uint8), Form.IMAGE),
        (zeros(2, 3, 30, 40), Form.IMAGE),
        (zeros(8, 8, 8, 3), Form.IMAGE),
        (zeros(32, 28, 28, 1), Form.IMAGE),
        (zeros(32, 1, 28, 28), Form.IMAGE),
        (zeros(48, 64, 4, dtype=np.uint8), Form.IMAGE),
        (zeros(1, 48, 64, 4), Form.CHANNEL_GRID),
        (zeros(1, 56, 56, 64), Form.CHANNEL_GRID),
        (zeros(1, 64, 14, 14), Form.CHANNEL_GRID),
        (zeros(16000, dtype=np.int16), Form.LINE),
        (zeros(1, 1, 512), Form.LINE),
        (zeros(2, 16000), Form.LINE),
        (zeros(1, 100, 257), Form.HEAT_MAP),
        (zeros(3, 100, 257), Form.HEAT_MAP),
        (zeros(128, 512), Form.HEAT_MAP),
        (zeros(3, 3, 64, 64), Form.HEAT_MAP),
        (zeros(1, 1, 64, 128), Form.HEAT_MAP),
    ],
)
def test_the_form_that_suits(value, form):
    assert Form.suiting(value) is form


def test_a_chosen_form_holds_for_tensors_of_that_kind_only():
    choices = ViewChoices()
    choices.turn_to("weights", zeros(100, 100))
    choices.choose_form(Form.HISTOGRAM)
    choices.turn_to("picture", zeros(1, 32, 32, 3))
    assert choices.form is Form.IMAGE
    choices.glance(Form.TABLE)
    choices.turn_to("another", zeros(1, 16, 16, 3))
    assert choices.form is Form.IMAGE
    choices.turn_to("more weights", zeros(50, 70))
    assert choices.form is Form.HISTOGRAM


def test_the_sample_outlasts_tensors_of_other_ranks_and_is_not_applied_to_weights():
    choices = ViewChoices()
    choices.turn_to("picture", zeros(6, 32, 32, 3))
    choices.choose_slicing(choices.slicing.with_index(0, 4))
    firsts = []
    for shape in [(3, 3, 3, 10), (10,), (6, 30, 30, 10), (6, 9000), (6, 5, 7)]:
        choices.turn_to(str(shape), zeros(*shape))
        firsts.append(choices.slicing.indices[0])
    assert firsts == [0, 0, 4, 4, 4]


@pytest.mark.parametrize(
    ("ends", "is_stretched"),
    [((0.1, 0.9), False), ((3, 250), False), ((0.5, 0.51), True), ((-3, 2), True)],
)
def test_a_picture_says_when_its_contrast_is_stretched(ends, is_stretched):
    text = pictures.scale_text(*pictures.colour_range(np.array(ends)))
    assert text.startswith("Contrast stretched") == is_stretched
