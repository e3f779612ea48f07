"""What holds for every op."""

import runpy
from pathlib import Path

from framewalk.graph.signatures import signature_of
from framewalk.ops.registry import all_ops, keywords_of
from tests.ops.harness import OpGraph, model_of


def test_kernels_and_rules_ask_only_for_attributes_that_their_ops_have():
    for name, op in all_ops().items():
        offered = {"op", "context", *signature_of(name).attr_kinds}
        for function in filter(None, (op.kernel, op.rule)):
            required = {key for key, is_required in keywords_of(function).items() if is_required}
            assert required <= offered, name


def test_an_attribute_from_a_later_tensorflow_is_passed_over_with_a_warning():
    graph_def = OpGraph("Neg", [1.0], {}).graph_def()
    graph_def.node[-1].attr["saturate"].b = True
    model = model_of(graph_def)
    assert model.run(["op"]) == [-1]
    assert ["saturate" in problem.message for problem in model.check()] == [True]


def test_the_manual_lists_the_ops_that_run():
    script = runpy.run_path(Path(__file__).parents[2] / "packaging" / "generate_op_list.py")
    assert script["PAGE"].read_text("utf-8") == script["page"]()
