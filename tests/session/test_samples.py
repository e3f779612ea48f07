"""A session's data set, where it is stopped or runs out of room."""

import numpy as np
import pytest

from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.errors import LimitError
from framewalk.session import DataSet, Session
from framewalk.session.setup import RunSetup
from tests import sample_models as models


@pytest.fixture
def session(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(90.0))
    setup = RunSetup(("y:0",), carry_variables=True, data_set=DataSet({"x:0": tmp_path / "x.npy"}))
    return Session(models.accumulator().model()._loaded, setup)


@pytest.mark.parametrize("watches", [(), ("x",)])
def test_a_stream_that_is_paused_again_and_again_gives_the_same_outputs(session, watches):
    whole = session.samples.opener()()
    whole.run()
    session.watches.set(watches)
    paused = session.samples.opener()()
    for _ in range(12):
        token = CancellationToken()

        def pause(row, token=token):
            if row.number % 7 == 6:
                token.cancel()

        with pytest.raises(Cancelled):
            token.run(lambda: paused.run(progress=pause))
    assert len(paused.rows) == 84
    paused.run()
    assert np.array_equal(paused.stacked("y:0"), whole.stacked("y:0"))


def test_outputs_beyond_the_budget_are_listed_but_not_saved(session, tmp_path):
    results = session.samples.opener(budget=40)()
    results.run()
    assert sum(bool(it.outputs) for it in results.rows) == 10
    assert 170 < results.rows[-1].digest(0).number < 180
    with pytest.raises(LimitError, match="not kept"):
        results.save(tmp_path / "out.npz")


def test_opening_a_sample_leaves_the_carried_variables_alone(session):
    session.samples.open(50)
    assert session.run.at_end and session.variables.are_as_loaded
    session.samples.open(90)
    assert "no sample 90" in session.events.messages[-1].text
