"""Times the canvas, beside Netron where it can draw the graph, and prints a Markdown table.

    python tests/benchmarks/canvas_speed.py KERAS_DIR PUBLISHED_DIR --netron "PYTHON TIMER.py"

KERAS_DIR holds InceptionV3.pb and NASNetMobile.pb, frozen from keras.applications. PUBLISHED_DIR
holds the folders minitaur-reactive (a checkpoint) and dtln/model (a SavedModel).
The Netron command is given a model's path and prints the seconds that Netron took to draw it.

Every measurement is a fresh process, and the table gives medians. The window is the real one, at
1400 by 900 pixels, on the current display or else offscreen.
"""

import argparse
import compileall
import json
import os
import random
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

GENERATED_NODES = 100_000
OPEN_NODES = 5_000
SCALES = (1, 0.6, 0.3, 0.1, 0.03)
FRAMES_PER_SCALE = 40
TICK_MS = 4


def write_generated(path, count):
    """Blocks of ten layers in name scopes, with constants and skip connections."""
    from framewalk.schemas import message_class

    graph, choose = message_class("GraphDef")(), random.Random(0)

    def add(name, op, *inputs):
        node = graph.node.add(name=name, op=op, input=inputs)
        node.attr["T" if inputs else "dtype"].type = 1
        return node

    recent = [add("x", "Placeholder").name]
    for layer in range(count // 5):
        scope = f"block{layer // 10}/layer{layer % 10}"
        tensor = add(f"{scope}/w", "Const").attr["value"].tensor
        tensor.dtype, tensor.float_val[:] = 1, [0.5]
        add(f"{scope}/mul", "Mul", recent[-1], f"{scope}/w")
        add(f"{scope}/add", "AddV2", f"{scope}/mul", choose.choice(recent[-4:]))
        add(f"{scope}/tanh", "Tanh", f"{scope}/add")
        recent.append(add(f"{scope}/sub", "Sub", f"{scope}/tanh", f"{scope}/mul").name)
    path.write_bytes(graph.SerializeToString())


def is_idle(window):
    return window.tab.view is not None and not window.tab.activity


def frames_per_second(canvas):
    """The rate at the slowest zoom, while the view both pans and zooms."""
    from framewalk_app.gui.canvas.camera import Camera
    from framewalk_app.gui.canvas.scene import rect_of

    boxes = [box for box in canvas.scene.geometry.boxes if not box.is_open]
    assert len(boxes) >= OPEN_NODES
    rates = []
    for scale in (*SCALES, Camera.fitting(canvas.scene.rect, canvas.view.extent).scale):
        start = time.perf_counter()
        for frame, box in enumerate(boxes[:: len(boxes) // FRAMES_PER_SCALE]):
            zoom = scale * (1 + frame / 400)
            canvas.view.look(Camera.centred(rect_of(box).center(), zoom, canvas.view.extent))
            canvas.repaint()
        rates.append((frame + 1) / (time.perf_counter() - start))
    return min(rates)


def use(window, task, started, results):
    """What the user does. Each `yield` lets the window get on with its work."""
    window.resize(1400, 900)
    while window.tab.view is None or window.context.canvas.scene is None:
        yield
    window.context.canvas.repaint()
    results["first"] = time.time() - started
    steps = {
        "open": [],
        "expand": [window.context.canvas.expand_all],
        "frames": [lambda: window.context.canvas.set_raw(True), window.context.canvas.expand_all],
        "run": [window.context.document.session.runs.resume],
    }
    for step in (lambda: None, *steps[task]):
        step()
        yield
        while not is_idle(window):
            yield
    yield
    if task == "frames":
        results["fps"] = frames_per_second(window.context.canvas)
    assert task != "run" or window.context.document.session.run.at_end


def measure_here(path, task, started):
    from PySide6.QtCore import Qt, QTimer
    from PySide6.QtWidgets import QApplication

    from framewalk_app.gui import application
    from framewalk_app.gui.shell.window import MainWindow

    qt, ticks, results, script = QApplication(["framewalk"]), [], {}, []

    def tick():
        ticks.append(time.perf_counter())
        if not script:
            window = next(each for each in qt.topLevelWidgets() if isinstance(each, MainWindow))
            script.append(use(window, task, started, results))
        if next(script[0], "done"):
            qt.exit()

    timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    application.run([path])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    results["memory"] = peak / (2**30 if sys.platform == "darwin" else 2**20)
    results["freeze"] = 1000 * max(later - earlier for earlier, later in pairwise(ticks))
    return results


def output_of(command):
    """Each child has a home of its own, so that it meets no saved state and no open window."""
    with tempfile.TemporaryDirectory() as home:
        folders = ("CONFIG_HOME", "DATA_HOME", "STATE_HOME", "RUNTIME_DIR")
        environment = os.environ | {f"XDG_{folder}": home for folder in folders}
        if sys.platform == "linux" and "DISPLAY" not in environment:
            environment["QT_QPA_PLATFORM"] = "offscreen"
        child = subprocess.run(command, capture_output=True, text=True, env=environment)
    if child.returncode:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{child.stderr}")
    return child.stdout


def in_window(path, task, rounds):
    command = [sys.executable, __file__, path, path, "--child", task]
    samples = [json.loads(output_of([*command, str(time.time())])) for _ in range(rounds)]
    return {key: statistics.median(sample[key] for sample in samples) for key in samples[0]}


def render_seconds(model, picture):
    start = time.perf_counter()
    output_of(
        [sys.executable, "-m", "framewalk_app", "render", model, "-o", picture, "--expand-all"]
    )
    return time.perf_counter() - start


def row(measure, figure, target):
    print(f"| {measure} | {figure} | {target} |", flush=True)


def print_render_rows(options, scratch):
    for name, target in (("InceptionV3", 4), ("NASNetMobile", 10)):
        model = options.keras / f"{name}.pb"
        theirs = options.netron and float(
            output_of([*shlex.split(options.netron), model]).split()[-1]
        )
        for suffix in ("png", "svg"):
            picture = scratch / f"picture.{suffix}"
            ours = statistics.median(render_seconds(model, picture) for _ in range(options.rounds))
            beside = f"; Netron {theirs:.1f} s, {theirs / ours:.1f}×" if theirs else ""
            row(
                f"`render --expand-all`, {name}, {suffix.upper()}",
                f"{ours:.2f} s{beside}",
                f"{target}×",
            )


def print_window_rows(options, scratch):
    minitaur = next((options.published / "minitaur-reactive").glob("*.meta"))
    dtln = options.published / "dtln/model"
    write_generated(scratch / "generated.pb", GENERATED_NODES)
    freezes = {}
    for name, path in (("minitaur-reactive", minitaur), ("dtln", dtln)):
        taken = in_window(path, "expand", options.rounds)
        row(f"Launch to first view, {name}", f"{taken['first']:.2f} s", "2 s")
        freezes[f"opening and expanding {name}"] = taken["freeze"]
    taken = in_window(scratch / "generated.pb", "open", options.rounds)
    figure = f"{taken['first']:.2f} s, {taken['memory']:.2f} GiB"
    row(f"Launch to first view, {GENERATED_NODES:,} generated nodes", figure, "8 s, 1.5 GB")
    freezes[f"opening {GENERATED_NODES:,} nodes"] = taken["freeze"]
    rate = in_window(minitaur, "frames", options.rounds)["fps"]
    row("Pan and zoom, all of minitaur-reactive open and raw", f"{rate:.0f} frames/s", "30")
    for name, path in (("dtln", dtln), ("InceptionV3", options.keras / "InceptionV3.pb")):
        freezes[f"opening and running {name}"] = in_window(path, "run", options.rounds)["freeze"]
    for doing, freeze in freezes.items():
        row(f"Longest freeze, {doing}", f"{freeze:.0f} ms", "100 ms")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("keras", type=Path, metavar="KERAS_DIR")
    parser.add_argument("published", type=Path, metavar="PUBLISHED_DIR")
    parser.add_argument("--netron", metavar="COMMAND", help="without it, Netron is left out")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each figure")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        task, started = options.child
        print(json.dumps(measure_here(options.keras, task, float(started))))
        return
    for package in ("framewalk", "framewalk_app"):  # as pip does, unless the install is editable
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    print("| Measure | Result | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        print_render_rows(options, Path(scratch))
        print_window_rows(options, Path(scratch))


if __name__ == "__main__":
    main()
