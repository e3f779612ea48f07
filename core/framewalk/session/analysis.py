"""What is known of a session's model without a run."""

from typing import Any, TypeAlias

from framewalk.analysis.caveats import caveats_of
from framewalk.analysis.problems import Problem, find_problems
from framewalk.analysis.targets import TARGETS, TargetReport, has_targets
from framewalk.dtypes import Array
from framewalk.graph.nodes import TensorRef
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.traits import Role
from framewalk.graph.types import Shape
from framewalk.inference import Reason, Types, why_this_shape
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events
from framewalk.session.inputs import Inputs
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.overview import Remark, input_remarks, overview_of, remarks_on

_Found: TypeAlias = tuple[Types, list[Problem], dict[str, Any], int]


class Analysis:
    """The types and problems, given the shapes that the user has typed for the inputs."""

    def __init__(
        self, model: LoadedModel, events: Events, scheduler: Scheduler, inputs: Inputs
    ) -> None:
        self._model, self._events, self._scheduler, self._inputs = model, events, scheduler, inputs
        self.types = Types(model.root)  # empty until `refresh` has ended
        self.problems: list[Problem] | None = None  # None until then
        self.has_checked_weights = not model.has_saved_state
        self._weight_problems: list[Problem] = []
        self._overview: dict[str, Any] = {}
        self.parameter_count = 0  # until then
        self._shapes: dict[str, Shape] = {}
        self._job: Job | None = None
        self._reports: dict[tuple[str, str], TargetReport] = {}  # by target and signature
        self._target_job: Job | None = None

    def refresh(self) -> None:
        self._scheduler.cancel(lambda job: job is self._job)
        model, shapes = self._model, self._shapes

        def work() -> _Found:
            types = model.infer(shapes, uncalled=True)
            problems = find_problems(model.root, types, model.file)
            return types, problems, overview_of(model, types), model.layers.parameter_count

        self._job = Job("Inferring shapes", work, self._show, is_deferred=True)
        self._scheduler.submit(self._job)

    def narrow(self) -> None:
        """Refresh them if the typed shapes have changed."""
        inputs = self._inputs
        graph = self._model.graph  # inference takes no shape for a tensor in a call
        names = (
            it for it in inputs.setup.offered(graph) if TensorRef.parse(it).node in graph.nodes
        )
        offered = {it: inputs.declared_type(it) for it in names}
        if inputs.inferred and (shapes := inputs.setup.shapes(offered)) != self._shapes:
            self._shapes = shapes
            self.refresh()

    @property
    def targets(self) -> dict[str, str]:
        """The label of each converter or server that this model can be checked for."""
        applies = has_targets(self._model.graph)
        return {name: target.label for name, target in TARGETS.items() if applies}

    def report_for(self, target: str) -> TargetReport | None:
        """Of the file as it is, whatever shapes are typed. None until the job for it has ended."""
        model = self._model
        key = target, model.naming.key

        def work() -> tuple[TargetReport, bool]:
            return model.check_for(target), model.naming.key == key[1]

        def keep(found: tuple[TargetReport, bool]) -> None:
            report, is_same_signature = found
            if is_same_signature:
                self._reports[key] = report
            self._events.emit(Event.TYPES)

        if key not in self._reports:
            self._scheduler.cancel(lambda job: job is self._target_job)
            self._target_job = Job("Checking the graph", work, keep, is_deferred=True)
            self._scheduler.submit(self._target_job)
        return self._reports.get(key)

    def remarks(self) -> list[Remark]:
        """What there is to know of the model as a whole. Empty until `refresh` has ended."""
        return remarks_on(self._model, self._overview) if self._overview else []

    def input_remarks(self) -> dict[str, str]:
        """How to feed each input that is not a plain tensor."""
        remarks = input_remarks(self._model, self._overview) if self._overview else ()
        return {remark.subject: remark.text for remark in remarks}

    def why_this_shape(self, tensor: str) -> list[Reason]:
        return why_this_shape(self.types, tensor)

    def caveats(self, path: str) -> list[str]:
        """How TensorFlow's result for a node may differ from ours."""
        site = self._model.site(path)
        return caveats_of(site, self.types) if site else []

    def constant(self, tensor: str) -> Array | None:
        """A tensor's value, if it is the same in every run and is known without one."""
        site = self._model.site(TensorRef.parse(tensor).node)
        literal = site.node.attrs.get("value") if site and site.node.role is Role.CONSTANT else None
        if isinstance(literal, StoredTensor):
            return literal.array
        return self.types.fact(tensor).value if tensor in self.types else None

    def _show(self, found: _Found) -> None:
        self.types, problems, self._overview, self.parameter_count = found
        self.problems = problems + self._weight_problems
        if not self._shapes:
            self._inputs.inferred = self.types
        self._events.emit(Event.TYPES)
        if not self.has_checked_weights:  # afterwards, so that the types do not wait for the disk
            work = self._model.check_weights
            self._job = Job("Reading the weights", work, self._add_weights, is_deferred=True)
            self._scheduler.submit(self._job)

    def _add_weights(self, problems: list[Problem]) -> None:
        self.has_checked_weights, self._weight_problems = True, problems
        self.problems = [*(self.problems or ()), *problems]
        self._events.emit(Event.TYPES)
