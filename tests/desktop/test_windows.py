import copy
import subprocess
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import pytest
from PIL import Image

CLASSES = r"Software\Classes"


class FakeWinreg:
    """Behaves as `winreg` is documented to, for one hive. A handle is its key's path."""

    HKEY_CURRENT_USER, KEY_READ, KEY_WRITE, REG_SZ = "HKCU", 1, 2, 1

    def __init__(self):
        self.keys = {"Software": {}, CLASSES: {}}

    def CreateKey(self, hive, key):
        assert hive == self.HKEY_CURRENT_USER
        while (parent := key.rpartition("\\")[0]) not in self.keys:
            self.CreateKey(hive, parent)
        self.keys.setdefault(key, {})
        return nullcontext(key)

    def OpenKey(self, hive, key, reserved, access):
        if key not in self.keys:
            raise FileNotFoundError(key)
        return nullcontext(key)

    def DeleteKey(self, hive, key):
        if self._children(key):
            raise PermissionError(key)
        del self.keys[key]

    def EnumKey(self, key, index):
        return self._children(key)[index]

    def QueryInfoKey(self, key):
        return len(self._children(key)), len(self.keys[key]), 0

    def QueryValueEx(self, key, name):
        if name not in self.keys[key]:
            raise FileNotFoundError(name)
        return self.keys[key][name], self.REG_SZ

    def SetValueEx(self, key, name, reserved, kind, value):
        self.keys[key][name] = value

    def DeleteValue(self, key, name):
        self.QueryValueEx(key, name)
        del self.keys[key][name]

    def _children(self, key):
        parts = (path.rpartition("\\") for path in self.keys)
        return [name for parent, _, name in parts if parent == key]


@pytest.fixture
def keys(monkeypatch):
    fake = FakeWinreg()
    monkeypatch.setitem(sys.modules, "winreg", fake)
    monkeypatch.setattr(import_module("framewalk_app.desktop.registry"), "winreg", fake)
    return fake.keys


@pytest.fixture
def windows(keys, home, monkeypatch):
    def powershell(command, env, capture_output):
        link = Path(env["LINK_PATH"])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.write_text(env["LINK_TARGET"], "utf-8")
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", powershell)
    monkeypatch.setenv("APPDATA", str(home / "Roaming"))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(home / "framewalk.exe"))
    return import_module("framewalk_app.desktop.windows")


@pytest.mark.parametrize("extension", [".pb", ".pbtxt", ".meta", ".tflite", ".onnx", ".framewalk"])
def test_each_type_opens_in_the_program_without_a_console(windows, keys, home, extension):
    assert windows.install() == []
    program = home / "framewalk-gui.exe"
    (ours,) = keys[rf"{CLASSES}\{extension}\OpenWithProgids"]
    is_shared = extension in (".pbtxt", ".meta")
    assert keys[rf"{CLASSES}\{extension}"] == ({} if is_shared else {"": ours})
    assert keys[rf"{CLASSES}\{ours}\shell\open\command"][""] == f'"{program}" "%1"'
    with Image.open(keys[rf"{CLASSES}\{ours}\DefaultIcon"][""]) as icon:
        assert icon.format == "ICO"
    assert [link.read_text("utf-8") for link in home.rglob("*.lnk")] == [str(program)]


def test_uninstall_puts_back_what_was_there(windows, keys, home):
    keys[rf"{CLASSES}\.pb"] = {"": "Viewer.pb"}
    keys[rf"{CLASSES}\.pb\OpenWithProgids"] = {"Viewer.pb": ""}
    before = copy.deepcopy(keys)
    for step in (windows.install, windows.install, windows.uninstall, windows.uninstall):
        step()
    assert keys == before
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_a_program_that_took_the_extension_later_keeps_it(windows, keys):
    windows.install()
    keys[rf"{CLASSES}\.pb"][""] = "Viewer.pb"
    windows.uninstall()
    assert keys[rf"{CLASSES}\.pb"] == {"": "Viewer.pb"}
