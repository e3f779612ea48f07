"""A format that exists only here goes through inference, the machine, the debugger and layout."""

import numpy as np
import pytest

from framewalk.debug import survey
from framewalk.errors import UnsupportedError
from framewalk.formats import loading
from framewalk.formats.graph_defs import proto_of
from framewalk.formats.model_file import ModelFile
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.graph import Function, Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Dialect, Role, Trait
from framewalk.layout.composer import PictureRequest, compose
from framewalk.layout.items import Kind
from framewalk.library.model import load
from framewalk.ops import control, shapes
from framewalk.ops.registry import Category, built_in, op
from tests.internals import loaded, run_of

# Its Merge is not TensorFlow's, so code that went by the name would go wrong.
TOY = Dialect(
    "Toy",
    {Role.INPUT: "given", Role.PARAMETER: "parameter", Role.WHILE: "repeat"},
    {Trait.KEEPS_PLACES: "Merge clip"},
)
built_in(("parameter", "repeat"), Category.CONTROL, rule=control.decided_by_inference, dialect=TOY)
op("given", Category.SOURCE, rule=control.declared_shape, dialect=TOY)(control.placeholder)
op("Merge", Category.MATH, rule=shapes.broadcast_shape, dialect=TOY)(np.add)


@op("below", Category.MATH, rule=shapes.scalar_shape, dialect=TOY)
def below(x, *, limit):
    return x.sum() < limit


@op("clip", Category.MATH, rule=shapes.same_shape, dialect=TOY)
def clip(x, low, high):
    return np.clip(x, low, high)


def node(name, kind, *inputs, dtype="float32", **attrs):
    tensors = [source and TensorRef(source) for source in inputs]
    return Node(name, kind, TOY, tensors, attrs=attrs, output_dtypes=[dtype])


def read_toy(location, _tags):
    """Doubles x until its sum reaches 20, and then caps it."""
    library = {}
    for name, result in {
        "test": node("small", "below", "v", dtype="bool", limit=20),
        "step": node("twice", "Merge", "v", "v"),
    }.items():
        graph = Graph([node("v", "parameter", index=0), result], library)
        library[name] = Function(name, graph, ("v",), (TensorRef(result.name),))
    nodes = [
        node("x", "given", shape=(2,)),
        node("cap", "given", shape=()),
        node("loop", "repeat", "x", cond=FunctionRef("test"), body=FunctionRef("step")),
        node("y", "clip", "loop", None, "cap"),
    ]
    return ModelFile(Graph(nodes, library), "Toy", location.graph_file)


FEEDS = {"x": [1, 2], "cap": 10}


@pytest.fixture
def model(tmp_path, monkeypatch):
    reader = loading.Reader(lambda head: head.startswith(b"TOY"), read_toy)
    monkeypatch.setattr(loading, "READERS", (reader, *loading.READERS))
    (tmp_path / "model.toy").write_bytes(b"TOY")
    return load(tmp_path / "model.toy")


def test_it_is_typed_and_checked(model):
    types = model.infer()
    assert str(types["y"]) == str(types["loop/body/twice"]) == "float32[2]"
    assert str(types["loop/cond/small"]) == "bool[]"
    assert model.check() == []
    assert loaded(model).default_fetches() == ["y:0"]


def test_it_runs_with_an_input_left_out(model):
    (y,) = model.run(["y"], FEEDS)
    assert (y.tolist(), y.dtype) == ([8, 10], np.float32)


def test_it_steps_both_ways(model):
    debugger = model.debug(["y"], FEEDS)
    debugger.add_breakpoint("loop/body/twice")
    seen = []
    for move in (debugger.resume, debugger.resume, debugger.resume, debugger.resume_back):
        move()
        seen.append(debugger.value("loop/body/twice").tolist())
    assert seen == [[2, 4], [4, 8], [8, 16], [4, 8]]
    recording = run_of(debugger).recording
    (visit,) = (visit for visit in recording.top.walk() if visit.is_loop)
    assert survey.loop_variables(recording, visit, run_of(debugger).requests.naming) == {
        "loop/cond/v:0": "v"
    }
    assert survey.loop_condition(recording, visit) == TensorRef("loop/cond/small")


def test_its_values_are_explained(model):
    debugger = model.debug(["y"], FEEDS)
    debugger.resume()
    assert debugger.explain("origin", "loop")[-1].node == "loop/body/twice"


def test_it_is_laid_out_as_a_loop(model):
    picture = compose(PictureRequest(loaded(model).root, expand_all=True))
    drawn = {(item.kind, item.path) for item in picture.diagram.boxes}
    assert drawn >= {
        (Kind.LOOP, "loop"),
        (Kind.VARIABLE, "loop/body/v"),
        (Kind.OP, "loop/body/twice"),
        (Kind.OP, "y"),
    }


def test_tensorflows_tools_refuse_it():
    with pytest.raises(UnsupportedError, match="only on a TensorFlow graph"):
        proto_of(node("x", "given"))
