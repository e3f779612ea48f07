"""Installs Framewalk as users do, and has it do its main job away from the checkout.

wheel   a wheel built from the working tree, with the versions in constraints.txt
git     the last commit, from a git URL, with the same versions
lowest  the wheel with the lowest version of everything that pyproject.toml declares; this also
        runs the tests that need no window, and the conformance cases if ../shared is there
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCORER = ROOT.parent / "shared" / "conformance" / "check.py"
PINNED = ("--constraint", ROOT / "constraints.txt")


class Trial:
    """A new virtual environment, in a folder that also takes the window's settings."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        venv.create(folder / "venv", with_pip=True)

    def python(self, *words: str | Path) -> None:
        settings = {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(self.folder / "config")}
        self._run(words, settings)

    def pip(self, *words: str | Path) -> None:
        self._run(("-m", "pip", "--quiet", "--disable-pip-version-check", *words), {})

    def install(self, *words: str | Path) -> None:
        self.pip("install", "--no-compile", *words)

    def build_wheel(self) -> Path:
        self.pip("wheel", "--no-deps", ROOT)
        (wheel,) = self.folder.glob("*.whl")
        return wheel

    def do_main_job(self) -> None:
        self.python(ROOT / "packaging" / "main_job.py")

    def _run(self, words: tuple[str | Path, ...], settings: dict[str, str]) -> None:
        command = [self.folder / "venv" / "bin" / "python", *words]
        if subprocess.run(command, cwd=self.folder, env=os.environ | settings).returncode:
            sys.exit(f"This failed: python {' '.join(map(str, words))}")


def check_wheel(trial: Trial) -> None:
    trial.install(*PINNED, trial.build_wheel())
    trial.do_main_job()


def check_git(trial: Trial) -> None:
    trial.install(*PINNED, f"git+{ROOT.as_uri()}")
    trial.do_main_job()


def check_lowest(trial: Trial) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    floors = [requirement.replace(">=", "==", 1) for requirement in project["dependencies"]]
    trial.install(trial.build_wheel(), *floors)
    trial.install(*PINNED, *project["optional-dependencies"]["test"])
    trial.do_main_job()
    tests = ROOT / "tests"
    trial.python("-m", "pytest", "-q", tests, f"--ignore={tests / 'gui'}")
    if SCORER.exists():
        trial.python(SCORER, "run")
    else:
        print(f"Skipped the conformance cases: there is no {SCORER}.")


CHECKS = {"wheel": check_wheel, "git": check_git, "lowest": check_lowest}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    for name in parser.parse_args().checks:
        with tempfile.TemporaryDirectory(prefix="framewalk-") as folder:
            CHECKS[name](Trial(Path(folder)))
        print(f"{name}: passed", flush=True)


if __name__ == "__main__":
    main()
