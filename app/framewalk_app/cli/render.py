"""`framewalk render`: draws a graph to a file, without a display."""

import argparse
import sys
from pathlib import Path

from framewalk_app.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_signature(parser)
    parser.add_argument(
        "-o", "--out", metavar="FILE", type=Path, required=True, help="a .png, .svg or .pdf file"
    )
    parser.add_argument(
        "--expand-all", action="store_true", help="open every scope, loop and function"
    )


def run(arguments: argparse.Namespace) -> int:
    from PySide6.QtGui import QGuiApplication

    from framewalk.layout import PictureRequest, compose
    from framewalk_app.gui.canvas.export import check_format, draw_picture
    from framewalk_app.gui.canvas.marks import MarkedScene, Marks
    from framewalk_app.gui.canvas.scene import Scene
    from framewalk_app.gui.theme import LIGHT

    check_format(arguments.out)
    model = options.open_model(arguments.model, tags=arguments.tags, signature=arguments.signature)
    request = PictureRequest(
        model.root, expand_all=arguments.expand_all, naming=model.naming, layers=model.layers
    )
    scene = Scene(compose(request))
    if QGuiApplication.instance() is None:
        QGuiApplication(["framewalk", "-platform", "offscreen"])  # Qt keeps it alive
    picture = draw_picture(MarkedScene(scene, Marks(types=model.infer())), LIGHT, arguments.out)
    picture.write()
    if picture.scale < 1:
        print(
            f"The picture is too large for a PNG, so it is drawn at {picture.scale:.0%}. "
            "An .svg or a .pdf keeps all of the detail.",
            file=sys.stderr,
        )
    return 0
