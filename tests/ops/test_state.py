"""State ops that today's TensorFlow no longer writes, or that give no array to compare."""

import numpy as np
import pytest

from framewalk import FramewalkError
from framewalk.schemas import message_class
from tests.internals import loaded
from tests.ops.harness import add_node, model_of

ROWS = np.float32([[1, 2], [3, 4], [5, 6]])


def graph_with(**constants):
    graph = message_class("GraphDef")()
    for name, value in constants.items():
        add_node(graph, name, "Const", dtype=value.dtype.name, value=np.asarray(value))
    return graph


def test_the_first_version_of_tensor_arrays():
    graph = graph_with(size=np.int32(4), last=np.int32(3), flow=np.float32(0), rows=ROWS)
    add_node(graph, "array", "TensorArray", "size", dtype="float32", clear_after_read=False)
    add_node(graph, "filled", "TensorArrayUnpack", "array", "rows", "flow", T="float32")
    add_node(graph, "zero", "Const", dtype="int32", value=np.array(0, np.int32))
    add_node(graph, "first", "TensorArrayRead", "array", "zero", "filled", dtype="float32")
    add_node(graph, "full", "TensorArrayWrite", "array", "last", "first", "filled", T="float32")
    add_node(graph, "all", "TensorArrayPack", "array", "full", dtype="float32")
    model = model_of(graph)
    np.testing.assert_array_equal(model.run(["all"])[0], ROWS[[0, 1, 2, 0]])
    assert loaded(model).infer()["all"].shape == (4, 2)


def test_an_assignment_goes_through_ref_select():
    graph = graph_with(rows=ROWS)
    add_node(graph, "index", "Placeholder", dtype="int32")
    for name in "ab":
        add_node(graph, name, "VariableV2", dtype="float32", shape=(3, 2))
    add_node(graph, "chosen", "RefSelect", "index", "a", "b", T="float32", N=2)
    add_node(graph, "assign", "Assign", "chosen", "rows", T="float32")
    model = model_of(graph)
    model.run([], {"index": 1}, ["assign"])
    np.testing.assert_array_equal(model.run(["b"])[0], ROWS)
    with pytest.raises(FramewalkError, match="has no value"):
        model.run(["a"])
    with pytest.raises(FramewalkError, match="out of range"):
        model.run(["assign"], {"index": -1})


@pytest.mark.parametrize(("devices", "index"), [(["GPU", "CPU"], 1), (["GPU", "TPU"], 2)])
def test_device_index_picks_the_cpu_or_else_the_default(devices, index):
    graph = graph_with()
    add_node(graph, "index", "DeviceIndex", device_names=devices)
    assert model_of(graph).run(["index"]) == [index]


def test_a_datasets_handle_does_not_take_the_shape_of_its_elements():
    graph = graph_with(rows=ROWS)
    element = {"output_shapes": [(2,)]}
    add_node(graph, "data", "TensorSliceDataset", "rows", Toutput_types=["float32"], **element)
    add_node(graph, "iterator", "AnonymousIterator", output_types=["float32"], **element)
    add_node(graph, "next", "IteratorGetNext", "iterator", output_types=["float32"], **element)
    types = loaded(model_of(graph)).infer()
    assert [types[name].shape for name in ("data", "iterator", "next")] == [(), None, (2,)]


def test_a_generic_function_is_refused_by_name():
    graph = graph_with(rows=ROWS)
    function = graph.library.function.add(ret={"y": "neg:y:0"})
    function.signature.name = "Negate"
    function.signature.attr.add(name="T", type="type")
    function.signature.input_arg.add(name="x", type_attr="T")
    function.signature.output_arg.add(name="y", type_attr="T")
    function.node_def.add(name="neg", op="Neg", input=["x"]).attr["T"].placeholder = "T"
    graph.node.add(name="call", op="Negate", input=["rows"]).attr["T"].type = 1
    with pytest.raises(FramewalkError, match="leaves T to its caller") as caught:
        model_of(graph).run(["call"])
    assert caught.value.node == "call"
