"""The elements behind a result are those which, if made NaN, would spoil it."""

import numpy as np
import pytest

from framewalk import GraphBuilder
from framewalk.explain.elements import ElementSet, behind
from tests.internals import run_of

ONES = np.ones((2, 3, 4), np.float32)
CHANNELS = np.ones(4, np.float32)
OPS = {
    "broadcast": lambda g, x: g.op("AddV2", x, np.ones((2, 1, 1, 1), np.float32)),
    "activation": lambda g, x: g.op("Elu", x),
    "bias": lambda g, x: g.op("BiasAdd", x, CHANNELS),
    "select": lambda g, x: g.op("SelectV2", [True, False, True, False], x, 0.0),
    "transpose": lambda g, x: g.op("Transpose", x, [2, 0, 1]),
    "slice": lambda g, x: x[1, ::-2],
    "concat": lambda g, x: g.op("ConcatV2", [ONES, x], 1),
    "split": lambda g, x: g.op("Split", 2, x, num_split=2)[1],
    "pad": lambda g, x: g.op("Pad", x, [[0, 0], [1, 0], [0, 1]]),
    "gather": lambda g, x: g.op("GatherV2", x, [[2, 0]], -2),
    "batch gather": lambda g, x: g.op("GatherV2", x, [[3, 0], [1, 1]], 2, batch_dims=1),
    "points": lambda g, x: g.op("GatherNd", x, [[1, 2], [0, 1]]),
    "point": lambda g, x: g.op("GatherNd", x, [1, 2, 3]),
    "scatter": lambda g, x: g.op("TensorScatterUpdate", x, [[1]], ONES[:1]),
    "sum": lambda g, x: g.op("Sum", x, [0, -1]),
    "scan": lambda g, x: g.op("Cumsum", x, 1),
    "scan back": lambda g, x: g.op("Cumsum", x, -1, reverse=True, exclusive=True),
    "softmax": lambda g, x: g.op("Softmax", x),
    "rows": lambda g, x: g.op("BatchMatMulV2", x, ONES[0].T),
    "columns": lambda g, x: g.op("BatchMatMulV2", ONES, x, adj_y=True),
    "einsum": lambda g, x: g.op("Einsum", [x, ONES], equation="abc,adc->dba"),
    "ellipsis": lambda g, x: g.op("Einsum", [x, CHANNELS], equation="a...c,c->...a"),
}


@pytest.mark.parametrize("name", OPS)
def test_exactly_the_elements_that_reach_a_result_are_behind_it(name):
    g = GraphBuilder()
    result = OPS[name](g, g.placeholder("float32", ONES.shape, name="x")).name
    model, spoils = g.model(), []
    for place in range(ONES.size):
        x = ONES.copy()
        x.flat[place] = np.nan
        spoils.append(np.isnan(model.run([result], {"x": x})[0]).ravel())
    debugger = model.debug([result], {"x": ONES})
    debugger.resume()
    output = run_of(debugger).now.output(result)
    for place, expected in enumerate(np.transpose(spoils)):
        found = behind(ElementSet(output, output.value, np.array([place])))
        own = [place for it in found if it.origin.step.path == "x" for place in it.places]
        assert own == np.flatnonzero(expected).tolist()
        assert all(it.is_exact for it in found)
