"""Revealing, tracing and colouring."""

import pytest

from framewalk import GraphBuilder
from framewalk.cancellation import Cancelled
from framewalk.layout.aside import Aside
from framewalk.layout.composer import Focus, PictureRequest, compose
from framewalk.layout.shading import ColourBy, NodeCosts
from framewalk.layout.tracing import Trace
from tests.internals import cancelled, loaded
from tests.layout import graphs
from tests.layout.graphs import body_of, scalar

CLOSED = frozenset()


def diamond():
    return body_of(
        *("x Placeholder", "y Placeholder", ("k Const", scalar(2)), "left Mul x k"),
        *("right Mul y k", "sum AddV2 left right", "out Neg sum", "side Neg x"),
    )


def shown(picture):
    return {item.path for item in picture.diagram.boxes}


@pytest.mark.parametrize(
    ("kind", "names", "expected"),
    [
        (Trace.UPSTREAM, ("sum",), "x y left right sum"),
        (Trace.DOWNSTREAM, ("x",), "x left sum out side"),
        (Trace.DOWNSTREAM, ("k",), "left right sum out"),
        (Trace.BETWEEN, ("out", "x"), "x left sum out"),
    ],
)
def test_isolating(kind, names, expected):
    picture = compose(PictureRequest(diamond(), focus=Focus(kind, names, isolates=True)))
    assert shown(picture) == set(expected.split())


@pytest.mark.parametrize(("make", "cause"), [(graphs.tf2_counter, "n"), (graphs.tf2_choice, "p")])
def test_a_condition_feeds_what_it_decides(make, cause):
    assert cause in shown(
        compose(PictureRequest(make(), focus=Focus(Trace.UPSTREAM, ("result",), True)))
    )


def test_revealing_what_is_isolated_away_ends_the_isolation():
    request = PictureRequest(
        diamond(), focus=Focus(Trace.UPSTREAM, ("left",), True), reveal=("side",)
    )
    assert "side" in shown(compose(request))


def test_revealing_opens_the_way_and_brings_back_what_is_set_aside():
    picture = compose(PictureRequest(graphs.tf2_counter(), opened=CLOSED, reveal=("spare/Neg",)))
    assert "spare/Neg" in shown(picture) and "while/body/add" not in shown(picture)
    assert Aside.UNCALLED not in picture.hierarchy.aside


def test_a_change_of_colours_keeps_the_layout():
    root = diamond()
    first = compose(PictureRequest(root))
    assert compose(PictureRequest(root, colour_by=ColourBy.DEVICE), first).diagram is first.diagram


def test_the_work_can_be_cancelled():
    with pytest.raises(Cancelled):
        cancelled().run(lambda: compose(PictureRequest(diamond())))


def tags(picture):
    return {item.path: tag for item, tag in picture.shading.tags.items()}


def test_a_closed_group_takes_the_time_of_all_its_nodes():
    costs = NodeCosts({"while/body/add": 0.002, "while/cond/Less": 0.001, "result": 1e-5}, {})
    request = PictureRequest(
        graphs.tf2_counter(), opened=CLOSED, colour_by=ColourBy.TIME, costs=costs
    )
    picture = compose(request)
    assert tags(picture) == {"while": "3.0 ms", "result": "10 µs"}
    assert picture.shading.legend == {0: "up to 12 µs", 4: "up to 3.0 ms"}


def test_memory_and_dtypes_come_from_the_types_before_a_run():
    graph = GraphBuilder()
    graph.cast(graph.placeholder("float32", (16, 32), name="x"), "uint8", name="bytes")
    model = graph.model()

    def by(colour_by):
        return tags(
            compose(
                PictureRequest(loaded(model).root, colour_by=colour_by, types=loaded(model).infer())
            )
        )

    assert by(ColourBy.MEMORY) == {"x": "2.0 KiB", "bytes": "512 B"}
    assert by(ColourBy.DTYPE) == {"x": "float32", "bytes": "uint8"}
