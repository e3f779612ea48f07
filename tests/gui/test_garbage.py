"""What is frozen to keep pauses short is still freed in the end."""

import gc
import weakref

from PySide6.QtWidgets import QWidget

from framewalk_app.gui.shell.garbage import Collector


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_made_in_bulk_waits_until_all_is_collected(qtbot):
    qtbot.addWidget(owner := QWidget())
    collector = Collector(owner)
    try:
        last = weakref.ref([Cycle() for _ in range(20_000)][-1])
        collector.collect()
        assert last() is not None
        collector.request_all()
        collector.collect()
        assert last() is None
    finally:
        gc.unfreeze()
