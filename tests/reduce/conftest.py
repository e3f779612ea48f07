import pytest

from framewalk.loaded_model import LoadedModel
from framewalk.reduce import reduce, suggested_name
from framewalk.reduce.trying import Judge, TryResult


@pytest.fixture
def reduced(tmp_path, monkeypatch):
    """Reduces with a function of the opened model in place of a command, which is quicker."""

    def reduced(source, fails):
        def judge(_, fields):
            model = LoadedModel.read(fields[""])
            assert [it for it in model.check() if it.severity == "error"] == []
            return TryResult(bool(fails(model)), 0, "")

        monkeypatch.setattr(Judge, "judge", judge)
        model = LoadedModel.read(source)
        result = reduce(model, tmp_path / suggested_name(model), ["{}"], "unused")
        assert fails(LoadedModel.read(result.path))
        return result

    return reduced
