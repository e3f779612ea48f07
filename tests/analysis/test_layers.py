"""Layers and loop variables, as a reader would name them."""

import json

import pytest

import framewalk
from framewalk.graph import loops
from framewalk.graph.loop_names import argument_name, titled_variables
from framewalk.schemas import message_class
from tests.exports import DEFAULT, network, write_export
from tests.graphs import COUNTING, from_text
from tests.internals import loaded


def test_a_layer_has_its_ends_and_its_weights():
    layers = loaded(network().model()).layers
    assert [(it.path, it.inputs, it.outputs, it.parameter_count) for it in layers.main] == [
        ("net/first", ["x:0"], ["net/first/Add:0"], 16),
        ("net/act", ["net/first/Add:0"], ["net/act/Relu:0"], 0),
        ("net/last", ["net/act/Relu:0"], ["net/last/MatMul:0"], 4),
    ]
    assert layers.parameter_count == layers.at("net").parameter_count == 20
    assert layers.around("net/act/Mul") is layers.named("act")
    assert layers.at("ne") is layers.named("absent") is None


def test_a_graph_without_weights_has_no_main_layers():
    assert loaded(from_text(COUNTING)).layers.main == []


@pytest.mark.parametrize("is_beside", [False, True])
def test_a_layer_has_the_class_that_the_file_states(tmp_path, is_beside):
    folder = write_export(tmp_path)
    saved = message_class("SavedModel").FromString((folder / "saved_model.pb").read_bytes())
    texts = ["{", "[]", json.dumps({"name": "square", "class_name": "Lambda"})]
    beside = message_class("SavedMetadata", "third_party.tensorflow.python.keras.protobuf")()
    for text in texts:
        inline = saved.meta_graphs[0].object_graph_def.nodes.add().user_object
        (beside.nodes.add() if is_beside else inline).metadata = text
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    (folder / "keras_metadata.pb").write_bytes(beside.SerializeToString())
    layers = loaded(framewalk.load(folder)).layers
    assert (layers.named("square").kind, layers.named("double").kind) == ("Lambda", "")
    assert layers.named("double").inputs == ["serving_default_tokens:0"]


def test_a_loop_variable_takes_the_key_that_it_ends_in(tmp_path):
    model = loaded(framewalk.load(write_export(tmp_path)))
    loop = loops.while_loop(model.site(f"{DEFAULT}net/while"))
    assert [title for _, title in titled_variables(loop, model.naming)] == ["score", "limit"]
    names = [
        argument_name(model.site(f"{DEFAULT}net/while/body/{it}"), model.naming)
        for it in ("i", "limit")
    ]
    assert names == ["score", "net/square/Mul"]


def test_made_up_names_give_way_and_the_unchanged_come_last():
    model = loaded(
        from_text("""
        n = Placeholder() dtype=int32
        Const = Const() dtype=int32 value=0
        while = While(n, Const, Const, Const) T=int32,int32,int32,int32 cond=test body=step
        total = Identity(while:3) T=int32
        def test(placeholder, placeholder_1, placeholder_2, placeholder_3) -> bool Less:z:0
        Less = Less(placeholder_1, placeholder) T=int32
        def step(a, b, c, d) -> a, add:z:0, cell/mul:z:0, add_1:z:0
        one = Const() dtype=int32 value=1
        add = AddV2(b, one:output:0) T=int32
        cell/mul = Mul(c, b) T=int32
        add_1 = AddV2(d, b) T=int32
        """)
    )
    titled = titled_variables(loops.while_loop(model.site("while")), model.naming)
    assert [title for _, title in titled] == ["counter", "from cell/mul", "total", "n"]


def test_a_debugger_goes_a_layer_at_a_time():
    model = network().model()
    debugger = model.debug(["net/last/MatMul"], {"x": [[1, 2, 3]]})
    stops = []
    for _ in model.layers():
        debugger.step_over_layer()
        stops.append([debugger.node])
    assert stops == [layer.outputs for layer in model.layers()]
    debugger.seek(0)
    debugger.step_over_layer("act")
    assert debugger.value(debugger.node).tolist() == [[14] * 4]
    with pytest.raises(framewalk.FramewalkError, match="do not need net/last"):
        model.debug(["net/act/Relu"], {"x": [[1, 2, 3]]}).step_over_layer("last")
