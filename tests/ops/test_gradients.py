"""Each gradient rule against finite differences. tests/oracle holds them to TensorFlow's."""

import numpy as np
import pytest

from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Trait
from framewalk.ops import registry
from framewalk.ops.gradients.backward import no_rule
from tests.ops.gradient_cases import CASES
from tests.ops.harness import model_of

# By convention, their gradients are not their slopes.
CONVENTIONS = ("StopGradient", "FakeQuant", "QuantizeAndDequantize", "Cholesky")


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(CONVENTIONS)])
def test_a_rule_gives_the_slope(name):
    case, rng = CASES[name](), np.random.default_rng(1)
    model = model_of(case.graph_def)
    for wrt, gradient in case.gradients().items():
        value = case.feeds[wrt]
        assert (gradient.dtype, gradient.shape) == (value.dtype, value.shape)
        step, tolerance = (1e-3, 5e-3) if value.dtype == np.float32 else (1e-6, 1e-6)
        way = rng.uniform(-1, 1, value.shape)
        if value.dtype.kind == "c":
            way = way + 1j * rng.uniform(-1, 1, value.shape)
        ends = [np.asarray(value + sign * step * way, value.dtype) for sign in (1, -1)]
        above, below = (model.run(["loss"], case.feeds | {wrt: end})[0] for end in ends)
        slope = np.vdot(gradient, ends[0] - ends[1]).real / (2 * step)
        assert slope == pytest.approx((above - below) / (2 * step), tolerance, tolerance), wrt


def test_no_rule_goes_untried(monkeypatch):
    rules = {name: it.gradient for name, it in registry.all_ops().items()}
    rules = {name: rule for name, rule in rules.items() if rule is not None}
    untried = set()

    def watched(name, argument, derivative):
        if derivative in (None, no_rule) or Trait.COPIES in TENSORFLOW.meaning(name).traits:
            return derivative
        untried.add((name, argument))
        return lambda step: (untried.discard((name, argument)), derivative(step))[1]

    for name, rule in rules.items():
        watching = tuple(watched(name, *it) for it in enumerate(rule))
        monkeypatch.setitem(registry._GRADIENTS, name, watching)
    present = set()
    for make in CASES.values():
        make().gradients()
        present |= {node.op for node in make().graph_def.node}
    assert (sorted(untried), sorted(rules.keys() - present)) == ([], [])
