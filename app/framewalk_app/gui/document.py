"""The state of one open model. Panels and commands read it, change it and follow its signals."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from framewalk.analysis.problems import Problem, find_problems
from framewalk.debug.breakpoints import Breakpoint
from framewalk.debug.debugger import Debugger
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Site, uncalled_functions
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import PLACEHOLDERS, VARIABLES, TensorRef
from framewalk.graph.types import Shape, TensorType
from framewalk.inference import Types, infer
from framewalk.tools.run_setup import InputSource, RunSetup, canonical, has_default
from framewalk_app.gui.branches import Branches
from framewalk_app.gui.costs import Costs
from framewalk_app.gui.loading import Loaded
from framewalk_app.gui.messages import Message
from framewalk_app.gui.runs import Runs
from framewalk_app.gui.worker import Job, Worker, checker

_TYPING_PAUSE_MS = 300


class Document(QObject):
    types_changed = Signal()
    problems_changed = Signal()
    setup_changed = Signal()
    selection_changed = Signal()
    breakpoints_changed = Signal()
    watches_changed = Signal()
    position_changed = Signal()  # the debugger has moved, or has come or gone
    run_dropped = Signal(object)  # its bytes. Whatever holds a part of its recording must let go
    variables_changed = Signal()  # what the last run did to them, or what the next starts from
    busy_changed = Signal()
    messages_changed = Signal()
    # Requests to the view.
    reveal_wanted = Signal(str)  # a node's path
    panel_wanted = Signal(str)  # a panel's id
    question_asked = Signal()
    input_wanted = Signal(str)  # a tensor in the Inputs form
    folder_wanted = Signal(object)  # the AccessRefused that stopped the run

    def __init__(self, loaded: Loaded, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.model = loaded.model
        self.graph: Graph = self.model.file.graph
        self.setup = loaded.fresh.setup
        self.suggested_outputs = loaded.suggested_outputs
        self.has_variables = any(node.op in VARIABLES for node in self.graph.nodes.values())
        self.types = Types(self.model.root)  # empty until inference has run
        self.problems: list[Problem] | None = None  # None until then
        self.messages = [Message(note, "warning") for note in self.model.file.notes]
        self.node: str | None = None  # the selected node's path
        self.tensor: str | None = None  # the selected one of its outputs, as "path:port"
        self.breakpoints: tuple[Breakpoint, ...] = ()
        self.watches: tuple[str, ...] = ()  # expressions
        self.worker = Worker(self)
        self.worker.changed.connect(self.busy_changed)
        self.worker.failed.connect(self._report_failure)
        self.runs = Runs(self)
        self.branches = Branches(self)
        self.costs = Costs(self)
        self.question = ""  # the id of one that the Explain panel has yet to take up
        self._declared: Mapping[str, TensorType] = self.types  # before any shape was typed
        self._narrowed: dict[str, Shape] = {}
        self._inference: Job | None = None
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._typing.timeout.connect(self._narrow)

    @property
    def debugger(self) -> Debugger | None:
        """None when there is no run, and while the worker has the debugger."""
        return self.runs.debugger

    @property
    def is_running(self) -> bool:
        """Whether the worker has the debugger."""
        return any(job.uses_debugger and not job.cancelled.is_set() for job in self.worker.jobs)

    def close(self) -> None:
        self._typing.stop()
        self.runs.stop()
        self.worker.close()

    def log(self, message: Message) -> None:
        self.messages.append(message)
        self.messages_changed.emit()

    def report(self, message: Message) -> None:
        """Log a message that the user must not miss."""
        self.log(message)
        self.panel_wanted.emit("output")

    def ask(self, question: str) -> None:
        self.question = question
        self.panel_wanted.emit("explain")
        self.question_asked.emit()

    def _report_failure(self, title: str, error: FramewalkError) -> None:
        self.report(Message(f"{title} failed. {error.message}", "error", error.node or ""))

    # Breakpoints and watches, which outlast a run

    def set_breakpoints(self, breakpoints: Iterable[Breakpoint]) -> None:
        self.breakpoints = tuple(breakpoints)
        self.breakpoints_changed.emit()

    def toggle_breakpoint(self, path: str) -> None:
        others = [
            point for point in self.breakpoints if (point.kind, point.target) != ("node", path)
        ]
        is_new = len(others) == len(self.breakpoints)
        self.set_breakpoints([*others, Breakpoint("node", path)] if is_new else others)

    def set_watches(self, watches: Iterable[str]) -> None:
        self.watches = tuple(watches)
        self.watches_changed.emit()

    # Selection

    def select(self, name: str | None, *, reveal: bool = True) -> None:
        """Select a node by its path, or a tensor by "path:port". A name that is neither clears."""
        ref = TensorRef(name) if name and self.site(name) else TensorRef.parse(name or "")
        site = self.site(ref.node)
        has_output = site is not None and ref.port < len(site.body.graph.output_dtypes(site.node))
        chosen = (ref.node if site else None, str(ref) if has_output else None)
        if chosen != (self.node, self.tensor):
            self.node, self.tensor = chosen
            self.selection_changed.emit()
        if reveal and self.node:
            self.reveal_wanted.emit(self.node)

    def site(self, path: str) -> Site | None:
        """The node at this path, even in a function that nothing calls."""
        site = self.model.root.site_at(path)
        if site is None and path.partition("/")[0] in self.graph.library:
            bodies = (b for b in uncalled_functions(self.model.root) if path.startswith(b.prefix))
            return next((found for body in bodies if (found := body.site_at(path))), None)
        return site

    # Types and problems

    def analyse(self) -> None:
        """Infer the types and look for problems, with the input shapes that the user has typed."""
        self.worker.cancel(lambda job: job is self._inference)
        model, shapes = self.model, self._narrowed
        cancelled = threading.Event()

        def work() -> tuple[Types, list[Problem]]:
            types = infer(
                model.root,
                model.requests.given_shapes(shapes),
                uncalled=True,
                checkpoint=checker(cancelled),
            )
            return types, find_problems(model.root, types)

        self._inference = Job(
            "Inferring shapes", work, self._show_analysis, is_deferred=True, cancelled=cancelled
        )
        self.worker.submit(self._inference)

    def _show_analysis(self, analysis: tuple[Types, list[Problem]]) -> None:
        self.types, self.problems = analysis
        if not self._narrowed:
            self._declared = self.types
            self._typing.start()
        self.types_changed.emit()
        self.problems_changed.emit()

    def _narrow(self) -> None:
        offered = {name: self.declared_type(name) for name in self.setup.offered(self.graph)}
        if self._declared and (shapes := self.setup.shapes(offered)) != self._narrowed:
            self._narrowed = shapes
            self.analyse()

    def declared_type(self, tensor: str) -> TensorType:
        """What a value for this tensor must be, whatever shapes have been typed."""
        path, port = TensorRef.parse(tensor)
        site = self.site(path)
        if site is None:
            return TensorType(None, None)
        graph = site.body.graph
        stated = graph.output_dtypes(site.node)[port : port + 1]
        dtype = stated[0] if stated else None
        if site.node.op in PLACEHOLDERS | {"PlaceholderWithDefault"}:
            return TensorType(dtype, graph.placeholder_shape(site.node))
        return self._declared.get(tensor, TensorType(dtype, None))

    # Inputs and outputs

    def public_name(self, tensor: str, *, is_input: bool = False) -> str:
        """Its name in a signature, or else its own."""
        for signature in self.model.file.signatures.values():
            for name, each in (signature.inputs if is_input else signature.outputs).items():
                if canonical(each) == tensor:
                    return name
        return tensor.removesuffix(":0")

    def source_of(self, tensor: str) -> InputSource:
        if tensor in self.setup.inputs:
            return self.setup.inputs[tensor]
        if has_default(self.graph, tensor):
            return InputSource("default")
        return InputSource.suggested(self.graph, tensor, self.declared_type(tensor))

    def set_setup(self, setup: RunSetup) -> None:
        if setup != self.setup:
            self.setup = setup
            self._typing.start()
            self.setup_changed.emit()

    def set_source(
        self, tensor: str, source: InputSource | None, *, is_stand_in: bool = False
    ) -> None:
        """Feed `tensor`, or give it a stand-in. None leaves it to the graph again."""
        sources = dict(self.setup.stand_ins if is_stand_in else self.setup.inputs)
        if source is None:
            sources.pop(tensor, None)
        else:
            sources[tensor] = source
        self.set_setup(
            replace(self.setup, stand_ins=sources)
            if is_stand_in
            else replace(self.setup, inputs=sources)
        )

    def ask_for_value(self, tensor: str, *, is_stand_in: bool = False) -> None:
        """Give a tensor that the graph computes a card in the Inputs form, and go there."""
        source = InputSource.suggested(self.graph, tensor, self.declared_type(tensor))
        self.set_source(tensor, source, is_stand_in=is_stand_in)
        self.input_wanted.emit(tensor)

    def set_fetched(self, name: str, is_fetched: bool) -> None:
        """Add or remove an output, given as "path:port", or a target, given as its node."""
        is_target = name in self.graph.nodes
        names = self.setup.targets if is_target else self.setup.outputs
        names = (*(each for each in names if each != name), *([name] if is_fetched else []))
        self.set_setup(
            replace(self.setup, targets=names) if is_target else replace(self.setup, outputs=names)
        )

    def grant_folder(self, folder: Path) -> None:
        """Let the graph's ops read and write in `folder`, from the next run on."""
        self.model.writable = folder.absolute()
        self.setup_changed.emit()
