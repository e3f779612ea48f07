import configparser
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from framewalk.graph.signatures import op_defs
from framewalk.schemas import message_class
from framewalk_app.cli import main
from framewalk_app.desktop import mimeapps
from framewalk_app.desktop.linux import exec_argument

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="freedesktop.org rules")

GRAPH = "application/x-tensorflow-graph"
OTHERS = f"""\
# my choices
[Added Associations]
{GRAPH}=editor.desktop;

[Default Applications]
text/html=browser.desktop
{GRAPH}=viewer.desktop
"""


def read_ini(path):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(path, "utf-8")
    return parser


def traces(home):
    files = (path for path in home.rglob("*") if path.is_file())
    return [it for it in files if "framewalk" in it.name or b"framewalk" in it.read_bytes()]


@pytest.fixture
def associations(home):
    (home / ".config").mkdir()
    return home / ".config" / "mimeapps.list"


def test_install_registers_the_launcher_the_icon_and_the_types(home, associations):
    assert main(["install-desktop"]) == 0
    data = home / ".local/share"
    entry = read_ini(data / "applications/framewalk.desktop")["Desktop Entry"]
    assert entry["Exec"] == f'"{data}/framewalk/launch" %F'
    assert (data / f"icons/hicolor/scalable/apps/{entry['Icon']}.svg").is_file()
    types = ElementTree.parse(data / "mime/packages/framewalk.xml").getroot()
    globs = [glob.get("pattern") for glob in types.findall(".//{*}glob")]
    assert globs == ["*.pb", "*.tflite", "*.onnx", "*.framewalk"]
    mimes = [kind.get("type") for kind in types]
    assert entry["MimeType"].strip(";").split(";") == mimes and len(mimes) == 6
    defaults = read_ini(associations)["Default Applications"]
    assert dict(defaults) == dict.fromkeys(mimes, "framewalk.desktop;")


def test_files_with_a_shared_extension_are_told_by_their_content(home):
    def is_claimed(content):
        def holds(match):
            first, _, last = match.get("offset").partition(":")
            value = match.get("value").encode().decode("unicode_escape").encode("latin-1")
            found = value in content[int(first) : int(last or first) + len(value)]
            return found and all(map(holds, match))

        return any(map(holds, types.findall(".//{*}magic/{*}match")))

    main(["install-desktop"])
    types = ElementTree.parse(home / ".local/share/mime/packages/framewalk.xml")
    meta = message_class("MetaGraphDef")()
    meta.meta_info_def.stripped_op_list.op.append(op_defs()["Const"])
    assert is_claimed(meta.SerializeToString()) and is_claimed(str(meta).encode())
    assert is_claimed(b'node {\n  name: "x"\n  op: "Placeholder"\n}')
    assert not is_claimed(b"fileFormatVersion: 2\nguid: 0123\n")
    assert not is_claimed(b"item {\n  id: 1\n  name: 'cat'\n}")


def test_the_launcher_starts_framewalk_and_imports_nothing_from_the_folder_it_is_in(home):
    main(["install-desktop"])
    (home / "argparse.py").write_text("raise SystemExit('imported')")
    launch = home / ".local/share/framewalk/launch"
    done = subprocess.run([launch, "no such.pb"], cwd=home, capture_output=True, text=True)
    assert "no such.pb is neither a file nor a command" in done.stderr


def test_a_bundle_is_started_from_wherever_it_lies(home, monkeypatch):
    program = home / 'My "$Tools"' / "framewalk"
    program.parent.mkdir()
    program.symlink_to(shutil.which("printf"))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(program))
    main(["install-desktop"])
    launch = home / ".local/share/framewalk/launch"
    assert subprocess.check_output([launch, "[%s]", "a b.pb", "c.pb"]) == b"[a b.pb][c.pb]"


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("/opt/framewalk", "/opt/framewalk"),
        ("/my apps/f", '"/my apps/f"'),
        ("/100%/f", "/100%%/f"),
        ('/$a"b`', r'"/\\$a\\"b\\`"'),
        ("/a\\b", r'"/a\\\\b"'),
        ("/a\nb", r'"/a\nb"'),
    ],
)
def test_exec_quoting(word, written):
    assert exec_argument(word) == written


def test_uninstall_leaves_no_trace(home, associations):
    main(["install-desktop"])
    assert traces(home)
    assert main(["uninstall-desktop"]) == 0
    assert traces(home) == []
    assert not associations.exists()


def test_uninstall_without_install_writes_nothing(home):
    assert main(["uninstall-desktop"]) == 0
    assert list(home.iterdir()) == []


def test_other_entries_survive_and_the_old_default_returns(home, associations):
    dotfile = home / "dotfile"
    dotfile.write_text(OTHERS)
    associations.symlink_to(dotfile)
    main(["install-desktop"])
    main(["install-desktop"])
    assert read_ini(dotfile)["Default Applications"][GRAPH] == "framewalk.desktop;viewer.desktop"
    main(["uninstall-desktop"])
    assert associations.is_symlink()
    assert dotfile.read_text() == OTHERS


def test_associations_that_a_file_manager_added_go_too():
    added = OTHERS.replace("editor.desktop;", "editor.desktop;framewalk.desktop;")
    assert mimeapps.without(added, "framewalk.desktop") == OTHERS
    similar = OTHERS.replace("editor", "not-framewalk")
    assert mimeapps.without(similar, "framewalk.desktop") == similar


def test_a_missing_tool_is_named(monkeypatch, capsys):
    monkeypatch.setenv("PATH", os.devnull)
    main(["install-desktop"])
    assert "shared-mime-info" in capsys.readouterr().out


def test_a_folder_that_cannot_be_made_is_named(home, capsys):
    (home / ".local").write_text("")
    assert main(["install-desktop"]) == 2
    assert f"Cannot change {home}/.local" in capsys.readouterr().err
