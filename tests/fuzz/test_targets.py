"""A short, seeded pass over each fuzz target, which needs no atheris."""

from copy import deepcopy
from random import Random

import pytest

from framewalk.errors import FramewalkError
from tests.formats import onnx_samples, samples
from tests.fuzz.mutations import mutate_graph, mutate_onnx
from tests.fuzz.targets import TARGETS

ROUNDS = 200


def is_accepted(name, data, folder):
    try:
        TARGETS[name].check(data, folder)
    except FramewalkError as error:
        assert error.message
        return False
    return True


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_bytes_raise_only_framewalk_errors(tmp_path, name):
    seeds, rng = TARGETS[name].seeds(tmp_path), Random(name)
    assert is_accepted(name, seeds[0], tmp_path)
    outcomes = set()
    for _ in range(ROUNDS):
        data = bytearray(rng.choice(seeds))
        data[rng.randrange(len(data))] = rng.randrange(256)
        outcomes.add(is_accepted(name, bytes(data), tmp_path))
    assert outcomes == {True, False}


def test_a_graph_with_broken_nodes_still_opens(tmp_path):
    rng = Random(0)
    for _ in range(ROUNDS):
        graph_def = samples.meta_graph().graph_def
        for _ in range(3):
            mutate_graph(graph_def, rng)
        assert is_accepted("model", graph_def.SerializeToString(), tmp_path)


def test_an_onnx_model_with_broken_nodes_raises_only_framewalk_errors(tmp_path):
    rng, seeds, opened = Random(0), onnx_samples.all_models(), 0
    for _ in range(ROUNDS):
        model = deepcopy(rng.choice(seeds))
        mutate_onnx(model, rng)
        opened += is_accepted("onnx", model.SerializeToString(), tmp_path)
    assert opened > 0.9 * ROUNDS
