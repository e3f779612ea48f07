"""Names mean the copy of the network that the chosen signature runs."""

import warnings

import pytest

import framewalk
from tests.exports import DEFAULT, SERVE, add_debug_info, write_export
from tests.internals import loaded


@pytest.fixture
def path(tmp_path):
    return write_export(tmp_path / "export")


def stop_at(model, fetch, feed, name):
    debugger = model.debug([fetch], {feed: 1})
    debugger.add_breakpoint(name)
    debugger.resume()
    return debugger.node


@pytest.mark.parametrize("name", ["square/Mul", "net/square/Mul"])
@pytest.mark.parametrize(("key", "prefix"), [(None, DEFAULT), ("serve", SERVE)])
def test_a_shared_name_means_the_chosen_signatures_node(path, key, prefix, name):
    model = framewalk.load(path, signature=key)
    assert stop_at(model, "score", "tokens", name) == f"{prefix}net/square/Mul"


def test_a_run_of_another_signatures_tensors_uses_its_names(path):
    stop = stop_at(framewalk.load(path), "StatefulPartitionedCall:0", "serve_tokens", "square/Mul")
    assert stop == f"{SERVE}net/square/Mul"


@pytest.mark.parametrize("key", ["serve", "serving_default"])
def test_every_name_leads_back_to_its_node(path, key):
    model = loaded(framewalk.load(path, signature=key))
    sites = list(model.naming.sites())
    assert len(sites) * 2 == len(list(model.root.sites()))
    for site in sites:
        assert model.requests.find_node(model.naming.name(site.path)) == site


def test_names_leave_out_wrappers_and_keep_keys(path):
    naming = loaded(framewalk.load(path)).naming
    assert naming.name("StatefulPartitionedCall_1:0") == "score"
    assert naming.name("serving_default_tokens") == "tokens"
    assert naming.name(f"{DEFAULT}net/while:1") == "net/while:1"
    assert naming.name(f"{DEFAULT}net/square") == "net/square"
    assert naming.in_text(f"See {DEFAULT}net/while/body/add.") == "See net/while/body/add."
    assert naming.name(f"{SERVE}net/zero") == f"{SERVE}net/zero"


def test_an_unknown_signature_lists_the_known_ones(path):
    with pytest.raises(framewalk.FramewalkError, match="serving_default, serve"):
        framewalk.load(path, signature="predict")


def test_a_breakpoint_that_cannot_be_reached_says_so(path):
    debugger = framewalk.load(path).debug(["score"], {"tokens": 1})
    with pytest.warns(UserWarning, match="no part of the signature serving_default"):
        debugger.add_breakpoint(f"{SERVE}net/square/Mul")
    with warnings.catch_warnings(action="error"):
        debugger.add_breakpoint("while/body/add")
        debugger.add_breakpoint(op="Less")
    debugger = framewalk.load(path).debug(["serving_default_tokens:0"], {"tokens": 1})
    with pytest.warns(UserWarning, match="outputs do not need it"):
        debugger.add_breakpoint("while/body/add")
    with pytest.warns(UserWarning, match="outputs need no Mul"):
        debugger.add_breakpoint(op="Mul")


def test_a_node_has_the_stack_that_the_file_states(path):
    assert framewalk.load(path).stack("square/Mul") == []
    model = framewalk.load(add_debug_info(path))
    titles = [line.title for line in model.stack("square/Mul")]
    assert titles == ["net.py:3, in call", "net.py:5, in <module>"]
    assert [line.number for line in model.stack("net/zero")] == [3]
    assert model.stack("tokens") == []
