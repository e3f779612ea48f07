"""Finding where a converted copy goes wrong, and staying quiet about one that does not."""

import json

import numpy as np
import pytest

import framewalk
from framewalk import GraphBuilder
from framewalk_app.cli import main
from tests.compare import conversions as nets
from tests.compare.conversions import FILTER, IMAGE, LAYERS, ROWS, WEIGHTS


def test_a_sound_copy_in_another_layout_agrees(tmp_path):
    result = framewalk.diff(nets.convolution(tmp_path), nets.channels_first(tmp_path), {"x": IMAGE})
    assert (result.values_differ, result.suspects, result.layers) == (False, [], [])
    assert "7 of B's 7 tensors matched" in result.verdict
    assert result.notes == ["The input x is transposed to [1,2,9,8], and fed to B's image."]


@pytest.mark.parametrize(
    ("old", "new", "node", "how", "counterpart"),
    [
        ("1, 1, 1, 1", "2, 2, 0, 0", "n0", "shifted by a pixel along axes 1 and 2", "conv"),
        ("Sub(b, half)", "Sub(half, b)", "n2", "scaled by -1", "Sub"),
        ("Sub(b, half)", "Add(b, half)", "n2", "offset by 1", "Sub"),
        ("Relu(a)", 'Clip(a, "", half)', "n1", "gives other values", "relu"),
        ("Sigmoid(c)", "Softsign(c)", "n3", "", "gate"),
        ("Tanh(e)", "Sin(e)", "n5", "gives other values", "out"),
    ],
)
def test_the_wrong_op_is_named_with_how_it_differs(tmp_path, old, new, node, how, counterpart):
    copy = nets.channels_first(tmp_path, old, new)
    result = framewalk.diff(nets.convolution(tmp_path), copy, {"x": IMAGE})
    assert result.values_differ and result.suspects[0] == node
    assert how in result.verdict and counterpart in result.verdict.partition("in A is")[2]


def test_weights_in_another_order_are_told_from_other_weights(tmp_path):
    source = nets.convolution(tmp_path)
    for filters, how in ((FILTER[::-1], "A's weights in another order"), (FILTER**2, "other w")):
        result = framewalk.diff(
            source, nets.channels_first(tmp_path, filters=filters), {"x": IMAGE}
        )
        assert result.suspects[0] == "n0" and how in result.verdict


@pytest.mark.parametrize("squash", ["Sigmoid", "Softsign", "Sin"])
def test_loops_are_paired_iteration_by_iteration(tmp_path, squash):
    source, copy = nets.recurrence(tmp_path), nets.onnx_recurrence(tmp_path, squash)
    result = framewalk.diff(source, copy, {"x": ROWS})
    assert result.suspects[0].endswith("/n3") and "in iteration 0" in result.verdict
    faults = [it for it in result._values.matches if it.is_fault]
    turns = [(it.first.when.split()[2], it.second.when.split()[2]) for it in faults]
    assert turns == [(str(it), str(it)) for it in range(5)]
    assert (
        framewalk.diff(source, nets.onnx_recurrence(tmp_path), {"x": ROWS}).values_differ is False
    )


def test_a_loop_that_stops_early_is_not_sound(tmp_path):
    copy = nets.onnx_recurrence(tmp_path, turns=4)
    assert framewalk.diff(nets.recurrence(tmp_path), copy, {"x": ROWS}).values_differ


def test_quantisation_noise_is_no_fault_whichever_side_has_it(tmp_path):
    source, copy = nets.dense(tmp_path), nets.int8_dense(tmp_path)
    result = framewalk.diff(source, copy, {"x": ROWS})
    assert result.values_differ is False and "quantisation explains" in result.verdict
    assert {it.node for it in result.layers} == {"x", *LAYERS}
    assert not any(it.advice for it in result.layers) and "quantised to int8" in result.notes[0]
    assert framewalk.diff(copy, source, {"x": ROWS}).values_differ is False


@pytest.mark.parametrize("name", ["x", *LAYERS])
def test_a_range_that_is_too_narrow_clips(tmp_path, name):
    copy = nets.int8_dense(tmp_path, **{name: 0.2})
    result = framewalk.diff(nets.dense(tmp_path), copy, {"x": ROWS})
    assert result.suspects[0] == name and "is clipped to" in result.verdict
    worst = result.layers[0]
    assert (worst.node, worst.advice) == (name, "calibrate again: its range is too narrow")
    assert worst.clipped > 0.1


def test_a_range_that_is_too_wide_leads_the_layers(tmp_path):
    copy = nets.int8_dense(tmp_path, second=12)
    worst = framewalk.diff(nets.dense(tmp_path), copy, {"x": ROWS}).layers[0]
    assert (worst.node, worst.advice) == ("second", "calibrate again: its range is too wide")
    assert worst.used < 0.1


def test_another_checkpoint_is_not_taken_for_noise(tmp_path):
    others = np.random.default_rng(1).normal(0, 0.25, WEIGHTS.shape)
    result = framewalk.diff(nets.dense(tmp_path), nets.int8_dense(tmp_path, others), {"x": ROWS})
    assert result.suspects == list(LAYERS) and "another checkpoint" in result.verdict


@pytest.mark.parametrize("stored", ["uint8", "float16"])
def test_the_narrow_weights_of_a_web_model_are_no_fault(tmp_path, stored):
    result = framewalk.diff(nets.dense(tmp_path), nets.tfjs_dense(tmp_path, stored), {"x": ROWS})
    assert result.values_differ is False and "quantisation explains" in result.verdict


def test_weights_of_four_bits_are_no_fault(tmp_path):
    g = GraphBuilder()
    g.op("MatMul", g.placeholder("float32", ROWS.shape, name="x"), WEIGHTS[0], name="out")
    scales = np.abs(WEIGHTS[0]).max(0) / 7
    levels = (np.rint(WEIGHTS[0] / scales).T + 8).astype(np.uint8)
    packed = (levels[:, ::2] | levels[:, 1::2] << 4)[:, None]
    text = """main (float[8, 16] x) => (float[8, 16] y) {
        y = com.microsoft.MatMulNBits <K = 16, N = 16, bits = 4, block_size = 16> (x, w, scales)
    }"""
    copy = nets.write_onnx(tmp_path, text, w=packed, scales=scales)
    assert framewalk.diff(nets.written(g, tmp_path), copy, {"x": ROWS}).values_differ is False


def test_a_renamed_copy_is_matched_by_its_values(tmp_path):
    (other := tmp_path / "other").mkdir()
    copy = nets.dense(other, ("a", "b", "c"), WEIGHTS * np.float32([1, 2, 1])[:, None, None])
    result = framewalk.diff(nets.dense(tmp_path), copy, {"x": ROWS})
    assert result.suspects[0] == "b_product" and "scaled by 2" in result.verdict


def as_bytes(values):
    return np.rint(values / np.abs(values).max() * 127).astype(np.int8)


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize(
    "held", [np.float32, np.float16, lambda it: np.float32(np.float16(it)), as_bytes, np.transpose]
)
def test_a_dump_is_matched_with_or_without_names(tmp_path, has_names, held):
    source, broken = nets.dense(tmp_path), WEIGHTS.copy()
    broken[1] = broken[1].T
    for weights, wrong in ((WEIGHTS, None), (broken, 1)):
        values = nets.dense_values(weights)
        keys = LAYERS if has_names else ("t0", "t1", "t2")
        arrays = {key: held(values[name]) for key, name in zip(keys, LAYERS, strict=True)}
        np.savez(tmp_path / "dump.npz", unrelated=np.arange(5), x=ROWS, **arrays)
        result = framewalk.diff(source, tmp_path / "dump.npz")
        assert result.values_differ is bool(wrong)
        assert result.suspects[:1] == ([keys[wrong]] if wrong else [])


def test_a_dump_with_nothing_in_common_gives_no_verdict(tmp_path, capsys):
    np.savez(tmp_path / "dump.npz", x=ROWS, other=np.ones(3))
    assert main(["diff", str(nets.dense(tmp_path)), str(tmp_path / "dump.npz")]) == 2
    assert "nothing like A's outputs" in capsys.readouterr().out
    (tmp_path / "dump.npz").write_bytes(b"PK no archive")
    assert main(["diff", str(tmp_path / "source.pb"), str(tmp_path / "dump.npz")]) == 2
    assert "dump.npz: The archive is damaged" in capsys.readouterr().err


def test_the_command_goes_by_the_values_alone(tmp_path, capsys):
    np.save(tmp_path / "x.npy", ROWS)
    source, feed = str(nets.dense(tmp_path)), f"--feed=x={tmp_path / 'x.npy'}"
    assert main(["diff", source, copy := str(nets.int8_dense(tmp_path)), feed]) == 0
    assert "The conversion is sound" in capsys.readouterr().out
    assert main(["diff", source, copy, "--feed=x=ones"]) == 0
    assert "made-up values of x" in capsys.readouterr().out
    assert main(["diff", source, copy]) == 2
    assert "Add --feed" in capsys.readouterr().out
    nets.int8_dense(tmp_path, second=0.2)
    assert main(["diff", source, copy, feed, "--json"]) == 1
    values = json.loads(capsys.readouterr().out)["values"]
    assert (values["first"]["node"], values["first"]["counterpart"]) == ("second", "second")
    assert values["suspects"][0] == values["layers"][0]["node"] == "second"
    assert [(it["a"], it["b"]) for it in values["matches"]] == [(it, it) for it in ("x", *LAYERS)]


UNARY = {"Tanh": "Tanh", "Sin": "Sin", "Erf": "Erf", "Softsign": "Softsign", "Atan": "Atan"}
BINARY = {"AddV2": "Add", "Sub": "Sub", "Maximum": "Max"}


@pytest.mark.parametrize("seed", range(12))
def test_in_a_random_graph_only_the_changed_op_is_blamed(tmp_path, seed):
    rng, g = np.random.default_rng(seed), GraphBuilder()
    made, lines = [g.placeholder("float32", ROWS.shape, name="x")], []
    for at in range(12):
        kinds = BINARY if at % 3 == 2 else UNARY
        op, inputs = rng.choice(list(kinds)), [at, rng.integers(at or 1)][: 1 + (kinds is BINARY)]
        made.append(g.op(str(op), *(made[it] for it in inputs)))
        lines.append([f"t{at + 1}", kinds[op], ", ".join(f"t{it}" for it in inputs)])
    source, wrong = nets.written(g, tmp_path), rng.choice([0, 1, 3, 4, 6, 7, 9, 10])

    def compared():
        body = "\n".join("{} = {}({})".format(*line) for line in lines)
        copy = nets.write_onnx(tmp_path, f"main (float[8, 16] t0) => (float[8, 16] t12) {{{body}}}")
        return framewalk.diff(source, copy, {"x": ROWS})

    assert compared().values_differ is False
    lines[wrong][1] = "Cos"
    assert compared().suspects[:1] == [f"n{wrong}"]


def test_large_tensors_are_not_overwritten_while_they_are_compared(tmp_path):
    """The executor works in place on arrays of this size, where no other op reads them."""
    g, x = GraphBuilder(), np.random.default_rng(0).normal(size=(512, 1024)).astype(np.float32)
    wave = g.op("Sin", g.placeholder("float32", x.shape, name="x"))
    g.op("Relu", (wave * 2.0 + 1.0) * 3.0 + g.op("Cos", wave), name="out")
    text = """main (float[512, 1024] x) => (float[512, 1024] y) <float a = {6}, float b = {3}> {
        wave = Sin(x)
        scaled = Mul(wave, a)
        moved = Add(scaled, b)
        other = Cos(wave)
        sum = Add(moved, other)
        y = Relu(sum)
    }"""
    result = framewalk.diff(nets.written(g, tmp_path), nets.write_onnx(tmp_path, text), {"x": x})
    assert result.values_differ is False and "6 of B's 7 tensors matched" in result.verdict


def test_noise_in_an_op_that_the_converter_computes_once_is_no_fault(tmp_path):
    g = GraphBuilder()
    x = g.placeholder("float32", ROWS.shape, name="x")
    g.op("AddV2", g.op("Sin", g.op("Tanh", x)), g.op("Exp", g.op("Tanh", x)), name="out")
    text = """main (float[8, 16] x) => (float[8, 16] y) <float scale = {0.008}, int8 zero = {0}> {
        squashed = Tanh(x)
        levels = QuantizeLinear(squashed, scale, zero)
        rough = DequantizeLinear(levels, scale, zero)
        wave = Sin(rough)
        growth = Exp(rough)
        y = Add(wave, growth)
    }"""
    result = framewalk.diff(nets.written(g, tmp_path), nets.write_onnx(tmp_path, text), {"x": ROWS})
    assert result.values_differ is False


def test_a_sum_that_comes_to_nothing_does_not_excuse_a_fault_before_it(tmp_path):
    g = GraphBuilder()
    wave = g.op("Sin", g.placeholder("float32", ROWS.shape, name="x"))
    centred = wave - g.op("Mean", wave, [1], keep_dims=True)
    g.op("Tanh", (centred - g.op("Mean", centred, [1], keep_dims=True)) * 0.1, name="out")
    text = """main (float[8, 16] x) => (float[8, 16] y) <int64[1] axes = {1}, float c = {0.1}> {
        wave = Tanh(x)
        mean = ReduceMean(wave, axes)
        centred = Sub(wave, mean)
        nothing = ReduceMean(centred, axes)
        again = Sub(centred, nothing)
        small = Mul(again, c)
        y = Tanh(small)
    }"""
    result = framewalk.diff(nets.written(g, tmp_path), nets.write_onnx(tmp_path, text), {"x": ROWS})
    assert result.values_differ and result.suspects[0] == "n0"
