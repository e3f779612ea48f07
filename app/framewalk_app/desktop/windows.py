"""Registration in the current user's part of the Windows registry, and in the Start menu."""

import ctypes
import os
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from platformdirs import user_data_path

from framewalk.errors import FileError
from framewalk_app.desktop import registry
from framewalk_app.desktop.identity import FILE_TYPES, ID, NAME, SUMMARY, FileType, is_bundled
from framewalk_app.desktop.launcher import write_icon

PROGRAM = "framewalk-gui.exe"  # it opens no console

_DEFAULT = ""  # the name of a key's default value
_REPLACED = "ReplacedDefault"  # under our own key: who had the extension before
_ASSOCIATIONS_CHANGED = 0x08000000

# The paths arrive in the environment, so that none of them is read as code.
_MAKE_SHORTCUT = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK_PATH); "
    "$link.TargetPath = $env:LINK_TARGET; $link.IconLocation = $env:LINK_ICON; "
    "$link.Description = $env:LINK_SUMMARY; $link.Save()"
)


def install() -> list[str]:
    program = _program()
    write_icon(_icon())
    for kind in FILE_TYPES:
        _unregister(kind)  # an earlier release may have taken more
        _register(kind, program)
    _tell_explorer()
    if _make_shortcut(program):
        return []
    return [f"PowerShell could not add {NAME} to the Start menu. Pin {program} there yourself."]


def uninstall() -> None:
    for kind in FILE_TYPES:
        _unregister(kind)
    _shortcut().unlink(missing_ok=True)
    _icon().unlink(missing_ok=True)
    with suppress(OSError):  # it is gone, or holds something else too
        _icon().parent.rmdir()
    _tell_explorer()


def _program() -> Path:
    if is_bundled():
        return Path(sys.executable).with_name(PROGRAM)
    for file in metadata.files("framewalk") or ():
        if file.name == PROGRAM:
            return Path(file.locate()).resolve()
    raise FileError(f"{PROGRAM} is missing. Install Framewalk again with pip.")


def _icon() -> Path:
    return user_data_path(ID, appauthor=False) / f"{ID}.ico"


def _shortcut() -> Path:
    return Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs", f"{NAME}.lnk")


def _keys(kind: FileType) -> tuple[str, str]:
    """The key of the extension, and the key (a ProgID) that says how Framewalk opens it."""
    return f".{kind.extension}", f"{NAME}.{kind.extension}"


def _register(kind: FileType, program: Path) -> None:
    extension, ours = _keys(kind)
    registry.put(ours, _DEFAULT, kind.description)
    registry.put(rf"{ours}\DefaultIcon", _DEFAULT, str(_icon()))
    registry.put(rf"{ours}\shell\open", "FriendlyAppName", NAME)
    registry.put(rf"{ours}\shell\open\command", _DEFAULT, f'"{program}" "%1"')
    registry.put(rf"{extension}\OpenWithProgids", ours, "")
    if kind.owns_extension:
        if owner := registry.get(extension, _DEFAULT):
            registry.put(ours, _REPLACED, owner)
        registry.put(extension, _DEFAULT, ours)


def _unregister(kind: FileType) -> None:
    extension, ours = _keys(kind)
    if registry.get(extension, _DEFAULT) == ours:
        if replaced := registry.get(ours, _REPLACED):
            registry.put(extension, _DEFAULT, replaced)
        else:
            registry.delete(extension, _DEFAULT)
    registry.delete(rf"{extension}\OpenWithProgids", ours)
    for key in (rf"{extension}\OpenWithProgids", extension):
        registry.delete_if_empty(key)
    registry.delete_tree(ours)


def _make_shortcut(program: Path) -> bool:
    details = {
        "LINK_PATH": str(_shortcut()),
        "LINK_TARGET": str(program),
        "LINK_ICON": str(_icon()),
        "LINK_SUMMARY": SUMMARY,
    }
    command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", _MAKE_SHORTCUT]
    return subprocess.run(command, env=os.environ | details, capture_output=True).returncode == 0


def _tell_explorer() -> None:
    if sys.platform == "win32":
        ctypes.windll.shell32.SHChangeNotify(_ASSOCIATIONS_CHANGED, 0, None, None)
