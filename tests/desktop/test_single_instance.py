import os
import socket
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PySide6.QtGui import QFileOpenEvent

from framewalk.limits import MAX_HANDOVER_BYTES
from framewalk_app.gui.shell.single_instance import SingleInstance, channel_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these use Unix sockets")

PATIENCE_MS = 60_000
# It ends as a crash would, leaving behind whatever it has made.
LAUNCH = f"""
import os, pathlib, sys
from PySide6.QtCore import QCoreApplication
from framewalk_app.gui.shell.single_instance import SingleInstance

channel, *paths = map(pathlib.Path, sys.argv[1:])
instance = SingleInstance(channel, QCoreApplication())
print(instance.hand_over(paths, {PATIENCE_MS}), flush=True)
os._exit(0)
"""


@pytest.fixture
def channel(qapp, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # tmp_path is too long for a socket
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        monkeypatch.setenv("DISPLAY", ":1")
        yield channel_for("xcb")


@pytest.fixture
def first(channel):
    instance = SingleInstance(channel)
    instance.opened = []
    instance.requested.connect(instance.opened.append)
    assert not instance.hand_over([])
    yield instance
    instance.close()


def in_background(qtbot, function):
    with ThreadPoolExecutor() as pool:
        future = pool.submit(function)
        qtbot.waitUntil(future.done, timeout=PATIENCE_MS)
    return future.result()


def launch(qtbot, channel, *paths):
    """Whether a second launch had its paths taken. A thread would not do: Qt waits with the GIL."""
    command = [sys.executable, "-c", LAUNCH, channel, *paths]
    return in_background(qtbot, lambda: subprocess.check_output(command)).strip() == b"True"


def test_a_second_launch_hands_over_absolute_paths(qtbot, channel, first, home, monkeypatch):
    monkeypatch.chdir(home)
    names = ["my model.pb", "модель\n.pb", os.fsdecode(b"\xff.pb")]
    assert launch(qtbot, channel, *map(Path, names))
    assert launch(qtbot, channel)
    assert first.opened == [[home / name for name in names], []]


def test_only_this_user_can_reach_the_channel(channel, first):
    assert stat.S_IMODE(channel.parent.stat().st_mode) == 0o700
    assert channel.stat().st_mode & 0o077 == 0


def test_a_folder_that_is_open_to_others_or_a_link_is_not_used(channel, home):
    channel.parent.chmod(0o755)
    assert channel_for("xcb") is None
    channel.parent.rmdir()
    home.chmod(0o700)
    channel.parent.symlink_to(home)
    assert channel_for("xcb") is None


@pytest.mark.parametrize("setting", ["DISPLAY", "HOME", "XDG_CONFIG_HOME"])
def test_each_display_and_profile_has_its_own_window(channel, monkeypatch, setting):
    monkeypatch.setenv("DISPLAY", ":1.0")
    assert channel_for("xcb") == channel
    monkeypatch.setenv(setting, "/other")
    assert channel_for("xcb") not in (None, channel)


def test_windows_without_a_display_never_join(channel):
    launches = [SingleInstance(channel_for("offscreen")) for _ in range(2)]
    assert [each.hand_over([]) for each in launches] == [False, False]


def test_a_launch_takes_over_from_a_window_that_crashed(qtbot, channel, request):
    assert not launch(qtbot, channel)
    assert channel.is_socket()
    successor = request.getfixturevalue("first")
    assert launch(qtbot, channel, Path("/a.pb"))
    assert successor.opened == [[Path("/a.pb")]]


def test_a_window_that_answers_too_late_does_not_open_the_file_too(qtbot, channel, first):
    assert not SingleInstance(channel).hand_over([Path("/late.pb")], patience_ms=50)
    assert launch(qtbot, channel, Path("/next.pb"))
    assert first.opened == [[Path("/next.pb")]]


@pytest.mark.parametrize(
    "message",
    [b"\xff\n", b"{}\n", b"[1]\n", b'["relative.pb"]\n', b"[" * MAX_HANDOVER_BYTES],
    ids=["not text", "not a list", "not a path", "relative", "too long"],
)
def test_a_bad_message_is_dropped_and_the_window_listens_on(qtbot, channel, first, message):
    def send():
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(PATIENCE_MS / 1000)
            client.connect(str(channel))
            client.sendall(message)
            return client.recv(1)

    assert in_background(qtbot, send) == b""
    assert launch(qtbot, channel, Path("/a.pb"))
    assert first.opened == [[Path("/a.pb")]]


def test_too_many_paths_open_in_a_window_of_their_own(qtbot, channel, first):
    assert not launch(qtbot, channel, *[Path("/a.pb")] * (MAX_HANDOVER_BYTES // 8))
    assert first.opened == []


def test_the_finders_event_opens_its_file(qapp, first):
    qapp.installEventFilter(first)
    qapp.sendEvent(qapp, QFileOpenEvent("/my model.pb"))
    qapp.removeEventFilter(first)
    assert first.opened == [[Path("/my model.pb")]]
