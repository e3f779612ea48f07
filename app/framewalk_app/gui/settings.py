"""What the window remembers from one day to the next."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings

_MAX_RECENT = 10


def _store() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "framewalk", "window")


def _strings(key: str) -> list[str]:
    items = _store().value(key, [], list)
    return [str(item) for item in items] if isinstance(items, list) else []


def drafts_folder() -> Path:
    return Path(_store().fileName()).parent / "drafts"


def recent_files() -> list[Path]:
    return [Path(name) for name in _strings("recent")]


def add_recent_file(path: Path) -> None:
    paths = [path, *(recent for recent in recent_files() if recent != path)]
    _store().setValue("recent", [str(recent) for recent in paths[:_MAX_RECENT]])


def clear_recent_files() -> None:
    _store().remove("recent")


def last_folder() -> Path:
    return Path(str(_store().value("folder", str(Path.cwd()))))


def set_last_folder(folder: Path) -> None:
    _store().setValue("folder", str(folder))


def theme() -> str:
    """One of "system", "light" and "dark"."""
    return str(_store().value("theme", "system"))


def set_theme(name: str) -> None:
    _store().setValue("theme", name)


def tensorflow_python() -> str:
    """The Python or environment that has TensorFlow; empty for the default."""
    return str(_store().value("python", ""))


def set_tensorflow_python(name: str) -> None:
    _store().setValue("python", name)


def tensor_limit() -> int | None:
    """In bytes; None for the default."""
    text = str(_store().value("tensor-limit", ""))
    return int(text) or None if text.isdecimal() else None


def set_tensor_limit(size: int | None) -> None:
    _store().setValue("tensor-limit", size or "")


def flattens() -> bool:
    """Whether a model is saved with its calls inlined, for older readers."""
    return bool(_store().value("flatten", False, bool))


def set_flattens(is_on: bool) -> None:
    _store().setValue("flatten", is_on)


def layout(part: str) -> QByteArray:
    saved = _store().value(f"layout/{part}")
    return saved if isinstance(saved, QByteArray) else QByteArray()


def set_layout(part: str, state: QByteArray) -> None:
    _store().setValue(f"layout/{part}", state)


def panel_groups() -> str:
    return str(_store().value("layout/groups", ""))


def set_panel_groups(text: str) -> None:
    _store().setValue("layout/groups", text)
