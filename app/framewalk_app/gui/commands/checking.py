"""The commands that set a model beside another, beside an earlier run, or beside TensorFlow."""

from typing import TYPE_CHECKING

from framewalk_app.gui import dialogs, verifying
from framewalk_app.gui.actions import Command
from framewalk_app.gui.commands.conditions import has_run, is_idle
from framewalk_app.gui.panels.compare import ComparePanel

if TYPE_CHECKING:
    from framewalk_app.gui.window import MainWindow

_MODELS = "Models (*.pb *.pbtxt *.meta *.index);;All files (*)"


def _panel(window: "MainWindow") -> ComparePanel:
    window.view.areas.focus("compare")
    panel = window.view.areas.panel("compare")
    assert isinstance(panel, ComparePanel)
    return panel


def _compare_with_model(window: "MainWindow") -> None:
    if path := dialogs.choose_file(window, "Compare with another model", _MODELS):
        panel = _panel(window)
        panel.view.choose("Structure")
        panel.comparison.choose_model(path)


COMMANDS = (
    Command(
        "compare-model",
        "&Compare with Another Model…",
        "Tools",
        _compare_with_model,
        "Ctrl+Shift+D",
        is_idle,
        starts_group=True,
    ),
    Command(
        "keep-run",
        "&Keep This Run to Compare",
        "Tools",
        lambda w: _panel(w).comparison.keep_run(),
        "",
        has_run,
    ),
    Command(
        "verify",
        "&Verify in TensorFlow",
        "Tools",
        lambda w: verifying.verify_run(w.view, w.document),
        "Ctrl+Shift+T",
        is_idle,
        starts_group=True,
    ),
    Command("choose-python", "Choose TensorFlow's &Python…", "Tools", verifying.choose_python),
)
