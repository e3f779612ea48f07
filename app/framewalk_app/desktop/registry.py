"""String values under HKEY_CURRENT_USER\\Software\\Classes. Deleting nothing is no error."""

from contextlib import suppress
from importlib import import_module
from typing import Any

winreg = import_module("winreg")  # for mypy on other systems, a plain import has no attributes


def get(key: str, name: str) -> str | None:
    with suppress(FileNotFoundError), _open(key) as handle:
        return str(winreg.QueryValueEx(handle, name)[0])
    return None


def put(key: str, name: str, value: str) -> None:
    with winreg.CreateKey(*_place(key)) as handle:
        winreg.SetValueEx(handle, name, 0, winreg.REG_SZ, value)


def delete(key: str, name: str) -> None:
    with suppress(FileNotFoundError), _open(key) as handle:
        winreg.DeleteValue(handle, name)


def delete_if_empty(key: str) -> None:
    with suppress(FileNotFoundError), _open(key) as handle:
        children, values, _ = winreg.QueryInfoKey(handle)
        if children == values == 0:
            winreg.DeleteKey(*_place(key))


def delete_tree(key: str) -> None:
    with suppress(FileNotFoundError), _open(key) as handle:
        for _ in range(winreg.QueryInfoKey(handle)[0]):
            delete_tree(rf"{key}\{winreg.EnumKey(handle, 0)}")
        winreg.DeleteKey(*_place(key))


def _place(key: str) -> tuple[int, str]:
    return winreg.HKEY_CURRENT_USER, rf"Software\Classes\{key}"


def _open(key: str) -> Any:
    return winreg.OpenKey(*_place(key), 0, winreg.KEY_READ | winreg.KEY_WRITE)
