"""The node or tensor that the user is asking about."""

from framewalk.graph.calls import Site
from framewalk.graph.layers import Layer
from framewalk.graph.nodes import TensorRef
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events, RunResult


class Selection:
    """One node, and one of its outputs if it has any. A layer's node is that of its result."""

    def __init__(self, model: LoadedModel, events: Events) -> None:
        self._model, self._events = model, events
        self.node: str | None = None  # its path
        self.tensor: str | None = None  # as "path:port"
        self.layer: Layer | None = None
        self.earlier: tuple[str, RunResult] | None = None  # to show until the next selection

    @property
    def name(self) -> str | None:
        return self.tensor or self.node

    @property
    def place(self) -> str | None:
        """The path of what was chosen, for a picture or an outline to mark."""
        return self.layer.path if self.layer else self.name

    @property
    def site(self) -> Site | None:
        return self._model.site(self.node) if self.node else None

    @property
    def name_in_run(self) -> str:
        """Empty for a node in a function that nothing calls, which takes no part in a run."""
        return (self.name or "") if self.node and self._model.root.site_at(self.node) else ""

    def look_back(self, name: str, result: RunResult) -> None:
        """At a run that is not on show. Nothing is selected, since that would show this one's."""
        self.node, self.tensor, self.layer, self.earlier = None, None, None, (name, result)
        self._events.emit(Event.SELECTION)
        self._events.emit(Event.REVEAL, self._model.root.tensor_at(name).node)

    def select(self, name: str | None, *, reveal: bool = True) -> None:
        """Select a node or a layer by its path, or a tensor by "path:port". Any other clears."""
        is_scope = name and not self._model.site(self._model.root.tensor_at(name).node)
        layer = self._model.layers.at(name) if name and is_scope else None
        if layer is not None:
            name = next(reversed(layer.outputs), None)
        ref = TensorRef(name) if name and self._model.site(name) else TensorRef.parse(name or "")
        site = self._model.site(ref.node)
        has_output = site is not None and ref.port < len(site.body.graph.output_dtypes(site.node))
        chosen = (ref.node if site else None, str(ref) if has_output else None, layer)
        if chosen != (self.node, self.tensor, self.layer) or self.earlier:
            (self.node, self.tensor, self.layer), self.earlier = chosen, None
            self._events.emit(Event.SELECTION)
        if reveal and (path := layer.path if layer else self.node):
            self._events.emit(Event.REVEAL, path)
