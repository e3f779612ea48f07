import pytest

from tests.inference.soundness import assert_inference_holds
from tests.programs import random_program


@pytest.mark.parametrize("seed", range(40))
def test_no_run_contradicts_inference(seed):
    program = random_program(seed)
    model, feeds = program.model, program.feeds
    exact = {name: value.shape for name, value in feeds.items()}
    compared, ranked = assert_inference_holds(
        model, program.fetches, feeds, exact if seed % 3 == 0 else None
    )
    assert compared > 30
    assert ranked > 0.8 * compared
    assert [problem for problem in model.check() if problem.severity == "error"] == []
