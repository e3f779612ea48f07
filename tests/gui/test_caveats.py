from framewalk.builder import GraphBuilder


def test_the_inspector_says_where_tensorflow_may_differ(user):
    graph = GraphBuilder()
    total = graph.op("Sum", graph.placeholder("float16", (5000, 3), name="x"), 0, name="total")
    graph.op("Neg", total, name="negated")
    user.open_graph(graph)
    for node, has_caveat in ("total", True), ("negated", False):
        user.find(node)
        text = user.panel("inspector").page.toPlainText()
        assert ("running total in float16" in text) == has_caveat
