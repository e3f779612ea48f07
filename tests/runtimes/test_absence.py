"""A runtime is left out where it has no wheel."""

import runpy
from pathlib import Path

import pytest

import framewalk
from framewalk_app.cli import main

SMALL_MODELS = Path(__file__).parents[2] / "packaging" / "small_models.py"


@pytest.mark.parametrize(
    ("name", "package"), [("negate.tflite", "ai-edge-litert"), ("negate.onnx", "onnxruntime")]
)
def test_the_file_opens_and_a_run_says_what_to_install(
    tmp_path, monkeypatch, capsys, name, package
):
    module = package.replace("-", "_")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(SMALL_MODELS), run_name="__main__")
    if not Path(name).exists():
        pytest.skip(f"{package} is needed to write the file")
    model = framewalk.load(name)
    with monkeypatch.context() as hidden:
        Path("sitecustomize.py").write_text(f"import sys; sys.modules[{module!r}] = None")
        hidden.setenv("PYTHONPATH", str(tmp_path))
        assert main(["shapes", name]) == main(["check", name]) == 0
        assert "float32[2]" in capsys.readouterr().out
        assert main(["run", name, "--feed", "x=[1,-2]"]) == 1
        assert f"`pip install {package}`" in capsys.readouterr().err
        with pytest.raises(framewalk.errors.UnsupportedError, match="Intel Mac"):
            model.run(["y"], {"x": [1, -2]})
    assert model.run(["y"], {"x": [1, -2]})[0].tolist() == [-1, 2]
