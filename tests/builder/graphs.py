"""Built graphs with known results, for the tests here and for TensorFlow to run too.

Each takes a builder and `x`, a float32[?,2] placeholder that is fed `X`, and returns pairs of a
tensor and its value.
"""

import numpy as np

X = np.arange(1, 9, dtype=np.float32).reshape(4, 2)


def height(g, x):
    return g.op("Shape", x)[0]


def arithmetic(g, x):
    formulas = [
        lambda x: (x + 1) * (2 - x) / 4,
        lambda x: 2 / x + x**2 - 2**x,
        lambda x: abs(-x) // 3 + x % 3 + 7 % x + 9 // x,
        lambda x: x @ X.T,
        lambda x: X.T @ x,
        lambda x: x[None] @ X.T,
        lambda x: X + x,
        lambda x: (x > 2) & (x <= 6) | ~(x >= 2) ^ (x < 8),
    ]
    return [(formula(x), formula(X)) for formula in formulas]


def bits(g, x):
    whole, expected = g.cast(x, "int32"), X.astype(np.int32)
    return [
        (~whole << 3 ^ 5 | whole >> 1 & 6, ~expected << 3 ^ 5 | expected >> 1 & 6),
        (g.bitcast(x, "uint8"), X.view(np.uint8).reshape(4, 2, 4)),
        (g.bitcast(x, np.float64), X.view(np.float64).ravel()),
    ]


def indexing(g, x):
    keys = [0, -1, np.s_[1:3], np.s_[::-1], np.s_[..., 1], np.s_[None, 2, :1], np.s_[-3::2, None]]
    last = height(g, x) - 1
    return [
        *[(x[key], X[key]) for key in keys],
        (x[last, 0], X[3, 0]),
        (x[1 : g.cast(last, "int64")], X[1:3]),
    ]


def any_op(g, x):
    values, indices = g.op("TopKV2", x, 1)
    return [
        (values, X[:, 1:]),
        (indices, np.ones((4, 1), np.int32)),
        (g.op("ConcatV2", [x, [[0, 0]]], 0), np.float32([*X, [0, 0]])),
        (g.op("Split", 0, x, num_split=2)[1], X[2:]),
        (g.op("Reshape", x, [2, height(g, x)]), X.reshape(2, 4)),
        (g.op("Sum", x, [], keep_dims=True), X),
        (g.op("Range", 0, 1.0, 0.5), np.float32([0, 0.5])),
        (g.op("IdentityN", [x, 3])[1], np.int32(3)),
        (g.constant("a") + "é", np.array("aé".encode(), object)),
        (g.constant(2**40), np.int64(2**40)),
    ]


def branches(g, x):
    def sign(value):
        return g.cond(value > 0, lambda: 1, lambda: g.cond(value < 0, lambda: -1, lambda: 0))

    pair = g.cond(x[0, 0] > 5, lambda: (x, 1.0), lambda: (x[:1], 2))
    signs = [(sign(x[0, 0] - offset), np.int32(1 - offset)) for offset in (0, 1, 2)]
    return [*signs, (pair[0], X[:1]), (pair[1], np.float32(2))]


def nested_loops(g, x):
    def row(i, total):
        def element(j, total):
            return j + 1, total + g.cond(x[i, j] > 2, lambda: x[i, j], lambda: 0)

        return i + 1, g.while_loop(lambda j, _: j < 2, element, [0, total])[1]

    return [(g.while_loop(lambda i, _: i < height(g, x), row, [0, 0.0])[1], np.float32(33))]


def loops_in_branches(g, x):
    def doubled():
        return g.while_loop(lambda y: y < 100, lambda y: y * 2, [x[0, 0]])[0]

    return [
        (g.cond(x[0, 0] > limit, doubled, lambda: -1), np.float32(expected))
        for limit, expected in ((0, 128), (5, -1))
    ]


def bodies_that_use_no_variable(g, x):
    """Nothing but the pivot stops these from running once too often, or for ever."""
    tested, is_big = [], x[0, 0] > 0

    def condition(i, *_):
        tested.append(i + 1)
        return i < 3

    def body(*_):
        inner = g.while_loop(lambda y: y[0, 0] < 8, lambda y: y * 2, [x])[0]
        return tested[0], x, x + x, 7, g.cond(is_big, lambda: x, lambda: -x), inner

    ends = g.while_loop(condition, body, [0, -x, x, 0, -x, x])
    return list(zip(ends, [np.int32(3), X, X * 2, np.int32(7), X, X * 8], strict=True))


def growing_loop(g, x):
    def double(rows):
        return g.op("ConcatV2", [rows, rows], 0)

    (tall,) = g.while_loop(lambda rows: height(g, rows) < 4, double, [x[0][None]], [(None, 2)])
    return [(tall, np.tile(X[0], (4, 1)))]


def tensor_arrays(g, x):
    def array(size, **options):
        return g.tensor_array("float32", size, clear_after_read=False, **options)

    rows = array(height(g, x)).unstack(x)
    pieces = array(2, identical_element_shapes=False).split(x, [1, 3])
    grown = array(0, dynamic_size=True).write(0, [1, 2]).write(height(g, x) - 2, x[0])
    return [
        (rows.read(2), X[2]),
        (rows.gather([3, 0]), X[[3, 0]]),
        (rows.concat(), X.ravel()),
        (rows.size(), np.int32(4)),
        (array(4).scatter([3, 2, 1, 0], x).stack(), X[::-1]),
        (pieces.read(1), X[1:]),
        (pieces.concat(), X),
        (array(2).split(x, g.constant([2, 2])).stack(), X.reshape(2, 2, 2)),
        (grown.stack(), np.float32([[1, 2], [0, 0], [1, 2]])),
    ]


def arrays_in_loops(g, x):
    def running_sums(count):
        rows = g.tensor_array("float32", 4).unstack(x)

        def step(i, total, sums):
            total += rows.read(i)
            kept = g.cond(i > 0, lambda: sums.write(i, total), lambda: sums.write(i, -total))
            return i + 1, total, kept

        start = {"i": 0, "total": np.zeros(2, np.float32), "sums": g.tensor_array("float32", count)}
        return g.while_loop(lambda i, *_: i < count, step, start)[2].stack()

    expected = X.cumsum(0) * np.float32([[-1], [1], [1], [1]])
    return [(running_sums(height(g, x)), expected), (running_sums(0), expected[:0])]


def variables(g, x):
    total, calls = g.variable([0, 0], "float32"), g.variable(10)
    before = calls.assign_sub(10)

    def step(i):
        with g.control_dependencies([before]):
            counted = calls.assign_add(1)
        added = g.cond(i > 0, lambda: total.assign_add(x[i]), lambda: total.assign(-x[0]))
        with g.control_dependencies([counted, added]):
            return i + 1

    with g.control_dependencies(g.while_loop(lambda i: i < 4, step, [0])):
        return [(total + 0, X[1:].sum(0) - X[0]), (calls * 1, np.int32(4))]


def ref_variables(g, x):
    total = g.op("VariableV2", dtype="float32", shape=[])

    def step(i):
        with g.control_dependencies(
            [g.cond(i > 0, lambda: g.op("AssignAdd", total, x[i, 0]), lambda: 0)]
        ):
            return i + 1

    with g.control_dependencies([g.op("Assign", total, 100)]):
        done = g.while_loop(lambda i: i < 4, step, [0])
    with g.control_dependencies(done):
        return [(total + 0, np.float32(115))]


GRAPHS = [
    arithmetic,
    bits,
    indexing,
    any_op,
    branches,
    nested_loops,
    loops_in_branches,
    bodies_that_use_no_variable,
    growing_loop,
    tensor_arrays,
    arrays_in_loops,
    variables,
    ref_variables,
]


def assert_results(pairs, results):
    for (tensor, expected), result in zip(pairs, results, strict=True):
        assert result.dtype == expected.dtype, tensor
        np.testing.assert_array_equal(result, expected, repr(tensor), strict=True)
        if tensor.shape is not None:
            sizes = zip(tensor.shape, result.shape, strict=True)
            assert all(dim in (None, size) for dim, size in sizes), tensor
