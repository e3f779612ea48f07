"""The commands that set a model beside another, beside an earlier run, or beside TensorFlow."""

from pathlib import Path

from framewalk import limits
from framewalk_app.gui import settings
from framewalk_app.gui.commands import verifying
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model, has_run, is_idle
from framewalk_app.gui.panels.compare import ComparePanel
from framewalk_app.gui.widgets import dialogs

_MODELS = f"Models ({dialogs.MODEL_FILES} *.npz);;All files (*)"


def _panel(context: Context) -> ComparePanel:
    context.view.areas.focus("compare")
    panel = context.view.areas.panel("compare")
    assert isinstance(panel, ComparePanel)
    return panel


def compare_with(context: Context, path: Path) -> None:
    _panel(context).comparison.choose_model(path)


def _compare_with_model(context: Context) -> None:
    if path := dialogs.choose_file(context.parent, "Compare with another model", _MODELS):
        compare_with(context, path)


def _verify_title(context: Context) -> str:
    runtime = context.session.model.own_runtime if has_model(context) else None
    return f"&Verify in {runtime.name if runtime else 'TensorFlow'}"


def _ask_for_tensor_limit(context: Context) -> None:
    def keep(mebibytes: int) -> None:
        settings.set_tensor_limit(mebibytes * 2**20 or None)
        limits.set_tensor_limit(settings.tensor_limit())

    default = limits.format_bytes(limits.default_tensor_limit())
    prompt = f"The most that one tensor may take, in MiB. 0 is the default, {default}:"
    size = (settings.tensor_limit() or 0) // 2**20
    dialogs.ask_number(context.parent, "Limit on a tensor", prompt, size, keep)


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
        lambda c: _panel(c).comparison.keep_run(),
        "",
        has_run,
    ),
    Command(
        "end-comparison",
        "&End the Comparison",
        "Tools",
        lambda c: c.session.comparison.end(),
        "",
        lambda c: has_model(c) and c.session.comparison.has_other,
    ),
    Command(
        "verify",
        "&Verify in TensorFlow",
        "Tools",
        lambda c: verifying.verify_run(c.view, c.session),
        "Ctrl+Shift+T",
        is_idle,
        starts_group=True,
        retitled=_verify_title,
    ),
    Command("tensor-limit", "Limit the Si&ze of a Tensor…", "Tools", _ask_for_tensor_limit),
)
