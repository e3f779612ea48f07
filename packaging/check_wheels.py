"""Checks that everything Framewalk depends on has a wheel, for each system and Python it serves."""

import subprocess
import sys
import tempfile
import tomllib
from itertools import product
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
_LINUX = ["manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(17, 40))]


class System(NamedTuple):
    sys_platform: str
    platform_machine: str
    tags: list[str]


SYSTEMS = {
    "Linux x86-64": System("linux", "x86_64", [f"{tag}_x86_64" for tag in _LINUX]),
    "Linux Arm": System("linux", "aarch64", [f"{tag}_aarch64" for tag in _LINUX]),
    "macOS Arm": System("darwin", "arm64", ["macosx_14_0_arm64"]),
    "macOS Intel": System("darwin", "x86_64", ["macosx_14_0_x86_64"]),
    "Windows": System("win32", "AMD64", ["win_amd64"]),
}


def split(dependencies: list[str], system: System, python: str) -> tuple[list[str], list[str]]:
    """What is needed there, and what is left out. pip would judge the markers by this machine."""
    facts = {
        "sys_platform": system.sys_platform,
        "platform_machine": system.platform_machine,
        "python_version": python,
    }
    needed, left_out = [], []
    for it in map(Requirement, dependencies):
        is_needed = it.marker is None or it.marker.evaluate(facts)
        (needed if is_needed else left_out).append(f"{it.name}{it.specifier}")
    return needed, left_out


def main() -> int:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    failures = 0
    with tempfile.TemporaryDirectory(prefix="framewalk-") as folder:
        for (name, system), python in product(SYSTEMS.items(), PYTHONS):
            needed, left_out = split(project["dependencies"], system, python)
            target = [f"--python-version={python}", *(f"--platform={tag}" for tag in system.tags)]
            options = ["--quiet", "--only-binary=:all:", f"--dest={folder}", *target]
            command = [sys.executable, "-m", "pip", "download", *options, *needed]
            done = subprocess.run(command, capture_output=True, text=True)
            errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR")]
            failures += done.returncode != 0
            verdict = " ".join(errors[-1:]) if done.returncode else "wheels"
            without = f", without {' and '.join(left_out)}" if left_out else ""
            print(f"{name}, Python {python}: {verdict}{without}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
