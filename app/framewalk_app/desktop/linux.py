"""Registration by the freedesktop.org rules, under XDG_DATA_HOME and XDG_CONFIG_HOME."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_config_path, user_data_path

from framewalk_app.desktop import mimeapps
from framewalk_app.desktop.identity import (
    FILE_TYPES,
    ICON_PNG,
    ICON_SIDE,
    ICON_SVG,
    ID,
    NAME,
    SUMMARY,
    FileType,
)
from framewalk_app.desktop.launcher import write_file, write_script

ENTRY = f"{ID}.desktop"

_RESERVED = re.compile(r"""[\s"'\\><~|&;$*?#()`]""")
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


class _Files(NamedTuple):
    script: Path
    entry: Path
    types: Path
    svg: Path
    png: Path


def install() -> list[str]:
    files = _files()
    # The entry names a script because, outside the large desktops, xdg-open ignores quoting and
    # so cannot start a program from a folder such as "My Tools".
    write_script(files.script)
    write_file(files.entry, _desktop_entry(files.script))
    write_file(files.types, _mime_package())
    write_file(files.svg, ICON_SVG.read_bytes())
    write_file(files.png, ICON_PNG.read_bytes())
    mimes = [kind.mime for kind in FILE_TYPES]
    _edit_associations(lambda text: mimeapps.with_default(text, ENTRY, mimes))
    if _refresh_caches():
        return []
    return [
        "The file types do not work yet, since update-mime-database is missing or failed. "
        "Install the package shared-mime-info, and run this command again."
    ]


def uninstall() -> None:
    _edit_associations(lambda text: mimeapps.without(text, ENTRY))
    files = _files()
    if not any(map(Path.exists, files)):
        return
    for path in files:
        path.unlink(missing_ok=True)
    with suppress(OSError):  # it holds something else too
        files.script.parent.rmdir()
    _refresh_caches()


def exec_argument(word: str) -> str:
    """`word` as it must be written in a desktop entry's Exec line."""
    if _RESERVED.search(word):
        word = '"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"'
    return word.replace("%", "%%").translate(_ESCAPES)


def _files() -> _Files:
    data = user_data_path()
    return _Files(
        script=data / ID / "launch",
        entry=data / "applications" / ENTRY,
        types=data / "mime" / "packages" / f"{ID}.xml",
        svg=_icon_theme() / "scalable" / "apps" / f"{ID}.svg",
        png=_icon_theme() / f"{ICON_SIDE}x{ICON_SIDE}" / "apps" / f"{ID}.png",
    )


def _icon_theme() -> Path:
    return user_data_path() / "icons" / "hicolor"


def _desktop_entry(script: Path) -> str:
    keys = {
        "Type": "Application",
        "Name": NAME,
        "GenericName": "Graph Debugger",
        "Comment": SUMMARY,
        "Icon": ID,
        "Exec": f"{exec_argument(str(script))} %F",
        "TryExec": sys.executable.translate(_ESCAPES),  # hides the entry once Framewalk is deleted
        "Terminal": "false",
        "Categories": "Development;Debugger;",
        "Keywords": "TensorFlow;GraphDef;SavedModel;TFLite;LiteRT;ONNX;",
        "MimeType": "".join(f"{kind.mime};" for kind in FILE_TYPES),
        "StartupWMClass": ID,
    }
    return "[Desktop Entry]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())


def _mime_package() -> str:
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">\n'
        f"{''.join(map(_mime_type, FILE_TYPES))}"
        "</mime-info>\n"
    )


def _mime_type(kind: FileType) -> str:
    parent = "text/plain" if kind.is_text else "application/octet-stream"
    return (
        f'  <mime-type type="{kind.mime}">\n'
        f"    <comment>{kind.description}</comment>\n"
        f'    <sub-class-of type="{parent}"/>\n'
        f'    <icon name="{ID}"/>\n'
        f"    {_rule(kind)}\n"
        "  </mime-type>\n"
    )


def _rule(kind: FileType) -> str:
    """A pattern would win over the content, and so claim Unity's .meta files and label maps."""
    if kind.owns_extension:
        return f'<glob pattern="*.{kind.extension}"/>'
    matches = (
        f'<match type="string" offset="0" value="{start}">'
        f'<match type="string" offset="1:1024" value="{later}"/></match>'
        for start, later in kind.marks
    )
    return f"<magic>{''.join(matches)}</magic>"


def _edit_associations(edit: Callable[[str], str]) -> None:
    path = (user_config_path() / "mimeapps.list").resolve()  # often a link into the user's dotfiles
    before = path.read_text("utf-8", "surrogateescape") if path.exists() else ""
    after = edit(before)
    if after == before:
        return
    if after:
        write_file(path, after)
    else:
        path.unlink()


def _refresh_caches() -> bool:
    """Returns whether the MIME database, the one cache that a desktop cannot do without, is new."""
    with suppress(FileNotFoundError):
        os.utime(_icon_theme())  # the sign that an icon cache is out of date
    _run("update-desktop-database", user_data_path() / "applications")
    return _run("update-mime-database", user_data_path() / "mime")


def _run(name: str, folder: Path) -> bool:
    tool = shutil.which(name)
    return tool is not None and subprocess.run([tool, folder], capture_output=True).returncode == 0
