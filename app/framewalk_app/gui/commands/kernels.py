"""The commands that choose whose kernels compute the ops."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from framewalk.errors import FramewalkError
from framewalk.session import Message, Session
from framewalk_app.gui import settings
from framewalk_app.gui.commands import verifying
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model, is_converted, is_idle
from framewalk_app.gui.widgets import dialogs

_MENU = "Tools/Kernels"
_LIBRARIES = "Op libraries (*.so *.dylib *.dll);;All files (*)"
_TITLES = {
    "own": "Framewalk's &Own",
    "missing": "TensorFlow for &Missing Ops",
    "tensorflow": "TensorFlow for &Every Op",
}
_LITERT_TITLES = {
    "builtin": "LiteRT's &Built-in",
    "reference": "LiteRT's &Reference",
    "xnnpack": "&XNNPACK",
}


def _apply(session: Session, choice: str, libraries: Sequence[Path]) -> None:
    """A run that has failed is tried again, since that is what the choice is for."""
    has_failed = session.run is not None and session.run.fault is not None
    try:
        session.kernels.choose(choice, settings.tensorflow_python(), libraries)
    except FramewalkError as error:
        session.events.alert_error(error)
        return
    session.events.log(Message(session.kernels.description))
    if has_failed:
        session.runs.resume()


def _choose(choice: str, context: Context) -> None:
    libraries = () if choice == "own" else context.session.kernels.libraries
    _apply(context.session, choice, libraries)


def _is_chosen(choice: str, context: Context) -> bool:
    return has_model(context) and context.session.kernels.choice == choice


def _is_tensorflow(context: Context) -> bool:
    return not is_converted(context)


def _is_litert(context: Context) -> bool:
    return has_model(context) and context.session.kernels.choices.keys() == _LITERT_TITLES.keys()


def _choice(choice: str, title: str, shown: Callable[[Context], bool]) -> Command:
    return Command(
        f"kernels-{choice}",
        title,
        _MENU,
        partial(_choose, choice),
        enabled=is_idle,
        checked=partial(_is_chosen, choice),
        shown=shown,
    )


def _add_library(context: Context) -> None:
    session, kernels = context.session, context.session.kernels
    title = "Op library (loading it runs its code)"
    if library := dialogs.choose_file(context.parent, title, _LIBRARIES):
        choice = "missing" if kernels.choice == "own" else kernels.choice
        _apply(session, choice, [*kernels.libraries, library])


def _choose_python(context: Context) -> None:
    def use() -> None:
        for tab in context.shell.all_tabs():
            session = tab.view.document.session if tab.view else None
            if session is not None and session.kernels.needs_tensorflow:
                _apply(session, session.kernels.choice, session.kernels.libraries)

    verifying.choose_python(context.parent, then=use)


COMMANDS = (
    *(_choice(choice, title, _is_tensorflow) for choice, title in _TITLES.items()),
    *(_choice(choice, title, _is_litert) for choice, title in _LITERT_TITLES.items()),
    Command(
        "add-op-library",
        "Add Op &Library…",
        _MENU,
        _add_library,
        "",
        is_idle,
        starts_group=True,
        shown=_is_tensorflow,
    ),
    Command(
        "forget-op-libraries",
        "&Forget Op Libraries",
        _MENU,
        lambda c: _apply(c.session, c.session.kernels.choice, ()),
        enabled=lambda c: is_idle(c) and bool(c.session.kernels.libraries),
        shown=_is_tensorflow,
    ),
    Command("choose-python", "Choose TensorFlow's &Python…", "Tools", _choose_python),
)
