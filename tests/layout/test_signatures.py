"""The picture and the outline of one signature."""

from dataclasses import replace

import pytest

from framewalk.graph.layers import Layers
from framewalk.graph.naming import ModelSignature, Naming
from framewalk.layout import PictureRequest, compose
from framewalk.presentation.graphs import outline_of
from tests.graphs import from_text
from tests.internals import loaded

_CALL = "StatefulPartitionedCall"
_TEXT = f"""
    serving_x = Placeholder() dtype=float32
    w = VarHandleOp() dtype=float32
    stray = ReadVariableOp(w) dtype=float32
    {_CALL} = {_CALL}(serving_x, w) Tin=float32,resource Tout=float32,float32 f=network
    def network(x, w) -> Identity:output:0, Identity_1:output:0
    net/last/ReadVariableOp = ReadVariableOp(w) dtype=float32
    net/first/ReadVariableOp = ReadVariableOp(w) dtype=float32
    net/first/Mul = Mul(x, net/first/ReadVariableOp:value:0) T=float32
    net/activation/Relu = Relu(net/first/Mul:z:0) T=float32
    net/last/Mul = Mul(net/activation/Relu:activations:0, net/last/ReadVariableOp:value:0) T=float32
    NoOp = NoOp(^net/first/ReadVariableOp, ^net/last/ReadVariableOp)
    Identity = Identity(net/last/Mul:z:0, ^NoOp) T=float32
    Identity_1 = Identity(net/first/Mul:z:0, ^NoOp) T=float32
"""


@pytest.fixture
def asked():
    root = loaded(from_text(_TEXT)).root
    signature = ModelSignature({"x": "serving_x:0"}, {"y": f"{_CALL}:0", "z": f"{_CALL}:1"})
    naming = Naming(root, "serve", signature)
    return PictureRequest(root, naming=naming, layers=Layers(naming, {"first": "Dense"}))


def closed(picture):
    return {b.caption.title: b.caption for b in picture.diagram.boxes.values() if not b.is_open}


def test_the_first_view_is_the_keys_and_the_closed_layers(asked):
    captions = closed(compose(asked))
    assert set(captions) == {"x", "first", "activation", "last", "y", "z"}
    assert captions["first"].detail.startswith("Dense")
    assert captions["activation"].detail == "Relu"


def test_every_node_of_the_signature_has_a_box_to_lead_to(asked):
    picture = compose(replace(asked, expand_all=True))
    for site in asked.naming.sites():
        assert picture.hierarchy.home(site.path) in picture.diagram.boxes, site.path
    assert set(closed(picture)) == {"x", "Mul", "Relu", "y", "z"}


def test_a_view_that_was_saved_with_wrappers_opens_on_the_layers(asked):
    saved = frozenset({f"call:{_CALL}", f"scope:{_CALL}/net/last"})
    picture = compose(replace(asked, opened=saved))
    assert picture.opened == {f"scope:{_CALL}/net", f"scope:{_CALL}/net/last"}


def test_the_outline_leads_with_the_layers_as_they_run(asked):
    top = outline_of(asked.root, asked.naming, asked.layers)
    headings = ["All nodes", "Variables", "Rest of the file"]
    assert [it.title for it in top.children] == ["first", "activation", "last", *"xyz", *headings]
    assert [it.title for it in top.children[6].children] == ["net"]
    assert top.find("stray").parent.title == "Rest of the file"
