"""Framewalk uses only local sockets, so it takes none of Qt's network plug-ins."""

hiddenimports = ["PySide6.QtCore"]
