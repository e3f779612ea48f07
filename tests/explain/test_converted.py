"""Explanations follow ONNX's rules where those are not TensorFlow's."""

import numpy as np
import pytest

import framewalk

pytest.importorskip("onnxruntime")


@pytest.fixture
def debug(tmp_path):
    from onnx.parser import parse_model

    def debug(graph, **feeds):
        model = parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {graph}')
        (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
        return framewalk.load(tmp_path / "a.onnx").debug(["y"], feeds)

    return debug


def test_a_negative_index_is_not_to_blame(debug):
    graph = "(float[3] x, int64[2] i) => (float[2] y) { [twice] j = Add(i, i) y = Gather(x, j) }"
    debugger = debug(graph, x=[1, 2, 3], i=[-1, 2])
    debugger.resume()
    assert debugger.explain("fault")[-1].text == "twice gave 4 at element [1], from Add(2, 2)."


@pytest.mark.parametrize(
    ("most", "floor", "cause"),
    [
        (3, 0.5, "The largest score is 0.25, and the threshold 0.5."),
        (0, 0.0, "Its max_output_boxes_per_class is [0]."),
    ],
)
def test_why_no_box_was_kept(debug, most, floor, cause):
    graph = f"""(float[1, 2, 4] b, float[1, 1, 2] s, float[1] t) => (int64[?, 3] y)
        <int64[1] m = {{{most}}}> {{ [keep] y = NonMaxSuppression(b, s, m, "", t) }}"""
    debugger = debug(graph, b=np.ones((1, 2, 4)), s=[[[0.125, 0.25]]], t=[floor])
    debugger.resume()
    assert debugger.explain("empty", "y")[-1].text == f"keep kept none of 2 candidates. {cause}"


def test_a_nan_is_followed_through_a_concat(debug):
    graph = "(float[2] x) => (float[4] y) { [log] l = Log(x) y = Concat<axis = 0>(x, l) }"
    debugger = debug(graph, x=[1, -2])
    debugger.resume()
    assert debugger.explain("nan")[-1].text == "log made NaN at element [1], from Log(-2)."
