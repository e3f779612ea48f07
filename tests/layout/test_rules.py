"""The layout's rules, held over random graphs with random groups open."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from framewalk.layout.diagram import lay_out
from framewalk.layout.grouping import MAX_CHILDREN
from framewalk.layout.hierarchy import Hierarchy
from framewalk.layout.items import Flow, Kind
from framewalk.layout.layered import arrange
from tests.layout import graphs, rules

seeded = settings(
    max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


def opened_at_random(hierarchy, random):
    share = random.choice([0.5, 0.9, 1])
    return {key for key in hierarchy.groups if random.random() < share}


@seeded
@given(graphs.programs(), st.booleans(), st.randoms())
def test_sound_graphs_keep_the_rules(root, raw, random):
    hierarchy = Hierarchy(root, raw)
    diagram = lay_out(hierarchy, opened_at_random(hierarchy, random))
    rules.check_every_node_is_accounted_for(hierarchy)
    rules.check_diagram(hierarchy, diagram)
    for edge in filter(rules.leads_back, diagram.edges):
        assert any(group.kind is Kind.LOOP for group in edge.target.ancestors())
        assert raw or edge.target.kind is Kind.VARIABLE


@settings(seeded, max_examples=150)
@given(graphs.tangles(), st.booleans(), st.randoms())
def test_broken_graphs_are_drawn_by_the_same_rules(root, raw, random):
    hierarchy = Hierarchy(root, raw)
    rules.check_every_node_is_accounted_for(hierarchy)
    rules.check_diagram(hierarchy, lay_out(hierarchy, opened_at_random(hierarchy, random)))


@settings(seeded, max_examples=8)
@given(graphs.wide_graphs(), st.randoms())
def test_large_scopes_are_cut_into_parts_that_keep_the_rules(root, random):
    hierarchy = Hierarchy(root)
    diagram = lay_out(hierarchy, opened_at_random(hierarchy, random))
    assert all(len(hierarchy.children(i)) <= MAX_CHILDREN for i in hierarchy.walk(hierarchy.top))
    assert not any(edge.flow is Flow.BACK for edge in diagram.edges)
    rules.check_diagram(hierarchy, diagram)


@settings(seeded, max_examples=20)
@given(graphs.programs())
def test_the_layout_is_the_same_every_time(root):
    results = []
    for _ in range(2):
        arrange.cache_clear()
        hierarchy = Hierarchy(root)
        results.append(rules.geometry_of(lay_out(hierarchy, set(hierarchy.groups))))
    assert results[0] == results[1]
