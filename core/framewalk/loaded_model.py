"""A model in memory, and what can be worked out from it alone."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from framewalk.analysis.interface import likely_outputs
from framewalk.analysis.problems import Problem, find_problems, weight_problems
from framewalk.analysis.problems.serving import SERVING_KINDS
from framewalk.analysis.structured_inputs import composite_tensors
from framewalk.analysis.targets import TargetReport, check_target
from framewalk.debug.run import Run
from framewalk.debug.runner import RunSpec
from framewalk.engine.request import Requests
from framewalk.engine.restoring import loaded_state
from framewalk.engine.state import Sandbox, State
from framewalk.errors import MissingInputs, UsageError
from framewalk.formats.composites import Composite
from framewalk.formats.keras_metadata import layer_classes
from framewalk.formats.loading import read_model
from framewalk.formats.model_file import ModelFile
from framewalk.graph.calls import Body, Site, uncalled_functions
from framewalk.graph.layers import Layers
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.graph.traits import INPUTS, Role
from framewalk.graph.types import Dim, TensorType
from framewalk.inference import Types, infer
from framewalk.limits import RECORDING_BUDGET
from framewalk.runtimes.own import own_runtime

PathLike = str | os.PathLike[str]


class LoadedModel:
    """A model's graph, names and saved variables. No run changes it; a `Session` holds those."""

    def __init__(self, file: ModelFile, writable: PathLike | None = None) -> None:
        self.file = file
        self.graph = file.graph
        self.root = Body(file.graph)
        self.own_runtime = own_runtime(file)
        self.requests = Requests(
            self.root, file.signatures, self.own_runtime
        )  # of the chosen signature
        self.writable = None if writable is None else Path(writable).absolute()
        self._layers: dict[str, Layers] = {}

    @classmethod
    def read(
        cls,
        path: PathLike,
        writable: PathLike | None = None,
        tags: str | Iterable[str] | None = (),
        signature: str | None = None,
    ) -> Self:
        chosen = tags.split(",") if isinstance(tags, str) else list(tags or ())
        model = cls(read_model(Path(path), chosen or None), writable)
        if signature is not None:
            model.choose_signature(signature)
        return model

    @cached_property
    def has_variables(self) -> bool:
        return any(node.role is Role.VARIABLE for node in self.graph.nodes.values())

    @property
    def writable(self) -> Path | None:
        """The granted folder."""
        return self._writable

    @writable.setter
    def writable(self, folder: Path | None) -> None:
        self._writable = folder
        if self.file.side_files is not None:
            self.file.side_files.granted = folder

    @property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.file.path and self.file.path.parent, self.writable)

    @cached_property
    def loaded_state(self) -> State:
        """The variables and tables as the files have them. Read on first use, and never changed."""
        return loaded_state(self.file, self.root, self.sandbox, self.own_runtime)

    # Names

    @property
    def naming(self) -> Naming:
        """Of the chosen signature."""
        return self.requests.naming

    @property
    def layers(self) -> Layers:
        """Of the chosen signature."""
        return self.layers_of(self.naming)

    def layers_of(self, naming: Naming) -> Layers:
        if naming.key not in self._layers:
            self._layers[naming.key] = Layers(naming, layer_classes(self.file))
        return self._layers[naming.key]

    def choose_signature(self, key: str) -> None:
        self.requests = self.requests.of_signature(key)

    def follow(self, names: Iterable[str]) -> None:
        """Choose the signature that these fetches and feeds belong to, if that is another."""
        self.requests = self.requests.running(names)

    def site(self, path: str) -> Site | None:
        """The node at this path, even in a function that nothing calls."""
        site = self.root.site_at(path)
        if site is None and path.partition("/")[0] in self.graph.library:
            bodies = (
                body for body in uncalled_functions(self.root) if path.startswith(body.prefix)
            )
            return next((found for body in bodies if (found := body.site_at(path))), None)
        return site

    def tensor_name(self, name: str, *, is_input: bool = False) -> str:
        """The "path:port" that a public name, a path or an ending of one stands for."""
        site, port = self.requests.find(name, is_input)
        return f"{site.path}:{port}"

    def input_tensor(self, name: str) -> str:
        """As `tensor_name`. The name of a ragged or sparse input stands for its first part."""
        named = self.named_inputs() if self.composite_inputs else {}
        return named.get(name) or self.tensor_name(name, is_input=True)

    def named_inputs(self) -> dict[str, str]:
        """The tensors of the chosen signature's inputs, or else of the placeholders."""
        tensors = {key: canonical(it) for key, it in self.naming.signature.inputs.items()} or {
            self.naming.name(f"{name}:0").removesuffix(":0"): f"{name}:0"
            for name, node in self.graph.nodes.items()
            if node.role in INPUTS
        }
        wholes = [self.composite_inputs.get(it) for it in tensors.values()]
        return tensors | {it.name: it.parts[0] for it in wholes if it and it.name}

    @cached_property
    def composite_inputs(self) -> dict[str, Composite]:
        """The ragged and sparse inputs, by the tensor of each part."""
        found: dict[str, Composite] = {}
        for whole in composite_tensors(self.file, self.root):
            nodes = [self.graph.nodes.get(TensorRef.parse(it).node) for it in whole.parts]
            if all(node and node.role in INPUTS for node in nodes):
                name = whole.name or self.public_name(whole.parts[0], is_input=True)
                found |= dict.fromkeys(whole.parts, whole._replace(name=name))
        return found

    def signature_key(self, tensor: str, *, is_input: bool = False) -> str | None:
        for signature in (self.naming.signature, *self.file.signatures.values()):
            for key, each in (signature.inputs if is_input else signature.outputs).items():
                if canonical(each) == tensor:
                    return key
        return None

    def public_name(self, tensor: str, *, is_input: bool = False) -> str:
        """Its key in any signature, or else its name in the chosen one."""
        return self.signature_key(tensor, is_input=is_input) or self.naming.name(tensor)

    def output_name(self, tensor: str) -> str:
        """As `public_name`, but a top-level tensor with no key or name keeps its port."""
        if TensorRef.parse(tensor).node in self.graph.nodes and not self.root.stated_names:
            return self.signature_key(tensor) or tensor
        return self.public_name(tensor)

    def default_fetches(self) -> list[str]:
        """The chosen signature's outputs by their keys, or else the likely outputs."""
        keys = list(self.naming.signature.outputs)
        return keys or list(map(self.file_name, likely_outputs(self.graph)))

    def file_name(self, tensor: str) -> str:
        """What its file calls a "path:port", in a format that names its tensors."""
        return self.naming.file_names.get(tensor, tensor)

    def brief_name(self, tensor: str) -> str:
        """For a watch or a note: its name in its file, or else its path with no needless port."""
        return self.naming.name(tensor) if self.root.stated_names else tensor.removesuffix(":0")

    # Types and problems

    def infer(
        self, inputs: Mapping[str, Sequence[Dim] | None] | None = None, *, uncalled: bool = False
    ) -> Types:
        requests = self.requests.running(inputs or ())
        given = requests.given_shapes(inputs or {})
        types = infer(self.root, given, uncalled=uncalled, namings=requests.namings)
        types.aliases = requests.public_names
        return types

    def of_signature(self, problems: Iterable[Problem]) -> list[Problem]:
        """Without those in the copies of the network that other signatures run."""
        others = [naming for naming in self.requests.namings if naming is not self.naming]

        def is_foreign(site: Site | None) -> bool:
            return bool(
                site and not self.naming.holds(site) and any(it.holds(site) for it in others)
            )

        found = []
        for problem in problems:
            if not (others and is_foreign(self.root.site_at(problem.node))):
                found.append(problem)
            elif problem.kind in SERVING_KINDS and (twin := self._twin(problem.node, others)):
                found.append(replace(problem, node=twin))  # it was reported once for all copies
        return found

    def _twin(self, path: str, others: Iterable[Naming]) -> str | None:
        """The chosen signature's node with the name that this one has in another."""
        for name in (naming.name(path) for naming in others):
            if tensor := self.naming.signature.inputs.get(name):
                return TensorRef.parse(tensor).node
            if site := self.naming.find(name):
                return site.path
        return None

    def check(self) -> list[Problem]:
        return [*find_problems(self.root, self.infer(), self.file), *self.check_weights()]

    def check_for(self, target: str) -> TargetReport:
        """The chosen signature's problems, with what a converter or a server will refuse."""
        self.refuse_converted("A check for a converter or a server")
        types = self.infer()
        ordinary = [*find_problems(self.root, types, self.file), *self.check_weights()]
        return check_target(target, self.file, self.naming, types, self.of_signature(ordinary))

    def refuse_converted(self, work: str) -> None:
        if self.file.converted is not None:
            raise UsageError(
                f"{work} needs a TensorFlow graph, and this is {self.file.format}. "
                "Open the model that it was converted from."
            )

    @property
    def has_saved_state(self) -> bool:
        """Whether its files are meant to fill any variable or table."""
        return bool(self.file.initialisers or self.file.missing_weights)

    def check_weights(self) -> list[Problem]:
        """It reads them all, since only a checksum shows that one is corrupt."""
        return weight_problems(self.graph, self.loaded_state)

    def declared_type(
        self, tensor: str, types: Mapping[str, TensorType] | None = None
    ) -> TensorType:
        """What a value for this tensor must be. Without `types`, they are inferred if need be."""
        path, port = TensorRef.parse(tensor)
        site = self.site(path)
        if site is None:
            return TensorType(None, None)
        graph = site.body.graph
        dtype = next(iter(graph.output_dtypes(site.node)[port:]), None)
        if site.node.role in INPUTS:
            found = TensorType(dtype, site.node.declared_shape)
        else:
            found = (self._types if types is None else types).get(tensor, TensorType(dtype, None))
        quantised = site.node.quantised_type(port)
        return replace(quantised, shape=found.shape) if quantised else found

    @cached_property
    def _types(self) -> Types:
        return self.infer()

    def refuse_missing(self, inputs: Iterable[str]) -> None:
        """Name every input that lacks a value at once, where a run would stop at the first."""
        if types := {self.public_name(it, is_input=True): self.declared_type(it) for it in inputs}:
            raise MissingInputs(types)

    def debug(
        self,
        fetches: Sequence[str],
        feeds: Mapping[str, Any] | None = None,
        targets: Sequence[str] = (),
    ) -> Run:
        """A recorded run from the saved variables, at its start."""
        requests = self.requests.running([*fetches, *(feeds or ()), *targets])
        request = requests.make(fetches, feeds or {}, targets)
        spec = RunSpec(request, self.loaded_state, self.sandbox, RECORDING_BUDGET)
        return Run(spec, requests)
