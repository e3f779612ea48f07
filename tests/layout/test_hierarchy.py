"""What is folded, grouped and set aside."""

import pytest

from framewalk import GraphBuilder
from framewalk.layout.aside import DEFAULT_ASIDE, Aside
from framewalk.layout.captions import closed_caption, group_title
from framewalk.layout.diagram import lay_out
from framewalk.layout.grouping import MAX_CHILDREN
from framewalk.layout.hierarchy import Hierarchy
from framewalk.layout.items import Flow, Kind
from tests.internals import loaded
from tests.layout import graphs
from tests.layout.graphs import attr, body_of, calls, function, library_of, scalar


def outline(hierarchy, group):
    return [(child.kind, child.title) for child in hierarchy.children(group)]


def lines_of(hierarchy, path):
    return [line.text for line in closed_caption(hierarchy.home(path), hierarchy).lines]


def tf1_counter():
    graph = GraphBuilder()
    n = graph.placeholder("int32", (), name="n")
    graph.while_loop(lambda i: i < n, lambda i: i + 1, {"i": 0})
    return loaded(graph.model()).root


@pytest.mark.parametrize("counter", [tf1_counter, graphs.tf2_counter])
def test_both_dialects_give_the_same_loop(counter):
    hierarchy = Hierarchy(counter())
    assert outline(hierarchy, hierarchy.groups["loop:while"]) == [
        (Kind.VARIABLE, "i"),
        (Kind.CAPTURE, "n"),
        (Kind.SECTION, "condition"),
        (Kind.SECTION, "body"),
    ]
    back = [edge for edge in lay_out(hierarchy, {"loop:while"}).edges if edge.flow is Flow.BACK]
    assert [(edge.source.site.node.op, edge.target.title) for edge in back] == [("AddV2", "i")]


def test_a_variables_plumbing_folds_into_its_row():
    root = tf1_counter()
    row = Hierarchy(root).home("while/i")
    ops = sorted(root.site_at(path).node.op for path in row.paths)
    assert ops == ["Const", "Enter", "Exit", "Identity", "Merge", "NextIteration", "Switch"]


def test_the_raw_view_has_a_box_for_every_node():
    root = loaded(graphs.tf1_counter().model()).root
    hierarchy = Hierarchy(root, raw=True)
    assert all(hierarchy.home(name).paths == (name,) for name in root.graph.nodes)


@pytest.mark.parametrize(
    ("make", "key"),
    [
        (lambda: loaded(graphs.tf1_counter().model()).root, "conditional:while/cond"),
        (graphs.tf2_choice, "conditional:cond"),
    ],
)
def test_a_conditional_shows_its_predicate_branches_and_result(make, key):
    hierarchy = Hierarchy(make())
    first, *branches, last = outline(hierarchy, hierarchy.groups[key])
    assert (first, last[0]) == ((Kind.PREDICATE, "if"), Kind.RESULT)
    assert sorted(title for _, title in branches) == ["else", "then"]


def test_the_pivots_of_tf_cond_fold_into_the_predicate():
    root = body_of(
        *("p Placeholder", "x Placeholder", "cond/Switch Switch p p", "cond/pred_id Identity p"),
        *("cond/switch_t Identity cond/Switch:1", "cond/switch_f Identity cond/Switch"),
        *("cond/Neg/Switch Switch x cond/pred_id", "cond/Neg Neg cond/Neg/Switch:1"),
        ("cond/zero Const ^cond/switch_f", scalar(0)),
        "cond/Merge Merge cond/zero cond/Neg",
    )
    hierarchy = Hierarchy(root)
    assert len(hierarchy.home("cond/pred_id").paths) == 4
    assert hierarchy.home("cond/Neg").parent.title == "then"
    assert hierarchy.home("cond/zero").parent.title == "else"
    assert hierarchy.home("cond/Neg/Switch") is hierarchy.home("cond/Neg")


def test_weights_and_constants_fold_into_each_reader():
    shape = attr("shape", "shape { dim { size: 3 } dim { size: 4 } }")
    root = body_of(
        "x Placeholder",
        ("w VariableV2", f"{shape} {attr('dtype', 'type: DT_FLOAT')}"),
        *("w/read Identity w", "first MatMul x w/read", "second MatMul first w/read"),
        ("add/y Const", scalar(7)),
        "add AddV2 second add/y",
    )
    hierarchy = Hierarchy(root)
    assert len(hierarchy.children(hierarchy.top)) == 4
    assert lines_of(hierarchy, "first") == lines_of(hierarchy, "second") == ["w f32[3,4]"]
    assert lines_of(hierarchy, "add") == ["y = 7"]


def test_a_folded_constant_hands_its_control_edge_to_its_reader():
    root = body_of("check NoOp", ("c Const ^check", scalar(1)), "y Neg c")
    links = [(link.source.path, link.target.path, link.flow) for link in Hierarchy(root).links]
    assert links == [("check", "y", Flow.CONTROL)]


def test_a_slice_reads_as_a_subscript():
    graph = GraphBuilder()
    x = graph.placeholder("float32", (4, 5, 6), name="x")
    masks = {"begin_mask": 1, "end_mask": 4, "shrink_axis_mask": 2}
    graph.op("StridedSlice", x, [0, -1, 1], [2, 0, 0], [1, 1, 2], name="part", **masks)
    assert lines_of(Hierarchy(loaded(graph.model()).root), "part") == ["x[:2, -1, 1::2]"]


def bookkeeping():
    return body_of(
        *("x Placeholder", "v VariableV2", "v/random RandomUniform", "v/Assign Assign v v/random"),
        *("init NoOp ^v/Assign", "loss Mul x v", "tag Const", "summary ScalarSummary tag loss"),
        *("save/Const Const", "save/SaveV2 SaveV2 save/Const v", "gradients/g Mul x loss"),
        "update ApplyGradientDescent v gradients/g",
    )


def test_bookkeeping_is_set_aside_but_not_the_model_that_it_reads():
    assert Hierarchy(bookkeeping(), aside=frozenset(Aside)).set_aside == {
        **dict.fromkeys(["v/random", "v/Assign", "init"], Aside.INITIALISERS),
        **dict.fromkeys(["tag", "summary"], Aside.SUMMARIES),
        **dict.fromkeys(["save/Const", "save/SaveV2"], Aside.SAVERS),
        **dict.fromkeys(["gradients/g", "update"], Aside.GRADIENTS),
    }
    assert Hierarchy(bookkeeping(), aside=DEFAULT_ASIDE).home("update")


def test_a_graph_of_nothing_but_bookkeeping_is_shown():
    assert Hierarchy(body_of("save/Const Const", "save/SaveV2 SaveV2 save/Const")).home(
        "save/SaveV2"
    )


def test_a_scope_that_feeds_and_reads_a_sibling_is_cut_in_two():
    root = body_of("a/1 Neg", "a/2 Neg a/1", "b Neg a/2", "a/3 Neg b", "a/4 Neg a/3")
    hierarchy = Hierarchy(root)
    assert [child.path for child in hierarchy.children(hierarchy.top)] == ["a", "b", "a"]
    assert "part 2 of 2" in closed_caption(hierarchy.home("a/4").parent, hierarchy).detail


def test_a_huge_scope_opens_as_a_few_dozen_boxes():
    hierarchy = Hierarchy(graphs.chain(3000, lambda _: "model/"))
    diagram = lay_out(hierarchy, hierarchy.first_view)
    assert 3 < len(diagram.boxes) <= MAX_CHILDREN
    assert group_title(hierarchy.home("model/n0").parent, hierarchy).startswith("n0 → n")


def test_a_hub_gives_its_edges_up_for_notes():
    hierarchy = Hierarchy(body_of("rate Placeholder", *(f"n{i} Neg rate" for i in range(30))))
    diagram = lay_out(hierarchy, set())
    notes = {
        box.item.path: [line.text for line in box.caption.lines] for box in diagram.boxes.values()
    }
    assert not any(edge.is_routed for edge in diagram.edges)
    assert (notes["rate"], notes["n7"]) == (["↓ to 30 boxes"], ["↑ from rate"])


def test_recursive_and_missing_functions_stay_plain_ops():
    again = function("f", ["x"], ["call:output:0"], ("call PartitionedCall x", calls(f="f")))
    root = body_of(
        "x Placeholder",
        ("call PartitionedCall x", calls(f="f")),
        ("lost PartitionedCall x", calls(f="gone")),
        library=library_of(again),
    )
    hierarchy = Hierarchy(root)
    kinds = [hierarchy.home(path).kind for path in ("call", "call/call", "lost")]
    assert kinds == [Kind.CALL, Kind.OP, Kind.OP]
    assert hierarchy.home("call/call/call/x") is hierarchy.home("call/call")


def test_names_nested_very_deeply_are_drawn():
    hierarchy = Hierarchy(graphs.chain(1200, lambda index: "s/" * index))
    assert len(lay_out(hierarchy, set(hierarchy.groups)).edges) == 1200


def test_a_closed_group_names_its_loops_and_its_layers():
    hierarchy = Hierarchy(
        body_of(
            "x Placeholder",
            "net/a MatMul x x",
            "net/b MatMul net/a x",
            ("net/while While net/b", calls(cond="same", body="same")),
            library=library_of(function("same", ["x"], ["Neg:y:0"], "Neg Neg x")),
        )
    )
    caption = closed_caption(hierarchy.find("net"), hierarchy)
    assert [line.text for line in caption.lines] == ["1 loop · 2 × MatMul"]


def test_inputs_and_outputs_go_by_their_names():
    hierarchy = Hierarchy(body_of("x Placeholder", "copy Identity x", "y Identity copy"))
    titles = [closed_caption(hierarchy.home(name), hierarchy).title for name in ("x", "copy", "y")]
    assert titles == ["x", "Identity", "y"]


def test_unread_shapes_are_gathered_but_not_one_that_is_used():
    layers = [f"net/n{index} Neg x" for index in range(100)]
    shapes = [f"Shape_{index} Shape x" for index in range(6)]
    hierarchy = Hierarchy(body_of("x Placeholder", *layers, *shapes, "y Reshape x Shape_0"))
    assert hierarchy.home("Shape_0").parent is hierarchy.top
    gathered = hierarchy.home("Shape_1").parent
    assert (gathered.title, gathered.size) == ("Unread values", 5)
