import numpy as np
import pytest

from framewalk import GraphBuilder
from framewalk.analysis.caveats import caveats_of, model_notes
from framewalk.formats.graph_defs import library_of
from framewalk.session import Session
from tests.compare.pairs import calling
from tests.internals import loaded


def caveats(model, path="out"):
    opened = loaded(model)
    return caveats_of(opened.site(path), opened.infer())


@pytest.mark.parametrize(
    ("dtype", "length", "has_one"),
    [
        ("float16", 5000, True),
        ("float16", None, True),
        ("float16", 2, False),
        ("float32", 9, False),
    ],
)
def test_a_sum_has_a_caveat_if_it_may_be_long_and_in_float16(dtype, length, has_one):
    g = GraphBuilder()
    g.op("Sum", g.placeholder(dtype, [length, 3]), 0, name="out")
    assert ["65,504" in text for text in caveats(g.model())] == [True] * has_one
    assert g.model().check() == []


@pytest.mark.parametrize(
    ("source", "target", "count"),
    [("float32", "uint8", 1), ("float32", "int32", 0), ("int32", "uint8", 0)],
)
def test_a_cast_has_a_caveat_if_it_may_saturate(source, target, count):
    g = GraphBuilder()
    g.op("Cast", np.zeros(3, source), DstT=target, name="out")
    assert len(caveats(g.model())) == count


@pytest.mark.parametrize("compiled", [False, True])
def test_a_compiled_function_is_noted_on_its_nodes_and_for_the_model(compiled):
    model = calling("f", "Neg")
    graph = loaded(model).graph
    library_of(graph).function_defs["f"].attr["_XlaMustCompile"].b = compiled
    assert ["XLA" in text for text in caveats(model, "out/y")] == [True] * compiled
    assert ["(f) with jit_compile" in note for note in model_notes(graph)] == [True] * compiled
    assert [it.text for it in Session(loaded(model)).events.messages] == model_notes(graph)
