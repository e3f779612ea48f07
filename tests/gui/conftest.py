import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
pytest.importorskip("PySide6")

import gc

from PySide6.QtCore import QSettings

from framewalk_app.gui.worker import wait_for_jobs
from tests.gui.user import User


@pytest.fixture(autouse=True)
def _own_settings(tmp_path):
    folder = str(tmp_path / "settings")
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)


@pytest.fixture(autouse=True)
def _no_thread_left_behind():
    gc.disable()  # as in the application: a job's thread must never free a widget
    yield
    has_ended = wait_for_jobs(60)
    gc.collect(1)
    gc.enable()
    assert has_ended


@pytest.fixture
def user(qtbot, tmp_path, monkeypatch):
    """Someone at the main window, on a screen of 1280 by 720."""
    user = User(qtbot, tmp_path, monkeypatch)
    yield user
    user.quit()
