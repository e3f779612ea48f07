"""Checks that everything Framewalk depends on has a wheel, for each system and Python it serves."""

import subprocess
import sys
import tempfile
import tomllib
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
_LINUX = ["manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(17, 40))]
SYSTEMS = {
    "Linux x86-64": [f"{tag}_x86_64" for tag in _LINUX],
    "Linux Arm": [f"{tag}_aarch64" for tag in _LINUX],
    "macOS Arm": ["macosx_14_0_arm64"],
    "macOS Intel": ["macosx_14_0_x86_64"],
    "Windows": ["win_amd64"],
}


def main() -> int:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    failures = 0
    with tempfile.TemporaryDirectory(prefix="framewalk-") as folder:
        for (system, tags), python in product(SYSTEMS.items(), PYTHONS):
            target = [f"--python-version={python}", *(f"--platform={tag}" for tag in tags)]
            options = ["--quiet", "--only-binary=:all:", f"--dest={folder}", *target]
            command = [sys.executable, "-m", "pip", "download", *options, *project["dependencies"]]
            done = subprocess.run(command, capture_output=True, text=True)
            errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR")]
            failures += done.returncode != 0
            verdict = " ".join(errors[-1:]) if done.returncode else "wheels"
            print(f"{system}, Python {python}: {verdict}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
