import os
import plistlib

import pytest
from PIL import Image

from framewalk.errors import UsageError
from framewalk_app.desktop import macos


@pytest.fixture(autouse=True)
def no_launch_services(home, monkeypatch):
    monkeypatch.setattr(macos, "_LSREGISTER", home / "absent")


def test_the_application_declares_its_documents_and_holds_what_it_names(home):
    macos.install()
    contents = home / "Applications/Framewalk.app/Contents"
    info = plistlib.loads((contents / "Info.plist").read_bytes())
    extensions = [kind["CFBundleTypeExtensions"] for kind in info["CFBundleDocumentTypes"]]
    assert extensions == [["pb"], ["pbtxt"], ["meta"], ["tflite"], ["onnx"], ["framewalk"]]
    assert os.access(contents / "MacOS" / info["CFBundleExecutable"], os.X_OK)
    with Image.open(contents / "Resources" / info["CFBundleIconFile"]) as icon:
        assert icon.format == "ICNS"


def test_both_commands_can_be_repeated(home):
    for step in (macos.install, macos.install, macos.uninstall, macos.uninstall):
        step()
    assert list((home / "Applications").iterdir()) == []


def test_the_full_application_is_neither_replaced_nor_removed(home):
    program = home / "Applications/Framewalk.app/Contents/MacOS/framewalk"
    program.parent.mkdir(parents=True)
    program.touch()
    with pytest.raises(UsageError, match="not made by this command"):
        macos.install()
    macos.uninstall()
    assert program.exists()
