"""Each gradient rule against finite differences. tests/oracle holds them to TensorFlow's."""

import pytest

from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Trait
from framewalk.ops import registry
from framewalk.ops.gradients.backward import no_rule
from tests.ops.gradient_cases import CASES, CONVENTIONS, assert_slope
from tests.ops.harness import model_of


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(CONVENTIONS)])
def test_a_rule_gives_the_slope(name):
    case = CASES[name]()
    model = model_of(case.graph_def)
    for wrt, gradient in case.gradients().items():
        assert_slope(gradient, lambda feeds: model.run(["loss"], feeds)[0], case.feeds, wrt)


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
