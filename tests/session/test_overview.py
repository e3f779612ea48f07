"""What `info` and the Inspector tell of a model as a whole."""

import pytest

from framewalk.errors import UsageError
from framewalk.graph.types import TensorType
from framewalk.schemas import message_class
from framewalk.session import LoadedModel, remarks_on, summary_of
from framewalk.session.setup import InputSource
from tests.formats.fed_models import reviews
from tests.formats.samples import saved_model
from tests.graphs import from_text, graph_def_of
from tests.internals import loaded
from tests.ops.harness import model_of

TRAINING = """
    x = Placeholder() dtype=float32 shape=(None,2)
    labels = Placeholder() dtype=float32 shape=(None,2)
    w = VariableV2() dtype=float32 shape=(2,2)
    hidden = MatMul(x, w) T=float32
    last = MatMul(hidden, w) T=float32
    answer = Tanh(last) T=float32
    error = Sub(answer, labels) T=float32
    total = L2Loss(error) T=float32
    gradients/w = MatMul(x, error) T=float32 transpose_a=True
    rate = Const() dtype=float32 value=0.1
    step = ApplyGradientDescent(w, rate, gradients/w) T=float32
"""


def told(model):
    return {it.heading: (it.subject, it.text) for it in remarks_on(model, summary_of(model))}


def test_records_are_described_and_made_from_json():
    model = reviews().model()
    subject, text = told(loaded(model))["Records"]
    assert subject == "records:0"
    assert "stars (float32[]) and tags (string[?], optional)" in text
    source = InputSource(text='[{"stars": 4, "tags": ["a", "b"]}, {"stars": 1.5}]')
    value = source.value(loaded(model).graph, "records:0", TensorType("string", (None,)))
    stars, tags = model.run(["y", "parse:1"], {"records": value})
    assert (stars.tolist(), tags.tolist()) == ([4, 1.5], [b"a", b"b"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"star": 4}', "Choose from stars and tags"),
        ('{"tags": "a"}', "lacks stars"),
        ('{"stars": "many"}', "stars holds float32"),
        ('[{"stars": 1}, 2]', "must be a JSON object"),
        ("{stars: 1}", "not JSON"),
    ],
)
def test_a_wrong_record(text, words):
    graph = loaded(reviews().model()).graph
    with pytest.raises(UsageError, match=words):
        InputSource(text=text).value(graph, "records:0", TensorType("string", (None,)))


@pytest.mark.parametrize("compared", ["labels", "x"])
def test_a_training_graph_offers_its_networks_output(compared):
    model = from_text(TRAINING.replace("Sub(answer, labels)", f"Sub(answer, {compared})"))
    (output,) = summary_of(loaded(model))["network_outputs"]
    assert (output["tensor"], output["inputs"]) == ("answer:0", ["x:0"])


def test_an_iterators_outputs_are_inputs():
    model = from_text("""
        rows = IteratorV2() shared_name=a container=b output_types=float32,int32 output_shapes=(),()
        next = IteratorGetNext(rows) output_types=float32,int32 output_shapes=(),()
        y = Neg(next) T=float32
    """)
    assert [it["tensor"] for it in summary_of(loaded(model))["inputs"]] == ["next:0"]


def test_what_wrote_a_graph_and_what_an_older_reader_lacks():
    graph_def = graph_def_of("""
        x = Placeholder() dtype=int32
        y = Cast(x) SrcT=int32 DstT=float32 Truncate=False
    """)
    graph_def.versions.producer, graph_def.node[1].device = 716, "/gpu:0"
    remarks = told(loaded(model_of(graph_def)))
    assert remarks["Written by"][1].startswith("TensorFlow 2.5,")
    assert "Cast.Truncate. All have their defaults" in remarks["Attributes"][1]
    assert remarks["Devices"][1] == "/gpu:0 (1 node)"


def test_the_parts_of_a_ragged_output(tmp_path):
    meta = message_class("MetaGraphDef")(graph_def=graph_def_of(TRAINING))
    meta.meta_info_def.tensorflow_version = "2.9.1"
    ragged = meta.signature_def["serving_default"].outputs["y"].composite_tensor
    ragged.type_spec.type_spec_class = ragged.type_spec.RAGGED_TENSOR_SPEC
    ragged.components.add(name="hidden:0")
    ragged.components.add(name="last:0")
    (tmp_path / "saved_model.pb").write_bytes(saved_model(meta).SerializeToString())
    remarks = told(LoadedModel.read(tmp_path))
    assert "fetch y/0 for its flat values, and y/1 for its row splits" in remarks["Ragged"][1]
    assert remarks["Written by"][1] == "TensorFlow 2.9.1"
