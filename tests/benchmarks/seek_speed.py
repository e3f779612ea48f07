"""Times the debugging panels, and prints Markdown tables: `python tests/benchmarks/seek_speed.py`.

A seek is a click at a random place on the timeline of a run of a million steps. It is timed until
the canvas and every panel on show have been redrawn. The run has a breakpoint with a condition and
a watch, and the search for marks gives way to each seek, as it does for a user.

A scroll is a jump to a random place in the table of a tensor of 100 million elements, timed until
it is painted, while the tensor's statistics are being measured in the background.

The window is the real one, at 1400 by 900 pixels, on the current display or else offscreen.
"""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

if not os.environ.get("DISPLAY") and not os.environ.get("WAYLAND_DISPLAY"):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import numpy as np
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from framewalk import GraphBuilder
from framewalk.debug.breakpoints import Breakpoint
from framewalk_app.gui import application
from framewalk_app.gui.shell.window import MainWindow

STEPS = 1_000_000
STEPS_PER_ITERATION = 24
SIDE = 10_000
PANELS = ("tensor", "arrays", "loop", "watches", "variables", "what-if", "explain", "profile")
TRIES = 40


def long_loop():
    """A recurrent cell that writes a TensorArray and a variable in each iteration."""
    g, iterations = GraphBuilder(), STEPS // STEPS_PER_ITERATION
    weights = g.constant(np.random.default_rng(0).normal(size=(8, 8)), "float32", name="weights")
    calls = g.variable(0, name="calls")

    def body(i, state, outputs):
        with g.control_dependencies([calls.assign_add(1)]):
            state = g.op("Tanh", g.op("MatMul", state, weights) + 0.1, name="cell")
        return i + 1, state, outputs.write(i, state)

    start = 0, np.zeros((1, 8), np.float32), g.tensor_array("float32", iterations)
    g.while_loop(lambda i, *_: i < iterations, body, start)[2].stack().named("out")
    return g


def huge(shape):
    g = GraphBuilder()
    g.op("RandomUniform", list(shape), dtype="float32", name="out")
    return g


def settle(window):
    while window.tab.view is None or window.tab.activity:
        wait(0.01)
    draw()


def wait(seconds):
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        QApplication.processEvents()
        time.sleep(0.005)


def draw():
    """A signal starts a panel's timer, the timer refreshes it, and that asks for a paint."""
    for _ in range(4):
        QApplication.processEvents()


def run(window, graph, path):
    graph.write(path)
    window.open(path)
    settle(window)
    window.commands["run"].trigger()
    settle(window)


def milliseconds(clock, action):
    began = clock()
    action()
    draw()
    return (clock() - began) * 1000


def figures(times):
    return f"{statistics.median(times):.0f} | {max(times):.0f}"


def time_seeks(window, folder, clock):
    run(window, long_loop(), folder / "loop.pb")
    document, areas, choose = window.context.document, window.context.view.areas, random.Random(0)
    steps = len(document.session.run.recording)
    assert steps >= STEPS
    document.session.watches.set(['max(abs(t("cell")))'])
    document.session.runs.set_breakpoints(
        [Breakpoint("node", "while/cell", condition="iteration % 5000 == 0")]
    )
    bar = areas.panel("timeline").bar
    places = choose.sample(range(12, bar.width() - 12), len(PANELS) * TRIES)
    areas.bring_forward("inspector")

    def seek():
        before, x = document.session.run.position, places.pop()
        QTest.mouseClick(bar, Qt.MouseButton.LeftButton, pos=QPoint(x, bar.height() // 2))
        assert document.session.run.position != before

    print(f"| Seek in {steps:,} steps, beside | Median, ms | Slowest, ms |\n|---|---|---|")
    for panel in PANELS:
        areas.bring_forward(panel)
        wait(0.5)
        settle(window)
        print(f"| {panel} | {figures([milliseconds(clock, seek) for _ in range(TRIES)])} |")
    window.close_tab(window.tab)


def time_scrolls(window, folder, clock, shape):
    run(window, huge(shape), folder / f"rank{len(shape)}.pb")
    window.context.view.areas.bring_forward("tensor")
    view, choose = window.context.view.areas.panel("tensor").view, random.Random(0)
    assert view.viewed.shape == shape
    view.form.setCurrentText("Table")
    wait(0.3)

    def scroll():
        for bar in (view.grid.verticalScrollBar(), view.grid.horizontalScrollBar()):
            bar.setValue(choose.randint(0, bar.maximum()))

    times = [milliseconds(clock, scroll) for _ in range(5 * TRIES)]
    print(f"| float32 {list(shape)} | {figures(times)} |")
    window.close_tab(window.tab)


def measure(folder, clock):
    try:
        (window,) = (it for it in QApplication.topLevelWidgets() if isinstance(it, MainWindow))
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.resize(1400, 900)
        time_seeks(window, folder, clock)
        print("\n| Scroll | Median, ms | Slowest, ms |\n|---|---|---|")
        for shape in ((SIDE, SIDE), (SIDE * SIDE,)):
            time_scrolls(window, folder, clock, shape)
    except BaseException:
        QApplication.exit(1)
        raise
    QApplication.exit(0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="count the UI thread's CPU time alone")
    clock = time.thread_time if parser.parse_args().cpu else time.perf_counter
    qt = QApplication(["framewalk"])
    with tempfile.TemporaryDirectory() as home:  # so that it meets no saved state or open window
        for folder in ("CONFIG_HOME", "DATA_HOME", "STATE_HOME", "RUNTIME_DIR"):
            os.environ[f"XDG_{folder}"] = home
        QTimer.singleShot(0, qt, lambda: measure(Path(home), clock))
        return application.run([])


if __name__ == "__main__":
    sys.exit(main())
