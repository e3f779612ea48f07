"""Builds dist/framewalk with PyInstaller, tries it out, and on Linux packs it as an archive."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import PyInstaller.__main__

from framewalk import GraphBuilder
from framewalk.formats.feeds import generated_wav
from framewalk.limits import format_bytes
from framewalk_resources import FOLDER

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
APPLICATION = ROOT / "dist" / "framewalk"
EXAMPLE = FOLDER / "examples" / "counter.pb"


def build() -> None:
    places = [f"--distpath={APPLICATION.parent}", f"--workpath={ROOT / 'build'}"]
    PyInstaller.__main__.run(
        [str(HERE / "framewalk.spec"), "--noconfirm", "--log-level=WARN", *places]
    )
    for name in ("LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, APPLICATION)


def try_out() -> None:
    """With an empty environment, the bundle must answer as the source does."""
    bare = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP") if name in os.environ}
    bare["LANG"] = "C.UTF-8"  # or Qt complains
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, HERE.parent / "small_models.py"], cwd=folder, check=True)
        converted = sorted(Path(folder).iterdir())
        listener = GraphBuilder()
        listener.placeholder("float32", [None], "sound").named("samples")
        listener.write(Path(folder, "listener.pb"))
        Path(folder, "tone.wav").write_bytes(generated_wav())
        for words in (
            ["run", "listener.pb", "--feed", "tone.wav", "--with", "rate=8000"],
            ["--version"],
            ["ops"],
            ["shapes", EXAMPLE],
            ["run", EXAMPLE, "--feed", "limit=10"],
            ["render", EXAMPLE, "-o", "picture.png"],
            *(["shapes", path] for path in converted),
            *(["run", path, "--feed", "x=[1,-2]", "--verify"] for path in converted),
        ):
            got = subprocess.check_output([APPLICATION / "framewalk", *words], cwd=folder, env=bare)
            source = [sys.executable, "-m", "framewalk_app", *words]
            if got != subprocess.check_output(source, cwd=folder):
                raise SystemExit(f"The bundle and the source differ on `framewalk {words[0]}`.")


def pack() -> Path:
    name = f"framewalk-{version('framewalk')}-linux-{platform.machine()}"
    dist = APPLICATION.parent
    return Path(shutil.make_archive(str(dist / name), "gztar", dist, APPLICATION.name))


def report(path: Path) -> None:
    size = sum(file.lstat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
    print(f"{path.relative_to(ROOT)}: {format_bytes(size)}")


def main() -> None:
    build()
    try_out()
    report(APPLICATION)
    if sys.platform == "linux":
        report(pack())


if __name__ == "__main__":
    main()
