import ctypes
import subprocess
import sys

import pytest

from framewalk_app.cli import main


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lacks them")
def test_missing_libraries_are_named_with_their_packages(monkeypatch, capsys):
    def refuse(_):
        raise OSError("cannot open shared object file")

    listing = "\tlibxcb-icccm.so.4 => not found\n\tlibc.so.6 => /lib\n\tlibX11.so.6 => not found\n"
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(ctypes, "CDLL", refuse)
    monkeypatch.setattr(
        subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, listing)
    )
    assert main([]) == 2
    assert "apt install libx11-6 libxcb-icccm4" in capsys.readouterr().err
