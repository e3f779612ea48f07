"""The layered layout of one group."""

from framewalk.layout.layered import BORDER, Block, LayeredGraph, Wire, arrange


def block(inlets, outlets, width=100.0):
    return Block(width, 30.0, (0.0,) * inlets, (16.0,) * outlets)


def test_a_chain_of_blocks_of_any_width_is_straight():
    blocks = (block(0, 1), block(1, 1, 240.0), block(1, 1, 60.0))
    wires = (Wire(0, 0, 1, 0), Wire(1, 0, 2, 0), Wire(2, 0, BORDER, 0))
    routes = arrange(LayeredGraph(blocks, wires)).routes
    assert {x for route in routes for x, _ in route} == {120.0}


def test_wires_that_need_not_cross_do_not():
    pairs = [(0, 7), (1, 5), (2, 4), (3, 6), (0, 5), (2, 6)]
    sources = [block(0, 1)] * 4
    targets = [block(sum(target == index for _, target in pairs), 0) for index in range(4, 8)]
    wires = tuple(
        Wire(source, 0, target, sum(other == target for _, other in pairs[:index]))
        for index, (source, target) in enumerate(pairs)
    )
    routes = arrange(LayeredGraph((*sources, *targets), wires)).routes
    ends = [end for _, end in sorted((route[0][0], route[-1][0]) for route in routes)]
    assert ends == sorted(ends)


def test_a_source_sits_just_above_its_reader():
    blocks = (block(0, 1), block(1, 1), block(0, 1), block(2, 0))
    wires = (Wire(0, 0, 1, 0), Wire(1, 0, 3, 0), Wire(2, 0, 3, 1))
    corners = arrange(LayeredGraph(blocks, wires)).corners
    assert corners[2][1] == corners[1][1]


def test_blocks_without_wires_fill_a_rectangle():
    arrangement = arrange(LayeredGraph((block(0, 0),) * 40, ()))
    assert arrangement.width < 4 * arrangement.height


def test_a_minor_wire_bends_so_that_the_other_runs_straight():
    blocks = (block(0, 1), block(0, 1), block(2, 0))
    for minor in (0, 1):
        wires = tuple(Wire(source, 0, 2, source, is_minor=source == minor) for source in (0, 1))
        routes = arrange(LayeredGraph(blocks, wires)).routes
        assert len({round(x, 2) for x, _ in routes[1 - minor]}) == 1


def test_a_chain_of_wide_groups_does_not_drift_sideways():
    group = Block(1000.0, 300.0, (50.0,), (950.0,), has_fixed_ports=True)
    wires = tuple(Wire(index, 0, index + 1, 0) for index in range(5))
    assert arrange(LayeredGraph((group,) * 6, wires)).width == 1000
