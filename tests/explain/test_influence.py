"""What drives this? Saliency, integrals and influence, from the library and a session."""

import io

import numpy as np
import pytest
from PIL import Image

import framewalk
from framewalk import FramewalkError, GraphBuilder
from framewalk.presentation import METHODS
from framewalk.presentation.saliency.reading import read_saliency
from framewalk.session import Session
from framewalk.session.setup import InputSource, RunSetup
from tests.internals import loaded


def finished(g, fetch, feeds):
    debugger = g.debug([fetch], feeds)
    debugger.resume()
    assert debugger.fault is None
    return debugger


def of_floats(make, value):
    g = GraphBuilder()
    make(g, g.placeholder("float32", np.shape(value), name="x")).named("y")
    return finished(g, "y", {"x": value})


def picture(saliency, room=None):
    return np.asarray(Image.open(io.BytesIO(saliency.png(room))).convert("RGBA")).astype(int)


def test_the_three_methods_on_a_cube():
    x = np.array([1, -2, 3], np.float32)
    debugger = of_floats(lambda g, x: x * x * x, x)
    assert debugger.saliency("y").values.tolist() == (3 * x**2).tolist()
    assert debugger.saliency("y", method="gradient_times_input").values.tolist() == [3, -24, 81]
    integrated = debugger.saliency("y", method="integrated", baseline=1)
    assert integrated.values == pytest.approx(x**3 - 1, rel=1e-3)
    assert integrated.change == 17 and "Do not trust" not in str(integrated)
    assert integrated.title == "Integrated gradients of the sum of y, on x"
    assert debugger.saliency("y", index=1).rows == [("[1]", "12", "100.0%")]
    assert debugger.value("y").tolist() == [1, -8, 27] and debugger.at_end


def test_one_row_of_a_batch_keeps_its_whole_index():
    found = of_floats(lambda g, x: x * x, np.ones((3, 200))).saliency("y", index=(1, 7))
    assert (found.view, found.headline) == ("signal", "Most at sample [1, 7]")


def test_an_integral_over_a_jump_says_that_it_does_not_add_up():
    debugger = of_floats(lambda g, x: x + 10 * g.cast(x > 0.5, "float32"), [1.0])
    note = debugger.saliency("y", method="integrated").notes[0]
    assert "add up to 1." in note and "changes by 11" in note and "90.9% off. Do not trust" in note


def test_a_change_that_rounding_hides_raises_no_alarm():
    note = of_floats(lambda g, x: x + 1, 1e-12).saliency("y", method="integrated").notes[0]
    assert note.endswith("the same but for rounding.")


def test_a_converted_model_says_whose_ops_they_are(tmp_path):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "relu.onnx")
    debugger = framewalk.load(tmp_path / "relu.onnx").debug(["y"], {"x": [1]})
    debugger.resume()
    with pytest.raises(FramewalkError, match=r"ONNX Runtime.* this Relu.*Ask the TensorFlow model"):
        debugger.saliency("y")


def test_an_integral_follows_a_loop_whose_length_changes():
    def doubled(g, x):
        return g.while_loop(lambda x: x < 8, lambda x: x * 2, [x + 1])[0]

    found = of_floats(doubled, 7.0).saliency("y", method="integrated", steps=7)
    assert found.values == pytest.approx(8 + 4 * 2 + 2 * 4)  # the slope from 1 to 2, to 4, to 8


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda g, x: g.op("GatherNd", x, g.op("Where", x > 0.5)),
            r"At the baseline its shape is \[0\] and not \[2\]",
        ),
        (lambda g, x: g.op("CheckNumerics", 1 / x, message="bad"), "At the baseline the run fails"),
    ],
)
def test_an_integral_is_refused_where_the_element_is_lost(make, words):
    with pytest.raises(FramewalkError, match=words):
        of_floats(make, [1.0, 2.0]).saliency("y", index=0, method="integrated")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "lime"}, "not a method"),
        ({"method": "integrated", "steps": 0}, "from 1 to 4,096 steps"),
        ({"method": "integrated", "baseline": [1, 2, 3]}, r"fits \[2\]"),
        ({"index": 2}, "outside"),
    ],
)
def test_bad_choices_are_named(options, words):
    with pytest.raises(FramewalkError, match=words):
        of_floats(lambda g, x: x * x, [1.0, 2.0]).saliency("y", **options)


def test_an_integral_is_refused_before_a_what_ifs_change():
    branch = of_floats(lambda g, x: (x * 2).named("twice") + x, [1.0]).what_if("twice", [5.0])
    branch.resume()
    assert branch.saliency("y").values.tolist() == [1]
    with pytest.raises(FramewalkError, match="what-if changes a later value"):
        branch.saliency("y", method="integrated")


def test_an_integral_writes_no_file(tmp_path):
    g = GraphBuilder()
    x = g.placeholder("float32", [], name="x")
    with g.control_dependencies([g.op("WriteFile", str(tmp_path / "x"), g.op("AsString", x))]):
        (x * x).named("y")
    g.write(tmp_path / "graph.pb")
    debugger = framewalk.load(tmp_path / "graph.pb", writable=tmp_path).debug(["y"], {"x": 3})
    debugger.resume()
    assert debugger.saliency("y", method="integrated", steps=2).values == 9
    assert float((tmp_path / "x").read_text()) == 3


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["HWC", "CHW"])
def test_a_pixel_is_marked_in_its_own_place_and_item(dtype, axes):
    weights = np.zeros((2, 10, 20, 3), np.float32)
    weights[:, 2, 15], weights[:, 7, 4] = 2, -1
    weights = weights.transpose(axes)
    g = GraphBuilder()
    pixels = g.cast(g.placeholder(dtype, weights.shape, name="x"), "float32")
    g.op("Sum", pixels * weights, [1, 2, 3]).named("y")
    debugger = finished(g, "y", {"x": np.ones(weights.shape, dtype)})
    found = debugger.saliency("y", index=1, method="gradient_times_input")
    assert found.rows == [("y 2, x 15", "6", "66.7%"), ("y 7, x 4", "-3", "33.3%")]
    assert "item 1 of the batch" in str(found)
    marked = picture(found, (406, 100))[:, 206:]
    assert marked[25, 155, 0] > marked[25, 155, 2] + 100  # orange
    assert marked[75, 45, 2] > marked[75, 45, 0] + 50  # blue
    assert np.ptp(marked[55, 105, :3]) == 0


def test_a_few_pixels_of_a_large_image_stay_bright_and_get_a_close_up():
    values = np.zeros((400, 400, 3))
    values[100:140:4, 300:340:4] = 1
    drawn = picture(read_saliency(values, np.zeros_like(values), "gradient"), (312, 100))
    assert drawn[30, 106 + 80].tolist() == [255, 145, 0, 255]
    is_orange = drawn[:, 212:, 0] > 200
    assert np.ptp(np.flatnonzero(is_orange.any(0))) > 70 < np.ptp(np.flatnonzero(is_orange.any(1)))


def test_words_are_found_behind_their_embedding():
    g = GraphBuilder()
    words = g.placeholder("string", [2, 3], name="words")
    ids = g.op("StringToNumber", words, out_type="int32") - 10
    mask = g.cast(ids >= 0, "float32")[..., None] * np.ones(2, np.float32)
    table = g.constant([[3.0, 4.0], [1.0, 0.0], [-6.0, -8.0]])
    embedded = g.op("GatherV2", table, ids, 0, name="embed")
    g.op("Sum", embedded * embedded * mask / 2, [1, 2]).named("y")
    debugger = finished(g, "y", {"words": [["11", "11", "11"], ["10", "12", "11"]]})
    found = debugger.saliency("y", index=1)
    assert found.tokens == [("10", 0.5), ("12", 1), ("11", 0.1)]
    assert (found.wrt, found.headline) == ("embed", "Most at token 1 (12)")
    assert "This is [1, :], and the rest is zero." in found.notes
    assert debugger.saliency("y", index=1, method="integrated").values.sum() == pytest.approx(63)


def test_tokens_that_a_loop_looks_up_one_by_one():
    g = GraphBuilder()
    ids = g.tensor_array("int32", 3).unstack(g.placeholder("int32", [3], name="ids"))

    def step(i, total):
        return i + 1, total / 2 + g.op("GatherV2", g.constant([[1.0], [2.0]]), ids.read(i), 0)

    g.while_loop(lambda i, _: i < 3, step, [0, [0.0]])[1].named("y")
    debugger = finished(g, "y", {"ids": [1, 0, 1]})
    assert debugger.saliency("y").tokens == [("1", 0.25), ("0", 0.5), ("1", 1)]
    with pytest.raises(FramewalkError, match="made in each iteration"):
        debugger.saliency("y", method="integrated")


def test_tokens_that_each_iteration_looks_up_again_are_added_up():
    g = GraphBuilder()
    ids = g.placeholder("int32", [2, 2], name="ids")

    def step(i, total):
        embedded = g.op("GatherV2", g.constant([[1.0], [2.0]]), ids, 0)
        return i + 1, total + g.op("Sum", embedded * embedded, [0, 1, 2])

    g.while_loop(lambda i, _: i < 3, step, [0, 0.0])[1].named("y")
    found = finished(g, "y", {"ids": [[0, 0], [1, 0]]}).saliency("y")
    assert found.values[..., 0].tolist() == [[6, 6], [12, 6]]
    assert found.headline == "Most at token [1, 0] (1)"


def test_an_op_with_no_rule_is_named_and_the_rest_is_measured():
    def classify(g, x):
        powers = g.op("AudioSpectrogram", x, window_size=64, stride=64, magnitude_squared=True)
        return g.op("Mfcc", powers, 8000, dct_coefficient_count=4, name="mfcc")[0, 2] * 3

    debugger = of_floats(classify, np.sin(np.arange(256, dtype=np.float32))[:, None])
    found = debugger.saliency("y")
    assert (found.view, found.wrt, found.rows) == ("frames", "mfcc", [("2", "6", "100.0%")])
    assert "no gradient rule for Mfcc" in found.notes[0]
    sizes = debugger.influence("y")
    assert sizes["mfcc"] == pytest.approx(6) and "x" not in sizes
    with pytest.raises(FramewalkError, match="no gradient rule for Mfcc"):
        debugger.saliency("mfcc")


def test_the_input_is_the_largest_that_a_gradient_reaches():
    g = GraphBuilder()
    mask, small, x = (g.placeholder("float32", [n], name=f"x{n}") for n in (9, 1, 3))
    (small * x * g.op("Sum", g.cast(mask > 0, "float32"), 0)).named("y")
    debugger = finished(g, "y", {"x9": np.ones(9), "x1": [2], "x3": [1, 2, 3]})
    assert debugger.saliency("y").wrt == "x3"
    assert debugger.saliency("y", "x9").headline == "It is zero throughout"


def test_a_gradient_vanishes_by_iteration():
    def halved(g, x):
        step = lambda i, x: (i + 1, (x / 2).named("half"))  # noqa: E731
        return g.while_loop(lambda i, _: i < 4, step, [0, x], name="loop")[1]

    assert of_floats(halved, 1.0).gradient_sizes("y", "loop/half") == [0.125, 0.25, 0.5, 1]


def test_any_shape_with_any_numbers_is_drawn():
    random = np.random.default_rng(5)
    for _ in range(80):
        shape = tuple(random.choice([1, 1, 2, 3, 9, 130], random.integers(0, 4)).tolist())
        kinds = random.choice([0, 1, -1, 1e300, 1e-320, np.nan, np.inf], random.integers(1, 4))
        values, value = (np.asarray(random.choice(kinds, shape)) for _ in range(2))
        tokens = np.zeros(shape[:-1], int) if shape and random.random() < 0.2 else None
        found = read_saliency(values, value, random.choice(list(METHODS)), tokens, None, (0,))
        assert ("NaN" in found.headline) == (not np.isfinite(values).all())
        assert ("zero throughout" in found.headline) == (not values.any())
        assert picture(found, tuple(random.integers(1, 200, 2).tolist())).size


def test_a_sessions_question_lasts_as_long_as_its_run():
    g = GraphBuilder()
    x = g.placeholder("float32", [], name="x")
    (x * x).named("y")
    session = Session(loaded(g.model()), RunSetup(("y:0",), inputs={"x:0": InputSource("ones")}))
    gradients = session.gradients
    session.runs.resume()
    gradients.ask("y:0")
    assert gradients.saliency.values == 2 and gradients.sizes["x"] == 2
    session.what_if.change(session.run.now.output("x"), "5")
    assert gradients.question is None and not gradients.sizes
    session.what_if.switch()
    assert gradients.at(session.run.now.output("x")).gradient == 2
    session.runs.stop()
    assert gradients.question is None and gradients.saliency is None
