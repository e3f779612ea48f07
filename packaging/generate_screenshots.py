"""Writes the manual's pictures from the real window: `python packaging/generate_screenshots.py`.

It needs no display. Each function in `SCENES` starts from a new window, and saves its pictures.
Name some of them as arguments to make only theirs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TypeVar

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QPoint, QRect, QSettings, Qt
from PySide6.QtWidgets import QApplication, QWidget

from framewalk.debug.breakpoints import Breakpoint
from framewalk.layout.items import Kind
from framewalk.session.setup import InputSource
from framewalk_app.gui.canvas.camera import Camera
from framewalk_app.gui.canvas.scene import rect_of
from framewalk_app.gui.commands.checking import compare_with
from framewalk_app.gui.panels.arrays import ArraysPanel
from framewalk_app.gui.panels.difference import DifferencePanel
from framewalk_app.gui.panels.explain import ExplainPanel
from framewalk_app.gui.panels.loop import LoopPanel
from framewalk_app.gui.panels.tensor import TensorPanel
from framewalk_app.gui.panels.what_if import WhatIfPanel
from framewalk_app.gui.shell.window import MainWindow
from framewalk_resources import FOLDER

IMAGES = Path(__file__).parents[1] / "docs" / "images"
_QUIET_SECONDS = 0.6  # longer than any animation
_Panel = TypeVar("_Panel", bound=QWidget)


class Studio:
    def __init__(self) -> None:
        self.window = MainWindow()
        self.window.set_theme("light")
        self.window.setWindowState(Qt.WindowState.WindowNoState)
        self.window.resize(1280, 800)
        self.window.show()

    def settle(self) -> None:
        quiet_since = time.monotonic()
        while time.monotonic() - quiet_since < _QUIET_SECONDS:
            began = time.monotonic()
            QApplication.processEvents()
            was_at_work = time.monotonic() - began > _QUIET_SECONDS / 10
            time.sleep(0.01)
            if was_at_work or self.window.context.open_tab.activity:
                quiet_since = time.monotonic()

    def open_example(self, name: str) -> None:
        self.window.open(FOLDER / "examples" / f"{name}.pb")
        self.settle()

    def choose(self, command: str) -> None:
        self.window.commands[command].trigger()
        self.settle()

    def panel(self, id: str, kind: type[_Panel]) -> _Panel:
        self.window.context.view.areas.bring_forward(id)
        self.settle()
        panel = self.window.context.view.areas.panel(id)
        assert isinstance(panel, kind)
        return panel

    def save(self, name: str, area: QRect | None = None) -> None:
        self.settle()
        self.window.grab(area or self.window.rect()).save(str(IMAGES / f"{name}.png"))

    def save_bottom(self, name: str) -> None:
        """The panels under the canvas, and the timeline."""
        self.choose("toggle-right")
        top = self.window.context.view.areas.group_of("tensor").mapTo(self.window, QPoint()).y()
        self.save(name, QRect(0, top, self.window.width(), self.window.status.y() - top))
        self.choose("toggle-right")


def tutorial(studio: Studio) -> None:
    studio.open_example("nan_loop")
    document = studio.window.context.document
    studio.choose("run")
    document.session.selection.select("levels")
    tensor = studio.panel("tensor", TensorPanel)
    tensor.view.form.setCurrentText("Heat map")
    studio.save_bottom("tutorial-tensor")

    tensor.trace.click()
    chain = studio.panel("explain", ExplainPanel).chain
    chain.setCurrentRow(chain.count() - 1)
    chain.itemClicked.emit(chain.currentItem())
    studio.save("tutorial-cause")

    studio.panel("loop", LoopPanel)
    document.session.watches.set(["new_level[1]"])
    studio.save_bottom("tutorial-loop")

    document.session.selection.select("drain/new_level")
    what_if = studio.panel("what-if", WhatIfPanel)
    what_if.value.setText("0")
    what_if.index.setText("1")
    what_if.apply.click()
    studio.settle()
    studio.choose("run")
    studio.save_bottom("tutorial-what-if")


def overview(studio: Studio) -> None:
    """The README's picture."""
    studio.window.resize(1440, 940)
    studio.open_example("rnn")
    studio.window.context.document.session.runs.set_breakpoints(
        [Breakpoint("node", "rnn/write", condition="iteration == 17")]
    )
    studio.panel("arrays", ArraysPanel)
    studio.choose("run")
    canvas = studio.window.context.canvas
    assert canvas.scene is not None
    loops = (box for box in canvas.scene.geometry.boxes if box.item.kind is Kind.LOOP)
    canvas.view.look(Camera.fitting(rect_of(next(loops)), canvas.view.extent))
    studio.save("window")


def run_sample(page: str, folder: Path) -> None:
    text = (IMAGES.parent / f"{page}.md").read_text("utf-8")
    sample = text.partition("```python")[2].partition("```")[0]
    subprocess.run([sys.executable, "-c", sample], cwd=folder, check=True)


def conversion(studio: Studio) -> None:
    """The models are those that the page's own sample writes."""
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home, "rings")
        folder.mkdir()
        run_sample("tutorial-conversion", folder)
        studio.window.open(folder / "net.pb")
        studio.settle()
        context = studio.window.context
        context.session.inputs.set_source("image:0", InputSource("file", path=folder / "rings.npy"))
        compare_with(context, folder / "net.onnx")
        studio.save("conversion-verdict")
        studio.panel("difference", DifferencePanel)
        studio.save_bottom("conversion-difference")
        compare_with(context, folder / "fixed.onnx")
        studio.save_bottom("conversion-sound")


def gradients(studio: Studio) -> None:
    with tempfile.TemporaryDirectory() as home:
        run_sample("gradients", Path(home))
        studio.window.open(Path(home, "shapes.pb"))
        studio.settle()
        session = studio.window.context.session
        session.inputs.set_source("image:0", InputSource("file", path=Path(home, "shapes.npy")))
        studio.choose("run")
        session.gradients.choose("gradient_times_input")
        studio.choose("what-drives")
        studio.choose("toggle-right")
        studio.choose("fit")
        studio.save("gradients-image")
        studio.choose("toggle-right")
    studio.open_example("rnn")
    studio.choose("run")
    studio.window.context.session.selection.select("probabilities")
    studio.choose("what-drives")
    studio.panel("loop", LoopPanel)
    studio.save_bottom("gradients-loop")


SCENES = [overview, tutorial, conversion, gradients]


def generate() -> None:
    IMAGES.mkdir(exist_ok=True)
    application = QApplication(["framewalk"])
    for scene in (it for it in SCENES if it.__name__ in sys.argv or not sys.argv[1:]):
        with tempfile.TemporaryDirectory() as home:  # so that it meets no saved state
            QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, home)
            studio = Studio()
            scene(studio)
            studio.window.close()
    application.quit()


if __name__ == "__main__":
    generate()
