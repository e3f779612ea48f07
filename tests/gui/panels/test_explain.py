"""From each kind of trouble, the window leads to the cause in three clicks or fewer."""

import pytest

from framewalk.builder import GraphBuilder
from tests.gui import graphs
from tests.gui.panels.reach import click_item, iteration, run_example, run_graph


def go_to_cause(user):
    """The answer is on show without another click. Returns its last line."""
    panel = user.window.context.view.areas.panel("explain")
    assert panel.chain.isVisible()
    click_item(user, panel.chain, -1)
    return panel.chain.currentItem().text()


def looping(step):
    """Four iterations, in which `step` takes and returns an array."""
    g = GraphBuilder()
    start = [0, g.tensor_array("float32", 3, name="slots")]
    _, array = g.while_loop(lambda i, _: i < 4, lambda i, it: (i + 1, step(g, i, it)), start)
    array.stack().named("out")
    return g


def write_twice(g, i, array):
    return array.write(i // 2, 1.0)


def write_past_end(g, i, array):
    return array.write(g.op("Mul", i, 2, name="index"), 1.0)


def read_twice(g, i, array):
    array = array.write(i, 1.0)
    with g.control_dependencies([array.read(0)]):
        return array.write(2 - i, 1.0, name="other")


def check_numerics(g, i, array):
    root = g.op("Sqrt", 1.0 - g.cast(i, "float32"), name="root")
    return array.write(i, g.op("CheckNumerics", root + 1.0, message="checked"))


def assertion(g, i, array):
    with g.control_dependencies([g.op("Assert", g.op("Less", i, 2, name="is_small"), [i])]):
        return array.write(i, 1.0)


@pytest.mark.parametrize(
    ("step", "node", "number", "words"),
    [
        (write_twice, "while/write", 0, "wrote slot 0"),
        (write_past_end, "while/index", 2, "Mul(2, 2) = 4"),
        (read_twice, "while/read", 0, "read and cleared slot 0"),
        (check_numerics, "while/root", 2, "Sqrt(-1)"),
        (assertion, "while/is_small", 2, "Less(2, 2) = false"),
    ],
)
def test_a_failure_leads_to_its_cause(user, step, node, number, words):
    run_graph(user, looping(step))
    assert words in go_to_cause(user)
    assert (user.session.selection.node, user.run.now.step.path) == (node, node)
    assert iteration(user) == number
    click_item(user, user.panel("explain").chain, 0)
    assert user.run.fault is not None


def test_a_dead_output_leads_to_its_predicate(user):
    g = GraphBuilder()
    g.op("Switch", 1.0, g.op("Less", 4, 0, name="is_negative"), name="gate")[1].named("out")
    run_graph(user, g)
    assert "Less(4, 0) = false" in go_to_cause(user)
    assert user.run.now.step.path == "is_negative"


def test_a_dead_value_leads_to_its_predicate_in_that_iteration(user):
    user.open_example("nested_loops")
    user.find("count_step")
    user.press("Ctrl+F10")
    user.find("halve")
    user.click(user.panel("tensor").why_dead)
    assert "Equal(1, 0) = false" in go_to_cause(user)
    assert user.session.selection.node.endswith("is_even") and iteration(user) == 0


def test_a_nan_leads_past_a_harmless_infinity_to_where_it_was_made(user):
    run_example(user, "nan_loop")
    user.click(user.panel("tensor").trace)
    assert "[1] in iteration 11 of drain, from Sqrt(-0.02" in go_to_cause(user)
    assert (user.session.selection.node, iteration(user)) == ("drain/speed", 11)


def test_a_value_leads_back_through_a_slot(user):
    g = GraphBuilder()
    start = [0, g.tensor_array("int32", 3, name="slots")]
    _, array = g.while_loop(
        lambda i, _: i < 3, lambda i, it: (i + 1, it.write(i, g.op("Neg", i, name="minus"))), start
    )
    array.read(1).named("out")
    run_graph(user, g)
    panel = user.panel("explain")
    assert not panel.buttons["fault"].isEnabled()
    user.click(panel.buttons["origin"])
    assert any("wrote it to slot 1" in link.text for link in panel.links)
    assert "Neg(1) = -1" in go_to_cause(user)
    assert (user.session.selection.node, iteration(user)) == ("while/minus", 1)


def test_pausing_an_endless_loop_shows_its_condition(user):
    user.open_graph(graphs.endless())
    user.press("F5", wait=False)
    user.wait_until(lambda: "steps" in user.status and "," in user.status)
    user.press("F6")
    paused_in = iteration(user)
    text = go_to_cause(user)
    assert iteration(user) == paused_in - 4
    assert f"GreaterEqual({paused_in - 4}, 0) gave true" in text


def test_an_answer_goes_with_its_run(user):
    run_graph(user, graphs.overrun())
    panel = user.panel("explain")
    assert panel.links
    user.press("Shift+F5")
    assert not panel.chain.isVisible() and not panel.buttons["origin"].isEnabled()


def test_an_empty_result_leads_to_the_comparison_that_kept_nothing(user):
    g = GraphBuilder()
    g.op("Where", g.op("Greater", [0.25, 0.125], 0.5, name="keep"), name="out")
    run_graph(user, g)
    user.click(user.panel("explain").buttons["empty"])
    assert "The nearest to true was Greater(0.25, 0.5)" in go_to_cause(user)
    assert user.session.selection.node == "keep"


def test_the_cause_of_a_long_chain_is_in_sight(user):
    g = GraphBuilder()
    start = [0, g.op("Neg", 1.0, name="minus")]
    g.while_loop(lambda i, _: i < 20, lambda i, x: (i + 1, x), start)[1].named("out")
    run_graph(user, g)
    panel = user.panel("explain")
    user.click(panel.buttons["origin"])
    assert len(panel.links) == 8 and panel.links[-1].node == "minus"
    assert any("more steps" in link.text for link in panel.links)
    chain = panel.chain
    assert chain.verticalScrollBar().maximum() > 0
    assert chain.viewport().rect().contains(chain.visualItemRect(chain.item(7)).center())
