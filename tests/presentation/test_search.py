"""Search, and the tree of names."""

import pytest

from framewalk import GraphBuilder
from framewalk.presentation.graphs.outline import outline_of
from framewalk.presentation.graphs.searching import search
from tests.internals import loaded
from tests.layout import graphs


@pytest.fixture(scope="module")
def model():
    graph = GraphBuilder()
    x = graph.placeholder("float32", (1, 8, 8, 3), name="image")
    with graph.scope("net"):
        window = {"ksize": (1, 2, 2, 1), "strides": (1, 2, 2, 1)}
        pooled = graph.op("MaxPool", x, name="pool", padding="SAME", **window)
        graph.cast(pooled, "int32", name="pool_index")
    return graph.model()


@pytest.mark.parametrize(
    ("query", "paths"),
    [
        ("POOL", ["net/pool", "net/pool_index"]),
        ("pool_index:0", ["net/pool_index"]),
        ("op:cast", ["net/pool_index"]),
        ("dtype:f32", ["image", "net/pool"]),
        ("shape:[1,4,4,3] dtype:int32", ["net/pool_index"]),
        ("[1,8,8", ["image"]),
        ("attr:padding=SAME", ["net/pool"]),
        ("strides=[1,2,2,1]", ["net/pool"]),
        ("name:cast", []),
        (" ", []),
    ],
)
def test_queries(model, query, paths):
    assert [hit.path for hit in search(loaded(model).root, loaded(model).infer(), query)] == paths


def test_functions_are_searched_whether_called_or_not():
    paths = [hit.path for hit in search(graphs.tf2_counter(), {}, "op:Neg")]
    assert paths == ["result", "spare/Neg"]
    assert search(graphs.tf2_counter(), {}, "add")[0].path == "while/body/add"


def test_results_have_no_cap():
    assert len(search(graphs.chain(3000), {}, "op:Neg")) == 3000


def test_the_outline_lists_scopes_callees_and_spare_functions():
    entries = {entry.title: entry for entry in outline_of(graphs.tf2_counter()).children}
    assert list(entries) == ["n", "zero", "while", "result", "Uncalled functions"]
    inside = entries["while"].children
    assert [entry.path for entry in inside] == ["while/Identity", "while/cond", "while/body"]
    assert inside[2].children[-1].path == "while/body/Identity"
    assert entries["Uncalled functions"].children[0].children[1].path == "spare/Neg"


def test_a_long_outline_is_listed_in_ranges_that_leave_nothing_out():
    ranges = outline_of(graphs.chain(600)).children
    assert [entry.title for entry in ranges] == ["x … n248", "n249 … n498", "n499 … n599"]
    assert sum(len(entry.children) for entry in ranges) == 601


def test_the_end_of_a_path_comes_before_longer_names():
    root = graphs.body_of("a/body/mul_input Placeholder", "a/body/Mul Neg a/body/mul_input")
    assert [hit.path for hit in search(root, {}, "body/mul")] == ["a/body/Mul", "a/body/mul_input"]
