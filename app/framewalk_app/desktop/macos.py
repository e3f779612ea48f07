"""Registration on macOS: a small application in ~/Applications that starts this installation."""

import plistlib
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

from framewalk.errors import UsageError
from framewalk_app.desktop.identity import FILE_TYPES, ID, NAME, FileType, is_bundled
from framewalk_app.desktop.launcher import write_file, write_icon, write_script

BUNDLE_ID = "app.framewalk.Framewalk"
ICON = f"{ID}.icns"

_SCRIPT = "launch"  # the full application has no file of this name
_LSREGISTER = Path(
    "/System/Library/Frameworks/CoreServices.framework/Frameworks/LaunchServices.framework"
    "/Support/lsregister"
)


def install() -> list[str]:
    application = _application()
    if is_bundled():
        raise UsageError(f"{NAME}.app registers itself. Move it to Applications, and open it once.")
    if application.exists() and not _script().exists():
        raise UsageError(f"{application} was not made by this command. Remove it, and try again.")
    write_script(_script())
    write_icon(application / "Contents" / "Resources" / ICON)
    keys = {**info_plist(), "CFBundleExecutable": _SCRIPT}
    write_file(application / "Contents" / "Info.plist", plistlib.dumps(keys))
    if _tell_launch_services("-f"):
        return []
    return [f"Open {application} once, so that the Finder learns its file types."]


def uninstall() -> None:
    if _script().exists():
        _tell_launch_services("-u")
        shutil.rmtree(_application())


def info_plist() -> dict[str, Any]:
    """What this application and the one from `make bundle` both declare."""
    return {
        "CFBundleName": NAME,
        "CFBundleIdentifier": BUNDLE_ID,
        "CFBundlePackageType": "APPL",
        "CFBundleShortVersionString": version("framewalk"),
        "CFBundleIconFile": ICON,
        "NSHighResolutionCapable": True,
        "CFBundleDocumentTypes": [_document_type(kind) for kind in FILE_TYPES],
    }


def _document_type(kind: FileType) -> dict[str, Any]:
    # By extension: TensorFlow declares no type identifier, and other viewers each invent one.
    return {
        "CFBundleTypeName": kind.description,
        "CFBundleTypeExtensions": [kind.extension],
        "CFBundleTypeIconFile": ICON,
        "CFBundleTypeRole": "Viewer",
        "LSHandlerRank": "Default" if kind.owns_extension else "Alternate",
    }


def _application() -> Path:
    return Path.home() / "Applications" / f"{NAME}.app"


def _script() -> Path:
    return _application() / "Contents" / "MacOS" / _SCRIPT


def _tell_launch_services(option: str) -> bool:
    command = [str(_LSREGISTER), option, str(_application())]
    return _LSREGISTER.exists() and subprocess.run(command, capture_output=True).returncode == 0
