"""Convolutions, pools and patches against TensorFlow."""

import numpy as np
import pytest

from tests.ops.harness import run_op
from tests.oracle.harness import assert_same, check_op, check_op_fails, draw, seeded

FLOATS = ("float32", "float64", "float16", "bfloat16")
SEEDS = range(12)


def around(values):
    return [1, *map(int, values), 1]


def geometry(rng, rank, *, explicit=False, dilated=False):
    """Spatial sizes, a window that fits in them, and the attributes that move it."""
    size = rng.integers(1, 4, rank)
    dilations = rng.integers(1, 3, rank) if dilated else np.ones(rank, int)
    spatial = (size - 1) * dilations + rng.integers(1, 6, rank)
    padding = str(rng.choice(["SAME", "VALID", "EXPLICIT"][: 2 + explicit]))
    attrs = {"strides": around(rng.integers(1, 4, rank)), "padding": padding}
    if dilated:
        attrs["dilations"] = around(dilations)
    if padding == "EXPLICIT":
        attrs["explicit_paddings"] = [0, 0, *rng.integers(size.repeat(2)).tolist(), 0, 0]
    return spatial.tolist(), size.tolist(), attrs


def first(x):
    return np.moveaxis(x, -1, 1)


def sizes(x):
    return np.array(x.shape, np.int32)


def check_channels_first(op, inputs, attrs, want):
    """TensorFlow's CPU kernels refuse this layout, so `want` is from channels-last."""
    moved = dict(attrs, data_format="NCHW" if want.ndim == 4 else "NCDHW")
    for name in {"strides", "dilations", "ksize"} & set(attrs):
        moved[name] = [1, 1, *attrs[name][1:-1]]
    if "explicit_paddings" in attrs:
        moved["explicit_paddings"] = [0, 0, *attrs["explicit_paddings"][:-2]]
    assert_same(run_op(op, *inputs, **moved), want)


def result(op, *inputs, **attrs):
    return check_op(op, *inputs, **attrs)[1][0]


def check_convolution(ops, x, weights, attrs, rng):
    forward, to_input, to_filter = ops
    y = result(forward, x, weights, **attrs)
    check_channels_first(forward, (first(x), weights), attrs, first(y))
    dy = draw(rng, y.shape, x.dtype.name, -1, 1)
    dx = result(to_input, sizes(x), weights, dy, **attrs)
    check_channels_first(to_input, (sizes(first(x)), weights, first(dy)), attrs, first(dx))
    dw = result(to_filter, x, sizes(weights), dy, **attrs)
    check_channels_first(to_filter, (first(x), sizes(weights), first(dy)), attrs, dw)


CONV2D = ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
CONV3D = ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
DEPTHWISE = tuple(f"DepthwiseConv2dNative{end}" for end in ("", "BackpropInput", "BackpropFilter"))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("ops", [CONV2D, CONV3D, DEPTHWISE], ids=lambda ops: ops[0])
def test_convolutions_and_their_gradients(ops, seed):
    rng = seeded(ops, seed)
    rank = 3 if ops == CONV3D else 2
    spatial, size, attrs = geometry(rng, rank, explicit=rank == 2)
    if ops == DEPTHWISE:
        attrs["strides"][2] = attrs["strides"][1]
    if ops == CONV3D:  # with longer strides, TensorFlow's CPU kernel breaks the rule for SAME
        attrs["strides"] = np.minimum(attrs["strides"], 2).tolist()
    channels, outputs = rng.integers(1, 4, 2)
    dtype = FLOATS[seed % 2]
    x = draw(rng, (1 + seed % 3, *spatial, channels), dtype)
    check_convolution(ops, x, draw(rng, (*size, channels, outputs), dtype), attrs, rng)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_dilated_and_grouped_convolution(dtype, seed):
    rng = seeded("dilated", dtype, seed)
    spatial, size, attrs = geometry(rng, 2, explicit=True, dilated=True)
    groups, inputs, outputs = rng.integers(1, 4, 3)
    x = draw(rng, (2, *spatial, groups * inputs), dtype, 0, 2)
    weights = draw(rng, (*size, inputs, groups * outputs), dtype, 0, 2)
    y = result("Conv2D", x, weights, **attrs)
    check_channels_first("Conv2D", (first(x), weights), attrs, first(y))


@pytest.mark.parametrize("seed", range(6))
def test_general_convolution(seed):
    rng = seeded("Conv", seed)
    spatial, size, attrs = geometry(rng, 2 + seed % 2)
    batch = (2, 3, 1)[: 1 + seed % 3]
    x, weights = draw(rng, (*batch, *spatial, 2)), draw(rng, (*size, 2, 3))
    check_op("Conv", x, weights, batch_dims=len(batch), **attrs)


def test_gradients_that_take_a_tensor_for_its_shape():
    rng = seeded("shaped")
    x, weights, dy = (draw(rng, s) for s in [(2, 4, 5, 3, 2), (2, 3, 1, 2, 3), (2, 2, 5, 3, 3)])
    attrs = {"strides": around((2, 1, 1)), "padding": "SAME"}
    check_op("Conv3DBackpropInput", x, weights, dy, **attrs)
    check_op("Conv3DBackpropFilter", x, weights, dy, **attrs)
    x, weights, dy = x[..., 0, :], weights[:, :, 0], dy[..., 0, :]
    attrs["strides"] = around((2, 1))
    dx = result("Conv2DBackpropInput", [4, 5], weights, dy, **attrs)
    assert_same(run_op("Conv2DBackpropInputV2", x, weights, dy, **attrs), dx)
    dw = result("Conv2DBackpropFilter", x, sizes(weights), dy, **attrs)
    assert_same(run_op("Conv2DBackpropFilterV2", x, weights, dy, **attrs), dw)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("op", ["Conv2D", "DepthwiseConv2dNative"])
def test_large_inputs_with_nan(op, stride):
    rng = seeded("large", op)
    x = draw(rng, (2, 91, 90, 32))
    x[0, 5, 7, 3], x[1, 0, 89, 0] = np.nan, np.inf
    check_op(op, x, draw(rng, (3, 3, 32, 2)), strides=around([stride] * 2), padding="SAME")


@pytest.mark.parametrize(
    ("shape", "filter_shape", "attrs"),
    [
        ((1, 4, 4, 3), (2, 2, 2, 1), {}),
        ((1, 4, 4, 4), (2, 2, 2, 3), {}),
        ((1, 2, 2, 1), (5, 5, 1, 1), {}),
        ((4, 4, 1), (2, 2, 1, 1), {}),
        ((1, 4, 4, 1), (0, 2, 1, 1), {}),
        ((1, 4, 4, 1), (2, 2, 1, 1), {"strides": [2, 1, 1, 1]}),
        ((1, 4, 4, 1), (2, 2, 1, 1), {"strides": [1, 0, 1, 1]}),
        ((1, 4, 4, 1), (2, 2, 1, 1), {"strides": [1, 1, 1]}),
        ((1, 4, 4, 1), (2, 2, 1, 1), {"dilations": [1, 1, 1, 2]}),
        ((1, 4, 4, 1), (2, 2, 1, 1), {"padding": "EXPLICIT", "explicit_paddings": [0, 1]}),
    ],
)
def test_invalid_convolutions(shape, filter_shape, attrs):
    x, weights = np.ones(shape, np.float32), np.ones(filter_shape, np.float32)
    check_op_fails("Conv2D", x, weights, **{"strides": [1] * 4, "padding": "VALID", **attrs})


def pool_case(name, seed, rank, dtypes=("float32",), explicit=False):
    """Small integers, so that many windows hold a tie."""
    rng = seeded(name, seed, rank)
    spatial, size, attrs = geometry(rng, rank, explicit=explicit)
    x = draw(rng, (1 + seed % 2, *spatial, 3), "int32").astype(dtypes[seed % len(dtypes)])
    return rng, x, attrs | {"ksize": around(size)}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", ["AvgPool", "AvgPool3D"])
def test_average_pools(op, seed):
    rng, x, attrs = pool_case(op, seed, 2 + op.endswith("3D"))
    y = result(op, x, **attrs)
    check_channels_first(op, [first(x)], attrs, first(y))
    dy = draw(rng, y.shape)
    dx = result(f"{op}Grad", sizes(x), dy, **attrs)
    check_channels_first(f"{op}Grad", (sizes(first(x)), first(dy)), attrs, first(dx))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", ["MaxPool", "MaxPool3D"])
def test_max_pools(op, seed):
    rng, x, attrs = pool_case(op, seed, 2 + op.endswith("3D"))
    y = result(op, x, **attrs)
    check_channels_first(op, [first(x)], attrs, first(y))
    dy = draw(rng, y.shape)
    dx = result(f"{op}Grad", x, y, dy, **attrs)
    check_channels_first(f"{op}Grad", (first(x), first(y), first(dy)), attrs, first(dx))
    check_op(f"{op}GradGrad", x, y, draw(rng, x.shape), **attrs)


@pytest.mark.parametrize("seed", range(8))
def test_max_pools_with_a_dynamic_window(seed):
    rng, x, attrs = pool_case("V2", seed, 2, ("float32", "float64", "int32", "float16"))
    window = attrs.pop("ksize"), attrs.pop("strides")
    y = result("MaxPoolV2", x, *window, **attrs)
    check_op("MaxPoolGradV2", x, y, draw(rng, y.shape, x.dtype.name, 0, 2), *window, **attrs)
    check_op("MaxPoolGradGradV2", x, y, draw(rng, x.shape, x.dtype.name), *window, **attrs)


@pytest.mark.parametrize("seed", range(8))
def test_max_pools_with_argmax(seed):
    rng, x, attrs = pool_case("argmax", seed, 2)
    attrs["include_batch_in_index"] = seed % 4 > 1
    y, argmax = check_op("MaxPoolWithArgmax", x, **attrs)[1]
    dx = result("MaxPoolGradWithArgmax", x, draw(rng, y.shape), argmax, **attrs)
    # The second gradient has no CPU kernel, but is the transpose of the first.
    del attrs["include_batch_in_index"]
    want = result("MaxPoolGradGrad", x, y, dx, **attrs)
    attrs["include_batch_in_index"] = seed % 4 > 1
    assert_same(run_op("MaxPoolGradGradWithArgmax", x, dx, argmax, **attrs), want)


def test_special_max_pools():
    x = draw(seeded("special"), (2, 4, 5, 6))
    plain = {"ksize": [1, 2, 3, 1], "strides": [1, 2, 1, 1]}
    check_op("MaxPool", x, ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")
    check_op("MaxPool", x, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 2, 1, 0, 0], **plain)
    check_op("MaxPool", draw(seeded("nan"), x.shape, edges=True), padding="SAME", **plain)
    check_op("Conv2D", x[:0], draw(seeded(), (2, 2, 6, 1)), strides=[1] * 4, padding="SAME")
    check_op("MaxPool", x[:0], padding="SAME", **plain)
    check_op("MaxPool", np.full_like(x, -np.inf), padding="SAME", **plain)
    check_op("MaxPool", (x * 30).astype(np.int8), padding="SAME", **plain)
    check_op_fails("MaxPool", x, ksize=[1, 1, 1, 4], strides=[1, 1, 1, 4], padding="VALID")
    check_op_fails("MaxPool", x, ksize=[1, 9, 1, 1], strides=[1] * 4, padding="VALID")
    check_op_fails("AvgPool", x, ksize=[2, 1, 1, 1], strides=[1] * 4, padding="VALID")


@pytest.mark.parametrize("seed", SEEDS)
def test_morphological_dilation(seed):
    rng = seeded("dilation", seed)
    spatial, size, attrs = geometry(rng, 2, dilated=True)
    attrs["rates"] = attrs.pop("dilations")
    dtype = ("float32", "int32", "float64")[seed % 3]
    x, weights = draw(rng, (2, *spatial, 2), dtype), draw(rng, (*size, 2), dtype)
    dy = draw(rng, result("Dilation2D", x, weights, **attrs).shape, dtype)
    check_op("Dilation2DBackpropInput", x, weights, dy, **attrs)
    check_op("Dilation2DBackpropFilter", x, weights, dy, **attrs)


@pytest.mark.parametrize("seed", SEEDS)
def test_patches(seed):
    rng = seeded("patches", seed)
    dtype = ("float32", "uint8", "int64", "float16")[seed % 4]
    spatial, size, attrs = geometry(rng, 2, dilated=True)
    attrs["rates"] = attrs.pop("dilations")
    x = draw(rng, (seed % 3, *spatial, 2), dtype, edges=True)
    check_op("ExtractImagePatches", x, ksizes=around(size), **attrs)
    spatial, size, attrs = geometry(rng, 3)
    check_op(
        "ExtractVolumePatches", draw(rng, (2, *spatial, 2), dtype), ksizes=around(size), **attrs
    )


@pytest.mark.parametrize("activation", [[], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"]])
def test_fused_layers(activation):
    rng = seeded("fused", activation)
    x, weights = draw(rng, (2, 5, 4, 3)), draw(rng, (2, 2, 3, 4))
    vectors = [draw(rng, (4,), low=0.5) for _ in range(4)]
    attrs = {"strides": [1, 2, 2, 1], "padding": "SAME"}
    for steps, args in (["BiasAdd"], vectors[:1]), (["FusedBatchNorm"], vectors):
        fusion = {"fused_ops": steps + activation, "num_args": len(args)}
        check_op("_FusedConv2D", x, weights, args, [], **fusion, **attrs)
    fusion = {"fused_ops": ["BiasAdd", *activation]}
    check_op("_FusedMatMul", x[0, 0].T, x[1, 1].T, vectors[:1], transpose_a=True, **fusion)
    separate = result("BiasAdd", result(DEPTHWISE[0], x, weights[..., :1], **attrs), x[0, 0, 0])
    fused = run_op(f"_Fused{DEPTHWISE[0]}", x, weights[..., :1], [x[0, 0, 0]], **fusion, **attrs)
    assert_same(fused, result(activation[0], separate) if activation else separate)


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
def test_mirrored_convolution(mode):
    rng = seeded(mode)
    # One image, as TensorFlow's kernel gets the later ones of a batch wrong.
    x, weights = draw(rng, (1, 5, 4, 3)), draw(rng, (2, 3, 3, 4))
    paddings = [[0, 0], [2, 1], [0, 3], [0, 0]]
    for padding in "SAME", "VALID":
        attrs = {"mode": mode, "strides": [1, 2, 1, 1], "padding": padding}
        check_op("FusedPadConv2D", x, paddings, weights, **attrs)
