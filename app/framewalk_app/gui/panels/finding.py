"""Ties the Outline and Search panels, which know only a graph, to a document."""

from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.outline import OutlinePanel
from framewalk_app.gui.panels.search import SearchPanel


class FinderPanel(Panel):
    """A panel around a widget that finds nodes."""

    reads_run = False

    def __init__(self, document: Document, finder: OutlinePanel | SearchPanel) -> None:
        super().__init__(document)
        self.finder = finder
        self.body.addWidget(finder)
        finder.activated.connect(self._go_to)
        self.follow(document.types_changed)

    def refresh(self) -> None:
        self.finder.set_types(self.session.analysis.types)

    def _go_to(self, path: str) -> None:
        """`path` may be a group that only the canvas knows, such as a part of a long scope."""
        self.session.selection.select(path, reveal=False)
        self.document.reveal_wanted.emit(path)
        if self.session.selection.place is not None:
            self.document.panel_wanted.emit("inspector")


def outline(document: Document) -> FinderPanel:
    tree, session = OutlinePanel(), document.session

    def show_signature() -> None:
        tree.set_graph(session.model.root, session.model.naming, session.model.layers)

    show_signature()
    document.signature_changed.connect(show_signature)
    document.selection_changed.connect(lambda: tree.show_path(session.selection.place or ""))
    return FinderPanel(document, tree)


def search(document: Document) -> FinderPanel:
    finder, model = SearchPanel(), document.session.model

    def cover() -> None:
        finder.set_graph(model.root, None if document.covers_whole_file else model.naming)

    cover()
    document.signature_changed.connect(cover)
    document.coverage_changed.connect(cover)
    return FinderPanel(document, finder)
