from tests.gui.panels.reach import click_item, rows, run_example


def stop_at(user, example, node):
    user.open_example(example)
    user.find(node)
    user.press("Ctrl+F10", "F2")
    return user.panel("what-if")


def test_the_original_is_kept_compared_and_returned_to(user):
    panel = stop_at(user, "counter", "count/add")
    original, position = user.run, user.run.position
    user.type("New value", "value + 100")
    user.press("Return", "F5")
    assert user.run.now.value("sum") == 145
    assert ["Output sum", "not reached", "145", ""] in rows(panel.table)

    timeline = user.window.context.view.areas.panel("timeline")
    assert "count/add = value + 100 in iteration 0" in timeline.which_run.text()
    user.click(timeline.switch)
    assert (user.run, original.position) == (original, position)
    user.press("F5")
    assert ["Output sum", "45", "145", "45 against 145"] in rows(panel.table)

    user.press("Shift+F2")
    assert user.run.now.value("sum") == 145
    user.click(timeline.discard)
    assert user.run is original and not timeline.banner.isVisible()


def test_flipping_a_predicate_takes_the_other_way(user):
    panel = stop_at(user, "counter", "below_limit")
    user.press("F8", "F8", "F8")
    user.click(panel.flip)
    user.press("F5")
    assert user.run.now.value("sum") == 0 + 1 + 2


def test_one_element_is_changed_and_a_bad_value_changes_nothing(user):
    panel = stop_at(user, "nan_loop", "new_level")
    original = user.run
    user.type("New value", "[1, 2]")
    user.click(panel.apply)
    assert "does not fit" in panel.error.text() and user.run is original
    user.type("New value", "50")
    user.type("Index", "1")
    user.click(panel.apply)
    assert user.run.now.value("new_level")[1:].tolist() == [50, 6]


def test_the_tutorial_cures_its_nan(user):
    run_example(user, "nan_loop")
    user.click(user.panel("tensor").trace)
    click_item(user, user.panel("explain").chain, -1)
    user.find("new_level")
    user.press("F2")
    user.type("New value", "0")
    user.type("Index", "1")
    user.press("Return", "F5")
    assert ["Output water_left", "NaN", "6.88757"] in [
        row[:3] for row in rows(user.panel("what-if").table)
    ]
    assert "10 of 60 differ; [11, 1] is NaN against 0.0" in [
        row[3] for row in rows(user.panel("what-if").table)
    ]


def test_a_new_run_forgets_the_what_if(user):
    panel = stop_at(user, "counter", "below_limit")
    user.click(panel.flip)
    user.press("Ctrl+Shift+F5")
    assert user.run.now.value("sum") == 45 and not panel.table.isVisible()
