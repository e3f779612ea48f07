"""Takes only the Qt plug-ins that a desktop window needs. The others bring in GTK and more."""

from pathlib import Path

from PyInstaller.utils.hooks.qt import add_qt6_dependencies

PLATFORMS = ("cocoa", "offscreen", "wayland", "windows", "xcb")
PLUG_INS = (*PLATFORMS, "compose", "ibus", "style", "svg", "xdgdesktopportal")
FOLDERS = ("wayland-decoration-client", "wayland-shell-integration")


def is_wanted(source: str) -> bool:
    path = Path(source)
    if "plugins" not in path.parts or path.parent.name in FOLDERS:
        return True
    return "egl" not in path.name and any(name in path.name for name in PLUG_INS)


hiddenimports, binaries, datas = add_qt6_dependencies(__file__)
binaries = [(source, place) for source, place in binaries if is_wanted(source)]
