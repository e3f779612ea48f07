"""One window for each user and display: a later launch hands its files to the first.

Whoever holds a lock file listens on a local socket. A message is one line, a JSON list of
absolute paths, and the answer is one byte. If anything fails, the launch opens its own window.
"""

import hashlib
import json
import os
import stat
import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import QDeadlineTimer, QEvent, QLockFile, QObject, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from framewalk.limits import MAX_HANDOVER_BYTES

_PATIENCE_MS = 10_000  # the first window may still be starting
_RETRY_SECONDS = 0.05
_TAKEN = b"\n"

# The setting that names the display, for each Qt platform that has one.
_DISPLAY_SETTINGS = {
    "xcb": "DISPLAY",
    "wayland": "WAYLAND_DISPLAY",
    "windows": "SESSIONNAME",
    "cocoa": "SECURITYSESSIONID",
}


def channel_for(platform: str) -> Path | None:
    """Where this user's window on this display listens. None with no display or no safe place."""
    folder = _private_folder() if platform in _DISPLAY_SETTINGS else None
    if folder is None:
        return None
    display = os.environ.get(_DISPLAY_SETTINGS[platform], "").removesuffix(".0")  # :1.0 is :1
    # Another home or settings folder is another profile, with a window of its own.
    identity = ascii([platform, display, Path.home(), os.environ.get("XDG_CONFIG_HOME")])
    return folder / hashlib.sha256(identity.encode()).hexdigest()[:16]


def _private_folder() -> Path | None:
    if sys.platform == "win32":
        return Path(tempfile.gettempdir())  # each user has their own
    base = os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()
    folder = Path(base, f"framewalk-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return None
    is_private = found.st_uid == os.getuid() and found.st_mode & 0o077 == 0
    return folder if stat.S_ISDIR(found.st_mode) and is_private else None


class SingleInstance(QObject):
    """Emits `requested` with the paths that a later launch, or the Finder, wants opened."""

    requested = Signal(list)

    def __init__(self, channel: Path | None, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._lock = None if channel is None else QLockFile(f"{channel}.lock")
        # On Windows the socket is a named pipe, which has a name but no folder.
        self._name = f"framewalk-{channel.name}" if channel and os.name == "nt" else str(channel)
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._accept)

    def hand_over(self, paths: list[Path], patience_ms: int = _PATIENCE_MS) -> bool:
        """Give `paths` to the running window. If there is none, listen and return False."""
        message = json.dumps([str(path.absolute()) for path in paths]).encode() + b"\n"
        if self._lock is None or len(message) > MAX_HANDOVER_BYTES:
            return False
        self._lock.setStaleLockTime(0)  # stale when its process has gone, however old it is
        deadline = QDeadlineTimer(patience_ms)
        while not self._lock.tryLock(0):
            if self._lock.error() != QLockFile.LockError.LockFailedError or deadline.hasExpired():
                return False
            if self._send(message, deadline):
                return True
            time.sleep(_RETRY_SECONDS)
        QLocalServer.removeServer(self._name)  # what a crash left behind
        if not self._server.listen(self._name):
            self._lock.unlock()
        return False

    def close(self) -> None:
        """Stop listening, so that the next launch opens a window."""
        self._server.close()
        if self._lock is not None:
            self._lock.unlock()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """macOS starts no process for a double-click: it sends the application an event."""
        if isinstance(event, QFileOpenEvent) and event.file():
            self.requested.emit([Path(event.file())])
            return True
        return False

    def _send(self, message: bytes, deadline: QDeadlineTimer) -> bool:
        socket = QLocalSocket()
        socket.connectToServer(self._name)
        taken = (
            socket.waitForConnected(deadline.remainingTime())
            and socket.write(message) == len(message)
            and socket.waitForReadyRead(deadline.remainingTime())
        )
        socket.abort()
        return taken

    def _accept(self) -> None:
        while self._server.hasPendingConnections():
            socket = self._server.nextPendingConnection()
            socket.setReadBufferSize(MAX_HANDOVER_BYTES)
            socket.readyRead.connect(self._receive)
            socket.disconnected.connect(socket.deleteLater)

    def _receive(self) -> None:
        socket = self.sender()
        assert isinstance(socket, QLocalSocket)
        if not socket.canReadLine() and socket.bytesAvailable() < MAX_HANDOVER_BYTES:
            return
        paths = _parse(bytes(socket.readLine().data()))
        # The answer cannot be sent to a launch that gave up waiting and opened its own window.
        answered = paths is not None and socket.write(_TAKEN) > 0 and socket.flush()
        socket.disconnectFromServer()
        if answered:
            self.requested.emit(paths)


def _parse(line: bytes) -> list[Path] | None:
    try:
        names = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return None
    paths = [Path(name) for name in names]
    return paths if all(path.is_absolute() for path in paths) else None
