import numpy as np

from framewalk.analysis import interface
from framewalk.builder import GraphBuilder
from framewalk.loaded_model import LoadedModel


def graph_of(builder, folder):
    builder.write(folder / "graph.pb")
    return LoadedModel.read(folder / "graph.pb").file.graph


def exported_from_training():
    graph = GraphBuilder()
    x = graph.placeholder("float32", (None, 2), name="x")
    weight = graph.constant(np.float32(2), name="weight")
    scaled = graph.op("Mul", x, weight, name="layer/scaled")
    graph.op("L2Loss", weight, name="penalty")  # no input leads to it
    graph.op("Shape", scaled, name="layer/unused")
    graph.op("Identity", scaled, name="short")
    graph.op("Identity", graph.op("Relu", scaled, name="layer/relu"), name="long")
    graph.save("checkpoint", {"weight": weight})
    return graph


def test_results_come_before_what_is_left_over(tmp_path):
    graph = graph_of(exported_from_training(), tmp_path)
    assert interface.suggested_outputs(graph) == ["long:0", "short:0", "layer/unused:0"]
    assert interface.likely_outputs(graph) == ["long:0", "short:0"]


def test_a_saver_is_offered_as_a_target_that_needs_a_folder(tmp_path):
    graph = graph_of(exported_from_training(), tmp_path)
    assert interface.suggested_targets(graph) == ["save"]
    assert interface.writes_files(graph, ["save"]) and not interface.writes_files(graph, ["long"])


def test_a_fed_tensor_hides_the_placeholders_before_it(tmp_path):
    graph = graph_of(exported_from_training(), tmp_path)
    assert interface.required_inputs(graph, ["long"]) == ["x:0"]
    assert interface.required_inputs(graph, ["long"], fed=["layer/scaled"]) == []
