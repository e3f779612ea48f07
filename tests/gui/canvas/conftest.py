import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from tests.gui.canvas.driver import Driver


@pytest.fixture
def show(qtbot):
    """Opens a canvas on a graph."""
    drivers = []

    def open_canvas(root):
        drivers.append(Driver(qtbot, root))
        return drivers[-1]

    yield open_canvas
    for driver in drivers:
        driver.canvas.shutdown()
